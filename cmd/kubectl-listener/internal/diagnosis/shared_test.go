package diagnosis

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// behindSharedBalancer gives the Listener the number 20000, which no slice leads to the pod yet.
func behindSharedBalancer(f *facts, v *volumeFacts) {
	l := v.listener.Object
	l.Status.SharedLoadBalancer = &v1alpha1.SharedPorts{ServiceName: "c-shared-1", Ports: map[string]int32{"http": 20000}}
	f.pod.Namespace, f.pod.Labels = l.Namespace, map[string]string{v1alpha1.MountLabel(l.UID): l.Name}
	f.pod.Status.PodIPs = []corev1.PodIP{{IP: "10.0.0.1"}}
	v.balancer.Object = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "c-shared-1", Labels: map[string]string{v1alpha1.LabelSharedByClass: "c"}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}},
		Status:     corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "192.0.2.4"}}}},
	}
	v.slices.Object = &discoveryv1.EndpointSliceList{}
	v.service.Object.Spec.PublishNotReadyAddresses, v.service.Object.Spec.Selector = true, f.pod.Labels
	v.service.Object.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromInt32(80)}}
}

func TestSliceThatDoesNotLeadToARunningPod(t *testing.T) {
	cause := diagnosed(behindSharedBalancer).Cause
	require.NotNil(t, cause)
	assert.Equal(t, "EndpointSlice: port tcp-20000 does not lead to the pod yet", cause.Kind+": "+cause.Message)
	assert.Equal(t, reasonControllerNotRunning, diagnosed(behindSharedBalancer, noController).Cause.Reason)
	assert.Nil(t, diagnosed(behindSharedBalancer, func(f *facts, _ *volumeFacts) { f.pod.Status.PodIPs = nil }).Cause)
}

func TestSliceThatLeadsToThePodOrToAnother(t *testing.T) {
	leadsTo := func(ip string) func(*facts, *volumeFacts) {
		return func(f *facts, v *volumeFacts) {
			slice := sharedport.SlicesOf(f.pod, []sharedport.Backend{{Listener: v.listener.Object, Service: v.service.Object, Balancer: v.balancer.Object}})[0]
			slice.Endpoints[0].Addresses = []string{ip}
			v.slices.Object.Items = []discoveryv1.EndpointSlice{*slice}
		}
	}
	assert.Nil(t, diagnosed(behindSharedBalancer, leadsTo("10.0.0.1")).Cause)
	assert.NotNil(t, diagnosed(behindSharedBalancer, leadsTo("10.0.0.2")).Cause)
}

func TestAdvertisedNameMustLeadToTheSharedBalancer(t *testing.T) {
	const name = "db.example.com"
	d := diagnosed(behindSharedBalancer, func(f *facts, v *volumeFacts) {
		v.class.Object.Spec = v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeLoadBalancer, AdvertisedHost: name}
		v.listener.Object.Status.IngressAddresses = []v1alpha1.IngressAddress{{Address: name, AddressType: v1alpha1.AddressTypeHostname}}
		f.resolveNames(t.Context(), zone{name: "192.0.2.9"})
	})
	assert.Contains(t, d.Table(), `the load balancer of Service "c-shared-1" is at 192.0.2.4`)
}

func TestSomebodyElsesServiceInPlaceOfASharedBalancer(t *testing.T) {
	cause := diagnosed(unstarted, func(_ *facts, v *volumeFacts) {
		problem := exposure.JudgeBalancer(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "c-shared-1"}})
		v.listener.Object.Status = exposure.StalledStatus(v.listener.Object, problem, metav1.Now())
	}).Cause
	assert.Equal(t, v1alpha1.ReasonNameConflict, cause.Reason)
	assert.Contains(t, cause.Message, `Service "c-shared-1" exists`)
}
