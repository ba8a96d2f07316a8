package address

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/listener-csi/listener-csi/internal/route"
)

func TestOfRoute(t *testing.T) {
	shard := func(host, admitted string) string {
		return fmt.Sprintf(`{host: %q, routerName: edge, conditions: [{type: Admitted, status: %q, reason: HostAlreadyClaimed, message: taken}]},`, host, admitted)
	}
	for _, row := range []struct{ name, ingress, want, wantError string }{
		{name: "no answer"},
		{name: "undecided", ingress: shard("a.example", "Unknown")},
		{name: "another condition", ingress: `{host: a.example, conditions: [{type: UnservableInFutureVersions, status: "True"}]}`},
		{name: "admitted, but the host is lost", ingress: shard("", "True")},
		{name: "every shard, once", ingress: shard("b.example", "True") + shard("a.example", "True") + shard("b.example", "True"), want: "b.example a.example"},
		{name: "one shard of two", ingress: shard("a.example", "False") + shard("b.example", "True"), want: "b.example"},
		{name: "rejected", ingress: shard("a.example", "False"), wantError: `router "edge" says HostAlreadyClaimed: taken`},
		{name: "malformed", ingress: shard("../x", "True"), wantError: `"../x" is neither`},
	} {
		t.Run(row.name, func(t *testing.T) {
			got, err := OfRoute(*parse[route.Status](t, "ingress: ["+row.ingress+"]"))
			assert.Equal(t, row.want, strings.Join(got, " "))
			assertError(t, row.wantError, err)
		})
	}
}
