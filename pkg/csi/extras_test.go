package csi

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestEmptyListHoldsANewReaderBackAndReachesARunningOne(t *testing.T) {
	reading := func(members ...v1alpha1.GroupMember) *v1alpha1.PodListeners {
		object := podListeners()
		object.Spec.Extras = map[string]v1alpha1.VolumeExtras{"listener": {VolumeHandle: "vol", GroupName: "db", Members: members}}
		return object
	}
	k := newKubelet(t)
	k.api.Add(reading())
	result := k.start().publishWaits("vol")
	k.api.Modify(reading(v1alpha1.GroupMember{Name: "db-0", IngressAddress: entry("", "192.0.2.1").IngressAddresses[0]}))
	require.NoError(t, <-result)
	assert.Contains(t, k.read("vol", "listener.env"), "192.0.2.1")

	k.api.Modify(reading())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.JSONEq(c, `{"group": "db"}`, k.read("vol", "listener.json"))
		assert.Empty(c, k.list("vol", "members"))
	}, deadline, tick)
	require.NoError(t, k.publish(), "kubelet repeats the call for a running pod")
}

func TestOneNamespaceCannotHoldAnyNumberOfCallsOpen(t *testing.T) {
	k := newKubelet(t)
	k.api.Add(notReady(v1alpha1.ReasonVolumesTooLarge, "past the limit"))
	k.start()
	results := make(chan error, maxWaiting+1)
	for i := range maxWaiting + 1 {
		ctx, request := k.ctx(), k.request(fmt.Sprint("vol-", i))
		go func() { _, err := k.NodePublishVolume(ctx, request); results <- err }()
	}
	requireStatus(t, <-results, codes.Unavailable, "")
	k.stillWaits(results)

	other := k.request("other")
	other.VolumeContext[contextPodNamespace] = "other"
	ctx := k.ctx()
	k.stillWaits(inBackground(func() error { _, err := k.NodePublishVolume(ctx, other); return err }))
}
