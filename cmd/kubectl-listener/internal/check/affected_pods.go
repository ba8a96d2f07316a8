package check

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// podsThatLosePorts warns of each volume whose Listener has ports that the pod's successor will not get.
func (w *workloads) podsThatLosePorts() []*result {
	listeners := byKey(w.listeners)
	var warnings []*result
	for _, pod := range w.pods {
		for _, declared := range pod.Spec.Volumes {
			own := cmp.Or(volume.ClaimName(&pod, declared), volume.InlineListenerName(pod.Name, declared.Name))
			l := listeners[types.NamespacedName{Namespace: pod.Namespace, Name: own}]
			if l == nil || pod.Labels[v1alpha1.MountLabel(l.UID)] == "" || podstate.Finished(&pod) {
				continue
			}
			if r := w.judgePorts(&pod, declared, l); r != nil {
				warnings = append(warnings, r)
			}
		}
	}
	return warnings
}

func (w *workloads) judgePorts(pod *corev1.Pod, declared corev1.Volume, l *v1alpha1.Listener) *result {
	options, problem := w.optionsOf(pod, declared, l)
	lost := volume.Volume{Options: options, Listener: l.Name}.PortsToLose(pod, l)
	if problem != nil || len(lost) == 0 {
		return nil
	}
	return affected(explain.KindPod, pod, v1alpha1.ReasonPortsLeftOut,
		fmt.Sprintf("with this version, the pod's successor does not expose %s through the volume %q, because a port's container must mount the volume",
			portNames(lost, ", "), declared.Name),
		fmt.Sprintf("if clients need that, give the pod's template the annotation %s.%s: %q", declared.Name, v1alpha1.OptionPorts, portNames(l.Spec.Ports, ",")))
}

// optionsOf reads a volume's options without its PersistentVolume, whose class the volume's own Listener has too.
func (w *workloads) optionsOf(pod *corev1.Pod, declared corev1.Volume, l *v1alpha1.Listener) (volume.Options, *explain.Problem) {
	overrides := volume.OverridesOf(pod, declared.Name)
	if declared.CSI != nil {
		return overrides.Parse(declared.CSI.VolumeAttributes, explain.Volume(declared.Name))
	}
	claim := w.claims[types.NamespacedName{Namespace: l.Namespace, Name: volume.ClaimName(pod, declared)}]
	if claim == nil || !ownership.IsVolumesOwn(l) && !ownership.IsStrayListener(l) {
		return volume.Options{}, nil
	}
	return volume.ParseBoundOptions(claim, map[string]string{v1alpha1.OptionListenerClass: exposure.ClassName(l)}, overrides)
}

func portNames(ports []v1alpha1.ListenerPort, separator string) string {
	var names []string
	for _, port := range ports {
		names = append(names, port.Name)
	}
	return strings.Join(names, separator)
}
