package volumecontent

import (
	"regexp"
	"slices"
	"strings"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const anyEndpoint = `(\[[\w:.]+\]|[\w.-]+):\d+`

var anyList = regexp.MustCompile(anyEndpoint + `(,` + anyEndpoint + `)*`)

// Endpoints returns the host:port of every port of every member.
func Endpoints(members []v1alpha1.GroupMember) []string {
	var endpoints []string
	for _, member := range members {
		for name := range member.Ports {
			endpoints = append(endpoints, Endpoint(member.IngressAddress, name))
		}
	}
	return endpoints
}

// WithoutLost takes those endpoints out of a filled text that were listed before, and that no member has now. It is for a
// text that cannot be filled anew, as after a typo in its template, and must not lead to whoever gets such an endpoint next.
func WithoutLost(text string, before []string, members []v1alpha1.GroupMember) string {
	lost := map[string]bool{}
	for _, endpoint := range before {
		lost[endpoint] = true
	}
	for _, endpoint := range Endpoints(members) {
		delete(lost, endpoint)
	}
	if len(lost) == 0 {
		return text
	}
	return anyList.ReplaceAllStringFunc(text, func(list string) string {
		return strings.Join(slices.DeleteFunc(strings.Split(list, ","), func(endpoint string) bool { return lost[endpoint] }), ",")
	})
}
