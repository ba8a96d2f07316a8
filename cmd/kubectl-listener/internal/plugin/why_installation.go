package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const checkKubeletDir = "check that the Helm value kubeletDir is kubelet's --root-dir"

// controllerLink judges the controller by both its Deployment and its Lease. Neither is enough alone: a Lease still
// looks held after its leader has been killed, and a ready replica may be unable to become the leader.
func controllerLink(f *facts) *link {
	l := &link{Kind: kindController, Name: controllerName}
	deployment, holder := f.deployment.object, leader(f.lease.object, f.now)
	namespace := namespaceOf(deployment)
	logs := fmt.Sprintf("`kubectl logs -n %s deployment/%s`", namespace, controllerName)
	switch {
	case deployment != nil && ptr.Deref(deployment.Spec.Replicas, 1) == 0:
		return l.broken(reasonControllerNotRunning, fmt.Sprintf("no controller is running: Deployment %s/%s is scaled to zero", namespace, controllerName),
			fmt.Sprintf("run `kubectl scale -n %s deployment/%s --replicas=2`", namespace, controllerName))
	case deployment != nil && deployment.Status.ReadyReplicas == 0:
		message := fmt.Sprintf("no controller is running: Deployment %s/%s has no ready pod", namespace, controllerName)
		if pods := f.controllers.object; pods != nil && len(pods.Items) > 0 {
			message += fmt.Sprintf(" (%s: %s)", pods.Items[0].Name, podTrouble(&pods.Items[0]))
		}
		return l.broken(reasonControllerNotRunning, message, fmt.Sprintf("see `kubectl describe -n %s deployment/%s` and %s", namespace, controllerName, logs))
	case holder != "":
		return l.ok("led by %s", holder)
	case f.deployment.missing():
		return l.broken(reasonControllerNotRunning, fmt.Sprintf("no controller is running: the cluster has no Deployment %s", controllerName), "install listener-csi again")
	case f.lease.object != nil:
		return l.broken(reasonNoLeader, fmt.Sprintf("no controller holds Lease %s/%s", namespace, controllerName), "a replica takes over within seconds; if none does, see "+logs)
	case deployment == nil:
		return l.unknown(f.deployment.err)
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

// driverLink judges the node plugin on the pod's node. It checks the plugin's pod before the CSINode, because the
// CSINode still lists the driver after the plugin has been killed.
func driverLink(f *facts) *link {
	l := &link{Kind: kindDriver, Name: f.nodeName}
	switch {
	case f.node.missing():
		return l.broken(reasonNodeNotReady, fmt.Sprintf("Node %q does not exist", f.nodeName), "bring it back, or delete the pod so that it is placed anew")
	case f.node.object != nil && !nodeReady(f.node.object):
		return l.broken(reasonNodeNotReady, fmt.Sprintf("Node %q is not ready", f.nodeName), fmt.Sprintf("see `kubectl describe node %s`", f.nodeName))
	case f.csiDriver.missing():
		return l.broken(reasonDriverNotRegistered, fmt.Sprintf("CSIDriver %q does not exist", v1alpha1.DriverName), "install listener-csi again, which brings it back")
	case f.daemonSet.missing():
		return l.broken(reasonDriverNotRunning, "the cluster has no DaemonSet "+pluginName, "install listener-csi again")
	}
	var plugin *corev1.Pod
	if f.plugins.object != nil {
		pods, namespace := f.plugins.object.Items, f.daemonSet.object.Namespace
		if len(pods) == 0 {
			return l.broken(reasonDriverNotRunning, fmt.Sprintf("DaemonSet %s/%s has no pod on node %s", namespace, pluginName, f.nodeName),
				fmt.Sprintf("make its nodeSelector, affinity and tolerations admit that node; see `kubectl describe -n %s daemonset/%s`", namespace, pluginName))
		}
		plugin = &pods[0]
		if i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return podstate.Ready(&p) }); i >= 0 { // There are two during a rollout.
			plugin = &pods[i]
		}
		if runsUnready(plugin) {
			return l.broken(reasonDriverNotReady, fmt.Sprintf("the node plugin %s runs on node %s and is not ready, so new pods there may wait, and files may be out of date", plugin.Name, f.nodeName),
				fmt.Sprintf("see `kubectl logs -n %s %s`, which says why; the plugin must reach the API server, and be allowed to list and watch PodListeners", namespace, plugin.Name))
		}
		if trouble := podTrouble(plugin); trouble != "" {
			return l.broken(reasonDriverNotRunning, fmt.Sprintf("the node plugin %s is not running on node %s (%s)", plugin.Name, f.nodeName, trouble),
				fmt.Sprintf("see `kubectl describe pod -n %s %s` and its log, and %s", namespace, plugin.Name, checkKubeletDir))
		}
	}
	unregistered := fmt.Sprintf("kubelet on node %s does not know the driver %s", f.nodeName, v1alpha1.DriverName)
	fix := fmt.Sprintf("check that DaemonSet %s has a running pod on that node, and %s", pluginName, strings.TrimPrefix(checkKubeletDir, "check "))
	switch {
	case f.csiNode.err == nil && !registered(f.csiNode.object):
		return l.broken(reasonDriverNotRegistered, unregistered, fix)
	case f.csiNode.err != nil && kubeletMissesDriver(f):
		return l.broken(reasonDriverNotRegistered, unregistered+", by its last Event on the pod", fix)
	case plugin == nil || f.csiNode.err != nil:
		return l.unknown(cmp.Or(f.csiNode.err, f.daemonSet.err, f.plugins.err))
	}
	return l.ok("%s is running and registered", plugin.Name)
}

// kubeletMissesDriver reports whether kubelet's last FailedMount Event says that the driver is not registered. For a
// user who may not read the CSINode, that message is the only evidence.
func kubeletMissesDriver(f *facts) bool {
	failure := lastEvent(f.events, "FailedMount")
	return !mounted(f.pod) && failure != nil && strings.Contains(failure.Message, v1alpha1.DriverName+" not found in the list of registered CSI drivers")
}

func registered(node *storagev1.CSINode) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == v1alpha1.DriverName })
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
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
	case podstate.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue:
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
