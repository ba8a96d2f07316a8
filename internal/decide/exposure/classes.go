package exposure

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Preset returns the classes of a preset. Their names and content are those of Stackable's operator.
func Preset(name string) ([]v1alpha1.ListenerClass, error) {
	var stable v1alpha1.ListenerClassSpec
	switch userinput.Normalize(name) {
	case "none":
		return nil, nil
	case "ephemeral-nodes":
		stable = v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeLoadBalancer}
	case "stable-nodes":
		stable = v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeNodePort, PinnedNodePorts: true}
	default:
		return nil, fmt.Errorf("preset %q is not known; use ephemeral-nodes, stable-nodes or none", name)
	}
	return []v1alpha1.ListenerClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "cluster-internal"}, Spec: v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeClusterIP}},
		{ObjectMeta: metav1.ObjectMeta{Name: "external-unstable"}, Spec: v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeNodePort}},
		{ObjectMeta: metav1.ObjectMeta{Name: "external-stable"}, Spec: stable},
	}, nil
}

// DeclaredClasses are the classes that the administrator has written in the Helm value listenerClasses, by name.
type DeclaredClasses map[string]*v1alpha1.ListenerClassSpec

// ParseDeclaredClasses reads the form in which the chart hands the classes to the controller.
func ParseDeclaredClasses(text string) (DeclaredClasses, error) {
	var classes DeclaredClasses
	if err := yaml.UnmarshalStrict([]byte(strings.TrimSpace(text)), &classes); err != nil {
		return nil, err
	}
	for name, spec := range classes {
		if spec == nil {
			return nil, fmt.Errorf("class %q has no spec; give it at least a serviceType", name)
		}
	}
	return classes, nil
}

// ClassName returns the name of a Listener's class.
func ClassName(l *v1alpha1.Listener) string {
	return userinput.Normalize(l.Spec.ClassName)
}

// ListenerAndClass names a Listener for the log.
func ListenerAndClass(l *v1alpha1.Listener) string {
	return fmt.Sprintf("Listener %q of class %q", l.Name, ClassName(l))
}
