#!/usr/bin/env bash
# Deploys an example on the local cluster, and waits for its pods. It also supplies what a user's cluster would:
# images, storage and DNS records. The tests and demo.sh call it, under hack/cluster.sh.
#
#   deploy.sh OVERLAY_DIR NAMESPACE
set -euo pipefail

HERE=$(dirname "$(readlink -f "$0")")
OVERLAY=${1:?usage: deploy.sh OVERLAY_DIR NAMESPACE} NAMESPACE=${2:?usage: deploy.sh OVERLAY_DIR NAMESPACE}
STATE=${CLUSTER_DIR:?run this under hack/cluster.sh}/workloads

k() { kubectl --namespace "$NAMESPACE" "$@"; }

# load_images MANIFESTS loads the stand-ins for their images, once. All those named "servers" come from one script.
load_images() {
	local image loaded
	image=$(grep -m1 -oP 'image: \K(?!busybox:)\S+' <<<"$1") # The nodes have busybox already.
	loaded=${image%:*}
	loaded=$STATE/${loaded##*/}-loaded
	[ ! -e "$loaded" ] || return 0
	if [[ $image = servers:* ]]; then "$HERE/images.sh"; else "$HERE/standin.sh" "$image"; fi
	touch "$loaded"
}

# Like a new disk, a local volume belongs to root until a pod's fsGroup opens it. Both nodes see these directories,
# so a pod may move. No example has more than four claims for data.
add_storage() {
	for i in 1 2 3 4; do
		mkdir -p "$STATE/$NAMESPACE-data-$i"
		cat <<-END
			---
			apiVersion: v1
			kind: PersistentVolume
			metadata: {name: $NAMESPACE-data-$i}
			spec:
			  accessModes: [ReadWriteOnce]
			  capacity: {storage: 1Gi}
			  local: {path: $STATE/$NAMESPACE-data-$i}
			  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}
		END
	done | k apply -f -
}

# A hosts file has no wildcards, so this spells out the record that the classes of the HBase examples ask for.
add_dns_records() {
	for pod in hbase-{zookeeper-0,master-0,regionserver-0,regionserver-1}; do
		echo "$1 $pod.$NAMESPACE.hbase.example.com"
	done >>"$CLUSTER_DIR/hosts"
}

node_ip() { k get node node-1 -o 'jsonpath={.status.addresses[?(@.type=="InternalIP")].address}'; }

balancer_ip() {
	local ip='jsonpath={.status.loadBalancer.ingress[0].ip}'
	k wait --timeout 2m --for=create service/hbase-shared-1 >/dev/null
	k wait --timeout 2m --for="$ip" service/hbase-shared-1 --output "$ip"
}

mkdir -p "$STATE"
{
	k create namespace "$NAMESPACE" --dry-run=client -o yaml | k apply -f -
	k wait --for=condition=Established crd/listener{s,classes,groups}.listeners.stackable.tech
	manifests=$(kubectl kustomize "$OVERLAY")
	load_images "$manifests"
	[[ $manifests != *ReadWriteOnce* ]] || add_storage
	[[ $manifests != *hbase-external* ]] || add_dns_records "$(node_ip)"
	k apply -f - <<<"$manifests"
	[[ $manifests != *external-dns* ]] || add_dns_records "$(balancer_ip)"
} >/dev/null
for workload in $(k get statefulsets,deployments -o name); do
	k rollout status --timeout 5m "$workload" >/dev/null
done
