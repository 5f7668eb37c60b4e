# The local cluster, and the suite that runs on it.

NODES ?= 3
OVERLAY := $(CURDIR)/deploy/kubernetes/overlays/local
SIDECARS := csi-provisioner csi-attacher csi-resizer csi-snapshotter csi-node-driver-registrar livenessprobe volume-modifier-for-k8s
INCUMBENT_IMAGE := localhost/aws-ebs-csi-driver:dev

.PHONY: cluster-up cluster-down e2e cluster-parts incumbent-image bin/cluster bin/e2e.test

cluster-up: cluster-parts ## Start Kubernetes in three zones on the simulator, with Zonal (as root)
	@bin/cluster up $(CLUSTER_ARGS) --nodes=$(NODES) --overlay=$(OVERLAY)

cluster-down: bin/cluster ## Remove that cluster
	@bin/cluster down

e2e: cluster-parts bin/e2e.test ## Run the Kubernetes suite on a cluster of its own (as root)
	@cd tests/e2e && $(ZONAL_BIN)/cluster run $(CLUSTER_ARGS) --nodes=4 --overlay=$(OVERLAY) $(ZONAL_BIN)/e2e.test \
		-test.v -test.parallel=8 -test.timeout=45m -test.skip=TestOperator -overlay=$(OVERLAY) \
		-kubeconfig=$(ZONAL_BIN)/cluster-state/admin.kubeconfig -simulator=http://10.77.0.1:8773 \
		-node-command='$(ZONAL_BIN)/cluster node' -logs=$(ZONAL_BIN)/logs/cluster/e2e -audit-log=$(ZONAL_BIN)/logs/cluster/audit.log \
		$(if $(ZONAL_INCUMBENT),-incumbent-image=$(INCUMBENT_IMAGE)) $(E2E_ARGS)

cluster-parts: $(DEPS)/kubernetes $(DEPS)/runtime $(DEPS)/helm $(DEPS)/snapshot-crds build image incumbent-image bin/cluster \
	$(SIDECARS:%=bin/images/%.tar) bin/images/busybox.tar bin/images/pause.tar

# The aws-ebs-csi-driver binary that ZONAL_INCUMBENT names, with our image's tools and those that only it runs.
incumbent-image: rootfs $(TOOLS)/pack
	@rm -rf bin/images/incumbent.tar bin/images/incumbent.d
ifdef ZONAL_INCUMBENT
	@mkdir -p bin/images && cp -a bin/rootfs bin/images/incumbent.d && rm bin/images/incumbent.d/usr/bin/*-driver bin/images/incumbent.d/usr/bin/zonal-manager
	@install -m 755 '$(ZONAL_INCUMBENT)' bin/images/incumbent.d/usr/bin/aws-ebs-csi-driver
	@for name in blockdev dumpe2fs fsck fsck.ext4 lsblk xfs_io; do \
		tool=$$(PATH=/usr/sbin:/usr/bin:/sbin:/bin command -v $$name) || { echo "$$name is missing" >&2; exit 1; }; \
		for file in $$tool $$(ldd $$tool 2>/dev/null | grep -o '/[^ ]*'); do install -D $$file bin/images/incumbent.d$$file || exit 1; done; \
	done
	@pack --name $(INCUMBENT_IMAGE) --rootfs bin/images/incumbent.d --entrypoint /bin/aws-ebs-csi-driver --uncompressed --output bin/images/incumbent.tar
	@rm -r bin/images/incumbent.d
endif

bin/cluster:
	@go build -o $@ ./tests/cluster

bin/e2e.test:
	go -C tests/e2e test -c -tags=$(E2E_TAGS) -o $(CURDIR)/$@ .

# The suite with one build tag. A pattern cannot be phony, so this depends on a target that is.
bin/e2e-%.test: bin/cluster
	go -C tests/e2e test -c -tags=$* -o $(CURDIR)/$@ .

$(DEPS)/kubernetes:
	hack/fetch.sh conda $@ kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16

$(DEPS)/runtime:
	hack/fetch.sh deb $@ containerd runc containernetworking-plugins

$(DEPS)/snapshot-crds: tests/e2e/go.mod bin/sidecars/built
	rm -rf $@
	cp -r --no-preserve=mode "$$(go -C tests/e2e list -m -f '{{.Dir}}' github.com/kubernetes-csi/external-snapshotter/client/v8)/config/crd" $@

# The sidecars are that module's tools, and so share compiled packages.
bin/sidecars/built: tests/e2e/go.mod
	go -C tests/e2e build -ldflags='-s -w' -o $(ZONAL_BIN)/sidecars/ $$(go -C tests/e2e list tool | grep kubernetes-csi)
	@touch $@

# Go would name this one after its folder.
bin/sidecars/volume-modifier-for-k8s: tests/e2e/go.mod
	go -C tests/e2e build -ldflags='-s -w' -o $(CURDIR)/$@ github.com/awslabs/volume-modifier-for-k8s/cmd

bin/images/volume-modifier-for-k8s.tar: bin/sidecars/volume-modifier-for-k8s

bin/images/%.tar: bin/sidecars/built $(TOOLS)/pack
	@rm -rf $@.d && mkdir -p $@.d && ln bin/sidecars/$* $@.d/
	@pack --name localhost/$*:dev --rootfs $@.d --entrypoint /$* --uncompressed --output $@
	@rm -r $@.d

# Debian's busybox under the name that the examples use. It also serves as each pod's pause.
bin/images/busybox.tar bin/images/pause.tar &: $(DEPS)/busybox $(TOOLS)/pack
	@rm -rf bin/images/busybox.d && mkdir -p bin/images/busybox.d/bin && mkdir -m 1777 bin/images/busybox.d/tmp
	@cd bin/images/busybox.d/bin && cp "$$(find $(DEPS)/busybox -path '*/bin/busybox')" . && \
		for applet in $$(./busybox --list); do [ -e $$applet ] || ln -s busybox $$applet; done
	@pack --name docker.io/library/busybox:1.35 --rootfs bin/images/busybox.d --uncompressed --output bin/images/busybox.tar
	@pack --name localhost/pause:dev --rootfs bin/images/busybox.d --entrypoint /bin/sleep --entrypoint inf --uncompressed --output bin/images/pause.tar
	@rm -r bin/images/busybox.d
