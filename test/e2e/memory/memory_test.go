//go:build cluster

// Package memory has namespaces ask for far more files and member lists than their limits allow, and checks that neither
// component outgrows the memory that the chart gives it.
package memory

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// idleNodes is the number of Nodes without a kubelet. With them, a namespace can reach its limit, and not only that for one node.
const idleNodes = 10

func TestMain(m *testing.M) {
	testcluster.Must(testcluster.Install())
	m.Run()
}

func TestNamespacesPastTheirLimitsEndNeitherComponent(t *testing.T) {
	files, lists := space(t), space(t)
	for i := range idleNodes {
		files.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("idle-", i)}})
	}
	checkPeaks(files, "at rest")

	// Each volume has 60 KiB of text, which is about 250 KiB once filled. Three such volumes fit in a pod, and five do not.
	addGroup(files, 10, 1)
	list := len(endpoints(files.AwaitGroup("db", v1alpha1.ReasonReady)))
	file := "file.big=" + strings.Repeat("x", 50<<10) + strings.Repeat("${listener.endpoints.p0}", 200<<10/list)
	addReaders(files, "five", 60, 5, "node-1", file)
	addReaders(files, "three", 20, 3, "node-1", file)
	awaitAnswers(files, 80, "of the pod", "on this node")
	addReaders(files, "idle", 220, 3, "", file)
	awaitAnswers(files, 300, "of the namespace")
	checkPeaks(files, "with files on node-1")

	// The largest list that a group may have.
	addGroup(lists, 40, 100)
	addReaders(lists, "real", 15, 2, "node-2")
	awaitAnswers(lists, 15, "on this node")
	addReaders(lists, "idle", 100, 2, "")
	awaitAnswers(lists, 115, "of the namespace")
	checkPeaks(files, "with lists on node-2 too")

	system := files.In(testcluster.System)
	system.Kubectl("delete", "pods", "--all")
	require.NoError(t, testcluster.AwaitInstallation())
	bystander := space(t)
	for _, node := range []string{"node-1", "node-2"} {
		bystander.Create(testcluster.OnNode(node, testcluster.Server(node, testcluster.Inline("listener-class=external-unstable"))))
		bystander.Reach(node)
	}
	checkPeaks(files, "after a restart")
}

func space(t *testing.T) *testcluster.Space {
	t.Helper()
	s := testcluster.New(t)
	s.Patience, s.Pause = 6*time.Minute, 5*time.Second
	return s
}

func addGroup(s *testcluster.Space, members, ports int) {
	var specs []string
	for i := range ports {
		specs = append(specs, fmt.Sprintf("{name: p%d, port: %d}", i, 1000+i))
	}
	for i := range members {
		s.Listener(fmt.Sprint("db-", i), "className: cluster-internal, ports: ["+strings.Join(specs, ",")+"]")
	}
	s.Group("db", fmt.Sprint("selector: {}, minMembers: ", members))
	s.AwaitGroup("db", v1alpha1.ReasonReady)
}

func endpoints(g *v1alpha1.ListenerGroup) string {
	var all []string
	for _, m := range g.Status.Members {
		all = append(all, fmt.Sprint(m.Address, ":", m.Ports["p0"]))
	}
	return strings.Join(all, ",")
}

// addReaders puts pods on a node, or spreads them over the idle ones if node is empty.
func addReaders(s *testcluster.Space, name string, pods, volumes int, node string, options ...string) {
	source := testcluster.Inline(append(options, "listener-group=db")...)
	for i := range pods {
		pod := testcluster.Server(fmt.Sprint(name, "-", i), source)
		for v := 1; v < volumes; v++ {
			more := fmt.Sprint("more-", v)
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: more, VolumeSource: source})
			pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: more, MountPath: "/" + more})
		}
		pod.Spec.NodeName, pod.Spec.Tolerations = node, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		if node == "" {
			pod.Spec.NodeName = fmt.Sprint("idle-", i%idleNodes)
		}
		s.Create(pod)
	}
}

// awaitAnswers waits until each pod of a namespace has its files or is refused, and those on real nodes that have theirs
// run. Some must have them, and each of limits must have refused one.
func awaitAnswers(s *testcluster.Space, pods int, limits ...string) {
	var all v1alpha1.PodListenersList
	s.Eventually(func(c *assert.CollectT) {
		require.NoError(c, s.Client.List(s.T.Context(), &all, client.InNamespace(s.Name)))
		assert.Equal(c, pods, len(all.Items)) //nolint:testifylint // Len would print them all.
	})
	admitted, refusals := 0, ""
	for _, object := range all.Items {
		ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
		if ready.Reason == v1alpha1.ReasonVolumesTooLarge {
			refusals += ready.Message
			continue
		}
		require.Equal(s.T, v1alpha1.ReasonReady, ready.Reason, ready.Message)
		if admitted++; strings.HasPrefix(object.Labels[v1alpha1.LabelNode], "node-") {
			s.AwaitPod(object.OwnerReferences[0].Name)
		}
	}
	s.T.Logf("%d of %d pods have their files", admitted, pods)
	require.Positive(s.T, admitted)
	for _, limit := range limits {
		require.Contains(s.T, refusals, limit)
	}
}

// checkPeaks logs the most memory that each process has had resident, and checks that against its container's limit.
func checkPeaks(s *testcluster.Space, stage string) {
	var pods corev1.PodList
	require.NoError(s.T, s.Client.List(s.T.Context(), &pods, client.InNamespace(testcluster.System)))
	require.NotEmpty(s.T, pods.Items)
	for _, pod := range pods.Items {
		require.Zero(s.T, pod.Status.ContainerStatuses[0].RestartCount, "%s: %s has ended", stage, pod.Name)
		program := "controller"
		if strings.HasPrefix(pod.Name, "listener-csi-node") {
			program = "csi-node"
		}
		peaks := strings.Fields(s.Cluster("node", strings.TrimPrefix(pod.Spec.NodeName, "node-"), "sh", "-c",
			`for pid in $(pgrep --exact `+program+`); do awk '/^VmHWM/ {print $2}' "/proc/$pid/status"; done`))
		require.NotEmpty(s.T, peaks, pod.Name)
		limit := pod.Spec.Containers[0].Resources.Limits.Memory().Value()
		for _, peak := range peaks {
			kibibytes, err := strconv.ParseInt(peak, 10, 64)
			require.NoError(s.T, err)
			s.T.Logf("%s: %s on %s has had %d MiB of %d MiB", stage, program, pod.Spec.NodeName, kibibytes>>10, limit>>20)
			assert.Less(s.T, kibibytes<<10, limit)
		}
	}
}
