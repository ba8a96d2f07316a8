//go:build cluster

package lifecycle

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/internal/version"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// A GitOps tool renders the chart with no cluster to ask, applies the result, and from then on compares the two.
func TestRenderedChartInstallsInOnePassAndThenShowsNoDifference(t *testing.T) {
	s, docs := uninstalled(t), testcluster.NewManual(t)
	s.DeleteCRDs()
	s.Kubectl("apply", "-f", "testdata/monitoring.crds.yaml")
	defer s.Kubectl("delete", "-f", "testdata/monitoring.crds.yaml")
	require.NoError(t, testcluster.AwaitCRDs())
	namespace, err := testcluster.Run("", "kubectl", "create", "namespace", testcluster.System, "--dry-run=client", "-o", "yaml")
	require.NoError(t, err)

	// kubectl gives a new rendering to a command of kubectl.
	kubectl := func(args ...string) {
		rendered, err := testcluster.Run("", "helm", "template", "listener-csi", filepath.Join(docs.Dir, "listener-csi-"+version.Number+".tgz"),
			"--namespace", testcluster.System, "--kube-version=1.30.0", "--values", testcluster.Path("test/chart/testdata/everything.yaml"))
		require.NoError(t, err)
		_, err = testcluster.Run(namespace+rendered, "kubectl", append(args, "-f", "-")...)
		require.NoError(t, err)
	}
	kubectl("apply", "--server-side")
	defer kubectl("delete")

	report, err := testcluster.Run("", releasedPlugin(t, docs), "check", "-n", s.Name, "--class", "public")
	require.NoError(t, err)
	assert.Contains(t, report, "reached its pod")
	assert.Regexp(t, `injection +no policy.*inject-v1beta1.yaml`, report)
	assert.Equal(t, map[string]string{"example.com/note": `$(GOGC), $$, "quotes" and {{ braces }} stay text`},
		testcluster.Get[v1alpha1.ListenerClass](s, "public").Spec.ServiceAnnotations)
	assert.Equal(t, v1alpha1.ServiceTypeNodePort, testcluster.Get[v1alpha1.ListenerClass](s, "external-stable").Spec.ServiceType)

	kubectl("diff", "--server-side")
}
