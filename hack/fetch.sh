#!/usr/bin/env bash
# Unpacks packages into a folder, and installs nothing on the machine.
#   fetch.sh conda FOLDER SPEC...     from conda-forge; programs land in FOLDER/bin
#   fetch.sh deb FOLDER PACKAGE...    from Debian, with the dependencies that the machine lacks
#   fetch.sh deb-only FOLDER PACKAGE  from Debian, with no dependency but, for a metapackage, its first
# FOLDER appears only once it is whole, so make can use it as a target.
set -euo pipefail

fail() {
	echo "fetch.sh: $*" >&2
	exit 1
}
(($# >= 3)) || fail "usage: fetch.sh conda|deb|deb-only FOLDER PACKAGE..."
source=$1 folder=$(realpath -m "$2")
shift 2
cache=$(dirname "$folder")/cache
mkdir -p "$cache"
exec 9>"$cache/$source.lock"
flock 9
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT

# Package lists of our own, since the machine's may be stale or missing.
apt_options=(-qq -o Dir::State::lists="$work/lists" -o Dir::Cache="$work/apt" -o Debug::NoLocking=true
	-o APT::Sandbox::User="$(id -un)")

unpack_debs() {
	(cd "$work" && apt-get "${apt_options[@]}" download "$@")
	for deb in "$work"/*.deb; do dpkg-deb -x "$deb" "$work/root"; done
}

echo "Fetching $*"
case $source in
conda)
	command -v micromamba >/dev/null || fail "micromamba is not on PATH: install it to fetch $*"
	MAMBA_REGISTER_ENVS=false micromamba create --quiet --yes --root-prefix "$cache/conda" --prefix "$work/root" \
		--override-channels --channel conda-forge "$@"
	;;
deb | deb-only)
	command -v apt-get >/dev/null || fail "apt-get is not on PATH: $* come from Debian"
	mkdir -p "$work/lists/partial" "$work/apt/archives/partial"
	apt-get "${apt_options[@]}" update
	if [ "$source" = deb ]; then
		needed=$(apt-get "${apt_options[@]}" install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" {print $2}')
	else
		needed=$(apt-cache "${apt_options[@]:1}" show --no-all-versions "$1" |
			awk '/^Description.*meta-?package/ {meta = 1} $1 == "Depends:" {first = $2} END {if (meta) print first}')
	fi
	mapfile -t packages < <(printf '%s\n' "$@" "$needed" | sort -u | grep .)
	unpack_debs "${packages[@]}"
	;;
*) fail "unknown source $source" ;;
esac
rm -rf "$folder"
mv "$work/root" "$folder"
touch "$folder"
