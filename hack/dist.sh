#!/usr/bin/env bash
# Writes a release archive for each architecture, and their checksums, to bin/dist.
#   dist.sh VERSION LDFLAGS ARCH...
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."

fail() {
	echo "dist.sh: $*" >&2
	exit 1
}
(($# >= 3)) || fail "usage: dist.sh VERSION LDFLAGS ARCH..."
version=$1 ldflags=$2
shift 2
[[ $version =~ ^[A-Za-z0-9._+-]+$ ]] || fail "version \"$version\" cannot be part of a file's name: set VERSION"
for arch; do
	[[ $arch == amd64 || $arch == arm64 ]] || fail "architecture \"$arch\" is neither amd64 nor arm64"
done
mkdir -p bin
work=$(mktemp -d bin/dist.XXXXXX)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"
time=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}

for arch; do
	name=zonal-$version-linux-$arch
	echo "Building $name"
	GOOS=linux GOARCH=$arch go build -tags grpcnotrace -ldflags "-s -w $ldflags" -o "$work/$name/" ./cmd/...
	hack/licences.sh "$work/$name"/*zonal* >"$work/$name/THIRD-PARTY"
	cp -R LICENSE ./*.md deploy docs examples "$work/$name"
	# Nothing of this machine goes in, so that one commit always gives the same bytes.
	LC_ALL=C tar --create --directory="$work" --format=gnu --sort=name --mtime="@$time" --owner=0 --group=0 --numeric-owner \
		--mode=u=rwX,go=rX "$name" | gzip --no-name >"$work/dist/$name.tar.gz"
done
(cd "$work/dist" && sha256sum -- *.tar.gz >checksums.txt)
rm -rf bin/dist
mv "$work/dist" bin/dist
ls -1 bin/dist/*
