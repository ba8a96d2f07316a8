//go:build cluster

package e2e

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestNoReaderReachesTheStrangerWhoGetsAMembersPort(t *testing.T) {
	s, shop, stranger := story(t), testcluster.New(t), testcluster.New(t)
	s.Group("db", "selector: {matchLabels: {app: db}}, configMap: {name: mixed}, shareWith: ["+shop.Name+"]")
	shop.Group("db", "from: {namespace: "+s.Name+", name: db}, configMap: {name: db}")
	reader := func(name string) *corev1.Pod {
		return testcluster.Server(name, testcluster.Inline("listener-group=db", "file.peers=[${listener.endpoints.http}]"))
	}
	member := testcluster.Server("db", testcluster.Inline(nodePort))
	s.Create(member)
	shop.Create(reader("running"))
	endpoint := s.Reach("db")
	shop.AwaitOutput("running", "cat /listener/peers", "["+endpoint+"]")
	s.Apply("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: mixed}, data: {password: x}}")

	s.Delete(member)
	testcluster.AwaitGone[corev1.Service](s, "db-listener")
	_, port, err := net.SplitHostPort(endpoint)
	require.NoError(t, err)
	stranger.Create(testcluster.Server("stranger", testcluster.Inline(nodePort, "node-ports=http="+port)))
	stranger.AwaitAnswer(endpoint, "stranger")
	shop.AwaitOutput("running", "cat /listener/peers /listener/listener.env; ls /listener | grep members || true", "[]")

	byConfigMap := testcluster.Server("env", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	byConfigMap.Spec.Containers[0].Command[2] = "sleep 3600" + testcluster.UntilTerminated
	byConfigMap.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "db"}}}}
	late := reader("late")
	shop.Create(byConfigMap, late)
	shop.AwaitEvent("Pod/env", "Failed", `configmap "db" not found`)
	assert.Empty(t, shop.AwaitPodListeners(late, v1alpha1.ReasonNoMatchingListeners).Spec.Extras)

	s.Create(testcluster.Server("db", testcluster.Inline(nodePort)))
	endpoint = s.Reach("db")
	shop.AwaitOutput("env", `wget -qO- "http://$LISTENER_ENDPOINTS_HTTP"`, "db")
	for _, pod := range []string{"running", "late"} {
		shop.AwaitOutput(pod, "cat /listener/peers", "["+endpoint+"]")
	}

	// Here, the garbage collector runs.
	s.Kubectl("delete", "listenergroup", "db", "--cascade=foreground")
	testcluster.Await(s, "mixed", func(c *assert.CollectT, m *corev1.ConfigMap) {
		assert.Equal(c, map[string]string{"password": "x"}, m.Data)
	})
	shop.Kubectl("delete", "listenergroup", "db")
	testcluster.AwaitGone[corev1.ConfigMap](shop, "db")
}
