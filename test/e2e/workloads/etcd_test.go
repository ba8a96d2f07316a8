//go:build cluster

package workloads

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/util/cert"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// etcdClient runs etcdctl outside the cluster.
type etcdClient struct {
	endpoints       []string
	roots, identity string
}

func (e etcdClient) at(endpoints ...string) etcdClient {
	e.endpoints = endpoints
	return e
}

func (e etcdClient) run(args ...string) (string, error) {
	flags := []string{"--endpoints", strings.Join(e.endpoints, ","), "--cacert", e.roots}
	if e.identity != "" {
		flags = append(flags, "--cert", e.identity, "--key", e.identity)
	}
	return testcluster.Run("", "etcdctl", append(flags, args...)...)
}

type etcdMember struct {
	ID                   uint64
	Name                 string
	PeerURLs, ClientURLs []string
}

// roster returns the members by name, and the ID of the one that has answered.
func (e etcdClient) roster(t require.TestingT) (members map[string]etcdMember, answerer uint64) {
	out, err := e.run("member", "list", "--write-out", "json")
	require.NoError(t, err)
	var answer struct {
		Header struct {
			MemberID uint64 `json:"member_id"`
		}
		Members []etcdMember
	}
	require.NoError(t, json.Unmarshal([]byte(out), &answer))
	members = map[string]etcdMember{}
	for _, member := range answer.Members {
		members[member.Name] = member
	}
	return members, answer.Header.MemberID
}

// etcdWriter puts one new key after another, and repeats none that has failed.
type etcdWriter struct {
	mutex   sync.Mutex
	written []string
	failed  []error
}

func (w *etcdWriter) write(ctx context.Context, e etcdClient, prefix string) {
	for i := 0; ctx.Err() == nil; i++ {
		key := fmt.Sprint(prefix, i)
		_, err := e.run("put", key, "ripe")
		w.mutex.Lock()
		if err == nil {
			w.written = append(w.written, key)
		} else {
			w.failed = append(w.failed, err)
		}
		w.mutex.Unlock()
	}
}

// awaitMore waits until the writer has made twenty more writes.
func (w *etcdWriter) awaitMore(p product) {
	p.T.Helper()
	count := func() (written, failed int) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		return len(w.written), len(w.failed)
	}
	before, _ := count()
	p.Eventually(func(c *assert.CollectT) {
		written, failed := count()
		assert.True(c, written >= before+20 || failed > mostFailedWrites, "%d writes have succeeded, and %d have failed", written, failed)
	})
}

// mostFailedWrites is what the end of one member may cost. etcd can drop the write that is under way when a leader hands over,
// and the one that is under way when the member closes its connections.
const mostFailedWrites = 2

func TestEtcd(t *testing.T) {
	dir, err := testcluster.Run("", testcluster.Path("hack/tools.sh"), "etcdctl")
	require.NoError(t, err)
	t.Setenv("PATH", strings.TrimSpace(dir)+":"+os.Getenv("PATH"))
	s := testcluster.New(t)
	s.InstallInjection()
	s.Kubectl("apply", "-f", testcluster.Path("examples/classes/shared-load-balancer.yaml"))
	p := deployIn(t, s.In("etcd"), testcluster.Path("examples/etcd"))
	manual := testcluster.NewManualIn(t, t.TempDir())
	client := etcdClient{p.members("etcd", "client"), filepath.Join(manual.Dir, "ca.crt"), filepath.Join(manual.Dir, "client.pem")}
	var members map[string]etcdMember

	p.step(t, "the set declares no volume, and its image has no shell", func(t *testing.T) {
		set := testcluster.Get[appsv1.StatefulSet](p.Space, "etcd").Spec
		assert.Empty(t, set.Template.Spec.Volumes)
		require.Len(t, set.VolumeClaimTemplates, 1)
		assert.Nil(t, set.VolumeClaimTemplates[0].Spec.StorageClassName)
		assert.Contains(t, p.Kubectl("exec", "etcd-0", "--", "/usr/local/bin/etcd", "--version"), "etcd Version: 3.6.")
		for _, shell := range []string{"sh", "bash", "busybox"} {
			_, err := p.TryKubectl("exec", "etcd-0", "--", shell)
			assert.ErrorContains(t, err, "executable file not found")
		}
	})

	p.step(t, "etcdctl verifies each member behind the one load balancer", func(t *testing.T) {
		manual.Follow("recipes.md", "Connect to etcd")
		members, _ = client.roster(t)
		require.Len(t, members, 3)
		require.Len(t, client.endpoints, 3)
		for i, endpoint := range client.endpoints {
			member := members[fmt.Sprint("etcd-", i)]
			assert.True(t, strings.HasPrefix(endpoint, p.onlyBalancer()+":"), endpoint)
			assert.Equal(t, []string{"https://" + endpoint}, member.ClientURLs)
			assert.Equal(t, []string{"https://" + member.Name + "-listener:2380"}, member.PeerURLs)
			_, answerer := client.at(endpoint).roster(t)
			assert.Equal(t, member.ID, answerer)
		}
	})

	p.step(t, "a stranger gets in at no port", func(t *testing.T) {
		certificate, key, err := cert.GenerateSelfSignedCertKey("stranger", nil, nil)
		require.NoError(t, err)
		stranger, otherRoots := filepath.Join(t.TempDir(), "stranger.pem"), filepath.Join(t.TempDir(), "ca.crt")
		require.NoError(t, os.WriteFile(otherRoots, certificate, 0o600))
		require.NoError(t, os.WriteFile(stranger, slices.Concat(certificate, key), 0o600))
		address := p.address("etcd-0-listener")
		require.Len(t, address.Ports, 2)
		for port := range address.Ports {
			ask := func(flags ...string) error {
				_, err := testcluster.Run("", "curl", append(flags, "--http1.1", "--silent", "--show-error", "--fail", "--cacert", client.roots, "https://"+endpoint(address, port)+"/version")...)
				return err
			}
			assert.NoError(t, ask("--cert", client.identity), port)
			assert.Error(t, ask("--cert", stranger), port)
			assert.Error(t, ask(), port)
		}
		_, err = etcdClient{client.endpoints, otherRoots, client.identity}.run("get", "apple")
		assert.ErrorContains(t, err, "certificate signed by unknown authority", "etcdctl must verify the members")
	})

	// One of them is the leader. From the second on, a write also needs the member that has just come back.
	for i, name := range []string{"etcd-0", "etcd-1", "etcd-2"} {
		p.step(t, "writes succeed while "+name+" is replaced", func(t *testing.T) {
			var writer etcdWriter
			var writing sync.WaitGroup
			ctx, stop := context.WithCancel(t.Context())
			defer writing.Wait()
			defer stop()
			writing.Go(func() { writer.write(ctx, client, name+"/") })
			writer.awaitMore(p)

			// The successor finds no node until the other two have taken writes without it.
			pod := p.AwaitPod(name)
			p.Kubectl("cordon", "--selector", "kubernetes.io/hostname")
			t.Cleanup(func() { p.Kubectl("uncordon", "--selector", "kubernetes.io/hostname") })
			p.Kubectl("delete", "pod", name)
			writer.awaitMore(p)
			p.Kubectl("uncordon", "--selector", "kubernetes.io/hostname")
			p.AwaitPod(name, pod)
			writer.awaitMore(p)
			stop()
			writing.Wait()
			t.Logf("%d writes succeeded, and %d failed", len(writer.written), len(writer.failed))
			require.LessOrEqual(t, len(writer.failed), mostFailedWrites, "%v", writer.failed)

			successor := client.at(client.endpoints[i])
			now, answerer := successor.roster(t)
			assert.Equal(t, members, now)
			assert.Equal(t, members[name].ID, answerer)
			stored, err := successor.run("get", "--prefix", "--keys-only", name+"/")
			require.NoError(t, err)
			assert.Subset(t, strings.Fields(stored), writer.written, "a write was lost")
		})
	}

	p.step(t, "the cluster outlives all its outside addresses", func(t *testing.T) {
		p.Kubectl("scale", "statefulset/etcd", "--replicas=0")
		p.Kubectl("wait", "--for=delete", "pods", "--selector", "app.kubernetes.io/name=etcd", "--timeout=3m")
		testcluster.Edit(p.Space, "etcd", func(set *appsv1.StatefulSet) {
			set.Spec.Replicas, set.Spec.Template.Annotations[v1alpha1.AnnotationInject] = new(int32(3)), "external-unstable"
		})
		for name := range members {
			p.AwaitPod(name)
		}
		moved := client.at(p.members("etcd", "client")...)
		assert.NotContains(t, client.endpoints, moved.endpoints[0])
		out, err := moved.run("get", "apple", "--print-value-only")
		require.NoError(t, err)
		assert.Equal(t, "ripe\n", out)
	})
}
