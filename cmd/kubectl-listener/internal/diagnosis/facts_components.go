package diagnosis

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The names that the chart gives to the installation.
const (
	systemNamespace = "listener-system"
	controllerName  = "listener-controller" // its Deployment and its Lease
	PluginName      = "listener-csi-node"
)

// Components is what could be read of the controller and the node plugin.
type Components struct {
	Now time.Time // the API server's, after the reads

	Deployment  kube.Read[appsv1.Deployment]
	lease       kube.Read[coordinationv1.Lease]
	controllers kube.Read[corev1.PodList]

	CSIDriver kube.Read[storagev1.CSIDriver]
	DaemonSet kube.Read[appsv1.DaemonSet]
	Plugins   kube.Read[corev1.PodList]
}

// NodeFacts is what could be read of one node.
type NodeFacts struct {
	Name    string
	Node    kube.Read[corev1.Node]
	CSINode kube.Read[storagev1.CSINode]
	Plugins kube.Read[corev1.PodList]

	missesDriver bool // see kubeletMissesDriver
}

// ReadController reads the controller's objects.
func (in *Components) ReadController(ctx context.Context, c *kube.Cluster) {
	if in.Deployment = installed[appsv1.Deployment](ctx, c, "Deployment", controllerName); in.Deployment.Object != nil {
		in.controllers = kube.List[corev1.PodList](ctx, c, podsOf("controller"), client.InNamespace(in.Deployment.Object.Namespace))
	}
	in.lease = kube.Get[coordinationv1.Lease](ctx, c, namespaceOf(in.Deployment.Object), controllerName)
}

// ReadDriver reads the driver's objects, and those of its pods that the options select.
func (in *Components) ReadDriver(ctx context.Context, c *kube.Cluster, options ...client.ListOption) {
	in.CSIDriver = kube.Get[storagev1.CSIDriver](ctx, c, "", v1alpha1.DriverName)
	if in.DaemonSet = installed[appsv1.DaemonSet](ctx, c, "DaemonSet", PluginName); in.DaemonSet.Object != nil {
		in.Plugins = kube.List[corev1.PodList](ctx, c, append(options, podsOf("node"), client.InNamespace(in.DaemonSet.Object.Namespace))...)
	}
}

func podsOf(component string) client.MatchingLabels {
	return client.MatchingLabels{kube.LabelApp: "listener-csi", kube.LabelComponent: component}
}

// installed finds a workload of the installation: in the usual namespace, or else in any.
func installed[T any, P kube.Pointer[T]](ctx context.Context, c client.Reader, kind, name string) kube.Read[T] {
	usual := kube.Get[T, P](ctx, c, systemNamespace, name)
	if !usual.Missing() {
		return usual
	}
	var all metav1.PartialObjectMetadataList
	all.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind + "List"))
	if err := c.List(ctx, &all, client.MatchingFields{"metadata.name": name}, client.MatchingLabels{kube.LabelApp: "listener-csi"}); err != nil || len(all.Items) == 0 {
		return kube.Read[T]{Err: err}
	}
	return kube.Get[T, P](ctx, c, all.Items[0].Namespace, name)
}

func namespaceOf(deployment *appsv1.Deployment) string {
	if deployment == nil {
		return systemNamespace
	}
	return deployment.Namespace
}
