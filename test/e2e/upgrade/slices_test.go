//go:build cluster

package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// ourSlices selects the EndpointSlices of shared load balancers.
var ourSlices = client.MatchingLabels{discoveryv1.LabelManagedBy: v1alpha1.GroupName}

// routesOf returns where an EndpointSlice sends the traffic of each port.
func routesOf(slice *discoveryv1.EndpointSlice) []string {
	var routes []string
	for _, endpoint := range slice.Endpoints {
		for _, port := range slice.Ports {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				routes = append(routes, fmt.Sprintf("%s to %s port %d", *port.Name, endpoint.Addresses[0], *port.Port))
			}
		}
	}
	return routes
}

// watchRoutes fails the test if a number that leads to a pod now ceases to, however briefly, until it is stopped. Requests
// alone could miss that, because kube-proxy takes in changes only once a second.
func watchRoutes(s *testcluster.Space) (stop func()) {
	s.T.Helper()
	var list discoveryv1.EndpointSliceList
	require.NoError(s.T, s.Client.List(s.T.Context(), &list, client.InNamespace(s.Name), ourSlices))
	bySlice := map[string][]string{}
	for _, slice := range list.Items {
		bySlice[slice.Name] = routesOf(&slice)
	}
	all := func() []string { return slices.Concat(slices.Collect(maps.Values(bySlice))...) }
	want := all()
	require.NotEmpty(s.T, want)

	fromList := &client.ListOptions{Namespace: s.Name, Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
	changes, err := s.Client.Watch(s.T.Context(), &list, fromList, ourSlices)
	require.NoError(s.T, err)
	var watching sync.WaitGroup
	var stopped atomic.Bool
	s.T.Cleanup(watching.Wait)
	watching.Go(func() {
		for change := range changes.ResultChan() {
			slice, ok := change.Object.(*discoveryv1.EndpointSlice)
			if !ok {
				break
			}
			bySlice[slice.Name] = routesOf(slice)
			if change.Type == watch.Deleted {
				delete(bySlice, slice.Name)
			}
			if !assert.Subset(s.T, all(), want, "after slice %s was %s", slice.Name, change.Type) {
				return
			}
		}
		assert.True(s.T, stopped.Load() || s.T.Failed(), "the watch of the slices ended early")
	})
	return func() {
		stopped.Store(true)
		changes.Stop()
		watching.Wait()
	}
}

// awaitOwnSlices waits until each pod on a load balancer owns a slice for each IP family, and there is no other slice.
func awaitOwnSlices(s *testcluster.Space, balancer string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		var listeners v1alpha1.ListenerList
		require.NoError(c, s.Client.List(s.T.Context(), &listeners, client.InNamespace(s.Name)))
		want := map[string][]string{}
		for _, l := range listeners.Items {
			if l.Status.SharedLoadBalancer == nil {
				continue
			}
			var pods corev1.PodList
			require.NoError(c, s.Client.List(s.T.Context(), &pods, client.InNamespace(s.Name), client.HasLabels{v1alpha1.MountLabel(l.UID)}))
			for _, pod := range pods.Items {
				name, owners := balancer+"-"+string(pod.UID), []string{"Pod " + string(pod.UID)}
				want[name], want[name+"-ipv6"] = owners, owners
			}
		}
		require.NotEmpty(c, want)

		var list discoveryv1.EndpointSliceList
		require.NoError(c, s.Client.List(s.T.Context(), &list, client.InNamespace(s.Name), ourSlices))
		got := map[string][]string{}
		for _, slice := range list.Items {
			got[slice.Name] = nil
			for _, owner := range slice.OwnerReferences {
				got[slice.Name] = append(got[slice.Name], owner.Kind+" "+string(owner.UID))
			}
		}
		assert.Equal(c, want, got, "the owners of the slices")
	})
}
