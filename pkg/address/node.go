package address

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// OfNode returns the address of a node at which the node ports of service answer.
func OfNode(node *corev1.Node, class *v1alpha1.ListenerClassSpec, service *corev1.Service) (string, error) {
	types := []string{string(corev1.NodeExternalIP), string(corev1.NodeInternalIP), string(corev1.NodeHostName)}
	if class.PreferredAddressType == v1alpha1.PreferHostname {
		types = []string{string(corev1.NodeHostName), string(corev1.NodeExternalIP), string(corev1.NodeInternalIP)}
	}
	var candidates []string
	if rule := class.NodeAddress; rule != nil {
		for value := range strings.SplitSeq(node.Annotations[strings.TrimSpace(rule.Annotation)], ",") {
			if value = strings.TrimSpace(value); value != "" && !Valid(value) {
				// Falling back would publish a private address where the administrator meant a public one.
				return "", fmt.Errorf("annotation %s: %w", rule.Annotation, usable(value, nil))
			}
			candidates = append(candidates, value)
		}
		if len(rule.Types) > 0 {
			types = rule.Types
		}
	}
	for _, wanted := range types {
		for _, a := range node.Status.Addresses {
			if string(a.Type) == wanted {
				candidates = append(candidates, a.Address)
			}
		}
	}
	address, err := first(candidates, service.Spec.IPFamilies)
	if address == "" && err == nil {
		err = fmt.Errorf("its status has no address of type %s", strings.Join(types, " or "))
	}
	return address, err
}
