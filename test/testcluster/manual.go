package testcluster

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/internal/version"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Manual runs the commands of the pages in docs/, outside the checkout, in a directory that holds only the files of a
// release. What one command writes there, a later one can read.
type Manual struct {
	t testing.TB
	// Dir is the directory that the commands run in.
	Dir string
	// Manifests is the file that is typed wherever a page has install.yaml.
	Manifests string
}

// releaseDir is where "make release-for-tests" writes. Its image has a name that the nodes know from nowhere else.
const releaseDir = "dist/release-for-tests"

var loadReleaseImage = sync.OnceValue(func() error {
	_, err := Run("", Path("hack/cluster.sh"), "load", Path(releaseDir+"/listener-csi-image-"+version.Number+"-"+runtime.GOARCH+".tar"))
	return err
})

// NewManual returns a Manual with a directory of its own. The nodes have the release's image.
func NewManual(t testing.TB) Manual {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(Path(releaseDir))))
	require.NoError(t, loadReleaseImage())
	return NewManualIn(t, dir)
}

// NewManualIn returns a Manual for a directory that the test has filled.
func NewManualIn(t testing.TB, dir string) Manual {
	return Manual{t: t, Dir: dir, Manifests: "install.yaml"}
}

// Try runs the first shell block under a heading of a page, with more arguments for its last command.
func (m Manual) Try(page, heading string, more ...string) error {
	m.t.Helper()
	text, err := os.ReadFile(Path("docs/" + page))
	require.NoError(m.t, err)
	_, section, found := strings.Cut(string(text), "# "+heading+"\n")
	require.True(m.t, found, "%s has no heading %q", page, heading)
	_, block, found := strings.Cut(section, "```sh\n")
	require.True(m.t, found, "%s has no commands under %q", page, heading)
	block, _, _ = strings.Cut(block, "\n```")
	block = strings.ReplaceAll(block, "install.yaml", m.Manifests)

	script := `cd "$1"; ` + block + " " + strings.Join(more, " ")
	_, err = Run("", "bash", "-e", "-o", "pipefail", "-c", script, "-", m.Dir)
	return err
}

// Follow is Try for commands that must succeed.
func (m Manual) Follow(page, heading string, more ...string) {
	m.t.Helper()
	require.NoError(m.t, m.Try(page, heading, more...))
}

// Install installs or upgrades with a tool, which is "Helm" or "kubectl", and waits for the pods.
func (m Manual) Install(tool string) {
	m.t.Helper()
	m.Follow("install.md", "With "+tool)
	require.NoError(m.t, AwaitInstallation())
}

// Uninstall removes what earlier tests have installed with either tool, but for the CRDs.
func (m Manual) Uninstall() {
	m.t.Helper()
	_, err := Run("", "helm", "uninstall", "listener-csi", "-n", System, "--ignore-not-found", "--wait")
	require.NoError(m.t, err)
	drivers, err := Run("", "kubectl", "get", "csidrivers", "-o", "name")
	require.NoError(m.t, err)
	if drivers != "" {
		m.Follow("install.md", "kubectl")
	}
}

// DeleteCRDs deletes the CRDs of the listener API, whoever made them, and leaves MetalLB's.
func (s *Space) DeleteCRDs() {
	s.T.Helper()
	s.Kubectl("delete", "--ignore-not-found", "crd/listenerclasses."+v1alpha1.GroupName, "crd/listeners."+v1alpha1.GroupName,
		"crd/listenergroups."+v1alpha1.GroupName, "crd/podlisteners."+v1alpha1.GroupName)
}
