#!/usr/bin/env bash
# Runs the tests below each folder that is named, and says what this machine cannot run.
# In CI, anything that is missing is a failure.
set -uo pipefail

missing=""
lack() { missing="$missing
  - $1"; }

race=-race
if ! command -v "$(go env CC)" >/dev/null; then
	race=""
	lack "a C compiler: the race detector is off"
fi
if [ "$(id -u)" != 0 ] || [ ! -w /dev/loop-control ] || ! unshare -mnp --fork true 2>/dev/null; then
	lack "root, with loop devices and namespaces: the tests on real disks and csi-sanity are skipped"
fi
for tool in blkid mkfs.ext4 mkfs.xfs mkfs.btrfs cryptsetup strace helm promtool; do
	command -v "$tool" >/dev/null || lack "$tool: the tests that use it are skipped"
done
if [ -n "$missing" ] && [ -n "${CI:-}" ]; then
	echo "CI must run every test, and this machine lacks:$missing" >&2
	exit 1
fi

# These link Kubernetes' typed clients, which take minutes to compile again for the race detector.
clients='/(cmd/(zonal-operator|zonal-manager|kubectl-zonal)|internal/(operator|plugin|manager|volumepolicy)|pkg/apis)(/|$)'

# No cached results: they depend on the kernel and the built binaries. No vet: make lint runs all of it,
# and here it would type-check the SDK again for each set of build flags.
flags=(-count=1 -timeout=45m -vet=off)

with_race=() without_race=(./...)
if [[ -n $race && " $* " == *" . "* ]]; then
	packages=$(go list ./...) || exit 1
	mapfile -t with_race < <(grep -Ev "$clients" <<<"$packages")
	mapfile -t without_race < <(grep -E "$clients" <<<"$packages")
fi

# On a second thread, two timers of a synctest bubble can fire at once, which crashes the race detector:
# https://go.dev/issue/78156. It finds races by the order of events, and needs no second thread for that.
test_with_race() {
	((${#with_race[@]} == 0)) || CGO_ENABLED=1 go test -race -cpu=1 "${flags[@]}" "${with_race[@]}"
}

test_without_race() {
	local folder status=0
	for folder; do
		if [ "$folder" = . ]; then
			go test "${flags[@]}" "${without_race[@]}" || status=1
		else # The other modules hold none of the driver's code.
			go -C "$folder" test "${flags[@]}" ./... || status=1
		fi
	done
	return $status
}

# The second half mostly waits, so both run at once. A pipeline, unlike &, lets Ctrl-C reach both.
{ test_with_race >&3 3>&- | test_without_race "$@" 3>&-; } 3>&1
status=$?
[ -z "$missing" ] || echo "Not everything was run. This machine lacks:$missing"
[ -n "${ZONAL_INCUMBENT:-}" ] || echo "The handover tests were skipped: ZONAL_INCUMBENT names no aws-ebs-csi-driver binary."
exit $status
