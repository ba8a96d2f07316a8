#!/usr/bin/env bash
# Prints the licences and notices of all the code that is linked into some of our programs.
#
#   notices.sh "OS/ARCH..." PACKAGE...
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C # The order must not depend on the machine's language.

platforms=$1
shift

# Each line holds a module's path, version and directory, and the directory of one of its packages that we link.
linked() {
	for platform in $platforms; do
		GOOS=${platform%/*} GOARCH=${platform#*/} go list -tags grpcnotrace -deps \
			-f '{{if and .Module (not .Module.Main)}}{{.Module.Path}} {{.Module.Version}}|{{.Module.Dir}}|{{.Dir}}{{end}}' "$@"
	done | sort -u
}

# texts_in DIRECTORY prints the paths of the legal texts that lie directly in a directory.
texts_in() {
	local file
	for file in "$1"/{LICEN[CS]E,Licen[cs]e,licen[cs]e,COPYING,NOTICE,PATENTS}*; do
		[[ ! -f $file || $file = *.go ]] || echo "$file"
	done
}

# section TITLE FILE
section() { printf '\n======== %s ========\n\n' "$1" && cat "$2"; }

echo "These programs of listener-csi contain the following software of others, under the terms that follow each name."
# Homebrew and Debian move Go's own copy out of GOROOT. The Go project's modules have the same text.
go mod download golang.org/x/sys
section "Go $(go env GOVERSION): LICENSE" "$(go list -m -f '{{.Dir}}' golang.org/x/sys)/LICENSE"

# A package may have a licence of its own, in any directory between itself and the root of its module.
linked "$@" | while IFS='|' read -r module root directory; do
	[ -n "$(texts_in "$root")" ] || { echo "$0: the module $module has no licence file, so we may not ship it" >&2 && exit 1; }
	while [[ $directory = "$root"* ]]; do
		texts_in "$directory" | while read -r file; do echo "$module: ${file#"$root"/}|$file"; done
		directory=${directory%/*}
	done
done | sort -u | while IFS='|' read -r title file; do section "$title" "$file"; done
