package testcluster

import (
	"errors"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Leader returns the controller's pod that leads. It fails if the Lease's holder has been killed, and has started anew or not at all.
func (s *Space) Leader() (*corev1.Pod, error) {
	system := s.In(System)
	lease, err := Find[coordinationv1.Lease](system, "listener-controller")
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	pod, err := Find[corev1.Pod](system, name)
	if err != nil {
		return nil, err
	}
	for _, container := range pod.Status.ContainerStatuses {
		if running := container.State.Running; running != nil && lease.Spec.AcquireTime.After(running.StartedAt.Time) {
			return pod, nil
		}
	}
	return nil, errors.New("nobody leads")
}

// Signal sends a signal, such as "KILL", to the first container of a pod.
func Signal(pod *corev1.Pod, name string) error {
	if len(pod.Status.ContainerStatuses) == 0 {
		return errors.New("pod " + pod.Name + " has no container yet")
	}
	_, err := Run("", Path("hack/cluster.sh"), "node", strings.TrimPrefix(pod.Spec.NodeName, "node-"),
		"ctr", "-n", "k8s.io", "tasks", "kill", "--signal=SIG"+name, strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://"))
	return err
}
