package diagnosis

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func kubelet(version string) change {
	return func(f *facts, v *volumeFacts) {
		f.node.Object.Status.NodeInfo.KubeletVersion = version
		v.service.Object.Spec.Ports = []corev1.ServicePort{{Port: 80}}
	}
}

// traefikOn adds another's LoadBalancer Service, which has an address.
func traefikOn(port int32) change {
	return func(f *facts, _ *volumeFacts) {
		service := corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "infra", Name: "traefik"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: port}}}}
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "203.0.113.1"}}
		f.balancers = func() []corev1.Service { return []corev1.Service{service} }
	}
}

func behindGateway(_ *facts, v *volumeFacts) {
	v.way = exposure.WayNamed(exposure.KindTLSRoute)
	v.route.Object = meta.AsPartialObjectMetadata(v.service.Object)
	v.parent = &gatewayv1.Gateway{Status: gatewayv1.GatewayStatus{Addresses: []gatewayv1.GatewayStatusAddress{{Value: "203.0.113.1"}}}}
}

func untidyClass(_ *facts, v *volumeFacts) {
	v.claim.Object.Annotations[v1alpha1.OptionListenerClass] = " Pinned"
}

func withCertificate(f *facts, _ *volumeFacts) {
	template := &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("secrets.stackable.tech")}}
	f.pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}}}
}

func TestAdviceForOtherSystems(t *testing.T) {
	for _, row := range []struct {
		advice           string
		applies, doesNot []change
	}{
		{"Service infra/traefik already has it", []change{pendingBalancer, kubelet("v1.34.1+k3s1"), traefikOn(80)}, []change{pendingBalancer, kubelet("v1.34.1+k3s1"), traefikOn(443)}},
		{"EKS fills in only when", []change{pendingBalancer, kubelet("v1.34.1-eks-113cf36")}, []change{pendingBalancer, kubelet("v1.34.1")}},
		{"set advertisedPorts: {http: PORT}", []change{behindGateway, traefikOn(443)}, []change{behindGateway, traefikOn(30080)}},
		{"letter for letter", []change{untidyClass, withCertificate}, []change{untidyClass}},
	} {
		assert.Contains(t, printed(row.applies...), row.advice)
		assert.NotContains(t, printed(row.doesNot...), row.advice)
	}
}
