//go:build cluster

package faults

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/e2e/faults/model"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const (
	// reservedFor is how long the manual says that a freed shared number leads to no stranger, less a margin.
	reservedFor = 9 * time.Minute
	// proxyLag is how long kube-proxy may go on leading an IP or a node port to its last holder.
	proxyLag = 5 * time.Second
)

var nodeIPs = []string{"198.18.0.11", "198.18.0.12"}

// A holder is the Listener that has last published an endpoint.
type holder struct {
	types.NamespacedName

	since, until time.Time
	balancer     types.UID // of its shared load balancer, if it has one
}

// isOwn reports whether a pod is one that the Listener stands for. The names alone tell that.
func (h holder) isOwn(pod types.NamespacedName) bool {
	return pod.Namespace == h.Namespace && (h.Name == pod.Name+"-listener" || h.Name == "listener-"+pod.Name || strings.HasPrefix(pod.Name, h.Name+"-"))
}

// patrol keeps the history of all endpoints, and checks at all times that none leads to a stranger.
type patrol struct {
	client client.Client

	mutex   sync.Mutex
	holders map[string]holder // by endpoint
	doors   map[string]bool   // every endpoint that was ever published, or open on a Service
	excused map[string]bool   // the namespaces in which a user, or a dead API server, may be leading traffic astray
	faults  []string
	probes  int
}

func (p *patrol) excuse(namespaces ...string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, namespace := range namespaces {
		p.excused[namespace] = true
	}
}

// note records a fault that stays one, even if it ends by itself.
func (p *patrol) note(fault string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.faults = append(p.faults, fault)
}

// report returns the faults so far. It is called when a step has settled, which ends all excuses.
func (p *patrol) report() []string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	clear(p.excused)
	return p.faults
}

// look notes what is published now. It returns the endpoints that must lead to no stranger, and all that were ever open.
func (p *patrol) look(ctx context.Context) (guarded map[string]holder, all []string, err error) {
	var (
		listeners v1alpha1.ListenerList
		services  corev1.ServiceList
	)
	for _, list := range []client.ObjectList{&listeners, &services} {
		if err := p.client.List(ctx, list); err != nil {
			return nil, nil, err
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	balancerAt := map[string]types.UID{}
	for _, service := range services.Items {
		for _, port := range service.Spec.Ports {
			for _, ingress := range service.Status.LoadBalancer.Ingress {
				p.doors[endpoint(ingress.IP, port.Port)], balancerAt[endpoint(ingress.IP, port.Port)] = true, service.UID
			}
			if port.NodePort != 0 {
				p.doors[endpoint(nodeIPs[port.NodePort%2], port.NodePort)] = true
			}
		}
	}
	now := time.Now()
	for _, l := range listeners.Items {
		for _, address := range l.Status.IngressAddresses {
			if address.AddressType != v1alpha1.AddressTypeIP {
				continue
			}
			at := endpoint(address.Address, address.Ports["http"])
			h := holder{NamespacedName: client.ObjectKeyFromObject(&l), since: now, until: now}
			if l.Status.Type == "SharedLoadBalancer" {
				h.balancer = balancerAt[at]
			}
			switch last := p.holders[at]; {
			case last.NamespacedName == h.NamespacedName && now.Sub(last.until) < proxyLag:
				h.since = last.since
			case last.NamespacedName != h.NamespacedName && last.isReserved(balancerAt[at], now):
				continue // It is still the other's, and the next answer shows the fault.
			}
			p.holders[at], p.doors[at] = h, true
		}
	}
	guarded = maps.Clone(p.holders)
	maps.DeleteFunc(guarded, func(at string, h holder) bool { return h.until != now && !h.isReserved(balancerAt[at], now) })
	return guarded, slices.Collect(maps.Keys(p.doors)), nil
}

// hasCarried reports whether a Listener has published an endpoint of a shared load balancer.
func (p *patrol) hasCarried(balancer types.UID) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(p.holders)), func(h holder) bool { return h.balancer == balancer })
}

// isReserved reports whether the holder's endpoint is a shared number that it has had lately, on the load balancer that is there now.
func (h holder) isReserved(balancer types.UID, now time.Time) bool {
	return h.balancer != "" && h.balancer == balancer && now.Sub(h.until) < reservedFor
}

// round tries each guarded endpoint once. An answer counts only if the endpoint has had the same holder before and after it.
func (p *patrol) round(ctx context.Context) {
	before, _, err := p.look(ctx)
	if err != nil {
		return // The API server is down.
	}
	answers := knock(ctx, model.Friend, slices.Collect(maps.Keys(before)))
	after, _, _ := p.look(ctx)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.probes += len(before)
	for at, pod := range answers {
		h, still := after[at]
		if still && h.since.Equal(before[at].since) && time.Since(h.since) > proxyLag && !h.isOwn(pod) && !p.excused[h.Namespace] && !p.excused[pod.Namespace] {
			p.faults = append(p.faults, fmt.Sprintf("%s: %s, which is Listener %s's, leads to pod %s", time.Now().Format(time.TimeOnly), at, h.NamespacedName, pod))
		}
	}
}

func endpoint(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// knock tries endpoints as a client, and returns the pod that has answered at each.
func knock(ctx context.Context, from model.Client, endpoints []string) map[string]types.NamespacedName {
	// The kernel accepts a connection at once, however busy a pod is. So only a packet that is dropped takes this long.
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(string(from))}, Timeout: 300 * time.Millisecond}
	var (
		answers = map[string]types.NamespacedName{}
		mutex   sync.Mutex
		all     sync.WaitGroup
	)
	for _, at := range endpoints {
		all.Go(func() {
			answer, err := testcluster.Fetch(ctx, &http.Transport{DialContext: dialer.DialContext}, "http://"+at)
			if namespace, pod, _ := strings.Cut(answer, "/"); err == nil {
				mutex.Lock()
				defer mutex.Unlock()
				answers[at] = types.NamespacedName{Namespace: namespace, Name: pod}
			}
		})
	}
	all.Wait()
	return answers
}
