package exposure

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var variable = regexp.MustCompile(`\{[^{}]*\}|[{}]`)

func variableName(match string) string { return userinput.Normalize(strings.Trim(match, "{}")) }

// variables says for whom a template gives different results.
type variables struct {
	namespace  bool   // It has {namespace}.
	ofListener string // the first variable that differs between the Listeners of a namespace, or ""
}

func variablesIn(template v1alpha1.Template) variables {
	var found variables
	for _, match := range variable.FindAllString(string(template), -1) {
		if variableName(match) == "namespace" {
			found.namespace = true
		} else if found.ofListener == "" {
			found.ofListener = match
		}
	}
	return found
}

// expand fills in a template for l, and for one of its nodes if node is not empty.
//
// Users choose the values of the variables, and the result ends up in certificates. So each value is turned into a
// single DNS label. If a value could contain a dot, a user could obtain a host name that belongs to another namespace.
func expand(template v1alpha1.Template, l *v1alpha1.Listener, node string) (string, *explain.Problem) {
	var firstProblem *explain.Problem
	text := variable.ReplaceAllStringFunc(string(template), func(match string) string {
		var value, lack, fix string // lack and fix make up the message if value is empty.
		switch variableName(match) {
		case "listener":
			value = l.Name
		case "namespace":
			value = l.Namespace
		case "pod":
			value = l.Annotations[v1alpha1.AnnotationPod]
			lack, fix = "needs a volume by class, and this Listener is not one pod's own", "use {listener}"
		case "ordinal":
			value = l.Annotations[v1alpha1.AnnotationOrdinal]
			if strings.Trim(value, "0123456789") != "" { // Anybody can write the annotation.
				value = ""
			}
			lack, fix = "needs a volume by class in the pod of a StatefulSet or an Indexed Job", "use {listener}"
		case "node":
			// Administrators write DNS records for these names, so the names must be predictable. HostLabel would add a
			// hash to a name with dots, so the dots become dashes first.
			value = strings.ReplaceAll(node, ".", "-")
			lack, fix = "is known only in the advertisedHost of a class with node ports or host ports", "remove it"
		default:
			lack, fix = "is not a variable", "use {listener}, {namespace}, {pod}, {ordinal} or {node}"
		}
		if value == "" && firstProblem == nil {
			firstProblem = badTemplate("%.40s %s", match, lack).WithFix("%s", fix)
		}
		return v1alpha1.HostLabel(value)
	})
	return text, firstProblem
}

// host expands the template in a field of the class to a host name or IP.
func (e *Exposure) host(field string, template v1alpha1.Template, node string) (string, *explain.Problem) {
	text, problem := expand(template, e.listener, node)
	if problem != nil {
		return "", e.inClassField(field, problem)
	}
	host := strings.TrimSuffix(userinput.Normalize(text), ".")
	if !address.Valid(host) || address.TypeOf(host) == v1alpha1.AddressTypeHostname && len(validation.IsDNS1123Subdomain(host)) > 0 {
		return "", e.inClassField(field, badTemplate("%.300q is not a host name", host).
			WithFix("it takes letters, digits and inner dashes, up to 63 between dots and 253 in all"))
	}
	return host, nil
}

func (e *Exposure) advertisedHost(node string) (string, *explain.Problem) {
	return e.host("advertisedHost", e.class.AdvertisedHost, node)
}

// advertisesEachNode reports whether advertisedHost gives each node a name of its own.
func (e *Exposure) advertisesEachNode() bool {
	_, lacksNode := expand(e.class.AdvertisedHost, e.listener, "")
	// New has checked the template, so expanding it can only fail because it uses {node}.
	return lacksNode != nil
}

// badTemplate explains what is wrong with a template. The caller adds the field that holds the template.
func badTemplate(format string, args ...any) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonInvalidTemplate, explain.Object{}, format, args...)
}
