package volume

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A claim from a StatefulSet's template is named after one pod, its host, and leads only to that. Any other pod that mounts
// it is a guest, such as a copy made by "kubectl debug --copy-to". A guest gets the volume's files and none of its traffic,
// and has no say in its Listener.

// HostOf returns the name of the pod that a claim is named after, if pod is only its guest, and otherwise "". findSet returns
// a StatefulSet of the pod's namespace by its name, or nil.
//
// The claim's name alone proves nothing, because a Deployment may well share a plain claim called "listener-web-1".
func HostOf(claim string, pod *corev1.Pod, findSet func(name string) *appsv1.StatefulSet) string {
	last := strings.LastIndex(claim, "-")
	if _, numbered := parseOrdinal(claim[last+1:]); !numbered || isMadeFor(claim, pod) {
		return ""
	}
	var host string
	for _, v := range pod.Spec.Volumes {
		// A copy keeps the host name that the StatefulSet gave the original, and may outlive the StatefulSet.
		if ClaimName(pod, v) == claim && claim == v.Name+"-"+pod.Spec.Hostname && metav1.GetControllerOfNoCopy(pod) == nil {
			host = pod.Spec.Hostname
		}
	}
	// The claim is called <template>-<set>-<ordinal>, and both names may have dashes.
	for i := 0; i < last && host == ""; i++ {
		if claim[i] != '-' {
			continue
		}
		set := findSet(claim[i+1 : last])
		if set != nil && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == claim[:i] }) {
			host = claim[i+1:]
		}
	}
	if host == pod.Name {
		return ""
	}
	return host
}

// AsGuest returns a guest's overrides laid over those of the claim's host, which are empty while that pod is away. The host
// decides which Listener the claim leads to.
func (o Overrides) AsGuest(host Overrides) Overrides {
	if host.pod == nil {
		return o
	}
	values := map[string]string{}
	maps.Copy(values, host.values)
	for key, value := range o.values {
		if key != v1alpha1.OptionListenerClass && key != v1alpha1.OptionListenerName {
			values[key] = value
		}
	}
	if _, name := host.Target("", ""); name != "" {
		values[v1alpha1.OptionListenerName] = name // It has the host's ordinal.
	}
	o.values = values
	return o
}

// HostAwaited explains a guest whose claim has no Listener.
func HostAwaited(claim, host string) *explain.Problem {
	return explain.Waiting(v1alpha1.ReasonListenerNotFound, explain.Claim(claim),
		"claim %q is from a StatefulSet's template, and only pod %q can give it a Listener", claim, host).
		WithFix("start that pod, or give this one a listener volume of its own")
}
