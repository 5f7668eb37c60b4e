# A regular expression that picks tests by name.
VM_TESTS ?= .

.PHONY: e2e-vm

e2e-vm: build $(DEPS)/qemu $(DEPS)/kernel $(DEPS)/busybox ## Test the node plugin on NVMe disks in a QEMU guest (as root)
	tests/vm/assemble.sh $(DEPS)/kernel "$$(find $(DEPS)/busybox -type f -path '*/bin/busybox')" bin bin/vm
	ZONAL_VM_QEMU=$(DEPS)/qemu ZONAL_VM_GUEST=$(CURDIR)/bin/vm ZONAL_VM_LOGS=$(CURDIR)/bin/logs/e2e-vm \
		go test -tags vm -count=1 -timeout=15m -v -run 'TestNodePlugin/($(VM_TESTS))' ./tests/vm

# The firmware and QEMU's modules are named, so that they come even if the machine has its own.
$(DEPS)/qemu:
	hack/fetch.sh deb $@ qemu-system-x86 qemu-system-common qemu-system-data seabios

$(DEPS)/kernel:
	hack/fetch.sh deb-only $@ linux-image-cloud-amd64
