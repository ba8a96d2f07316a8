//go:build cluster

package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// This package's cluster.env gives the API server GKE's admission setting.
func TestCriticalPodsStartWhereTheyNeedAQuota(t *testing.T) {
	s := installed(t)
	var ours corev1.PodList
	require.NoError(t, s.Client.List(t.Context(), &ours, client.InNamespace(testcluster.System)))
	require.NotEmpty(t, ours.Items)
	for _, pod := range ours.Items {
		elsewhere := testcluster.Server("critical", corev1.VolumeSource{})
		elsewhere.Namespace, elsewhere.Spec.PriorityClassName = s.Name, pod.Spec.PriorityClassName
		assert.ErrorContains(t, s.Client.Create(t.Context(), elsewhere, client.DryRunAll), "insufficient quota to match these scopes",
			"without our quota, the priority class of %s should be refused", pod.Name)
	}
}
