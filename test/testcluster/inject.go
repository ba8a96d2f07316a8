package testcluster

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// InstallInjection installs the policy that injects volumes, and waits until it acts. It fails on the oldest Kubernetes, so
// in a suite that runs there, the caller's name must start with TestInjection.
func (s *Space) InstallInjection() {
	s.T.Helper()
	s.Kubectl("apply", "--server-side", "-f", Path("deploy/inject/inject-v1beta1.yaml"))
	s.AwaitInjection(true)
}

// AwaitInjection waits until the API server injects volumes, or no longer does. It learns of a policy a moment late.
func (s *Space) AwaitInjection(want bool) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		pod := Annotated("probe", "cluster-internal")
		pod.Namespace = s.Name
		require.NoError(c, s.Client.Create(s.T.Context(), pod, client.DryRunAll))
		assert.Equal(c, want, slices.ContainsFunc(pod.Spec.Volumes, volume.IsInline), "whether an annotated pod gets a volume")
	})
}

// Annotated returns a Server that declares no volume, and asks for one of a class by annotation.
func Annotated(name, class string, options ...string) *corev1.Pod {
	pod := Server(name, corev1.VolumeSource{})
	pod.Spec.Volumes, pod.Spec.Containers[0].VolumeMounts = nil, nil
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationInject, class)
	Override(&pod.ObjectMeta, options...)
	return pod
}
