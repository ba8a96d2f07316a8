//go:build integration

package integration

import (
	"context"
	"io"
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
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// In the tests of this file, the cluster has changed, and the controller acts before its cache shows that.

// heldRequest is a request of the controller that a proxy keeps from the API server for a while.
type heldRequest struct {
	method, pathEnd  string
	arrived, release chan struct{}
}

func TestWriteSparesAnObjectThatHasJustTakenTheName(t *testing.T) {
	forward := forwarder(t)
	var wanted atomic.Pointer[heldRequest]
	restartBehind(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if held := wanted.Load(); held != nil && r.Method == held.method && strings.HasSuffix(r.URL.Path, held.pathEnd) && wanted.CompareAndSwap(held, nil) {
			close(held.arrived)
			<-held.release
		}
		forward.ServeHTTP(w, r)
	})))
	// overtake calls cause, and then calls meanwhile just before the controller's resulting request gets through.
	overtake := func(t *testing.T, s *testcluster.Space, method, object string, cause, meanwhile func()) {
		held := &heldRequest{method: method, pathEnd: s.Name + "/" + object, arrived: make(chan struct{}), release: make(chan struct{})}
		defer awaitIdle(t)
		defer close(held.release)
		wanted.Store(held)
		cause()
		select {
		case <-held.arrived:
			meanwhile()
		case <-time.After(s.Patience):
			t.Fatalf("the controller has sent no %s for %s", method, object)
		}
	}

	t.Run("the creation of a Service", func(t *testing.T) {
		s, theirs := alone(t), plainService("db", corev1.ServicePort{Name: "theirs", Port: 80})
		overtake(t, s, http.MethodPatch, "services/db",
			func() { s.Listener("db", "className: cluster-internal, "+httpPort) },
			func() { s.Create(theirs) })
		assert.Equal(t, theirs.ResourceVersion, testcluster.Get[corev1.Service](s, "db").ResourceVersion)
		s.AwaitListener("db", v1alpha1.ReasonNameConflict)
	})

	t.Run("the deletion of a Listener", func(t *testing.T) {
		s := alone(t)
		pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal)))
		start(s, pod)
		theirs := &v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "web-listener"}}
		theirs.Spec.ClassName = "cluster-internal"
		overtake(t, s, http.MethodDelete, "listeners/web-listener",
			func() { kill(s, pod) },
			func() { s.Delete(theirs.DeepCopy()); s.Create(theirs) })
		_, err := testcluster.Find[v1alpha1.Listener](s, theirs.Name)
		assert.NoError(t, err)
	})

	t.Run("the label of a pod", func(t *testing.T) {
		s := alone(t)
		pod, successor := testcluster.Server("web", testcluster.Inline(internal)), testcluster.Server("web", corev1.VolumeSource{})
		overtake(t, s, http.MethodPatch, "pods/web",
			func() { s.Create(pod) },
			func() { kill(s, pod); s.Create(successor) })
		assert.Equal(t, successor.Labels, testcluster.Get[corev1.Pod](s, "web").Labels)
	})
}

// stalledBody is the body of a watch. It passes on no more events once stalled has ended.
type stalledBody struct {
	io.ReadCloser

	stalled, request context.Context
}

func (b stalledBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if b.stalled.Err() != nil {
		<-b.request.Done()
	}
	return n, err
}

// stallPods has the controller learn nothing more about pods, until the test ends.
func stallPods(t *testing.T) {
	forward := forwarder(t)
	stalled, stall := context.WithCancel(t.Context())
	defer stall()
	forward.ModifyResponse = func(r *http.Response) error {
		if strings.HasSuffix(r.Request.URL.Path, "/pods") && r.Request.URL.Query().Has("watch") {
			r.Body = stalledBody{r.Body, stalled, r.Request.Context()}
		}
		return nil
	}
	restartBehind(t, httptest.NewServer(forward))
	awaitIdle(t)
}

// A new leader can see a Listener that its predecessor made before it sees the pod that the Listener was made for.
func TestListenerOutlastsACacheThatLacksItsPod(t *testing.T) {
	s := alone(t)
	stallPods(t)

	pod := testcluster.Server("web", testcluster.Inline(internal))
	s.Create(pod)
	anchor := ownership.Anchor(testcluster.Get[storagev1.CSIDriver](s, v1alpha1.DriverName).UID)
	for name, owner := range map[string]types.UID{"web-listener": pod.UID, "of-a-predecessor": "gone"} {
		s.Create(&v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{v1alpha1.AnnotationPod: pod.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: owner}, anchor},
		}})
	}
	testcluster.AwaitGone[v1alpha1.Listener](s, "of-a-predecessor")
	awaitIdle(t)
	_, err := testcluster.Find[v1alpha1.Listener](s, "web-listener")
	require.NoError(t, err)
}

// The same can happen while the new leader's cache still has an earlier pod of that name, which then asks for the Listener's name.
func TestListenerOutlastsACacheThatHasAnEarlierPod(t *testing.T) {
	s := alone(t)
	earlier := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal)))
	start(s, earlier)
	stallPods(t)

	kill(s, earlier)
	pod := testcluster.Server("web", testcluster.Inline(internal))
	s.Create(pod)
	testcluster.Edit(s, "web-listener", func(l *v1alpha1.Listener) {
		l.Annotations[v1alpha1.AnnotationMadeFor] = l.Name + "/" + string(pod.UID)
		l.OwnerReferences[slices.IndexFunc(l.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == earlier.UID })].UID = pod.UID
	})
	s.AwaitPodListeners(earlier, v1alpha1.ReasonNameConflict)
	assert.True(t, ownership.OwnedBy(testcluster.Get[v1alpha1.Listener](s, "web-listener"), pod.UID))
}
