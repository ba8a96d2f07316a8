//go:build cluster

// Package takeover follows docs/install.md#take-over-from-stackable on a cluster that is in the state in which Stackable's operator leaves it.
package takeover

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestTakeoverWithKubectl(t *testing.T) {
	takeOver(t, release267, "5. Or install with kubectl", "kubectl")
}

func TestTakeoverWithHelm(t *testing.T) {
	takeOver(t, release267, "5. Install with Helm", "Helm")
}

func TestTakeoverFromAReleaseThatOwnsTheClasses(t *testing.T) {
	takeOver(t, release257, "5. Install with Helm", "Helm")
}

func takeOver(t *testing.T, old release, install, uninstall string) {
	t.Helper()
	s, docs := testcluster.New(t), testcluster.NewManual(t)
	docs.Uninstall()
	s.DeleteCRDs()
	stopStackable := old.install(s)
	require.ErrorContains(t, docs.Try("install.md", "With Helm"), "remove that first, as docs/install.md#take-over-from-stackable describes")

	// The administrator has changed one of the preset classes, and made another class.
	s.Kubectl("patch", "listenerclass", "external-stable", "--type=merge", "--patch", `{"spec": {"serviceAnnotations": {"example.com/from-class": "yes"}}}`)
	balanced := s.Class("{serviceType: LoadBalancer, serviceAnnotations: {example.com/from-class: 'yes', example.com/team: platform}}")
	t.Setenv("CLASS", balanced)
	volumes := []inherited{
		{pod: "pinned-0", claim: "listener-pinned-0", listener: "listener-pinned-0", serviceType: "NodePort", class: "external-stable", trafficPolicy: old.trafficPolicy, hasProxy: true},
		{pod: "joined", claim: "joined-listener", listener: "shared", serviceType: "LoadBalancer", class: balanced, byName: true, overridesTeam: true},
	}
	pinned, joined := testcluster.Persistent("pinned", 1, "listener-class="+volumes[0].class), testcluster.Server("joined", testcluster.Ephemeral("listener-name=shared"))
	for _, spec := range []*corev1.PodSpec{&pinned.Spec.Template.Spec, &joined.Spec} {
		spec.NodeSelector = map[string]string{corev1.LabelHostname: "node-1"}
		spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(1000))}
		spec.Containers[0].Command = []string{"sh", "-c", "hostname >/tmp/index.html; httpd -f -h /tmp -p 8080" + testcluster.UntilTerminated}
		spec.InitContainers = []corev1.Container{{
			Name: "sidecar", Image: "busybox:1", Command: []string{"sh", "-c", "sleep 9999" + testcluster.UntilTerminated}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
			Ports: []corev1.ContainerPort{{Name: "admin", ContainerPort: 9901}},
		}}
	}
	pinned.Spec.Template.Spec.Containers = append(pinned.Spec.Template.Spec.Containers, corev1.Container{
		Name: "proxy", Image: "busybox:1", Command: []string{"sh", "-c", "sleep 9999" + testcluster.UntilTerminated},
		Ports: []corev1.ContainerPort{{Name: "proxy", ContainerPort: 9090}},
	})
	s.Create(pinned, joined)
	var checks []func()
	for _, v := range volumes {
		v.provide(s)
	}
	for _, v := range volumes {
		stopAsking := s.KeepAsking(v.pod)
		stopReader := s.WatchFiles(v.pod)
		checks = append(checks, stopAsking, func() { stopReader() }, staysAsItIs(s, v))
		require.Equal(t, "directory\n", s.Exec(v.pod, "stat -c %F /listener/addresses"))
	}

	checks = append(checks, layerAnnotations(s))

	// The check fails, because listener-csi is not installed yet, and lists all the same what will be affected.
	report := docs.Try("install.md", "1. See what will be affected")
	require.ErrorContains(t, report, "take over from that")
	assert.Equal(t, []string{"Warning  listener " + s.Name + "/shared Closed", "Warning  pod " + s.Name + "/pinned-0 PortsLeftOut"},
		regexp.MustCompile(`(?m)^Warning .*`).FindAllString(report.Error(), -1), report)

	const eachClass = `jsonpath={range .items[*]}{.metadata.name} {.spec}{"\n"}{end}`
	classes := s.Kubectl("get", "listenerclasses", "-o", eachClass)
	docs.Follow("install.md", "2. Save the classes and the settings")
	stopStackable()
	docs.Follow("install.md", "3. Remove the old operator")
	docs.Follow("install.md", "4. Put the classes back")
	require.Equal(t, classes, s.Kubectl("get", "listenerclasses", "-o", eachClass))
	docs.Follow("install.md", "Keep an override that would be refused")
	docs.Follow("install.md", install)
	require.NoError(t, testcluster.AwaitInstallation())
	if old.pinsWithoutAsking {
		docs.Follow("install.md", "6. From 25.7 or older: keep pinning")
	}
	assert.True(t, testcluster.Get[v1alpha1.ListenerClass](s, "external-stable").Spec.PinnedNodePorts)
	for _, v := range volumes {
		s.AwaitOutput(v.pod, ". /listener/listener.env; echo $LISTENER_ENDPOINT_HTTP", s.Endpoint(v.pod))
		s.NoEvent("Pod/"+v.pod, "AddressChanged")
	}
	for _, check := range checks {
		check()
	}

	// What was inherited now gets updates, and loses a field that Stackable's manager applied.
	for _, v := range volumes {
		testcluster.Edit(s, v.class, func(c *v1alpha1.ListenerClass) {
			c.Spec.ServiceAnnotations, c.Spec.AdvertisedHost = nil, "db.example.com"
		})
		s.AwaitOutput(v.pod, "ls /listener/addresses/", "db.example.com")
		assert.NotContains(t, testcluster.Get[corev1.Service](s, v.listener).Annotations, "example.com/from-class")
	}

	pods := []*corev1.Pod{s.AwaitPod("pinned-0"), s.AwaitPod("joined")}
	s.Delete(pinned, joined, testcluster.Get[corev1.PersistentVolumeClaim](s, "listener-pinned-0"), testcluster.Get[v1alpha1.Listener](s, "shared"),
		testcluster.Get[v1alpha1.Listener](s, "layered"))
	s.AwaitNothingLeft(pods...)

	// The preset was passed on: a class that goes missing comes back as stable-nodes has it.
	s.Kubectl("delete", "listenerclass", "external-stable")
	assert.Equal(t, v1alpha1.ServiceTypeNodePort, testcluster.Get[v1alpha1.ListenerClass](s, "external-stable").Spec.ServiceType)

	docs.Follow("install.md", uninstall)
	testcluster.Get[v1alpha1.ListenerClass](s, balanced)
	docs.Follow("install.md", "For good")
}

// layerAnnotations writes a ClusterIP class and a Listener that set one annotation in all three places, as Stackable's own
// test of overrides does. It returns a check that listener-csi accepts them, and lets the Listener win.
func layerAnnotations(s *testcluster.Space) func() {
	class := s.Class(`{serviceType: ClusterIP, serviceAnnotations: {first: class, last: class},
		serviceOverrides: {metadata: {annotations: {second: override, last: override}}, spec: {sessionAffinity: ClientIP}}}`)
	s.Listener("layered", "className: "+class+", ports: [{name: http, port: 80}], objectOverrides: [{apiVersion: v1, kind: Service,"+
		" metadata: {name: layered, namespace: "+s.Name+", annotations: {last: listener}}, spec: {internalTrafficPolicy: Local}}]")
	return func() {
		s.AwaitListener("layered", v1alpha1.ReasonReady)
		service := testcluster.Get[corev1.Service](s, "layered")
		assert.Subset(s.T, service.Annotations, map[string]string{"first": "class", "second": "override", "last": "listener"})
		assert.Equal(s.T, corev1.ServiceAffinityClientIP, service.Spec.SessionAffinity)
		assert.Equal(s.T, new(corev1.ServiceInternalTrafficPolicyLocal), service.Spec.InternalTrafficPolicy)
	}
}

// staysAsItIs returns a check that listener-csi serves a volume with the Service and the addresses that it has now.
func staysAsItIs(s *testcluster.Space, v inherited) func() {
	service, listener := testcluster.Get[corev1.Service](s, v.listener), testcluster.Get[v1alpha1.Listener](s, v.listener)
	return func() {
		serviceNow, listenerNow := testcluster.Get[corev1.Service](s, v.listener), s.AwaitListener(v.listener, v1alpha1.ReasonReady)
		assert.Equal(s.T, service.UID, serviceNow.UID)
		assert.Equal(s.T, service.Spec, serviceNow.Spec)
		assert.Equal(s.T, service.Labels, serviceNow.Labels)
		assert.Subset(s.T, serviceNow.Annotations, service.Annotations)
		assert.Equal(s.T, listener.UID, listenerNow.UID)
		assert.Equal(s.T, listener.Labels, listenerNow.Labels)
		assert.Equal(s.T, listener.Status.IngressAddresses, listenerNow.Status.IngressAddresses)
	}
}
