package warning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// PortsLeftOut names the ports of a pod that a volume by class does not expose. l is the volume's live Listener. If all are
// those of a mesh's proxy, nobody needs to act.
func PortsLeftOut(pod *corev1.Pod, v volume.Volume, l *v1alpha1.Listener) *explain.Problem {
	ports := v.PortsLeftOut(pod)
	if len(ports) == 0 {
		return nil
	}
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = strings.TrimSpace(fmt.Sprintf("%s %d of container %q", p.Name, p.Number(), p.Container))
	}
	problem := explain.Waiting(v1alpha1.ReasonPortsLeftOut, explain.Pod(pod.Name),
		"these ports are left out, because their containers do not mount the volume: %s", explain.List(names)).
		WithFix("to expose one, mount the volume in its container; or list all the ports to expose in the option %s, which also ends this message", v1alpha1.OptionPorts)
	problem.NeedsPerson = slices.ContainsFunc(ports, func(p volume.PodPort) bool { return !p.OfMeshProxy })
	if kept := v.PortsToLose(pod, l); len(kept) > 0 {
		problem = problem.WithRemark(fmt.Sprintf("The Listener keeps %s while a pod runs that started with it", portlist.Names(kept)))
	}
	return problem
}

// PortMismatches finds the ports for which a Listener's Service, which may be nil, sends traffic where a pod does not
// expect it. A pod need not declare its ports, so only one that has the same name counts.
func PortMismatches(pod *corev1.Pod, l *v1alpha1.Listener, service *corev1.Service) []*explain.Problem {
	if service == nil || l.Spec.SamePort { // With same-port, the pod listens where its volume says.
		return nil
	}
	var warnings []*explain.Problem
	for _, port := range service.Spec.Ports {
		declared := slices.DeleteFunc(volume.ContainerPorts(pod), func(p corev1.ContainerPort) bool {
			return cmp.Or(p.Protocol, corev1.ProtocolTCP) != cmp.Or(port.Protocol, corev1.ProtocolTCP)
		})
		isTarget := func(p corev1.ContainerPort) bool {
			return port.TargetPort == intstr.FromInt32(p.ContainerPort) || port.TargetPort == intstr.FromString(p.Name)
		}
		i := slices.IndexFunc(declared, func(p corev1.ContainerPort) bool { return p.Name != "" && p.Name == port.Name })
		if i < 0 || slices.ContainsFunc(declared, isTarget) {
			continue
		}
		warnings = append(warnings, explain.Broken(v1alpha1.ReasonPortMismatch, explain.Pod(pod.Name),
			"the pod declares port %q as %d, and Listener %q sends its traffic to port %s", port.Name, declared[i].ContainerPort, l.Name, port.TargetPort.String()).
			WithFix("give both the same number, or set targetPortName: %s on the Listener's port", port.Name))
	}
	return warnings
}
