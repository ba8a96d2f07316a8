//go:build integration

package integration

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// forwarder passes requests on to the API server, as the controller's ServiceAccount.
func forwarder(t *testing.T) *httputil.ReverseProxy {
	t.Helper()
	target, err := url.Parse(account.Host)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(account)
	require.NoError(t, err)
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	return forward
}

// restartBehind has the controller reach the API server through a proxy, until the test ends.
func restartBehind(t *testing.T, proxy *httptest.Server) {
	t.Helper()
	t.Cleanup(proxy.Close)
	awaitIdle(t) // A controller that has only just started cannot stop cleanly yet.
	require.NoError(t, running.stop())
	var err error
	running, err = startController(&rest.Config{Host: proxy.URL})
	require.NoError(t, err)
	t.Cleanup(func() { restart(t) })
}

// The controller names a node port only when the Service lacks it. If somebody takes it away just before a write
// that does not name it, the API server would choose another.
func TestNodePortSurvivesAnEditThatOvertakesOurWrite(t *testing.T) {
	s, forward := alone(t), forwarder(t)
	var overtake atomic.Bool
	restartBehind(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, s.Name+"/services/db") && overtake.Swap(false) {
			_, err := s.TryKubectl("patch", "service/db", "--patch", `{"spec": {"type": "ClusterIP"}}`)
			assert.NoError(t, err)
		}
		forward.ServeHTTP(w, r)
	})))
	s.Listener("db", "className: external-unstable, "+httpPort)
	published := s.AwaitListener("db", v1alpha1.ReasonWaitingForPods).Status.NodePorts["http"]

	overtake.Store(true)
	s.Kubectl("label", "listener/db", "team=data")
	service := testcluster.Await(s, "db", func(c *assert.CollectT, service *corev1.Service) { assert.Equal(c, "data", service.Labels["team"]) })
	assert.False(t, overtake.Load(), "no write was overtaken")
	assert.Equal(t, published, service.Spec.Ports[0].NodePort)
}

// restartWithFrailWatch lets a test cut the controller's watch of one resource, and mend it later. The controller must
// then list that resource again, as it must after the API server has restarted.
func restartWithFrailWatch(t *testing.T, resource string) (cutWatch, mendWatch func()) {
	t.Helper()
	forward := forwarder(t)
	cut, cutWatch := context.WithCancel(t.Context())
	mended, mendWatch := context.WithCancel(t.Context())
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/"+resource) || strings.Contains(r.URL.Path, "/namespaces/") {
			forward.ServeHTTP(w, r)
			return
		}
		if cut.Err() == nil {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			context.AfterFunc(cut, cancel)
			forward.ServeHTTP(w, r.WithContext(ctx))
			return
		}
		<-mended.Done()
		if query := r.URL.Query(); query.Has("watch") && !query.Has("sendInitialEvents") {
			w.WriteHeader(http.StatusGone) // It must start over, with a list.
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Setenv("KUBE_FEATURE_WatchListClient", "true") // So the list and the watch that follows it are one request.
	restartBehind(t, proxy)
	return cutWatch, mendWatch
}

// An object that is deleted and made again while the watch is down looks as if it had only changed, and no event ever
// tells of the deletion.
func TestNameIsReusedWhileTheWatchIsDown(t *testing.T) {
	s := alone(t)
	cutWatch, mendWatch := restartWithFrailWatch(t, "listeners")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal)))
	start(s, pod)
	cutWatch()
	kill(s, pod)
	testcluster.AwaitGone[v1alpha1.Listener](s, "web-listener")
	s.Listener("web-listener", "className: cluster-internal, "+httpPort)
	mendWatch()
	s.AwaitListener("web-listener", v1alpha1.ReasonReady)
}

// The controller reads an object only once its cache shows its own last write to it. No event ever shows that write if
// the object is deleted before the watch is back.
func TestObjectIsWrittenAndDeletedWhileTheWatchIsDown(t *testing.T) {
	s := alone(t)
	cutWatch, mendWatch := restartWithFrailWatch(t, "services")
	s.Listener("db", "className: cluster-internal, "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonReady)
	awaitIdle(t)
	hasLabel := func(c *assert.CollectT, service *corev1.Service) { assert.Equal(c, "data", service.Labels["team"]) }

	cutWatch()
	s.Kubectl("label", "listener/db", "team=data")
	testcluster.Await(s, "db", hasLabel)
	s.Kubectl("delete", "service/db")
	mendWatch()
	testcluster.Await(s, "db", hasLabel)
}
