package csi

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestPublishValidation(t *testing.T) {
	type request = *spec.NodePublishVolumeRequest
	k := newKubelet(t).start()
	k.api.Add(podListeners(entry("vol", "192.0.2.1")))

	for _, row := range []struct {
		name    string
		spoil   func(request)
		code    codes.Code
		message string
	}{
		{"no volume ID", func(r request) { r.VolumeId = "" }, codes.InvalidArgument, "volume ID"},
		{"no target", func(r request) { r.TargetPath = "" }, codes.InvalidArgument, "target path"},
		{"no capability", func(r request) { r.VolumeCapability = nil }, codes.InvalidArgument, "capability"},
		{"block", func(r request) {
			r.VolumeCapability.AccessType = &spec.VolumeCapability_Block{Block: &spec.VolumeCapability_BlockVolume{}}
		}, codes.InvalidArgument, "block device"},
		{"no pod UID", func(r request) { delete(r.VolumeContext, "csi.storage.k8s.io/pod.uid") }, codes.InvalidArgument, "podInfoOnMount"},
		{"no namespace", func(r request) { delete(r.VolumeContext, "csi.storage.k8s.io/pod.namespace") }, codes.InvalidArgument, "podInfoOnMount"},
		// A wrong setting must give an error that names it, never an empty volume.
		{"another kubelet directory", func(r request) { r.TargetPath = k.path("other/pods/1234/mount") }, codes.FailedPrecondition, "kubeletDir"},
		{"a directory that only starts alike", func(r request) { r.TargetPath = k.path("pods2/1234/mount") }, codes.FailedPrecondition, "kubeletDir"},
		{"a target that climbs out", func(r request) { r.TargetPath = k.path("pods") + "/../mount" }, codes.FailedPrecondition, "kubeletDir"},
	} {
		t.Run(row.name, func(t *testing.T) {
			r := k.request("vol")
			row.spoil(r)
			_, err := k.NodePublishVolume(k.ctx(), r)
			requireStatus(t, err, row.code, row.message)
			assert.NoDirExists(t, r.GetTargetPath())
		})
	}
	require.NoError(t, k.publish(), "the request itself is valid")
}

func TestUnpublishValidation(t *testing.T) {
	k := published(t, "192.0.2.1")
	for _, row := range []struct {
		name, handle, target string
		code                 codes.Code
		message              string
	}{
		{"no volume ID", "", k.target("vol"), codes.InvalidArgument, "volume ID"},
		{"no target", "vol", "", codes.InvalidArgument, "target path"},
		{"all pods", "vol", k.path("pods") + "/", codes.FailedPrecondition, "kubeletDir"},
		{"a target that climbs out", "vol", k.path("pods") + "/..", codes.FailedPrecondition, "kubeletDir"},
	} {
		t.Run(row.name, func(t *testing.T) {
			_, err := k.NodeUnpublishVolume(k.ctx(), &spec.NodeUnpublishVolumeRequest{VolumeId: row.handle, TargetPath: row.target})
			requireStatus(t, err, row.code, row.message)
			assert.Equal(t, "192.0.2.1", k.address("vol"))
		})
	}
	require.NoError(t, k.unpublish(), "the request itself is valid")
	assert.NoDirExists(t, k.target("vol"))
}

func TestPublishWaitsForItsOwnAddress(t *testing.T) {
	k := newKubelet(t).start()
	result := k.publishWaits("vol")
	for _, notYet := range []*v1alpha1.PodListeners{
		notReady("WaitingForLoadBalancer", "no address yet"),
		podListeners(entry("another-volume", "192.0.2.9")),
		podListeners(entry("vol")),
	} {
		k.api.Modify(notYet)
		k.stillWaits(result)
	}
	k.api.Modify(podListeners(entry("another-volume", "192.0.2.9"), entry("vol", "192.0.2.1")))
	require.NoError(t, <-result)
	assert.Equal(t, "192.0.2.1", k.address("vol"))
	assert.Equal(t, "31080", k.read("vol", "addresses/192.0.2.1/ports/http"))
}

func TestOnePodWithEightVolumes(t *testing.T) {
	k := newKubelet(t).start()
	var entries []v1alpha1.PodListener
	var results []<-chan error
	for i := range 8 {
		entries = append(entries, entry(fmt.Sprint("vol-", i), fmt.Sprint("192.0.2.", i)))
		results = append(results, k.publishWaits(entries[i].VolumeHandle))
	}
	k.api.Add(podListeners(entries...))
	for i, result := range results {
		require.NoError(t, <-result)
		assert.Equal(t, fmt.Sprint("192.0.2.", i), k.address(entries[i].VolumeHandle))
	}
}

// Unavailable is a code after which kubelet tries again, and unpublishes in the end.
func TestPublishSaysWhyItGivesUp(t *testing.T) {
	for _, row := range []struct {
		name     string
		object   *v1alpha1.PodListeners
		patience patience
		message  string
	}{
		{"no controller", nil, patience{address: time.Hour}, "pod's Events for a write that was refused, and if there is none, check that Deployment listener-controller is running"},
		{"no reason", podListeners(), patience{controller: time.Hour}, "has not given this volume an address"},
		{
			"the controller's reason", notReady("ClassNotFound", `ListenerClass "externl" does not exist`),
			patience{address: 10 * tick, controller: time.Hour}, `ClassNotFound: ListenerClass "externl" does not exist`,
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			k := newKubelet(t)
			k.patience.address, k.patience.controller = row.patience.address, row.patience.controller
			if row.object != nil {
				k.api.Add(row.object)
			}
			k.start().awaitReadiness(http.StatusOK, "")
			requireStatus(t, k.publish(), codes.Unavailable, row.message)
			assert.NoDirExists(t, k.target("vol"))
		})
	}
}

// kubelet serialises the calls for a volume, so an open one would hold up the pod's replacement.
func TestPublishEndsWithThePod(t *testing.T) {
	t.Run("terminating", func(t *testing.T) {
		k := newKubelet(t).start()
		result := k.publishWaits("vol")
		k.api.Add(notReady("PodTerminating", "the pod is being deleted"))
		requireStatus(t, <-result, codes.Unavailable, "PodTerminating")
	})
	t.Run("gone", func(t *testing.T) {
		k := newKubelet(t).start()
		result := k.publishWaits("vol")
		for len(result) == 0 { // Nothing tells us when the call has seen the object.
			k.api.Add(podListeners())
			k.catchUp()
			k.api.Delete(podListeners())
			k.catchUp()
		}
		requireStatus(t, <-result, codes.Unavailable, "the pod is gone")
	})
}

func TestRepublishChangesNothing(t *testing.T) {
	k := published(t, "192.0.2.1")
	stat := func(file string) os.FileInfo {
		info, err := os.Stat(k.target("vol", file))
		require.NoError(t, err)
		return info
	}
	dir, file := stat("."), stat("default-address/address")

	for _, step := range []struct {
		name string
		do   func()
	}{
		{"all is well", func() {}},
		{"the entry has gone", func() { k.api.Modify(podListeners()); k.catchUp() }},
		{"PodListeners has gone", func() { k.api.Delete(podListeners()); k.catchUp() }},
		{"the plugin restarts while the API server is down", func() { k.startWith(apiDown) }},
	} {
		step.do()
		for range 100 {
			require.NoError(t, k.publish(), step.name)
		}
		assert.True(t, os.SameFile(dir, stat(".")), "the container has mounted this very directory; %s", step.name)
		assert.True(t, os.SameFile(file, stat("default-address/address")), step.name)
		assert.Equal(t, "192.0.2.1", k.address("vol"), step.name)
	}
}

// A server reads its address once, so after a reboot it must not start on the node's old one.
func TestPublishAfterAReboot(t *testing.T) {
	rebooted := func(t *testing.T, wait time.Duration) *kubelet {
		k := newKubelet(t).start()
		k.api.Add(podListeners(nodeEntry("192.0.2.1", "boot-1")))
		require.NoError(t, k.publish())
		k.options.BootID, k.patience.reboot = "boot-2", wait
		return k
	}

	t.Run("waits for the new IP, and leaves only that", func(t *testing.T) {
		k := rebooted(t, time.Hour).start()
		result := k.publishWaits("vol")
		assert.Equal(t, "192.0.2.1", k.address("vol"))
		k.api.Modify(podListeners(nodeEntry("192.0.2.2", "boot-2")))
		require.NoError(t, <-result)
		assert.Equal(t, "192.0.2.2", k.address("vol"))
		assert.Equal(t, []string{"192.0.2.2"}, k.list("vol", "addresses/*"))
	})
	t.Run("waits also if the directory is lost", func(t *testing.T) {
		k := rebooted(t, time.Hour)
		require.NoError(t, k.unpublish())
		result := k.start().publishWaits("vol")
		k.api.Modify(podListeners(nodeEntry("192.0.2.2", "boot-2")))
		require.NoError(t, <-result)
		assert.Equal(t, "192.0.2.2", k.address("vol"))
	})
	t.Run("falls back to the old entry without a controller", func(t *testing.T) {
		k := rebooted(t, 10*tick).start()
		require.NoError(t, k.publish())
		assert.Equal(t, "192.0.2.1", k.address("vol"))
	})
	t.Run("falls back to the old files without an API server", func(t *testing.T) {
		k := rebooted(t, 10*tick).startWith(apiDown)
		require.NoError(t, k.publish())
		assert.Equal(t, "192.0.2.1", k.address("vol"))
	})
}

func TestUnpublishAfterThePluginDiedInAPublish(t *testing.T) {
	k := newKubelet(t).start()
	result := k.publishWaits("vol")
	k.write(k.target("vol", "..gen-HALF/addresses/192.0.2.1/address"), "192.")

	k.startWith(apiDown)
	require.Error(t, <-result)
	require.NoError(t, k.unpublish())
	require.NoError(t, k.unpublish())
	assert.NoDirExists(t, k.target("vol"))
	assert.FileExists(t, k.target("vol", "../vol_data.json"), "that file is kubelet's")
}

func TestHostileEntriesAreRefused(t *testing.T) {
	badPort := entry("vol", "192.0.2.2")
	badPort.IngressAddresses[0].Ports = map[string]int32{"../x": 1}
	for name, hostile := range map[string]v1alpha1.PodListener{
		"../x":        badPort,
		"../../../x":  entry("vol", "../../../x"),
		"$(touch x)":  entry("vol", "192.0.2.2", "$(touch x)"),
		"line\nbreak": entry("vol", "line\nbreak"),
	} {
		t.Run(name, func(t *testing.T) {
			k := newKubelet(t).start()
			k.api.Add(podListeners(hostile))
			requireStatus(t, k.publish(), codes.Unavailable, fmt.Sprintf("%q is not a valid", name))
			assert.Empty(t, k.list("vol", "*"))

			k.api.Modify(podListeners(entry("vol", "192.0.2.1")))
			k.catchUp()
			require.NoError(t, k.publish())

			k.api.Modify(podListeners(hostile))
			k.catchUp()
			require.NoError(t, k.publish(), "a running pod keeps its last good files")
			assert.Equal(t, "192.0.2.1", k.address("vol"))
			assert.Equal(t, "mount vol_data.json", strings.Join(k.list("vol", "../*"), " "))
		})
	}
}
