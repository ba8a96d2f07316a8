#!/usr/bin/env bash
# Installs pinned programs when they are missing, and prints the directory that holds them.
#
#   tools.sh cert-manager
#                      cert-manager's controllers, as hack/certmanager runs them, with their CRDs in ../crds
#   tools.sh cluster   Kubernetes, etcd, Helm, CoreDNS and a container runtime; with KUBERNETES=oldest, Kubernetes 1.30
#   tools.sh etcdctl   etcd's client
#   tools.sh helm      Helm alone
#   tools.sh lint      golangci-lint and ShellCheck
#   tools.sh metallb   MetalLB's controller, with its CRDs in ../crds
#   tools.sh mongodb   MongoDB, and Python with its official driver
#   tools.sh nats      the NATS server
#   tools.sh nginx     Debian's nginx
#   tools.sh promtool  Prometheus's program for testing alert rules
#   tools.sh qemu      qemu-user, which runs the programs of another architecture
#   tools.sh release   goreleaser and Helm
#   tools.sh traefik   the Gateway that the tests use
#   tools.sh valkey    Valkey's server and client
set -euo pipefail

HOME_OF_TOOL=${XDG_CACHE_HOME:-$HOME/.cache}/listener-csi/${1:-}
ETCD=v3.6.17 HELM=4.2.0 METALLB=v0.15.3

lacks() { echo "$0: $*" >&2 && exit 1; }

# The marker holds the package list, so that a new pin or an interrupted run installs anew.
conda_forge() {
	[ "$(cat "$HOME_OF_TOOL/.pins" 2>/dev/null)" != "$*" ] || return 0
	command -v micromamba >/dev/null || lacks "micromamba is not on PATH, and is needed to install $*; see docs/design.md"
	echo "Installing $*"
	rm -rf "$HOME_OF_TOOL"
	micromamba create --yes --quiet --prefix "$HOME_OF_TOOL" --override-channels --channel conda-forge "$@"
	echo "$*" >"$HOME_OF_TOOL/.pins"
}

# go_program NAME PACKAGE VERSION builds a program in a module of its own, so that it adds nothing to our go.mod.
# "go install" would refuse a module that has replace directives.
go_program() {
	! is_built "$1" "$3" || return 0
	echo "Building $1 $3"
	rm -rf "$HOME_OF_TOOL/src/$1"
	mkdir -p "$HOME_OF_TOOL/src/$1"
	cd "$HOME_OF_TOOL/src/$1"
	echo "module $1" >go.mod
	{ go get "$2@$3" && go build -o "$HOME_OF_TOOL/bin/$1" "$2"; } >build.log 2>&1 || lacks "$1 did not build: $(tail build.log)"
}

# is_built NAME VERSION reads the version that Go records in a program, so that a new pin builds anew.
is_built() { [ "$(go version -m "$HOME_OF_TOOL/bin/$1" 2>/dev/null | awk '$1 == "mod" { print $3 }')" = "$2" ]; }

metallb() {
	local crds=$HOME_OF_TOOL/crds
	! is_built metallb-controller $METALLB || [ ! -d "$crds" ] || return 0
	rm -rf "$crds" "$crds.partial"
	go_program metallb-controller go.universe.tf/metallb/controller $METALLB
	cd "$HOME_OF_TOOL/src/metallb-controller"
	go mod download go.universe.tf/metallb
	cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' go.universe.tf/metallb)/config/crd/bases" "$crds.partial"
	mv "$crds.partial" "$crds"
}

# The marker holds a hash of the source and its pins, so that a change or an interrupted run builds anew.
cert_manager() {
	local source
	cd "$(dirname "$0")/certmanager"
	source=$(cat go.mod go.sum ./*.go | sha256sum)
	[ "$(cat "$HOME_OF_TOOL/.pins" 2>/dev/null)" != "$source" ] || return 0
	echo "Building cert-manager's controllers"
	rm -rf "$HOME_OF_TOOL"
	go build -buildvcs=false -ldflags '-s -w' -o "$HOME_OF_TOOL/bin/cert-manager" .
	cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' github.com/cert-manager/cert-manager)/deploy/crds" "$HOME_OF_TOOL/crds"
	echo "$source" >"$HOME_OF_TOOL/.pins"
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# debian "PROGRAM..." PACKAGE... installs the packages, unless all the programs are there.
debian() {
	local program missing=()
	for program in $1; do
		PATH=$PATH:/usr/sbin:/sbin command -v "$program" >/dev/null || missing+=("$program")
	done
	((${#missing[@]})) || return 0
	command -v apt-get >/dev/null || lacks "install ${missing[*]}; without apt-get, this script cannot"
	echo "Installing ${missing[*]}"
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${@:2}" >/dev/null
}

# unpack_debian PACKAGES PROGRAM takes one program out of the packages that apt finds by a name or a pattern. To install
# them would start a service.
unpack_debian() {
	[ ! -x "$HOME_OF_TOOL/bin/${2##*/}" ] || return 0
	command -v apt-get >/dev/null || lacks "put the program ${2##*/} into $HOME_OF_TOOL/bin; without apt-get, this script cannot"
	rm -rf "$HOME_OF_TOOL"
	mkdir -p "$HOME_OF_TOOL/bin"
	cd "$HOME_OF_TOOL"
	as_root apt-get update -qq
	apt-get download -qq "$1"
	for package in ./*.deb; do dpkg --extract "$package" unpacked; done
	mv "unpacked/$2" bin/
}

case ${1:-} in
cert-manager) cert_manager ;;
cluster)
	[ "$(uname -s)" = Linux ] || lacks "the cluster needs Linux namespaces, and this is $(uname -s); use a Linux VM, or make test-unit"
	case ${KUBERNETES:-} in
	'') kubernetes=1.34.3 ;;
	oldest) kubernetes=1.30.3 HOME_OF_TOOL+=-oldest ;;
	*) lacks "KUBERNETES=$KUBERNETES is not known; use oldest, or leave it out" ;;
	esac
	conda_forge kubernetes-{server,node,client}="$kubernetes" kubernetes-helm=$HELM runc=1.4.1 cni-plugins=1.3.0 coredns=1.8.4
	# The packaged etcd (3.4) sends no watch progress, so the API server fails watches on quiet resources.
	go_program etcd go.etcd.io/etcd/server/v3 $ETCD
	# busybox must be the dynamic build: the static one crashes in wget.
	debian "containerd busybox nft iptables conntrack ip openssl socat curl pkill" \
		containerd busybox nftables iptables conntrack iproute2 openssl socat curl procps
	;;
etcdctl) go_program etcdctl go.etcd.io/etcd/etcdctl/v3 $ETCD ;;
helm) conda_forge kubernetes-helm=$HELM ;;
lint) conda_forge golangci-lint=2.12.2 shellcheck ;;
metallb) metallb ;;
mongodb) conda_forge mongodb=8.3.7 pymongo=4.18.2 ;;
nats) unpack_debian nats-server usr/sbin/nats-server ;;
nginx) unpack_debian nginx usr/sbin/nginx ;;
promtool) unpack_debian '?name("^prom(etheus|tool)$")' usr/bin/promtool ;; # Newer systems give it a package of its own.
qemu) debian "qemu-aarch64 qemu-x86_64" qemu-user ;;
release) conda_forge goreleaser=2.11.2 kubernetes-helm=$HELM ;;
traefik) conda_forge traefik=3.7.1 ;;
valkey) conda_forge valkey-server=9.1.0 ;;
*) sed -n '2,/^set /s/^# \?//p' "$0" && exit 2 ;;
esac >&2
echo "$HOME_OF_TOOL/bin"
