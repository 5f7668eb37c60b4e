# The operator's test, on the local cluster.

NEXT_LDFLAGS := $(LDFLAGS) -X $(STAMP).version=$(VERSION)-next

.PHONY: e2e-operator operator-parts

# Its images are removed afterwards, or every node of a later cluster would load them.
e2e-operator: operator-parts bin/e2e.test ## Install, change, upgrade and remove the driver by the operator (as root)
	@trap 'rm -f $(ZONAL_BIN)/images/zonal-*.tar' EXIT; \
	cd tests/e2e && $(ZONAL_BIN)/cluster run $(CLUSTER_ARGS) $(ZONAL_BIN)/e2e.test \
		-test.v -test.run=TestOperator -test.timeout=15m -operator=$(OVERLAY)/operator -overlay=$(OVERLAY) \
		-kubeconfig=$(ZONAL_BIN)/cluster-state/admin.kubeconfig -audit-log=$(ZONAL_BIN)/logs/cluster/audit.log \
		-logs=$(ZONAL_BIN)/logs/cluster/e2e $(E2E_ARGS)

# The operator's image, and a second build of both images to upgrade to: the same code with another stamp.
operator-parts: cluster-parts operator-image
	@rm -rf bin/next && mkdir bin/next && cp -a bin/rootfs bin/next/driver && cp -a bin/operator-rootfs bin/next/operator
	@cp bin/zonal-operator.tar bin/images/
	@for name in driver operator; do \
		go build -tags $(TAGS) -ldflags '-s -w $(NEXT_LDFLAGS)' -o bin/next/ ./cmd/zonal-$$name && \
		install -m 755 bin/next/zonal-$$name bin/next/$$name/bin/ || exit 1; \
	done
	@pack --name localhost/zonal-driver:next --rootfs bin/next/driver --entrypoint /bin/zonal-driver \
		--uncompressed --output bin/images/zonal-driver-next.tar
	@pack --name localhost/zonal-operator:next --rootfs bin/next/operator --entrypoint /bin/zonal-operator --user 1000:1000 \
		--uncompressed --output bin/images/zonal-operator-next.tar
	@rm -r bin/next
