//go:build cluster

package plugin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/internal/configfile"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const (
	labelApp      = "app.kubernetes.io/name"
	labelInstance = "app.kubernetes.io/instance"
	nodePortClass = "listener-class=external-unstable"
)

// directory is the part of the JSON that a script would read.
type directory struct {
	Groups []struct {
		Namespace, App, Instance string
		Listeners                []struct {
			ShortName, Pod string
			Endpoints      []struct{ URL string }
		}
	}
}

func of(app string, pod *corev1.Pod) *corev1.Pod {
	pod.Labels[labelApp], pod.Labels[labelInstance] = app, app
	return pod
}

func TestEndpoints(t *testing.T) {
	t.Parallel()
	s, elsewhere := testcluster.New(t), testcluster.New(t)
	s.Listener("trino-coordinator", "className: external-unstable, ports: [{name: http, port: 8080}]")
	s.Kubectl("label", "listener/trino-coordinator", labelApp+"=trino", labelInstance+"=trino")
	master := testcluster.Persistent("hbase-master", 1, "listener-class=external-stable")
	master.Spec.Template.Labels[labelApp], master.Spec.Template.Labels[labelInstance] = "hbase", "hbase" // The selector shares the map.
	regionServers := testcluster.StatefulSet(of("hbase", testcluster.Server("hbase-regionserver", testcluster.Inline(nodePortClass))), 2)
	regionServers.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	s.Create(master, regionServers,
		of("trino", testcluster.OnNode("node-1", testcluster.Server("trino-a", testcluster.Inline("listener-name=trino-coordinator")))),
		of("trino", testcluster.OnNode("node-2", testcluster.Server("trino-b", testcluster.Inline("listener-name=trino-coordinator")))))
	elsewhere.Create(of("hbase", testcluster.Server("hbase-rest", testcluster.Inline(nodePortClass))))
	endpoints := func(t *testing.T, args ...string) string {
		r := run(t, command(s, "endpoints", args...))
		require.Zero(t, r.code, r.stderr)
		return r.stdout
	}

	// Nothing has started yet, and the second RegionServer does not even exist.
	var d directory
	require.NoError(t, json.Unmarshal([]byte(endpoints(t, "-l", labelApp+"=hbase", "--wait", "--probe", "--timeout=90s", "-o", "json")), &d))
	require.Len(t, d.Groups, 1)
	require.Len(t, d.Groups[0].Listeners, 3)
	for _, l := range d.Groups[0].Listeners {
		answer, err := testcluster.Fetch(t.Context(), &http.Transport{}, l.Endpoints[0].URL)
		require.NoError(t, err)
		assert.Equal(t, []string{answer, answer}, []string{l.Pod, "hbase-" + l.ShortName})
	}
	first, second := s.Endpoint("hbase-regionserver-0"), s.Endpoint("hbase-regionserver-1")
	s.AwaitPod("trino-a")
	s.AwaitPod("trino-b")
	trinoA, trinoB := s.Endpoint("trino-a"), s.Endpoint("trino-b")
	testcluster.Await(s, "trino-coordinator", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Len(c, l.Status.IngressAddresses, 2) })

	t.Run("table", func(t *testing.T) {
		assert.Equal(t, "hbase/hbase in namespace "+s.Name+`
NAME            PORT  ENDPOINT
master-0        http  http://`+s.Endpoint("hbase-master-0")+`
regionserver-0  http  http://`+first+`
regionserver-1  http  http://`+second+`

trino/trino in namespace `+s.Name+`
NAME         PORT  ENDPOINT
coordinator  http  http://`+trinoA+`
coordinator  http  http://`+trinoB+"\n", endpoints(t, viewer(s)))
	})
	t.Run("wide", func(t *testing.T) {
		assert.Regexp(t, `master-0 +http +http://\S+ +LoadBalancer +external-stable +listener-hbase-master-0 +hbase-master-0 +Ready\n`, endpoints(t, "-o", "wide"))
	})
	t.Run("yaml", func(t *testing.T) {
		converted, err := yaml.YAMLToJSON([]byte(endpoints(t, "-o", "yaml")))
		require.NoError(t, err)
		assert.JSONEq(t, endpoints(t, "-o", "json"), string(converted))
	})
	t.Run("env", func(t *testing.T) {
		out, err := testcluster.Run(endpoints(t, "-o", "env")+`echo "$LISTENER_HBASE_REGIONSERVER_1_URL_HTTP $LISTENER_TRINO_COORDINATOR_ENDPOINTS_HTTP"`, "sh")
		require.NoError(t, err)
		assert.Equal(t, "http://"+second+" "+trinoA+","+trinoB+"\n", out)
	})
	t.Run("properties", func(t *testing.T) {
		assert.Contains(t, endpoints(t, "-o", "properties"), "\nlistener.hbase.regionserver-0.endpoint.http="+first+"\n")
	})
	t.Run("hadoop-xml", func(t *testing.T) {
		var configuration struct {
			Settings []configfile.Setting `xml:"property"`
		}
		require.NoError(t, xml.Unmarshal([]byte(endpoints(t, "-o", "hadoop-xml")), &configuration))
		assert.Contains(t, configuration.Settings, configfile.Setting{Key: "listener.trino.coordinator.endpoint.http", Value: trinoA})
	})
	t.Run("all namespaces", func(t *testing.T) {
		elsewhere.AwaitPod("hbase-rest")
		elsewhere.AwaitListener("hbase-rest-listener", v1alpha1.ReasonReady)
		out := endpoints(t, "-A", "-l", labelApp+"=hbase")
		assert.Contains(t, out, "hbase/hbase in namespace "+s.Name+"\n")
		assert.Contains(t, out, "hbase/hbase in namespace "+elsewhere.Name+"\nNAME  PORT  ENDPOINT\nrest  http  http://"+elsewhere.Endpoint("hbase-rest")+"\n")
		assert.NotContains(t, out, "trino")

		refused := run(t, command(s, "endpoints", "-A", "--as=viewer"))
		assert.Equal(t, 2, refused.code)
		assert.Contains(t, refused.stderr, "forbidden")
	})
	t.Run("no match", func(t *testing.T) {
		assert.Equal(t, result{stderr: "No Listeners found in namespace " + s.Name + ".\n"}, run(t, command(s, "endpoints", "-l", "a=b")))
	})
}

func TestProbeFindsAClosedPort(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	pod := testcluster.Server("web", testcluster.Inline(nodePortClass))
	pod.Spec.Containers[0].Ports = append(pod.Spec.Containers[0].Ports,
		corev1.ContainerPort{Name: "closed", ContainerPort: 9090}, corev1.ContainerPort{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP})
	s.Create(pod)
	open := s.Reach("web")
	s.AwaitListener("web-listener", v1alpha1.ReasonReady)

	r := run(t, command(s, "endpoints", "--probe"))
	assert.Equal(t, 1, r.code)
	assert.Regexp(t, `web +closed +\S+ +Failed: connection refused\nweb +dns +\S+/UDP +Skipped\nweb +http +http://`+regexp.QuoteMeta(open)+` +Open\n`, r.stdout)
}

func TestEndpointsAfterAScaleDown(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Create(testcluster.Persistent("db", 2, "listener-class=external-stable"), testcluster.Persistent("web", 1, nodePortClass))
	alive, dead := s.Reach("db-0"), s.Reach("db-1")
	s.Reach("web-0")
	s.Kubectl("scale", "statefulset/db", "--replicas=1")
	s.Kubectl("scale", "statefulset/web", "--replicas=0")
	s.Kubectl("wait", "--for=condition=Mounted=false", "listener/listener-db-1", "listener/listener-web-0", "--timeout=90s")

	for _, format := range []string{"env", "json"} {
		r := run(t, command(s, "endpoints", "-o", format, "--wait", "--probe", "--timeout=60s"))
		assert.Zero(t, r.code, r.stderr)
		assert.Contains(t, r.stdout, alive)
		assert.NotContains(t, r.stdout, dead)
		assert.Contains(t, r.stderr, "the endpoints of Listener "+s.Name+"/listener-db-1 are left out")
	}
	assert.Regexp(t, regexp.QuoteMeta(dead)+" +NoPod", run(t, command(s, "endpoints")).stdout)
}

func TestWaitForALoadBalancer(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Listener("db", "className: "+s.Class(testcluster.ManualBalancer)+", ports: [{name: https, port: 8443}]")
	s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer)

	timedOut := run(t, command(s, "endpoints", "--wait", "--timeout=3s"))
	assert.Equal(t, 1, timedOut.code)
	assert.Regexp(t, `Timed out after 3s:\n  Listener \S+/db is not ready: the load balancer`, timedOut.stderr)
	assert.Regexp(t, `db +<none> +<none> +WaitingForLoadBalancer`, timedOut.stdout)
	assert.Contains(t, run(t, command(s, "endpoints", "-o", "env")).stderr, "Warning: Listener "+s.Name+"/db is not ready")

	var stdout bytes.Buffer
	waiting := command(s, "endpoints", "--wait", "--timeout=90s")
	waiting.Stdout = &stdout
	progress, err := waiting.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, waiting.Start())
	line, err := bufio.NewReader(progress).ReadString('\n')
	require.NoError(t, err)
	assert.Contains(t, line, "Waiting: Listener "+s.Name+"/db")

	s.SetBalancer("db", "198.18.64.129")
	_, err = io.Copy(io.Discard, progress)
	require.NoError(t, err)
	require.NoError(t, waiting.Wait())
	assert.Contains(t, stdout.String(), "db    https  https://198.18.64.129:8443  NoPod\n")
}

func TestCompletionThroughKubectl(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	for _, name := range []string{"web-a", "web-b", "db"} {
		s.Create(testcluster.OnNode("nowhere", testcluster.Server(name, corev1.VolumeSource{})))
	}
	hooks := t.TempDir()
	require.NoError(t, os.Symlink(testcluster.Path("bin/kubectl-listener"), filepath.Join(hooks, "kubectl_complete-listener")))
	complete := func(words ...string) []string {
		cmd := exec.CommandContext(t.Context(), "kubectl", append([]string{"__complete", "listener"}, words...)...)
		cmd.Env = append(os.Environ(), "PATH="+hooks+":"+os.Getenv("PATH"))
		offered, _, _ := strings.Cut(run(t, cmd).stdout, "\n:")
		return strings.Split(offered, "\n")
	}
	assert.Equal(t, []string{"web-a", "web-b"}, complete("why", "-n", s.Name, "w"))
	assert.Equal(t, []string{testcluster.System}, complete("endpoints", "-n", "listener-sys"))
	assert.Equal(t, []string{"properties"}, complete("endpoints", "-o", "p"))
}

func TestVersionIsSetByTheBuild(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^kubectl-listener v?\d+\.\d+\.\d+`, run(t, exec.CommandContext(t.Context(), "kubectl", "listener", "version")).stdout)
}
