#!/usr/bin/env bash
# Starts the local cluster, installs listener-csi, and runs the examples, or the server that $1 names.
set -euo pipefail
cd "$(dirname "$0")/.."

server=$(echo "${1:-}" | tr -d ' ' | tr '[:upper:]' '[:lower:]')
[[ $server =~ ^(hdfs|hbase|trino|valkey|)$ ]] || { echo "DEMO=$1 is not known; use hdfs, hbase, trino or valkey, or leave it out" >&2 && exit 2; }
tools=$(hack/tools.sh cluster)
export PATH=$tools:$PATH KUBECONFIG=$PWD/.cluster/kubeconfig

step() { printf '\n==> %s\n' "$*"; }

# The pod reads its address from its own volume; the client takes the pod's word for it.
check() {
	local files endpoint answer deadline=$((SECONDS + 60))
	for state in create condition=Ready; do kubectl wait --for=$state "pod/$1" --timeout=2m >/dev/null; done
	files=$(kubectl exec "$1" -- sh -c 'cd /listener && grep . default-address/address default-address/ports/*')
	endpoint=$(echo "$files" | cut -d: -f2 | paste -sd:)
	# Pods that share a Listener take turns, and kube-proxy may need a moment.
	until answer=$(hack/cluster.sh run curl --noproxy '*' -sSm 2 "http://$endpoint" 2>&1) && [ "$answer" = "$1" ]; do
		((SECONDS < deadline)) || { echo "$1 reads $endpoint, and there the client gets: $answer" >&2 && exit 1; }
		sleep 0.1
	done
	printf '%s\n  /listener/%s\n  curl http://%s -> %s\n' "$1" "${files//$'\n'/$'\n'  /listener/}" "$endpoint" "$answer"
}

# The cluster's network has no way out, so the server must be downloaded before.
case $server in
valkey) hack/tools.sh valkey >/dev/null ;;
?*) test/e2e/workloads/servers.sh ;;
esac

step "Starting a two-node Kubernetes"
hack/cluster.sh up
mkdir -p .cluster
(umask 077 && hack/cluster.sh expose "${API_PORT:-16443}" >"$KUBECONFIG")

step "Installing listener-csi from deploy/manifests"
kubectl apply --server-side -k deploy/manifests >/dev/null
kubectl rollout status -n listener-system --timeout=2m deployment/listener-controller daemonset/listener-csi-node >/dev/null

if [ -n "$server" ]; then
	step "Starting examples/$server"
	hack/cluster.sh run test/e2e/workloads/demo.sh "$server"
else
	step "Running the examples: each pod's files, then what a client outside the cluster gets there"
	for example in inline ephemeral persistent shared; do kubectl apply -f examples/$example.yaml >/dev/null; done
	for pod in inline ephemeral persistent-{0,1} shared-{0,1}; do check "$pod"; done
fi

step "The cluster stays up until \"make down\". To look around:"
echo "  export KUBECONFIG=\$PWD/.cluster/kubeconfig PATH=\$PWD/bin:${tools/#$HOME/\$HOME}:\$PATH"
echo "  kubectl get listener-csi"
echo "  kubectl listener endpoints"
