#!/usr/bin/env bash
# Gathers the files of the PostgreSQL image that `make e2e-move` and `make e2e-recovery` run.
#   postgresql-rootfs.sh POSTGRESQL BUSYBOX FOLDER
# The first two are Debian's packages as fetch.sh unpacks them. The libraries that they lack are this system's.
set -euo pipefail
shopt -s inherit_errexit
umask 022

fail() {
	echo "postgresql-rootfs.sh: $*" >&2
	exit 1
}
(($# == 3)) || fail "usage: postgresql-rootfs.sh POSTGRESQL BUSYBOX FOLDER"
packages=$(realpath "$1") busybox=$2 root=$3
mkdir "$root" "$root/bin" "$root/etc"
mkdir -m 1777 "$root/tmp"

for file in "$packages"/usr/lib/postgresql/*/{bin/{postgres,initdb,pg_isready},lib/{plpgsql,dict_snowball,amcheck}.so}; do
	install -D "$file" "$root${file#"$packages"}"
	[[ $file == *.so ]] || ln -s "${file#"$packages"}" "$root/bin/"
	libraries=$(LD_LIBRARY_PATH=$packages/usr/lib/x86_64-linux-gnu:$packages/lib/x86_64-linux-gnu ldd "$file")
	[[ $libraries != *"not found"* ]] || fail "$file lacks a library:"$'\n'"$libraries"
	while read -r library; do
		install -D -C "$library" "$root${library#"$packages"}"
	done < <(grep -o '/[^ ]*' <<<"$libraries")
done
mkdir -p "$root/usr/share/zoneinfo"
cp -r "$packages/usr/share/postgresql" "$root/usr/share/"

install "$(find "$busybox" -path '*/bin/busybox')" "$root/bin/"
for applet in sh wget; do
	ln -s busybox "$root/bin/$applet"
done
echo postgres:x:999:999::/tmp:/bin/sh >"$root/etc/passwd"
