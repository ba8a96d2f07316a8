package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

// tableAround returns a table in which the index byListener finds all of objects for the Listener l.
func tableAround[T client.Object](t *testing.T, l *v1alpha1.Listener, kind T, objects ...T) table[T] {
	found, _ := watchedTable(t, kind, objects...)
	require.NoError(t, found.informer.AddIndexers(toolscache.Indexers{
		byListener: func(any) ([]string, error) { return []string{listenerKey(l.Namespace, l.Name)}, nil },
		byClaim:    func(any) ([]string, error) { return nil, nil },
	}))
	return found
}

func TestRestoredListenerIsDeletedOnlyIfNothingComesBackInTime(t *testing.T) {
	for name, row := range map[string]struct {
		waited  time.Duration
		pods    []*corev1.Pod
		claims  []*corev1.PersistentVolumeClaim
		deleted bool
	}{
		"nothing came back":      {waited: strayPatience, deleted: true},
		"it has only just come":  {},
		"its claim has returned": {waited: strayPatience, claims: []*corev1.PersistentVolumeClaim{{}}},
		"its pod has returned":   {waited: strayPatience, pods: []*corev1.Pod{{}}},
	} {
		t.Run(name, func(t *testing.T) {
			l := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: abcd}")
			l.Annotations = map[string]string{v1alpha1.AnnotationPod: "web-0", v1alpha1.AnnotationAppliedHash: "0"}
			deleted := false
			ctx, stubbed := stubbedReconciler(t, func(client.Object) error { deleted = true; return nil })
			r := lifetimeReconciler{reconciler: stubbed.reconciler}
			r.store.pods = tableAround(t, l, &corev1.Pod{}, row.pods...)
			r.store.claims = tableAround(t, l, &corev1.PersistentVolumeClaim{}, row.claims...)
			r.store.volumes = tableAround(t, l, &corev1.PersistentVolume{})
			r.timers = timers{cache.NewExpiring(), &leader{}}
			if row.waited > 0 {
				r.timers.started.Set(timer{l.UID, "stray"}, time.Now().Add(-row.waited), time.Hour)
			}

			require.NoError(t, r.expireStray(ctx, l))
			assert.Equal(t, row.deleted, deleted)
		})
	}
}
