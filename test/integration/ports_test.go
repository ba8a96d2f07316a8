//go:build integration

package integration

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func portNames(entry v1alpha1.PodListener) []string {
	return slices.Sorted(maps.Keys(entry.IngressAddresses[0].Ports))
}

func TestMeshPortsAreExposedOnlyByName(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	meshed := func(name string, volume corev1.VolumeSource) *corev1.Pod {
		pod := testcluster.Server(name, volume)
		pod.Spec.Containers = append(pod.Spec.Containers,
			corev1.Container{Name: "istio-proxy", Image: "x", Ports: []corev1.ContainerPort{{Name: "http-envoy-prom", ContainerPort: 15090}}})
		pod.Spec.InitContainers = []corev1.Container{{
			Name: "linkerd-proxy", Image: "x", Ports: []corev1.ContainerPort{{Name: "linkerd-admin", ContainerPort: 4191}}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		}}
		return schedule(s, node, pod)
	}
	assert.Equal(t, []string{"http"}, portNames(start(s, meshed("plain", testcluster.Inline(internal)))))

	// A port that a running pod has been given stays, as it must for one that an earlier release started.
	s.Create(testcluster.Claim("data", internal, "ports=http, http-envoy-prom"))
	pod := meshed("named", testcluster.Claimed("data"))
	assert.Equal(t, []string{"http", "http-envoy-prom"}, portNames(start(s, pod)))
	s.Kubectl("annotate", "pvc/data", v1alpha1.OptionPorts+"-")
	s.Kubectl("label", "pvc/data", "seen=yes")
	l := testcluster.Await(s, "data", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Contains(c, l.Labels, "seen") })
	assert.Len(t, l.Spec.Ports, 2)

	kill(s, pod)
	assert.Equal(t, []string{"http"}, portNames(start(s, meshed("next", testcluster.Claimed("data")))))
}

func TestSidecarsPortOfASharedClaimDoesNotOutlastARollout(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{
		"cluster IP":           {internal},
		"same port, node port": {"listener-class=external-unstable", "same-port=true"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			node := addNode(s, "a", "192.0.2.1")
			injected := func(name string) *corev1.Pod {
				pod := testcluster.Server(name, testcluster.Claimed("web"))
				pod.Spec.Containers = append(pod.Spec.Containers,
					corev1.Container{Name: "vault-agent", Image: "x", Ports: []corev1.ContainerPort{{Name: "agent", ContainerPort: 8200}}},
					corev1.Container{Name: "istio-proxy", Image: "x", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 15020}}})
				return schedule(s, node, pod)
			}
			// The option gives the first pod the port that an earlier release would have.
			s.Create(testcluster.Claim("web", append(options, "ports=http, agent")...))
			old := injected("a-old")
			assert.Equal(t, []string{"agent", "http"}, portNames(start(s, old)))
			service := testcluster.Get[corev1.Service](s, "web")
			s.Kubectl("annotate", "pvc/web", v1alpha1.OptionPorts+"-")
			s.AwaitEvent("Pod/a-old", v1alpha1.ReasonPortsLeftOut, `agent 8200 of container "vault-agent"`, "keeps agent while")

			next := injected("b-next")
			told := start(s, next)
			assert.Equal(t, []string{"http"}, portNames(told))
			assert.Equal(t, []string{"agent", "http"}, portNames(s.AwaitPodListeners(old, v1alpha1.ReasonReady).Spec.Listeners["listener"]))
			assert.Equal(t, service.Spec, testcluster.Get[corev1.Service](s, "web").Spec)

			kill(s, old)
			testcluster.Await(s, "web", func(c *assert.CollectT, o *corev1.Service) {
				assert.Equal(c, service.UID, o.UID)
				assert.Equal(c, service.Spec.Ports[:1], o.Spec.Ports)
			})
			assert.Equal(t, told, s.AwaitPodListeners(next, v1alpha1.ReasonReady).Spec.Listeners["listener"])
		})
	}
}

func TestRolloutRenumbersAPortOfASharedClaim(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{
		"cluster IP":            {internal},
		"node port":             {"listener-class=external-unstable"},
		"same port":             {internal, "same-port=true"},
		"same port, node port":  {"listener-class=external-unstable", "same-port=true"},
		"only the chosen ports": {internal, "ports=http"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			node := addNode(s, "a", "192.0.2.1")
			s.Create(testcluster.Claim("web", options...))
			old, next := testcluster.Server("a-old", testcluster.Claimed("web")), testcluster.Server("b-next", testcluster.Claimed("web"))
			old.Spec.Containers[0].Ports = append(old.Spec.Containers[0].Ports, corev1.ContainerPort{Name: "dropped", ContainerPort: 7070})
			next.Spec.Containers[0].Ports[0].ContainerPort = 9090
			given := map[*corev1.Pod]v1alpha1.PodListener{old: start(s, schedule(s, node, old))}
			given[next] = start(s, schedule(s, node, next))

			// leadsTo checks that the port which a pod was told still goes to where that pod listens.
			leadsTo := func(c *assert.CollectT, service *corev1.Service, pod *corev1.Pod) {
				told, listens := given[pod].IngressAddresses[0].Ports["http"], given[pod].BindPorts["http"]
				assert.True(c, slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
					named := p.TargetPort.StrVal == "http" && listens == pod.Spec.Containers[0].Ports[0].ContainerPort
					return (p.NodePort == told || p.Port == told) && (named || p.TargetPort.IntVal == listens)
				}), "%s was told %d, and listens on %d: %v", pod.Name, told, listens, service.Spec.Ports)
			}
			testcluster.Await(s, "web", func(c *assert.CollectT, o *corev1.Service) {
				leadsTo(c, o, old)
				leadsTo(c, o, next)
			})
			if !slices.Contains(options, "same-port=true") {
				assert.EqualValues(t, 9090, given[next].BindPorts["http"])
			}

			kill(s, old)
			testcluster.Await(s, "web", func(c *assert.CollectT, o *corev1.Service) {
				assert.Len(c, o.Spec.Ports, 1)
				leadsTo(c, o, next)
			})
			testcluster.Await(s, v1alpha1.PodListenersName(next.UID), func(c *assert.CollectT, p *v1alpha1.PodListeners) {
				entry := p.Spec.Listeners["listener"]
				assert.Equal(c, map[string]int32{"http": given[next].IngressAddresses[0].Ports["http"]}, entry.IngressAddresses[0].Ports)
				assert.False(c, volume.Outdated(entry))
			})
		})
	}
}

func TestRolloutLeavesTheNewPodItsNodePorts(t *testing.T) {
	t.Parallel()
	type ports = []corev1.ContainerPort
	dns := func(number int32) ports {
		return ports{{Name: "dns", ContainerPort: number}, {Name: "dns-udp", ContainerPort: number, Protocol: corev1.ProtocolUDP}}
	}
	for name, row := range map[string]struct {
		old, next ports
		sidecar   bool
	}{
		"onto another's number": {old: ports{{Name: "a", ContainerPort: 1}, {Name: "b", ContainerPort: 2}}, next: ports{{Name: "a", ContainerPort: 2}, {Name: "b", ContainerPort: 3}}},
		"both protocols":        {old: dns(53), next: dns(5353)},
		"a same-port sidecar":   {old: ports{{Name: "login", ContainerPort: 4180}}, next: ports{{Name: "login", ContainerPort: 4181}}, sidecar: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			node := addNode(s, "a", "192.0.2.1")
			s.Create(testcluster.Claim("web", "listener-class=external-unstable", fmt.Sprint("same-port=", row.sidecar)))
			newPod := func(name string, declared ports) *corev1.Pod {
				pod, more := testcluster.Server(name, testcluster.Claimed("web")), corev1.Container{Name: "more", Image: "x", Ports: declared}
				more.VolumeMounts = pod.Spec.Containers[0].VolumeMounts
				if row.sidecar {
					more.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
					pod.Spec.InitContainers = append(pod.Spec.InitContainers, more)
				} else {
					pod.Spec.Containers = append(pod.Spec.Containers, more)
				}
				return schedule(s, node, pod)
			}
			old := newPod("a-old", row.old)
			start(s, old)
			next := newPod("b-next", row.next)
			told := start(s, next).IngressAddresses[0].Ports
			assert.Equal(t, told["dns"], told["dns-udp"])

			kill(s, old)
			l := testcluster.Await(s, "web", func(c *assert.CollectT, l *v1alpha1.Listener) {
				assert.Equal(c, next.Name, l.Annotations[v1alpha1.AnnotationPod])
			})
			assert.Equal(t, told, s.AwaitListener(l.Name, v1alpha1.ReasonReady).Status.NodePorts)
		})
	}
}

func TestSamePortListenerIsMadeAgainOnTheNumberThatItsPodHolds(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("web", internal, "same-port=true"))
	old, next := testcluster.Server("a-old", testcluster.Claimed("web")), testcluster.Server("b-next", testcluster.Claimed("web"))
	next.Spec.Containers[0].Ports[0].ContainerPort = 9090
	start(s, schedule(s, node, old))
	start(s, schedule(s, node, next))
	kill(s, old)
	s.Delete(s.AwaitListener("web", v1alpha1.ReasonReady))
	assert.Equal(t, "http=8080", s.AwaitListener("web", v1alpha1.ReasonReady).Status.PortSummary)
}
