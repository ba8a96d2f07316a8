//go:build integration

package integration

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const releasing = "{serviceType: NodePort, pinnedNodePorts: true, releasePinAfter: 100ms}"

// pinnedPod starts a pod, and binds its claim as the PV controller would.
func pinnedPod(s *testcluster.Space, node *corev1.Node) (*corev1.Pod, *corev1.PersistentVolume) {
	claim := testcluster.Claim("db", "listener-class="+s.Class(releasing))
	s.Create(claim)
	pod := schedule(s, node, testcluster.Server("db", testcluster.Claimed("db")))
	start(s, pod)
	pv := testcluster.Get[corev1.PersistentVolume](s, "pvc-"+string(claim.UID))
	require.Equal(s.T, node.Name, volume.PinnedNode(pv))
	testcluster.Edit(s, "db", func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = pv.Name })
	return pod, pv
}

func TestPinOutlastsANodeThatIsOnlyNotReady(t *testing.T) {
	s := alone(t)
	node := addNode(s, "a", "192.0.2.1")
	_, pv := pinnedPod(s, node)
	testcluster.EditStatus(s, node.Name, func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	})
	restart(t)
	assert.Equal(t, pv, testcluster.Get[corev1.PersistentVolume](s, pv.Name))
}

func TestPinReleaseSurvivesACrashAfterEveryWrite(t *testing.T) {
	s := alone(t)
	lost, spare := addNode(s, "lost", "192.0.2.1"), addNode(s, "spare", "192.0.2.2")
	pod, pv := pinnedPod(s, lost)
	before := s.AwaitListener("db", v1alpha1.ReasonReady)
	claim := testcluster.Get[corev1.PersistentVolumeClaim](s, "db")
	require.NoError(t, running.stop())
	kill(s, pod)
	s.Delete(lost)

	for crashes := 0; ; crashes++ {
		require.Less(t, crashes, 15, "the release does not end")
		runUntilFirstWrite(t, pv.Name, s.Name+"/listeners/db")
		now, _ := testcluster.Find[corev1.PersistentVolume](s, pv.Name) // It is missing for one step.
		owners := slices.DeleteFunc(testcluster.Get[v1alpha1.Listener](s, "db").OwnerReferences, ownership.IsAnchor)
		require.True(t, slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == claim.UID || o.UID == now.UID }),
			"the garbage collector would take the Listener")
		if len(owners) == 1 && owners[0].UID == now.UID && now.UID != pv.UID {
			assert.Nil(t, now.Spec.NodeAffinity)
			assert.GreaterOrEqual(t, crashes, 5)
			break
		}
	}

	resume(t)
	entry := start(s, schedule(s, spare, testcluster.Server("db", testcluster.Claimed("db"))))
	assert.Equal(t, []v1alpha1.IngressAddress{{Address: "192.0.2.2", AddressType: "IP", Ports: before.Status.NodePorts}}, entry.IngressAddresses)
	assert.Equal(t, before.UID, awaitHosts(s, "db", "192.0.2.2").UID)
	testcluster.Await(s, pv.Name, func(c *assert.CollectT, pv *corev1.PersistentVolume) {
		assert.Equal(c, spare.Name, volume.PinnedNode(pv))
	})
}

// runUntilFirstWrite runs a controller behind a proxy, and kills it before it hears the answer to its first write
// to one of these objects, or to its first new PersistentVolume.
func runUntilFirstWrite(t *testing.T, paths ...string) {
	t.Helper()
	forward := forwarder(t)
	var spent atomic.Bool
	written := make(chan struct{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watched := slices.ContainsFunc(append(paths, "/persistentvolumes"), func(p string) bool { return strings.HasSuffix(r.URL.Path, p) })
		if r.Method == http.MethodGet || !watched {
			forward.ServeHTTP(w, r)
			return
		}
		if !spent.Swap(true) {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			close(written)
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer proxy.Close()

	c, err := startController(&rest.Config{Host: proxy.URL})
	require.NoError(t, err)
	select {
	case <-written:
	case <-time.After(40 * time.Second):
		t.Error("the controller takes no next step")
	}
	require.NoError(t, c.process.Process.Kill())
	require.ErrorContains(t, c.process.Wait(), "killed")
}
