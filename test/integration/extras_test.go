//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// heavyReader returns a pod whose volumes read the group "db". Each holds a file that takes 128 KiB in JSON.
func heavyReader(name string, volumes int) *corev1.Pod {
	options := []string{readsDB, "file.big=${listener.endpoints.http}" + strings.Repeat("<", 128<<10/6)}
	pod := testcluster.Server(name, testcluster.Inline(options...))
	for i := 1; i < volumes; i++ {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("more-", i), VolumeSource: testcluster.Inline(options...)})
	}
	return pod
}

func TestPodsPastTheLimitsOnExtrasWait(t *testing.T) {
	s := alone(t)
	a, b := addNode(s, "a", "192.0.2.1"), addNode(s, "b", "192.0.2.2")
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	s.Group("db", selectsDB)
	s.AwaitGroup("db", v1alpha1.ReasonReady)
	assert.Empty(t, s.AwaitPodListeners(schedule(s, b, heavyReader("huge", 8)), v1alpha1.ReasonVolumesTooLarge, "of the pod", "1 MiB", "use fewer volumes").Spec.Extras)

	// Eight of these fit on a node.
	var pods []*corev1.Pod
	for i := range 8 {
		pods = append(pods, schedule(s, a, heavyReader(fmt.Sprint("fits-", i), 7)))
	}
	for _, pod := range pods {
		start(s, pod)
	}
	late := schedule(s, a, heavyReader("late", 7))
	s.AwaitEvent("Pod/late", v1alpha1.ReasonVolumesTooLarge, "on this node", "8 MiB", "spread the pods")
	restart(t)
	assert.Empty(t, s.AwaitPodListeners(late, v1alpha1.ReasonVolumesTooLarge).Spec.Extras)

	s.SetBalancer("db-0", "203.0.113.200")
	awaitList(s, pods[0], "db-0=203.0.113.200")
	left := awaitList(s, pods[1], "db-0=203.0.113.200")
	kill(s, pods[1])
	awaitIdle(t)
	s.Delete(left) // as the garbage collector would
	assert.Len(t, s.AwaitPodListeners(late, v1alpha1.ReasonReady).Spec.Extras, 7)

	// A running pod that asks for too much keeps what it has.
	before := s.AwaitPodListeners(pods[0], v1alpha1.ReasonReady).Spec
	testcluster.Edit(s, pods[0].Name, func(p *corev1.Pod) {
		for _, v := range p.Spec.Volumes[:5] {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, v.Name+"."+v1alpha1.OptionFilePrefix+"more", strings.Repeat("<", 20<<10))
		}
	})
	assert.Equal(t, before, s.AwaitPodListeners(pods[0], v1alpha1.ReasonVolumesTooLarge, "keeps its last good files").Spec)

	for _, kind := range []client.Object{&corev1.Pod{}, &v1alpha1.PodListeners{}} { // They would slow every later restart of the controller.
		require.NoError(t, s.Client.DeleteAllOf(t.Context(), kind, client.InNamespace(s.Name), client.GracePeriodSeconds(0)))
	}
}
