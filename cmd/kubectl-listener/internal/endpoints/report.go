package endpoints

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// endpointsReport is what `endpoints` prints. Its lists are never null.
type endpointsReport struct {
	Groups         []appGroup     `json:"groups"`
	ListenerGroups []groupSummary `json:"listenerGroups,omitempty"`
}

// appGroup is the Listeners of one installation of one application. It has nothing to do with a ListenerGroup.
type appGroup struct {
	Namespace string             `json:"namespace"`
	App       string             `json:"app"`
	Instance  string             `json:"instance"`
	Listeners []*listenerSummary `json:"listeners"`

	title string // replaces App and Instance in the heading
}

// listenerSummary is what the report says about one Listener.
type listenerSummary struct {
	Name      string      `json:"name"` // of the object
	ShortName string      `json:"shortName"`
	Pod       string      `json:"pod,omitempty"` // empty unless the Listener was made for a pod's volume
	Class     string      `json:"class"`
	Type      string      `json:"type,omitempty"`
	Ready     bool        `json:"ready"`
	Reason    string      `json:"reason,omitempty"` // Reason and Message are empty if the Listener is ready
	Message   string      `json:"message,omitempty"`
	Unmounted bool        `json:"unmounted,omitempty"` // no pod mounts it, so its endpoints lead nowhere
	Endpoints []*endpoint `json:"endpoints"`           // sorted by port name, then with the default address first

	fullName string // namespace/name, for a message
	deserted bool   // see isDeserted
}

// endpoint is one port at one address.
type endpoint struct {
	PortName    string               `json:"portName"`
	Protocol    string               `json:"protocol"`
	Address     string               `json:"address"`
	AddressType v1alpha1.AddressType `json:"addressType"`
	Port        int32                `json:"port"`
	HostPort    string               `json:"hostPort"`
	URL         string               `json:"url,omitempty"`
	Probe       *probe               `json:"probe,omitempty"`
}

func newEndpointsReport(listeners []v1alpha1.Listener) endpointsReport {
	type key struct{ namespace, app, instance string }
	groups := map[key][]*listenerSummary{}
	namesakes := map[[3]string]*listenerSummary{}
	for _, l := range listeners {
		summary, k := summarize(&l), key{l.Namespace, l.Labels[kube.LabelApp], l.Labels[kube.LabelInstance]}
		groups[k] = append(groups[k], summary)
		name := [3]string{k.namespace, k.instance, summary.ShortName} // the parts that make up a settings key
		if other := namesakes[name]; other != nil {
			other.ShortName, summary.ShortName = other.Name, summary.Name
		}
		namesakes[name] = summary
	}
	report := endpointsReport{Groups: []appGroup{}}
	for k, summaries := range groups {
		slices.SortFunc(summaries, func(a, b *listenerSummary) int { return group.CompareNames(a.ShortName, b.ShortName) })
		report.Groups = append(report.Groups, appGroup{Namespace: k.namespace, App: k.app, Instance: k.instance, Listeners: summaries})
	}
	slices.SortFunc(report.Groups, func(a, b appGroup) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.App, b.App), cmp.Compare(a.Instance, b.Instance))
	})
	return report
}

// listeners returns the Listeners of all applications.
func (report endpointsReport) listeners() []*listenerSummary {
	var all []*listenerSummary
	for _, g := range report.Groups {
		all = append(all, g.Listeners...)
	}
	return all
}

func summarize(l *v1alpha1.Listener) *listenerSummary {
	summary := &listenerSummary{
		Name: l.Name, ShortName: shortName(l), fullName: l.Namespace + "/" + l.Name, Pod: l.Annotations[v1alpha1.AnnotationPod],
		Class: exposure.ClassName(l), Type: l.Status.Type, Ready: true, Endpoints: []*endpoint{},
		Unmounted: meta.IsStatusConditionFalse(l.Status.Conditions, v1alpha1.ConditionMounted), deserted: isDeserted(l),
	}
	if problem := exposure.Readiness(l); problem != nil {
		summary.Ready, summary.Reason, summary.Message = false, problem.Reason, problem.Message()
	}
	for _, a := range l.Status.IngressAddresses {
		for _, name := range slices.Sorted(maps.Keys(a.Ports)) {
			e := &endpoint{
				PortName: name, Protocol: portlist.ProtocolOf(l, name), Address: a.Address, AddressType: a.AddressType,
				Port: a.Ports[name], HostPort: net.JoinHostPort(a.Address, strconv.Itoa(int(a.Ports[name]))),
			}
			if scheme := schemeOf(name); scheme != "" && e.isTCP() {
				e.URL = (&url.URL{Scheme: scheme, Host: e.HostPort}).String()
			}
			summary.Endpoints = append(summary.Endpoints, e)
		}
	}
	slices.SortStableFunc(summary.Endpoints, func(a, b *endpoint) int { return cmp.Compare(a.PortName, b.PortName) })
	return summary
}

func (e *endpoint) isTCP() bool { return e.Protocol == string(corev1.ProtocolTCP) }

// shortName drops from a Listener's name what its group already says, and the usual name of the volume:
// hbase-master-0-listener and listener-hbase-master-0 both become master-0.
func shortName(l *v1alpha1.Listener) string {
	name := l.Name
	if pod := l.Annotations[v1alpha1.AnnotationPod]; pod != "" {
		if volume, ok := strings.CutSuffix(name, "-"+pod); ok { // a StatefulSet's claim
			name = pod + "-" + volume
		}
	} else {
		name = strings.TrimPrefix(name, "listener-")
	}
	name = strings.TrimSuffix(name, "-listener")

	// Drop the instance's name, unless what remains starts with an ordinal or a ReplicaSet's hash, which says too
	// little.
	rest, hash := strings.TrimPrefix(name, l.Labels[kube.LabelInstance]+"-"), l.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if rest == "" || rest[0] < 'a' || hash != "" && strings.HasPrefix(rest, hash) {
		return name
	}
	return rest
}

// schemeOf goes by the convention that a port's name holds its protocol as a word: http, ui-http, https-admin.
func schemeOf(portName string) string {
	for _, scheme := range []string{"https", "http"} {
		if slices.Contains(strings.Split(portName, "-"), scheme) {
			return scheme
		}
	}
	return ""
}

// unmountedAfter is how long the controller waits, when a Listener's last pod has gone, before Mounted turns false.
const unmountedAfter = 5 * time.Second

// isDeserted reports whether a Listener has had a pod and has none now, as after a scale-down. One that a user has just
// written has none either, but its address may be wanted before its pods are made. Its Mounted condition is false from
// the start.
func isDeserted(l *v1alpha1.Listener) bool {
	mounted := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionMounted)
	if mounted == nil || mounted.Status != metav1.ConditionFalse {
		return false
	}
	return l.Annotations[v1alpha1.AnnotationPod] != "" || mounted.LastTransitionTime.Sub(l.CreationTimestamp.Time) >= unmountedAfter
}

// dropDeadEndpoints takes the endpoints of deserted Listeners out of the report, so that no program dials them. It
// returns a remark on each Listener that has no pod.
func (report endpointsReport) dropDeadEndpoints() []string {
	var remarks []string
	for _, summary := range report.listeners() {
		switch {
		case summary.deserted:
			summary.Endpoints = []*endpoint{}
			remarks = append(remarks, fmt.Sprintf("the endpoints of Listener %s are left out, because its pod has gone", summary.fullName))
		case summary.Unmounted:
			remarks = append(remarks, fmt.Sprintf("no pod mounts Listener %s yet", summary.fullName))
		}
	}
	return remarks
}
