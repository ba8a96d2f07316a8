//go:build cluster

package upgrade

import (
	"strings"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// writtenByUser labels the Listeners that the test makes itself.
const writtenByUser = "written-by-user"

// server names a pod and its Listener.
type server struct{ pod, listener string }

// forms are the ways to write a listener volume. Each starts a server with a name, on a class.
var forms = []func(s *testcluster.Space, name, class string) server{
	func(s *testcluster.Space, name, class string) server {
		name += "-inline"
		s.Create(testcluster.Server(name, testcluster.Inline("listener-class="+class, "same-port=true")))
		return server{pod: name, listener: name + "-listener"}
	},
	func(s *testcluster.Space, name, class string) server {
		name += "-ephemeral"
		s.Create(testcluster.Server(name, testcluster.Ephemeral("listener-class="+class)))
		return server{pod: name, listener: name + "-listener"}
	},
	func(s *testcluster.Space, name, class string) server {
		name += "-template"
		// If the new controller took the upgrade for a change of address, it would evict this one.
		s.Create(testcluster.Persistent(name, 1, "listener-class="+class, "on-address-change=Restart"))
		return server{pod: name + "-0", listener: "listener-" + name + "-0"}
	},
	func(s *testcluster.Space, name, class string) server {
		name += "-claimed"
		s.Create(testcluster.Claim(name, "listener-class="+class), testcluster.Server(name, testcluster.Claimed(name)))
		return server{pod: name, listener: name}
	},
	func(s *testcluster.Space, name, class string) server {
		name += "-named"
		s.Create(usersListener(name, class), testcluster.Server(name, testcluster.Inline("listener-name="+name)))
		return server{pod: name, listener: name}
	},
}

func usersListener(name, class string) *v1alpha1.Listener {
	return &v1alpha1.Listener{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{writtenByUser: "true"}},
		Spec:       v1alpha1.ListenerSpec{ClassName: class, Ports: []v1alpha1.ListenerPort{{Name: "http", Port: 8080}}},
	}
}

// way is a class, with the word that stands for it in the names of its pods.
type way struct{ word, class string }

// startEveryForm starts a pod with each form of volume behind each way in. Their names start with prefix.
func startEveryForm(s *testcluster.Space, prefix string, ways []way) []server {
	s.T.Helper()
	var servers []server
	for _, w := range ways {
		for _, start := range forms {
			servers = append(servers, start(s, prefix+"-"+w.word, w.class))
		}
	}
	return servers
}

// startEachFormOnce is like startEveryForm, but the forms take turns at the ways in.
func startEachFormOnce(s *testcluster.Space, prefix string, ways []way) []server {
	s.T.Helper()
	var servers []server
	for i, start := range forms {
		w := ways[i%len(ways)]
		servers = append(servers, start(s, prefix+"-"+w.word, w.class))
	}
	return servers
}

// exposure is what an upgrade must leave as it is. It may add annotations, owners and conditions.
type exposure struct {
	ServiceUID, ListenerUID types.UID
	Service                 corev1.ServiceSpec
	LoadBalancer            corev1.LoadBalancerStatus
	Addresses               []v1alpha1.IngressAddress
	NodePorts               map[string]int32
	SharedPorts             *v1alpha1.SharedPorts
}

func (v server) exposure(s *testcluster.Space) exposure {
	s.T.Helper()
	listener := s.AwaitListener(v.listener, v1alpha1.ReasonReady)
	service := testcluster.Get[corev1.Service](s, listener.Status.ServiceName)
	return exposure{
		ServiceUID: service.UID, Service: service.Spec, LoadBalancer: service.Status.LoadBalancer,
		ListenerUID: listener.UID, Addresses: listener.Status.IngressAddresses, NodePorts: listener.Status.NodePorts,
		SharedPorts: listener.Status.SharedLoadBalancer,
	}
}

// fileLines returns every line that a pod can read in its volume, as "path:line". The launcher has none.
func fileLines(s *testcluster.Space, pod string) []string {
	s.T.Helper()
	return strings.Split(s.Exec(pod, `cd /listener; find -L * -type f ! -path run | xargs grep -H ""`), "\n")
}

// remember waits until a server answers, and notes how it is exposed and what its files hold. The function that it returns
// checks that all of it is still so. A new release may add files and lines.
func (v server) remember(s *testcluster.Space) (check func()) {
	s.T.Helper()
	s.Reach(v.pod)
	exposure, lines := v.exposure(s), fileLines(s, v.pod)
	assert.Contains(s.T, lines, "default-address/address:"+exposure.Addresses[0].Address)
	return func() {
		s.T.Helper()
		assert.Equal(s.T, exposure, v.exposure(s), "the Listener and Service of pod %s", v.pod)
		assert.Subset(s.T, fileLines(s, v.pod), lines, "the files of pod %s", v.pod)
		s.AwaitPodListeners(s.AwaitPod(v.pod), v1alpha1.ReasonReady)
		s.NoEvent("Pod/"+v.pod, "AddressChanged")
	}
}
