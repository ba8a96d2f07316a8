package exposure

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
)

const (
	closed     = "selector: {listener.stackable.tech/mnt.closed: Closed}"
	v4, v6     = "{ip: 203.0.113.1}", "{ip: '2001:db8::1'}"
	dualStack  = "ipFamilies: [IPv4, IPv6], "
	toDB       = "rules: [{backendRefs: [{name: db}]}]"
	atGateway  = "parentRefs: [{namespace: edge, name: gw}], hostnames: [db.example.com], "
	theGateway = `kind: Gateway, metadata: {namespace: edge, name: gw}, spec: {listeners: [
		{name: plain, protocol: HTTP, port: 80}, {name: secure, protocol: HTTPS, port: 443}, {name: sni, protocol: TLS, port: 8443}]}`
)

var (
	db0 = pod("db-0", "db", ownedBy("apps/v1", "StatefulSet", "db"), "")
	// db is a Listener with a pod, and without a Service.
	db = []string{listener("db", ""), db0}

	nodePort  = service("type: NodePort, ports: [{name: sql, port: 5432, nodePort: 31000}]")
	clusterIP = service("clusterIPs: [10.96.0.9], ports: [{name: sql, port: 5432, targetPort: 5432, protocol: TCP}]")
	sharing   = listener("db", "type: SharedLoadBalancer, sharedLoadBalancer: {serviceName: public-shared-1, ports: {sql: 20000}}")
	shared    = object("Service", "public-shared-1", "labels: {listeners.stackable.tech/shared-by-class: public}", `spec: {type: LoadBalancer, ports: [
		{name: tcp-20000, port: 20000, protocol: TCP, nodePort: 31000}, {name: tcp-20001, port: 20001, protocol: TCP, nodePort: 31900},
		{name: tcp-20002, port: 20002, protocol: TCP, nodePort: 31005}], loadBalancerSourceRanges: [10.0.0.0/8]}, status: {loadBalancer: {ingress: [`+v4+`]}}`)
)

func service(spec string) string { return object("Service", "db", childOf("db"), "spec: {"+spec+"}") }

func withDB(objects ...string) []string { return slices.Concat(db, objects) }

var padding = regexp.MustCompile(` {2,}`)

// rows returns the lines of a table below its header, with a bar between cells.
func rows(table string) []string {
	return strings.FieldsFunc(padding.ReplaceAllString(table[strings.Index(table, "\n")+1:], " | "), func(r rune) bool { return r == '\n' })
}

func TestWhoIsAdmitted(t *testing.T) {
	for name, c := range map[string]struct{ annotations, spec, ingress, want string }{
		"no ranges":                {"", "", v4, "everybody"},
		"ranges, widest first":     {"", "loadBalancerSourceRanges: [' 192.0.2.0/24', 10.0.0.0/8]", v4, "10.0.0.0/8 +1 more"},
		"a range of all":           {"", "loadBalancerSourceRanges: [192.0.2.0/24, 0.0.0.0/0]", v4, "everybody"},
		"a range that is garbled":  {"", "loadBalancerSourceRanges: [192.0.2.0/24, 010.0.0.0/8]", v4, "everybody"},
		"a family without a range": {"", dualStack + "loadBalancerSourceRanges: [10.0.0.0/8]", v6, "everybody"},
		"the other family's range": {"", dualStack + "loadBalancerSourceRanges: [10.0.0.0/8, '::/0']", v4, "10.0.0.0/8"},
		"nobody of IPv6":           {"", dualStack + "loadBalancerSourceRanges: [10.0.0.0/8, '::/128']", v6, "nobody"},
		"nobody of IPv4":           {"", dualStack + "loadBalancerSourceRanges: [0.0.0.0/32, 'fd00::/8']", v4, "nobody"},
		"a name, one family open":  {"", dualStack + "loadBalancerSourceRanges: [10.0.0.0/8]", "{hostname: lb.example.com}", "everybody"},
		"a name, both restricted":  {"", dualStack + "loadBalancerSourceRanges: [10.0.0.0/8, '::/128']", "{hostname: lb.example.com}", "10.0.0.0/8"},
		"only the annotation":      {"service.beta.kubernetes.io/load-balancer-source-ranges: 10.0.0.0/8", "", v4, "everybody [1]"},
		"an internal one":          {"networking.gke.io/load-balancer-type: Internal", "", v4, "everybody [1]"},
		"MetalLB's own note":       {"metallb.io/ip-allocated-from-pool: default", "", v4, "everybody"},
		"ranges that deny":         {"service.cilium.io/src-ranges-policy: deny", "loadBalancerSourceRanges: [10.0.0.0/8]", v4, "everybody"},
		"closed":                   {"", closed, v4, "nobody (closed)"},
	} {
		table, _, err := (&server{objects: withDB(balancer(c.annotations, c.spec, c.ingress))}).run(t)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, strings.Split(rows(table)[0], " | ")[4], name)
	}
}

func TestRows(t *testing.T) {
	const ofDB, open = "sts/db | public | ", " | everybody | no | yes"
	const onNodes = " | NodePort | <every node>:31000 | everybody | "
	spares := []string{
		"<spare> | public | SharedLoadBalancer | 203.0.113.1:20001-20002 | 10.0.0.0/8 | no | no",
		"<spare> | public | NodePort | <every node>:<2 ports> | everybody | no | no",
	}
	sharedRows := func(subject string) []string {
		return append([]string{subject + " | public | SharedLoadBalancer | 203.0.113.1:20000 | 10.0.0.0/8 | no | yes", subject + " | public" + onNodes + "no | yes"}, spares...)
	}
	orphan := func(metadata, spec string) []string {
		return []string{object("Service", "db", metadata, "spec: {ports: [{port: 1, nodePort: 31000}], "+spec+"}")}
	}
	of := func(kind, name string) []string {
		return []string{listener("db", ""), nodePort, pod("p", "db", ownedBy("apps/v1", kind, name), "")}
	}
	for name, c := range map[string]struct{ objects, want []string }{
		"each address of a load balancer": {withDB(balancer("", "", v6+", {ip: 203.0.113.1, hostname: lb.example.com}")), []string{
			ofDB + "LoadBalancer | [2001:db8::1]:5432" + open, ofDB + "LoadBalancer | 203.0.113.1:5432" + open, ofDB + "LoadBalancer | lb.example.com:5432" + open,
		}},
		"what goes around the ranges of a pending one": {
			withDB(service(`type: LoadBalancer, ipFamilies: [IPv4], loadBalancerSourceRanges: [10.0.0.0/8], healthCheckNodePort: 32000, externalIPs: [192.0.2.9],
				ports: [{port: 53, protocol: UDP, nodePort: 31000}]`)), []string{
				ofDB + "LoadBalancer | <pending>:53/UDP | 10.0.0.0/8 | no | yes", ofDB + "NodePort | <every node>:31000/UDP" + open,
				ofDB + "ExternalIP | 192.0.2.9:53/UDP" + open, ofDB + "HealthCheck | <every node>:32000" + open,
			}},
		"a ClusterIP Service": {[]string{clusterIP, listener("db",
			"type: ClusterIP, ingressAddresses: [{address: db.data.svc.cluster.local, ports: {sql: 5432}}, {address: 10.96.0.9, ports: {sql: 5432}}]")}, nil},
		"its externalIPs": {withDB(service("externalIPs: [192.0.2.9], ports: [{port: 80}]")), []string{ofDB + "ExternalIP | 192.0.2.9:80" + open}},
		"its advertisedHost": {[]string{db0, clusterIP, listener("db", "type: ClusterIP, ingressAddresses: [{address: db.example.com, ports: {sql: 443}}]")},
			[]string{ofDB + "Advertised | db.example.com:443" + open}},
		"beside its externalIPs": {
			[]string{db0, service("externalIPs: [192.0.2.9], ports: [{port: 80}]"), listener("db", "type: ClusterIP, ingressAddresses: [{address: db.example.com, ports: {sql: 443}}]")},
			[]string{ofDB + "Advertised | db.example.com:443" + open, ofDB + "ExternalIP | 192.0.2.9:80" + open},
		},
		"a stale status":                     {[]string{db0, clusterIP, listener("db", "type: LoadBalancer, ingressAddresses: [{address: 203.0.113.1, ports: {sql: 5432}}]")}, nil},
		"closed, and still leading to a pod": {withDB(balancer("", closed, v4), slice("db", "sql", "db-0")), []string{ofDB + "LoadBalancer | 203.0.113.1:5432" + open}},

		"shared":                               {[]string{sharing, db0, shared}, sharedRows("sts/db")},
		"shared, and its Listener is gone":     {[]string{shared, slice("public-shared-1", "tcp-20000", "left")}, sharedRows("pod/left")},
		"shared, without its label":            {[]string{sharing, db0, strings.Replace(shared, "shared-by-class", "other", 1)}, sharedRows("sts/db")},
		"shared and closed, with a slice left": {[]string{sharing, db0, shared, service(closed), slice("public-shared-1", "tcp-20000", "db-0")}, sharedRows("sts/db")},
		"shared and closed": {[]string{sharing, db0, shared, service(closed)}, append([]string{
			ofDB + "SharedLoadBalancer | 203.0.113.1:20000 | nobody (closed) | no | yes", ofDB + "NodePort | <every node>:31000 | nobody (closed) | no | yes",
		}, spares...)},

		"host ports, which no closing stops": {[]string{listener("db", ""), service(closed), pod("p", "db", "", `containers: [{ports: [{containerPort: 1},
			{containerPort: 2, hostPort: 82, protocol: UDP}, {containerPort: 3, hostPort: 83, hostIP: 127.0.0.1}, {containerPort: 4, hostPort: 84, hostIP: 192.0.2.99}]}]`)},
			[]string{"pod/p | public | HostPort | 192.0.2.11:82/UDP" + open, "pod/p | public | HostPort | 192.0.2.99:84" + open}},
		"the host's network": {[]string{listener("db", ""), clusterIP, pod("p", "db", "", "hostNetwork: true, containers: [{ports: [{containerPort: 81}]}]")},
			[]string{"pod/p | public | HostPort | 192.0.2.11:81" + open, "pod/p | public | HostPort | 192.0.2.11:5432" + open}},
		"a pod that has lost its label": {[]string{
			object("Pod", "p", "", "spec: {nodeName: node-1, containers: [{ports: [{hostPort: 82}]}]}"), object("PodListeners", "pod-p", "", "spec: {listeners: {v: {listenerName: db}}}"),
		}, []string{"pod/p | <none> | HostPort | node-1:82" + open}},

		"a Route on two shards": {withDB(object("Route", "db", childOf("db"), "spec: {host: a.example.com, tls: {}}, status: {ingress: [{host: a.example.com}, {host: b.example.com}]}")),
			[]string{ofDB + "Route | a.example.com:443" + open, ofDB + "Route | b.example.com:443" + open}},
		"a Route that also takes HTTP": {withDB(object("Route", "db", childOf("db"), "spec: {tls: {insecureEdgeTerminationPolicy: Allow}}")),
			[]string{ofDB + "Route | <pending>:80" + open, ofDB + "Route | <pending>:443" + open}},
		"a closed Route": {withDB(service(closed), object("Route", "db", childOf("db"), "spec: {host: a.example.com, to: {name: db}}")),
			[]string{ofDB + "Route | a.example.com:80 | nobody (closed) | no | yes"}},
		"a closed Route with a second backend": {withDB(service(closed), object("Route", "db", childOf("db"), "spec: {host: a.example.com, to: {name: db}, alternateBackends: [{name: x}]}")),
			[]string{ofDB + "Route | a.example.com:80" + open}},
		"a TLSRoute": {withDB(theGateway, object("TLSRoute", "db", childOf("db"), "spec: {"+atGateway+toDB+"}")), []string{ofDB + "TLSRoute | db.example.com:8443" + open}},
		"somebody's HTTPRoute to our Service": {withDB(theGateway, clusterIP, object("HTTPRoute", "theirs", "", "spec: {"+atGateway+toDB+"}")),
			[]string{ofDB + "HTTPRoute | db.example.com:80" + open, ofDB + "HTTPRoute | db.example.com:443" + open}},
		"an HTTPRoute for every host of one section": {withDB(theGateway, object("HTTPRoute", "db", childOf("db"), "spec: {parentRefs: [{namespace: edge, name: gw, sectionName: secure}]}")),
			[]string{ofDB + "HTTPRoute | *:443" + open}},

		"only an owner is left":   {orphan(childOf("db"), ""), []string{"svc/db | <none>" + onNodes + "no | no"}},
		"only a label is left":    {orphan("labels: {app.kubernetes.io/managed-by: listeners.stackable.tech_listener}", ""), []string{"svc/db | <none>" + onNodes + "no | no"}},
		"only a selector is left": {withDB(orphan("", "selector: {listener.stackable.tech/mnt.1: db}")...), []string{"sts/db | public" + onNodes + "no | yes"}},
		"objects of others": {append(orphan("", ""), listener("db", ""), object("HTTPRoute", "x", "", "spec: {"+atGateway+toDB+"}"),
			object("Pod", "p", "", "spec: {nodeName: node-1, containers: [{ports: [{hostPort: 82}]}]}")), nil},

		"no pod":                    {[]string{listener("db", ""), nodePort}, []string{"listener/db | public" + onNodes + "no | no"}},
		"a pod that has finished":   {[]string{listener("db", ""), nodePort, strings.Replace(db0, "status: {", "status: {phase: Failed, ", 1)}, []string{"listener/db | public" + onNodes + "no | no"}},
		"a class that has not held": {[]string{listener("db", "className: old"), nodePort}, []string{"listener/db | old" + onNodes + "no | no"}},
		"a Deployment":              {of("ReplicaSet", "my-web-5d8f"), []string{"deploy/my-web | public" + onNodes + "no | yes"}},
		"a ReplicaSet":              {of("ReplicaSet", "my-web"), []string{"rs/my-web | public" + onNodes + "no | yes"}},
		"a DaemonSet":               {of("DaemonSet", "agent-5d8f"), []string{"ds/agent-5d8f | public" + onNodes + "no | yes"}},
		"a Job":                     {of("Job", "load"), []string{"job/load | public" + onNodes + "no | yes"}},
		"a certificate":             {withDB(nodePort, certificate("db-0", "db")), []string{"sts/db | public" + onNodes + "yes | yes"}},
		"another volume's":          {withDB(nodePort, certificate("db-0", "other")), []string{"sts/db | public" + onNodes + "no | yes"}},
		"only one pod's":            {withDB(nodePort, certificate("db-0", "db"), pod("p", "db", "", "")), []string{"pod/p +1 more | public" + onNodes + "no | yes"}},
	} {
		table, _, err := (&server{objects: c.objects}).run(t)
		require.NoError(t, err, name)
		assert.Equal(t, strings.Join(c.want, "\n"), strings.Join(rows(table), "\n"), name)
	}
}

// example has an advertisedHost, and an annotation that would clear the screen.
var example = []string{
	db0, certificate("db-0", "db"), listener("db", "type: LoadBalancer, ingressAddresses: [{address: db.example.com, ports: {sql: 5432}}]"),
	balancer(`example.com/internal: "\e[2J"`, "loadBalancerSourceRanges: [10.0.0.0/8, 192.0.2.0/24]", v4), strings.Replace(nodePort, "namespace: data", "namespace: shop", 1),
}

func TestWideTableOfAllNamespaces(t *testing.T) {
	table, stderr, err := (&server{objects: example}).run(t, "-A", "-o", "wide")
	require.NoError(t, err)
	assert.Empty(t, stderr)
	assert.Equal(t, `NAMESPACE  WORKLOAD  CLASS   WAY IN        ENDPOINT            ADMITS                       CERT  MOUNTED  LISTENER  PORT  OBJECT  ADVERTISED
data       sts/db    public  LoadBalancer  203.0.113.1:5432    10.0.0.0/8,192.0.2.0/24 [1]  yes   yes      db        sql   svc/db  db.example.com:5432
shop       svc/db    <none>  NodePort      <every node>:31000  everybody                    no    no       <none>    sql   svc/db  <none>

These annotations may keep some clients out, if the load balancer's provider heeds them:
[1] example.com/internal=^[[2J
`, table)
}

func TestJSONKeepsItsShape(t *testing.T) {
	text, _, err := (&server{objects: example}).run(t, "-A", "-o", "json")
	require.NoError(t, err)
	assert.JSONEq(t, `{"complete": true, "unread": [], "ports": [
		{"namespace": "data", "workloads": [{"kind": "StatefulSet", "name": "db"}], "listener": "db", "class": "public", "object": {"kind": "Service", "name": "db"},
		 "way": "LoadBalancer", "portName": "sql", "protocol": "TCP", "address": "203.0.113.1", "port": 5432, "advertised": ["db.example.com:5432"],
		 "admitted": "SourceRanges", "sourceRanges": ["10.0.0.0/8", "192.0.2.0/24"], "annotations": {"example.com/internal": "\u001b[2J"}, "certificate": true, "mounted": true},
		{"namespace": "shop", "workloads": [], "object": {"kind": "Service", "name": "db"}, "way": "NodePort", "portName": "sql", "protocol": "TCP", "port": 31000,
		 "everyNode": true, "admitted": "Everybody", "certificate": false, "mounted": false}]}`, text)

	text, _, err = (&server{objects: []string{sharing, shared, service(closed), pod("p", "db", "", "containers: [{ports: [{hostPort: 82}]}]")}}).run(t, "-o", "json")
	require.NoError(t, err)
	for _, field := range []string{`"closed": true`, `"admitted": "Nobody"`, `"spare": true`, `"node": "node-1"`, `"portName": "sql"`} {
		assert.Contains(t, text, field)
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	routed := []string{
		db0, clusterIP, theGateway, object("TLSRoute", "db", childOf("db"), "spec: {"+atGateway+toDB+"}"),
		listener("db", "type: TLSRoute, ingressAddresses: [{address: db.example.com, ports: {sql: 443}}]"),
	}
	for name, c := range map[string]struct {
		server       *server
		row, warning string
	}{
		"no route APIs": {&server{objects: withDB(nodePort), absent: []string{"route.openshift.io/v1", "gateway.networking.k8s.io/v1"}}, "<every node>:31000", ""},
		"Gateways":      {&server{objects: routed, forbidden: []string{"Gateway"}}, "TLSRoute | db.example.com:<unknown> | everybody", ""},
		"routes":        {&server{objects: routed, forbidden: []string{"TLSRoute"}}, "Advertised | db.example.com:443 | everybody", "TLSRoute: no role"},
		"pods":          {&server{objects: withDB(nodePort, slice("db", "sql", "db-0")), forbidden: []string{"Pod"}}, "pod/db-0 | public | NodePort", "Pod: no role"},
		"slices":        {&server{objects: withDB(balancer("", closed, v4)), forbidden: []string{"EndpointSlice"}}, "5432 | everybody", "EndpointSlice: no role"},
		"our own API":   {&server{objects: []string{nodePort}, absent: []string{"listeners.stackable.tech/v1alpha1"}}, "svc/db", "install listener-csi"},
	} {
		table, stderr, err := c.server.run(t)
		assert.Contains(t, strings.Join(rows(table), "\n"), c.row, name)
		if c.warning == "" {
			assert.NoError(t, err, name)
			assert.Empty(t, stderr, name)
		} else {
			assert.ErrorIs(t, err, output.ErrFinding, name)
			assert.Regexp(t, "(?s)MAY BE INCOMPLETE.*"+c.warning, stderr, name)
		}
	}

	text, _, err := (&server{forbidden: []string{"Pod"}}).run(t, "-o", "json")
	assert.ErrorIs(t, err, output.ErrFinding)
	assert.JSONEq(t, `{"complete": false, "unread": [{"kind": "Pod", "message": "no role"}], "ports": []}`, text)
	_, _, err = (&server{forbidden: []string{"Service"}}).run(t, "-A")
	assert.ErrorContains(t, err, "leave out -A")
}

func TestSaysThatNothingIsOpenOnlyIfItKnows(t *testing.T) {
	_, stderr, _ := new(server).run(t)
	assert.Equal(t, "No port of listener-csi is open beyond the cluster in namespace data.\n", stderr)
	_, stderr, _ = (&server{forbidden: []string{"Route"}}).run(t)
	assert.NotContains(t, stderr, "No port")
}

func TestCallsDoNotGrowWithTheListeners(t *testing.T) {
	calls := func(listeners int) int32 {
		s := &server{objects: []string{theGateway}}
		for i := range listeners {
			name := fmt.Sprint("db-", i)
			for _, o := range []string{
				listener(name, ""), pod(name, name, ownedBy("apps/v1", "ReplicaSet", name+"-5d8f"), ""), certificate(name, name), slice(name, "sql", name),
				object("Service", name, childOf(name), fmt.Sprintf("spec: {ports: [{name: sql, port: 5432, nodePort: %d}]}", 30000+i)),
				object("TLSRoute", name, childOf(name), "spec: {"+atGateway+"}"),
			} {
				s.objects = append(s.objects, strings.Replace(o, "namespace: data", fmt.Sprint("namespace: team-", i%50), 1))
			}
		}
		text, _, err := s.run(t, "-A", "-o", "json")
		require.NoError(t, err)
		var r report
		require.NoError(t, json.Unmarshal([]byte(text), &r))
		assert.Len(t, slices.DeleteFunc(r.Ports, func(p openPort) bool { return !p.Certificate || p.Port == 0 || p.Class == "" }), 2*listeners)
		return s.calls.Load()
	}
	one := calls(1)
	t.Log("API calls, with discovery:", one)
	assert.Equal(t, one, calls(1000))
}
