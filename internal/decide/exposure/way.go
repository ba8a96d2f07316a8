package exposure

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// ways lists every way in. The order matters: a class gets the first way whose chosenBy accepts it.
//
// A new way needs its fields in ListenerClassSpec, a file like way_clusterip.go (or like way_route.go, if it puts an object
// in front of the Service), and a place here before the way of the Service type that it uses. Add its Kind to the forbidigo
// pattern in .golangci.yml, to the comment on status.type and to docs/classes.md, teach doors.go to find its ports,
// and give the controller any new rights.
var ways = []*Way{&httpRouteWay, &tlsRouteWay, &routeWay, &sharedLoadBalancerWay, &loadBalancerWay, &nodePortWay, &hostPortWay, &clusterIPWay}

// Kind is the name of a way in. A Listener shows it as status.type.
type Kind string

// Way describes a way in, which is one means by which clients reach a Listener's pods. Everything that is particular to
// a way is in its file, way_<name>.go. Other code uses the fields and methods of the Way, and never tests its Kind.
type Way struct {
	Kind Kind
	// OnNodes means that clients connect to the node of each pod. So the way needs Observed.Nodes and
	// Observed.Pods, and a class may pin claims to nodes.
	OnNodes bool
	// Shared means that clients connect to a load balancer that many Listeners share. So the way needs
	// Observed.Balancer, and the class's annotations and overrides are for that Service, not for the Listener's own.
	Shared bool
	// RouteAPI is the kind of the route that we put in front of the Service, or nil.
	RouteAPI *API
	// ParentAPI is the kind of somebody else's object that the route attaches to, or nil.
	ParentAPI *API
	// Trial tells "kubectl listener check" how to try the way.
	Trial Trial

	chosenBy    func(*v1alpha1.ListenerClassSpec) bool
	serviceType corev1.ServiceType
	rules
}

// Trial says what a pod needs in order to try a way in, and what to expect of it.
type Trial struct {
	// InsideOnly means that the address is not meant for clients outside the cluster.
	InsideOnly bool
	// Billed means that the way makes a load balancer, which a cloud charges for, and which may take minutes to carry traffic.
	Billed bool
	// PortName returns the name that a class expects of the pod's port, or "". It is nil if the way takes any name.
	PortName func(*v1alpha1.ListenerClassSpec) string
	// HostPort means that the pod's port must be a host port.
	HostPort bool
	// IfUnreachable says what to look at if the pod has its address, and a client cannot connect there.
	IfUnreachable string
}

// rules are the decisions that differ between ways, in the order in which they are made. Each way embeds usualRules for
// the defaults, and replaces the methods in which it differs. Only findEndpoints has no default.
type rules interface {
	// check refuses a Listener that the way cannot expose.
	check(e *Exposure) *explain.Problem
	// shapeService sets the way's own fields of the Service, before overrides are laid over it.
	shapeService(e *Exposure, spec *serviceSpec)
	// finishService makes the way's last checks and changes to the Service, after the overrides have been applied. live
	// is the Service that exists, or nil.
	finishService(e *Exposure, spec *serviceSpec, live *corev1.Service, promises Promises) *explain.Problem
	// clientPort returns the number that clients connect to, for a port of the Service.
	clientPort(e *Exposure, port corev1.ServicePort) int32
	// parent names the object that the route attaches to. An empty namespace means the Listener's namespace.
	parent(class *v1alpha1.ListenerClassSpec) types.NamespacedName
	// route returns the object of RouteAPI that should exist.
	route(e *Exposure, o Observed) (RoutePlan, *explain.Problem)
	// isAttachedAsAsked reports whether a live object of RouteAPI takes its clients from where the class says.
	isAttachedAsAsked(e *Exposure, route Object) bool
	// findEndpoints returns where clients can connect. o.Service is not nil.
	findEndpoints(e *Exposure, o Observed) endpoints
	// recordPorts stores node ports in the status, so that a Service that is made again can ask for the same ones.
	// service may be nil.
	recordPorts(e *Exposure, status *v1alpha1.ListenerStatus, service *corev1.Service)
	// fitEntry adapts an entry, which was made from the Listener's status, to one pod. It returns false if the
	// pod must not get the entry yet. It also returns a problem if the cause concerns only this pod.
	fitEntry(e *Exposure, entry *v1alpha1.PodListener, service *corev1.Service, at Placement) (bool, *explain.Problem)

	// JudgeService tells "kubectl listener why" how a Service of the way's type is doing: in a few words, or as a problem.
	JudgeService(s Surroundings) (string, *explain.Problem)
	// Warn tells "kubectl listener why" about anything that may keep clients from reaching an address, even though all
	// of our objects look right.
	Warn(s Surroundings) *explain.Problem
}

// endpoints says where clients can connect. It may hold hosts and a problem at once.
type endpoints struct {
	hosts []string
	ports map[string]int32 // nil if they are not known yet
	// ofPods takes the place of hosts and ports where each pod has ports of its own. These addresses are final: the way has
	// applied the class's advertisedHost and advertisedPorts.
	ofPods []v1alpha1.IngressAddress
	// noHost says why a host is missing. It is ignored if the class's advertisedHost supplies the host.
	noHost *explain.Problem
	// noTraffic says why traffic may not get through. It is reported even if the class has an advertisedHost.
	noTraffic *explain.Problem
}

// Placement is a pod and its node. Pod is nil to ask what any pod would get on the node.
type Placement struct {
	Pod  *corev1.Pod
	Node *corev1.Node
}

// Surroundings holds a Listener's objects, as far as "kubectl listener why" could read them. Some may be missing
// because the user has no right to read them.
type Surroundings struct {
	Service        *corev1.Service
	Listener       *v1alpha1.Listener // may be nil
	ClassName      string
	Class          *v1alpha1.ListenerClass // may be nil
	Parent         metav1.Object           // may be nil
	KubeletVersion string                  // of the pod's node; it reveals distributions such as k3s and EKS
	// Balancers returns the cluster's LoadBalancer Services that have an address. They are read at the first call.
	Balancers func() []corev1.Service
}

// WayOf returns the way in that a class chooses.
func WayOf(class *v1alpha1.ListenerClass) *Way {
	return ways[slices.IndexFunc(ways, func(w *Way) bool { return w.chosenBy(&class.Spec) })]
}

// WayNamed returns the way in with a name, or nil.
func WayNamed(kind Kind) *Way {
	for _, w := range ways {
		if w.Kind == kind {
			return w
		}
	}
	return nil
}

// WayOfService returns the way in that can judge a Service, or nil if no way uses its type. wanted is the way of the
// Service's Listener, or nil if that is not known. If the Service is not of the type that wanted needs, as after a
// change of class that has failed, its type alone decides.
func WayOfService(service *corev1.Service, wanted *Way) *Way {
	if wanted != nil && wanted.serviceType == service.Spec.Type {
		return wanted
	}
	return WayNamed(Kind(service.Spec.Type))
}

// Ways returns every way in.
func Ways() []*Way { return slices.Clone(ways) }

// Pins reports whether a class ties claims to nodes.
func Pins(class *v1alpha1.ListenerClass) bool {
	return WayOf(class).OnNodes && class.Spec.PinnedNodePorts
}

// usualRules are the default rules. They suit a way that needs nothing but a plain Service.
type usualRules struct{}

func (usualRules) check(*Exposure) *explain.Problem { return nil }

func (usualRules) shapeService(*Exposure, *serviceSpec) {}

func (usualRules) finishService(e *Exposure, spec *serviceSpec, live *corev1.Service, promises Promises) *explain.Problem {
	return e.settleNodePorts(spec, live, promises) // An override can give any Service node ports.
}

func (usualRules) clientPort(_ *Exposure, port corev1.ServicePort) int32 { return port.Port }

func (usualRules) parent(*v1alpha1.ListenerClassSpec) types.NamespacedName {
	return types.NamespacedName{}
}

func (usualRules) route(*Exposure, Observed) (RoutePlan, *explain.Problem) { return RoutePlan{}, nil }

func (usualRules) isAttachedAsAsked(*Exposure, Object) bool { return true }

func (usualRules) recordPorts(_ *Exposure, status *v1alpha1.ListenerStatus, _ *corev1.Service) {
	retireNodePorts(status)
}

// fitEntry withholds the entry while the addresses in the Listener's status differ from those of the Service. That
// happens when the Service has been deleted and made again, and the status still has the old address.
//
//nolint:unparam // The interface decides the results.
func (usualRules) fitEntry(e *Exposure, entry *v1alpha1.PodListener, service *corev1.Service, _ Placement) (bool, *explain.Problem) {
	current, _ := e.addresses(Observed{Service: service})
	return equality.Semantic.DeepEqual(current, entry.IngressAddresses), nil
}

func (usualRules) JudgeService(s Surroundings) (string, *explain.Problem) {
	return string(s.Service.Spec.Type), nil
}

func (usualRules) Warn(Surroundings) *explain.Problem { return nil }
