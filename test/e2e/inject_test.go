//go:build cluster

package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestInjectionExposesAPodThatDeclaresNoVolume(t *testing.T) {
	s := story(t)
	s.InstallInjection()
	pod := testcluster.Annotated("web", "external-unstable", "launcher=true")
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "URL", Value: "http://${listener.endpoint.http}"}}
	pod.Spec.Containers[0].Command[2] = `echo "$URL" >/tmp/url; ` + pod.Spec.Containers[0].Command[2]
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
		Name: "metrics", Image: "busybox:1", Command: []string{"sh", "-c", "sleep 600" + testcluster.UntilTerminated},
		Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9100}},
	})
	set := testcluster.StatefulSet(pod, 1)
	set.Spec.Template.Annotations = pod.Annotations
	s.Create(set)

	s.Reach("web-0")
	assert.Equal(t, "http://"+s.Endpoint("web-0"), s.Exec("web-0", "printf %s $(cat /tmp/url)"), "the launcher has filled the placeholder")
	exposed := s.AwaitListener("web-0-listener", v1alpha1.ReasonReady).Status.IngressAddresses[0].Ports
	assert.Equal(t, []string{"http"}, slices.Collect(maps.Keys(exposed)))

	// The copy comes with the volume and the launcher, and gets an address of its own.
	s.Kubectl("debug", "web-0", "--copy-to=copy", "--keep-annotations", "--profile=general", "--set-image=server=busybox:1")
	assert.Equal(t, s.AwaitPod("web-0").Spec.Containers[0].Command, s.AwaitPod("copy").Spec.Containers[0].Command)
	assert.NotEqual(t, s.Endpoint("web-0"), s.Endpoint("copy"))
}
