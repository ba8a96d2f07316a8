//go:build cluster

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// BenchmarkGroup times one member's new address on its way into the files of all 50 members. The baseline is a client that
// writes the same list into 50 PodListeners that no node reads, one after another. Besides those writes, our change passes
// through the member's Service and Listener, waits 100 ms in the group for further changes, and ends in the files of 50 members
// in each of 50 volumes.
func BenchmarkGroup(b *testing.B) {
	s, n := onRealNodes(b), shrunk(50)
	class := "listener-class=" + s.Class(testcluster.ManualBalancer)
	s.Group("all", fmt.Sprintf("selector: {matchLabels: {app: member}}, minMembers: %d", n))
	pods := createAll(s, n, func(i int) *corev1.Pod {
		pod := newPod(fmt.Sprint("member-", i), ours.inline(class, "listener-group=all"))
		pod.Labels["app"] = "member"
		return pod
	})
	for i, pod := range pods {
		s.SetBalancer(pod.Name+"-listener", fmt.Sprint("198.18.64.", 128+i))
	}
	var files []string
	for _, pod := range pods {
		files = append(files, filepath.Join(testcluster.VolumeDirs(s.AwaitPod(pod.Name))[0], "members/member-0-listener/address"))
	}
	model := s.AwaitPodListeners(pods[0], v1alpha1.ReasonReady)
	copies := createAll(s, n, func(i int) *v1alpha1.PodListeners {
		return &v1alpha1.PodListeners{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("copy-", i)}, Spec: *model.Spec.DeepCopy(), Status: *model.Status.DeepCopy()}
	})

	figures := report.Figures{}
	for round := range shrunk(21) {
		ip := fmt.Sprint("198.18.64.", 200+round)
		time.Sleep(2 * time.Second) // The node plugin removes the replaced files after one.
		start := time.Now()
		require.NoError(b, setAddress(s, "member-0-listener", ip))
		for _, file := range files {
			poll(s, 5*time.Millisecond, file, func() bool {
				address, _ := os.ReadFile(file)
				return strings.TrimSpace(string(address)) == ip
			})
		}
		figures.Add("group/files", time.Since(start).Seconds())

		current := s.AwaitPodListeners(pods[0], v1alpha1.ReasonReady)
		time.Sleep(2 * time.Second)
		start = time.Now()
		for _, object := range copies {
			object.Spec = *current.Spec.DeepCopy()
			require.NoError(b, s.Client.Update(b.Context(), object))
		}
		figures.Add("group/writes", time.Since(start).Seconds())
	}
	record(b, figures)
	for _, kind := range []client.Object{&corev1.Pod{}, &v1alpha1.ListenerGroup{}, &v1alpha1.PodListeners{}} {
		require.NoError(b, s.Client.DeleteAllOf(b.Context(), kind, client.InNamespace(s.Name)))
	}
	empty(s)
}
