//go:build integration

package compat

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoFlagOrSubcommandIsGoneOrChanged(t *testing.T) {
	programs, err := filepath.Glob(filepath.Join(lastRelease(t), "bin", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, programs)
	for _, program := range programs {
		// The launcher has no flags, because all its arguments are the server's.
		if name := filepath.Base(program); name != "launcher" {
			compareCommand(t, []string{name})
		}
	}
}

// compareCommand compares a command, such as ["kubectl-listener", "why"], and all of its subcommands.
func compareCommand(t *testing.T, command []string) {
	t.Helper()
	released, current := helpOf(t, lastRelease(t), command), helpOf(t, checkout, command)
	require.NotEmpty(t, released.flags, "the help of %v was not understood", command)
	report(t, strings.Join(command, " "), lostFromHelp(released, current))
	for _, subcommand := range released.subcommands {
		if slices.Contains(current.subcommands, subcommand) {
			compareCommand(t, slices.Concat(command, []string{subcommand}))
		}
	}
}

func helpOf(t *testing.T, tree string, command []string) help {
	t.Helper()
	text, err := exec.Command(filepath.Join(tree, "bin", command[0]), slices.Concat(command[1:], []string{"--help"})...).CombinedOutput()
	require.NoError(t, err, "%v: %s", command, text)
	return parseHelp(string(text))
}
