#!/usr/bin/env bash
# Gathers the image's files: the driver, and from this Debian or Ubuntu system the tools that it runs.
#   rootfs.sh DRIVER FOLDER [MANAGER]
# DRIVER is from `make driver` and MANAGER from `make manager`, each with its licences beside it.
# FOLDER must not exist, and appears only once it is whole.
set -euo pipefail
shopt -s inherit_errexit
umask 022
export LC_ALL=C

# Each tool, with its package. pkg/mounter runs them, some through mount-utils.
tools=(mount:mount umount:mount blkid:util-linux mkfs.ext4:e2fsprogs mkfs.ext3:e2fsprogs e2fsck:e2fsprogs
	resize2fs:e2fsprogs mkfs.xfs:xfsprogs xfs_growfs:xfsprogs)

fail() {
	echo "rootfs.sh: $*" >&2
	exit 1
}
(($# == 2 || $# == 3)) || fail "usage: rootfs.sh DRIVER FOLDER [MANAGER]"
driver=$1 folder=$(realpath -m "$2") manager=${3:-}
(($# == 2)) || [ -f "$manager" ] || fail "there is no manager binary at $manager"
[ -f "$driver" ] || fail "there is no driver binary at $driver"
[ ! -e "$folder" ] || fail "$folder exists: remove it first"
command -v dpkg-query >/dev/null || fail "the tools and their licences come from Debian or Ubuntu packages: elsewhere, use the Dockerfile"
mkdir -p "$(dirname "$folder")"
root=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

# Names the package that holds a file. dpkg may know it by its path from before the merge of /usr.
owner() {
	local path
	path=$(realpath "$1")
	{ dpkg-query --search "$path" "${path#/usr}" 2>/dev/null || true; } | awk -F': ' '!/^diversion/ && !n++ {print $1}' | grep . ||
		fail "no package holds $path, so its licence is unknown"
}

packages=()
take() { # MODE FILE
	[ ! -e "$root$2" ] || return 0
	install -D -m "$1" "$2" "$root$2" # This also drops the set-user-id bit of mount and umount.
	packages+=("$(owner "$2")")
}

mkdir -p "$root"/{dev,etc/ssl/certs,proc,run,sys,tmp,usr/share/doc/zonal,var/lib/dpkg/status.d}
chmod 1777 "$root/tmp"
for name in bin sbin lib lib64; do
	mkdir "$root/usr/$name"
	ln -s "usr/$name" "$root/$name"
done

for entry in "${tools[@]}"; do
	# Not the caller's PATH, which may lead to a build with libraries and licences of its own.
	tool=$(PATH=/usr/sbin:/usr/bin:/sbin:/bin command -v "${entry%:*}") || fail "${entry%:*} is missing: install ${entry#*:}"
	take 755 "$tool"
	libraries=$(env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd "$tool")
	[[ $libraries != *"not found"* ]] || fail "$tool lacks a library:"$'\n'"$libraries"
	while read -r library; do
		take 755 "$library"
		# ldd does not list it, but libc loads it to end a thread of the XFS tools, or for a backtrace of e2fsck.
		[[ $library != */libc.so.6 ]] || take 755 "$(dirname "$library")/libgcc_s.so.1"
	done < <(grep -o '/[^ ]*' <<<"$libraries")
done
# Without it, mkfs falls back on built-in features that differ from the distribution's.
take 644 /etc/mke2fs.conf
# The ext and XFS tools look here to learn whether a device is mounted.
ln -s ../proc/self/mounts "$root/etc/mtab"

# Mozilla's roots alone: this system's own bundle may also hold private authorities.
roots=(/usr/share/ca-certificates/mozilla/*.crt)
[ -f "${roots[0]}" ] || fail "the CA certificates are missing: install ca-certificates"
awk 1 "${roots[@]}" >"$root/etc/ssl/certs/ca-certificates.crt"
packages+=(ca-certificates)

printf '%s\n' root:x:0:0::/:/sbin/nologin zonal:x:1000:1000::/:/sbin/nologin >"$root/etc/passwd"
printf '%s\n' root:x:0: zonal:x:1000: >"$root/etc/group"

# Scanners find the distribution in os-release, and the packages' versions in status.d.
install -m 644 /etc/os-release "$root/etc/os-release"
for package in $(printf '%s\n' "${packages[@]}" | sort -u); do
	name=${package%:*}
	[ -f "/usr/share/doc/$name/copyright" ] || fail "/usr/share/doc/$name/copyright is missing: reinstall $name with its documentation"
	install -D -m 644 "/usr/share/doc/$name/copyright" "$root/usr/share/doc/$name/copyright"
	dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$name"
done
# The copyright files refer to these for the licences' full text.
install -D -m 644 -t "$root/usr/share/common-licenses" /usr/share/common-licenses/*

install -m 755 "$driver" "$root/usr/bin/zonal-driver"
ln -s zonal-driver "$root/usr/bin/aws-ebs-csi-driver"
install -m 644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/zonal/LICENSE"
install -m 644 "$(dirname "$driver")/THIRD-PARTY" "$root/usr/share/doc/zonal/THIRD-PARTY"
if [ -n "$manager" ]; then
	install -m 755 "$manager" "$root/usr/bin/zonal-manager"
	install -D -m 644 "$(dirname "$manager")/THIRD-PARTY" "$root/usr/share/doc/zonal-manager/THIRD-PARTY"
fi
mv -T "$root" "$folder"
