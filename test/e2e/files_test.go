//go:build cluster

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// behindBalancer starts the pod "web" with a load balancer that the test plays.
func behindBalancer(s *testcluster.Space, ips ...string) *corev1.Pod {
	s.T.Helper()
	s.Create(testcluster.Server("web", testcluster.Inline("listener-class="+s.Class(testcluster.ManualBalancer))))
	s.SetBalancer("web-listener", ips...)
	return s.AwaitPod("web")
}

func TestFilesFollowTheAddressInEveryFormat(t *testing.T) {
	s := story(t)
	behindBalancer(s, "198.18.64.128")
	s.SetBalancer("web-listener", "198.18.64.129", "198.18.64.130")
	s.AwaitAddress("web", "198.18.64.129")
	s.Reach("web")

	assert.Equal(t, "198.18.64.129\n198.18.64.130\n", s.Exec("web", "ls /listener/addresses/"))
	assert.Equal(t, "198.18.64.129:8080 IP:198.18.64.129,IP:198.18.64.130\n", s.Exec("web", ". /listener/listener.env; echo $LISTENER_ENDPOINT_HTTP $LISTENER_SANS"))
	assert.Contains(t, s.Exec("web", "cat /listener/listener.properties"), "listener.endpoint.http=198.18.64.129:8080\n")
	assert.Contains(t, s.Exec("web", "cat /listener/listener.xml"), "<value>198.18.64.129:8080</value>")
	assert.Contains(t, s.Exec("web", "cat /listener/listener.json"), `"http": "198.18.64.130:8080"`)
	s.AwaitEvent("Pod/web", "AddressChanged", "from 198.18.64.128 (http=8080) to 198.18.64.129, 198.18.64.130 (http=8080)")
}

func TestFilesFollowTheClassAndTheListener(t *testing.T) {
	s := story(t)
	class := s.Class("serviceType: LoadBalancer")
	s.Listener("db", "className: "+class+", "+httpPort)
	s.Create(testcluster.OnNode("node-2", testcluster.Server("web", testcluster.Ephemeral("listener-name=db"))))
	s.Reach("web")

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.ServiceType = v1alpha1.ServiceTypeNodePort })
	s.AwaitAddress("web", "198.18.0.12")
	s.Reach("web")
	s.Listener("db", "className: "+class+", ports: [{name: rpc, port: 8020}]")
	s.AwaitOutput("web", "ls /listener/default-address/ports", "rpc")
}

func TestReaderSeesWholeValuesThroughAThousandChanges(t *testing.T) {
	s := story(t)
	pod := behindBalancer(s, "198.18.64.150")
	stopReader := s.WatchFiles("web")
	service := testcluster.Get[corev1.Service](s, "web-listener")
	for i := range 1000 {
		ingress := fmt.Sprintf(`[{"ip": "198.18.64.%d"}]`, 150+i%20)
		if i%100 == 50 {
			ingress = "[]"
		}
		patch := client.RawPatch(types.MergePatchType, []byte(`{"status": {"loadBalancer": {"ingress": `+ingress+`}}}`))
		require.NoError(t, s.Client.Status().Patch(t.Context(), service, patch))
		// The controller skips the values that are outdated when it gets to them, and on a busy machine that is nearly
		// all. So each burst ends with a value of its own, which the reader must see.
		if i%50 == 49 {
			last := fmt.Sprintf("198.18.64.%d", 210+i/50)
			s.SetBalancer("web-listener", last)
			s.AwaitRead("web", last+":8080")
		}
	}
	s.SetBalancer("web-listener", "198.18.64.170")
	s.AwaitAddress("web", "198.18.64.170")

	s.SetBalancer("web-listener")
	s.AwaitPodListeners(pod, v1alpha1.ReasonWaitingForLoadBalancer, "keeps its last addresses")
	s.AwaitAddress("web", "198.18.64.170")
	s.SetBalancer("web-listener", "198.18.64.171", "198.18.64.170")
	s.AwaitOutput("web", "ls /listener/addresses/ | xargs", "198.18.64.170 198.18.64.171")
	s.AwaitAddress("web", "198.18.64.170")
	assert.GreaterOrEqual(t, stopReader(), 20, "the reader has hardly seen a change")
	s.AwaitOutput("web", "ls -d /listener/..gen-* | wc -l", "1")
}

func TestPodThatVandalisesItsVolumeHarmsNothingElse(t *testing.T) {
	s := story(t)
	pod := behindBalancer(s, "198.18.64.131")
	// kubelet's own record of the volume is here. That file cannot show damage, because kubelet empties it and writes it
	// anew whenever it repeats its publish call. So the test puts a file of its own beside it.
	outside := filepath.Dir(testcluster.VolumeDirs(pod)[0])
	neighbour, before := filepath.Join(outside, "neighbour"), []byte("not the pod's")
	require.NoError(t, os.WriteFile(neighbour, before, 0o600))

	// The node plugin mends the volume at each of those calls too, and so at any moment of this script. Each piece of
	// damage is therefore made under a name that the plugin ignores, and then put in place in one step.
	s.Exec("web", `cd /listener
		relink() { ln -s "$2" new; mv -T new "$1"; }
		relink ..data ..; relink addresses ..; relink listener.env ../neighbour
		for d in mine ..gen-mine; do
			mkdir -p new/deep; touch new/deep/file; chown -R 1234 new; chmod 000 new/deep new; mv -T new $d
		done`)
	s.SetBalancer("web-listener", "198.18.64.132")
	s.AwaitAddress("web", "198.18.64.132")
	s.AwaitOutput("web", "ls /listener/addresses/", "198.18.64.132")

	after, err := os.ReadFile(neighbour)
	require.NoError(t, err)
	assert.Equal(t, before, after)
	require.NoError(t, os.Remove(neighbour))
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	assert.Len(t, entries, 2)
	s.Delete(pod)
	s.AwaitNothingLeft(pod)
}

func TestUpdateOnAFullDiskFollowsWhenThereIsRoom(t *testing.T) {
	s := story(t)
	pod := behindBalancer(s, "198.18.64.133")
	_, below, _ := strings.Cut(testcluster.VolumeDirs(pod)[0], "/lib/")
	onNode := func(script string) string {
		return s.Cluster("node", strings.TrimPrefix(pod.Spec.NodeName, "node-"), "sh", "-ec", script, "-", "/var/lib/"+below)
	}
	// The node plugin may have the volume open at any moment. So the small disk is filled aside and put in place in one
	// step, and it is detached without waiting for the plugin to close it.
	onNode(`disk=$(mktemp -d -p /run); mount -t tmpfs -o size=64k tmpfs "$disk"; cp -a "$1/." "$disk"
		! cat /dev/zero >"$disk/filler"; mount --bind "$disk" "$1"; umount "$disk"; rmdir "$disk"`)
	defer onNode(`umount --lazy "$1"`)

	s.SetBalancer("web-listener", "198.18.64.134")
	s.Eventually(func(c *assert.CollectT) {
		log, err := s.In(testcluster.System).TryKubectl("logs", "-l", "app.kubernetes.io/component=node", "--tail=-1")
		require.NoError(c, err)
		assert.Contains(c, log, "no space left on device")
	})
	assert.Equal(t, "198.18.64.133", onNode(`cat "$1/default-address/address"`))
	onNode(`rm "$1/filler"; for i in $(seq 300); do grep -q 64.134 "$1/default-address/address" && exit; sleep 0.1; done; exit 1`)
}
