package plugin

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The names that the chart gives to the installation.
const (
	systemNamespace = "listener-system"
	controllerName  = "listener-controller" // its Deployment and its Lease
	pluginName      = "listener-csi-node"
)

// components is what could be read of the controller and the node plugin.
type components struct {
	now time.Time // the API server's, after the reads

	deployment  readResult[appsv1.Deployment]
	lease       readResult[coordinationv1.Lease]
	controllers readResult[corev1.PodList]

	csiDriver readResult[storagev1.CSIDriver]
	daemonSet readResult[appsv1.DaemonSet]
	plugins   readResult[corev1.PodList]
}

// nodeFacts is what could be read of one node.
type nodeFacts struct {
	name    string
	node    readResult[corev1.Node]
	csiNode readResult[storagev1.CSINode]
	plugins readResult[corev1.PodList]

	missesDriver bool // see kubeletMissesDriver
}

// gatherController reads the controller's objects.
func (in *components) gatherController(ctx context.Context, c *cluster) {
	if in.deployment = installed[appsv1.Deployment](ctx, c, "Deployment", controllerName); in.deployment.object != nil {
		in.controllers = list[corev1.PodList](ctx, c, podsOf("controller"), client.InNamespace(in.deployment.object.Namespace))
	}
	in.lease = get[coordinationv1.Lease](ctx, c, namespaceOf(in.deployment.object), controllerName)
}

// gatherDriver reads the driver's objects, and those of its pods that the options select.
func (in *components) gatherDriver(ctx context.Context, c *cluster, options ...client.ListOption) {
	in.csiDriver = get[storagev1.CSIDriver](ctx, c, "", v1alpha1.DriverName)
	if in.daemonSet = installed[appsv1.DaemonSet](ctx, c, "DaemonSet", pluginName); in.daemonSet.object != nil {
		in.plugins = list[corev1.PodList](ctx, c, append(options, podsOf("node"), client.InNamespace(in.daemonSet.object.Namespace))...)
	}
}

func podsOf(component string) client.MatchingLabels {
	return client.MatchingLabels{labelApp: "listener-csi", labelComponent: component}
}

// installed finds a workload of the installation: in the usual namespace, or else in any.
func installed[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, kind, name string) readResult[T] {
	usual := get[T, P](ctx, c, systemNamespace, name)
	if !usual.missing() {
		return usual
	}
	var all metav1.PartialObjectMetadataList
	all.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind + "List"))
	if err := c.List(ctx, &all, client.MatchingFields{"metadata.name": name}, client.MatchingLabels{labelApp: "listener-csi"}); err != nil || len(all.Items) == 0 {
		return readResult[T]{err: err}
	}
	return get[T, P](ctx, c, all.Items[0].Namespace, name)
}

func namespaceOf(deployment *appsv1.Deployment) string {
	if deployment == nil {
		return systemNamespace
	}
	return deployment.Namespace
}
