package volume

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
)

// The option source-ranges keeps clients out. So unlike the others, it counts even if it is misspelled, or if the volume's
// options have a mistake.

// LooksLikeRanges reports whether a key was probably meant to be the option source-ranges.
var LooksLikeRanges = regexp.MustCompile(`(?i)source.?range`).MatchString

// addRanges keeps the ranges as they were typed. One that does not parse must reach a running pod's Listener, and close it. The
// value "any" is for a pod that lifts the ranges of its volume, since an empty one would override nothing.
func (o *Options) addRanges(value string) *explain.Problem {
	typed := strings.Fields(separators.Replace(value))
	if len(typed) == 0 || slices.Equal(typed, []string{"any"}) {
		return nil
	}
	o.sourceRanges = slices.Compact(slices.Sorted(slices.Values(append(o.sourceRanges, typed...))))
	if mistake := exposure.CheckRanges(typed); mistake != nil {
		return invalid(o.place, "%s", mistake.Cause).WithFix("%s", mistake.Fix)
	}
	return nil
}

// SourceRangesOf returns the source ranges in attributes, even if the options are invalid.
func SourceRangesOf(attributes map[string]string) []string {
	return Overrides{}.validOptions(attributes).sourceRanges
}

// SourceRangesOfClaim returns the narrowest source ranges that a claim's pods ask for. A pod that waits for another to give up
// the claim has no say.
func SourceRangesOfClaim(claim *corev1.PersistentVolumeClaim, pods []*corev1.Pod) []string {
	var lists [][]string
	for i, pod := range slices.SortedFunc(slices.Values(pods), leadingFirst) {
		if asked := overridesFor(claim, pod).validOptions(claim.Annotations).sourceRanges; len(asked) > 0 && (i == 0 || podstate.Started(pod)) {
			lists = append(lists, asked)
		}
	}
	if len(lists) == 0 {
		return nil
	}
	return exposure.NarrowestRanges(lists)
}
