#!/usr/bin/env bash
# Installs pinned programs when they are missing, and prints the directory that holds them.
#
#   tools.sh cluster   Kubernetes, etcd, Helm, CoreDNS and a container runtime
#   tools.sh helm      Helm alone
#   tools.sh lint      golangci-lint and ShellCheck
#   tools.sh traefik   the Gateway that the tests use
set -euo pipefail

HOME_OF_TOOL=${XDG_CACHE_HOME:-$HOME/.cache}/listener-csi/${1:-}
KUBERNETES=1.34.3 ETCD=v3.6.17 HELM=4.2.0

lacks() { echo "$0: $*" >&2 && exit 1; }

# The marker holds the package list, so that a new pin or an interrupted run installs anew.
conda_forge() {
	[ "$(cat "$HOME_OF_TOOL/.pins" 2>/dev/null)" != "$*" ] || return 0
	command -v micromamba >/dev/null || lacks "micromamba is not on PATH, and is needed to install $*; see docs/development.md"
	echo "Installing $*"
	rm -rf "$HOME_OF_TOOL"
	micromamba create --yes --quiet --prefix "$HOME_OF_TOOL" --override-channels --channel conda-forge "$@"
	echo "$*" >"$HOME_OF_TOOL/.pins"
}

# The packaged etcd (3.4) sends no watch progress, so the API server fails watches on quiet resources.
etcd() {
	[ ! -x "$HOME_OF_TOOL/bin/etcd" ] || return 0
	echo "Building etcd $ETCD"
	mkdir -p "$HOME_OF_TOOL/src/etcd"
	cd "$HOME_OF_TOOL/src/etcd"
	echo "module etcd" >go.mod
	{ go get go.etcd.io/etcd/server/v3@$ETCD && go build -o "$HOME_OF_TOOL/bin/etcd" go.etcd.io/etcd/server/v3; } >build.log 2>&1 ||
		lacks "etcd did not build: $(tail build.log)"
}

# busybox must be the dynamic build: the static one crashes in wget.
debian() {
	local program missing=() root=()
	for program in containerd busybox nft conntrack ip openssl socat curl pkill; do
		PATH=$PATH:/usr/sbin:/sbin command -v $program >/dev/null || missing+=("$program")
	done
	((${#missing[@]})) || return 0
	command -v apt-get >/dev/null || lacks "install ${missing[*]}; without apt-get, this script cannot"
	((EUID == 0)) || root=(sudo)
	echo "Installing ${missing[*]}"
	"${root[@]}" apt-get update -qq
	"${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		containerd busybox nftables iptables conntrack iproute2 openssl socat curl procps >/dev/null
}

case ${1:-} in
cluster)
	[ "$(uname -s)" = Linux ] || lacks "the cluster needs Linux namespaces, and this is $(uname -s); use a Linux VM, or make test-unit"
	conda_forge kubernetes-{server,node,client}=$KUBERNETES kubernetes-helm=$HELM runc=1.4.1 cni-plugins=1.3.0 coredns=1.8.4
	etcd
	debian
	;;
helm) conda_forge kubernetes-helm=$HELM ;;
lint) conda_forge golangci-lint=2.12.2 shellcheck ;;
traefik) conda_forge traefik=3.7.1 ;;
*) sed -n '2,7s/^# \?//p' "$0" && exit 2 ;;
esac >&2
echo "$HOME_OF_TOOL/bin"
