package volume

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	mounting = "volumeMounts: [{name: listener}]"
	server   = "{name: server, ports: [{name: http, containerPort: 80}], " + mounting + "},"
	vault    = "{name: vault-agent, ports: [{name: agent, containerPort: 8200}], volumeMounts: [{name: other}]},"
	istio    = "{name: istio-proxy, ports: [{name: http, containerPort: 15020}]},"
)

// claimPod returns a pod that has the claim of classVolume as its volume "listener".
func claimPod(t *testing.T, name, containers, initContainers string) *corev1.Pod {
	t.Helper()
	pod := hdfsPod(t, "", "containers: ["+containers+"], initContainers: ["+initContainers+"], "+
		"volumes: [{name: listener, persistentVolumeClaim: {claimName: listener-hdfs-2}}, {name: other, persistentVolumeClaim: {claimName: other}}]")
	pod.Name, pod.UID = name, types.UID(name)
	return pod
}

func describePorts(ports []v1alpha1.ListenerPort) string {
	var words []string
	for _, p := range ports {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s:%d>%s", p.Name, p.Port, p.TargetPortName), ">"))
	}
	return strings.Join(words, " ")
}

func TestRuleForPorts(t *testing.T) {
	const (
		unmounted   = "{name: server, ports: [{name: http, containerPort: 80}]},"
		nativeVault = "{name: vault-agent, restartPolicy: Always, ports: [{name: agent, containerPort: 8200}]},"
		http        = "{name: http, port: 80},"
	)
	for name, row := range map[string]struct {
		containers, init string
		options          []string
		running          string // the Listener's ports, if the pod runs
		want, toLose     string
	}{
		"an injected container":   {containers: vault + server, want: "http:80"},
		"an injected native one":  {containers: server, init: nativeVault, want: "http:80"},
		"a sidecar that mounts":   {containers: server, init: "{restartPolicy: Always, ports: [{name: login, containerPort: 4180}], " + mounting + "}", want: "http:80 login:4180"},
		"nobody mounts":           {containers: unmounted + vault + istio, want: "http:80 agent:8200"},
		"the reader has no ports": {containers: unmounted + istio + "{" + mounting + "}", want: "http:80"},
		"only an init container":  {containers: unmounted, init: "{ports: [{name: setup, containerPort: 1}], " + mounting + "}", want: "http:80"},
		"chosen by name":          {containers: server + vault, options: []string{"ports", "agent"}, want: "agent:8200"},
		"a name that a proxy has": {containers: istio + server, options: []string{"ports", "http"}, want: "http:80"},

		"running, and holds it":   {containers: server + vault, running: http + "{name: agent, port: 8200}", want: "http:80 agent:8200", toLose: "agent:8200"},
		"running, and lacks it":   {containers: server + vault, running: http, want: "http:80"},
		"running, chosen by name": {containers: server + vault, options: []string{"ports", "http, agent"}, running: http + "{name: agent, port: 8200}", want: "http:80 agent:8200"},
		"a proxy's equal name":    {containers: server + istio, running: http, want: "http:80"},
		"the same with same-port": {containers: server + istio, options: []string{"same-port", "true"}, running: http, want: "http:80"},
		"a sidecar's equal number": {
			containers: server + "{ports: [{name: web, containerPort: 80}]}", running: http, want: "http:80",
		},
		"a second name that it holds": {
			containers: server + "{ports: [{name: web, containerPort: 80}]}", running: http + "{name: web, port: 80}", want: "http:80 web:80", toLose: "web:80",
		},
		"a sidecar that holds the server's name": {
			containers: "{ports: [{name: http, containerPort: 81}]}," + server, running: "{name: http, port: 81}, {name: port-80, port: 80}",
			want: "http:81 port-80:80", toLose: "http:81",
		},
	} {
		t.Run(name, func(t *testing.T) {
			v, pod := classVolume(t, row.options...), claimPod(t, "a", row.containers, row.init)
			var inUse *v1alpha1.Listener
			if row.running != "" {
				pod.Status.Phase, inUse = corev1.PodRunning, withPorts(t, row.running)
				assert.Equal(t, row.toLose, describePorts(v.PortsToLose(pod, inUse)))
			}
			m, problem := v.ClassListener([]*corev1.Pod{pod}, inUse)
			require.Nil(t, problem)
			assert.Equal(t, row.want, describePorts(m.Spec.Ports))
		})
	}
}

func TestKeptPortOfASharedClaimGoesWithTheLastPodThatHeldIt(t *testing.T) {
	v, l := classVolume(t), withPorts(t, "{name: http, port: 80}, {name: agent, port: 8200}")
	old, next := claimPod(t, "a", server+vault, ""), claimPod(t, "b", server+vault, "")
	whole := v1alpha1.PodListener{IngressAddresses: []v1alpha1.IngressAddress{{Ports: map[string]int32{"http": 31000, "agent": 31001}}}}
	v.Given = map[types.UID]v1alpha1.PodListenersSpec{old.UID: {Listeners: map[string]v1alpha1.PodListener{"listener": whole}}}
	tell := func(pod *corev1.Pod) []string {
		entry := whole
		v.HideKeptPorts(&entry, pod, l)
		v.Given[pod.UID], pod.Status.Phase = v1alpha1.PodListenersSpec{Listeners: map[string]v1alpha1.PodListener{"listener": entry}}, corev1.PodRunning
		return slices.Sorted(maps.Keys(entry.IngressAddresses[0].Ports))
	}
	portsOf := func(pods ...*corev1.Pod) string {
		m, problem := v.ClassListener(pods, l)
		require.Nil(t, problem)
		return portlist.Names(m.Spec.Ports)
	}
	for range 2 {
		assert.Equal(t, []string{"http"}, tell(next))
		assert.Equal(t, []string{"agent", "http"}, tell(old))
	}
	assert.Equal(t, "http, agent", portsOf(old, next))
	assert.Equal(t, "http", portsOf(next))
}

func TestRenumberedPortNeverTargetsANameThatLeadsToASidecar(t *testing.T) {
	renumbered := strings.Replace(server, "80", "90", 1)
	for sidecar, want := range map[string]string{vault: "http:80>http port-90:90>http", istio: "http:80 port-90:90"} {
		m, problem := classVolume(t).ClassListener([]*corev1.Pod{claimPod(t, "a", sidecar+server, ""), claimPod(t, "b", sidecar+renumbered, "")}, nil)
		require.Nil(t, problem)
		assert.Equal(t, want, describePorts(m.Spec.Ports))
	}
}
