package diagnosis

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// chain judges the links of one volume, which are the objects that its addresses depend on. It looks at the objects
// themselves, because their conditions are missing or out of date exactly when the controller is at fault. It uses the
// same rules as the controller, from internal/decide.
type chain struct {
	*volumeFacts

	all *facts
	pod *corev1.Pod
}

// links returns the volume's links, from the pod's spec to the pod's entry. controller is the state of the controller's
// own link.
func (c chain) links(controller State) []*Link {
	links := c.follow()
	if controller != StateBroken || c.isClosed() {
		c.addReport(links, controller)
	}
	for _, l := range links {
		l.Volume = c.Name
		l.isSymptom = l.isSymptom || l.Reason == exposure.ReasonNotReconciled && c.awaitsScheduler()
	}
	return links
}

func (c chain) follow() []*Link {
	links := []*Link{c.volumeLink()}
	if c.claimName != "" {
		links = append(links, c.claimLink())
	}
	if links[len(links)-1].State == StateBroken || c.listenerName == "" && c.groupName == "" {
		return links
	}
	if c.pvName != "" {
		links = append(links, c.pvLink())
	}
	if c.listenerName != "" {
		links = append(links, c.listenerLinks()...)
	}
	if c.groupName != "" {
		links = append(links, c.groupLink())
	}
	if c.hasCertificate() {
		links = append(links, c.certificateLink())
	}
	return append(links, c.entryLink())
}

// listenerLinks returns the links of the volume's Listener and of its way in.
func (c chain) listenerLinks() []*Link {
	links := []*Link{c.listenerLink()}
	if !c.byName || c.listener.Object != nil {
		links = append(links, c.classLink(), c.serviceLink())
	}
	links = append(links, c.sharedLinks()...)
	if c.hasRoute() {
		links = append(links, c.routeLink())
	}
	return links
}

// awaitsScheduler reports whether the volume is waiting for the scheduler to choose a node. The controller may wait for that too.
func (c chain) awaitsScheduler() bool {
	if c.pod.Spec.NodeName != "" {
		return false
	}
	claim := c.claimTemplate()
	return c.claimName == "" || claim.Spec.VolumeName == "" && claim.Annotations[volume.AnnotationSelectedNode] == ""
}

// ownListener returns the Listener that serves this volume, or nil if there is none that we can read.
func (c chain) ownListener() *v1alpha1.Listener {
	if l := c.listener.Object; l != nil && (c.byName || c.standingOf(c.pod, l) == ownership.Own) {
		return l
	}
	return nil
}

func (c chain) entryLink() *Link {
	l := &Link{Kind: explain.KindPodListeners, Name: v1alpha1.PodListenersName(c.pod.UID), isSymptom: c.pod.Spec.NodeName == ""}
	members, created := c.all.podListeners.OrEmpty().Spec.Extras[c.Name].Members, c.all.podListeners.OrEmpty().CreationTimestamp
	switch entry, ok := c.all.entry(c.Name); {
	case c.all.podListeners.Err != nil:
		return l.unknown(c.all.podListeners.Err)
	case c.listenerName == "" && len(members) > 0:
		return l.ok("has %d members", len(members))
	case !ok && c.certificateReport() != nil:
		l.isSymptom = true
		return c.withRefusal(l.waiting(v1alpha1.ReasonWaitingForCertificate, "gets its address with the certificate", "see the certificate's link"), created)
	case !ok:
		return c.withRefusal(l.awaitsController("the controller has given no address yet"), created)
	case volume.Outdated(entry):
		return l.broken(reasonAddressChanged,
			fmt.Sprintf("the pod started with %s, and its volume now holds %s", exposure.Describe(entry.StartedWith), exposure.Describe(entry.IngressAddresses)),
			fmt.Sprintf("restart the pod, unless its server rereads the files; with %s: Restart, the controller does that", v1alpha1.OptionOnAddressChange))
	default:
		return l.ok("%s", exposure.Describe(entry.IngressAddresses))
	}
}
