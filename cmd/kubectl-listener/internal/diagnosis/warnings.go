package diagnosis

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// warnings returns what is amiss with a volume, though it breaks no link.
func (c chain) warnings(links []*Link) []*Link {
	var found []*Link
	note := func(object explain.Object, problems ...*explain.Problem) {
		for _, problem := range problems {
			if problem == nil || slices.ContainsFunc(links, func(l *Link) bool { return l.Message == problem.Cause }) {
				continue
			}
			found = append(found, warningLink(object, c.Name, problem))
		}
	}
	switch claim := explain.Claim(c.claimName); {
	case c.CSI != nil:
		note(explain.Volume(c.Name), warning.MistypedOptions(c.CSI.VolumeAttributes, explain.Volume(c.Name))...)
		note(explain.Volume(c.Name), c.secretOperatorWarning())
	case c.claim.Object == nil:
		note(claim, warning.MistypedOptions(c.claimTemplate().Annotations, claim)...)
	default:
		note(claim, warning.OfClaim(c.claim.Object, c.attributes())...)
		note(claim, c.secretOperatorWarning())
	}
	pod := explain.Pod(c.pod.Name)
	if c.claim.Err == nil { // Otherwise the volume's class is unknown.
		note(pod, warning.OfInjected(c.pod, c.Name, c.attributes())...)
	}
	if l := c.ownListener(); l != nil {
		if c.host == "" { // A guest gets no traffic, so its ports do not matter.
			note(pod, c.portsLeftOut(l))
			note(pod, warning.PortMismatches(c.pod, l, c.service.Object)...)
		}
		if c.way != nil {
			note(explain.Listener(l.Name), c.way.Warn(c.surroundings()))
		}
		note(explain.Listener(l.Name), explain.FromWarnings(l)...)
		note(explain.Listener(l.Name), c.misdirectedNames()...)
	}
	if c.group.Object != nil {
		note(explain.Group(c.groupName), group.Read(c.group.Object, c.pod.Namespace, c.groupName).Warning)
	}
	return found
}

// portsLeftOut names the ports that the volume does not expose, unless they are only those of a mesh's proxy.
func (c chain) portsLeftOut(l *v1alpha1.Listener) *explain.Problem {
	options, mistake := c.options()
	if problem := warning.PortsLeftOut(c.pod, volume.Volume{Options: options, Listener: l.Name}, l); mistake == nil && problem.IsBroken() {
		return problem
	}
	return nil
}

func warningLink(object explain.Object, volumeName string, problem *explain.Problem) *Link {
	l := (&Link{Kind: object.Kind, Name: object.Name, Volume: volumeName}).problem(problem)
	l.State = StateWarning
	return l
}

// These are the names by which a pod asks Stackable's secret-operator for a volume.
const (
	secretStorageClass    = "secrets.stackable.tech"
	secretScopeAnnotation = "secrets.stackable.tech/scope"
)

// secretOperatorWarning warns of a volume that we accept and Stackable's secret-operator does not, if the pod also has a
// volume of that operator.
func (c chain) secretOperatorWarning() *explain.Problem {
	secrets := slices.DeleteFunc(slices.Clone(c.pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.Ephemeral == nil || ptr.Deref(v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName, "") != secretStorageClass
	})
	for _, secret := range secrets {
		scopes := strings.Split(secret.Ephemeral.VolumeClaimTemplate.Annotations[secretScopeAnnotation], ",")
		switch {
		case !slices.Contains(scopes, "listener-volume="+c.Name):
		case c.CSI != nil:
			return explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Volume(c.Name),
				"Stackable's secret-operator finds a Listener only through a claim, so it will not provide the volume %q", secret.Name).
				WithFix("declare the volume %q as a generic ephemeral volume, or with a claim template", c.Name)
		// The secret-operator looks up the Listener only to learn whether the secret is tied to a node. The scope "node"
		// already says so.
		case volume.NeedsOrdinal(c.writtenName()) && c.listenerName != "" && !slices.Contains(scopes, "node"):
			return explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Claim(c.claimName),
				"Stackable's secret-operator reads %s letter for letter, so it will look for a Listener %.253q, and will not provide the volume %q",
				v1alpha1.OptionListenerName, c.writtenName(), secret.Name).
				WithFix("add node to that volume's %s, or write %q in the claim's annotation", secretScopeAnnotation, c.listenerName)
		}
	}
	if len(secrets) == 0 || volume.NeedsOrdinal(c.writtenName()) {
		return nil
	}
	return c.untidyTarget()
}

// untidyTarget warns that the secret-operator will not understand a class or Listener annotation with capitals or stray
// spaces.
func (c chain) untidyTarget() *explain.Problem {
	annotations := c.claimTemplate().Annotations
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		tidyKey, tidyValue := userinput.Normalize(key), userinput.Normalize(annotations[key])
		namesTarget := tidyKey == v1alpha1.OptionListenerClass || tidyKey == v1alpha1.OptionListenerName
		if namesTarget && (tidyKey != key || tidyValue != annotations[key]) {
			return explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Claim(c.claimName),
				"Stackable's secret-operator reads the annotation %s: %.253q letter for letter, and will not find the Listener", key, annotations[key]).
				WithFix("write %s: %.253s", tidyKey, tidyValue)
		}
	}
	return nil
}
