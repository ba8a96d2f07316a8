package endpoints

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
)

// pollInterval is how often --wait checks again. A watch would not be enough, because no event says that a port has
// begun to accept connections.
const pollInterval = 500 * time.Millisecond

// await calls gather until nothing is missing, and then returns true. It returns false if the time runs out. Meanwhile
// it writes to progress what it is waiting for.
func (o options) await(ctx context.Context, c *kube.Cluster, selector labels.Selector, progress io.Writer) (endpointsReport, bool, error) {
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	var last endpointsReport
	var missing []string
	for {
		// Read the workloads before the Listeners. A pod that starts between the two reads then shows in at least one.
		// A ListenerGroup says by itself, with minMembers, how many to wait for.
		var coming []string
		var report endpointsReport
		var err error
		if o.group == "" {
			coming, err = startingWorkloads(ctx, c, selector)
		}
		if err == nil {
			report, _, err = o.gather(ctx, c, selector)
		}
		switch first := last.Groups == nil; {
		case !first && (ctx.Err() != nil || transient(err)): // Keep the last complete result.
		case err != nil:
			return report, false, err
		default:
			now := append(report.troubles(), coming...)
			// A file of settings has a ListenerGroup only if --group asks for it.
			hasGroup := len(report.ListenerGroups) > 0 && (!o.asSettings() || o.group != "")
			hasListener := slices.ContainsFunc(report.listeners(), func(summary *listenerSummary) bool { return !summary.deserted })
			if len(now) == 0 && (hasGroup || hasListener) {
				return report, true, nil
			} else if len(now) == 0 {
				now = []string{"no Listener matches, or only ones whose pods have gone"}
			}
			if first || now[0] != missing[0] {
				fmt.Fprintln(progress, "Waiting:", output.OneLine(now[0]))
			}
			last, missing = report, now
		}
		if kube.Pause(ctx, pollInterval) != nil {
			fmt.Fprintf(progress, "Timed out after %s:\n", o.timeout)
			for _, what := range missing {
				fmt.Fprintln(progress, " ", output.OneLine(what))
			}
			return last, false, nil
		}
	}
}

// transient reports whether an error is that of an API server which is busy or restarting.
func transient(err error) bool {
	return utilnet.IsConnectionRefused(err) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) || apierrors.IsTimeout(err)
}

// startingWorkloads names the StatefulSets and pods whose Listeners may not exist yet. Without this check, --wait would
// end as soon as the first replica's Listener is ready. It matches the selector against the pods' labels, and skips the
// kinds that the user may not list.
func startingWorkloads(ctx context.Context, c *kube.Cluster, selector labels.Selector) ([]string, error) {
	var starting []string
	var sets appsv1.StatefulSetList
	if err := c.List(ctx, &sets, client.InNamespace(c.Namespace)); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("list StatefulSets: %w", err)
	}
	for _, set := range sets.Items {
		want := ptr.Deref(set.Spec.Replicas, 1)
		if set.Status.Replicas >= want || set.DeletionTimestamp != nil || !selector.Matches(labels.Set(set.Spec.Template.Labels)) {
			continue
		}
		if slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(claim corev1.PersistentVolumeClaim) bool { return kube.NamesTarget(claim.Annotations) }) ||
			hasListenerVolume(ctx, c, set.Namespace, set.Spec.Template.Spec) {
			starting = append(starting, fmt.Sprintf("StatefulSet %s/%s has %d of %d pods", set.Namespace, set.Name, set.Status.Replicas, want))
		}
	}

	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: selector},
		client.MatchingFields{"status.phase": string(corev1.PodPending)}); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	var waiting []string
	for _, pod := range pods.Items {
		if !kube.Mounted(&pod) && pod.DeletionTimestamp == nil && hasListenerVolume(ctx, c, pod.Namespace, pod.Spec) {
			waiting = append(waiting, fmt.Sprintf("pod %s/%s has not started; see `kubectl listener why -n %[1]s %[2]s`", pod.Namespace, pod.Name))
		}
	}
	return append(waiting, starting...), nil
}

func hasListenerVolume(ctx context.Context, c client.Reader, namespace string, pod corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		switch {
		case v.CSI != nil:
			return volume.IsInline(v)
		case v.Ephemeral != nil:
			return kube.NamesTarget(v.Ephemeral.VolumeClaimTemplate.Annotations)
		case v.PersistentVolumeClaim != nil:
			claim := kube.Get[corev1.PersistentVolumeClaim](ctx, c, namespace, v.PersistentVolumeClaim.ClaimName).Object
			return claim != nil && kube.NamesTarget(claim.Annotations)
		}
		return false
	})
}
