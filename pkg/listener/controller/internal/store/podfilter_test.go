package store

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
	"github.com/listener-csi/listener-csi/test/fixture/stub"
)

func TestCacheHoldsOnlyThePodsThatMayConcernUs(t *testing.T) {
	pod := func(name, rest string) *corev1.Pod {
		return fixture.Parse[corev1.Pod](t, "metadata: {name: "+name+", uid: "+name+"}, "+rest)
	}
	const withClaim = "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}"
	source := cachetesting.NewFakeControllerSource()
	source.Add(pod("listed", withClaim))
	source.Add(pod("plain", ""))
	list := func(metav1.ListOptions) (runtime.Object, error) { // The source's own list is not a PodList.
		return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "2"}, Items: []corev1.Pod{*pod("listed", withClaim), *pod("plain", "")}}, nil
	}
	informer := newInformer(&toolscache.ListWatch{ListFunc: list, WatchFunc: source.Watch}, &corev1.Pod{}, 0, toolscache.Indexers{})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(t.Context()) })
	t.Cleanup(running.Wait)
	awaitCached := func(want ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Equal(c, want, slices.Sorted(slices.Values(informer.GetStore().ListKeys())))
		}, stub.Deadline, stub.Tick)
	}
	awaitCached("listed")

	source.Add(pod("other", ""))
	source.Add(pod("watched", withClaim))
	awaitCached("listed", "watched")

	labelled := pod("plain", "")
	labelled.Labels = map[string]string{v1alpha1.MountLabel("abcd"): "web"}
	source.Modify(labelled)
	awaitCached("listed", "plain", "watched")

	source.Modify(pod("plain", ""))
	source.Delete(pod("plain", ""))
	awaitCached("listed", "watched")
}
