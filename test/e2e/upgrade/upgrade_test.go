//go:build cluster

// Package upgrade installs the last release, as hack/last-release.sh builds it, and upgrades it to this checkout.
package upgrade

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestMain(m *testing.M) {
	testcluster.Must(findBuilds())
	_, err := testcluster.Run("", testcluster.Path("hack/cluster.sh"), "load", filepath.Join(lastRelease.tree, "dist/image.tar"))
	testcluster.Must(err)
	m.Run()
}

// order is one way through an upgrade. late is the component that is upgraded after the other, if one is.
type order struct {
	name    string
	install installer
	late    *component
}

func TestUpgrade(t *testing.T) {
	orders := []order{
		{"Helm, controller first", withHelm, nodePlugin},
		{"kubectl, node plugin first", withKubectl, controller},
	}
	if os.Getenv("EVERY_ORDER") != "" {
		orders = append(orders,
			order{"Helm, node plugin first", withHelm, controller},
			order{"kubectl, controller first", withKubectl, nodePlugin},
			order{"Helm, both at once", withHelm, nil},
			order{"kubectl, both at once", withKubectl, nil},
		)
	}
	for i, o := range orders {
		if i > 0 {
			require.NoError(t, removeInstallation())
		}
		// A failed upgrade leaves pods and volumes behind, which the next would trip over.
		require.True(t, t.Run(o.name, o.run))
	}
}

func (o order) run(t *testing.T) {
	s := testcluster.New(t)
	require.NoError(t, o.install(lastRelease))
	controller.awaitBuild(s, lastRelease)
	nodePlugin.awaitBuild(s, lastRelease)

	s.Create(testcluster.Server("moving", testcluster.Inline("listener-class="+s.Class(testcluster.ManualBalancer))))
	s.SetBalancer("moving-listener", "198.18.64.128")
	ways := []way{{"port", "external-unstable"}, {"balancer", "external-stable"}}
	var shared *sharing
	var old []server
	if lastRelease.canShare() {
		shared = startSharing(s)
		ways, old = append([]way{{"shared", shared.class}}, ways...), shared.members
	}
	var checks, stops []func()
	for _, server := range append(old, startEveryForm(s, "old", ways)...) {
		checks = append(checks, server.remember(s))
		stops = append(stops, s.KeepAsking(server.pod))
	}
	stopReader := s.WatchFiles("old-port-ephemeral")
	stops = append(stops, func() { assert.Zero(t, stopReader(), "the address has changed") })
	s.Reach("moving")
	if shared != nil {
		checks = append(checks, shared.rememberBalancer(s), shared.rememberGroup(s))
		stops = append(stops, watchRoutes(s))
	}

	if o.late != nil {
		o.late.patch(s, o.late.hold)
	}
	require.NoError(t, o.install(checkout))
	if o.late != nil {
		o.awaitMixedBuilds(s)
		for _, server := range startEachFormOnce(s, "mixed", ways) {
			checks = append(checks, server.remember(s))
		}
		s.SetBalancer("moving-listener", "198.18.64.129")
		s.AwaitAddress("moving", "198.18.64.129")
		o.awaitMixedBuilds(s) // The late component has not slipped through meanwhile.
		o.late.patch(s, o.late.resume)
	}
	controller.awaitBuild(s, checkout)
	nodePlugin.awaitBuild(s, checkout)

	// The new build serves new pods, and keeps the files of an old pod current. By then it has seen every old object.
	for _, server := range startEachFormOnce(s, "new", ways) {
		s.Reach(server.pod)
	}
	s.SetBalancer("moving-listener", "198.18.64.130")
	s.AwaitAddress("moving", "198.18.64.130")
	for _, check := range checks {
		check()
	}
	for _, stop := range stops {
		stop()
	}

	// The successor of an old pod finds the old claim's address.
	stateful := []string{"old-balancer-template-0"}
	if shared != nil {
		stateful = append(stateful, shared.members[0].pod)
	}
	for _, pod := range stateful {
		endpoint, predecessor := s.Endpoint(pod), s.AwaitPod(pod)
		s.Delete(predecessor)
		s.AwaitPod(pod, predecessor)
		assert.Equal(t, endpoint, s.Reach(pod))
	}

	if shared != nil {
		deleteServers(shared.readers)
	}
	deleteServers(s)
}

func (o order) awaitMixedBuilds(s *testcluster.Space) {
	s.T.Helper()
	for _, c := range []*component{controller, nodePlugin} {
		if c != o.late {
			c.awaitBuild(s, checkout)
		}
	}
	o.late.awaitBuild(s, lastRelease)
}

// deleteServers deletes what the user made, and checks that the new build removes the rest, whichever build made it.
func deleteServers(s *testcluster.Space) {
	s.T.Helper()
	var list corev1.PodList
	require.NoError(s.T, s.Client.List(s.T.Context(), &list, client.InNamespace(s.Name)))
	var pods []*corev1.Pod
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	s.Kubectl("delete", "statefulsets,pods,persistentvolumeclaims", "--all", "--wait=false")
	s.Kubectl("delete", "listeners", "--selector", writtenByUser, "--wait=false")
	// A shared load balancer would stay for another minute, which test/e2e waits for.
	s.Eventually(func(c *assert.CollectT) {
		var listeners v1alpha1.ListenerList
		require.NoError(c, s.Client.List(s.T.Context(), &listeners, client.InNamespace(s.Name)))
		assert.Empty(c, listeners.Items)
	})
	s.Kubectl("delete", "services", "--selector", v1alpha1.LabelSharedByClass)
	s.AwaitNothingLeft(pods...)
}
