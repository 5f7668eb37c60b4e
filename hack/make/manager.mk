# The tests of automatic expansion and failover, on the local cluster, and of the manager with 10,000 PVCs.

MANAGER_OVERLAY ?= $(CURDIR)/tests/e2e/testdata/manager
# What a failover may take besides the simulator's time. With 0 it is only printed, as befits a busy machine.
MANAGER_MAX_OVERHEAD ?= 20s

.PHONY: e2e-manager test-scale

# The overlay's --min-modification-time assumes the time that is given to the simulator here.
e2e-manager: $(if $(E2E_ARGS),,test-scale) cluster-parts bin/e2e-manager.test ## Fill disks and stop nodes, on a cluster of its own (as root)
	@cd tests/e2e && $(ZONAL_BIN)/cluster run --simulator=--timing=realistic,--optimize-time=15s $(CLUSTER_ARGS) --nodes=4 \
		--overlay=$(MANAGER_OVERLAY) $(ZONAL_BIN)/e2e-manager.test \
		-test.v -test.run=TestManager -test.parallel=12 -test.timeout=30m -overlay=$(MANAGER_OVERLAY) -max-overhead=$(MANAGER_MAX_OVERHEAD) \
		-kubeconfig=$(ZONAL_BIN)/cluster-state/admin.kubeconfig -simulator=http://10.77.0.1:8773 \
		-node-command='$(ZONAL_BIN)/cluster node' -logs=$(ZONAL_BIN)/logs/cluster/e2e -audit-log=$(ZONAL_BIN)/logs/cluster/audit.log $(E2E_ARGS)

test-scale: build $(DEPS)/kubernetes $(DEPS)/snapshot-crds $(TOOLS)/etcd ## Measure the manager with 10,000 PVCs, on a real API server (as root)
	go test -tags manager -count=1 -v -timeout=15m ./tests/scale

# On conda-forge's etcd, which is too old, the API server cannot stream a list.
$(TOOLS)/etcd: tools/pinned/etcd/go.mod
	go -C tools/pinned/etcd build -ldflags='-s -w' -o $@ go.etcd.io/etcd/server/v3
