//go:build cluster

package lifecycle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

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

func TestQuotaFollowsThePriorityClassesAndSetsNoLimit(t *testing.T) {
	for values, want := range map[string][]string{
		"logLevel=0":                                                {"system-cluster-critical", "system-node-critical"},
		"controller.priorityClassName=ours":                         {"system-node-critical"},
		"node.priorityClassName=null":                               {"system-cluster-critical"},
		"controller.priorityClassName=system-node-critical":         {"system-node-critical"},
		"controller.priorityClassName=,node.priorityClassName=ours": nil,
	} {
		rendered, err := testcluster.Run("", "helm", "template", testcluster.Path("deploy/helm/listener-csi"), "--kube-version=1.34.0", "--set="+values)
		require.NoError(t, err)
		var classes []string
		for document := range strings.SplitSeq(rendered, "\n---\n") {
			if !strings.Contains(document, "\nkind: ResourceQuota\n") {
				continue
			}
			var quota corev1.ResourceQuota
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &quota))
			assert.Empty(t, quota.Spec.Hard, values)
			for _, scope := range quota.Spec.ScopeSelector.MatchExpressions {
				require.NotEmpty(t, scope.Values, values)
				classes = append(classes, scope.Values...)
			}
		}
		assert.Equal(t, want, classes, values)
	}
}
