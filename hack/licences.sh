#!/usr/bin/env bash
# Prints the licences and notices of Go and of every module that is linked into the binaries.
#   licences.sh BINARY...
set -euo pipefail
shopt -s nullglob inherit_errexit
export LC_ALL=C

mapfile -t modules < <(go version -m "$@" | awk '$1 == "dep" {print $2}' | sort -u)
folders=$(go list -m -f '{{.Path}} {{.Dir}}' "${modules[@]}")
while read -r module folder; do
	files=("$folder"/{LICEN[CS]E,NOTICE,COPYING}* "$folder"/[Ll]icen[cs]e{,.txt,.md})
	found=""
	for file in "${files[@]}"; do
		[ -f "$file" ] || continue
		printf '\n======== %s: %s\n\n' "$module" "${file##*/}"
		cat "$file"
		found=yes
	done
	# Distributions that package Go keep its licence elsewhere.
	[ -n "$found" ] || [ "$module" = Go ] || {
		echo "licences.sh: $module has no licence file" >&2
		exit 1
	}
done <<<"Go $(go env GOROOT)"$'\n'"$folders"
