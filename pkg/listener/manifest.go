package listener

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Manifest holds the fields of an object that we own, as server-side apply takes them.
type Manifest[Spec any] struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metav1ac.ObjectMetaApplyConfiguration `json:"metadata"`
	Spec     Spec                                  `json:"spec,omitzero"`
}

// childManifest starts the manifest of a Listener's Service or route. The contract fixes its labels and owner.
func childManifest[Spec any](l *v1alpha1.Listener, apiVersion, kind string, spec Spec) *Manifest[Spec] {
	m := &Manifest[Spec]{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, Spec: spec}
	m.Metadata.WithName(v1alpha1.ServiceName(l.Name)).WithNamespace(l.Namespace).
		WithLabels(l.Labels).
		WithLabels(map[string]string{
			"app.kubernetes.io/name":       "listener",
			"app.kubernetes.io/instance":   v1alpha1.LabelValue(l.Name),
			"app.kubernetes.io/managed-by": v1alpha1.ManagedBy,
		}).
		WithOwnerReferences(metav1ac.OwnerReference().
			WithAPIVersion(v1alpha1.GroupVersion.String()).WithKind("Listener").WithName(l.Name).WithUID(l.UID).
			WithController(true).WithBlockOwnerDeletion(true))
	return m
}

// selector returns the labels of the pods that a Listener's Service sends traffic to.
func selector(l *v1alpha1.Listener) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, l.Spec.ExtraPodSelectorLabels)
	labels[v1alpha1.MountLabel(l.UID)] = v1alpha1.LabelValue(l.Name)
	return labels
}
