// Package warning finds mistakes in a volume or a Listener that do not keep a pod from starting. The controller puts
// them in Events, and "kubectl listener why" prints them.
package warning

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var options = []string{
	v1alpha1.OptionListenerClass, v1alpha1.OptionListenerName, v1alpha1.OptionPorts,
	v1alpha1.OptionNodePorts, v1alpha1.OptionSamePort, v1alpha1.OptionOnAddressChange,
	v1alpha1.OptionListenerGroup, v1alpha1.OptionLauncher, v1alpha1.OptionTLS, v1alpha1.OptionReload,
}

// MistypedOptions finds the annotations or attributes that look like options, and lack the exact prefix.
// place is the inline volume or the claim that has them.
func MistypedOptions(attributes map[string]string, place explain.Object) []*explain.Problem {
	var warnings []*explain.Problem
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		prefix, name, hasPrefix := strings.Cut(userinput.Normalize(key), "/")
		if !hasPrefix {
			prefix, name = "", prefix
		}
		option := v1alpha1.GroupName + "/" + name
		nearly := isNearlyOurs(prefix)
		ignored := explain.Broken(v1alpha1.ReasonSettingIgnored, place, "%.100q is ignored, because it is not an option", key)
		switch {
		case prefix == v1alpha1.GroupName:
		case volume.LooksLikeRanges(name) && (prefix == "" || nearly):
			warnings = append(warnings, ignored.WithFix("write %s", v1alpha1.OptionSourceRanges))
		case (slices.Contains(options, option) || strings.HasPrefix(option, v1alpha1.OptionFilePrefix)) && (prefix == "" || nearly):
			warnings = append(warnings, ignored.WithFix("write %s", option))
		case nearly:
			warnings = append(warnings, ignored.WithFix("options start with %s/", v1alpha1.GroupName))
		}
	}
	return warnings
}

// MayBeOverride reports whether the key of a pod's annotation looks like one of ours, even if it is mistyped.
func MayBeOverride(key string) bool {
	prefix, _, _ := strings.Cut(userinput.Normalize(key), "/")
	return isNearlyOurs(prefix)
}

func isNearlyOurs(prefix string) bool {
	return strings.Contains(prefix, "listener") && strings.Contains(prefix, "stackable")
}

// MistypedOverrides finds the annotations of a pod that look like options, and override none. volumes are the names of
// the pod's listener volumes, of which it may have none.
func MistypedOverrides(pod *corev1.Pod, volumes []string) []*explain.Problem {
	var warnings []*explain.Problem
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		switch name, _ := volume.CutOverrideKey(key); {
		case !MayBeOverride(key), slices.Contains(volumes, name), servesInjection(pod, key):
		case strings.Contains(userinput.Normalize(key), "/inject"):
			warnings = append(warnings, explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Pod(pod.Name), "the pod's annotation %.320q is ignored, because it is misspelled", key).
				WithFix("write %s or %s", v1alpha1.AnnotationInjectContainers, v1alpha1.AnnotationInject))
		case len(volumes) == 0:
			warnings = append(warnings, explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Pod(pod.Name),
				"the pod's annotation %.320q is ignored, because the pod has no listener volume, and an option alone exposes nothing", key).
				WithFix("add a volume with the CSI driver %s and mount it, ask for one with the annotation %s, or remove this one", v1alpha1.DriverName, v1alpha1.AnnotationInject))
		default:
			_, option, _ := strings.Cut(key, "/")
			warnings = append(warnings, explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Pod(pod.Name),
				"the pod's annotation %.320q is ignored, because it names none of the pod's listener volumes", key).
				WithFix("write <volume>.%s/%s, where <volume> is one of: %s", v1alpha1.GroupName, option, explain.List(volumes)))
		}
	}
	return warnings
}

// OfClaim finds what is amiss with a claim's options. attributes are those of its volume, or its own annotations while it has none.
func OfClaim(claim *corev1.PersistentVolumeClaim, attributes map[string]string) []*explain.Problem {
	warnings := explain.Warnings(MistypedOptions(claim.Annotations, explain.Claim(claim.Name)))
	warnings.Add(editedTarget(claim, attributes))
	return warnings
}

// editedTarget warns if a claim names another class or Listener than its PersistentVolume. The PersistentVolume
// decides, so an edit to the claim has no effect.
func editedTarget(claim *corev1.PersistentVolumeClaim, attributes map[string]string) *explain.Problem {
	asked, bound := describeTarget(claim.Annotations), describeTarget(attributes)
	if asked == "" || volume.SameTarget(claim, attributes) {
		return nil
	}
	return explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Claim(claim.Name),
		"claim %q asks for %s, which is ignored, because it was bound with %s", claim.Name, asked, bound).
		WithFix("undo the edit, and put the option on the pod as the annotation <volume>.%s/<option>; or delete the claim and then the pod, which gives it a new address", v1alpha1.GroupName)
}

func describeTarget(attributes map[string]string) string {
	var parts []string
	class, name := volume.Target(attributes)
	if class != "" {
		parts = append(parts, fmt.Sprintf("listener-class %.253q", class))
	}
	if name != "" {
		parts = append(parts, fmt.Sprintf("listener-name %.253q", name))
	}
	return strings.Join(parts, " and ")
}

// NotSelected finds a pod that mounts a Listener and gets none of its traffic.
func NotSelected(pod *corev1.Pod, l *v1alpha1.Listener) *explain.Problem {
	var missing []string
	for _, key := range slices.Sorted(maps.Keys(l.Spec.ExtraPodSelectorLabels)) {
		if value, ok := pod.Labels[key]; !ok || value != l.Spec.ExtraPodSelectorLabels[key] {
			missing = append(missing, key+"="+l.Spec.ExtraPodSelectorLabels[key])
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return explain.Broken(v1alpha1.ReasonPodNotSelected, explain.Pod(pod.Name),
		"the pod gets no traffic from Listener %q, because it lacks %.500s", l.Name, strings.Join(missing, ", ")).
		WithFix("add that to its labels, or remove it from the Listener's extraPodSelectorLabels")
}

// OthersClaim explains that a pod gets no traffic through a claim. host is what volume.HostOf has returned for the two.
func OthersClaim(pod *corev1.Pod, claim, host string) *explain.Problem {
	if host == "" {
		return nil
	}
	return explain.Broken(v1alpha1.ReasonPodNotSelected, explain.Pod(pod.Name),
		"the pod gets no traffic, because claim %q is from a StatefulSet's template, and leads only to pod %q", claim, host).
		WithFix("to reach this pod, use kubectl port-forward, or give it a listener volume of its own")
}

// Intrusion finds a pod that takes traffic from a Listener which was made for another pod's volume.
// The caller has found that the pod mounts the Listener.
func Intrusion(pod *corev1.Pod, l *v1alpha1.Listener) *explain.Problem {
	if !ownership.IsVolumesOwn(l) || ownership.BelongsTo(l, pod.UID) {
		return nil
	}
	for _, v := range pod.Spec.Volumes {
		if volume.ClaimName(pod, v) == l.Name {
			return nil // The Listener has the name of its claim.
		}
	}
	return explain.Broken(v1alpha1.ReasonListenerShared, explain.Pod(pod.Name),
		"pod %q has joined Listener %q by name, and so takes a share of the traffic of the pod whose volume it was made for, and will lose it when that volume goes",
		pod.Name, l.Name).WithFix("use %s for an address of its own, or write a Listener for both to join", v1alpha1.OptionListenerClass)
}
