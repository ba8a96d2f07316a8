// Command kubectl-listener is the kubectl plugin: it lists endpoints, open ports and roots, explains why a pod waits, and checks an installation.
//
// Each command has a package under internal, and imports no other command. Scripts read the output, so its JSON fields, keys
// and exit codes may be added to and never changed.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the same auth providers as kubectl

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/ca"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/check"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/endpoints"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/exposure"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/why"
	"github.com/listener-csi/listener-csi/internal/version"
)

// As with `kubectl diff`, the exit codes let a script tell "something is not ready" from "the command failed".
const (
	exitFinding = 1
	exitError   = 2
)

func main() {
	args := os.Args[1:]
	// To complete a plugin's arguments, kubectl runs a program named kubectl_complete-<plugin>. Recognising that name
	// here means that a link to this program is enough.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	os.Exit(run(context.Background(), version.Number, args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}

// run runs the plugin, and returns its exit code.
func run(ctx context.Context, version string, args []string, streams genericiooptions.IOStreams) int {
	root := newRootCommand(version, streams)
	root.SetArgs(args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, output.ErrFinding):
		return exitFinding
	default:
		fmt.Fprintln(streams.ErrOut, "error:", err)
		return exitError
	}
}

func newRootCommand(version string, streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-listener",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl listener"},
		Short:       "Find the endpoints and open ports of pods with listener volumes, learn why such a pod waits, and check the installation",
		Example: `  # List the endpoints in the current namespace
  kubectl listener endpoints

  # List what is open beyond the cluster, and to whom
  kubectl listener exposure -A

  # Explain why a pod does not start
  kubectl listener why hbase-regionserver-default-0

  # See whether listener-csi works on this cluster
  kubectl listener check`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("kubectl-listener {{.Version}}\n")
	root.Flags().Bool("version", false, "Print the plugin's version") // cobra's own would take -v, which kubectl users read as verbosity.
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})

	flags := genericclioptions.NewConfigFlags(true)
	flags.AddFlags(root.PersistentFlags())
	kube.CompleteKubectlFlags(root, flags)
	root.AddCommand(endpoints.Command(flags), exposure.Command(flags), ca.Command(flags), why.Command(flags), check.Command(flags, version), &cobra.Command{
		Use:               "version",
		Short:             "Print the plugin's version",
		Example:           "  kubectl listener version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run:               func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "kubectl-listener", version) },
	})
	return root
}
