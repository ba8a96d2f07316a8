//go:build cluster

package lifecycle

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/internal/version"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// releasedPlugin unpacks the plugin from a release's files, and returns its path.
func releasedPlugin(t *testing.T, docs testcluster.Manual) string {
	t.Helper()
	_, err := testcluster.Run("", "tar", "-C", docs.Dir, "-xzf", filepath.Join(docs.Dir, "kubectl-listener-"+version.Number+"-linux-"+runtime.GOARCH+".tar.gz"))
	require.NoError(t, err)
	return filepath.Join(docs.Dir, "kubectl-listener")
}

func TestFilesOfAReleaseAloneReachAPod(t *testing.T) {
	s, docs := uninstalled(t), testcluster.NewManual(t)
	s.DeleteCRDs()
	docs.Follow("install.md", "Verify the files")
	plugin := releasedPlugin(t, docs)

	report, err := testcluster.Run("", plugin, "check", "-n", s.Name)
	require.Error(t, err)
	assert.Contains(t, report, "listener-csi is not installed on this cluster")

	docs.Follow("install.md", "With kubectl") // The check must wait for the pods by itself.
	docs.Follow("install.md", "Injection")
	report, err = testcluster.Run("", plugin, "check", "-n", s.Name)
	require.NoError(t, err)
	assert.Regexp(t, `class external-unstable +reached its pod`, report)
	assert.Regexp(t, `class external-stable +reached its pod`, report)
	assert.Regexp(t, `injection +the annotation \S+ gives a new pod a volume`, report)
	assert.Contains(t, report, version.Number+", in registry.test/team/listener-csi:"+version.Number)
	assert.Contains(t, report, "listener-csi works on this cluster.")
	docs.Follow("install.md", "kubectl")
}
