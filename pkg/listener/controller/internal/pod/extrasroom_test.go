package pod

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestRoomForExtrasIsPromisedOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newExtrasRoom()
		room.hasCounted = func() bool { return true }
		var longest time.Duration
		admitted := func(namespace string, nodes, pods int) (count int) {
			for i := range pods {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(time.Now().Unix(), i))}}
				pod.Spec.NodeName = fmt.Sprint("node-", i%nodes)
				result := &loop.Result{Waker: loop.Waker{Key: client.ObjectKeyFromObject(pod)}}
				problem, err := room.ask(t.Context(), result, pod, volume.Load{Pod: 1 << 20})
				longest = max(longest, result.After)
				require.NoError(t, err)
				if problem == nil {
					count++
				}
			}
			return count
		}
		assert.Equal(t, 8, admitted("a", 1, 100), "no write has reached the cache")
		assert.Equal(t, 48, admitted("b", 100, 100))

		time.Sleep(longest + time.Second)
		stored := &v1alpha1.PodListeners{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "x", Labels: map[string]string{v1alpha1.LabelNode: "node-0"}}}
		stored.Spec.Extras = map[string]v1alpha1.VolumeExtras{"v": {VolumeHandle: "v", Files: map[string]string{"f": strings.Repeat("x", 1<<19)}}}
		assert.Empty(t, room.count(stored, true))
		assert.Equal(t, 7, admitted("a", 1, 100), "the promises have lapsed")
		assert.Len(t, room.count(stored, false), 93)
	})
}
