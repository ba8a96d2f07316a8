package diagnosis

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// zone holds the IPs of each name, separated by spaces.
type zone map[string]string

func (z zone) LookupNetIP(_ context.Context, _, host string) (ips []netip.Addr, err error) {
	for ip := range strings.FieldsSeq(z[host]) {
		ips = append(ips, netip.MustParseAddr(ip))
	}
	if len(ips) == 0 {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	return ips, nil
}

func TestAdvertisedNameMustLeadToItsLoadBalancer(t *testing.T) {
	const name, cloudName = "db.example.com", "lb.cloud.example"
	byIP, byName := corev1.LoadBalancerIngress{IP: "192.0.2.1"}, corev1.LoadBalancerIngress{Hostname: cloudName}
	for title, c := range map[string]struct {
		ingress corev1.LoadBalancerIngress
		zone    zone
		want    string
	}{
		"right":                                {byIP, zone{name: "::ffff:192.0.2.1"}, ""},
		"wrong":                                {byIP, zone{name: "192.0.2.9"}, `db.example.com resolves to 192.0.2.9, and the load balancer of Service "web" is at 192.0.2.1`},
		"an old record beside the right one":   {byIP, zone{name: "192.0.2.1 192.0.2.9"}, "resolves to 192.0.2.9, and"},
		"only of the other family":             {byIP, zone{name: "2001:db8::9"}, "resolves to 2001:db8::9, and"},
		"made up by DNS64":                     {byIP, zone{name: "192.0.2.1 64:ff9b::c000:201"}, ""},
		"does not resolve here":                {byIP, zone{}, ""},
		"some of a cloud's IPs":                {byName, zone{name: "192.0.2.1 192.0.2.2", cloudName: "192.0.2.2 192.0.2.3"}, ""},
		"none of a cloud's IPs":                {byName, zone{name: "192.0.2.9", cloudName: "192.0.2.2"}, "is at 192.0.2.2"},
		"a cloud's name that does not resolve": {byName, zone{name: "192.0.2.9"}, ""},
	} {
		advertised := func(_ *facts, v *volumeFacts) {
			v.class.Object.Spec = v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeLoadBalancer, AdvertisedHost: name}
			v.listener.Object.Status.IngressAddresses = []v1alpha1.IngressAddress{{Address: name, AddressType: v1alpha1.AddressTypeHostname}}
			v.service.Object.Spec.Type, v.service.Object.Status.LoadBalancer.Ingress = corev1.ServiceTypeLoadBalancer, []corev1.LoadBalancerIngress{c.ingress}
		}
		resolve := func(f *facts, _ *volumeFacts) { f.resolveNames(t.Context(), c.zone) }
		t.Run(title, func(t *testing.T) {
			for _, changes := range [][]change{{advertised, resolve}, {advertised, viewer, resolve}} {
				d := diagnosed(changes...)
				assert.Nil(t, d.Cause)
				if c.want == "" {
					assert.Empty(t, d.Warnings)
					continue
				}
				require.Len(t, d.Warnings, 1)
				assert.Equal(t, reasonNameLeadsElsewhere, d.Warnings[0].Reason)
				assert.Contains(t, d.Warnings[0].Message, c.want)
				assert.Contains(t, d.verdict(), "see the warnings")
			}
			forNodes := func(_ *facts, v *volumeFacts) { v.class.Object.Spec.ServiceType = v1alpha1.ServiceTypeNodePort }
			assert.Empty(t, diagnosed(advertised, forNodes, resolve).Warnings, "the name stands for the nodes")
		})
	}
}
