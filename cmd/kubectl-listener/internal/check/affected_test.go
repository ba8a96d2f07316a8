package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kubetest"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// inherited is a cluster as an older controller has left it. Each Listener has a class of its own name.
type inherited struct {
	installed *installation
	listeners v1alpha1.ListenerList
	services  corev1.ServiceList
	claims    corev1.PersistentVolumeClaimList
	pods      corev1.PodList
}

func parsed[T any](t *testing.T, text string) (object T) {
	t.Helper()
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &object))
	return object
}

// add makes a Listener from the spec of its class, the body of its override, and its Service.
func (in *inherited) add(t *testing.T, name, class, override, service string) *v1alpha1.Listener {
	t.Helper()
	classes := in.installed.classes.Object
	classes.Items = append(classes.Items, parsed[v1alpha1.ListenerClass](t, fmt.Sprintf("{metadata: {name: %s}, spec: %s}", name, class)))
	if override != "" {
		override = "{apiVersion: v1, kind: Service, " + override + "}"
	}
	l := parsed[v1alpha1.Listener](t, fmt.Sprintf(
		"{metadata: {namespace: data, name: %[1]s, uid: %[1]s}, spec: {className: %[1]s, ports: [{name: http, port: 80}], objectOverrides: [%s]}}", name, override))
	s := parsed[corev1.Service](t, service)
	s.Namespace, s.Name, s.OwnerReferences = "data", name, []metav1.OwnerReference{*metav1.NewControllerRef(&l, v1alpha1.GroupVersion.WithKind(explain.KindListener))}
	in.listeners.Items, in.services.Items = append(in.listeners.Items, l), append(in.services.Items, s)
	return &in.listeners.Items[len(in.listeners.Items)-1]
}

func (in *inherited) client() *kubetest.ListsOnly {
	return &kubetest.ListsOnly{Lists: []client.ObjectList{&in.listeners, &in.services, &in.claims, &in.pods}}
}

// check returns each result's label and reason, and all that is printed.
func (in *inherited) check(t *testing.T, classNames ...string) (found []string, printed string) {
	t.Helper()
	for _, r := range checkWorkloads(t.Context(), in.client(), in.installed, classNames) {
		found, printed = append(found, strings.TrimSpace(fmt.Sprint(r.State, " ", r.label(), " ", r.Reason))), printed+r.lines()
	}
	return found, printed
}

const (
	clusterIP    = "{serviceType: ClusterIP}"
	forOffice    = "{serviceType: LoadBalancer, serviceOverrides: {spec: {loadBalancerSourceRanges: [192.0.2.0/24]}}}"
	toAll        = "spec: {type: LoadBalancer, loadBalancerSourceRanges: [0.0.0.0/0]}"
	toOneMachine = "spec: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.4/32]}"
	balanced     = "spec: {type: LoadBalancer}"
	nothingFound = "OK Listeners and pods"
)

func TestCheckListsTheListenersThatAreRestricted(t *testing.T) {
	in := &inherited{installed: soundInstallation()}
	in.add(t, "plain", clusterIP, "", "spec: {type: ClusterIP}")
	in.add(t, "annotated", "{serviceType: ClusterIP, serviceAnnotations: {team: a}}", "metadata: {annotations: {team: b}}", "spec: {type: ClusterIP}")
	in.add(t, "narrowed", forOffice, toOneMachine, toOneMachine)
	in.add(t, "allowed", "{serviceType: ClusterIP, allowOverrides: Any}", balanced, balanced)
	found, _ := in.check(t)
	assert.Equal(t, []string{nothingFound}, found)

	in.add(t, "widened", forOffice, toAll, toAll)
	in.add(t, "public", clusterIP, balanced, balanced)
	shared := in.add(t, "shared", "{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 1, lastPort: 9, portsPerBalancer: 9}}",
		"spec: {loadBalancerSourceRanges: [192.0.2.0/24]}", "spec: {type: ClusterIP}")
	shared.Status.SharedLoadBalancer = &v1alpha1.SharedPorts{ServiceName: "shared-shared-1"}
	in.services.Items = append(in.services.Items, parsed[corev1.Service](t,
		"{metadata: {namespace: data, name: shared-shared-1, labels: {"+v1alpha1.LabelSharedByClass+": shared}}, "+balanced+"}"))
	found, printed := in.check(t)
	assert.Equal(t, []string{"Warning listener data/widened InvalidOverrides", "Warning listener data/public Closed", "Warning listener data/shared Closed"}, found)
	assert.Regexp(t, `(?s)may not admit 0.0.0.0/0.*patch listenerclass widened .*yet to upgrade, do that after .*component=crd`, printed)
	assert.Contains(t, printed, "use a class without sharedLoadBalancer")

	found, _ = in.check(t, "plain", "public")
	assert.Equal(t, []string{"Warning listener data/public Closed"}, found)

	in.installed.classes.Object.Items[4].Labels = map[string]string{v1alpha1.LabelDeclared: "widened"}
	in.installed.Deployment.Object, in.installed.DaemonSet.Object = nil, nil
	_, printed = in.check(t, "widened")
	assert.Regexp(t, "Helm value listenerClasses.*after you have removed the old operator", printed)
}

func TestCheckListsTheListenersWhoseEndpointAnOlderOneHas(t *testing.T) {
	in := &inherited{installed: soundInstallation()}
	const named = "{serviceType: LoadBalancer, advertisedHost: db.example.com"
	for i, class := range []string{named + "}", named + "}", named + ", serviceAnnotations: {external-dns.kubernetes.io/hostname: db.example.com}}"} {
		l := in.add(t, fmt.Sprint("db-", i), class, "", balanced)
		l.Namespace, in.services.Items[i].Namespace = l.Name, l.Name
		l.CreationTimestamp = metav1.Unix(int64(i), 0)
		l.Status.IngressAddresses = []v1alpha1.IngressAddress{{Address: "db.example.com", Ports: map[string]int32{"http": 80}}}
	}
	found, _ := in.check(t)
	assert.Equal(t, []string{"Warning listener db-1/db-1 EndpointConflict", "Warning listener db-2/db-2 Closed"}, found)
	found, _ = in.check(t, "db-1")
	assert.Equal(t, []string{"Warning listener db-1/db-1 EndpointConflict"}, found, "the holder's class is not checked")
}

func TestCheckKnowsThatOverridesAreTurnedOff(t *testing.T) {
	in := &inherited{installed: soundInstallation()}
	in.installed.Deployment.Object.Spec.Template.Spec.Containers[0].Args = []string{"--allow-object-overrides=false"}
	in.add(t, "ignored", clusterIP, balanced, "spec: {type: ClusterIP}")
	found, _ := in.check(t)
	assert.Equal(t, []string{nothingFound}, found)
}

func TestCheckOfWorkloadsMakesFourCalls(t *testing.T) {
	in := &inherited{installed: soundInstallation()}
	for i := range 50 {
		in.add(t, fmt.Sprint("public-", i), clusterIP, balanced, balanced)
	}
	c := in.client()
	assert.Len(t, checkWorkloads(t.Context(), c, in.installed, nil), 50)
	assert.Equal(t, 4, c.Calls)
}

func TestCheckDoesNotPassWhatItCannotRead(t *testing.T) {
	in := &inherited{installed: soundInstallation()}
	in.add(t, "plain", clusterIP, "", "spec: {type: ClusterIP}")
	results := checkWorkloads(t.Context(), &kubetest.ListsOnly{Lists: []client.ObjectList{&in.listeners}, Err: kubetest.ErrForbidden}, in.installed, nil)
	require.Len(t, results, 1)
	assert.Equal(t, diagnosis.StateUnknown, results[0].State)

	assert.Empty(t, checkWorkloads(t.Context(), &kubetest.ListsOnly{Err: &meta.NoKindMatchError{}}, in.installed, nil), "there is no Listener API")
}

func TestCheckListsThePodsWhoseSuccessorsLosePorts(t *testing.T) {
	in := &inherited{installed: soundInstallation()}
	addPod := func(name, volume, annotations string, exposed ...v1alpha1.ListenerPort) {
		l := in.add(t, name+"-v", clusterIP, "", "spec: {type: ClusterIP}")
		l.Spec.Ports = append(l.Spec.Ports, exposed...)
		l.OwnerReferences = []metav1.OwnerReference{{Kind: explain.KindPV}}
		in.pods.Items = append(in.pods.Items, parsed[corev1.Pod](t, fmt.Sprintf(`{
			metadata: {namespace: data, name: %s, labels: {%s: %s}, annotations: {%s}},
			spec: {volumes: [{name: v, %s}], containers: [
				{name: server, ports: [{name: http, containerPort: 80}], volumeMounts: [{name: v, mountPath: /listener}]},
				{name: agent, ports: [{name: agent, containerPort: 8200}]}]}}`, name, v1alpha1.MountLabel(l.UID), l.Name, annotations, volume)))
		in.claims.Items = append(in.claims.Items, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "data", Name: l.Name}})
	}
	const (
		inline    = "csi: {driver: listeners.stackable.tech, volumeAttributes: {listeners.stackable.tech/listener-class: inline-v}}"
		ephemeral = "ephemeral: {}"
		mended    = `v.listeners.stackable.tech/ports: "http,agent"`
	)
	agent := v1alpha1.ListenerPort{Name: "agent", Port: 8200}
	addPod("inline", inline, "", agent)
	addPod("ephemeral", ephemeral, "", agent)
	addPod("claimed", "persistentVolumeClaim: {claimName: claimed-v}", "", agent)
	addPod("mended", ephemeral, mended, agent)
	addPod("never-exposed", ephemeral, "")
	addPod("by-name", ephemeral, "", agent)
	in.listeners.Items[5].OwnerReferences = nil

	found, printed := in.check(t)
	assert.Equal(t, []string{"Warning pod data/inline PortsLeftOut", "Warning pod data/ephemeral PortsLeftOut", "Warning pod data/claimed PortsLeftOut"}, found)
	assert.Contains(t, printed, `does not expose agent through the volume "v"`)
	assert.Contains(t, printed, mended)
}
