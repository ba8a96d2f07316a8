package volume

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const inStatefulSet = "ownerReferences: [{kind: StatefulSet, name: hdfs, controller: true}]"

func classVolume(t *testing.T, pairs ...string) Volume {
	t.Helper()
	o, problem := parseOptions(byClass(pairs...), explain.Object{Kind: explain.KindClaim})
	require.Nil(t, problem)
	return Volume{
		Options: o, Listener: "listener-hdfs-2", Labels: map[string]string{"app.kubernetes.io/name": "hdfs"},
		Owner: metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolume", Name: "pvc-abcd", UID: "ef01"},
	}
}

func hdfsPod(t *testing.T, metadata, spec string) *corev1.Pod {
	t.Helper()
	return fixture.Parse[corev1.Pod](t, "metadata: {name: hdfs-2, namespace: db, "+metadata+"}, spec: {"+spec+"}")
}

func withPorts(t *testing.T, ports string) *v1alpha1.Listener {
	t.Helper()
	return fixture.Parse[v1alpha1.Listener](t, "spec: {ports: ["+ports+"]}")
}

func TestClassListener(t *testing.T) {
	pod := hdfsPod(t, inStatefulSet, "containers: [{ports: [{name: rpc, containerPort: 8020}, {name: data, containerPort: 9866}]}]")
	m, problem := classVolume(t, "same-port", "true", "node-ports", "rpc=31000, data=31100+ordinal").ClassListener([]*corev1.Pod{pod}, nil)
	require.Nil(t, problem)
	fixture.AssertFields(t, `apiVersion: listeners.stackable.tech/v1alpha1, kind: Listener,
		metadata: {name: listener-hdfs-2, namespace: db, labels: {app.kubernetes.io/name: hdfs},
			annotations: {listeners.stackable.tech/pod: hdfs-2, listeners.stackable.tech/ordinal: "2"},
			ownerReferences: [{apiVersion: v1, kind: PersistentVolume, name: pvc-abcd, uid: ef01}]},
		spec: {className: public, publishNotReadyAddresses: true, samePort: true, ports: [
			{name: rpc, port: 8020, protocol: TCP, nodePort: 31000}, {name: data, port: 9866, protocol: TCP, nodePort: 31102}]}`, m)
}

func TestPortsOfAPod(t *testing.T) {
	const (
		two     = "containers: [{ports: [{name: rpc, containerPort: 90}]}, {ports: [{name: http, containerPort: 80}]}],"
		sidecar = "initContainers: [{ports: [{name: setup, containerPort: 1}]}, {restartPolicy: Always, ports: [{name: proxy, containerPort: 2}]}],"
	)
	for _, row := range []struct {
		name, pod     string
		options       []string
		running       *v1alpha1.Listener
		want, problem string
	}{
		{name: "in order", pod: two, want: "rpc:90/TCP http:80/TCP"},
		{name: "unnamed", pod: "containers: [{ports: [{containerPort: 53, protocol: UDP}]}]", want: "port-53:53/UDP"},
		{
			name: "unnamed TCP and UDP of one number", pod: "containers: [{ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]}]",
			want: "port-53-udp:53/UDP port-53:53/TCP",
		},
		{name: "one port in two containers", pod: "containers: [{ports: [{containerPort: 80}]}, {ports: [{containerPort: 80}]}]", want: "port-80:80/TCP"},
		{
			name: "one name in two containers", pod: "containers: [{ports: [{name: http, containerPort: 80}]}, {ports: [{name: http, containerPort: 81}]}]",
			want: "http:80/TCP port-81:81/TCP",
		},
		{name: "a native sidecar's", pod: two + sidecar, want: "rpc:90/TCP http:80/TCP proxy:2/TCP"},
		{name: "but not added under a running pod", pod: two + sidecar, running: withPorts(t, "{name: http, port: 80}"), want: "rpc:90/TCP http:80/TCP"},
		{name: "nor taken from it", pod: two + sidecar, running: withPorts(t, "{name: proxy, port: 2}"), want: "rpc:90/TCP http:80/TCP proxy:2/TCP"},
		{name: "only those asked for", pod: two + sidecar, options: []string{"ports", "proxy, http"}, want: "http:80/TCP proxy:2/TCP"},

		{name: "an unknown port", pod: two, options: []string{"ports", "htp"}, problem: `InvalidVolume: "htp", and the pod has rpc, http`},
		{
			name: "a node port for a hidden port", pod: two, options: []string{"ports", "http", "node-ports", "rpc=31000"},
			problem: `InvalidVolume: "rpc", and the volume exposes http`,
		},
		{name: "no ordinal", pod: two, options: []string{"node-ports", "rpc=31000+ordinal"}, problem: "InvalidVolume: not in a StatefulSet"},
	} {
		t.Run(row.name, func(t *testing.T) {
			pod := hdfsPod(t, "", row.pod)
			pod.Status.Phase = corev1.PodRunning
			m, problem := classVolume(t, row.options...).ClassListener([]*corev1.Pod{pod}, row.running)
			if fixture.AssertProblem(t, row.problem, problem); problem != nil {
				return
			}
			var ports []string
			for _, p := range m.Spec.Ports {
				ports = append(ports, fmt.Sprintf("%s:%d/%s", p.Name, p.Port, p.Protocol))
			}
			assert.Equal(t, row.want, strings.Join(ports, " "))
		})
	}
}

func TestPodWithoutPortsIsToldTheFix(t *testing.T) {
	m, problem := classVolume(t).ClassListener([]*corev1.Pod{hdfsPod(t, "", "containers: [{}]")}, nil)
	require.Nil(t, problem)
	l := &v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{Annotations: m.Metadata.Annotations}, Spec: m.Spec}
	e, problem := exposure.New(l, &v1alpha1.ListenerClass{}, exposure.Settings{})
	require.Nil(t, problem)
	_, problem = e.Service(nil, exposure.Promises{})
	fixture.AssertProblem(t, `InvalidPorts: pod "hdfs-2" has no ports; declare`, problem)
}

func TestSharedClaimDoesNotDependOnTheOrderOfPods(t *testing.T) {
	older := hdfsPod(t, "creationTimestamp: '2026-01-01T00:00:00Z'", "containers: [{ports: [{name: rpc, containerPort: 90}]}]")
	newer := hdfsPod(t, "creationTimestamp: '2026-01-02T00:00:00Z'", "containers: [{ports: [{name: http, containerPort: 80}]}]")
	newer.Name = "a"
	for _, pods := range [][]*corev1.Pod{{older, newer}, {newer, older}} {
		m, problem := classVolume(t).ClassListener(pods, nil)
		require.Nil(t, problem)
		assert.Equal(t, "hdfs-2", m.Metadata.Annotations["listeners.stackable.tech/pod"])
		assert.Equal(t, "rpc, http", portlist.Names(m.Spec.Ports))
	}
}

func TestInlineListenerName(t *testing.T) {
	assert.Equal(t, "a.b-0-listener", InlineListenerName("a.b-0", "listener"))
	long := strings.Repeat("x", 253)
	assert.Empty(t, validation.IsDNS1123Subdomain(InlineListenerName(long, "a")))
	assert.NotEqual(t, InlineListenerName(long, "a"), InlineListenerName(long, "b"))
}
