//go:build integration

package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestQuotaFollowsThePriorityClassesAndSetsNoLimit(t *testing.T) {
	for values, want := range map[string][]string{
		"logLevel=0":                                                {"system-cluster-critical", "system-node-critical"},
		"controller.priorityClassName=ours":                         {"system-node-critical"},
		"node.priorityClassName=null":                               {"system-cluster-critical"},
		"controller.priorityClassName=system-node-critical":         {"system-node-critical"},
		"controller.priorityClassName=,node.priorityClassName=ours": nil,
	} {
		rendered := render(t, "--set="+values)
		var classes []string
		for name := range rendered {
			if !strings.HasPrefix(name, "ResourceQuota/") {
				continue
			}
			quota := object[corev1.ResourceQuota](t, rendered, name)
			assert.Empty(t, quota.Spec.Hard, values)
			for _, scope := range quota.Spec.ScopeSelector.MatchExpressions {
				require.NotEmpty(t, scope.Values, values)
				classes = append(classes, scope.Values...)
			}
		}
		assert.Equal(t, want, classes, values)
	}
}
