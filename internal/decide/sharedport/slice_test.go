package sharedport

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const (
	joined   = "namespace: db, labels: {listener.stackable.tech/mnt.1: web, listener.stackable.tech/mnt.2: admin}"
	podIPs   = "podIPs: [{ip: 'fd00::1'}, {ip: 10.0.0.1}]"
	podReady = podIPs + ", conditions: [{type: Ready, status: 'True'}]"
)

// backend returns a Listener with the number 99+uid for its port "http", whose Service has a spec.
func backend(t *testing.T, uid int, spec string) Backend {
	t.Helper()
	return Backend{
		Listener: fixture.Parse[v1alpha1.Listener](t, fmt.Sprintf("metadata: {namespace: db, uid: '%d'}, spec: {ports: [{name: http, port: 80}]}, status: {%s}", uid, publishing("c-shared-1", 99+uid))),
		Service:  fixture.Parse[corev1.Service](t, "spec: {"+spec+"}"),
		Balancer: fixture.Parse[corev1.Service](t, "metadata: {name: c-shared-1, labels: {"+v1alpha1.LabelSharedByClass+": c}}, spec: {ipFamilies: [IPv4]}"),
	}
}

func TestPodOwnsASliceForEachFamily(t *testing.T) {
	b := backend(t, 1, "ports: [{name: http, port: 80, protocol: TCP, targetPort: 8080}]")
	b.Balancer.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	pod := fixture.Parse[corev1.Pod](t, "metadata: {name: a, uid: u, deletionTimestamp: '2026-01-01T00:00:00Z', "+joined+"}, spec: {nodeName: n1}, status: {"+podReady+"}")
	all := SlicesOf(pod, []Backend{b})
	require.Len(t, all, 2)
	for i, row := range [][2]string{{"c-shared-1-u", "10.0.0.1"}, {"c-shared-1-u-ipv6", "fd00::1"}} {
		assert.Equal(t, row[0], all[i].Name)
		assert.True(t, metav1.IsControlledBy(all[i], pod))
		fixture.AssertFields(t, fmt.Sprintf(`endpoints: [{addresses: [%q], nodeName: n1, targetRef: {kind: Pod, namespace: db, name: a, uid: u},
			conditions: {ready: false, serving: true, terminating: true}}]`, row[1]), map[string][]discoveryv1.Endpoint{"endpoints": all[i].Endpoints})
		_, old := ReadNumberSlice(all[i])
		assert.False(t, old)
	}
}

func TestWhereTheNumbersOfAPodLead(t *testing.T) {
	const plain, named = "ports: [{name: http, port: 80, protocol: TCP, targetPort: 80}]", "ports: [{name: http, port: 80, protocol: TCP, targetPort: http}]"
	for name, row := range map[string]struct {
		metadata, spec, status string
		services               []string
		want                   string
	}{
		"two Listeners":             {services: []string{plain, plain}, want: "[tcp-100>80 tcp-101>80] true"},
		"its own number for a name": {spec: "containers: [{ports: [{name: http, containerPort: 90}]}]", services: []string{named}, want: "[tcp-100>90] true"},
		"no port of that name":      {services: []string{named}},
		"a renamed port":            {services: []string{strings.Replace(plain, "http", "web", 1)}, want: "[tcp-100>80] true"},
		"a port without a number":   {services: []string{"ports: [{name: extra, port: 81, protocol: TCP, targetPort: 81}]"}},
		"not ready":                 {status: podIPs, services: []string{plain, plain}, want: "[tcp-100>80 tcp-101>80] false"},
		"not ready, for one":        {status: podIPs, services: []string{plain, plain + ", publishNotReadyAddresses: true"}, want: "[tcp-101>80] true"},
		"no IP yet":                 {status: "phase: Pending", services: []string{plain}},
		"finished":                  {status: "phase: Failed, " + podIPs, services: []string{plain}},
		"not selected":              {services: []string{plain + ", selector: {role: primary}"}},
		"not joined":                {metadata: "namespace: db", services: []string{plain}},
		"another namespace":         {metadata: strings.Replace(joined, "db", "other", 1), services: []string{plain}},
	} {
		var backends []Backend
		for i, spec := range row.services {
			backends = append(backends, backend(t, i+1, spec))
		}
		pod := fixture.Parse[corev1.Pod](t, fmt.Sprintf("metadata: {%s}, spec: {%s}, status: {%s}", cmp.Or(row.metadata, joined), row.spec, cmp.Or(row.status, podReady)))
		var got string
		for _, slice := range SlicesOf(pod, backends) {
			var ports []string
			for _, p := range slice.Ports {
				ports = append(ports, fmt.Sprintf("%s>%d", *p.Name, *p.Port))
			}
			got += fmt.Sprint(ports, *slice.Endpoints[0].Conditions.Ready)
		}
		assert.Equal(t, row.want, got, name)
	}
}
