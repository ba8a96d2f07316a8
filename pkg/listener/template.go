package listener

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var variable = regexp.MustCompile(`\{[^{}]*\}|[{}]`)

// expand fills in a template for l, and for one of its nodes if node is not empty.
//
// Users choose these values, and the result ends up in certificates. So each value is forced into one DNS label:
// with a dot it could reach into another namespace's names.
func expand(template v1alpha1.Template, l *v1alpha1.Listener, node string) (string, error) {
	var failure error
	text := variable.ReplaceAllStringFunc(string(template), func(match string) string {
		var value, need string
		switch clean(strings.Trim(match, "{}")) {
		case "listener":
			value = l.Name
		case "namespace":
			value = l.Namespace
		case "pod":
			value, need = l.Annotations[v1alpha1.AnnotationPod], "needs a volume by class, and this Listener is not one pod's own; use {listener}"
		case "ordinal":
			value, need = l.Annotations[v1alpha1.AnnotationOrdinal], "needs a volume by class in a StatefulSet's pod; use {listener}"
			if strings.Trim(value, "0123456789") != "" { // Anybody can write the annotation.
				value = ""
			}
		case "node":
			// Administrators write DNS records for these, so they must be predictable: no hash for a mere dot.
			value, need = strings.ReplaceAll(node, ".", "-"), "is known only in the advertisedHost of a NodePort class"
		default:
			need = "is not a variable; use {listener}, {namespace}, {pod}, {ordinal} or {node}"
		}
		if value == "" && failure == nil {
			failure = fmt.Errorf("%.40s %s", match, need)
		}
		return v1alpha1.HostLabel(value)
	})
	return text, failure
}

// host expands the template in a field of the class to a host name or IP.
func (e *Exposure) host(field string, template v1alpha1.Template, node string) (string, *Problem) {
	text, err := expand(template, e.listener, node)
	if err != nil {
		return "", e.templateProblem(field, err)
	}
	host := strings.TrimSuffix(clean(text), ".")
	if !address.Valid(host) || address.TypeOf(host) == v1alpha1.AddressTypeHostname && len(validation.IsDNS1123Subdomain(host)) > 0 {
		return "", e.templateProblem(field, fmt.Errorf(
			"%.300q is not a host name; it takes letters, digits and inner dashes, up to 63 between dots and 253 in all", host))
	}
	return host, nil
}

func (e *Exposure) advertisedHost(node string) (string, *Problem) {
	return e.host("advertisedHost", e.class.AdvertisedHost, node)
}

// advertisesEachNode reports whether advertisedHost gives each node a name of its own.
func (e *Exposure) advertisesEachNode() bool {
	_, err := expand(e.class.AdvertisedHost, e.listener, "")
	return err != nil // Expose has ruled out every other failure.
}

func (e *Exposure) templateProblem(field string, err error) *Problem {
	return Problemf(v1alpha1.ReasonInvalidTemplate, "%s of ListenerClass %q: %v", field, ClassName(e.listener), err)
}
