//go:build cluster

package faults

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/test/e2e/faults/model"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// This file writes the model's classes and workloads as users would.

const grantLabel = "example.com/may-publish"

func classManifest(name string, c *model.Class) string {
	spec := map[model.Way]string{
		model.Inside: "serviceType: ClusterIP", model.NodePort: "serviceType: NodePort", model.Pinned: "serviceType: NodePort, pinnedNodePorts: true",
		model.Own: "serviceType: LoadBalancer", model.Shared: "serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20199, portsPerBalancer: 200}",
	}[c.Way] + ", allowOverrides: " + c.Overrides
	if c.Way.IsBalancer() {
		spec += fmt.Sprint(", loadBalancerAllocateNodePorts: ", c.NodePorts)
		if c.Ranges != model.Unrestricted {
			spec += fmt.Sprintf(", serviceOverrides: {spec: {loadBalancerSourceRanges: [%q]}}", c.Ranges)
		}
	}
	if c.Reserved {
		spec += ", allowedNamespaces: {matchLabels: {" + grantLabel + ": 'true'}}"
	}
	return "---\n{apiVersion: listeners.stackable.tech/v1alpha1, kind: ListenerClass, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

func groupSpec(n *model.Namespace) string {
	minMembers := 1
	if n.Picky {
		minMembers = 4
	}
	return fmt.Sprint("selector: {}, configMap: {name: all}, minMembers: ", minMembers)
}

func typedClass(w *model.Workload) string {
	if w.Typo == model.InClassName {
		return w.Class + "x"
	}
	return w.Class
}

// listenerSpec is that of the Listener which the pods of a named workload join.
func listenerSpec(w *model.Workload) string {
	port := map[model.Typo]string{model.InPort: "name: my_http", model.InNodePort: "name: http, nodePort: 3100"}[w.Typo]
	if port == "" {
		port = "name: http"
	}
	spec := "className: " + typedClass(w) + ", ports: [{port: 8080, " + port + "}]"
	if w.Ranges != model.Unrestricted {
		spec += fmt.Sprintf(", sourceRanges: [%q]", w.Ranges)
	}
	if w.Override != model.NoOverride {
		spec += ", objectOverrides: [{apiVersion: v1, kind: Service, spec: {" + string(w.Override) + "}}]"
	}
	return spec
}

// annotate gives a pod or a template the options that its workload has now. An empty one overrides nothing.
func annotate(pod *metav1.ObjectMeta, w *model.Workload) {
	if w.Form != model.Named {
		testcluster.Override(pod, "listener-class="+strings.ToUpper(typedClass(w)), "source-ranges="+string(w.Ranges),
			"ports="+map[model.Typo]string{model.InPort: "htpp"}[w.Typo], "node-ports="+map[model.Typo]string{model.InNodePort: "http=3100"}[w.Typo])
	}
}

// workloadManifest returns a StatefulSet or a ReplicaSet. Neither replaces its pods when its template changes, so the test
// decides when they go.
func workloadManifest(w *model.Workload) client.Object {
	class := "listener-class=" + w.Class
	pod := testcluster.Server(w.Name, map[model.Form]corev1.VolumeSource{
		model.Inline: testcluster.Inline(class), model.Ephemeral: testcluster.Ephemeral(class), model.Named: testcluster.Inline("listener-name=" + w.Name),
	}[w.Form])
	server := &pod.Spec.Containers[0]
	server.Command[2] = `echo "$NAMESPACE/$POD" >/tmp/index.html; httpd -f -h /tmp -p 8080` + testcluster.UntilTerminated
	for name, field := range map[string]string{"NAMESPACE": "metadata.namespace", "POD": "metadata.name"} {
		server.Env = append(server.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}})
	}
	set := testcluster.StatefulSet(pod, w.Replicas)
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	template := &set.Spec.Template
	switch w.Form {
	case model.Injected:
		template.Spec.Volumes, server.VolumeMounts = nil, nil
		template.Annotations = testcluster.Options("inject=" + w.Class)
	case model.Ephemeral:
		template.Spec.Volumes[0].Ephemeral.VolumeClaimTemplate.Labels = pod.Labels
	case model.Template:
		template.Spec.Volumes, set.Spec.VolumeClaimTemplates = nil, []corev1.PersistentVolumeClaim{*testcluster.Claim("listener", class)}
	case model.Inline, model.Named:
	}
	if w.TLS {
		testcluster.Override(&template.ObjectMeta, "tls=true", "reload=watch")
	}
	if w.Group {
		testcluster.Override(&template.ObjectMeta, "listener-group=all")
	}
	annotate(&template.ObjectMeta, w)
	if isStateful(w) {
		return set
	}
	return &appsv1.ReplicaSet{ObjectMeta: set.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: *template}}
}

func isStateful(w *model.Workload) bool { return w.Form != model.Inline && w.Form != model.Named }
