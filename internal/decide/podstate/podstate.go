// Package podstate tells from a pod's status how far it has come, and from its metadata what it is to us.
package podstate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Started reports whether a pod may have read its volumes. A pod gets its IP only after they are mounted. A pod on the
// host's network has its node's IP from the beginning, so there only its containers can tell.
func Started(pod *corev1.Pod) bool {
	if pod.Spec.HostNetwork && pod.Status.Phase == corev1.PodPending {
		return slices.ContainsFunc(pod.Status.InitContainerStatuses, hasRun) || slices.ContainsFunc(pod.Status.ContainerStatuses, hasRun)
	}
	return pod.Status.PodIP != "" || pod.Status.Phase == corev1.PodRunning
}

func hasRun(container corev1.ContainerStatus) bool {
	return container.State.Running != nil || container.State.Terminated != nil || container.RestartCount > 0
}

// Ready reports whether a pod is ready, and is not being deleted.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Finished reports whether a pod's containers have ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Waiting reports whether a pod is yet to start.
func Waiting(pod *corev1.Pod) bool { return !Started(pod) && !Finished(pod) }

// Condition returns a condition of a pod, or an empty one.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
