# The tests of an upgrade from an earlier release, on the local cluster.

# A tag or commit. By default, the newest release that `make record-release` has recorded.
UPGRADE_FROM ?= $(shell git log -1 --format=%h $(notdir $(wildcard $(RECORDS)/*)) -- 2>/dev/null)
EARLIER := $(CURDIR)/bin/earlier

.PHONY: e2e-upgrade earlier-release

e2e-upgrade: earlier-release cluster-parts operator-image bin/e2e-upgrade.test ## Upgrade from the release UPGRADE_FROM by kustomize, Helm and the operator (as root)
	@cd tests/e2e && $(ZONAL_BIN)/cluster run $(CLUSTER_ARGS) --nodes=4 --image=$(ZONAL_BIN)/zonal-operator.tar \
		--image=$(EARLIER)/bin/zonal-driver.tar --image=$(EARLIER)/bin/zonal-operator.tar $(ZONAL_BIN)/e2e-upgrade.test \
		-test.v -test.run=TestUpgrade -test.timeout=45m -earlier-release=$(EARLIER) -overlay=$(OVERLAY) -operator=$(OVERLAY)/operator \
		-kubeconfig=$(ZONAL_BIN)/cluster-state/admin.kubeconfig -logs=$(ZONAL_BIN)/logs/cluster/e2e $(E2E_ARGS)

# The release's files, and what its own Makefile builds from them. That would take its version from this clone.
earlier-release:
	@commit=$$(git rev-parse --verify -q '$(UPGRADE_FROM)^{commit}') || \
		{ echo "UPGRADE_FROM='$(UPGRADE_FROM)' is no tag or commit of this clone: fetch its history, or name another release" >&2; exit 1; }; \
	[ "$$(cat $(EARLIER)/built 2>/dev/null)" != $$commit ] || exit 0; \
	rm -rf $(EARLIER) && mkdir -p $(EARLIER) && git archive $$commit | tar -x -C $(EARLIER) && \
	$(MAKE) -C $(EARLIER) build image operator-image VERSION=earlier COMMIT=$$commit DATE= IMAGE=localhost/zonal-driver:earlier && \
	echo $$commit >$(EARLIER)/built
