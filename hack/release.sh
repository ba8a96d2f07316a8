#!/usr/bin/env bash
# Writes the files of a release into a directory, and sends nothing. "make release" runs it, after it has built the
# image's programs into dist/linux.
#
#   release.sh DIRECTORY VERSION IMAGE:TAG "OS/ARCH..."
#
# RELEASE_URL says where the files will be published, which the krew manifest must know.
set -euo pipefail
cd "$(dirname "$0")/.."

release=$1 image=$3
export VERSION=$2 PLATFORMS=$4
export RELEASE_URL=${RELEASE_URL:-https://$(go list -m)/releases/download/v$VERSION}
RELEASE_URL=${RELEASE_URL%/}
COMMIT_TIME=$(TZ=UTC git log -1 --date=format-local:%Y-%m-%dT%H:%M:%SZ --format=%cd)
COMMIT_SECONDS=$(git log -1 --format=%ct)
export COMMIT_TIME COMMIT_SECONDS
tools=$(hack/tools.sh release)

# goreleaser reads the files that we have made from dist/staging, and writes its own into dist/goreleaser.
staging=dist/staging
rm -rf "$release" $staging
mkdir -p $staging/files

for platform in $PLATFORMS; do
	[ "${platform%/*}" != linux ] ||
		go run ./hack/image -name "$image" -save "$staging/files/listener-csi-image-$VERSION-${platform#*/}.tar" "dist/$platform"
done

# The chart's defaults name the image. Its files get the time of the commit, so that every build packs the same bytes.
chart=$staging/listener-csi
cp -R deploy/helm/listener-csi $chart
REPOSITORY=${image%:*} TAG=${image##*:} perl -pi -e '
	s/^  repository: .*/  repository: "$ENV{REPOSITORY}"/;
	s/^  tag: .*/  tag: "$ENV{TAG}"/ if $ENV{TAG} ne $ENV{VERSION}' $chart/values.yaml
find $chart -exec touch -d "$COMMIT_TIME" {} +
"$tools/helm" package $chart --destination $staging/files >/dev/null

# manifests [HELM_FLAG...]
manifests() {
	echo "# listener-csi $VERSION. Install or upgrade with: kubectl apply --server-side --force-conflicts -f <this file>"
	grep -v '^# Generated' deploy/manifests/namespace.yaml
	"$tools/helm" template listener-csi $chart --namespace listener-system --kube-version 1.34.0 "$@" | grep -v -e '^# Source:' -e '^ *$'
}
manifests >$staging/files/install.yaml
manifests --set openshift=true >$staging/files/install-openshift.yaml
for file in deploy/inject/*.yaml; do grep -v '^# Generated' "$file" >"$staging/files/${file##*/}"; done

hack/notices.sh "$PLATFORMS" ./cmd/... >$staging/files/NOTICES.txt
cp CHANGELOG.md $staging/files

# A snapshot is goreleaser's name for a run that needs no tag and publishes nothing.
"$tools/goreleaser" release --snapshot --clean --parallelism 1 --timeout 1h

mkdir -p "$release"
cp $staging/files/* dist/goreleaser/kubectl-listener-*.* dist/goreleaser/krew/listener.yaml "$release"
(cd "$release" && LC_ALL=C && sha256sum -- * >../staging/checksums.txt)
mv $staging/checksums.txt "$release"
echo "$release holds listener-csi $VERSION, with the image $image."
