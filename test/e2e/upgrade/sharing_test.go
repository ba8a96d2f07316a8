//go:build cluster

package upgrade

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// sharing is the group "db" on a shared load balancer. Its members start through the launcher, and the pod "client" of
// another namespace reads it through a mirror.
type sharing struct {
	class   string
	members []server
	readers *testcluster.Space
}

func startSharing(s *testcluster.Space) *sharing {
	s.T.Helper()
	g := &sharing{
		class: s.Class(`{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20099},
			serviceOverrides: {spec: {ipFamilyPolicy: RequireDualStack}}}`),
		members: []server{{pod: "db-0", listener: "listener-db-0"}, {pod: "db-1", listener: "listener-db-1"}},
		readers: testcluster.New(s.T),
	}
	set := testcluster.Persistent("db", 2, "listener-class="+g.class, "listener-group=db", "launcher=true", "file.peers=${listener.endpoints.http}")
	c := &set.Spec.Template.Spec.Containers[0]
	c.Command = append([]string{"/listener/run"}, c.Command...)
	// No pod mounts "vacant", so the new release has only the Listener's word, and an empty slice, for its number.
	s.Create(set, usersListener("vacant", g.class))
	s.Group("db", `selector: {matchLabels: {app: db}}, minMembers: 2, shareWith: [`+g.readers.Name+`],
		configMap: {name: db, data: {peers: "${listener.endpoints.http}"}}`)
	g.readers.Group("db", "from: {namespace: "+s.Name+", name: db}")
	g.readers.Create(testcluster.Server("client", testcluster.Inline("listener-group=db")))
	return g
}

// rememberBalancer returns a function that checks that the load balancer has kept its addresses and all its ports, and
// that its slices have been migrated.
func (g *sharing) rememberBalancer(s *testcluster.Space) (check func()) {
	s.T.Helper()
	vacant := server{listener: "vacant"}
	exposure := vacant.exposure(s)
	before := testcluster.Get[corev1.Service](s, exposure.SharedPorts.ServiceName)
	require.Len(s.T, before.Status.LoadBalancer.Ingress, 2)
	return func() {
		s.T.Helper()
		after := testcluster.Get[corev1.Service](s, before.Name)
		assert.Equal(s.T, before.UID, after.UID)
		assert.Equal(s.T, before.Status.LoadBalancer, after.Status.LoadBalancer)
		assert.Subset(s.T, after.Spec.Ports, before.Spec.Ports)
		assert.Equal(s.T, exposure, vacant.exposure(s), "the Listener that no pod mounts")
		awaitOwnSlices(s, before.Name)
	}
}

// rememberGroup returns a function that checks that the group's list is the same wherever it shows, and that the launcher
// still fills it in.
func (g *sharing) rememberGroup(s *testcluster.Space) (check func()) {
	s.T.Helper()
	peers := s.Endpoint("db-0") + "," + s.Endpoint("db-1")
	client := g.readers.AwaitPod("client")
	lines, members := fileLines(g.readers, "client"), s.AwaitGroup("db", v1alpha1.ReasonReady).Status.Members
	configMap := testcluster.Get[corev1.ConfigMap](s, "db")
	require.Equal(s.T, peers, configMap.Data["peers"])
	require.Contains(s.T, lines, "listener.properties:listener.endpoints.http="+peers)
	return func() {
		s.T.Helper()
		assert.Equal(s.T, members, s.AwaitGroup("db", v1alpha1.ReasonReady).Status.Members)
		assert.Equal(s.T, members, g.readers.AwaitGroup("db", v1alpha1.ReasonReady).Status.Members, "the mirror")
		after := testcluster.Get[corev1.ConfigMap](s, "db")
		assert.Equal(s.T, configMap.UID, after.UID)
		assert.Equal(s.T, configMap.Data, after.Data)
		g.readers.AwaitPodListeners(client, v1alpha1.ReasonReady)
		assert.Subset(s.T, fileLines(g.readers, "client"), lines, "the files of the mirror's reader")
		assert.Equal(s.T, peers, strings.TrimSpace(s.Exec("db-1", `/listener/run echo '${listener.endpoints.http}'`)))
	}
}
