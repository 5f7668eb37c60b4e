# Runs zonal-manager through the test's proxy, and restarts it at once after each kill: kubelet would back off.
cat >/tools/kubeconfig <<END
current-context: test
contexts: [{name: test, context: {cluster: proxy, user: pod}}]
clusters: [{name: proxy, cluster: {server: "$PROXY", insecure-skip-tls-verify: true}}]
users: [{name: pod, user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}}]
END
trap 'kill $manager; wait $manager; exit' TERM
while :; do
	/bin/zonal-manager --kubeconfig=/tools/kubeconfig "$@" &
	manager=$!
	# The answer is the order to kill. The next request reports how the process ended.
	wget -q -O /dev/null "$ORDERS/?status=$status" &
	wait $!
	kill -KILL $manager
	wait $manager
	status=$?
done
