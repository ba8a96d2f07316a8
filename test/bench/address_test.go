//go:build cluster

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// BenchmarkAddress times a load balancer's new address on its way into a running pod's file, and the same write
// to another Service on its way to a watcher. Ours takes three such writes, one after another and each through a watch:
// the Service's, the Listener's status and the PodListeners. Then the files are written.
func BenchmarkAddress(b *testing.B) {
	s := onRealNodes(b)
	s.Create(newPod("server", ours.inline("listener-class="+s.Class(testcluster.ManualBalancer))), newService("other", corev1.ServiceTypeLoadBalancer))
	s.SetBalancer("server-listener", "198.18.64.254")
	pod := s.AwaitPod("server")
	volume := nodeDir(pod.Spec.NodeName, "lib/kubelet/pods", string(pod.UID), "volumes/kubernetes.io~csi/listener/mount")
	files, err := fsnotify.NewWatcher()
	require.NoError(b, err)
	defer files.Close()
	require.NoError(b, files.Add(volume))
	services := newWatcher(s, &corev1.Service{}, &corev1.ServiceList{})

	// arrival returns when the write has arrived. It runs while the write's response is still on its way.
	timeWrite := func(service, ip string, arrival func() time.Time) float64 {
		time.Sleep(40 * time.Millisecond) // for the writes that follow from the last one
		written, start := make(chan error, 1), time.Now()
		go func() { written <- setAddress(s, service, ip) }()
		took := arrival().Sub(start)
		require.NoError(b, <-written)
		return took.Seconds()
	}
	figures := report.Figures{}
	for i := range shrunk(200) {
		ip := fmt.Sprint("198.18.64.", 128+i%100)
		figures.Add("address/file", timeWrite("server-listener", ip, func() time.Time { return awaitFile(b, files, volume, ip) }))
		figures.Add("address/watch", timeWrite("other", ip, func() time.Time {
			return services.next(func(o *corev1.Service) bool {
				return o.Name == "other" && len(o.Status.LoadBalancer.Ingress) > 0 && o.Status.LoadBalancer.Ingress[0].IP == ip
			}).at
		}))
	}
	record(b, figures)
	empty(s)
}

func awaitFile(b *testing.B, files *fsnotify.Watcher, volume, want string) time.Time {
	for timeout := time.After(patience); ; {
		select {
		case <-files.Events:
			if address, _ := os.ReadFile(filepath.Join(volume, "default-address/address")); string(address) == want {
				return time.Now()
			}
		case err := <-files.Errors:
			b.Fatal(err)
		case <-timeout:
			b.Fatalf("%s never reached the volume", want)
		}
	}
}
