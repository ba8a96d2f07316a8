// Package check is `kubectl listener check`. It judges the installation, lists the Listeners and pods that this version
// affects, and then tries each class with a pod, and certificates with one more.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// timeToObject is how long a person at a terminal has to stop the check, after it has said that it may cost money.
const timeToObject = 5 * time.Second

var errInterrupted = errors.New("the check was interrupted, so its results are not complete")

// checker is one run of `check`.
type checker struct {
	*kube.Cluster

	version    string // the plugin's
	classNames []string
	timeout    time.Duration
	results    printer
	notices    io.Writer
}

// Command returns the command, which reaches the cluster as flags say. version is the plugin's.
func Command(flags *genericclioptions.ConfigFlags, version string) *cobra.Command {
	k := &checker{version: version}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "See whether listener-csi works on this cluster",
		Long: `Check the installation and the versions of its parts. Then, for each ListenerClass, start a small pod in the current
namespace, read its listener volume, and connect to the address in it from this machine. A ClusterIP class passes once
its pod has read its address. A class that cannot be tried is Skipped, with the cause.

Then start one more pod, with the option tls, and verify its certificate. Unless the namespace has a CA already, that pod
gets a temporary namespace. The issuers of cert-manager are never asked, because they may limit or bill their certificates.

Also list, from all namespaces, the Listeners whose overrides this version refuses, those that it closes, and the pods whose
successors get fewer ports. For that, run the new version's check before an upgrade, or a takeover from Stackable.

A class of load balancers makes one, which may cost money. Everything is removed again, also if you interrupt the check.
If the command is killed, Kubernetes deletes its Jobs ten seconds after --timeout, but a temporary namespace stays.
The exit code is 0 if nothing has failed, 1 if something has, and 2 if the check could not be made.`,
		Example: `  # Check the installation and every class
  kubectl listener check

  # Check one class, in the namespace that will use it
  kubectl listener check --class external-stable -n data`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("check takes no arguments; to check one class, write --class %s", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output.AddFormatFlag(cmd, &k.results.format, output.FormatJSON, output.FormatYAML)
	cmd.Flags().StringSliceVar(&k.classNames, "class", nil, "The ListenerClasses to check, in place of all")
	cmd.Flags().DurationVar(&k.timeout, "timeout", 3*time.Minute, "How long a class may take to start its pod and to carry traffic")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("class", kube.CompleteNames(flags, v1alpha1.GroupVersion.WithKind(explain.KindClass))))
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if k.timeout <= 0 {
			return errors.New("--timeout must be positive, such as 5m")
		}
		// An empty shell variable must not turn the check of one class into that of all, which may cost money.
		if k.classNames = cleanNames(k.classNames); len(k.classNames) == 0 && cmd.Flags().Changed("class") {
			return errors.New("--class names no class; leave it out to check all of them")
		}
		// The API server warns that the pod has a host port or the like, and the results say what matters of that.
		if k.Cluster, err = kube.Connect(flags, io.Discard); err != nil {
			return err
		}
		k.results.out, k.notices = cmd.OutOrStdout(), cmd.ErrOrStderr()
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		context.AfterFunc(ctx, stop) // A second signal ends the program at once.
		return k.run(ctx)
	}
	return cmd
}

func cleanNames(typed []string) []string {
	var names []string
	for _, name := range typed {
		if name = userinput.Normalize(name); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (k *checker) run(ctx context.Context) error {
	installed, err := k.checkInstallation(ctx)
	if err == nil {
		k.results.add(checkWorkloads(ctx, k.Cluster, installed, k.classNames)...)
	}
	if err == nil && k.results.passed() {
		err = k.checkClasses(ctx, installed)
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	if err != nil {
		return err
	}
	return k.results.finish()
}

// checkClasses tries all classes at once, so that the check takes no longer than its slowest load balancer.
func (k *checker) checkClasses(ctx context.Context, installed *installation) error {
	classes, err := k.chooseClasses(ctx, installed)
	if len(classes) == 0 {
		return err
	}
	trials := make([]*trial, len(classes))
	for i := range classes {
		trials[i] = newTrial(k, classes[i], installed)
	}
	if err := trials[0].checkRights(ctx); err != nil {
		return err
	}
	if err := k.announce(ctx, classes); err != nil {
		return err
	}
	var running sync.WaitGroup
	for _, t := range trials {
		running.Go(func() { t.run(ctx) })
	}
	running.Wait()
	if i := slices.IndexFunc(trials, func(t *trial) bool { return t.report != nil }); i >= 0 && ctx.Err() == nil {
		k.results.add(installed.judgeImage(trials[i].report.Version))
	}
	if ctx.Err() == nil {
		k.checkCertificates(ctx, installed, trials)
	}
	return nil
}

// chooseClasses returns the classes to try, and gives a result to those that the namespace may not use.
func (k *checker) chooseClasses(ctx context.Context, installed *installation) ([]*v1alpha1.ListenerClass, error) {
	if installed.classes.Err != nil {
		return nil, fmt.Errorf("list the ListenerClasses: %w", installed.classes.Err)
	}
	all, namespace := kube.Classes(installed.classes.Object), kube.NamespaceOf(ctx, k.Cluster)
	for _, name := range k.classNames {
		if problem := exposure.ExplainClass(name, all, namespace); problem.IsBroken() {
			return nil, errors.New(problem.Cause)
		}
	}
	if len(all) == 0 {
		k.results.add(failed(explain.KindClass, "", v1alpha1.ReasonClassNotFound, "the cluster has no ListenerClass", "create one, or install with a preset"))
	}
	var chosen []*v1alpha1.ListenerClass
	for _, class := range all {
		switch refusal := exposure.CheckNamespace(class, namespace); {
		case len(k.classNames) > 0 && !slices.Contains(k.classNames, class.Name):
		case refusal.IsBroken():
			k.results.add(failed(explain.KindClass, class.Name, refusal.Reason, refusal.Cause, "to check it, give -n a namespace that may").as(stateSkipped))
		default:
			chosen = append(chosen, class)
		}
	}
	return chosen, nil
}

// announce says what is about to be made.
func (k *checker) announce(ctx context.Context, classes []*v1alpha1.ListenerClass) error {
	fmt.Fprintf(k.notices, "\nStarting a pod for each class, in namespace %q.\n", k.Namespace)
	defer fmt.Fprintln(k.notices)
	var billed []string
	for _, class := range classes {
		if exposure.WayOf(class).Trial.Billed {
			billed = append(billed, class.Name)
		}
	}
	if len(billed) == 0 {
		return nil
	}
	fmt.Fprintf(k.notices, "That makes a load balancer for %s, which may cost money for the minutes that it exists.\n", explain.List(billed))
	if !printers.IsTerminal(k.notices) {
		return nil
	}
	fmt.Fprintf(k.notices, "To avoid that, press Ctrl-C within %.0f seconds, and choose other classes with --class.\n", timeToObject.Seconds())
	return kube.Pause(ctx, timeToObject)
}
