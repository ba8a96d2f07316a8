//go:build integration

package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const internal = "listener-class=cluster-internal"

func TestAwkwardClaimNamesWork(t *testing.T) {
	s := parallel(t)
	node := addNode(s, strings.Repeat("n", 60), "192.0.2.1")
	services := map[string]bool{}
	for i, name := range []string{strings.Repeat("a", 64), strings.Repeat("a", 253), "a.b-0", "a-b-0", "9db-0"} {
		s.Create(testcluster.Claim(name, internal))
		entry := start(s, schedule(s, node, testcluster.Server(fmt.Sprint("web-", i), testcluster.Claimed(name))))
		service := s.AwaitListener(name, v1alpha1.ReasonReady).Status.ServiceName
		assert.Empty(t, validation.IsDNS1035Label(service))
		assert.Equal(t, service+"."+s.Name+".svc.example.org", entry.IngressAddresses[0].Address)
		services[service] = true
	}
	assert.Len(t, services, 5)
	assert.Contains(t, services, "a-b-0")
}

func TestEveryPortIsExposedBeforeThePodStarts(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("dns", "listener-class=external-unstable"))
	newPod := func(more ...corev1.ContainerPort) *corev1.Pod {
		pod := testcluster.Server("dns", testcluster.Claimed("dns"))
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "second", Image: "x", Ports: append([]corev1.ContainerPort{
			{ContainerPort: 53, Protocol: corev1.ProtocolUDP}, {ContainerPort: 53}, {Name: "web", ContainerPort: 8080},
		}, more...)})
		pod.Spec.InitContainers = []corev1.Container{
			{Name: "setup", Image: "x", Ports: []corev1.ContainerPort{{Name: "setup", ContainerPort: 1}}},
			{Name: "proxy", Image: "x", Ports: []corev1.ContainerPort{{Name: "proxy", ContainerPort: 15000}}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
		}
		mounts := pod.Spec.Containers[0].VolumeMounts
		pod.Spec.Containers[1].VolumeMounts, pod.Spec.InitContainers[0].VolumeMounts, pod.Spec.InitContainers[1].VolumeMounts = mounts, mounts, mounts
		return schedule(s, node, pod)
	}
	pod := newPod()
	first := start(s, pod).IngressAddresses[0].Ports
	assert.ElementsMatch(t, []string{"http", "web", "port-53", "port-53-udp", "proxy"}, slices.Collect(maps.Keys(first)))

	kill(s, pod)
	second := start(s, newPod(corev1.ContainerPort{Name: "added", ContainerPort: 9000})).IngressAddresses[0].Ports
	assert.Contains(t, second, "added")
	assert.Subset(t, second, first)
}

func TestBadClaimGetsAnEventThatNamesTheFix(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	with := func(claim *corev1.PersistentVolumeClaim, change func(*corev1.PersistentVolumeClaimSpec)) *corev1.PersistentVolumeClaim {
		change(&claim.Spec)
		return claim
	}
	for _, row := range []struct {
		claim        *corev1.PersistentVolumeClaim
		reason, word string
	}{
		{testcluster.Claim("both", internal, "listener-name=x"), v1alpha1.ReasonInvalidVolume, "keep the first"},
		{testcluster.Claim("neither"), v1alpha1.ReasonInvalidVolume, "set the first"},
		{testcluster.Claim("option", internal, "sameport=true"), v1alpha1.ReasonInvalidVolume, "no such option"},
		{testcluster.Claim("value", internal, "on-address-change=reboot"), v1alpha1.ReasonInvalidVolume, `"reboot" is not known; use Notify or Restart`},
		{testcluster.Claim("class", "listener-class=externl-stable"), v1alpha1.ReasonClassNotFound, `"externl-stable" does not exist; the cluster has`},
		{testcluster.Claim("name", "listener-name=absent"), v1alpha1.ReasonListenerNotFound, "create it"},
		{with(testcluster.Claim("block", internal), func(spec *corev1.PersistentVolumeClaimSpec) {
			spec.VolumeMode = new(corev1.PersistentVolumeBlock)
		}), v1alpha1.ReasonInvalidVolume, "without volumeMode"},
		{with(testcluster.Claim("clone", internal), func(spec *corev1.PersistentVolumeClaimSpec) {
			spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "x"}
		}), v1alpha1.ReasonInvalidVolume, "without dataSource"},
	} {
		s.Create(row.claim)
		schedule(s, node, testcluster.Server(row.claim.Name, testcluster.Claimed(row.claim.Name)))
		s.AwaitEvent("PersistentVolumeClaim/"+row.claim.Name, row.reason, row.word)
		s.AwaitEvent("Pod/"+row.claim.Name, row.reason, row.word)
	}

	// The same mistake twice is one Event, counted twice.
	setClass := func(class string) {
		testcluster.Edit(s, "class", func(c *corev1.PersistentVolumeClaim) { c.Annotations = testcluster.Options("listener-class=" + class) })
	}
	for _, class := range []string{"a b", "c d", "a b"} {
		setClass(class)
		s.AwaitPodListeners(testcluster.Get[corev1.Pod](s, "class"), v1alpha1.ReasonInvalidVolume, class)
	}
	s.Eventually(func(c *assert.CollectT) {
		events, err := s.Events("Pod/class", v1alpha1.ReasonInvalidVolume)
		require.NoError(c, err)
		assert.True(c, slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Count == 2 }))
	})
	setClass("cluster-internal")
	start(s, testcluster.Get[corev1.Pod](s, "class"))
}

func TestPodWithoutPortsIsToldSo(t *testing.T) {
	s := parallel(t)
	pod := testcluster.Server("web", testcluster.Inline(internal))
	pod.Spec.Containers[0].Ports = nil
	schedule(s, addNode(s, "a", "192.0.2.1"), pod)
	s.AwaitEvent("Pod/web", v1alpha1.ReasonInvalidPorts, "has no ports", "containerPort")
}

func TestPortNameThatIsAPathIsRefused(t *testing.T) {
	s := parallel(t)
	s.Listener("db", "className: cluster-internal, ports: [{name: ../x, port: 1}]")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-name=db")))
	assert.Empty(t, s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidPorts, `"../x" is not valid`).Spec.Listeners)
}

func TestPortOptions(t *testing.T) {
	s := alone(t) // Nothing else may take the fixed ports.
	node := addNode(s, "a", "192.0.2.1")
	newPod := func(name string, options ...string) *corev1.Pod {
		pod := testcluster.Server(name, testcluster.Inline(append(options, "listener-class= External-Unstable")...))
		pod.Spec.Containers[0].Ports = append(pod.Spec.Containers[0].Ports,
			corev1.ContainerPort{Name: "rpc", ContainerPort: 8020}, corev1.ContainerPort{Name: "metrics", ContainerPort: 8081})
		return schedule(s, node, inSet(pod))
	}
	entry := start(s, newPod("db-2", "ports=RPC, http,", "node-ports=rpc = 31003, http=31004+Ordinal,", "same-port=True"))
	assert.Equal(t, map[string]int32{"rpc": 31003, "http": 31006}, entry.IngressAddresses[0].Ports)
	assert.Equal(t, entry.IngressAddresses[0].Ports, entry.BindPorts)

	s.AwaitPodListeners(newPod("db-3", "ports=rcp"), v1alpha1.ReasonInvalidVolume, `"rcp"`, "http, rpc, metrics")
	s.AwaitPodListeners(newPod("db-4", "node-ports=rpc=31003"), v1alpha1.ReasonNodePortUnavailable, "31003")
	s.Kubectl("delete", "pod/db-4", "listener/db-4-listener", "--force")
	s.Kubectl("delete", "listener/db-4-listener", "--ignore-not-found")
}

func TestSamePortNeverMovesUnderARunningPod(t *testing.T) {
	s := parallel(t)
	class := s.Class("serviceType: NodePort")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("db", testcluster.Inline("listener-class="+class, "same-port=true")))
	port := start(s, pod).BindPorts["http"]
	check := func(c *assert.CollectT, o *corev1.Service) {
		assert.Equal(c, port, o.Spec.Ports[0].NodePort)
		assert.Equal(c, port, o.Spec.Ports[0].TargetPort.IntVal)
	}
	s.Delete(testcluster.Await(s, "db-listener", check))
	testcluster.Await(s, "db-listener", check)

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.ServiceType = v1alpha1.ServiceTypeClusterIP })
	s.AwaitListener("db-listener", v1alpha1.ReasonSamePortUnavailable, "running pods listen on")
	testcluster.Await(s, "db-listener", check)
}

func TestPodWithEightVolumes(t *testing.T) {
	s := parallel(t)
	pod := testcluster.Server("web", testcluster.Inline(internal))
	for i := range 7 {
		name := fmt.Sprint("more-", i)
		source := testcluster.Inline(internal)
		if i%2 == 0 {
			s.Create(testcluster.Claim(name, internal))
			source = testcluster.Claimed(name)
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	schedule(s, addNode(s, "a", "192.0.2.1"), pod)
	assert.Len(t, s.AwaitPodListeners(pod, v1alpha1.ReasonReady).Spec.Listeners, 8)
	assert.Len(t, testcluster.Get[corev1.Pod](s, "web").Labels, 1+8)
}

func TestHandMadeListenerIsNotTakenByAVolume(t *testing.T) {
	s := parallel(t)
	s.Listener("web-listener", "className: cluster-internal, ports: [{name: mine, port: 1}]")
	mine := s.AwaitListener("web-listener", v1alpha1.ReasonReady)
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal)))
	s.AwaitPodListeners(pod, v1alpha1.ReasonNameConflict, `Listener "web-listener"`, "listener-name")
	assert.Equal(t, mine, testcluster.Get[v1alpha1.Listener](s, "web-listener"))
}

// With no garbage collector here, the predecessor's Listener and Service stay until the controller removes them.
func TestSuccessorOfTheSameNameDoesNotWaitForGarbageCollection(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	first := schedule(s, node, testcluster.Server("web", testcluster.Inline(internal)))
	start(s, first)
	old := testcluster.Get[corev1.Service](s, "web-listener")
	kill(s, first)

	second := schedule(s, node, testcluster.Server("web", testcluster.Inline(internal)))
	start(s, second)
	assert.Equal(t, second.UID, testcluster.Get[v1alpha1.Listener](s, "web-listener").OwnerReferences[0].UID)
	assert.NotEqual(t, old.UID, testcluster.Get[corev1.Service](s, "web-listener").UID)
}
