IMAGE ?= localhost/zonal-driver:dev
DIST_ARCHES ?= amd64 arm64

.PHONY: rootfs image dist

# The image's files, in bin/rootfs.
rootfs: build
	rm -rf bin/rootfs
	hack/rootfs.sh bin/zonal-driver bin/rootfs

image: rootfs $(TOOLS)/pack ## Write the driver's image to bin/zonal-driver.tar, with no container engine
	$(TOOLS)/pack --name '$(IMAGE)' --rootfs bin/rootfs --entrypoint /bin/zonal-driver --output bin/zonal-driver.tar

dist: ## Write release archives and their checksums to bin/dist
	@hack/dist.sh '$(VERSION)' '$(LDFLAGS)' $(DIST_ARCHES)

$(TOOLS)/pack: tests/image/go.mod $(filter-out %_test.go,$(wildcard tests/image/*.go))
	go -C tests/image build -o $@ .
