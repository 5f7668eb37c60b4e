# The tests of VolumeMove, with PostgreSQL, on the local cluster.

MOVE_OVERLAY ?= $(CURDIR)/tests/e2e/testdata/volume-moves
# What a move may add to a replica's downtime. With 0 it is only printed, as befits a busy machine.
MOVE_MAX_OVERHEAD ?= 20s

.PHONY: e2e-move

e2e-move: cluster-parts bin/postgresql.tar bin/e2e-move.test ## Move PostgreSQL out of a zone under load, on a cluster of its own (as root)
	@cd tests/e2e && $(ZONAL_BIN)/cluster run --simulator=--timing=realistic $(CLUSTER_ARGS) --nodes=4 --overlay=$(MOVE_OVERLAY) \
		--image=$(ZONAL_BIN)/postgresql.tar $(ZONAL_BIN)/e2e-move.test \
		-test.v -test.run=TestVolumeMove -test.parallel=8 -test.timeout=30m -overlay=$(MOVE_OVERLAY) -max-overhead=$(MOVE_MAX_OVERHEAD) \
		-kubeconfig=$(ZONAL_BIN)/cluster-state/admin.kubeconfig -simulator=http://10.77.0.1:8773 \
		-node-command='$(ZONAL_BIN)/cluster node' -logs=$(ZONAL_BIN)/logs/cluster/e2e -audit-log=$(ZONAL_BIN)/logs/cluster/audit.log $(E2E_ARGS)

$(DEPS)/postgresql:
	hack/fetch.sh deb $@ postgresql-15 postgresql-client-15 libpq5

# Not in bin/images, which every cluster loads.
bin/postgresql.tar: hack/postgresql-rootfs.sh $(DEPS)/postgresql $(DEPS)/busybox $(TOOLS)/pack
	@rm -rf $@.d && hack/postgresql-rootfs.sh $(DEPS)/postgresql $(DEPS)/busybox $@.d
	@pack --name localhost/postgresql:dev --rootfs $@.d --user 999:999 --uncompressed --output $@
	@rm -r $@.d
