package ownership

import (
	"maps"
	"slices"
	"strings"
)

// toolLabels start the keys of the labels by which a tool finds the objects that it has applied. Such a tool deletes an
// object that has its label and is not in its files.
var toolLabels = []string{
	"applyset.kubernetes.io/", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	"kapp.k14s.io/", "objectset.rio.cattle.io/", "tanka.dev/", "qbec.io/", "kubecfg.ksonnet.io/",
}

// Inheritable returns those of an object's labels that are handed down to the objects which we make for it.
func Inheritable(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return slices.ContainsFunc(toolLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return labels
}
