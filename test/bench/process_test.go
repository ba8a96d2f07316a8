//go:build cluster

package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// process is the controller on a cluster without kubelets. It has the account, arguments and environment of the
// shipped Deployment, but nothing enforces that Deployment's memory limit.
type process struct {
	s         *testcluster.Space
	container corev1.Container
	address   string // of its metrics. The loopback interface is that of the cluster's own network namespace.
	isElected bool
	cmd       *exec.Cmd
	exited    chan struct{}
}

func installController(s *testcluster.Space) *process {
	_, err := testcluster.Run("", "kubectl", "apply", "--server-side", "-k", testcluster.Path("deploy/manifests"))
	require.NoError(s.T, err)
	require.NoError(s.T, testcluster.AwaitCRDs())
	system := s.In(testcluster.System)
	spec := testcluster.Get[appsv1.Deployment](system, "listener-controller").Spec.Template.Spec

	config, err := clientcmd.LoadFromFile(clusterFile("kubeconfig"))
	require.NoError(s.T, err)
	token := system.Kubectl("create", "token", spec.ServiceAccountName, "--duration=2h")
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(token)}
	config.Contexts[config.CurrentContext].Namespace = testcluster.System
	require.NoError(s.T, clientcmd.WriteToFile(*config, clusterFile("controller.kubeconfig")))
	return &process{s: s, container: spec.Containers[0], address: "127.0.0.1:8080"}
}

// replica returns another process, which stands for election.
func (p *process) replica(address string) *process {
	return &process{s: p.s, container: p.container, address: address, isElected: true}
}

func (p *process) awaitStandingBy() {
	poll(p.s, 200*time.Millisecond, "a replica to stand by", func() bool {
		m := p.scrape() // Its workers start once its cache is full.
		return m.sum("controller_runtime_max_concurrent_reconciles") > 0 && m.sum("leader_election_master_status") == 0
	})
}

func clusterFile(name string) string { return filepath.Join(os.Getenv("CLUSTER_DIR"), name) }

// start returns once the caches are full and the first reconcile is done.
func (p *process) start() {
	p.launch()
	poll(p.s, 50*time.Millisecond, "the controller to start", func() bool { return p.scrape().reconciles() > 0 })
}

func (p *process) launch() {
	log, err := os.OpenFile(clusterFile("log/controller.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(p.s.T, err)
	defer log.Close()
	cmd := exec.CommandContext(p.s.T.Context(), cmp.Or(os.Getenv("CONTROLLER"), testcluster.Path("bin/controller")), append(p.container.Args,
		fmt.Sprint("--leader-elect=", p.isElected), "--cluster-domain=cluster.local", "--health-probe-bind-address=0", "--metrics-bind-address="+p.address)...)
	cmd.Stderr, cmd.Env = log, []string{"KUBECONFIG=" + clusterFile("controller.kubeconfig")}
	for _, variable := range p.container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	require.NoError(p.s.T, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Nothing ends it but a kill, or a fault that scrape reports.
		close(exited)
	}()
	p.cmd, p.exited = cmd, exited
}

func (p *process) stop() {
	require.NoError(p.s.T, p.cmd.Process.Kill())
	<-p.exited
}

func (p *process) limit() float64 {
	return float64(p.container.Resources.Limits.Memory().Value() >> 20)
}

// peak returns the most memory that the process has had resident, in MiB. That includes the program itself.
func (p *process) peak() float64 {
	return mebibytes(p.s.T, readFile(p.s.T, fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)), "VmHWM")
}

func (p *process) cpu() float64 { return cpuOf(p.s, p.cmd.Process.Pid) }

// settle waits until the controller has nothing to do, and returns its metrics and when they last changed.
func (p *process) settle() (m metrics, since time.Time) {
	poll(p.s, 200*time.Millisecond, "the controller to settle", func() bool {
		before := m.reconciles()
		if m = p.scrape(); m.reconciles() != before || m.sum("workqueue_depth")+m.sum("controller_runtime_active_workers") > 0 {
			since = time.Now()
		}
		return time.Since(since) > time.Second
	})
	return m, since
}

// scrape returns nothing while the process has yet to listen.
func (p *process) scrape() metrics {
	select {
	case <-p.exited:
		p.s.T.Fatalf("the controller has ended: %s\n%s", p.cmd.ProcessState, readFile(p.s.T, clusterFile("log/controller.log")))
	default:
	}
	text, _ := testcluster.Fetch(p.s.T.Context(), &http.Transport{DisableCompression: true}, "http://"+p.address+"/metrics")
	return metrics(text)
}

// metrics is a page in Prometheus' text format.
type metrics string

func (m metrics) reconciles() float64 { return m.sum("controller_runtime_reconcile_total") }

func (m metrics) sum(name string) (total float64) {
	for line := range strings.Lines(string(m)) {
		if strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			total += value
		}
	}
	return total
}
