package csi

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestFilesFollowTheEntry(t *testing.T) {
	k := published(t, "192.0.2.1")

	k.api.Modify(podListeners(entry("vol", "192.0.2.2", "2001:db8::2")))
	k.awaitAddress("192.0.2.2")
	assert.Equal(t, []string{"192.0.2.2", "2001:db8::2"}, k.list("vol", "addresses/*"))

	// A change that the watch has missed comes with the next list.
	k.api.ModifyDropWatch(podListeners(entry("vol", "192.0.2.3")))
	k.api.ResetWatch()
	k.awaitAddress("192.0.2.3")

	assert.Eventually(t, func() bool { return len(k.list("vol", "..gen-*")) == 1 }, deadline, tick, "replaced files go")
}

func TestUnpublishedVolumeStaysGone(t *testing.T) {
	k := published(t, "192.0.2.1")
	require.NoError(t, k.unpublish())
	k.api.Modify(podListeners(entry("vol", "192.0.2.2")))
	k.catchUp()
	require.NoError(t, k.stop()) // That finishes all queued work.
	assert.NoDirExists(t, k.target("vol"))
}

// A load balancer changes its address 1,000 times, and now and then has none.
func TestReadersSeeWholeValues(t *testing.T) {
	k := published(t, "10.0.0.0")
	k.patience.reader = usualPatience.reader
	k.start()
	var readers sync.WaitGroup
	var done atomic.Bool
	defer readers.Wait()
	defer done.Store(true)
	for file, whole := range map[string]string{
		"default-address/address":    `^10\.\d+\.\d+\.0$`,
		"default-address/ports/http": `^31080$`,
		"listener.env":               `(?s)^export LISTENER_ADDRESS=.*\nexport LISTENER_SANS='IP:10\.\d+\.\d+\.0'\n$`,
	} {
		pattern := regexp.MustCompile(whole)
		readers.Go(func() {
			for whole := true; whole && !done.Load(); {
				whole = assert.Regexp(t, pattern, k.read("vol", file))
			}
		})
	}
	for i := 1; i <= 1000; i++ {
		if i%10 == 0 {
			k.api.Modify(podListeners(entry("vol")))
		}
		address := fmt.Sprintf("10.%d.%d.0", i/256, i%256)
		k.api.Modify(podListeners(entry("vol", address)))
		// Otherwise the plugin would skip most of them.
		require.Eventually(t, func() bool { return k.address("vol") == address }, deadline, tick/10)
	}
}

func TestReplacedFilesGoWhileChangesKeepComing(t *testing.T) {
	k := published(t, "192.0.2.1")
	first, changes := k.list("vol", "..gen-*")[0], 0
	assert.Eventually(t, func() bool {
		changes++
		k.api.Modify(podListeners(entry("vol", fmt.Sprintf("2001:db8::%x", changes))))
		return len(k.list("vol", first)) == 0
	}, deadline, 10*tick, "an address that flaps would fill the node's disk")
}

func TestVolumesAreAdoptedAfterARestart(t *testing.T) {
	k := published(t, "192.0.2.1")
	require.NoError(t, k.stop())
	k.record("another.driver.example", "foreign")
	k.write(k.target("foreign", "data"), "theirs")
	k.record("listeners.stackable.tech", "never-published")
	k.write(k.target("broken", "../vol_data.json"), `{"driverName":`)
	k.api.Modify(podListeners(entry("vol", "192.0.2.2"), entry("foreign", "192.0.2.2"), entry("never-published", "192.0.2.2")))

	k.start().awaitAddress("192.0.2.2") // with no call from kubelet

	require.NoError(t, k.stop())
	assert.Equal(t, []string{"data"}, k.list("foreign", "*"))
	assert.NoDirExists(t, k.target("never-published"))
}

func TestVolumeInheritedFromStackable(t *testing.T) {
	k := newKubelet(t)
	k.record("listeners.stackable.tech", "vol")
	k.write(k.target("vol", "addresses/192.0.2.1/address"), "192.0.2.1")
	k.write(k.target("vol", "addresses/192.0.2.1/ports/http"), "31080")
	require.NoError(t, os.Symlink("addresses/192.0.2.1", k.target("vol", "default-address")))

	require.NoError(t, k.start().publish(), "its files serve until the controller has written an entry")
	assert.Equal(t, "192.0.2.1", k.address("vol"))

	k.api.Add(podListeners(entry("vol", "192.0.2.2")))
	k.awaitAddress("192.0.2.2")
	assert.Eventually(t, func() bool { return len(k.list("vol", "..gen-*")) == 1 }, deadline, tick, "the old directory goes")
	assert.Equal(t, []string{"192.0.2.2"}, k.list("vol", "addresses/*"))
	assert.Contains(t, k.read("vol", "listener.properties"), "listener.address=192.0.2.2\n")

	require.NoError(t, k.unpublish())
	assert.NoDirExists(t, k.target("vol"))
}

func TestPodListenersOfAnotherNamespaceIsIgnored(t *testing.T) {
	forged := func() *v1alpha1.PodListeners {
		object := podListeners(entry("vol", "203.0.113.66"))
		object.Namespace = "attacker"
		return object
	}

	t.Run("at publish", func(t *testing.T) {
		k := newKubelet(t).start()
		k.api.Add(forged())
		result := k.publishWaits("vol")
		k.api.Add(podListeners(entry("vol", "192.0.2.1")))
		require.NoError(t, <-result)
		assert.Equal(t, "192.0.2.1", k.address("vol"))

		k.api.Delete(podListeners())
		k.catchUp()
		require.NoError(t, k.stop())
		assert.Equal(t, "192.0.2.1", k.address("vol"))
	})
	t.Run("after a restart, while the pod has none of its own", func(t *testing.T) {
		k := published(t, "192.0.2.1")
		k.api.Delete(podListeners())
		k.api.Add(forged())
		k.start().catchUp()
		require.NoError(t, k.stop())
		require.Equal(t, "192.0.2.1", k.address("vol"))

		k.api.Add(podListeners(entry("vol", "192.0.2.2")))
		k.start().awaitAddress("192.0.2.2") // with no call from kubelet
	})
	t.Run("in a volume without a note, before kubelet has named the namespace", func(t *testing.T) {
		k := published(t, "192.0.2.1")
		require.NoError(t, k.stop())
		require.NoError(t, os.Remove(k.target("vol", "..namespace")))
		k.api.Add(forged())
		for i := range 200 { // A long list must not let the forgery be seen alone.
			other := podListeners()
			other.Name = fmt.Sprint("pod-other-", i)
			k.api.Add(other)
		}
		for range 10 {
			k.start().catchUp()
			require.NoError(t, k.stop())
			require.Equal(t, "192.0.2.1", k.address("vol"))
		}
		require.NoError(t, k.start().publish())
		k.api.Modify(podListeners(entry("vol", "192.0.2.2")))
		k.awaitAddress("192.0.2.2")
	})
}

// The pod can write to its volume, and the plugin is root.
func TestLinksOutOfTheVolumeAreNotFollowed(t *testing.T) {
	for _, name := range []string{"addresses", "default-address", "listener.env", "..data", "..data/addresses", "..gen-PLANTED"} {
		for _, to := range []string{"outside", "outside/address"} {
			t.Run(name+" to "+to, func(t *testing.T) {
				k := published(t, "192.0.2.1")
				require.NoError(t, k.stop()) // Or it might mend the volume while we are still spoiling it.
				k.write(k.path("outside/address"), "precious")
				require.NoError(t, os.RemoveAll(k.target("vol", name)))
				require.NoError(t, os.Symlink(k.path(to), k.target("vol", name)))

				k.api.Modify(podListeners(entry("vol", "192.0.2.2")))
				k.start().catchUp()
				require.NoError(t, k.publish())
				assert.Equal(t, "192.0.2.2", k.address("vol"))
				assert.Equal(t, []string{"192.0.2.2"}, k.list("vol", "addresses/*"))
				require.NoError(t, k.unpublish())
				assert.NoDirExists(t, k.target("vol"))

				outside, err := filepath.Glob(k.path("outside/*"))
				require.NoError(t, err)
				require.Equal(t, []string{k.path("outside/address")}, outside)
				content, err := os.ReadFile(outside[0])
				require.NoError(t, err)
				assert.Equal(t, "precious", string(content))
			})
		}
	}
}

func TestGroupDoesNotReplaceTheAddressesOfAnEntryWithoutAHandle(t *testing.T) {
	k := published(t, "192.0.2.1")
	object := podListeners(entry("", "192.0.2.1"))
	member := v1alpha1.GroupMember{Name: "db-0", IngressAddress: entry("", "192.0.2.9").IngressAddresses[0]}
	object.Spec.Extras = map[string]v1alpha1.VolumeExtras{"listener-0": {VolumeHandle: "vol", Members: []v1alpha1.GroupMember{member}}}
	k.api.Modify(object)
	assert.Never(t, func() bool { return len(k.list("vol", "addresses/*")) == 0 }, 50*tick, tick)
}
