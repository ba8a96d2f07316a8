//go:build cluster

package workloads

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestNATS(t *testing.T) {
	p := deploy(t, testcluster.Path("examples/nats"))
	servers := p.members("nats", "client")
	require.Len(t, servers, 3)
	_, err := p.TryExec("nats-0", "true")
	require.ErrorContains(t, err, "not found", "the image must have no shell")

	// This client knows only the first server, and must learn of the others from it.
	subscriber, err := nats.Connect(servers[0], nats.ReconnectWait(100*time.Millisecond))
	require.NoError(t, err)
	defer subscriber.Close()
	_, err = subscriber.Subscribe("ping", func(m *nats.Msg) { assert.NoError(t, m.Respond([]byte("pong"))) })
	require.NoError(t, err)
	awaitPong := func(url string) {
		p.T.Helper()
		p.Eventually(func(c *assert.CollectT) {
			asker, err := nats.Connect(url)
			require.NoError(c, err)
			defer asker.Close()
			answer, err := asker.Request("ping", nil, 5*time.Second)
			require.NoError(c, err)
			assert.Equal(c, "pong", string(answer.Data))
		})
	}

	p.step(t, "a client is told the others' outside addresses", func(*testing.T) {
		p.Eventually(func(c *assert.CollectT) {
			assert.ElementsMatch(c, []string{"nats://" + servers[1], "nats://" + servers[2]}, subscriber.DiscoveredServers())
		})
		awaitPong(servers[1])
		awaitPong(servers[2])
	})

	p.step(t, "it fails over when its server's pod is deleted", func(t *testing.T) {
		p.restart("nats-0")
		p.Eventually(func(c *assert.CollectT) {
			assert.Contains(c, servers[1:], strings.TrimPrefix(subscriber.ConnectedUrl(), "nats://"))
		})
		replacement := p.endpoint("nats-0-listener", "client")
		awaitPong(replacement)
		url := testcluster.Await(p.Space, "nats", func(c *assert.CollectT, m *corev1.ConfigMap) {
			assert.Equal(c, replacement+","+servers[1]+","+servers[2], m.Data["NATS_URL"])
		}).Data["NATS_URL"]
		awaitPong(url)
		assert.Positive(t, subscriber.Stats().Reconnects)
	})
}
