package volume

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/test/fixture"
)

// options returns annotations from pairs of an option's short name and its value.
func options(pairs ...string) map[string]string {
	annotations := map[string]string{"volume.kubernetes.io/selected-node": "not ours"}
	for i := 0; i < len(pairs); i += 2 {
		annotations["listeners.stackable.tech/"+pairs[i]] = pairs[i+1]
	}
	return annotations
}

func byClass(pairs ...string) map[string]string {
	return options(append([]string{"listener-class", "public"}, pairs...)...)
}

func TestOptionsAsPeopleTypeThem(t *testing.T) {
	for _, row := range []struct {
		option    string
		spellings []string
		want      Options
	}{
		{"listener-class", []string{"public", " Public\n"}, Options{}},
		{"ports", []string{"rpc,http", "rpc, http,", "RPC HTTP", "rpc\nhttp\n"}, Options{ports: []string{"rpc", "http"}}},
		{
			"node-ports", []string{"rpc=31000,data=31100+ordinal", " RPC = 31000, data=31100 + Ordinal,", "rpc=31000\ndata=31100+ordinal\nrpc=31000"},
			Options{nodePorts: map[string]fixedPort{"rpc": {31000, false}, "data": {31100, true}}},
		},
		{
			"source-ranges", []string{"192.0.2.0/24,198.51.100.7,2001:db8::/32", " 2001:DB8::/32 , 198.51.100.7\n192.0.2.0/24,"},
			Options{sourceRanges: []string{"192.0.2.0/24", "198.51.100.7", "2001:db8::/32"}},
		},
		{"source-ranges", []string{"", " , ", "Any"}, Options{}},
		{"same-port", []string{"true", "True", " yes"}, Options{samePort: true}},
		{"Same-Port", []string{"true"}, Options{samePort: true}},
		{"same-port", []string{"false", "False", ""}, Options{}},
		{"on-address-change", []string{"Restart", "restart "}, Options{Restart: true}},
		{"tls", []string{"true", " True"}, Options{TLS: true}},
		{"reload", []string{"watch", "Watch "}, Options{Reloads: true}},
		{"reload", []string{"None", ""}, Options{}},
		{"on-address-change", []string{"Notify", "notify", ""}, Options{}},
	} {
		row.want.Class, row.want.place = "public", explain.Object{Kind: explain.KindClaim}
		for _, spelling := range row.spellings {
			got, problem := parseOptions(byClass(row.option, spelling), explain.Object{Kind: explain.KindClaim})
			require.Nil(t, problem, "%s: %q", row.option, spelling)
			assert.Equal(t, row.want, got, "%s: %q", row.option, spelling)
		}
	}
}

func TestRefusedOptions(t *testing.T) {
	for message, annotations := range map[string]map[string]string{
		"both listeners.stackable.tech/listener-class and":                      byClass("listener-name", "web"),
		"neither listeners.stackable.tech/listener-class nor":                   options(),
		"set the first for a Listener of the pod's own":                         options("listener-class", " "),
		`"other/web" cannot be an object's name`:                                options("listener-name", "other/web"),
		`for Listener "web", set spec.ports`:                                    options("listener-name", "web", "ports", "rpc"),
		`"sigkill" is not known; use watch, none, or one of the signals SIGHUP`: byClass("reload", "SIGKILL", "launcher", "true"),
		"asks for SIGHUP, and only the launcher can send a signal":              byClass("reload", " hup"),
		"file.tls has the name of the certificate's directory":                  byClass("tls", "true", "file.tls", "x"),
		"listener-class nor listeners.stackable.tech/listener-name is set":      options("listener-group", "db", "tls", "true"),
		"listeners.stackable.tech/prots: no such option":                        byClass("prots", "rpc"),
		`same-port: "maybe" is not known`:                                       byClass("same-port", "maybe"),
		`"reboot" is not known; use Notify or Restart`:                          byClass("on-address-change", "reboot"),
		`"31000" is not understood; write "rpc=31000"`:                          byClass("node-ports", "31000"),
		`"rpc=31000+1" is not understood`:                                       byClass("node-ports", "rpc=31000+1"),
		`"rpc=0" is out of range`:                                               byClass("node-ports", "rpc=0"),
		`"rpc=65536" is out of range`:                                           byClass("node-ports", "rpc=65536"),
		`port "rpc" is given two node ports`:                                    byClass("node-ports", "rpc=31000, rpc=31001"),
		"longer than the limit of 4 KiB":                                        byClass("ports", strings.Repeat("x", 4<<10+1)),
	} {
		_, problem := parseOptions(annotations, explain.Object{Kind: explain.KindClaim})
		fixture.AssertProblem(t, "InvalidVolume: "+message, problem)
	}
}

func TestBoundVolumeDecidesTheClassOrName(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: options("listener-name", "edited", "on-address-change", "Restart")}}
	got, problem := ParseBoundOptions(claim, byClass("same-port", "true"), Overrides{})
	require.Nil(t, problem)
	assert.Equal(t, Options{Class: "public", Restart: true, place: explain.Claim("web")}, got)
}

func FuzzParseOptions(f *testing.F) {
	f.Add("listener-class", " Public")
	f.Add("listener-name", "web")
	f.Add("ports", "rpc, http,")
	f.Add("node-ports", "rpc = 31000, data=31100+ordinal")
	f.Add("same-port", "True")
	f.Add("on-address-change", "restart")
	f.Fuzz(func(t *testing.T, option, value string) {
		got, problem := parseOptions(byClass(option, value), explain.Object{Kind: explain.KindClaim})
		if problem != nil {
			require.Equal(t, "InvalidVolume", problem.Reason)
			require.Less(t, len(problem.Message()), 2000, "it must fit in an Event")
			return
		}
		require.Empty(t, validation.IsDNS1123Subdomain(got.Class))
		require.Empty(t, got.Name)

		padded, problem := parseOptions(byClass(option, " "+value+"\n"), explain.Object{Kind: explain.KindClaim})
		require.Nil(t, problem)
		require.Equal(t, got, padded)

		for _, name := range got.ports {
			require.False(t, name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), "%q", name)
		}
		// What was understood, written out cleanly, is understood in the same way.
		for name, port := range got.nodePorts {
			require.Empty(t, validation.IsValidPortNum(int(port.number)))
			again, problem := got.parseNodePorts(fmt.Sprint(name, "=", port.number, map[bool]string{true: "+ordinal"}[port.plusOrdinal]))
			require.Nil(t, problem)
			require.Equal(t, map[string]fixedPort{name: port}, again)
		}
	})
}
