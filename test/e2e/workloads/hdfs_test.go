//go:build cluster

package workloads

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const nameNodeListener = "listener-hdfs-namenode-0"

var dataNodes = []string{"hdfs-datanode-0", "hdfs-datanode-1"}

func TestHDFS(t *testing.T) {
	p := deploy(t, "overlays/hdfs")
	h := newHDFS(p, dataNodes, 20)

	p.step(t, "write and read from outside", func(t *testing.T) {
		p.assertRunsAs("hdfs-namenode-0", "hadoop")
		p.assertRunsAs(dataNodes[0], "hadoop")
		h.awaitDataNodes()
		_, err := h.dfs("-put", h.local, "/")
		require.ErrorContains(t, err, "Permission denied", "the client should not be the owner of HDFS")

		h.writeAsTheDocsSay()
		h.read("file")
		p.assertOutOfReach(dataNodes[0], p.address(dataNodes[0] + "-listener").Ports["data"])
		p.assertListed(nameNodeListener, dataNodes[0]+"-listener", dataNodes[1]+"-listener")
	})

	p.step(t, "after the DataNodes are replaced", func(t *testing.T) {
		before := testcluster.Get[v1alpha1.Listener](p.Space, dataNodes[0]+"-listener")
		p.restart(dataNodes...)
		assert.NotEqual(t, before.UID, testcluster.Get[v1alpha1.Listener](p.Space, before.Name).UID, "an ephemeral Listener goes with its pod")
		h.awaitDataNodes()
		h.write("second")
		h.read("file", "second")
	})

	p.step(t, "after the NameNode restarts", func(t *testing.T) {
		p.restart("hdfs-namenode-0")
		require.Equal(t, h.nameNode, p.endpoint(nameNodeListener, "rpc"))
		h.awaitDataNodes()
		h.write("third")
		h.read("file", "third")
	})

	p.step(t, "a write fails without same-port", func(t *testing.T) {
		p.Kubectl("patch", "statefulset", "hdfs-datanode", "--type=json", "--patch", `[{"op": "remove", "path":
			"/spec/template/spec/volumes/0/ephemeral/volumeClaimTemplate/metadata/annotations/listeners.stackable.tech~1same-port"}]`)
		p.Kubectl("rollout", "status", "statefulset/hdfs-datanode", "--timeout", p.Patience.String())
		h.awaitRegistration(func(v1alpha1.IngressAddress) int32 { return 9866 })

		_, err := h.dfs("-put", h.local, "fourth")
		require.ErrorContains(t, err, "Connection refused")
		require.ErrorContains(t, err, "There are 2 datanode(s) running and 2 node(s) are excluded")
	})
}

// With one replica of each block, the client itself talks to whichever DataNode has the block. A file of 48 blocks
// leaves one of three DataNodes out about once in a hundred million times.
func TestHDFSBehindOneLoadBalancer(t *testing.T) {
	_, err := testcluster.Run("", "kubectl", "apply", "-f", testcluster.Path("examples/classes/shared-load-balancer.yaml"))
	require.NoError(t, err)
	p := deploy(t, "overlays/hdfs-shared")
	h := newHDFS(p, append(slices.Clone(dataNodes), "hdfs-datanode-2"), 48)
	listeners := []string{nameNodeListener}
	for _, pod := range h.dataNodes {
		listeners = append(listeners, pod+"-listener")
	}
	ip := p.onlyBalancer()
	writeToAll := func(name string) {
		h.awaitDataNodes()
		_, err := outsideWith([]string{"HADOOP_USER_NAME=hadoop"}, "hdfs", "dfs", "-fs", "hdfs://"+h.nameNode,
			"-D", "dfs.client.use.datanode.hostname=true", "-D", "dfs.replication=1", "-D", "dfs.blocksize=1m", "-put", h.local, name)
		require.NoError(t, err)
		report, err := testcluster.Fetch(t.Context(), &http.Transport{}, "http://"+h.web+"/fsck?ugi=hadoop&files=1&blocks=1&locations=1&path="+name)
		require.NoError(t, err)
		for _, pod := range h.dataNodes {
			assert.Contains(t, report, fmt.Sprintf("%s:%d,", p.AwaitPod(pod).Status.PodIP, p.address(pod + "-listener").Ports["data"]), "no block is on %s", pod)
		}
		for _, listener := range listeners {
			assert.Equal(t, ip, p.address(listener).Address)
		}
	}
	writeToAll("/first")
	h.read("/first")

	p.restart(h.dataNodes[1])
	writeToAll("/second")
	h.read("/first", "/second")
}

// newHDFS returns a client with a local file of random content.
func newHDFS(p product, dataNodes []string, mebibytes int) hdfs {
	address := p.address(nameNodeListener) // The client is given this one address, once.
	client, err := user.Current()
	require.NoError(p.T, err)
	h := hdfs{
		product: p, dataNodes: dataNodes, nameNode: endpoint(address, "rpc"), web: endpoint(address, "http"),
		local: filepath.Join(p.T.TempDir(), "file"), home: "/user/" + client.Username,
	}
	content := make([]byte, mebibytes<<20)
	_, _ = rand.Read(content) // It never fails.
	require.NoError(p.T, os.WriteFile(h.local, content, 0o600))
	h.sum = sha256.Sum256(content)
	return h
}

type hdfs struct {
	product

	dataNodes []string
	nameNode  string
	web       string
	local     string
	home      string // in HDFS, where relative paths start
	sum       [sha256.Size]byte
}

func (h hdfs) dfs(args ...string) (string, error) {
	return outside("hdfs", append([]string{
		"dfs", "-fs", "hdfs://" + h.nameNode, "-D", "dfs.client.use.datanode.hostname=true", "-D", "dfs.replication=2",
	}, args...)...)
}

// writeAsTheDocsSay runs the commands of docs/recipes.md#hdfs that make the client's home directory and store the file there.
func (h hdfs) writeAsTheDocsSay() {
	h.T.Helper()
	page, err := os.ReadFile(testcluster.Path("docs/recipes.md"))
	require.NoError(h.T, err)
	_, section, _ := strings.Cut(string(page), "## Write a file\n")
	_, commands, _ := strings.Cut(section, "```sh\n")
	commands, _, found := strings.Cut(commands, "```")
	require.True(h.T, found, "docs/recipes.md has no commands that write a file")
	_, err = testcluster.Run("", "env", "--chdir", filepath.Dir(h.local), "NAMENODE="+h.nameNode,
		"PATH="+os.Getenv("PATH")+":"+clients, "timeout", "3m", "sh", "-ec", commands)
	require.NoError(h.T, err)
	h.awaitReplicas("file")
}

// awaitDataNodes waits until the NameNode takes writes, and knows each DataNode by its Listener's address and port.
func (h hdfs) awaitDataNodes() {
	h.T.Helper()
	h.awaitRegistration(func(a v1alpha1.IngressAddress) int32 { return a.Ports["data"] })
}

func (h hdfs) awaitRegistration(port func(v1alpha1.IngressAddress) int32) {
	h.T.Helper()
	var entries []string
	for _, pod := range h.dataNodes {
		address := h.address(pod + "-listener")
		// The capacity comes with the first heartbeat, and only then is a DataNode given blocks.
		entries = append(entries, fmt.Sprintf(`Name: %s:%d.*\nHostname: %s\n(.+\n)*?Configured Capacity: [1-9]`,
			h.AwaitPod(pod).Status.PodIP, port(address), address.Address))
	}
	h.Eventually(func(c *assert.CollectT) {
		report, err := outsideWith([]string{"HADOOP_USER_NAME=hadoop"}, "hdfs", "dfsadmin", "-fs", "hdfs://"+h.nameNode, "-report", "-live")
		require.NoError(c, err)
		assert.NotContains(c, report, "Safe mode is ON")
		for _, entry := range entries {
			assert.Regexp(c, entry, report)
		}
	})
}

// write stores the file under a name in the client's home directory.
func (h hdfs) write(name string) {
	h.T.Helper()
	_, err := h.dfs("-put", h.local, name)
	require.NoError(h.T, err)
	h.awaitReplicas(name)
}

// awaitReplicas waits until both DataNodes have a file's block.
func (h hdfs) awaitReplicas(name string) {
	h.T.Helper()
	h.Eventually(func(c *assert.CollectT) {
		report, err := testcluster.Fetch(h.T.Context(), &http.Transport{}, "http://"+h.web+"/fsck?ugi=hadoop&files=1&blocks=1&path="+h.home+"/"+name)
		require.NoError(c, err)
		assert.Contains(c, report, "len=20971520 Live_repl=2")
	})
}

func (h hdfs) read(paths ...string) {
	h.T.Helper()
	for _, path := range paths {
		content, err := h.dfs("-cat", path)
		require.NoError(h.T, err)
		assert.Equal(h.T, h.sum, sha256.Sum256([]byte(content)), "checksum of %s", path)
	}
}
