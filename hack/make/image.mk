IMAGE ?= localhost/zonal-driver:dev
OPERATOR_IMAGE ?= $(subst zonal-driver,zonal-operator,$(IMAGE))
DIST_ARCHES ?= amd64 arm64

.PHONY: manager rootfs image operator-rootfs operator-image dist

# Stripped, since every node pulls the image and only the controller's pod may run it.
manager:
	go build -tags $(TAGS) -ldflags '-s -w $(LDFLAGS)' -o bin/manager/ ./cmd/zonal-manager
	@hack/licences.sh bin/manager/zonal-manager >bin/manager/THIRD-PARTY

# The image's files, in bin/rootfs.
rootfs: driver manager
	rm -rf bin/rootfs
	hack/rootfs.sh bin/zonal-driver bin/rootfs bin/manager/zonal-manager

image: rootfs $(TOOLS)/pack ## Write the driver's image to bin/zonal-driver.tar, with no container engine
	$(TOOLS)/pack --name '$(IMAGE)' --rootfs bin/rootfs --entrypoint /bin/zonal-driver --output bin/zonal-driver.tar

# The operator's image needs no certificates: it only calls the API server, whose authority is mounted.
operator-rootfs:
	rm -rf bin/operator-rootfs
	install -d -m 755 $(addprefix bin/operator-rootfs/,. bin licenses)
	go build -tags $(TAGS) -ldflags '-s -w $(LDFLAGS)' -o bin/operator-rootfs/bin/ ./cmd/zonal-operator
	@hack/licences.sh bin/operator-rootfs/bin/zonal-operator >bin/operator-rootfs/licenses/THIRD-PARTY
	@cp LICENSE bin/operator-rootfs/licenses/
	@chmod -R u=rwX,go=rX bin/operator-rootfs

operator-image: operator-rootfs $(TOOLS)/pack ## Write the operator's image to bin/zonal-operator.tar
	$(TOOLS)/pack --name '$(OPERATOR_IMAGE)' --rootfs bin/operator-rootfs --entrypoint /bin/zonal-operator --user 1000:1000 \
		--output bin/zonal-operator.tar

dist: ## Write release archives and their checksums to bin/dist
	@hack/dist.sh '$(VERSION)' '$(LDFLAGS)' $(DIST_ARCHES)

$(TOOLS)/pack: tools/pack/go.mod $(filter-out %_test.go,$(wildcard tools/pack/*.go))
	go -C tools/pack build -o $@ .
