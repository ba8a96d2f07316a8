package exposure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// maxOverrideBytes is far above real use. It keeps a Service well under the API server's limit on an object's size.
const maxOverrideBytes = 64 << 10

// specMerger merges the spec of an override into the spec that we want. It returns a problem if the override sets a
// field that it may not set.
type specMerger[Spec any] func(spec *Spec, patch Spec) *explain.Problem

// badOverride explains what is wrong with an override. The caller adds the field and the object that hold the override.
func badOverride(format string, args ...any) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonInvalidOverrides, explain.Object{}, format, args...)
}

// overrideObject applies the entries of objectOverrides that name m.
func overrideObject[Spec any](e *Exposure, m *manifest.Of[Spec], mergeSpec specMerger[Spec]) *explain.Problem {
	if e.overridePolicy() == v1alpha1.OverridesNone {
		// Status reports that the overrides are ignored. That is not an error here, because the object must still be
		// written in order to remove the fields that they set while they were allowed.
		return nil
	}
	size := 0
	for i, entry := range e.listener.Spec.ObjectOverrides {
		if size += len(entry.Raw); size > maxOverrideBytes {
			return badOverride("objectOverrides is larger than the limit of %d KiB", maxOverrideBytes>>10).WithFix("shorten it").At(e.theListener())
		}
		target, problem := e.overrideTarget(entry.Raw)
		if problem == nil && target == m.TypeMeta {
			problem = override(m, entry.Raw, mergeSpec)
		}
		if problem != nil {
			return problem.In("objectOverrides[%d]", i).At(e.theListener())
		}
	}
	return nil
}

// overrideTarget returns the type of the object that an item of objectOverrides is for. It returns an empty type if that
// is none of this Listener's objects. An item without a name or a namespace means the Listener's.
func (e *Exposure) overrideTarget(raw []byte) (metav1.TypeMeta, *explain.Problem) {
	var head metav1.PartialObjectMetadata
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &head); err != nil {
		return metav1.TypeMeta{}, badOverride("does not parse: %v", err).WithFix("write it as a partial object")
	}
	if head.APIVersion == "" || head.Kind == "" {
		return metav1.TypeMeta{}, badOverride("needs an apiVersion and a kind, to say which object it is for").WithFix("add them")
	}
	namespace, name := cmp.Or(userinput.Normalize(head.Namespace), e.listener.Namespace), cmp.Or(userinput.Normalize(head.Name), e.listener.Name)
	if namespace != e.listener.Namespace || name != e.listener.Name && name != e.serviceName() {
		return metav1.TypeMeta{}, nil
	}
	ours := []metav1.TypeMeta{serviceTypeMeta}
	if e.way.RouteAPI != nil {
		ours = append(ours, e.way.RouteAPI.typeMeta())
	}
	for _, t := range ours {
		if userinput.Normalize(head.APIVersion) == t.APIVersion && userinput.Normalize(head.Kind) == userinput.Normalize(t.Kind) {
			return t, nil
		}
	}
	return metav1.TypeMeta{}, nil
}

// overridePolicy returns what the Listener's overrides may do.
func (e *Exposure) overridePolicy() v1alpha1.OverridePolicy {
	if !e.settings.AllowObjectOverrides {
		return v1alpha1.OverridesNone
	}
	return cmp.Or(e.class.AllowOverrides, v1alpha1.OverridesNarrowing)
}

// ignoredOverrides explains overrides that the class or the installation has turned off.
func (e *Exposure) ignoredOverrides() *explain.Problem {
	if len(e.listener.Spec.ObjectOverrides) == 0 || e.overridePolicy() != v1alpha1.OverridesNone {
		return nil
	}
	who := "this cluster has turned it off (allowObjectOverrides)"
	if e.settings.AllowObjectOverrides {
		who = fmt.Sprintf("ListenerClass %q has allowOverrides: None", e.className)
	}
	return badOverride("objectOverrides is ignored, because %s", who).WithFix("remove it, and ask for a ListenerClass that does the job").At(e.theListener())
}

// UnmatchedOverride warns of an override that is for none of the Listener's objects. Stackable's operator ignores such an
// override, so it must not make the Listener unready.
func (e *Exposure) UnmatchedOverride() *explain.Problem {
	for i, entry := range e.listener.Spec.ObjectOverrides {
		if target, malformed := e.overrideTarget(entry.Raw); malformed == nil && target.Kind == "" {
			return explain.Broken(v1alpha1.ReasonSettingIgnored, e.theListener(), "objectOverrides[%d] matches no object, so it has no effect", i).
				WithFix("for the Listener's Service, write apiVersion: v1, kind: Service and metadata.name: %s", e.serviceName())
		}
	}
	return nil
}

// pasted is a partial object as people write it.
type pasted[Spec any] struct {
	manifest.Of[Spec]
	// Status is accepted and ignored, because people paste it along with the rest of kubectl's output.
	Status json.RawMessage `json:"status"`
}

// override merges a partial object over m.
func override[Spec any](m *manifest.Of[Spec], raw []byte, mergeSpec specMerger[Spec]) *explain.Problem {
	if len(raw) > maxOverrideBytes {
		return badOverride("is larger than the limit of %d KiB", maxOverrideBytes>>10).WithFix("shorten it")
	}
	var patch pasted[Spec]
	unknown, err := kjson.UnmarshalStrict(raw, &patch)
	if err = cmp.Or(err, errors.Join(unknown...)); err != nil {
		return badOverride("does not parse as a %s: %s", m.Kind, strings.ReplaceAll(err.Error(), "\n", ", ")).WithFix("correct those fields")
	}
	if len(patch.Metadata.OwnerReferences) > 0 {
		return badOverride("may not set metadata.ownerReferences, because the Listener owns its %s", m.Kind).WithFix("remove them")
	}
	allowed := metav1ac.ObjectMetaApplyConfiguration{Labels: patch.Metadata.Labels, Annotations: patch.Metadata.Annotations, Finalizers: patch.Metadata.Finalizers}
	if problem := merge(&m.Metadata, allowed); problem != nil {
		return problem
	}
	return mergeSpec(&m.Spec, patch.Spec)
}

// merge lays the fields that patch sets over base: structs and maps merge, and all else is replaced.
func merge[T any](base *T, patch T) *explain.Problem {
	raw, err := json.Marshal(patch)
	if err == nil {
		err = json.Unmarshal(raw, base)
	}
	if err != nil {
		return badOverride("cannot be merged: %v", err).WithFix("correct that field")
	}
	return nil
}

func mergeServiceSpec(spec *serviceSpec, patch serviceSpec) *explain.Problem {
	for key := range patch.Selector {
		if strings.HasPrefix(key, v1alpha1.MountLabelPrefix) {
			return badOverride("may not set the mount selector %s, which ties the Service to the Listener's pods", key).WithFix("remove it")
		}
	}
	if ptr.Deref(patch.Type, "") == corev1.ServiceTypeExternalName {
		return badOverride("may not set spec.type to ExternalName, which leads to no pod").WithFix("use advertisedHost in a class")
	}
	if _, problem := parseRanges(patch.LoadBalancerSourceRanges...); problem != nil && len(patch.LoadBalancerSourceRanges) > 0 {
		return problem.In("spec.loadBalancerSourceRanges")
	}
	for i, port := range patch.Ports {
		if port.Port == nil {
			return badOverride("spec.ports[%d] needs a port number, because ports merge by number", i).WithFix("add it")
		}
		matches := func(p portManifest) bool {
			return *p.Port == *port.Port && (port.Protocol == nil || *p.Protocol == *port.Protocol)
		}
		if !slices.ContainsFunc(spec.Ports, matches) {
			spec.WithPorts(corev1ac.ServicePort().WithName(portlist.NumberedName(*port.Port)).WithPort(*port.Port).
				WithProtocol(ptr.Deref(port.Protocol, corev1.ProtocolTCP)))
		}
		if problem := merge(&spec.Ports[slices.IndexFunc(spec.Ports, matches)], port); problem != nil {
			return problem
		}
	}
	patch.Ports = nil
	return merge(spec, patch)
}
