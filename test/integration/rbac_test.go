//go:build integration

package integration

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// checkEveryVerbWasNeeded compares the controller's ClusterRole with what it did in the whole suite.
// Its Role is for the Lease, which only a controller in a pod takes, so test/e2e/faults checks that one.
func checkEveryVerbWasNeeded() error {
	c, err := testcluster.Client()
	if err != nil {
		return err
	}
	var role rbacv1.ClusterRole
	if err := c.Get(context.Background(), types.NamespacedName{Name: "listener-controller"}, &role); err != nil {
		return err
	}
	// Admission asks for these, so they are never calls. The last three are OpenShift's.
	return testcluster.CheckEveryVerbWasNeeded(role.Rules,
		"update listeners/finalizers", "create routes/custom-host", "update routes/custom-host", "create endpointslices/restricted")
}
