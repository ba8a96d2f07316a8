package listener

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

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// overrideService applies the class's overrides, then the Listener's.
func (e *Exposure) overrideService(m *serviceManifest) *Problem {
	if raw := e.class.ServiceOverrides; raw != nil && len(raw.Raw) > 0 {
		if err := override(m, raw.Raw, mergeServiceSpec); err != nil {
			return Problemf(v1alpha1.ReasonInvalidOverrides, "serviceOverrides of ListenerClass %q: %v", ClassName(e.listener), err)
		}
	}
	if problem := overrideObject(e, m, mergeServiceSpec); problem != nil {
		return problem
	}
	if e.kind == KindNodePort && *m.Spec.Type == corev1.ServiceTypeClusterIP {
		return Problemf(v1alpha1.ReasonInvalidOverrides,
			"an override sets spec.type to ClusterIP, which leaves the NodePort class %q no port to publish; remove it, or use another class", ClassName(e.listener))
	}
	return nil
}

// overrideObject applies the entries of objectOverrides that name m.
func overrideObject[Spec any](e *Exposure, m *Manifest[Spec], mergeSpec func(*Spec, Spec) error) *Problem {
	if !e.settings.AllowObjectOverrides {
		return nil // Status reports it. The object is still written, so that the switch takes back what they set.
	}
	size := 0
	for i, entry := range e.listener.Spec.ObjectOverrides {
		if size += len(entry.Raw); size > maxOverrideBytes {
			return Problemf(v1alpha1.ReasonInvalidOverrides, "objectOverrides is larger than the limit of %d KiB; shorten it", maxOverrideBytes>>10)
		}
		target, err := e.overrideTarget(entry.Raw)
		if err == nil && target == m.TypeMeta {
			err = override(m, entry.Raw, mergeSpec)
		}
		if err != nil {
			return Problemf(v1alpha1.ReasonInvalidOverrides, "objectOverrides[%d]: %v", i, err)
		}
	}
	return nil
}

// overrideTarget returns the type of object that an entry is for, or nothing if the name or namespace is another's.
func (e *Exposure) overrideTarget(raw []byte) (metav1.TypeMeta, error) {
	var head metav1.PartialObjectMetadata
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &head); err != nil {
		return metav1.TypeMeta{}, fmt.Errorf("does not parse: %w", err)
	}
	if head.APIVersion == "" || head.Kind == "" {
		return metav1.TypeMeta{}, errors.New("needs an apiVersion and a kind, to say which object it is for")
	}
	if head.Namespace != e.listener.Namespace || head.Name != e.listener.Name && head.Name != e.serviceName() {
		return metav1.TypeMeta{}, nil
	}
	return head.TypeMeta, nil
}

// overrideRemarks reports overrides that have no effect. One that names no object of ours is not a problem,
// because the contract ignores it, but its author would want to know.
func (e *Exposure) overrideRemarks() (note string, problem *Problem) {
	for i, entry := range e.listener.Spec.ObjectOverrides {
		if !e.settings.AllowObjectOverrides {
			return "", Problemf(v1alpha1.ReasonInvalidOverrides,
				"objectOverrides is ignored, because this cluster has turned it off (allowObjectOverrides); remove it, and ask for a ListenerClass that does the job")
		}
		target, err := e.overrideTarget(entry.Raw)
		if err == nil && target != (metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}) && target != e.routeType() {
			return fmt.Sprintf("; objectOverrides[%d] matches no object: the Service is v1 Service with name %q and namespace %q",
				i, e.serviceName(), e.listener.Namespace), nil
		}
	}
	return "", nil
}

// override merges a partial object over m.
func override[Spec any](m *Manifest[Spec], raw []byte, mergeSpec func(*Spec, Spec) error) error {
	if len(raw) > maxOverrideBytes {
		return fmt.Errorf("is larger than the limit of %d KiB; shorten it", maxOverrideBytes>>10)
	}
	var patch struct {
		Manifest[Spec]
		Status json.RawMessage `json:"status"` // Pasted along from kubectl's output, and never written.
	}
	unknown, err := kjson.UnmarshalStrict(raw, &patch)
	if err = cmp.Or(err, errors.Join(unknown...)); err != nil {
		return fmt.Errorf("does not parse as a %s: %s", m.Kind, strings.ReplaceAll(err.Error(), "\n", ", "))
	}
	if len(patch.Metadata.OwnerReferences) > 0 {
		return fmt.Errorf("may not set metadata.ownerReferences, because the Listener owns its %s; remove them", m.Kind)
	}
	meta := patch.Metadata
	if err := merge(&m.Metadata, metav1ac.ObjectMetaApplyConfiguration{Labels: meta.Labels, Annotations: meta.Annotations, Finalizers: meta.Finalizers}); err != nil {
		return err
	}
	return mergeSpec(&m.Spec, patch.Spec)
}

// merge lays the fields that patch sets over base: structs and maps merge, and all else is replaced.
func merge[T any](base *T, patch T) error {
	raw, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	if err := json.Unmarshal(raw, base); err != nil {
		return fmt.Errorf("decode: %w", err)
	}
	return nil
}

func mergeServiceSpec(spec *corev1ac.ServiceSpecApplyConfiguration, patch corev1ac.ServiceSpecApplyConfiguration) error {
	for key := range patch.Selector {
		if strings.HasPrefix(key, v1alpha1.MountLabelPrefix) {
			return fmt.Errorf("may not set the mount selector %s, which ties the Service to the Listener's pods; remove it", key)
		}
	}
	if ptr.Deref(patch.Type, "") == corev1.ServiceTypeExternalName {
		return errors.New("may not set spec.type to ExternalName, which leads to no pod; use advertisedHost in a class")
	}
	for i, port := range patch.Ports {
		if port.Port == nil {
			return fmt.Errorf("spec.ports[%d] needs a port number, because ports merge by number", i)
		}
		matches := func(p portManifest) bool {
			return *p.Port == *port.Port && (port.Protocol == nil || *p.Protocol == *port.Protocol)
		}
		if !slices.ContainsFunc(spec.Ports, matches) {
			spec.WithPorts(corev1ac.ServicePort().WithName(numberedName(*port.Port)).WithPort(*port.Port).
				WithProtocol(ptr.Deref(port.Protocol, corev1.ProtocolTCP)))
		}
		if err := merge(&spec.Ports[slices.IndexFunc(spec.Ports, matches)], port); err != nil {
			return err
		}
	}
	patch.Ports = nil
	return merge(spec, patch)
}
