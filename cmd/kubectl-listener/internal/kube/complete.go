package kube

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
)

// completionTimeout keeps a cluster that does not answer from freezing the user's shell.
const completionTimeout = 5 * time.Second

// CompleteKubectlFlags offers the values of --namespace and --context.
func CompleteKubectlFlags(root *cobra.Command, flags *genericclioptions.ConfigFlags) {
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", CompleteNames(flags, corev1.SchemeGroupVersion.WithKind("Namespace"))))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, err := flags.ToRawKubeConfigLoader().RawConfig()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return output.Matching(slices.Sorted(maps.Keys(config.Contexts)), typed)
	}))
}

// CompleteNames offers the names of the objects of a kind.
func CompleteNames(flags *genericclioptions.ConfigFlags, kind schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		if *flags.Timeout == "0" { // API discovery ignores the context, so it needs a timeout of its own.
			*flags.Timeout = completionTimeout.String()
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		c, err := Connect(flags, cmd.ErrOrStderr())
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := c.List(ctx, &list, client.InNamespace(c.Namespace)); err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var names []string
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
		return output.Matching(names, typed)
	}
}
