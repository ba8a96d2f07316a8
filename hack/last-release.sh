#!/usr/bin/env bash
# Builds the last release from git, once, and prints the directory that holds its source, bin/ and dist/image.tar.
# Its programs report the version "last-release", which is also its image's tag, so a test can tell which build runs.
# With a commit as its argument, it builds that release instead.
set -euo pipefail
cd "$(dirname "$0")/.."

# After a release, put its commit here.
COMMIT=${1:-19ff824}

tree=$PWD/.last-release/$COMMIT
if [ ! -f "$tree/.built" ]; then
	git cat-file -e "$COMMIT^{commit}" 2>/dev/null ||
		{ echo "$0: git does not have the release $COMMIT; in a shallow clone, run git fetch --unshallow" >&2 && exit 1; }
	echo "Building the release $COMMIT"
	rm -rf "$tree"
	mkdir -p "$tree"
	git archive "$COMMIT" | tar -x -C "$tree"
	# The variables of a calling make are not meant for this build, and neither is the commit of the checkout around it.
	MAKEFLAGS='' GOFLAGS="${GOFLAGS:-} -buildvcs=false" make -C "$tree" build image \
		VERSION=last-release IMAGE=localhost/listener-csi:last-release ARCH="$(go env GOARCH)"
	touch "$tree/.built"
fi >&2
echo "$tree"
