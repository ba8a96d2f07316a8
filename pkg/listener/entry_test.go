package listener

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestEntry(t *testing.T) {
	own, other := node("own", "192.0.2.1"), node("other", "192.0.2.2")
	const onItsNode = "scope: Node, bootID: boot-of-own, listenerName: web, ingressAddresses: [{address: 192.0.2.1, addressType: IP, ports: {http: 31080}}],"
	for _, row := range []struct {
		name, class, spec string
		observed          Observed
		want, problem     string
	}{
		{
			name: "the Listener's addresses", class: balancerClass, observed: Observed{Service: balancer(t, "192.0.2.7", "192.0.2.8")},
			want: `scope: Cluster, listenerName: web, bindPorts: {http: 80}, ingressAddresses: [
				{address: 192.0.2.7, addressType: IP, ports: {http: 80}}, {address: 192.0.2.8, addressType: IP, ports: {http: 80}}]`,
		},
		{
			name: "only the pod's own node", class: nodePortClass, observed: Observed{Service: liveService(t, "NodePort"), Nodes: []*corev1.Node{other, own}},
			want: onItsNode + "bindPorts: {http: 80}",
		},
		{
			name: "without waiting to be served", class: nodePortClass, observed: Observed{Service: liveService(t, "NodePort")},
			want: onItsNode + "bindPorts: {http: 80}",
		},
		{
			name: "advertised names and ports", class: nodePortClass + "advertisedHost: '{node}.example', advertisedPorts: {http: 443}",
			observed: Observed{Service: liveService(t, "NodePort")},
			want: `scope: Node, bootID: boot-of-own, listenerName: web, bindPorts: {http: 80},
				ingressAddresses: [{address: own.example, addressType: Hostname, ports: {http: 443}}]`,
		},
		{
			name: "same-port", class: nodePortClass, spec: "samePort: true",
			observed: Observed{Service: liveService(t, "NodePort", "name: http, port: 80, nodePort: 31080, targetPort: 31080")},
			want:     onItsNode + "bindPorts: {http: 31080}",
		},
		{name: "none before same-port has settled", class: nodePortClass, spec: "samePort: true", observed: Observed{Service: liveService(t, "NodePort")}},
		// secret-operator would issue a certificate without names.
		{name: "none without an address", class: balancerClass, observed: Observed{Service: balancer(t)}, problem: "WaitingForLoadBalancer: no address yet"},
		{
			name: "none on a node without an address", class: nodePortClass + "nodeAddress: {types: [ExternalIP]}",
			observed: Observed{Service: liveService(t, "NodePort")}, problem: `InvalidAddress: Node "own"`,
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			e := expose(t, row.class, web(t, httpPort+row.spec))
			observe(e, row.observed)
			entry, problem := e.Entry(row.observed.Service, own)
			assertProblem(t, row.problem, problem)
			if row.want == "" {
				assert.Nil(t, entry)
			} else {
				assertFields(t, row.want, entry)
			}
		})
	}
}

// An entry releases the pod, so a port that was added before a restart must be in it.
func TestEntryWaitsForTheStatusToCatchUp(t *testing.T) {
	l, service, own := web(t, httpPort), liveService(t, "NodePort"), node("own", "192.0.2.1")
	released := func(class string) bool {
		entry, _ := expose(t, class, l).Entry(service, own)
		return entry != nil
	}
	refuse := func() {
		l.Status, _ = expose(t, nodePortClass, l).Status(Observed{Service: service}, Problemf("WriteRefused", "quota"), now)
	}
	assert.False(t, released(nodePortClass), "no status yet")

	observe(expose(t, nodePortClass, l), Observed{Service: service})
	assert.True(t, released(nodePortClass))
	assert.False(t, released(clusterIPClass), "the class has changed")

	refuse()
	assert.True(t, released(nodePortClass), "the last good Service does the job")

	l.Spec.Ports, l.Generation = append(l.Spec.Ports, v1alpha1.ListenerPort{Name: "rpc", Port: 90}), 2
	assert.False(t, released(nodePortClass), "a port has been added")
	refuse()
	assert.False(t, released(nodePortClass), "the last good Service lacks it")

	service = liveService(t, "NodePort", "name: http, port: 80, targetPort: 80, nodePort: 31080", "name: rpc, port: 90, targetPort: 90, nodePort: 31090")
	assert.False(t, released(nodePortClass), "the status lacks it")
	observe(expose(t, nodePortClass, l), Observed{Service: service})
	assert.True(t, released(nodePortClass))
}

// entryAt returns an entry with the addresses in text, such as "a b:81". The port is 80 unless it is given.
func entryAt(t *testing.T, text string) v1alpha1.PodListener {
	var addresses string
	for word := range strings.FieldsSeq(text) {
		host, port, given := strings.Cut(word, ":")
		if !given {
			port = "80"
		}
		addresses += "{address: " + host + ", ports: {http: " + port + "}},"
	}
	return *parse[v1alpha1.PodListener](t, "ingressAddresses: ["+addresses+"]")
}

func TestSucceed(t *testing.T) {
	const running = "podIP: 10.0.0.1"
	for _, row := range []struct {
		name, podStatus, history, want, startedWith string
		outdated                                    bool
	}{
		{name: "reordered", podStatus: running, history: "a b | b a", want: "a b"},
		{name: "added", podStatus: running, history: "b | a b", want: "b a", startedWith: "b"},
		{name: "replaced", podStatus: running, history: "a | b", want: "b", startedWith: "a", outdated: true},
		{name: "replaced twice", podStatus: running, history: "a | b | c", want: "c", startedWith: "a", outdated: true},
		{name: "and back", podStatus: running, history: "a | b | a", want: "a"},
		{name: "one of two is gone", podStatus: running, history: "a b | a", want: "a", startedWith: "a b", outdated: true},
		{name: "another port", podStatus: running, history: "a | a:81", want: "a:81", startedWith: "a", outdated: true},
		{name: "before the pod has started", podStatus: "phase: Pending", history: "a | b", want: "b"},
	} {
		t.Run(row.name, func(t *testing.T) {
			var entry v1alpha1.PodListener
			for step := range strings.SplitSeq(row.history, "|") {
				entry = Succeed(entry, entryAt(t, step), parse[corev1.Pod](t, "status: {"+row.podStatus+"}"))
			}
			assert.Equal(t, entryAt(t, row.want).IngressAddresses, entry.IngressAddresses)
			assert.ElementsMatch(t, entryAt(t, row.startedWith).IngressAddresses, entry.StartedWith)
			assert.Equal(t, row.outdated, Outdated(entry))
		})
	}
}

func TestPodListeners(t *testing.T) {
	pod := parse[corev1.Pod](t, "metadata: {name: db-0, namespace: db, uid: abcd}, spec: {nodeName: node-a}")
	waiting := PodListeners(pod, &v1alpha1.PodListeners{}, map[string]v1alpha1.PodListener{}, Problemf("ListenerNotFound", "create it"), now)
	assertFields(t, `
		metadata: {name: pod-abcd, namespace: db, labels: {listeners.stackable.tech/node: node-a},
			ownerReferences: [{apiVersion: v1, kind: Pod, name: db-0, uid: abcd}]},
		spec: {listeners: {}},
		status: {conditions: [{type: Ready, status: "False", reason: ListenerNotFound, message: create it,
			observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`, waiting)

	waiting.UID, waiting.Generation = "stored", 1
	entries := map[string]v1alpha1.PodListener{"rpc": entryAt(t, "a b"), "admin": entryAt(t, "c:81")}
	ready := PodListeners(pod, waiting, entries, nil, now)
	assert.Equal(t, entries, ready.Spec.Listeners)
	assert.Equal(t, "admin: c (http=81); rpc: a (http=80)", ready.Status.EndpointSummary)
	require.Len(t, ready.Status.Conditions, 1)
	assert.Equal(t, "Ready", ready.Status.Conditions[0].Reason)
	assert.EqualValues(t, 2, ready.Status.Conditions[0].ObservedGeneration)

	ready.Generation = 2
	assert.Equal(t, ready, PodListeners(pod, ready, entries, nil, now), "at rest there is nothing to write")
}
