#!/usr/bin/env bash
# Renders the chart, with its default values, into deploy/manifests.
set -euo pipefail
cd "$(dirname "$0")/.."

helm=$(hack/tools.sh helm)/helm
chart=deploy/helm/listener-csi
files=(crds driver controller-rbac controller node-rbac node user-rbac)

write() { { echo "# Generated from $chart by \"make generate\". Do not edit." && grep -v -e '^# Source:' -e '^ *$'; } >"deploy/manifests/$1.yaml"; }

rm -f deploy/manifests/*.yaml
for file in "${files[@]}"; do
	"$helm" template listener-csi $chart --namespace listener-system --kube-version 1.34.0 --show-only "templates/$file.yaml" | write "$file"
done
write namespace <<-END
	apiVersion: v1
	kind: Namespace
	metadata:
	  name: listener-system
	  labels:
	    # The node plugin is not privileged, but only this level admits its hostPath volumes.
	    pod-security.kubernetes.io/enforce: privileged
END
{
	printf '%s\n' 'apiVersion: kustomize.config.k8s.io/v1beta1' 'kind: Kustomization' 'resources:'
	printf '  - %s.yaml\n' namespace "${files[@]}"
} | write kustomization
