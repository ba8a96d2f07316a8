//go:build cluster

package plugin

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const admin = "--as="

// awaitCause waits until `why` blames a link, given as "State Kind Reason", with words in its message or fix.
func awaitCause(s *testcluster.Space, user, pod, want string, words ...string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		r := run(c, command(s, "why", user, pod, "-o", "json"))
		require.Equal(c, 1, r.code, "%s%s", r.stdout, r.stderr)
		var d struct {
			Cause struct{ State, Kind, Reason, Message, Fix string }
		}
		require.NoError(c, json.Unmarshal([]byte(r.stdout), &d))
		require.Equal(c, want, d.Cause.State+" "+d.Cause.Kind+" "+d.Cause.Reason, r.stdout)
		for _, word := range words {
			assert.Contains(c, d.Cause.Message+"\n"+d.Cause.Fix, word)
		}
	})
}

// awaitRecovery waits until the very pod that was stuck answers, and `why` finds nothing wrong.
func awaitRecovery(s *testcluster.Space, pod *corev1.Pod) {
	s.T.Helper()
	s.Reach(pod.Name)
	assert.Equal(s.T, pod.UID, s.AwaitPod(pod.Name).UID)
	awaitNothingAmiss(s, pod.Name)
}

func awaitNothingAmiss(s *testcluster.Space, pod string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		r := run(c, command(s, "why", "pod/"+pod))
		assert.Zero(c, r.code, r.stderr)
		assert.Contains(c, r.stdout, "No link is broken.")
	})
}

func TestWhyMistypedClass(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	pod, user := testcluster.Server("web", testcluster.Ephemeral("listener-class=externl-unstable")), viewer(s)
	s.Create(pod)
	for _, as := range []string{admin, user} {
		awaitCause(s, as, "web", "Broken ListenerClass ClassNotFound", `"externl-unstable" does not exist`, "external-unstable", "kubectl annotate pvc -n "+s.Name+" web-listener")
	}
	assert.Regexp(t, `(?s)\n> +Broken +listenerclass/externl-unstable +ClassNotFound\n.*\nCause: .*\nFix: `, run(t, command(s, "why", "web")).stdout)

	s.Kubectl("annotate", "pvc", "web-listener", "--overwrite", v1alpha1.OptionListenerClass+"=external-unstable")
	awaitRecovery(s, pod)
	r := run(t, command(s, "why", "web", user))
	assert.Zero(t, r.code)
	assert.Regexp(t, `(?s)Unknown +pv/.*OK +service/.*Unknown +controller.*Unknown +driver.*No link that could be read is broken`, r.stdout)
}

// This suite's cluster lacks the policy, and on the oldest Kubernetes its API too.
func TestWhyAnnotationWithoutThePolicy(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Create(testcluster.Annotated("web", "external-unstable", "tls=true", "launcher=true"))
	s.AwaitEvent("Pod/web", v1alpha1.ReasonNotInjected, "lacks the MutatingAdmissionPolicy", "docs/install.md#injection")
	awaitCause(s, viewer(s), "web", "Broken Pod NotInjected", "lacks the MutatingAdmissionPolicy", "docs/install.md#injection")
	assert.NotContains(t, run(t, command(s, "why", "web")).stdout, "Warning", "the options are not blamed too")

	own := testcluster.Server("own", testcluster.Ephemeral("listener-class=cluster-internal"))
	own.Annotations = map[string]string{v1alpha1.AnnotationInject: "external-unstable"}
	s.Create(own)
	s.AwaitEvent("Pod/own", v1alpha1.ReasonSettingIgnored, "not of that class")
	awaitWarning(s, admin, "own", "SettingIgnored", "not of that class")
}

func TestWhyMissingListener(t *testing.T) {
	t.Parallel()
	for form, volume := range map[string]func(...string) corev1.VolumeSource{"inline": testcluster.Inline, "claim": testcluster.Ephemeral} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			s := testcluster.New(t)
			pod := testcluster.Server("web", volume("listener-name=front"))
			s.Create(pod)
			awaitCause(s, viewer(s), "web", "Broken Listener ListenerNotFound", `"front" does not exist`, "create it")
			s.Listener("front", "className: external-unstable, ports: [{name: http, port: 8080}]")
			awaitRecovery(s, pod)
		})
	}
}

func TestWhyPendingLoadBalancer(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	pod := testcluster.Server("web", testcluster.Inline("listener-class="+s.Class(testcluster.ManualBalancer)))
	s.Create(pod)
	for _, as := range []string{admin, viewer(s)} {
		awaitCause(s, as, "web", "Waiting Service WaitingForLoadBalancer", "advertisedHost")
	}
	s.SetBalancer("web-listener", "198.18.64.130")
	awaitRecovery(s, pod)

	s.SetBalancer("web-listener", "198.18.64.131")
	awaitCause(s, admin, "web", "Broken PodListeners AddressChanged", "started with 198.18.64.130", "now holds 198.18.64.131")
}

// awaitWarning waits until `why` has a warning with a reason, and with words in its message or fix.
func awaitWarning(s *testcluster.Space, user, pod, reason string, words ...string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		r := run(c, command(s, "why", user, pod, "-o", "json"))
		var d struct {
			Warnings []struct{ Reason, Message, Fix string }
		}
		require.NoError(c, json.Unmarshal([]byte(r.stdout), &d), r.stderr)
		var found string
		for _, warning := range d.Warnings {
			if warning.Reason == reason {
				found += warning.Message + "\n" + warning.Fix + "\n"
			}
		}
		require.NotEmpty(c, found, r.stdout)
		for _, word := range words {
			assert.Contains(c, found, word)
		}
	})
}

func TestWhyNameThatLeadsElsewhere(t *testing.T) {
	t.Parallel()
	for way, c := range map[string]struct{ fields, wrong, right string }{
		"own":    {"", "198.18.64.150", "198.18.64.151"},
		"shared": {", sharedLoadBalancer: {firstPort: 20000, lastPort: 20009}", "198.18.64.152", "198.18.64.153"},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s := testcluster.New(t)
			class := s.Class(`{serviceType: LoadBalancer, loadBalancerClass: example.com/manual, advertisedHost: "{namespace}.example.com"` + c.fields + "}")
			name, balancer := s.Name+".example.com", "web-listener"
			if way == "shared" {
				balancer = class + "-shared-1"
			}
			s.Create(testcluster.Server("web", testcluster.Inline("listener-class="+class)))
			s.SetBalancer(balancer, c.wrong)
			s.AwaitPod("web")
			awaitNothingAmiss(s, "web") // The name does not resolve yet.

			hosts, err := os.OpenFile(filepath.Join(os.Getenv("CLUSTER_DIR"), "hosts"), os.O_APPEND|os.O_WRONLY, 0)
			require.NoError(t, err)
			defer hosts.Close()
			_, err = fmt.Fprintln(hosts, c.right, name)
			require.NoError(t, err)
			for _, as := range []string{admin, viewer(s)} {
				awaitWarning(s, as, "web", "NameLeadsElsewhere", name+" resolves to "+c.right, balancer+`" is at `+c.wrong)
			}
			s.SetBalancer(balancer, c.right)
			awaitNothingAmiss(s, "web")
		})
	}
}

func TestWhyMistakesInPodsThatHaveTheirAddress(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Listener("front", "className: external-unstable, ports: [{name: http, port: 80}]")
	launched := testcluster.Server("launched", testcluster.Inline(nodePortClass, "launcher=true"))
	launched.Spec.RestartPolicy, launched.Spec.Containers[0].Command = corev1.RestartPolicyNever, []string{"/listener/run", "echo", "${listener.port.htpp}"}
	bare := testcluster.OnNode("nowhere", testcluster.Server("bare", corev1.VolumeSource{}))
	testcluster.Override(&bare.ObjectMeta, nodePortClass)
	set := testcluster.Persistent("db", 1, nodePortClass)
	set.Spec.Template.Spec.Containers = append(set.Spec.Template.Spec.Containers, corev1.Container{
		Name: "agent", Image: "busybox:1", Command: []string{"sh", "-c", "sleep 9999" + testcluster.UntilTerminated},
		Ports: []corev1.ContainerPort{{Name: "agent", ContainerPort: 8200}},
	})
	s.Create(testcluster.Server("misfit", testcluster.Inline("listener-name=front")), launched, bare, set)
	s.AwaitPod("db-0")
	s.Kubectl("debug", "db-0", "--copy-to=db-debug", "--set-image=*=busybox:1", "--profile=general")

	for _, as := range []string{admin, viewer(s)} {
		awaitCause(s, as, "misfit", "Broken Listener PortMismatch", `"http" as 8080`, "to port 80")
		awaitCause(s, as, "launched", "Broken Pod LauncherFailed", "125", "htpp")
		awaitWarning(s, as, "bare", "SettingIgnored", "has no listener volume")
		awaitWarning(s, as, "db-0", "PortsLeftOut", "8200")
		awaitCause(s, as, "db-debug", "Broken Listener PodNotSelected", `only to pod "db-0"`)
	}
}

func TestWhyClosedListener(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	class := s.Class("{serviceType: ClusterIP, allowOverrides: Any}")
	s.Listener("front", "className: "+class+", ports: [{name: http, port: 8080}], objectOverrides: [{apiVersion: v1, kind: Service, spec: {type: LoadBalancer}}]")
	s.Create(testcluster.Server("web", testcluster.Inline("listener-name=front")))
	s.AwaitPod("web")
	s.AwaitListener("front", v1alpha1.ReasonReady)
	assert.Regexp(t, " LoadBalancer +"+class, run(t, command(s, "endpoints", "-o", "wide")).stdout)

	s.Kubectl("patch", "listenerclass", class, "--type=merge", "--patch", `{"spec": {"allowOverrides": null}}`)
	for _, as := range []string{admin, viewer(s)} {
		awaitCause(s, as, "web", "Broken Listener InvalidOverrides", "is closed", "may not change spec.type", "allowOverrides: Any")
	}
	s.Kubectl("patch", "listenerclass", class, "--type=merge", "--patch", `{"spec": {"allowOverrides": "Any"}}`)
	awaitNothingAmiss(s, "web")
}

func TestWhyForeignService(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Kubectl("create", "service", "clusterip", "web-listener", "--tcp=80")
	pod := testcluster.Server("web", testcluster.Inline(nodePortClass))
	s.Create(pod)
	awaitCause(s, admin, "web", "Broken Service NameConflict", `Service "web-listener"`, "delete it")
	s.Kubectl("delete", "service", "web-listener")
	awaitRecovery(s, pod)
}

func TestWhyNodePortTaken(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Kubectl("create", "service", "nodeport", "other", "--tcp=80", "--node-port=30011")
	pod := testcluster.Server("web", testcluster.Inline(nodePortClass, "node-ports=http=30011"))
	s.Create(pod)
	awaitCause(s, admin, "web", "Broken Service NodePortUnavailable", "30011", "free it")
	s.Kubectl("delete", "service", "other")
	awaitRecovery(s, pod)
}

func TestWhyRoute(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Create(testcluster.Server("web", testcluster.Inline("listener-class="+s.Class("{serviceType: OpenShiftRoute}"))))
	awaitCause(s, admin, "web", "Broken Route APINotInstalled", "use another class")
}

func TestWhyOtherPods(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	s.Create(testcluster.OnNode("nowhere", testcluster.Server("plain", corev1.VolumeSource{})),
		testcluster.OnNode("nowhere", testcluster.Server("picky", testcluster.Ephemeral(nodePortClass))))
	awaitCause(s, admin, "picky", "Waiting Pod NotScheduled", "node affinity/selector")

	plain := run(t, command(s, "why", "plain"))
	assert.Zero(t, plain.code)
	assert.Contains(t, plain.stdout, "has no listener volume")

	absent := run(t, command(s, "why", "absent"))
	assert.Equal(t, 2, absent.code)
	assert.Contains(t, absent.stderr, `pod "absent" does not exist in namespace "`+s.Name)
}

// The tests below break the installation, and so run one at a time, before the parallel ones.

func TestWhyNoDriverOnTheNode(t *testing.T) {
	s := testcluster.New(t)
	confine := func(selector map[string]string) {
		testcluster.Edit(s.In(testcluster.System), "listener-csi-node", func(d *appsv1.DaemonSet) { d.Spec.Template.Spec.NodeSelector = selector })
	}
	usual := testcluster.Get[appsv1.DaemonSet](s.In(testcluster.System), "listener-csi-node").Spec.Template.Spec.NodeSelector
	confine(map[string]string{corev1.LabelHostname: "nowhere"})
	s.In(testcluster.System).Kubectl("wait", "--for=delete", "pod", "-l", "app.kubernetes.io/component=node", "--timeout=90s")

	pod := testcluster.OnNode("node-2", testcluster.Server("web", testcluster.Inline(nodePortClass)))
	s.Create(pod)
	awaitCause(s, admin, "web", "Broken Driver DriverNotRunning", "no pod on node node-2", "nodeSelector")
	awaitCause(s, viewer(s), "web", "Broken Driver DriverNotRegistered", "node-2")

	confine(usual)
	awaitRecovery(s, pod)
	require.NoError(t, testcluster.AwaitInstallation())
}

func TestWhyNoController(t *testing.T) {
	s := testcluster.New(t)
	user := viewer(s)
	s.Kubectl("create", "service", "clusterip", "stale-listener", "--tcp=80")
	stale := testcluster.Server("stale", testcluster.Inline(nodePortClass))
	s.Create(stale)
	s.AwaitListener("stale-listener", v1alpha1.ReasonNameConflict)

	s.StopControllers()
	s.Kubectl("delete", "service", "stale-listener")
	fresh := testcluster.Server("fresh", testcluster.Ephemeral(nodePortClass))
	s.Create(fresh, testcluster.Server("typo", testcluster.Inline("listener-class=externl")))
	for _, pod := range []string{"fresh", "stale"} {
		awaitCause(s, admin, pod, "Broken Controller ControllerNotRunning", "kubectl scale")
	}
	awaitCause(s, admin, "typo", "Broken ListenerClass ClassNotFound")
	awaitCause(s, user, "fresh", "Waiting Listener NotReconciled", "Deployment listener-controller")
	awaitCause(s, user, "stale", "Waiting Service NotReconciled", "Deployment listener-controller")

	s.StartControllers()
	awaitRecovery(s, fresh)
	awaitRecovery(s, stale)
}

func TestWhyPinnedNodeGone(t *testing.T) {
	s := testcluster.New(t)
	first := testcluster.OnNode("node-2", testcluster.Server("first", testcluster.Claimed("web")))
	s.Create(testcluster.Claim("web", "listener-class="+s.Class("{serviceType: NodePort, pinnedNodePorts: true}")), first)
	s.AwaitPod("first")
	s.Delete(first)
	testcluster.AwaitGone[corev1.Pod](s, "first")

	s.Cluster("stop", "kubelet", "2")
	s.Kubectl("delete", "node", "node-2")
	pod := testcluster.Server("second", testcluster.Claimed("web"))
	s.Create(pod)
	for _, as := range []string{admin, viewer(s)} {
		awaitCause(s, as, "second", "Broken PersistentVolume PinnedNodeGone", `Node "node-2"`, "bring the Node back", "releasePinAfter")
	}

	s.Cluster("start", "kubelet", "2")
	awaitRecovery(s, pod)
}

func TestWhySharedLoadBalancer(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	class := s.Class("{serviceType: LoadBalancer, loadBalancerClass: example.com/manual, sharedLoadBalancer: {firstPort: 20001, lastPort: 20000}}")
	pod, user, balancer := testcluster.Server("web", testcluster.Inline("listener-class="+class)), viewer(s), class+"-shared-1"
	s.Create(pod)
	for _, as := range []string{admin, user} {
		awaitCause(s, as, "web", "Broken ListenerClass SharedPortUnavailable", "backwards", "swap the two")
	}
	s.Kubectl("patch", "listenerclass", class, "--type=merge", "--patch", `{"spec": {"sharedLoadBalancer": {"lastPort": 20009}}}`)
	for _, as := range []string{admin, user} {
		awaitCause(s, as, "web", "Waiting Service WaitingForLoadBalancer", balancer)
	}
	s.SetBalancer(balancer, "198.18.64.240")
	awaitRecovery(s, pod)
	assert.Regexp(t, "endpointslice/"+balancer+`\S+ +leads tcp-20001 to the pod`, run(t, command(s, "why", user, "web")).stdout)
	assert.Contains(t, run(t, command(s, "endpoints")).stdout, "http://198.18.64.240:20001")
}
