package volumecontent

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/listener-csi/listener-csi/internal/placeholder"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const anyEndpoint = `(\[[\w:.]+\]|[\w.-]+):\d+`

var anyList = regexp.MustCompile(anyEndpoint + `(,` + anyEndpoint + `)*`)

// Variables returns all of a group's lists, shaped or not, by the names of their variables.
func Variables(members []v1alpha1.GroupMember, lists map[string]v1alpha1.ShapedList) map[string]string {
	variables := map[string]string{}
	for _, s := range Settings(nil, members, lists) {
		variables[placeholder.Variable(s.Key)] = s.Value
	}
	return variables
}

// WithoutLost takes those endpoints out of a filled text that were listed before, and that no member has now. It is for a
// text that cannot be filled anew, as after a typo in its template, and must not lead to whoever gets such an endpoint next.
// before and now are a group's Variables.
//
// A shaped list can spell an endpoint in any way, so it is found by its whole text, and is replaced by what it has become.
func WithoutLost(text string, before, now map[string]string) string {
	listed, current := endpointsIn(before), endpointsIn(now)
	remaining := func(list string) string {
		return strings.Join(slices.DeleteFunc(strings.Split(list, ","), func(endpoint string) bool { return listed[endpoint] && !current[endpoint] }), ",")
	}
	var changes []change
	for variable, list := range before {
		if !strings.Contains(text, list) || !namesPartOf(list, listed) {
			continue
		}
		if IsEndpointsVariable(variable) {
			changes = append(changes, change{list, remaining(list)})
		} else if strings.HasPrefix(variable, ListVariable("")) {
			changes = append(changes, change{list, now[variable]})
		}
	}
	// One list may be a part of another, so the longer is looked for first.
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(len(b.from)-len(a.from), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	})
	return anyList.ReplaceAllStringFunc(replace(text, changes), remaining)
}

// IsEndpointsVariable reports whether a variable is that of the members' endpoints for a port.
func IsEndpointsVariable(variable string) bool {
	return strings.HasPrefix(variable, placeholder.Variable(EndpointsPrefix))
}

func endpointsIn(variables map[string]string) map[string]bool {
	endpoints := map[string]bool{}
	for variable, list := range variables {
		if IsEndpointsVariable(variable) {
			for endpoint := range strings.SplitSeq(list, ",") {
				endpoints[endpoint] = true
			}
		}
	}
	return endpoints
}

// namesPartOf reports whether a list has the host or the port of an endpoint. Any other list, such as the ordinal "0", leads
// nowhere, and to look for it would only damage the text.
func namesPartOf(list string, endpoints map[string]bool) bool {
	for endpoint := range endpoints {
		if host, port, err := net.SplitHostPort(endpoint); err == nil && list != "" && (strings.Contains(list, host) || strings.Contains(list, port)) {
			return true
		}
	}
	return false
}

type change struct{ from, to string }

// replace makes changes to a text, and none to what it has put in. It splits no number, so 10.0.0.1 is not found in 10.0.0.15.
func replace(text string, changes []change) string {
	if len(changes) == 0 {
		return text
	}
	var out strings.Builder
	from, done := changes[0].from, 0
	for next := 0; ; {
		i := strings.Index(text[next:], from)
		if i < 0 {
			return out.String() + replace(text[done:], changes[1:])
		}
		start := next + i
		if next = start + len(from); !isInNumber(text, start) && !isInNumber(text, next) {
			out.WriteString(replace(text[done:start], changes[1:]) + changes[0].to)
			done = next
		}
	}
}

func isInNumber(text string, i int) bool {
	return 0 < i && i < len(text) && strings.Trim(text[i-1:i+1], "0123456789") == ""
}
