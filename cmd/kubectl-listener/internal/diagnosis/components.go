package diagnosis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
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
	in.lease = kube.Get[coordinationv1.Lease](ctx, c, in.namespace(), controllerName)
}

// namespace returns the controller's namespace, or the usual one if that is not known.
func (in *Components) namespace() string {
	return cmp.Or(in.Deployment.OrEmpty().Namespace, systemNamespace)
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

const checkKubeletDir = "check that the Helm value kubeletDir is kubelet's --root-dir"

// ControllerLink judges the controller by both its Deployment and its Lease. Neither is enough alone: a Lease still
// looks held after its leader has been killed, and a ready replica may be unable to become the leader.
func (in *Components) ControllerLink() *Link {
	l := &Link{Kind: KindController, Name: controllerName}
	deployment, holder := in.Deployment.Object, leader(in.lease.Object, in.Now)
	namespace := in.namespace()
	logs := fmt.Sprintf("`kubectl logs -n %s deployment/%s`", namespace, controllerName)
	switch {
	case deployment != nil && ptr.Deref(deployment.Spec.Replicas, 1) == 0:
		return l.broken(reasonControllerNotRunning, fmt.Sprintf("no controller is running: Deployment %s/%s is scaled to zero", namespace, controllerName),
			fmt.Sprintf("run `kubectl scale -n %s deployment/%s --replicas=2`", namespace, controllerName))
	case deployment != nil && deployment.Status.ReadyReplicas == 0:
		message := fmt.Sprintf("no controller is running: Deployment %s/%s has no ready pod", namespace, controllerName)
		if pods := in.controllers.OrEmpty().Items; len(pods) > 0 {
			message += fmt.Sprintf(" (%s: %s)", pods[0].Name, podTrouble(&pods[0]))
		}
		return l.broken(reasonControllerNotRunning, message, fmt.Sprintf("see `kubectl describe -n %s deployment/%s` and %s", namespace, controllerName, logs))
	case holder != "":
		return l.ok("led by %s", holder)
	case in.Deployment.Missing():
		return l.broken(reasonControllerNotRunning, fmt.Sprintf("no controller is running: the cluster has no Deployment %s", controllerName), "install listener-csi again")
	case in.lease.Object != nil:
		return l.broken(reasonNoLeader, fmt.Sprintf("no controller holds Lease %s/%s", namespace, controllerName), "a replica takes over within seconds; if none does, see "+logs)
	case deployment == nil:
		return l.unknown(in.Deployment.Err)
	}
	return l.ok("%d ready", deployment.Status.ReadyReplicas)
}

// shortestLease is how long a renewal counts at least. On a slow API server, it is seconds old before we have read it.
const shortestLease = 15 * time.Second

// leader returns the pod that holds a Lease, or "" if it has run out or been given up.
func leader(lease *coordinationv1.Lease, now time.Time) string {
	if lease == nil || lease.Spec.RenewTime == nil ||
		now.Sub(lease.Spec.RenewTime.Time) > max(shortestLease, time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second) {
		return ""
	}
	pod, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return pod
}

// DriverLink judges the node plugin on a node. It checks the plugin's pod before the CSINode, because the
// CSINode still lists the driver after the plugin has been killed.
func (in *Components) DriverLink(on NodeFacts) *Link {
	l := &Link{Kind: KindDriver, Name: on.Name}
	switch {
	case on.Node.Missing():
		return l.broken(ReasonNodeNotReady, fmt.Sprintf("Node %q does not exist", on.Name), "bring it back, or delete the pod so that it is placed anew")
	case on.Node.Object != nil && !kube.NodeReady(on.Node.Object):
		return l.broken(ReasonNodeNotReady, fmt.Sprintf("Node %q is not ready", on.Name), fmt.Sprintf("see `kubectl describe node %s`", on.Name))
	case in.CSIDriver.Missing():
		return l.broken(reasonDriverNotRegistered, fmt.Sprintf("CSIDriver %q does not exist", v1alpha1.DriverName), "install listener-csi again, which brings it back")
	case in.DaemonSet.Missing():
		return l.broken(reasonDriverNotRunning, "the cluster has no DaemonSet "+PluginName, "install listener-csi again")
	}
	var plugin *corev1.Pod
	if on.Plugins.Object != nil {
		pods, namespace := on.Plugins.Object.Items, in.DaemonSet.Object.Namespace
		if len(pods) == 0 {
			return l.broken(reasonDriverNotRunning, fmt.Sprintf("DaemonSet %s/%s has no pod on node %s", namespace, PluginName, on.Name),
				fmt.Sprintf("make its nodeSelector, affinity and tolerations admit that node; see `kubectl describe -n %s daemonset/%s`", namespace, PluginName))
		}
		plugin = &pods[0]
		if i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return podstate.Ready(&p) }); i >= 0 { // There are two during a rollout.
			plugin = &pods[i]
		}
		if runsUnready(plugin) {
			return l.broken(reasonDriverNotReady, fmt.Sprintf("the node plugin %s runs on node %s and is not ready, so new pods there may wait, and files may be out of date", plugin.Name, on.Name),
				fmt.Sprintf("see `kubectl logs -n %s %s`, which says why; the plugin must reach the API server, and be allowed to list and watch PodListeners", namespace, plugin.Name))
		}
		if trouble := podTrouble(plugin); trouble != "" {
			return l.broken(reasonDriverNotRunning, fmt.Sprintf("the node plugin %s is not running on node %s (%s)", plugin.Name, on.Name, trouble),
				fmt.Sprintf("see `kubectl describe pod -n %s %s` and its log, and %s", namespace, plugin.Name, checkKubeletDir))
		}
	}
	unregistered := fmt.Sprintf("kubelet on node %s does not know the driver %s", on.Name, v1alpha1.DriverName)
	fix := fmt.Sprintf("check that DaemonSet %s has a running pod on that node, and %s", PluginName, strings.TrimPrefix(checkKubeletDir, "check "))
	switch {
	case on.CSINode.Err == nil && !registered(on.CSINode.OrEmpty()):
		return l.broken(reasonDriverNotRegistered, unregistered, fix)
	case on.CSINode.Err != nil && on.missesDriver:
		return l.broken(reasonDriverNotRegistered, unregistered+", by its last Event on the pod", fix)
	case plugin == nil || on.CSINode.Err != nil:
		return l.unknown(cmp.Or(on.CSINode.Err, in.DaemonSet.Err, on.Plugins.Err))
	}
	return l.ok("%s is running and registered", plugin.Name)
}

func registered(node *storagev1.CSINode) bool {
	return slices.ContainsFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == v1alpha1.DriverName })
}

// runsUnready reports whether one of our own pods runs, and has not passed its readiness probe.
func runsUnready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil && !c.Ready })
}

// podTrouble says why one of our own pods is not ready. It adds the last line of a container's termination message.
func podTrouble(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "Terminating"
	case podstate.Ready(pod):
		return ""
	}
	for _, c := range pod.Status.ContainerStatuses {
		reason, end := "not ready", cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		if c.State.Waiting != nil {
			reason = c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			reason = c.State.Terminated.Reason
		}
		if end != nil && end.Message != "" {
			words := strings.TrimSpace(end.Message)
			reason += ": " + words[strings.LastIndex(words, "\n")+1:]
		}
		if !c.Ready {
			return reason
		}
	}
	return cmp.Or(podstate.Condition(pod, corev1.PodScheduled).Message, "not ready")
}
