//go:build cluster

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// The stories of this file have other actors in them: GitOps tools, backups, quotas and people.

// answersOf sends requests to an endpoint for a while, and returns who answered. None may fail.
func answersOf(s *testcluster.Space, endpoint string, window time.Duration) map[string]int {
	s.T.Helper()
	answers := map[string]int{}
	for start := time.Now(); time.Since(start) < window || len(answers) == 0; time.Sleep(50 * time.Millisecond) {
		answer, err := testcluster.Fetch(s.T.Context(), &http.Transport{}, "http://"+endpoint)
		require.NoError(s.T, err)
		answers[answer]++
	}
	return answers
}

// awaitGarbageCollector waits until it has seen every Listener, PodListeners and ConfigMap that exists now. It looks
// for new CRDs only every 30 seconds, and a foreground deletion skips the dependents that it has not seen.
func awaitGarbageCollector(s *testcluster.Space) {
	s.T.Helper()
	orphan := metav1.ObjectMeta{Name: "probe", OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "gone"}}}
	s.Create(
		&corev1.ConfigMap{ObjectMeta: *orphan.DeepCopy()},
		&v1alpha1.Listener{ObjectMeta: *orphan.DeepCopy()},
		&v1alpha1.PodListeners{ObjectMeta: *orphan.DeepCopy(), Spec: v1alpha1.PodListenersSpec{Listeners: map[string]v1alpha1.PodListener{}}},
	)
	testcluster.AwaitGone[v1alpha1.Listener](s, orphan.Name)
	testcluster.AwaitGone[v1alpha1.PodListeners](s, orphan.Name)
	testcluster.AwaitGone[corev1.ConfigMap](s, orphan.Name)
}

// prolongForegroundDeletion gives a pod a dependent that blocks its foreground deletion until release is called.
// Our own dependents do not block it, so the garbage collector could end the deletion before it has looked at them.
func prolongForegroundDeletion(s *testcluster.Space, pod *corev1.Pod) (release func()) {
	s.T.Helper()
	s.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: pod.Name, Finalizers: []string{"example.com/hold"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, BlockOwnerDeletion: new(true)}},
	}})
	return func() { testcluster.Edit(s, pod.Name, func(c *corev1.ConfigMap) { c.Finalizers = nil }) }
}

func TestForegroundDeletionLetsAPodDrain(t *testing.T) {
	s := story(t)
	// Each server ignores SIGTERM, and drains until the test ends it.
	draining := func(pod *corev1.Pod) *corev1.Pod {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(300))
		pod.Spec.Containers[0].Command = []string{"sh", "-c", "hostname >/tmp/index.html; httpd -h /tmp -p 8080; until [ -e /tmp/drained ]; do sleep 0.2; done"}
		return pod
	}
	s.Create(
		testcluster.StatefulSet(draining(testcluster.Server("inline", testcluster.Inline(nodePort))), 1),
		testcluster.StatefulSet(draining(testcluster.Server("ephemeral", testcluster.Ephemeral(balancer))), 1),
		testcluster.Claim("data", nodePort), draining(testcluster.Server("claimed", testcluster.Claimed("data"))),
	)
	endpoints := map[string]string{}
	var pods []*corev1.Pod
	var releases []func()
	for _, name := range []string{"inline-0", "ephemeral-0", "claimed"} {
		endpoints[name] = s.Reach(name)
		pod := s.AwaitPod(name)
		s.AwaitPodListeners(pod, v1alpha1.ReasonReady)
		pods = append(pods, pod)
		releases = append(releases, prolongForegroundDeletion(s, pod))
	}
	awaitGarbageCollector(s)

	volume := testcluster.Get[corev1.PersistentVolumeClaim](s, "data").Spec.VolumeName
	s.Kubectl("delete", "--cascade=foreground", "--wait=false", "sts/inline", "sts/ephemeral", "pv/"+volume, "pvc/data", "pod/claimed")
	for _, pod := range pods { // The garbage collector has been through the pod's dependents once its PodListeners is gone.
		testcluster.AwaitGone[v1alpha1.PodListeners](s, v1alpha1.PodListenersName(pod.UID))
	}
	for name, endpoint := range endpoints {
		assert.Contains(t, answersOf(s, endpoint, 2*time.Second), name)
		assert.Equal(t, endpoint, s.Endpoint(name))
	}
	for _, release := range releases {
		release()
	}
	for name := range endpoints {
		_, _ = s.TryKubectl("exec", name, "--", "touch", "/tmp/drained") // The container may end before kubectl has its answer.
	}
	s.AwaitNothingLeft(pods...)
}

func TestCopyOfAPodTakesNoneOfItsTraffic(t *testing.T) {
	s := story(t)
	s.Create(testcluster.Server("web", testcluster.Inline(balancer)))
	endpoint := s.Reach("web")
	copied := testcluster.Exported(s.AwaitPod("web"))
	copied.Name = "copy"
	s.Create(copied)
	assert.NotEqual(t, endpoint, s.Reach("copy"))
	assert.NotContains(t, answersOf(s, endpoint, 2*time.Second), "copy")
}

func TestDeploymentRollsItsPortToAnotherNumber(t *testing.T) {
	s := story(t)
	set := testcluster.StatefulSet(testcluster.Server("web", testcluster.Claimed("web")), 1)
	s.Create(testcluster.Claim("web", balancer), &appsv1.Deployment{
		ObjectMeta: set.ObjectMeta,
		Spec:       appsv1.DeploymentSpec{Selector: set.Spec.Selector, Template: set.Spec.Template},
	})
	podOn := func(port int32) string {
		var name string
		s.Eventually(func(c *assert.CollectT) {
			names, err := s.TryKubectl("get", "pods", "-o", fmt.Sprintf(`jsonpath={.items[?(@.spec.containers[0].ports[0].containerPort==%d)].metadata.name}`, port))
			require.NoError(c, err)
			require.NotEmpty(c, names)
			name = names
		})
		return name
	}
	old := podOn(8080)
	oldEndpoint := s.Reach(old)

	testcluster.Edit(s, "web", func(d *appsv1.Deployment) {
		server := &d.Spec.Template.Spec.Containers[0]
		server.Ports[0].ContainerPort = 9090
		// The old pod stays until the test lets the new one get ready.
		server.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"test", "-e", "/tmp/go-on"}}}}
	})
	next := podOn(9090)
	s.AwaitOutput(next, "cat /listener/default-address/ports/http", "9090")
	endpoint := s.Endpoint(next)
	s.AwaitAnswer(endpoint, next)
	answersOf(s, endpoint, time.Second)
	answersOf(s, oldEndpoint, time.Second)

	s.Exec(next, "touch /tmp/go-on")
	testcluster.Await(s, "web", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Equal(c, "http=9090", l.Status.PortSummary) })
	assert.Equal(t, endpoint, s.Reach(next))
	s.NoEvent("Pod/"+next, "AddressChanged")
}

func TestOrphanedServiceIsAdoptedAgain(t *testing.T) {
	s := story(t)
	awaitGarbageCollector(s)
	s.Create(testcluster.Server("web", testcluster.Ephemeral(nodePort)))
	endpoint, service := s.Reach("web"), testcluster.Get[corev1.Service](s, "web-listener")
	// If the Listener is made again between two of kubectl's looks, kubectl would wait for the new one to go.
	s.Kubectl("delete", "listener/web-listener", "--cascade=orphan", "--wait=false")
	testcluster.Await(s, "web-listener", func(c *assert.CollectT, o *corev1.Service) {
		assert.Equal(c, service.UID, o.UID)
		assert.Len(c, o.OwnerReferences, 1)
		assert.NotEqual(c, service.OwnerReferences, o.OwnerReferences)
	})
	assert.Equal(t, endpoint, s.Reach("web"))
}

func TestNamespaceComesBackFromABackup(t *testing.T) {
	s := story(t)
	pinned := "listener-class=" + s.Class("{serviceType: NodePort, pinnedNodePorts: true}")
	s.Create(testcluster.Persistent("db", 1, pinned, "node-ports=http=30035"), testcluster.OnNode("node-2", testcluster.Server("web", testcluster.Inline(balancer))))
	endpoint, pods := s.Reach("db-0"), []*corev1.Pod{s.AwaitPod("db-0"), s.AwaitPod("web")}
	var backup [][]client.Object
	for _, kind := range []client.ObjectList{&v1alpha1.ListenerList{}, &corev1.ServiceList{}, &v1alpha1.PodListenersList{}, &corev1.PersistentVolumeClaimList{}, &appsv1.StatefulSetList{}} {
		backup = append(backup, s.BackUp(kind))
	}
	backup = append(backup, []client.Object{testcluster.Exported(pods[1])})
	s.Kubectl("delete", "sts,pods,pvc", "--all")
	s.AwaitNothingLeft(pods...)

	for _, objects := range backup {
		for _, object := range objects {
			if service, ok := object.(*corev1.Service); ok && service.Spec.Type == corev1.ServiceTypeLoadBalancer {
				service.Spec.Ports[0].NodePort = 0 // Another story may have taken it.
			}
		}
		s.Create(objects...)
	}
	assert.Equal(t, endpoint, s.Reach("db-0"))
	s.Reach("web")
	for _, service := range backup[1] {
		assert.Equal(t, service.GetUID(), testcluster.Get[corev1.Service](s, service.GetName()).UID)
	}

	// What has been adopted goes with its volume again.
	pods = []*corev1.Pod{s.AwaitPod("db-0"), s.AwaitPod("web")}
	s.Kubectl("delete", "sts,pods,pvc", "--all")
	s.AwaitNothingLeft(pods...)
}

func TestQuotaOnPodListenersIsExplainedOnThePod(t *testing.T) {
	s := story(t)
	s.Apply("---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {count/podlisteners.listeners.stackable.tech: 0}}}")
	testcluster.Await(s, "few", func(c *assert.CollectT, q *corev1.ResourceQuota) { assert.NotEmpty(c, q.Status.Used) })
	s.Create(testcluster.Server("web", testcluster.Inline(nodePort)))
	s.AwaitEvent("Pod/web", v1alpha1.ReasonWriteRefused, "exceeded quota: few", "raise that ResourceQuota")
	why, _ := testcluster.Run("", "kubectl", "listener", "why", "-n", s.Name, "web") // It exits with 1, having found a cause.
	assert.Regexp(t, `Cause: .*exceeded quota: few`, why)

	s.Kubectl("delete", "resourcequota/few")
	s.Reach("web")
}

func TestFinishedJobFreesItsFixedNodePort(t *testing.T) {
	s := story(t)
	const fixed = "node-ports=http=30045"
	for name, volume := range map[string]corev1.VolumeSource{"inline": testcluster.Inline(nodePort, fixed), "ephemeral": testcluster.Ephemeral(nodePort, fixed)} {
		spec := testcluster.Server(name, volume).Spec
		spec.RestartPolicy, spec.Containers[0].Command = corev1.RestartPolicyNever, []string{"grep", "30045", "/listener/default-address/ports/http"}
		s.Create(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}}})
	}
	s.Kubectl("wait", "--for=condition=Complete", "--timeout=90s", "job/inline", "job/ephemeral")
	s.Eventually(func(c *assert.CollectT) {
		left, err := s.TryKubectl("get", "listeners,services", "-o", "name")
		require.NoError(c, err)
		assert.Empty(c, left)
	})
	assert.Len(t, strings.Fields(s.Kubectl("get", "pods", "-o", "name")), 2)
}

func TestUDPAddedToATCPPortAnswersOnTheSameNodePort(t *testing.T) {
	s := story(t)
	const head = "className: external-unstable, ports: [{name: http, port: 8080}, {name: tcp, port: 7}"
	s.Listener("sip", head+"]")
	s.Create(withEcho(testcluster.Server("sip", testcluster.Inline("listener-name=sip"))))
	endpoint := s.Reach("sip")
	host, _, _ := net.SplitHostPort(endpoint)
	port := s.Exec("sip", "cat /listener/default-address/ports/tcp")

	s.Listener("sip", head+", {name: udp, port: 7, protocol: UDP}]")
	s.AwaitOutput("sip", "cat /listener/default-address/ports/udp", port)
	awaitEcho(s, "udp", net.JoinHostPort(host, port))
	assert.Equal(t, endpoint, s.Reach("sip"))
}
