package volume

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A pod's ordinal is its index in its StatefulSet, or its completion index in an Indexed Job. The option listener-name
// may hold the variable {ordinal}, so that each replica joins another Listener.
//
// An inline volume's name is filled in whenever it is read. A claim's is filled in when the claim gets its
// PersistentVolume, which holds the result. From then on, the claim is like any other that names a Listener.

const ordinalVariable = "{ordinal}"

var (
	spacedOrdinal = regexp.MustCompile(`\{\s*ordinal\s*\}`)
	// braces also matches the variables of other languages whole, so that a message can quote "${ordinal}" or "{{ordinal}}".
	braces = regexp.MustCompile(`\$?\{+[^{}]*\}*|\}+`)
)

// normalizeName cleans up the value of listener-name, so that " Seat-{ Ordinal }" becomes "seat-{ordinal}".
func normalizeName(value string) string {
	return spacedOrdinal.ReplaceAllString(userinput.Normalize(value), ordinalVariable)
}

// NeedsOrdinal reports whether a Listener's name, as Target or parseOptions returns it, is still to be filled in.
func NeedsOrdinal(name string) bool {
	return strings.Contains(name, ordinalVariable)
}

func fillOrdinal(name string, ordinal int32) string {
	return strings.ReplaceAll(name, ordinalVariable, strconv.Itoa(int(ordinal)))
}

// ordinalOf returns a pod's ordinal, and whether it has one.
//
// A pod loses its owner in a restore from backup and in a deletion with --cascade=orphan, and must keep its Listener
// then. So the labels that Kubernetes has given the pod count too. They must agree with the pod's name, because a copy
// that somebody makes for debugging may have them as well, and must not take the traffic of the original.
func ordinalOf(pod *corev1.Pod) (int32, bool) {
	words := strings.Split(pod.Name, "-")
	if len(words) < 2 {
		return 0, false
	}
	owner := metav1.GetControllerOf(pod)
	if owner != nil && owner.Kind == "StatefulSet" || pod.Labels[appsv1.StatefulSetPodNameLabel] == pod.Name {
		return parseOrdinal(words[len(words)-1])
	}
	// The pod of an Indexed Job is called <job>-<index>-<random>. The label has the same key as the annotation.
	if index := words[len(words)-2]; pod.Labels[batchv1.JobCompletionIndexAnnotation] == index {
		return parseOrdinal(index)
	}
	return 0, false
}

func parseOrdinal(word string) (int32, bool) {
	ordinal, err := strconv.ParseInt(word, 10, 32)
	return int32(ordinal), err == nil
}

// NameForPod fills a pod's ordinal into a Listener's name. If the pod has none, it returns the name as it is.
func NameForPod(name string, pod *corev1.Pod) string {
	if !NeedsOrdinal(name) {
		return name
	}
	if ordinal, ok := ordinalOf(pod); ok {
		return fillOrdinal(name, ordinal)
	}
	return name
}

// ForPod returns the options with a pod's ordinal filled in, or explains that the pod has none.
func (o Options) ForPod(pod *corev1.Pod) (Options, *explain.Problem) {
	if !NeedsOrdinal(o.Name) {
		return o, nil
	}
	ordinal, ok := ordinalOf(pod)
	if !ok {
		return o, invalid(o.placeOf(v1alpha1.OptionListenerName), "%s is %q, and pod %q has no ordinal", v1alpha1.OptionListenerName, o.Name, pod.Name).
			WithFix("run the pod in a StatefulSet or in a Job with completionMode: Indexed, or write the Listener's name in full")
	}
	return o.withOrdinal(ordinal)
}

// ForClaim returns the options of a claim without a PersistentVolume, with the claim's ordinal filled in. pods are those
// that mount the claim.
//
// A claim has the ordinal of the pod that it was made for. A plain claim has none, even if it has only one pod now. Its
// PersistentVolume would hold that pod's Listener for good, and every later replica would join that one too.
func (o Options) ForClaim(claim *corev1.PersistentVolumeClaim, pods []*corev1.Pod) (Options, *explain.Problem) {
	if !NeedsOrdinal(o.Name) {
		return o, nil
	}
	// A claim that has been bound before needs its volume back, whether or not its pod is there. That is so after the
	// release of a pin, and after a restore from backup.
	if ordinal, ok := ordinalInName(claim); ok && claim.Spec.VolumeName != "" {
		return o.withOrdinal(ordinal)
	}
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return isMadeFor(claim.Name, pod) }); i >= 0 {
		return o.ForPod(pods[i])
	}
	if len(pods) == 0 {
		return o, explain.Waiting(v1alpha1.ReasonWaitingForPods, o.place, "%s is %q, and no pod mounts claim %q yet", v1alpha1.OptionListenerName, o.Name, claim.Name).
			WithFix("create the pod")
	}
	return o, invalid(o.place, "%s is %q, and claim %q has no ordinal, because it was not made for one pod", v1alpha1.OptionListenerName, o.Name, claim.Name).
		WithFix("write the Listener's name in full, or give each replica its own volume with a StatefulSet's volumeClaimTemplates")
}

func (o Options) withOrdinal(ordinal int32) (Options, *explain.Problem) {
	o.Name = fillOrdinal(o.Name, ordinal)
	return o, o.checkListenerName(o.Name).In(v1alpha1.OptionListenerName) // A long number can make the name too long.
}

// isMadeFor reports whether a claim has the name that Kubernetes gives a claim of this pod alone: that of an ephemeral
// volume, or of a StatefulSet's claim template.
func isMadeFor(claim string, pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return ClaimName(pod, v) == claim && (v.Ephemeral != nil || claim == v.Name+"-"+pod.Name)
	})
}

// ordinalInName returns the number that ends the name of a claim from a StatefulSet's claim template. The name of an
// ephemeral claim ends with the name of its volume instead, so a number there says nothing.
func ordinalInName(claim *corev1.PersistentVolumeClaim) (int32, bool) {
	if owner := metav1.GetControllerOf(claim); owner != nil && owner.Kind == "Pod" && strings.HasPrefix(claim.Name, owner.Name+"-") {
		return 0, false
	}
	return parseOrdinal(claim.Name[strings.LastIndex(claim.Name, "-")+1:])
}

// NamesForClaim returns every name that ForClaim can make of a Listener's name. It needs no pod, so an index of claims
// can use it. That works because the name of a pod's own claim contains the pod's name, and so its ordinal. There is
// more than one result only for a name with several numbers, such as that of the ephemeral claim db-2-0-listener.
func NamesForClaim(name string, claim *corev1.PersistentVolumeClaim) []string {
	if !NeedsOrdinal(name) {
		return []string{name}
	}
	if ordinal, ok := ordinalInName(claim); ok {
		return []string{fillOrdinal(name, ordinal)}
	}
	var names []string
	for word := range strings.SplitSeq(claim.Name, "-") {
		if ordinal, ok := parseOrdinal(word); ok {
			names = append(names, fillOrdinal(name, ordinal))
		}
	}
	return names
}
