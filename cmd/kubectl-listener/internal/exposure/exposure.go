// Package exposure is `kubectl listener exposure`, which lists every port of ours that is open beyond the cluster.
package exposure

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
)

type options struct {
	format        string
	allNamespaces bool
}

// Command returns the command, which reaches the cluster as flags say.
func Command(flags *genericclioptions.ConfigFlags) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "exposure",
		Short: "List every port that is open beyond the cluster, and who is admitted",
		Long: `List every port of listener-csi that is open beyond the cluster. It reads the live Services, routes and pods,
so it is right even when no controller runs, or when somebody has edited a Service.

WAY IN is that of a class, or one of these:
  NodePort     also for a load balancer's node ports, which its source ranges do not cover
  HostPort     any host port of a pod that mounts a Listener, whatever its class
  ExternalIP   an address in the Service's externalIPs
  HealthCheck  the node port at which a load balancer asks which nodes have a pod
  Advertised   an address that a Listener publishes, and that nothing which you can read explains

ADMITS shows a load balancer's source ranges, which its provider must enforce. Firewalls, NetworkPolicies and
the rules of a router or Gateway are not considered, so in doubt it says "everybody". CERT says whether each
pod has a certificate in its volume, and not whether it uses that. A shared load balancer's spare ports lead
to no pod. Ingresses, and Services that others have made for the same pods, are not listed.

The exit code is 1 if something could not be read, so that the list may be incomplete, and 2 for any other error.`,
		Example: `  # List the open ports of the current namespace
  kubectl listener exposure

  # Add the Listener, the port's name and the advertised address, and show each spare port
  kubectl listener exposure -o wide

  # Find the pods of the whole cluster that admit everybody, and have no certificate
  kubectl listener exposure -A -o json | jq '.ports[] | select(.admitted == "Everybody" and .mounted and (.certificate | not))'`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("exposure takes no names; give a namespace with -n, as in -n %s, or use -A", args[0])
			}
			return nil
		},
	}
	output.AddFormatFlag(cmd, &o.format, output.FormatWide, output.FormatJSON, output.FormatYAML)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the open ports of all namespaces")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := kube.Connect(flags, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if o.allNamespaces {
			c.Namespace = ""
		}
		return o.run(cmd.Context(), c, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func (o options) run(ctx context.Context, c *kube.Cluster, out, errOut io.Writer) error {
	live, err := readObjects(ctx, c)
	if err != nil {
		return err
	}
	r := live.report()
	switch {
	case o.format == output.FormatJSON || o.format == output.FormatYAML:
		err = output.Encode(out, r, o.format)
	case len(r.Ports) > 0:
		_, err = io.WriteString(out, o.table(r.Ports))
	case r.Complete && o.allNamespaces:
		fmt.Fprintln(errOut, "No port of listener-csi is open beyond the cluster.")
	case r.Complete:
		fmt.Fprintf(errOut, "No port of listener-csi is open beyond the cluster in namespace %s.\n", c.Namespace)
	}
	if err != nil || r.Complete {
		return err
	}
	fmt.Fprintln(errOut, "Warning: THE LIST MAY BE INCOMPLETE, because these could not be read:")
	for _, u := range r.Unread {
		fmt.Fprintf(errOut, "  %s: %s\n", u.Kind, output.OneLine(u.Message))
	}
	return output.ErrFinding
}
