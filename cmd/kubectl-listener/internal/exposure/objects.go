package exposure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	decide "github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

type name = types.NamespacedName

// listenerKey names a Listener as labels do, because they may be all that is left of it.
func listenerKey(namespace, listener string) name {
	return name{Namespace: namespace, Name: v1alpha1.LabelValue(listener)}
}

// objects is what the report is made from. It has no Nodes and no classes, which the role view may not read.
type objects struct {
	services  map[name]*corev1.Service
	routes    []decide.Object
	gateways  []gatewayv1.Gateway
	listeners map[name]*v1alpha1.Listener           // by listenerKey
	numbers   map[name]map[int32]*v1alpha1.Listener // who has each number of a shared load balancer
	slices    map[name][]*discoveryv1.EndpointSlice // by Service
	pods      map[name]*corev1.Pod                  // but for those that have finished
	mounts    map[name][]name                       // the listenerKeys of each pod
	mounters  map[name][]name                       // the pods of each listenerKey
	certified map[[2]name]bool                      // by pod and listenerKey
	unread    []unread
}

// readObjects makes one call for each kind. It sets no limit, so the API server answers each in one page.
func readObjects(ctx context.Context, c *kube.Cluster) (*objects, error) {
	var services corev1.ServiceList
	if err := c.List(ctx, &services, client.InNamespace(c.Namespace)); apierrors.IsForbidden(err) && c.Namespace == "" {
		return nil, fmt.Errorf("%w; leave out -A, and name one of your namespaces with -n", err)
	} else if err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	o := &objects{services: map[name]*corev1.Service{}}
	for _, service := range services.Items {
		o.services[client.ObjectKeyFromObject(&service)] = &service
	}
	list := func(kind string, into client.ObjectList, ifAbsent error) {
		err := c.List(ctx, into, client.InNamespace(c.Namespace))
		if meta.IsNoMatchError(err) {
			err = ifAbsent
		}
		if err != nil {
			o.unread = append(o.unread, unread{Kind: kind, Message: err.Error()})
		}
	}
	var listeners v1alpha1.ListenerList
	var endpointSlices discoveryv1.EndpointSliceList
	var pods corev1.PodList
	var entries v1alpha1.PodListenersList
	list("Listener", &listeners, kube.ErrNotInstalled)
	list(sharedport.KindSlice, &endpointSlices, nil)
	list("Pod", &pods, nil)
	list("PodListeners", &entries, nil)
	for _, api := range decide.APIs() {
		if !api.IsRoute() {
			continue
		}
		empty, err := c.Scheme().New(api.Resource.GroupVersion().WithKind(api.Kind + "List"))
		if err != nil {
			return nil, err
		}
		list(api.Kind, empty.(client.ObjectList), nil)
		if err := meta.EachListItem(empty, func(route runtime.Object) error {
			o.routes = append(o.routes, route.(decide.Object))
			return nil
		}); err != nil {
			return nil, err
		}
	}
	if len(o.routes) > 0 { // Without its Gateway a route is still listed, with an unknown port.
		o.gateways = kube.List[gatewayv1.GatewayList](ctx, c).OrEmpty().Items
	}
	o.indexListeners(listeners.Items)
	o.indexSlices(endpointSlices.Items)
	o.indexPods(pods.Items, entries.Items)
	return o, nil
}

// indexListeners takes the numbers from the statuses, which the controller too prefers to a ledger that users can edit.
func (o *objects) indexListeners(listeners []v1alpha1.Listener) {
	o.listeners, o.numbers = map[name]*v1alpha1.Listener{}, map[name]map[int32]*v1alpha1.Listener{}
	for _, l := range listeners {
		o.listeners[listenerKey(l.Namespace, l.Name)] = &l
		if shared := l.Status.SharedLoadBalancer; shared != nil {
			balancer := name{Namespace: l.Namespace, Name: shared.ServiceName}
			if o.numbers[balancer] == nil {
				o.numbers[balancer] = map[int32]*v1alpha1.Listener{}
			}
			for _, number := range shared.Ports {
				o.numbers[balancer][number] = &l
			}
		}
	}
}

func (o *objects) indexSlices(all []discoveryv1.EndpointSlice) {
	o.slices = map[name][]*discoveryv1.EndpointSlice{}
	for _, slice := range all {
		service := name{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
		o.slices[service] = append(o.slices[service], &slice)
	}
}

// indexPods asks both a pod's labels and its PodListeners what it mounts, since users can remove a label.
func (o *objects) indexPods(pods []corev1.Pod, entries []v1alpha1.PodListeners) {
	specs := map[name]v1alpha1.PodListenersSpec{}
	for _, e := range entries {
		specs[client.ObjectKeyFromObject(&e)] = e.Spec
	}
	o.pods, o.mounts, o.mounters, o.certified = map[name]*corev1.Pod{}, map[name][]name{}, map[name][]name{}, map[[2]name]bool{}
	for i := range pods {
		pod, key := &pods[i], client.ObjectKeyFromObject(&pods[i])
		if podstate.Finished(pod) {
			continue
		}
		o.pods[key] = pod
		spec, mounted := specs[name{Namespace: pod.Namespace, Name: v1alpha1.PodListenersName(pod.UID)}], podstate.MountedListeners(pod)
		for _, entry := range spec.Listeners {
			if entry.ListenerName != "" {
				mounted = append(mounted, v1alpha1.LabelValue(entry.ListenerName))
			}
		}
		for _, listener := range slices.Compact(slices.Sorted(slices.Values(mounted))) {
			l := listenerKey(pod.Namespace, listener)
			o.mounts[key], o.mounters[l] = append(o.mounts[key], l), append(o.mounters[l], key)
		}
		for _, certificate := range spec.Certificates {
			if certificate.Issued != nil {
				o.certified[[2]name{key, listenerKey(pod.Namespace, certificate.ListenerName)}] = true
			}
		}
	}
}

// listenerOf returns the listenerKey of a Service or route, and whether it is ours. Any one mark is enough, since an edit
// may have removed the others. Stackable's operator leaves the same marks.
func listenerOf(object metav1.Object) (name, bool) {
	if owner := ownership.Listener(object); owner != nil {
		return listenerKey(object.GetNamespace(), owner.Name), true
	}
	if service, ok := object.(*corev1.Service); ok {
		for key, value := range service.Spec.Selector {
			if strings.HasPrefix(key, v1alpha1.MountLabelPrefix) && key != decide.ClosedLabel {
				return listenerKey(service.Namespace, value), true
			}
		}
	}
	labels := object.GetLabels()
	return name{Namespace: object.GetNamespace(), Name: labels[kube.LabelInstance]}, labels["app.kubernetes.io/managed-by"] == v1alpha1.ManagedBy
}

// serviceOf returns a Listener's own Service, or nil.
func (o *objects) serviceOf(listener name) *corev1.Service {
	if l := o.listeners[listener]; l != nil {
		listener.Name = l.Name
	}
	return o.services[name{Namespace: listener.Namespace, Name: v1alpha1.ServiceName(listener.Name)}]
}

// targets returns the pods that kube-proxy sends the traffic for a port of a Service to, or for any port if that is nil.
// An endpoint that is no pod has an empty name.
func (o *objects) targets(service name, port *string) []name {
	var pods []name
	for _, slice := range o.slices[service] {
		if port != nil && !slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == *port }) {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			pods = append(pods, name{Namespace: service.Namespace, Name: ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).Name})
		}
	}
	return pods
}

// leadsNowhere reports whether it is certain that a door with these targets leads to no pod.
func (o *objects) leadsNowhere(targets []name) bool {
	return len(targets) == 0 && !slices.ContainsFunc(o.unread, func(u unread) bool { return u.Kind == sharedport.KindSlice })
}
