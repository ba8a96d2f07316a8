//go:build cluster

// Package plugin tests the built bin/kubectl-listener as users run it: through kubectl, against a real cluster.
// It cannot share that of test/e2e, which has the Route API, and more classes than a message lists.
package plugin

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestMain(m *testing.M) {
	if _, err := os.Stat(testcluster.Path("bin/kubectl-listener")); err != nil {
		testcluster.Must(errors.New("there is no bin/kubectl-listener; run make build"))
	}
	testcluster.Must(testcluster.InstallFrom("testdata"))
	m.Run()
}

type result struct {
	code           int
	stdout, stderr string
}

// command is `kubectl listener` in the test's namespace. hack/cluster.sh puts bin/ on the PATH.
func command(s *testcluster.Space, subcommand string, args ...string) *exec.Cmd {
	return exec.CommandContext(s.T.Context(), "kubectl", append([]string{"listener", subcommand, "-n", s.Name}, args...)...)
}

func run(t require.TestingT, cmd *exec.Cmd) result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		require.ErrorAs(t, err, new(*exec.ExitError))
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// viewer gives a user the role view in the test's namespace and no other, and returns the flag to act as them.
func viewer(s *testcluster.Space) string {
	s.Kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	return "--as=viewer"
}
