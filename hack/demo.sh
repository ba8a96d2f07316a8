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

# The nodes cannot pull, so this machine's openssl stands in for the image that examples/tls.yaml names.
load_openssl() {
	local root=.cluster/openssl
	mkdir -p $root/bin
	cp "$(PATH=/usr/bin command -v openssl)" $root/bin/
	ldd $root/bin/openssl | grep -o '/[^ ]*' | xargs cp -L --parents -t $root
	hack/cluster.sh image "$(awk '$1 == "image:" { print $2 }' examples/tls.yaml)" $root
	rm -r $root
}

# curl verifies that the certificate names the address, and that it comes from the namespace's CA.
check_tls() {
	local url answer deadline=$((SECONDS + 60))
	kubectl wait --for=condition=Ready pod/tls --timeout=2m >/dev/null
	url=$(bin/kubectl-listener endpoints -l app.kubernetes.io/instance=tls -o properties | sed -n 's/.*\.url\.https=//p')
	bin/kubectl-listener ca >.cluster/ca.crt
	until answer=$(hack/cluster.sh run curl --noproxy '*' -fsSm 2 --cacert .cluster/ca.crt -o /dev/null -w '%{http_code}' "$url" 2>&1); do
		((SECONDS < deadline)) || { echo "At $url, the client gets: $answer" >&2 && exit 1; }
		sleep 0.1
	done
	printf 'tls\n  kubectl listener ca >.cluster/ca.crt\n  curl --cacert .cluster/ca.crt %s -> %s\n' "$url" "$answer"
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

step "Installing listener-csi from deploy/manifests and deploy/inject"
kubectl apply --server-side -f deploy/inject/inject-v1beta1.yaml >/dev/null
kubectl apply --server-side -k deploy/manifests >/dev/null
kubectl rollout status -n listener-system --timeout=2m deployment/listener-controller daemonset/listener-csi-node >/dev/null

if [ -n "$server" ]; then
	step "Starting examples/$server"
	hack/cluster.sh run test/e2e/workloads/demo.sh "$server"
else
	step "Running the examples: each pod's files, then what a client outside the cluster gets there"
	for example in inline ephemeral persistent shared; do kubectl apply -f examples/$example.yaml >/dev/null; done
	for pod in inline ephemeral persistent-{0,1} shared-{0,1}; do check "$pod"; done

	step "Running examples/tls.yaml: a client outside the cluster verifies the pod's certificate"
	load_openssl
	kubectl apply -f examples/tls.yaml >/dev/null
	check_tls
fi

step "The cluster stays up until \"make down\". To look around:"
echo "  export KUBECONFIG=\$PWD/.cluster/kubeconfig PATH=\$PWD/bin:${tools/#$HOME/\$HOME}:\$PATH"
echo "  kubectl get listener-csi"
echo "  kubectl listener endpoints"
