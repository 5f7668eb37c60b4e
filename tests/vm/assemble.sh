#!/usr/bin/env bash
# Makes the guest's kernel and initramfs in FOLDER. KERNEL is an unpacked Debian kernel package, and
# BIN holds zonal-driver and zonal-sim.
#   assemble.sh KERNEL BUSYBOX BIN FOLDER
set -euo pipefail
shopt -s inherit_errexit

fail() {
	echo "assemble.sh: $*" >&2
	exit 1
}
(($# == 4)) || fail "usage: assemble.sh KERNEL BUSYBOX BIN FOLDER"
kernel=$1 busybox=$(realpath "$2") bin=$3 folder=$4
here=$(dirname "$0")
root=$folder/root
rm -rf "$folder"
trap 'rm -rf "$root"' EXIT
mkdir -p "$root"/{bin,dev,modules,proc,sys} "$folder/scratch"

# The guest has no modprobe data, so modules are numbered in the order in which they can load.
builtin=$(find "$kernel" -name modules.builtin)
declare -A added=()
add_module() {
	local name=${1//-/_} pattern=${1//[-_]/[-_]} file dependency
	if [ -n "${added[$name]:-}" ] || grep -q "/$pattern.ko$" "$builtin"; then return; fi
	file=$(find "$kernel" -name "$pattern.ko" -o -name "$pattern.ko.xz")
	case $file in
	*.ko) cp "$file" "$root/modules/$name" ;;
	*.xz) "$busybox" xzcat "$file" >"$root/modules/$name" ;;
	*) fail "the kernel in $kernel has no module $1" ;;
	esac
	for dependency in $(tr '\0' '\n' <"$root/modules/$name" | LC_ALL=C sed -n 's/^depends=//p' | tr , ' '); do
		add_module "$dependency"
	done
	mv "$root/modules/$name" "$root/modules/$(printf %02d ${#added[@]})-$name.ko"
	added[$name]=yes
}
for module in virtio_pci virtio_net virtio_blk loop xfs nvme nvmet_tcp nvme_tcp; do add_module $module; done

"$here/../../hack/rootfs.sh" "$bin/zonal-driver" "$root/image"
install "$busybox" "$bin/zonal-sim" "$root/bin"
install "$here/init.sh" "$root/init"
(cd "$root" && find . | "$busybox" cpio -o -H newc -R 0:0) >"$folder/initramfs"
cp "$kernel"/boot/vmlinuz-* "$folder/kernel"
