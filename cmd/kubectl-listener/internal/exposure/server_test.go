package exposure

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/yaml"
)

// served holds the kinds that the server knows, by API.
var served = map[string][]string{
	"v1":                                {"Service", "Pod"},
	"discovery.k8s.io/v1":               {"EndpointSlice"},
	"listeners.stackable.tech/v1alpha1": {"Listener", "PodListeners"},
	"route.openshift.io/v1":             {"Route"},
	"gateway.networking.k8s.io/v1":      {"Gateway", "HTTPRoute", "TLSRoute"},
}

// server is an API server that can list. Like a real one, it cuts a list into pages if it is asked to.
type server struct {
	objects   []string // in YAML's flow style, without the outer braces
	absent    []string // APIs
	forbidden []string // kinds
	calls     atomic.Int32
}

func resourceOf(kind string) string { return strings.TrimSuffix(strings.ToLower(kind), "s") + "s" }

func (s *server) handler(t *testing.T) http.Handler {
	mux := http.NewServeMux()
	answer := func(pattern string, code int, body func(*http.Request) string) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			fmt.Fprint(w, body(r))
		})
	}
	fixed := func(body string) func(*http.Request) string { return func(*http.Request) string { return body } }
	items := map[[2]string][]string{} // by kind, and by namespace or ""
	for _, object := range s.objects {
		body, err := yaml.YAMLToJSON([]byte("{" + object + "}"))
		require.NoError(t, err, object)
		var o metav1.PartialObjectMetadata
		require.NoError(t, json.Unmarshal(body, &o))
		for _, key := range [][2]string{{o.Kind, o.Namespace}, {o.Kind, ""}} {
			items[key] = append(items[key], string(body))
		}
	}
	var groups []string
	for api, kinds := range served {
		if slices.Contains(s.absent, api) {
			continue
		}
		root := "/api/v1"
		if api != "v1" {
			root, groups = "/apis/"+api, append(groups, fmt.Sprintf(`{"name": %q, "versions": [{"groupVersion": %q, "version": %q}]}`, path.Dir(api), api, path.Base(api)))
		}
		var resources []string
		for _, kind := range kinds {
			resources = append(resources, fmt.Sprintf(`{"name": %q, "kind": %q, "namespaced": true}`, resourceOf(kind), kind))
			code, list := http.StatusOK, func(r *http.Request) string {
				from, _ := strconv.Atoi(r.FormValue("continue"))
				page, next := items[[2]string{kind, r.PathValue("namespace")}][from:], ""
				if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 && limit < len(page) {
					page, next = page[:limit], strconv.Itoa(from+limit)
				}
				return fmt.Sprintf(`{"apiVersion": %q, "kind": "%sList", "metadata": {"continue": %q}, "items": [%s]}`, api, kind, next, strings.Join(page, ","))
			}
			if slices.Contains(s.forbidden, kind) {
				code, list = http.StatusForbidden, fixed(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403, "reason": "Forbidden", "message": "no role"}`)
			}
			answer(root+"/"+resourceOf(kind), code, list)
			answer(root+"/namespaces/{namespace}/"+resourceOf(kind), code, list)
		}
		answer(root, http.StatusOK, fixed(fmt.Sprintf(`{"groupVersion": %q, "resources": [%s]}`, api, strings.Join(resources, ","))))
	}
	answer("/api", http.StatusOK, fixed(`{"versions": ["v1"]}`))
	answer("/apis", http.StatusOK, fixed(`{"groups": [`+strings.Join(groups, ",")+`]}`))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.calls.Add(1)
		mux.ServeHTTP(w, r)
	})
}

// run runs the command in the namespace "data".
func (s *server) run(t *testing.T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	api := httptest.NewServer(s.handler(t))
	defer api.Close()
	flags := genericclioptions.NewConfigFlags(false)
	*flags.KubeConfig, *flags.APIServer, *flags.Namespace = filepath.Join(t.TempDir(), "kubeconfig"), api.URL, "data"
	require.NoError(t, os.WriteFile(*flags.KubeConfig, nil, 0o600))
	var out, errOut strings.Builder
	cmd := Command(flags)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SetArgs(append([]string{}, args...))
	err = cmd.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

// object writes an object of the namespace "data".
func object(kind, name, metadata, rest string) string {
	return fmt.Sprintf("kind: %s, metadata: {namespace: data, name: %s, uid: %[2]s, %s}, %s", kind, name, metadata, rest)
}

func ownedBy(apiVersion, kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]", apiVersion, kind, name)
}

func childOf(listener string) string {
	return ownedBy("listeners.stackable.tech/v1alpha1", "Listener", listener)
}

func listener(name, status string) string {
	return object("Listener", name, "", "spec: {className: ' Public'}, status: {"+status+"}")
}

// pod writes a pod on node-1 that mounts a Listener.
func pod(name, listener, metadata, spec string) string {
	return object("Pod", name, "labels: {pod-template-hash: 5d8f, listener.stackable.tech/mnt.1: "+listener+"}, "+metadata,
		"spec: {nodeName: node-1, "+spec+"}, status: {hostIPs: [{ip: 192.0.2.11}]}")
}

// slice leads a port of a Service to a pod.
func slice(service, port, pod string) string {
	return object("EndpointSlice", service+"-"+pod, "labels: {kubernetes.io/service-name: "+service+"}",
		"ports: [{name: "+port+"}], endpoints: [{targetRef: {name: "+pod+"}}]")
}

func certificate(pod, listener string) string {
	return object("PodListeners", "pod-"+pod, "", "spec: {certificates: {v: {listenerName: "+listener+", issued: {issuer: ca}}}}")
}

// balancer writes the Service of the Listener "db", with the port 5432 at each ingress.
func balancer(annotations, spec, ingress string) string {
	return object("Service", "db", childOf("db")+", annotations: {"+annotations+"}",
		"spec: {type: LoadBalancer, ports: [{name: sql, port: 5432}], "+cmp.Or(spec, "ipFamilies: [IPv4]")+"}, status: {loadBalancer: {ingress: ["+ingress+"]}}")
}
