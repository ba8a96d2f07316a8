package exposure

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

type (
	serviceSpec  = corev1ac.ServiceSpecApplyConfiguration
	portManifest = corev1ac.ServicePortApplyConfiguration
)

var serviceTypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}

// Promises are the port numbers that clients and running pods have been told, by port name.
type Promises struct {
	NodePorts map[string]int32
	BindPorts map[string]int32
}

// Promises collects the port numbers that have been published in the Listener's status and in the entries of its
// running pods.
func (e *Exposure) Promises(entries []v1alpha1.PodListener) Promises {
	p := Promises{NodePorts: e.publishedNodePorts(entries), BindPorts: map[string]int32{}}
	for _, entry := range entries {
		maps.Copy(p.BindPorts, entry.BindPorts)
	}
	return p
}

// Service returns the Service that should exist. live is the one that does, or nil.
func (e *Exposure) Service(live *corev1.Service, promises Promises) (*manifest.Of[serviceSpec], *explain.Problem) {
	m := childManifest(e.listener, serviceTypeMeta, e.plainServiceSpec())
	e.way.shapeService(e, &m.Spec)
	if !e.way.Shared {
		if problem := e.applyClass(m); problem != nil {
			return nil, problem
		}
	}
	if problem := overrideObject(e, m, mergeServiceSpec); problem != nil {
		return nil, problem
	}
	limits := e.limits()
	if limits.refusal != nil {
		return nil, limits.refusal
	}
	limits.applied.shape(&m.Spec, live)
	if live != nil && IsClosed(live) {
		m.Spec.Selector[ClosedLabel] = closedValue // It is opened only once it has been found within its limits.
	}
	if problem := e.way.finishService(e, &m.Spec, live, promises); problem != nil {
		return nil, problem
	}
	if len(m.Spec.Ports) == 0 && ptr.Deref(m.Spec.ClusterIP, "") != corev1.ClusterIPNone {
		return nil, e.noPorts()
	}
	if problem := e.settleTargetPorts(m.Spec.Ports, live, promises.BindPorts); problem != nil {
		return nil, problem
	}
	restoreTargetPorts(m.Spec.Ports, live)
	return m, nil
}

// applyClass lays the class's annotations and overrides over a Service.
func (e *Exposure) applyClass(m *manifest.Of[serviceSpec]) *explain.Problem {
	m.Metadata.WithAnnotations(e.class.ServiceAnnotations)
	for _, key := range slices.Sorted(maps.Keys(e.class.ServiceAnnotationTemplates)) {
		value, problem := expand(e.class.ServiceAnnotationTemplates[key], e.listener, "")
		if problem != nil {
			return e.inClassField("serviceAnnotationTemplates["+key+"]", problem)
		}
		m.Metadata.WithAnnotations(map[string]string{key: value})
	}
	if raw := e.class.ServiceOverrides; raw != nil && len(raw.Raw) > 0 {
		return e.inClassField("serviceOverrides", override(m, raw.Raw, mergeServiceSpec))
	}
	return nil
}

// plainServiceSpec returns the part of the Service's spec that all ways in have in common.
func (e *Exposure) plainServiceSpec() serviceSpec {
	spec := corev1ac.ServiceSpec().
		WithType(e.way.serviceType).
		WithSelector(selector(e.listener)).
		WithPublishNotReadyAddresses(ptr.Deref(e.listener.Spec.PublishNotReadyAddresses, false))
	for _, p := range e.ports {
		// Two of the Listener's ports may have the same number and protocol, but a Service can list those only once.
		if indexOfNumber(spec.Ports, p) < 0 {
			spec.WithPorts(corev1ac.ServicePort().WithName(p.Name).WithPort(p.Port).WithProtocol(corev1.Protocol(p.Protocol)))
		}
		if p.TargetPortName != "" {
			spec.Ports[indexOfNumber(spec.Ports, p)].WithTargetPort(intstr.FromString(p.TargetPortName))
		}
	}
	return *spec
}

// indexOfNumber returns the position of the Service port with the number and protocol of p, or -1.
func indexOfNumber(ports []portManifest, p v1alpha1.ListenerPort) int {
	return slices.IndexFunc(ports, func(q portManifest) bool { return *q.Port == p.Port && string(*q.Protocol) == p.Protocol })
}

// setTrafficPolicy is for the ways whose Service takes traffic from outside the cluster.
func (e *Exposure) setTrafficPolicy(spec *serviceSpec) {
	if policy := e.class.ServiceExternalTrafficPolicy; policy != "" {
		spec.WithExternalTrafficPolicy(corev1.ServiceExternalTrafficPolicy(policy))
	}
}

// restoreTargetPorts undoes changes to target ports that should have their default, which is the port's own number.
// Server-side apply leaves a field alone if the manifest omits it. So where the live Service has another target port,
// the manifest must state the default.
func restoreTargetPorts(ports []portManifest, live *corev1.Service) {
	for i := range ports {
		p := &ports[i]
		own := intstr.FromInt32(*p.Port)
		if current := findPort(live, p); p.TargetPort == nil && current.Port == *p.Port && current.TargetPort != own {
			p.WithTargetPort(own)
		}
	}
}

func (e *Exposure) noPorts() *explain.Problem {
	if pod := e.listener.Annotations[v1alpha1.AnnotationPod]; pod != "" {
		return explain.Broken(v1alpha1.ReasonInvalidPorts, e.theListener(), "pod %.253q has no ports", pod).
			WithFix("declare what it serves in its containers' ports (containerPort)")
	}
	return explain.Broken(v1alpha1.ReasonInvalidPorts, e.theListener(), "the Listener has no ports").WithFix("add what its pods serve to spec.ports")
}

// childManifest starts the manifest of a Listener's Service or route. Its labels and owner are those that
// Stackable's operator gives it.
func childManifest[Spec any](l *v1alpha1.Listener, kind metav1.TypeMeta, spec Spec) *manifest.Of[Spec] {
	m := &manifest.Of[Spec]{TypeMeta: kind, Spec: spec}
	m.Metadata.WithName(v1alpha1.ServiceName(l.Name)).WithNamespace(l.Namespace).
		WithLabels(ownership.Inheritable(l.Labels)).
		WithLabels(map[string]string{
			"app.kubernetes.io/name":       "listener",
			"app.kubernetes.io/instance":   v1alpha1.LabelValue(l.Name),
			"app.kubernetes.io/managed-by": v1alpha1.ManagedBy,
		}).
		WithOwnerReferences(metav1ac.OwnerReference().
			WithAPIVersion(v1alpha1.GroupVersion.String()).WithKind("Listener").WithName(l.Name).WithUID(l.UID).
			WithController(true).WithBlockOwnerDeletion(true))
	return m
}

// selector returns the labels of the pods that a Listener's Service sends traffic to.
func selector(l *v1alpha1.Listener) map[string]string {
	return labels.Merge(l.Spec.ExtraPodSelectorLabels, labels.Set{v1alpha1.MountLabel(l.UID): v1alpha1.LabelValue(l.Name)})
}
