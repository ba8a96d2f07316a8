package plugin

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
)

// diagnosis is what `why` prints.
type diagnosis struct {
	Namespace string  `json:"namespace"`
	Pod       string  `json:"pod"`
	Started   bool    `json:"started"`
	Cause     *link   `json:"cause,omitempty"` // the one of Links to mend first
	Links     []*link `json:"links"`
	Warnings  []*link `json:"warnings,omitempty"` // mistakes that do not keep the pod from starting
}

// diagnose judges the facts.
func diagnose(f *facts) diagnosis {
	d := diagnosis{Namespace: f.pod.Namespace, Pod: f.pod.Name, Started: mounted(f.pod), Links: []*link{podLink(f)}}
	var names []string
	for _, v := range f.volumes {
		names = append(names, v.Name)
	}
	for _, problem := range warning.MistypedOverrides(f.pod, names) {
		d.Warnings = append(d.Warnings, warningLink(explain.Pod(f.pod.Name), "", problem))
	}
	if !podstate.Finished(f.pod) || f.pod.DeletionTimestamp != nil {
		d.Links = append(d.Links, configMapLinks(f)...)
		d.followVolumes(f)
	}
	d.Cause = causeAmong(d.Links)
	return d
}

// followVolumes adds the links and warnings of the pod's volumes, and the links of the components that they need.
func (d *diagnosis) followVolumes(f *facts) {
	if len(f.volumes) == 0 {
		return
	}
	if f.pod.DeletionTimestamp == nil { // A pod that is being deleted needs only the driver, to remove its files.
		controller := controllerLink(f)
		for _, v := range f.volumes {
			c := chain{volumeFacts: v, all: f, pod: f.pod}
			links := c.links(controller.State)
			d.Links = append(d.Links, links...)
			d.Warnings = append(d.Warnings, c.warnings(links)...)
		}
		d.Links = append(d.Links, controller)
	}
	if f.nodeName != "" {
		d.Links = append(d.Links, driverLink(f))
	}
}

// causeAmong returns the link to mend first, or nil.
func causeAmong(links []*link) *link {
	for _, isCause := range []func(*link) bool{
		// A changed address calls for a restart, which does not help while another link is broken. So those come first.
		func(l *link) bool { return l.State == stateBroken && l.Reason != reasonAddressChanged },
		func(l *link) bool { return l.State == stateBroken },
		func(l *link) bool { return l.State == stateWaiting && !l.isSymptom },
		func(l *link) bool { return l.State == stateWaiting },
	} {
		if i := slices.IndexFunc(links, isCause); i >= 0 {
			return links[i]
		}
	}
	return nil
}

func podLink(f *facts) *link {
	pod := f.pod
	l := &link{Kind: explain.KindPod, Name: pod.Name, isSymptom: true}
	describe := fmt.Sprintf("if this lasts, see `kubectl describe pod -n %s %s`", pod.Namespace, pod.Name)
	for _, v := range f.volumes {
		if failures := warning.LauncherFailures(pod, v.Name); len(failures) > 0 && pod.DeletionTimestamp == nil {
			return l.problem(failures[0])
		}
	}
	switch failure := lastEvent(f.events, "FailedMount"); {
	case len(f.volumes) == 0:
		return l.ok("has no listener volume")
	case pod.DeletionTimestamp != nil:
		return l.ok("Terminating")
	case podstate.Finished(pod):
		return l.ok("%s, and needs no address any more", pod.Status.Phase)
	case mounted(pod):
		return l.ok("%s on node %s", pod.Status.Phase, pod.Spec.NodeName)
	case pod.Spec.NodeName == "":
		return l.waiting(reasonNotScheduled, cmp.Or(podstate.Condition(pod, corev1.PodScheduled).Message, "the scheduler has not placed the pod yet"), describe)
	case failure != nil:
		return l.waiting(reasonNotMounted, "kubelet last reported: "+failure.Message, "kubelet tries again within two minutes; "+describe)
	}
	return l.waiting(reasonNotMounted, fmt.Sprintf("kubelet on node %s has not mounted the pod's volumes yet", pod.Spec.NodeName), describe)
}
