package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The labels by which an application and its parts are usually known, and listener-csi too.
const (
	LabelApp       = "app.kubernetes.io/name"
	LabelInstance  = "app.kubernetes.io/instance"
	LabelComponent = "app.kubernetes.io/component"
)

// NamesTarget reports whether annotations or attributes name a class or a Listener.
func NamesTarget(options map[string]string) bool {
	class, name := volume.Target(options)
	return class != "" || name != ""
}

// Mounted reports whether kubelet has mounted a pod's volumes. An IP usually shows that, but a pod on the host's
// network has its IP earlier.
func Mounted(pod *corev1.Pod) bool {
	if podstate.Condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return true
	}
	return podstate.Started(pod) && (!pod.Spec.HostNetwork || pod.Status.Phase != corev1.PodPending)
}

// NodeReady reports whether a Node is ready.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Classes returns the classes of a list, in the form that decisions take.
func Classes(list *v1alpha1.ListenerClassList) []*v1alpha1.ListenerClass {
	classes := make([]*v1alpha1.ListenerClass, len(list.Items))
	for i := range list.Items {
		classes[i] = &list.Items[i]
	}
	return classes
}

// NamespaceOf reads the namespace that a command works in. If the user may not, it has only its name.
func NamespaceOf(ctx context.Context, c *Cluster) *corev1.Namespace {
	namespace := Get[corev1.Namespace](ctx, c, "", c.Namespace).OrEmpty()
	namespace.Name = c.Namespace
	return namespace
}
