// Package hack tests the scripts that need no cluster.
package hack

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Homebrew keeps that file outside GOROOT.
func TestNoticesNeedNoLicenceInGOROOT(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	installed, bare := strings.TrimSpace(string(out)), t.TempDir()
	for _, name := range []string{"VERSION", "go.env", "lib", "pkg", "src"} {
		require.NoError(t, os.Symlink(filepath.Join(installed, name), filepath.Join(bare, name)))
	}

	script := exec.CommandContext(t.Context(), "./notices.sh", "linux/amd64", "./cmd/launcher")
	script.Env = append(os.Environ(), "GOROOT="+bare, "GOTOOLCHAIN=local", "PATH="+filepath.Join(installed, "bin")+":"+os.Getenv("PATH"))
	notices, err := script.CombinedOutput()
	require.NoError(t, err, "%s", notices)
	assert.Regexp(t, `== Go go[^\n]+: LICENSE =+\n\nCopyright [^\n]*The Go Authors`, string(notices))
}
