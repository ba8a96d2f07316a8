//go:build cluster

package workloads

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// valkeyKeys has a key for each third of the slots, and so for each primary. Their slots are 3300, 7365 and 15495.
var valkeyKeys = []string{"b", "c", "a"}

var slotNumber = regexp.MustCompile(`^MOVED \d+`)

func valkey(endpoint string, args ...string) (string, error) {
	host, port, err := net.SplitHostPort(endpoint)
	if err != nil {
		return "", err
	}
	out, err := tool("valkey", "valkey-cli", append([]string{"-h", host, "-p", port}, args...)...)
	return strings.TrimSpace(out), err
}

// checkRedirects has every server send a client to every other, at the endpoint in the group's list. Each key must have
// the value before, and gets the value after.
func checkRedirects(p product, before, after string) (servers []string) {
	p.T.Helper()
	servers = p.members("valkey", "client")
	require.Len(p.T, servers, 3)
	p.Eventually(func(c *assert.CollectT) {
		var holders []string
		for _, key := range valkeyKeys {
			var answers []string
			for _, server := range servers {
				answer, err := valkey(server, "get", key)
				require.NoError(c, err)
				answers = append(answers, slotNumber.ReplaceAllString(answer, "MOVED"))
			}
			require.Contains(c, answers, before)
			holder := servers[slices.Index(answers, before)]
			require.ElementsMatch(c, []string{before, "MOVED " + holder, "MOVED " + holder}, answers)
			holders = append(holders, holder)
		}
		require.ElementsMatch(c, servers, holders)
	})
	for _, key := range valkeyKeys {
		for _, server := range servers {
			answer, err := valkey(server, "-c", "set", key, after)
			require.NoError(p.T, err)
			assert.Equal(p.T, "OK", answer)
		}
	}
	return servers
}

func TestValkey(t *testing.T) {
	p := deploy(t, testcluster.Path("examples/valkey"))

	p.step(t, "through node ports", func(t *testing.T) {
		_, err := tool("valkey", "valkey-cli", append([]string{"--cluster-yes", "--cluster", "create"}, p.members("valkey", "client")...)...)
		require.NoError(t, err)
		servers := checkRedirects(p, "", "first")
		assert.Equal(t, strings.Join(servers, ","), testcluster.Get[corev1.ConfigMap](p.Space, "valkey").Data["LISTENER_ENDPOINTS_CLIENT"])
		p.assertRunsAs("valkey-0", "valkey")
	})

	p.step(t, "after a pod has moved to another node", func(t *testing.T) {
		old := p.AwaitPod("valkey-1")
		p.Kubectl("cordon", old.Spec.NodeName)
		defer p.Kubectl("uncordon", old.Spec.NodeName)
		p.restart("valkey-1")
		moved := p.AwaitPod("valkey-1")
		require.NotEqual(t, old.Status.HostIP, moved.Status.HostIP)
		p.Eventually(func(c *assert.CollectT) {
			assert.Contains(c, p.Kubectl("get", "listenergroup", "valkey", "-o", "jsonpath={.status.members[1].address}"), moved.Status.HostIP)
		})
		checkRedirects(p, "first", "second")
	})

	p.step(t, "moved behind one load balancer by a rolling update", func(t *testing.T) {
		const uids = "jsonpath={.items[*].metadata.uid}"
		claims := p.Kubectl("get", "pvc", "-o", uids)
		p.Kubectl("apply", "-f", testcluster.Path("examples/classes/shared-load-balancer.yaml"))
		p.Kubectl("apply", "-k", testcluster.Path("examples/valkey-shared"))
		p.Kubectl("rollout", "status", "statefulset/valkey", "--timeout=3m")
		for _, server := range checkRedirects(p, "second", "third") {
			assert.Regexp(t, fmt.Sprintf(`^%s:200\d\d$`, p.onlyBalancer()), server)
		}
		assert.Equal(t, claims, p.Kubectl("get", "pvc", "-o", uids))
	})
}
