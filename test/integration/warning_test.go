//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// awaitWhy waits until "kubectl listener why" says each of words. It finds no driver here, and so always exits with 1.
func awaitWhy(s *testcluster.Space, pod string, words ...string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		out, _ := testcluster.Run("", testcluster.Path("bin/kubectl-listener"), "why", "-n", s.Name, pod)
		for _, word := range words {
			assert.Contains(c, out, word)
		}
	})
}

func TestPodThatGetsNoTrafficOrAnothersIsTold(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Listener("db", "className: cluster-internal, extraPodSelectorLabels: {role: primary}, "+httpPort)
	start(s, schedule(s, node, testcluster.Server("standby", testcluster.Inline("listener-name=db"))))
	s.AwaitEvent("Pod/standby", v1alpha1.ReasonPodNotSelected, "role=primary")
	awaitWhy(s, "standby", "Cause: the pod gets no traffic", "role=primary")

	s.Create(testcluster.Claim("data", internal))
	for _, name := range []string{"owner", "second-owner"} {
		start(s, schedule(s, node, testcluster.Server(name, testcluster.Claimed("data"))))
	}
	assert.Empty(t, s.AwaitListener("data", v1alpha1.ReasonReady).Status.Warnings)
	start(s, schedule(s, node, testcluster.Server("guest", testcluster.Inline("listener-name=data"))))
	for _, object := range []string{"Pod/guest", "Pod/owner", "Listener/data"} {
		s.AwaitEvent(object, v1alpha1.ReasonListenerShared, `pod "guest" has joined`)
	}
	awaitWhy(s, "guest", `Cause: pod "guest" has joined`)
	awaitWhy(s, "owner", `Warning (listener/data): pod "guest" has joined`)
}

func TestIgnoredSettingIsNamedAndThePodStarts(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	with := func(key string) corev1.VolumeSource {
		volume := testcluster.Inline(internal)
		volume.CSI.VolumeAttributes[key] = "true"
		return volume
	}
	ofClass := func(spec string) corev1.VolumeSource { return testcluster.Inline("listener-class=" + s.Class(spec)) }
	s.Create(testcluster.Claim("edited", internal))
	for _, row := range []struct {
		pod    string
		volume corev1.VolumeSource
		words  string
	}{
		{"bare", with("same-port"), "write listeners.stackable.tech/same-port"},
		{"singular", with("listener.stackable.tech/same-port"), `"listener.stackable.tech/same-port" is ignored`},
		{"variable", ofClass(`{serviceType: ClusterIP, serviceOverrides: {metadata: {annotations: {seat: "db-{ordinal}"}}}}`), "{ordinal} in serviceOverrides"},
		{"name", ofClass("{serviceType: ClusterIP, preferredAddressType: IP, serviceOverrides: {spec: {clusterIP: None}}}"), "preferredAddressType: IP"},
		{"port", ofClass("{serviceType: ClusterIP, advertisedPorts: {htpp: 443}}"), `names the port "htpp", and the Listener has http`},
		{"edited", testcluster.Claimed("edited"), `asks for listener-class "external-unstable"`},
	} {
		start(s, schedule(s, node, testcluster.Server(row.pod, row.volume)))
		if row.pod == "edited" {
			s.Kubectl("annotate", "pvc/edited", "--overwrite", v1alpha1.OptionListenerClass+"=external-unstable")
			s.AwaitEvent("PersistentVolumeClaim/edited", v1alpha1.ReasonSettingIgnored, row.words)
		}
		s.AwaitEvent("Pod/"+row.pod, v1alpha1.ReasonSettingIgnored, row.words)
		awaitWhy(s, row.pod, row.words)
	}
}

func TestListenersWithOneEndpointNameEachOther(t *testing.T) {
	s := parallel(t)
	head := "className: " + s.Class("{serviceType: ClusterIP, advertisedHost: twice.example.com}") + ", "
	s.Listener("a", head+httpPort)
	s.Listener("udp", head+"ports: [{name: http, port: 8080, protocol: UDP}]")
	s.AwaitListener("a", v1alpha1.ReasonReady)
	s.AwaitListener("udp", v1alpha1.ReasonReady)
	s.Listener("b", head+"ports: [{name: web, port: 8080}]")
	s.AwaitEvent("Listener/a", v1alpha1.ReasonEndpointConflict, `Listener "b"`, "twice.example.com:8080/TCP")
	s.AwaitEvent("Listener/b", v1alpha1.ReasonEndpointConflict, `Listener "a"`)
	s.NoEvent("Listener/udp", v1alpha1.ReasonEndpointConflict)

	s.Kubectl("delete", "listener/b")
	testcluster.Await(s, "a", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Empty(c, l.Status.Warnings) })
}
