# The tests of scheduled snapshots, copies and restores, on the local cluster.

RECOVERY_OVERLAY := $(CURDIR)/tests/e2e/testdata/recovery/primary
RECOVERY_POLICIES := policy group-snapshots-policy snapshot-copies-policy

.PHONY: e2e-recovery

# The overlay's --read-lag-bound assumes the lag that is given to the simulator here.
e2e-recovery: cluster-parts bin/postgresql.tar bin/e2e-recovery.test ## Lose a PVC, and then a region, on a cluster of its own (as root)
	@cd tests/e2e && $(ZONAL_BIN)/cluster run --simulator=--read-lag=1s,--copy-needs-source $(CLUSTER_ARGS) --overlay=$(RECOVERY_OVERLAY) \
		$(RECOVERY_POLICIES:%=--iam-policy=$(CURDIR)/deploy/iam/%.json) --image=$(ZONAL_BIN)/postgresql.tar $(ZONAL_BIN)/e2e-recovery.test \
		-test.v -test.run=TestRecovery -test.timeout=30m -overlay=$(RECOVERY_OVERLAY) \
		-kubeconfig=$(ZONAL_BIN)/cluster-state/admin.kubeconfig -simulator=http://10.77.0.1:8773 \
		-node-command='$(ZONAL_BIN)/cluster node' -logs=$(ZONAL_BIN)/logs/cluster/e2e -audit-log=$(ZONAL_BIN)/logs/cluster/audit.log $(E2E_ARGS)
