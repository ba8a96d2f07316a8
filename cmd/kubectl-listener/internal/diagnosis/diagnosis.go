// Package diagnosis finds what holds a pod up, for `why` and for the pods of `check`. It first gathers facts from the cluster,
// and then judges from them each link that the pod's addresses depend on.
package diagnosis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Diagnosis says whether anything holds a pod up. `why` prints it.
type Diagnosis struct {
	Namespace string  `json:"namespace"`
	Pod       string  `json:"pod"`
	Started   bool    `json:"started"`
	Cause     *Link   `json:"cause,omitempty"` // the one of Links to mend first
	Links     []*Link `json:"links"`
	Warnings  []*Link `json:"warnings,omitempty"` // mistakes that do not keep the pod from starting
}

// OfPod reads what a pod depends on, and judges it. With a nil resolver, it does not check where host names lead.
func OfPod(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, r Resolver) (Diagnosis, error) {
	f, err := gatherFacts(ctx, c, pod)
	if err != nil {
		return Diagnosis{}, err
	}
	if r != nil {
		f.resolveNames(ctx, r)
	}
	return diagnose(f), nil
}

// diagnose judges the facts.
func diagnose(f *facts) Diagnosis {
	d := Diagnosis{Namespace: f.pod.Namespace, Pod: f.pod.Name, Started: kube.Mounted(f.pod), Links: []*Link{podLink(f)}}
	var names []string
	for _, v := range f.volumes {
		names = append(names, v.Name)
	}
	if problem := warning.NotInjected(f.pod, names); problem != nil && f.pod.DeletionTimestamp == nil {
		d.Links[0].problem(problem)
	}
	for _, problem := range warning.MistypedOverrides(f.pod, names) {
		d.Warnings = append(d.Warnings, warningLink(explain.Pod(f.pod.Name), "", problem))
	}
	if !podstate.Finished(f.pod) || f.pod.DeletionTimestamp != nil {
		for _, g := range f.configMapGroups {
			d.Links = append(d.Links, judgeGroup(&Link{Kind: explain.KindGroup, Name: g.Name}, &g))
		}
		d.followVolumes(f)
	}
	d.Cause = causeAmong(d.Links)
	return d
}

// followVolumes adds the links and warnings of the pod's volumes, and the links of the components that they need.
func (d *Diagnosis) followVolumes(f *facts) {
	if len(f.volumes) == 0 {
		return
	}
	if f.pod.DeletionTimestamp == nil { // A pod that is being deleted needs only the driver, to remove its files.
		controller := f.ControllerLink()
		for _, v := range f.volumes {
			c := chain{volumeFacts: v, all: f, pod: f.pod}
			links := c.links(controller.State)
			d.Links = append(d.Links, links...)
			d.Warnings = append(d.Warnings, c.warnings(links)...)
		}
		d.Links = append(d.Links, controller)
	}
	if f.nodeName != "" {
		node := NodeFacts{Name: f.nodeName, Node: f.node, CSINode: f.csiNode, Plugins: f.Plugins, missesDriver: kubeletMissesDriver(f)}
		d.Links = append(d.Links, f.DriverLink(node))
	}
}

// causeAmong returns the link to mend first, or nil.
func causeAmong(links []*Link) *Link {
	return cmp.Or(
		// A changed address calls for a restart, which does not help while another link is broken. Nor can a certificate
		// be issued without the controller and the node plugin. So the other links come first.
		first(links, func(l *Link) bool {
			return l.State == StateBroken && l.Reason != reasonAddressChanged && l.Kind != kindCertificate
		}),
		first(links, func(l *Link) bool { return l.State == StateBroken }),
		first(links, func(l *Link) bool { return l.State == StateWaiting && !l.isSymptom }),
		first(links, func(l *Link) bool { return l.State == StateWaiting }),
	)
}

// first returns the first link that matches, or nil.
func first(links []*Link, matches func(*Link) bool) *Link {
	if i := slices.IndexFunc(links, matches); i >= 0 {
		return links[i]
	}
	return nil
}

func podLink(f *facts) *Link {
	pod := f.pod
	l := &Link{Kind: explain.KindPod, Name: pod.Name, isSymptom: true}
	describe := fmt.Sprintf("if this lasts, see `kubectl describe pod -n %s %s`", pod.Namespace, pod.Name)
	for _, v := range f.volumes {
		if failures := warning.LauncherFailures(pod, v.Name); len(failures) > 0 && pod.DeletionTimestamp == nil {
			return l.problem(failures[0])
		}
	}
	switch failure := kube.LastEvent(f.events, "FailedMount"); {
	case len(f.volumes) == 0:
		return l.ok("has no listener volume")
	case pod.DeletionTimestamp != nil:
		return l.ok("Terminating")
	case podstate.Finished(pod):
		return l.ok("%s, and needs no address any more", pod.Status.Phase)
	case kube.Mounted(pod):
		return l.ok("%s on node %s", pod.Status.Phase, pod.Spec.NodeName)
	case pod.Spec.NodeName == "":
		return l.waiting(reasonNotScheduled, cmp.Or(podstate.Condition(pod, corev1.PodScheduled).Message, "the scheduler has not placed the pod yet"), describe)
	case failure != nil:
		return l.waiting(reasonNotMounted, "kubelet last reported: "+failure.Message, "kubelet tries again within two minutes; "+describe)
	}
	return l.waiting(reasonNotMounted, fmt.Sprintf("kubelet on node %s has not mounted the pod's volumes yet", pod.Spec.NodeName), describe)
}

// kubeletMissesDriver reports whether kubelet's last FailedMount Event says that the driver is not registered. For a
// user who may not read the CSINode, that message is the only evidence.
func kubeletMissesDriver(f *facts) bool {
	failure := kube.LastEvent(f.events, "FailedMount")
	return !kube.Mounted(f.pod) && failure != nil && strings.Contains(failure.Message, v1alpha1.DriverName+" not found in the list of registered CSI drivers")
}
