# shellcheck shell=bash
# Runs make targets in parallel jobs, for .ci/run. A target's output is printed whole when it ends.

logs=bin/logs/ci
summary=$logs/summary
rm -rf "$logs"
mkdir -p "$logs"
make_flags=()
job_groups=()

# start_job NICENESS TARGET... makes the targets in turn, in the background, and goes on after a failure.
start_job() {
	set -m # A process group of its own, in which SIGINT is not ignored.
	run_targets "$@" </dev/null &
	set +m
	job_groups+=($!)
}

run_targets() {
	local niceness=$1 target name started result status=0
	shift
	for target; do
		name=${target##*/} started=$SECONDS result=passed
		echo "== make $name started at $started s"
		nice -n "$niceness" make "${make_flags[@]}" "$target" >"$logs/$name.running" 2>&1 || result=FAILED status=1
		mv "$logs/$name.running" "$logs/$name.log"
		if [[ $target == e2e && -d bin/logs/cluster ]]; then
			cp -r bin/logs/cluster "$logs/e2e" # A failure leaves these, and the next cluster would remove them.
		fi
		echo "== make $name $result in $((SECONDS - started)) s, at $SECONDS s" | tee -a "$summary" >>"$logs/$name.log"
		flock "$summary" cat "$logs/$name.log"
	done
	return $status
}

# wait_for_jobs waits for every job, and exits if any has failed.
wait_for_jobs() {
	local group failed=""
	for group in "${job_groups[@]}"; do
		wait "$group" || failed=yes
	done
	stop_jobs
	[ -n "$failed" ] || return 0
	cat "$summary"
	# The end of the output may be all that a reader gets.
	grep -shE -A2 -e '--- FAIL|the first failure was|^(panic|fatal error|SIGSEGV|ThreadSanitizer):' "$logs"/*.log | cut -c1-600 | head -n 30 || true
	echo "== failed after $SECONDS s: each target's output is above, and in $logs" >&2
	exit 1
}

# stop_jobs ends what is left of the jobs. A cluster gets a minute to remove its loop devices and cgroups.
stop_jobs() {
	local group log deadline=$((SECONDS + 60))
	for group in "${job_groups[@]}"; do
		kill -TERM -- "-$group" 2>/dev/null || true
	done
	for group in "${job_groups[@]}"; do
		while ((SECONDS < deadline)) && kill -0 -- "-$group" 2>/dev/null; do sleep 1; done
		kill -KILL -- "-$group" 2>/dev/null || true
	done
	job_groups=()
	for log in "$logs"/*.running; do
		[ -e "$log" ] || continue
		mv "$log" "${log%.running}.log"
		cat "${log%.running}.log"
		echo "== make $(basename "$log" .running) was interrupted"
	done
}

trap stop_jobs EXIT
trap 'exit 1' HUP INT TERM
