package exposure

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// KindSharedLoadBalancer is the way in through a load balancer that the Listeners of a namespace and class share. Each
// of their ports has a number of its own there. The package sharedport chooses the numbers.
const KindSharedLoadBalancer Kind = "SharedLoadBalancer"

var sharedLoadBalancerWay = Way{
	Kind:   KindSharedLoadBalancer,
	Shared: true,
	Trial:  balancerTrial,
	chosenBy: func(class *v1alpha1.ListenerClassSpec) bool {
		return class.ServiceType == v1alpha1.ServiceTypeLoadBalancer && class.SharedLoadBalancer != nil
	},
	serviceType: corev1.ServiceTypeClusterIP,
	rules:       sharedLoadBalancerRules{},
}

type sharedLoadBalancerRules struct{ usualRules }

// check refuses a class whose load balancer could never be made, before the Listener gives up a way in that works.
func (sharedLoadBalancerRules) check(e *Exposure) *explain.Problem {
	if len(e.ports) == 0 {
		return e.noPorts()
	}
	_, problem := e.Balancer(sharedport.BalancerName(sharedport.PoolName(e.className), 1), nil, nil)
	return cmp.Or(problem, e.checkOverridesForSharing())
}

// checkOverridesForSharing refuses overrides that were written to keep clients out of a load balancer of the Listener's own.
// They cannot reach the shared one, which would let those clients in. We know few of the providers' annotations, so a
// Listener that still has its own load balancer may have none at all.
func (e *Exposure) checkOverridesForSharing() *explain.Problem {
	asked := e.accessOfOverrides()
	keys := asked.restrictingKeys()
	if e.listener.Status.Type == string(KindLoadBalancer) && asked.serviceType == "" {
		keys = slices.Sorted(maps.Keys(asked.annotations))
	}
	what := "spec.loadBalancerSourceRanges"
	switch {
	case asked.hasRanges:
	case asked.balancerClass != "":
		what = "spec.loadBalancerClass"
	case len(keys) > 0:
		what = "the annotation " + keys[0]
	default:
		return e.limits().refusal
	}
	return badOverride("objectOverrides sets %.300s, which cannot reach the load balancer that the Listeners of ListenerClass %q share", what, e.className).
		WithFix("remove it if the class admits the right clients, or use a class without sharedLoadBalancer").At(e.theListener())
}

// Pool returns the class's range, without anything that is in it. The way must be Shared.
func (e *Exposure) Pool() *sharedport.Pool { return poolOf(e.className, e.class) }

// PoolOf is Pool for a class. It returns nil if the class has no shared load balancer.
func PoolOf(class *v1alpha1.ListenerClass) *sharedport.Pool {
	if !WayOf(class).Shared {
		return nil
	}
	return poolOf(class.Name, &class.Spec)
}

func poolOf(className string, class *v1alpha1.ListenerClassSpec) *sharedport.Pool {
	shared := class.SharedLoadBalancer
	return &sharedport.Pool{
		Name: sharedport.PoolName(className), First: int32(shared.FirstPort), Last: int32(shared.LastPort), PerBalancer: int(shared.PortsPerBalancer),
		// A name that all Listeners have in common can lead to only one load balancer.
		OneBalancer: class.AdvertisedHost != "" && variablesIn(class.AdvertisedHost).ofListener == "",
	}
}

// MovesToSharedBalancer reports whether the Listener's class has a shared load balancer, while it still has the addresses
// of another way in, or its numbers on another class's load balancer.
func (e *Exposure) MovesToSharedBalancer() bool {
	status := e.listener.Status
	if !e.way.Shared {
		return false
	}
	if status.SharedLoadBalancer == nil {
		return len(status.IngressAddresses) > 0
	}
	pool, _ := sharedport.PoolOf(status.SharedLoadBalancer.ServiceName)
	return pool != sharedport.PoolName(e.className)
}

// Assign returns the numbers that the Listener should have in a pool. With a problem, they are those that it can keep.
func (e *Exposure) Assign(pool *sharedport.Pool) ([]sharedport.Assignment, *explain.Problem) {
	var needs []sharedport.Need
	ports := 0
	for _, p := range e.ports {
		i := slices.IndexFunc(needs, func(n sharedport.Need) bool { return n.Port == p.Port })
		if i < 0 {
			i, needs = len(needs), append(needs, sharedport.Need{Name: p.Name, Port: p.Port})
		}
		if protocol := corev1.Protocol(p.Protocol); !slices.Contains(needs[i].Protocols, protocol) {
			needs[i].Protocols, ports = slices.Sorted(slices.Values(append(needs[i].Protocols, protocol))), ports+1
		}
	}
	assignments, shortage := pool.Choose(e.listener.Name, needs)
	lacks := func(format string, args ...any) *explain.Problem {
		return e.inClassField("sharedLoadBalancer", explain.Broken(v1alpha1.ReasonSharedPortUnavailable, explain.Object{}, format, args...))
	}
	const raise = "raise portsPerBalancer if your load balancer takes more"
	const wait = "wait, if a Listener has gone in the last ten minutes; "
	switch {
	case shortage == sharedport.NoShortage:
		return assignments, nil
	case pool.First > pool.Last:
		return assignments, lacks("the range is backwards, because firstPort %d is above lastPort %d", pool.First, pool.Last).WithFix("swap the two")
	case shortage == sharedport.RangeFull:
		return assignments, lacks("the range from %d to %d is too full in namespace %q for the %s that this Listener needs", pool.First, pool.Last, e.listener.Namespace, numbers(len(needs))).
			WithFix("widen the range, expose fewer ports (volume option \"ports\"), or delete Listeners that no pod mounts; "+
				"a freed number stays with its Listener's name for ten minutes, unless you remove it from ConfigMap %q", sharedport.LedgerName(pool.Name))
	case ports > pool.PerBalancer:
		return assignments, lacks("the Listener has %d ports, which must all be on one load balancer, and portsPerBalancer is %d", ports, pool.PerBalancer).
			WithFix("expose fewer ports (volume option \"ports\"), or " + raise)
	case len(assignments) > 0:
		return assignments, lacks("the Listener needs another port, and its load balancer %q has no room for more than %d", assignments[0].Balancer, pool.PerBalancer).
			WithFix(wait + raise + ", or delete the Listener and its pods, which moves it to another address")
	}
	return assignments, lacks("the load balancer has no room for more than %d ports, and a second one is not made, because advertisedHost can lead to only one", pool.PerBalancer).
		WithFix(wait + raise + ", or move some pods to a second class with another advertisedHost")
}

func numbers(n int) string {
	if n == 1 {
		return "one number"
	}
	return fmt.Sprintf("%d numbers", n)
}

// UseAssignments says which numbers the Listener has now. Until this is called, those in its status count.
func (e *Exposure) UseAssignments(assignments []sharedport.Assignment) {
	e.shared = nil
	if len(assignments) == 0 {
		return
	}
	e.shared = &v1alpha1.SharedPorts{ServiceName: assignments[0].Balancer, Ports: map[string]int32{}}
	for _, a := range assignments {
		for _, p := range e.ports {
			if p.Port == a.Port && slices.Contains(a.Protocols, corev1.Protocol(p.Protocol)) {
				e.shared.Ports[p.Name] = a.Number
			}
		}
	}
}

// BalancerName returns the name of the shared load balancer on which the Listener has its numbers, or "".
func (e *Exposure) BalancerName() string {
	if !e.way.Shared || e.shared == nil {
		return ""
	}
	return e.shared.ServiceName
}

// Balancer returns the Service of a shared load balancer. It holds nothing that is particular to one Listener, so each
// of them comes to the same result. live is the Service that exists, or nil.
func (e *Exposure) Balancer(name string, openings []sharedport.Opening, live *corev1.Service) (*manifest.Of[serviceSpec], *explain.Problem) {
	m := &manifest.Of[serviceSpec]{TypeMeta: serviceTypeMeta, Spec: *corev1ac.ServiceSpec().WithType(corev1.ServiceTypeLoadBalancer)}
	e.setLoadBalancerFields(&m.Spec)
	for _, key := range slices.Sorted(maps.Keys(e.class.ServiceAnnotationTemplates)) {
		if found := variablesIn(e.class.ServiceAnnotationTemplates[key]).ofListener; found != "" {
			return nil, e.inClassField("serviceAnnotationTemplates["+key+"]",
				badTemplate("%.40s has no value on a load balancer that many Listeners share", found).WithFix("use only {namespace}"))
		}
	}
	if problem := e.applyClass(m); problem != nil {
		return nil, problem
	}
	if problem := checkBalancerSpec(&m.Spec); problem != nil {
		return nil, e.inClassField("serviceOverrides", problem.WithFix("remove it"))
	}
	e.accessOfClass().shape(&m.Spec, live)
	for _, o := range openings {
		m.Spec.WithPorts(corev1ac.ServicePort().WithName(o.Name()).WithPort(o.Number).WithProtocol(o.Protocol))
	}
	m.Metadata.WithName(name).WithNamespace(e.listener.Namespace).WithLabels(map[string]string{
		"app.kubernetes.io/managed-by": v1alpha1.ManagedBy,
		v1alpha1.LabelSharedByClass:    sharedport.PoolName(e.className),
	})
	return m, nil
}

// checkBalancerSpec refuses the overrides with which a port would not reach its own Listener's pods.
func checkBalancerSpec(spec *serviceSpec) *explain.Problem {
	switch {
	case len(spec.Selector) > 0:
		return badOverride("may not set spec.selector on a shared load balancer, because every port would lead to the selected pods")
	case len(spec.Ports) > 0:
		return badOverride("may not set spec.ports on a shared load balancer, whose ports come from the range")
	case *spec.Type != corev1.ServiceTypeLoadBalancer:
		return badOverride("may not change spec.type of a shared load balancer")
	case ptr.Deref(spec.ExternalTrafficPolicy, "") == corev1.ServiceExternalTrafficPolicyLocal:
		return badOverride("may not set spec.externalTrafficPolicy to Local on a shared load balancer, which checks a node for the whole Service and not for each port")
	}
	return nil
}

// JudgeBalancer explains why the Service that has the name of a shared load balancer cannot be used as one.
func JudgeBalancer(service *corev1.Service) *explain.Problem {
	atFault := explain.Service(service.Name)
	switch {
	case !sharedport.IsBalancer(service):
		return explain.Broken(v1alpha1.ReasonNameConflict, atFault, "Service %q exists and is not the shared load balancer that needs this name, so it is left alone", service.Name).
			WithFix("delete it, or use a class of another name")
	case service.DeletionTimestamp != nil:
		return explain.Waiting(v1alpha1.ReasonWaitingForService, atFault,
			"the shared load balancer %q is being deleted, and will be made anew once its finalizers %v are gone", service.Name, service.Finalizers).
			WithFix("if this lasts, see who owns those finalizers")
	}
	return nil
}

// LedgerTaken explains that somebody else's ConfigMap has the name of a pool's ledger.
func LedgerTaken(pool *sharedport.Pool) *explain.Problem {
	name := sharedport.LedgerName(pool.Name)
	return explain.Broken(v1alpha1.ReasonNameConflict, explain.ConfigMap(name),
		"ConfigMap %q exists and is not the record of shared ports that needs this name, so it is left alone", name).WithFix("delete it, or use a class of another name")
}

// Selects reports whether a pod is among those that a Listener's traffic goes to.
func Selects(l *v1alpha1.Listener, pod *corev1.Pod) bool {
	return labels.ValidatedSetSelector(selector(l)).Matches(labels.Set(pod.Labels))
}

func (sharedLoadBalancerRules) clientPort(e *Exposure, port corev1.ServicePort) int32 {
	for _, p := range e.ports {
		if p.Port == port.Port && e.shared != nil {
			return e.shared.Ports[p.Name]
		}
	}
	return 0
}

// findEndpoints returns the load balancer's addresses, with those of the Listener's numbers that are open on it.
func (sharedLoadBalancerRules) findEndpoints(e *Exposure, o Observed) endpoints {
	ports := map[string]int32{}
	if o.Balancer != nil && e.shared != nil {
		open := sharedport.OpeningsOf(o.Balancer)
		for _, p := range e.ports {
			if number := e.shared.Ports[p.Name]; slices.Contains(open, sharedport.Opening{Number: number, Protocol: corev1.Protocol(p.Protocol)}) {
				ports[p.Name] = number
			}
		}
	}
	if len(ports) == 0 {
		return endpoints{noHost: explain.Waiting(v1alpha1.ReasonWaitingForService, e.theListener(), "the Listener has no open port on a shared load balancer yet").
			WithFix(CheckController)}
	}
	found := e.balancerEndpoints(o.Balancer, ports)
	if len(o.Balancer.Spec.Selector) > 0 {
		found.noTraffic = explain.Broken(v1alpha1.ReasonFieldOverridden, explain.Service(o.Balancer.Name),
			"somebody has given the shared load balancer %q a selector, so each of its ports also leads to the selected pods", o.Balancer.Name).
			WithFix("remove spec.selector, and delete the Endpoints and EndpointSlices that Kubernetes has made for it")
	}
	return found
}

func (sharedLoadBalancerRules) recordPorts(e *Exposure, status *v1alpha1.ListenerStatus, _ *corev1.Service) {
	retireNodePorts(status)
	status.SharedLoadBalancer = e.shared.DeepCopy()
}

// fitEntry withholds the entry until every port has a number and is open.
func (sharedLoadBalancerRules) fitEntry(e *Exposure, entry *v1alpha1.PodListener, _ *corev1.Service, _ Placement) (bool, *explain.Problem) {
	if len(entry.IngressAddresses) == 0 {
		return false, nil
	}
	published := entry.IngressAddresses[0].Ports
	return !slices.ContainsFunc(e.ports, func(p v1alpha1.ListenerPort) bool {
		return published[p.Name] == 0 || e.listener.Spec.SamePort && entry.BindPorts[p.Name] != published[p.Name]
	}), nil
}
