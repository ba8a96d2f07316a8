package exposure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// access holds those fields of a Service that decide who can get in, as a class or a Listener's overrides ask for them. A
// field that is empty has not been asked for.
//
// It is read leniently, and apart from the Service's manifest, because a restriction must hold even when a mistake
// elsewhere keeps that manifest from being made.
type access struct {
	serviceType corev1.ServiceType
	// hasRanges with no ranges means that some were asked for, and that none of them can be used.
	hasRanges      bool
	ranges         ranges
	nodePorts      *bool   // allocateLoadBalancerNodePorts
	fixedNodePorts []int32 // They stay open even if nodePorts is false.
	needsNodePorts bool    // An override of the class asks for them, so they stay open beside a Listener's own ranges.
	externalIPs    []string
	balancerClass  string
	annotations    map[string]string

	// garbled means that a part could not be read, so that an empty field may have been asked for after all.
	garbled bool
}

func (e *Exposure) accessOfClass() access {
	a := access{serviceType: e.way.serviceType, annotations: map[string]string{}}
	if e.class.ServiceType == v1alpha1.ServiceTypeLoadBalancer {
		a.serviceType, a.nodePorts, a.balancerClass = corev1.ServiceTypeLoadBalancer, e.class.LoadBalancerAllocateNodePorts, ptr.Deref(e.class.LoadBalancerClass, "")
	}
	maps.Copy(a.annotations, e.class.ServiceAnnotations)
	for key, template := range e.class.ServiceAnnotationTemplates {
		if value, problem := expand(template, e.listener, ""); problem == nil && (!e.way.Shared || variablesIn(template).ofListener == "") {
			a.annotations[key] = value
		}
	}
	if raw := e.class.ServiceOverrides; raw != nil && len(raw.Raw) > 0 {
		override := accessOfOverride(raw.Raw)
		a = a.overlaid(override)
		a.needsNodePorts = ptr.Deref(override.nodePorts, false)
	}
	return a
}

func (e *Exposure) accessOfOverrides() access {
	var a access
	for _, entry := range e.listener.Spec.ObjectOverrides {
		// An override that does not say what it is for is most likely meant for the Service.
		if target, problem := e.overrideTarget(entry.Raw); problem != nil || target == serviceTypeMeta {
			a = a.overlaid(accessOfOverride(entry.Raw))
		}
	}
	return a
}

func accessOfOverride(raw []byte) access {
	var m pasted[serviceSpec]
	unknown, err := kjson.UnmarshalStrict(raw, &m)
	fault := errors.Join(append(unknown, err)...)
	a := access{
		serviceType: ptr.Deref(m.Spec.Type, ""), nodePorts: m.Spec.AllocateLoadBalancerNodePorts, externalIPs: m.Spec.ExternalIPs,
		balancerClass: ptr.Deref(m.Spec.LoadBalancerClass, ""), annotations: annotationsAsTyped(raw), garbled: fault != nil,
	}
	a.ranges, _ = parseRanges(m.Spec.LoadBalancerSourceRanges...)
	// A field such as "loadBalancerSourceRange" was meant to keep somebody out, though we cannot tell whom.
	a.hasRanges = len(m.Spec.LoadBalancerSourceRanges) > 0 || fault != nil && strings.Contains(strings.ToLower(fault.Error()), "range")
	for _, port := range m.Spec.Ports {
		if number := ptr.Deref(port.NodePort, 0); number != 0 {
			a.fixedNodePorts = append(a.fixedNodePorts, number)
		}
	}
	return a
}

// annotationsAsTyped also understands a value that lacks its quotes, such as true.
func annotationsAsTyped(raw []byte) map[string]string {
	var m struct {
		Metadata struct {
			Annotations map[string]json.RawMessage `json:"annotations"`
		} `json:"metadata"`
	}
	_ = kjson.UnmarshalCaseSensitivePreserveInts(raw, &m) // The caller has noted any fault.
	annotations := map[string]string{}
	for key, value := range m.Metadata.Annotations {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		annotations[key] = text
	}
	return annotations
}

func accessOfService(service *corev1.Service) access {
	a := access{hasRanges: len(service.Spec.LoadBalancerSourceRanges) > 0, annotations: service.Annotations}
	a.ranges, _ = parseRanges(service.Spec.LoadBalancerSourceRanges...)
	return a
}

// overlaid returns a with all that top asks for laid over it.
func (a access) overlaid(top access) access {
	a.serviceType, a.nodePorts, a.balancerClass = cmp.Or(top.serviceType, a.serviceType), cmp.Or(top.nodePorts, a.nodePorts), cmp.Or(top.balancerClass, a.balancerClass)
	a.fixedNodePorts, a.annotations = slices.Concat(a.fixedNodePorts, top.fixedNodePorts), labels.Merge(a.annotations, top.annotations)
	a.garbled = a.garbled || top.garbled
	if top.hasRanges {
		a.hasRanges, a.ranges = true, top.ranges
	}
	if len(top.externalIPs) > 0 {
		a.externalIPs = top.externalIPs
	}
	return a
}

// narrowed returns a with only those wishes of top that let nobody new in.
func (a access) narrowed(top access) access {
	limit, restricted := a.admitted()
	if wanted, narrows := top.admitted(); narrows && (top.hasRanges || a.hasRanges) {
		if a.hasRanges, a.ranges = true, wanted; restricted {
			a.ranges = wanted.intersect(limit)
		}
	}
	a.garbled = a.garbled || top.garbled
	if a.opensNodePorts() {
		a.nodePorts, a.fixedNodePorts = top.nodePorts, slices.Concat(a.fixedNodePorts, top.fixedNodePorts)
	}
	a.annotations = labels.Merge(top.annotations, a.annotations)
	return a
}

// admitted returns the source ranges, and whether there are any. Clouds read an annotation if the spec has none.
func (a access) admitted() (admitted ranges, restricted bool) {
	if typed := strings.TrimSpace(a.annotations[corev1.AnnotationLoadBalancerSourceRangesKey]); !a.hasRanges && typed != "" {
		admitted, _ = parseRanges(typed)
		return admitted, true
	}
	return a.ranges, a.hasRanges
}

func (a access) opensNodePorts() bool { return ptr.Deref(a.nodePorts, true) }

func (a access) allowsNodePort(number int32) bool {
	return number == 0 || a.opensNodePorts() || slices.Contains(a.fixedNodePorts, number)
}

// Providers keep clients out with annotations such as "service.beta.kubernetes.io/aws-load-balancer-scheme: internal" and
// "metallb.io/address-pool: office". So an annotation counts if its key says "internal", or if it is one of a load balancer's
// and has a word about access.
var (
	internalKey = regexp.MustCompile(`(?i)/.*\b(internal|intranet|private)\b|^(internal|intranet|private)$`)
	balancerKey = regexp.MustCompile(`(?i)load-?balancer|metallb|kube-vip|lbipam|\b(azure|lb|nlb|elb)\b`)
	accessWord  = regexp.MustCompile(`(?i)\b(internal|intranet|private|public|scheme|pool|ranges?|allowed|allow-?(list|rules)|firewall|security-groups?)\b`)
)

// restrictingKeys returns the keys of the annotations that may keep clients out, in order.
func (a access) restrictingKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.annotations)), func(key string) bool {
		restricts := internalKey.MatchString(key) || balancerKey.MatchString(key) && accessWord.MatchString(key+" "+a.annotations[key])
		return !restricts || strings.HasPrefix(key, "external-dns.") // Its internal-hostname is only a name.
	})
}

// widening explains the first wish of a Listener's overrides that would let in somebody whom its class does not.
func (e *Exposure) widening(class, asked access) *explain.Problem {
	ownType := e.ownType(class)
	limit, restricted := class.admitted()
	wanted, _ := asked.admitted()
	isBalancer := ownType == corev1.ServiceTypeLoadBalancer
	var what string
	switch changed := changedKeys(class.annotations, asked.annotations); {
	case asked.serviceType != "" && asked.serviceType != ownType:
		what = fmt.Sprintf("change spec.type from %s to %.40s", ownType, asked.serviceType)
	case slices.ContainsFunc(asked.externalIPs, func(ip string) bool { return e.way.Shared || !slices.Contains(class.externalIPs, ip) }):
		what = "add spec.externalIPs"
	case !isBalancer:
		return nil
	case restricted && len(wanted.beyond(limit)) > 0:
		what = fmt.Sprintf("admit %s, which is outside the class's source ranges (%s)", explain.List(wanted.beyond(limit).strings()), explain.List(limit.strings()))
	case !class.opensNodePorts() && ptr.Deref(asked.nodePorts, false), slices.ContainsFunc(asked.fixedNodePorts, func(n int32) bool { return !class.allowsNodePort(n) }):
		what = "turn on node ports, which go around the load balancer"
	case asked.balancerClass != "" && asked.balancerClass != class.balancerClass:
		what = "change spec.loadBalancerClass"
	case len(changed) > 0:
		what = fmt.Sprintf("change the annotation %s, which the class sets", changed[0])
	default:
		return nil
	}
	return badOverride("objectOverrides may not %s, because ListenerClass %q allows only overrides that let nobody new in", what, e.className).
		WithFix("remove that override, use another class, or have an administrator set allowOverrides: Any in the class").At(e.theListener())
}

// ownType returns the type that a class gives the Listener's own Service.
func (e *Exposure) ownType(class access) corev1.ServiceType {
	if e.way.Shared {
		return e.way.serviceType
	}
	return class.serviceType
}

// changedKeys returns the keys that both maps have, with different values, in order.
func changedKeys(a, b map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(key string) bool {
		value, both := b[key]
		return !both || value == a[key]
	})
}
