package csi

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

func TestRegistration(t *testing.T) {
	k := newKubelet(t).start()

	info, err := k.GetInfo(k.ctx(), &registration.InfoRequest{})
	require.NoError(t, err)
	assert.Equal(t, "CSIPlugin", info.GetType())
	assert.Equal(t, "listeners.stackable.tech", info.GetName())
	assert.Equal(t, k.path(csiSocket), info.GetEndpoint())
	assert.Equal(t, []string{"1.0.0"}, info.GetSupportedVersions())

	plugin, err := spec.NewIdentityClient(k.dial(info.GetEndpoint())).GetPluginInfo(k.ctx(), &spec.GetPluginInfoRequest{})
	require.NoError(t, err)
	assert.Equal(t, "listeners.stackable.tech", plugin.GetName())
	assert.Equal(t, "1.2.3", plugin.GetVendorVersion())

	_, err = k.NotifyRegistrationStatus(k.ctx(), &registration.RegistrationStatus{PluginRegistered: true})
	require.NoError(t, err)

	node, err := k.NodeGetInfo(k.ctx(), &spec.NodeGetInfoRequest{})
	require.NoError(t, err)
	assert.Equal(t, "node-a", node.GetNodeId())
	assert.Equal(t, map[string]string{"listeners.stackable.tech/hostname": "node-a"}, node.GetAccessibleTopology().GetSegments())

	require.NoError(t, k.stop())
	assert.NoFileExists(t, k.path(registrationSocket), "kubelet learns from this that the plugin has gone")
}

func TestRefusalByKubeletEndsThePlugin(t *testing.T) {
	k := newKubelet(t).start()
	// The plugin may be gone before it has answered.
	_, _ = k.NotifyRegistrationStatus(k.ctx(), &registration.RegistrationStatus{Error: "topology collision"})
	require.Eventually(t, func() bool {
		_, err := k.GetInfo(k.ctx(), &registration.InfoRequest{})
		return err != nil
	}, deadline, tick)
	assert.ErrorContains(t, k.stop(), "topology collision")
}

func TestSocketsOfADeadPluginAreReplaced(t *testing.T) {
	k := newKubelet(t)
	k.makeSocketDirs()
	for _, name := range []string{csiSocket, registrationSocket} {
		socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: k.path(name)})
		require.NoError(t, err)
		socket.SetUnlinkOnClose(false)
		require.NoError(t, socket.Close())
	}
	_, err := k.start().NodeGetInfo(k.ctx(), &spec.NodeGetInfoRequest{})
	assert.NoError(t, err)
}

func TestSocketsComeBackAfterAnEarlierPluginHasRemovedThem(t *testing.T) {
	k := newKubelet(t)
	k.makeSocketDirs()
	var earlier []net.Listener
	for _, name := range []string{csiSocket, registrationSocket} {
		socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: k.path(name)})
		require.NoError(t, err)
		require.NoError(t, os.Remove(k.path(name))) // Otherwise start might dial it, and never get an answer.
		earlier = append(earlier, socket)
	}
	k.start()
	for _, socket := range earlier {
		require.NoError(t, socket.Close()) // This removes whatever now has its path.
	}

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		info, err := registration.NewRegistrationClient(k.dial(k.path(registrationSocket))).GetInfo(k.ctx(), &registration.InfoRequest{})
		require.NoError(c, err)
		_, err = spec.NewNodeClient(k.dial(info.GetEndpoint())).NodeGetInfo(k.ctx(), &spec.NodeGetInfoRequest{})
		require.NoError(c, err)
	}, deadline, tick)
	require.NoError(t, k.stop())
	assert.NoFileExists(t, k.path(registrationSocket))
}

func TestLongNodeNameGivesAValidTopologyLabel(t *testing.T) {
	k := newKubelet(t)
	k.options.NodeName = strings.Repeat("node.", 20) + "example"
	node, err := k.start().NodeGetInfo(k.ctx(), &spec.NodeGetInfoRequest{})
	require.NoError(t, err)
	assert.Equal(t, k.options.NodeName, node.GetNodeId())
	value := node.GetAccessibleTopology().GetSegments()["listeners.stackable.tech/hostname"]
	assert.NotEmpty(t, value)
	assert.Empty(t, validation.IsValidLabelValue(value))
}

func TestKubeletDir(t *testing.T) {
	longest := len(syscall.RawSockaddrUnix{}.Path) - len("/"+registrationSocket+"\x00")
	lengthen := func(k *kubelet, length int) {
		k.options.KubeletDir += "/" + strings.Repeat("k", length-len(k.options.KubeletDir)-1)
	}

	t.Run("as long as a socket allows, with a final slash", func(t *testing.T) {
		k := newKubelet(t)
		lengthen(k, longest)
		k.options.KubeletDir += "/"
		k.start().api.Add(podListeners(entry("vol", "192.0.2.1")))
		require.NoError(t, k.publish())
		assert.Equal(t, "192.0.2.1", k.address("vol"))
	})
	t.Run("too long", func(t *testing.T) {
		k := newKubelet(t)
		lengthen(k, longest+1)
		k.makeSocketDirs()
		err := k.run()
		require.ErrorContains(t, err, "kubeletDir")
		assert.ErrorContains(t, err, fmt.Sprintf("at most %d characters", longest))
	})
	t.Run("not kubelet's", func(t *testing.T) {
		k := newKubelet(t)
		assert.ErrorContains(t, k.run(), "kubeletDir")
	})
}
