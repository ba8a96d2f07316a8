package diagnosis

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func mountsVolume(f *facts, v *volumeFacts) {
	f.pod.Spec.Volumes = []corev1.Volume{v.Volume}
	f.pod.Spec.Containers[0].Name, f.pod.Spec.Containers[0].VolumeMounts = "server", []corev1.VolumeMount{{Name: v.Name, MountPath: "/listener"}}
}

func TestMistakesInThePodAreNamed(t *testing.T) {
	type changes = []change
	otherNumber := func(_ *facts, v *volumeFacts) {
		v.service.Object.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 8080, TargetPort: intstr.FromInt32(8080)}}
	}
	launcherFails := func(f *facts, _ *volumeFacts) {
		f.pod.Spec.Containers[0].Command = []string{"/listener/run", "server"}
		f.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "server", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 125, Message: "listener launcher: no port htpp"},
		}}}
	}
	for name, c := range map[string]struct {
		changes changes
		want    string // state and reason
		words   string
	}{
		"a port with another number than the Listener's": {
			changes{otherNumber, func(_ *facts, v *volumeFacts) { v.byName, v.listener.Object.OwnerReferences = true, nil }},
			"Broken PortMismatch", `"http" as 80`,
		},
		"a port that an override leads elsewhere": {changes{otherNumber}, "Warning PortMismatch", "to port 8080"},
		"a launcher that fails":                   {changes{launcherFails}, "Broken LauncherFailed", "no port htpp"},
		"a launcher that has failed for good": {
			changes{launcherFails, func(f *facts, _ *volumeFacts) { f.pod.Status.Phase = corev1.PodFailed }}, "Broken LauncherFailed", "no port htpp",
		},
		"an option and no volume": {
			changes{func(f *facts, _ *volumeFacts) {
				f.volumes, f.pod.Annotations = nil, map[string]string{"listener." + v1alpha1.OptionListenerClass: "pinned"}
			}}, "Warning SettingIgnored", "has no listener volume",
		},
		"a port whose container does not mount the volume": {
			changes{func(f *facts, _ *volumeFacts) {
				f.pod.Spec.Containers = append(f.pod.Spec.Containers, corev1.Container{Name: "agent", Ports: []corev1.ContainerPort{{ContainerPort: 8200}}})
			}}, "Warning PortsLeftOut", "8200",
		},
		"a copy of a StatefulSet's pod": {changes{func(_ *facts, v *volumeFacts) { v.host = "db-0" }}, "Broken PodNotSelected", `only to pod "db-0"`},
		"a copy whose claim has no Listener": {
			changes{unstarted, func(_ *facts, v *volumeFacts) { v.host, v.listener.Object, v.service.Object = "db-0", nil, nil }},
			"Waiting ListenerNotFound", `only pod "db-0"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, who := range []change{mountsVolume, viewer} {
				d := diagnosed(append(changes{mountsVolume, who}, c.changes...)...)
				found := d.Cause
				if found == nil {
					require.Len(t, d.Warnings, 1)
					found = d.Warnings[0]
				}
				assert.Equal(t, c.want, string(found.State)+" "+found.Reason)
				assert.Contains(t, found.Message, c.words)
				assert.NotEmpty(t, found.Fix)
				assert.NotContains(t, d.verdict(), "is broken")
			}
		})
	}
}
