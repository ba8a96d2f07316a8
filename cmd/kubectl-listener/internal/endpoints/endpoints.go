// Package endpoints is `kubectl listener endpoints`. It gathers one report from the cluster, and then renders it.
package endpoints

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

type options struct {
	view

	selector     string
	wait         bool
	timeout      time.Duration
	probeTimeout time.Duration
}

// Command returns the command, which reaches the cluster as flags say.
func Command(flags *genericclioptions.ConfigFlags) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     "endpoints",
		Aliases: []string{"endpoint", "ep"},
		Short:   "List where clients can reach each Listener",
		Long: `List where clients can reach each Listener, grouped by the labels app.kubernetes.io/name and
app.kubernetes.io/instance, and then each ListenerGroup with its lists. With --group, list the members of
one ListenerGroup.

--probe skips UDP and SCTP. Behind a Route, a Gateway or a load balancer that proxies, Open means only that the
proxy answers.

The exit code is 1 if --wait times out or a probe fails, and 2 for any other error.`,
		Example: `  # List the endpoints in the current namespace
  kubectl listener endpoints

  # Find every HBase server in the cluster, and try to connect to each
  kubectl listener endpoints -A -l app.kubernetes.io/name=hbase --probe

  # Wait until the servers answer, then load their addresses into the shell
  eval "$(kubectl listener endpoints -l app.kubernetes.io/instance=trino --wait --probe -o env)"

  # Wait for the members of a ListenerGroup, and set LISTENER_ENDPOINTS_<PORT> to their list
  eval "$(kubectl listener endpoints --group valkey --wait -o env)"

  # Write a file for a Hadoop client to include
  kubectl listener endpoints -o hadoop-xml > endpoints.xml`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("endpoints takes no names; select with -l, as in -l %s=%s", kube.LabelInstance, args[0])
			}
			return nil
		},
	}
	output.AddFormatFlag(cmd, &o.format, output.FormatWide, output.FormatJSON, output.FormatYAML, output.FormatEnv, output.FormatProperties, output.FormatHadoopXML)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the endpoints of all namespaces")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "Label selector for the Listeners, as in -l key1=value1,key2!=value2")
	cmd.Flags().StringVar(&o.group, "group", "", "List only the members of this ListenerGroup, which may be a mirror")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "Wait until there is a Listener or ListenerGroup and all are ready; with --probe, until all accept a connection too")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long --wait waits; 0 means for ever")
	cmd.Flags().BoolVar(&o.probed, "probe", false, "Try a TCP connection to each endpoint from this machine")
	cmd.Flags().DurationVar(&o.probeTimeout, "probe-timeout", 3*time.Second, "How long --probe gives each connection")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.group = userinput.Normalize(o.group)
		selector, err := labels.Parse(strings.Trim(o.selector, ", "))
		switch {
		case err != nil:
			return fmt.Errorf("--selector %q is not understood; write key=value,key2!=value2: %w", o.selector, err)
		case o.group != "" && (o.allNamespaces || !selector.Empty()):
			return errors.New("--group names one ListenerGroup, which selects its own members; leave out -A and -l")
		case cmd.Flags().Changed("timeout") && !o.wait:
			return errors.New("--timeout limits --wait; add --wait, or use --probe-timeout or --request-timeout")
		case o.timeout < 0:
			return errors.New("--timeout is negative; give a duration such as 90s, or 0 to wait for ever")
		case o.probeTimeout <= 0:
			return errors.New("--probe-timeout must be positive; give a duration such as 3s")
		}
		c, err := kube.Connect(flags, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if o.allNamespaces {
			c.Namespace = ""
		}
		return o.run(cmd.Context(), c, selector, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func (o options) run(ctx context.Context, c *kube.Cluster, selector labels.Selector, out, errOut io.Writer) error {
	var report endpointsReport
	var good bool
	var err error
	if o.wait {
		report, good, err = o.await(ctx, c, selector, errOut)
	} else {
		report, good, err = o.gather(ctx, c, selector)
	}
	if err != nil {
		return err
	}
	var warnings []string
	if o.asSettings() && !o.wait { // await has already printed what is missing.
		warnings = report.troubles()
	}
	if o.forPrograms() {
		warnings = append(warnings, report.dropDeadEndpoints()...)
	}
	if err := report.render(out, o.view); err != nil {
		return err
	}
	switch {
	case o.wait:
	case report.isEmpty() && o.allNamespaces:
		fmt.Fprintln(errOut, "No Listeners found.")
	case report.isEmpty():
		fmt.Fprintf(errOut, "No Listeners found in namespace %s.\n", c.Namespace)
	}
	for _, warning := range warnings {
		fmt.Fprintln(errOut, "Warning:", output.OneLine(warning))
	}
	if !good {
		return output.ErrFinding
	}
	return nil
}

// gather reads the report, probes its endpoints if asked, and reports whether no probe failed.
func (o options) gather(ctx context.Context, c *kube.Cluster, selector labels.Selector) (report endpointsReport, good bool, err error) {
	if o.group != "" {
		report, err = o.reportOfGroup(ctx, c)
	} else {
		report, err = reportOfSelector(ctx, c, selector)
	}
	return report, err == nil && (!o.probed || report.probe(ctx, o.probeTimeout)), err
}

func reportOfSelector(ctx context.Context, c *kube.Cluster, selector labels.Selector) (report endpointsReport, err error) {
	var listeners v1alpha1.ListenerList
	if err := c.List(ctx, &listeners, client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: selector}); meta.IsNoMatchError(err) {
		return report, kube.ErrNotInstalled
	} else if err != nil {
		return report, fmt.Errorf("list Listeners: %w", err)
	}
	report = newEndpointsReport(listeners.Items)
	report.ListenerGroups, err = listGroups(ctx, c, selector)
	return report, err
}

func (report endpointsReport) isEmpty() bool {
	return len(report.Groups)+len(report.ListenerGroups) == 0
}

// troubles names each Listener and ListenerGroup that is not ready, and each endpoint whose probe failed. It passes
// over a deserted Listener, because nothing is coming that would mend that.
func (report endpointsReport) troubles() []string {
	var troubles []string
	for _, g := range report.ListenerGroups {
		if !g.Ready {
			troubles = append(troubles, fmt.Sprintf("ListenerGroup %s/%s is not ready: %s", g.Namespace, g.Name, g.Message))
		}
	}
	for _, summary := range report.listeners() {
		if !summary.Ready && !summary.deserted {
			troubles = append(troubles, fmt.Sprintf("Listener %s is not ready: %s", summary.fullName, summary.Message))
		}
		for _, e := range summary.Endpoints {
			if e.Probe != nil && e.Probe.Result == probeFailed {
				troubles = append(troubles, fmt.Sprintf("Listener %s accepts no connection at %s: %s", summary.fullName, e.HostPort, e.Probe.Error))
			}
		}
	}
	return troubles
}
