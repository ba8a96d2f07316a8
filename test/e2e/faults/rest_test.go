//go:build cluster

package faults

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// checkAtRest checks that the controller which has lived through the faults stops writing. It then shortens the
// longest periodic timer, the resync of all objects, to a second, and checks that this writes nothing either.
func (r *run) checkAtRest() {
	r.awaitRest("198.18.64.250")
	system := r.In(testcluster.System)
	testcluster.Edit(system, "listener-controller", func(d *appsv1.Deployment) {
		container := &d.Spec.Template.Spec.Containers[0]
		// The second flag only spares the test's end a minute, for which the shared load balancer would stay.
		container.Args = append(container.Args, "--sync-period=1s", "--shared-load-balancer-grace=5s")
	})
	system.Kubectl("rollout", "status", "deployment/listener-controller")
	r.awaitRest("198.18.64.251")
}

// awaitRest changes an address, which only a leader can follow. It then waits for five seconds without a write.
func (r *run) awaitRest(address string) {
	r.SetBalancer("shared", address)
	r.awaitAnswers(r.awaitAgreement())
	writes, since := 0, time.Now()
	r.Eventually(func(c *assert.CollectT) {
		calls, err := testcluster.Calls(testcluster.Call.IsWrite)
		require.NoError(c, err)
		require.NotEmpty(c, calls)
		if len(calls) != writes {
			writes, since = len(calls), time.Now()
		}
		assert.Greater(c, time.Since(since), 5*time.Second, "the last write is %v", calls[len(calls)-1])
	})
}
