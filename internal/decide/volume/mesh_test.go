package volume

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func container(name string, ports ...string) corev1.Container {
	c := corev1.Container{Name: name}
	for _, port := range ports {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: port})
	}
	return c
}

func TestIsProxy(t *testing.T) {
	for name, row := range map[string]struct {
		container corev1.Container
		proxy     bool
	}{
		"Istio":                 {container("istio-proxy", "http-envoy-prom"), true},
		"Linkerd":               {container("linkerd-proxy", "linkerd-proxy", "linkerd-admin"), true},
		"Consul, one of many":   {container("consul-dataplane-web", "prometheus"), true},
		"App Mesh":              {container("envoy", "stats"), true},
		"Open Service Mesh":     {container("envoy", "proxy-admin", "proxy-inbound", "proxy-metrics"), true},
		"an Envoy of one's own": {container("envoy", "https", "stats"), false},
		"another sidecar":       {container("oauth2-proxy", "http"), false},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container("server"), row.container}}}
		assert.Equal(t, row.proxy, isMeshProxy(pod, row.container), name)

		pod.Spec.Containers = pod.Spec.Containers[1:]
		assert.False(t, isMeshProxy(pod, row.container), "%s, as a pod's only container", name)
	}
}

func TestPolicyThatInjectsVolumesKnowsTheSameProxies(t *testing.T) {
	policy, err := os.ReadFile("../../../deploy/helm/listener-csi/templates/inject.yaml")
	require.NoError(t, err)
	assert.Contains(t, string(policy), "^("+strings.Join(proxyNames, "|")+")")
}
