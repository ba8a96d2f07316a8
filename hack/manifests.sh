#!/usr/bin/env bash
# Renders the chart, with its default values, into deploy/manifests, what OpenShift needs besides into deploy/openshift,
# and the policy that injects volumes, which not every cluster can take, into deploy/inject.
set -euo pipefail
cd "$(dirname "$0")/.."

helm=$(hack/tools.sh helm)/helm
chart=deploy/helm/listener-csi
files=(crds quota driver controller-rbac controller node-rbac node user-rbac)

# render TEMPLATE [HELM_FLAG...]
render() { "$helm" template listener-csi $chart --namespace listener-system --kube-version 1.34.0 --show-only "templates/$1.yaml" "${@:2}"; }

# write DIRECTORY/NAME
write() { { echo "# Generated from $chart by \"make generate\". Do not edit." && grep -v -e '^# Source:' -e '^ *$'; } >"deploy/$1.yaml"; }

# kustomization RESOURCE...
kustomization() {
	printf '%s\n' 'apiVersion: kustomize.config.k8s.io/v1beta1' 'kind: Kustomization' 'resources:'
	printf '  - %s\n' "$@"
}

mkdir -p deploy/{manifests,openshift,inject}
rm -f deploy/{manifests,openshift,inject}/*.yaml
for file in "${files[@]}"; do
	render "$file" | write "manifests/$file"
done
write manifests/namespace <<-END
	apiVersion: v1
	kind: Namespace
	metadata:
	  name: listener-system
	  labels:
	    # An uninstall spares this namespace by its label, because it holds the CAs.
	    app.kubernetes.io/component: namespace
	    # Only this level admits the node plugin.
	    pod-security.kubernetes.io/enforce: privileged
END
kustomization namespace.yaml "${files[@]/%/.yaml}" | write manifests/kustomization

render scc --set openshift=true | write openshift/scc
kustomization ../manifests scc.yaml | write openshift/kustomization

for version in v1 v1beta1; do
	render inject --api-versions admissionregistration.k8s.io/$version/MutatingAdmissionPolicy | write inject/inject-$version
done
