//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

var noListenerVolume = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}

func TestPodWhosePortHasAnotherNumberIsTold(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Listener("web", "className: cluster-internal, "+httpPort)
	start(s, schedule(s, node, testcluster.Server("fits", testcluster.Inline("listener-name=web"))))
	moved := testcluster.Server("moved", testcluster.Inline("listener-name=web"))
	moved.Spec.Containers[0].Ports[0].ContainerPort = 9090
	start(s, schedule(s, node, moved))
	s.AwaitEvent("Pod/moved", v1alpha1.ReasonPortMismatch, `"http" as 9090`, "port 8080")
	s.NoEvent("Pod/fits", v1alpha1.ReasonPortMismatch)
}

func TestPodWhoseLauncherFailsIsTold(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	pod := testcluster.Server("web", testcluster.Inline(internal, "launcher=true"))
	pod.Spec.Containers[0].Command = []string{"/listener/run", "server"}
	start(s, schedule(s, node, pod))
	for message, want := range map[string]string{"listener launcher: no such placeholder": "125: no such placeholder", "": "kubectl logs"} {
		testcluster.EditStatus(s, pod.Name, func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "server", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 125, Message: message}},
			}}
		})
		s.AwaitEvent("Pod/web", v1alpha1.ReasonLauncherFailed, want)
	}
}

func TestPodWithAnOptionAndNoListenerVolumeIsTold(t *testing.T) {
	s := parallel(t)
	early, bare := testcluster.Server("early", testcluster.Claimed("coming")), testcluster.Server("bare", noListenerVolume)
	testcluster.Override(&early.ObjectMeta, internal)
	s.Create(early, bare)
	s.Kubectl("annotate", "pod/bare", v1alpha1.OptionListenerClass+"=external-stable")
	s.AwaitEvent("Pod/bare", v1alpha1.ReasonSettingIgnored, "the pod has no listener volume")
	s.NoEvent("Pod/early", v1alpha1.ReasonSettingIgnored)
}

func TestNoPodKeepsTheLabelOfClosedListeners(t *testing.T) {
	const closed = v1alpha1.MountLabelPrefix + "closed"
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	for name, volume := range map[string]corev1.VolumeSource{
		"bare": noListenerVolume, "joined": testcluster.Inline(internal), "waiting": testcluster.Inline("listener-name=db"), "draining": testcluster.Inline(internal),
	} {
		pod := schedule(s, node, testcluster.Server(name, volume))
		if name == "draining" {
			start(s, pod)
			s.Delete(pod) // No kubelet is there to finish that.
		}
		s.Kubectl("label", "pod/"+name, closed+"=db")
		pod = testcluster.Await(s, name, func(c *assert.CollectT, pod *corev1.Pod) { assert.NotContains(c, pod.Labels, closed) })
		if name == "draining" {
			assert.Contains(t, pod.Labels, v1alpha1.MountLabel(testcluster.Get[v1alpha1.Listener](s, "draining-listener").UID))
		}
	}
}
