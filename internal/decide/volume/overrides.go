package volume

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A pod overrides an option of one of its volumes with the annotation <volume>.listeners.stackable.tech/<option>. A
// StatefulSet's claim template cannot be edited and its pod template can, so this lets a rolling update change an option.

// Overrides are the options that a pod's annotations give one of its volumes. The zero value overrides nothing.
type Overrides struct {
	pod    *corev1.Pod
	volume string
	values map[string]string // by the key of the option
}

// OverridesOf returns a pod's overrides for one of its volumes. An empty option overrides nothing.
func OverridesOf(pod *corev1.Pod, volumeName string) Overrides {
	o := Overrides{pod: pod, volume: volumeName}
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		if name, option := CutOverrideKey(key); name == volumeName && !isEmpty(option, pod.Annotations[key]) {
			if o.values == nil {
				o.values = map[string]string{}
			}
			o.values[option] = pod.Annotations[key]
		}
	}
	return o
}

// CutOverrideKey returns the volume and the option that the key of a pod's annotation names. Both are empty if it is no
// override.
func CutOverrideKey(key string) (volumeName, option string) {
	volumeName, option, _ = strings.Cut(key, ".")
	if option = normalizeKey(option); !strings.HasPrefix(option, v1alpha1.GroupName+"/") {
		return "", ""
	}
	return userinput.Normalize(volumeName), option
}

// OverridesOfClaim returns the overrides that decide a claim's class or Listener: those of the first of its pods in the
// order of leadingFirst.
func OverridesOfClaim(claim *corev1.PersistentVolumeClaim, pods []*corev1.Pod) Overrides {
	if len(pods) == 0 {
		return Overrides{}
	}
	return overridesFor(claim, slices.MinFunc(pods, leadingFirst))
}

// overridesFor returns a pod's overrides for the first of its volumes that mounts a claim.
func overridesFor(claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) Overrides {
	for _, v := range pod.Spec.Volumes {
		if ClaimName(pod, v) == claim.Name {
			return OverridesOf(pod, v.Name)
		}
	}
	return Overrides{}
}

// leadingFirst puts the pods that have started first, and then the older ones.
func leadingFirst(a, b *corev1.Pod) int {
	switch {
	case podstate.Started(a) == podstate.Started(b):
		return ownership.OlderFirst(a, b)
	case podstate.Started(a):
		return -1
	}
	return 1
}

// ChangesTarget reports whether the pod names a class or a Listener.
func (o Overrides) ChangesTarget() bool {
	class, name := Target(o.values)
	return class != "" || name != ""
}

// Target returns the class and the Listener that the pod names, with {ordinal} filled in. If it names neither, Target
// returns its arguments, which are those of the volume.
func (o Overrides) Target(class, name string) (string, string) {
	if !o.ChangesTarget() {
		return class, name
	}
	class, name = Target(o.values)
	return class, NameForPod(name, o.pod)
}

// Apply returns a volume's attributes with the overrides laid over them. A class and a Listener's name exclude each
// other, so either one on the pod replaces both. A name also replaces the options that shape the volume's own Listener,
// except source-ranges, which is never dropped in silence.
func (o Overrides) Apply(attributes map[string]string) map[string]string {
	if len(o.values) == 0 {
		return attributes
	}
	replaced := slices.Collect(maps.Keys(o.values))
	if o.ChangesTarget() {
		replaced = append(replaced, v1alpha1.OptionListenerClass, v1alpha1.OptionListenerName)
	}
	if _, name := Target(o.values); name != "" {
		replaced = append(replaced, v1alpha1.OptionPorts, v1alpha1.OptionNodePorts, v1alpha1.OptionSamePort)
	}
	if slices.ContainsFunc(replaced, LooksLikeRanges) {
		replaced = append(replaced, v1alpha1.OptionSourceRanges)
	}
	merged := maps.Clone(o.values)
	for key, value := range attributes {
		if !slices.Contains(replaced, normalizeKey(key)) {
			merged[key] = value
		}
	}
	return merged
}

// Parse is parseOptions with the overrides applied. It tells a mistake on the pod from one in the volume.
func (o Overrides) Parse(attributes map[string]string, place explain.Object) (Options, *explain.Problem) {
	for _, key := range slices.Sorted(maps.Keys(o.values)) {
		alone := Options{place: explain.Pod(o.pod.Name)}
		if problem := alone.set(key, o.values[key]); problem != nil {
			return Options{}, o.blame(key, problem)
		}
	}
	options, problem := parseOptions(o.Apply(attributes), place)
	if problem != nil && len(o.values) > 0 {
		problem = problem.In("with the pod's annotations %s.%s/*", o.volume, v1alpha1.GroupName)
	}
	options.overrides = o
	return options, problem
}

// blame says where the option with a problem is written: in an annotation of the pod, or else in the volume.
func (o Overrides) blame(key string, problem *explain.Problem) *explain.Problem {
	if _, onPod := o.values[key]; onPod {
		return problem.At(explain.Pod(o.pod.Name)).In("the pod's annotation %s.%.100s", o.volume, key)
	}
	return problem.In("%.100s", key)
}

// CheckSharing keeps one pod from changing the Listener of the other pods that mount its claim. If their overrides lead
// to different Listeners, the pod that came later waits. If both run, neither changes the Listener. attributes are those
// of the claim's PersistentVolume, own are the overrides of the pod to check, and pods are all that mount the claim.
func CheckSharing(claim *corev1.PersistentVolumeClaim, attributes map[string]string, own Overrides, pods []*corev1.Pod) *explain.Problem {
	pod, bound := own.pod, BoundAttributes(claim, attributes)
	for _, other := range slices.SortedFunc(slices.Values(pods), leadingFirst) {
		theirs := overridesFor(claim, other)
		if len(own.values)+len(theirs.values) == 0 || !podstate.Started(other) && leadingFirst(pod, other) < 0 {
			continue
		}
		// A pod with a mistake in its options holds up nobody, unless it is running behind the Listener already.
		if _, mistake := ParseBoundOptions(claim, attributes, theirs); mistake != nil && !podstate.Started(other) {
			continue
		}
		if own.validOptions(bound).sameListener(theirs.validOptions(bound)) {
			continue
		}
		problem := invalid(explain.Pod(pod.Name), "claim %q is also mounted by pod %q, and with the two pods' annotations they ask for different Listeners", claim.Name, other.Name).
			WithFix("give all pods of the claim the same listener-class, listener-name, ports, node-ports, same-port and source-ranges, and replace them together, as with the strategy Recreate")
		problem.NeedsPerson = other.DeletionTimestamp == nil
		return problem
	}
	return nil
}

// validOptions returns a volume's options with the overrides applied, and leaves out each one that has a mistake.
func (o Overrides) validOptions(attributes map[string]string) (options Options) {
	merged := o.Apply(attributes)
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		_ = options.set(key, merged[key])
	}
	return options
}

func (o Options) sameListener(other Options) bool {
	return o.Class == other.Class && o.Name == other.Name && o.samePort == other.samePort && maps.Equal(o.nodePorts, other.nodePorts) &&
		slices.Equal(o.sourceRanges, other.sourceRanges) && slices.Equal(slices.Sorted(slices.Values(o.ports)), slices.Sorted(slices.Values(other.ports)))
}

// OwnAttributes returns those options of a pod's volume that the pod itself holds: its overrides, and the attributes of
// an inline volume.
func OwnAttributes(pod *corev1.Pod, v corev1.Volume) map[string]string {
	var attributes map[string]string
	if IsInline(v) {
		attributes = v.CSI.VolumeAttributes
	}
	return OverridesOf(pod, v.Name).Apply(attributes)
}
