//go:build cluster

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestClassIsOnlyForItsNamespaces(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{"own": ownBalancer, "shared": sharedRange, "node port": "serviceType: NodePort"} {
		t.Run(name, func(t *testing.T) {
			admin := story(t)
			class := admin.Class("{" + spec + ", allowedNamespaces: {matchLabels: {public: granted}}}")
			team := admin.As("edit")
			typed := "listener-class= " + class + " "
			overridden := testcluster.Server("option", testcluster.Inline("listener-class=cluster-internal"))
			testcluster.Override(&overridden.ObjectMeta, typed)
			team.Listener("db", "className: "+class+", "+httpPort)
			pods := []*corev1.Pod{
				overridden, testcluster.Server("inline", testcluster.Inline(typed)), testcluster.Server("claim", testcluster.Ephemeral(typed)),
				testcluster.Server("named", testcluster.Inline("listener-name=db")),
			}
			for _, pod := range pods {
				team.Create(pod)
				team.AwaitEvent("Pod/"+pod.Name, v1alpha1.ReasonClassNotAllowed, "may not use")
			}
			assert.Empty(t, team.Kubectl("get", "services", "-o", "name"))
			_, err := team.TryKubectl("label", "namespace", team.Name, "public=granted")
			require.ErrorContains(t, err, "forbidden")

			admin.Kubectl("label", "namespace", team.Name, "public=granted")
			endpoints := map[string]string{}
			for _, pod := range pods {
				endpoints[pod.Name] = team.Reach(pod.Name)
			}

			admin.Kubectl("label", "namespace", team.Name, "public-")
			team.AwaitListener("db", v1alpha1.ReasonClassNotAllowed, "is closed")
			team.Listener("db", "className: mistyped, "+httpPort)
			team.Kubectl("patch", "service", "db", "--patch", fmt.Sprintf(`{"spec": {"selector": {%q: null}}}`, exposure.ClosedLabel))
			team.AwaitListener("db", v1alpha1.ReasonClassNotFound, "is closed")
			for _, endpoint := range endpoints {
				awaitRefused(team, friend, endpoint)
			}
			out, err := team.TryKubectl("listener", "why", "inline")
			require.ErrorContains(t, err, "exit status 1")
			assert.Contains(t, out, "may not use")

			team.Listener("db", "className: "+class+", "+httpPort)
			admin.PatchClass(class, "allowedNamespaces: null")
			for pod, endpoint := range endpoints {
				awaitAdmitted(team, friend, endpoint, pod)
			}
		})
	}
}

func TestSourceRangesOnlyNarrow(t *testing.T) {
	s := story(t)
	class := s.Class(ownBalancer)
	s.Create(testcluster.Server("web", testcluster.Inline("listener-class="+class)))
	endpoint := s.Reach("web")
	nodePort := fmt.Sprint("198.18.0.11:", testcluster.Get[corev1.Service](s, "web-listener").Spec.Ports[0].NodePort)
	awaitAdmitted(s, stranger, nodePort, "web")
	admit := func(ranges string) {
		s.Kubectl("annotate", "--overwrite", "pod/web", "listener."+v1alpha1.OptionSourceRanges+"="+ranges)
	}

	admit(" 192.0.2.0/24 , " + friend + ",")
	awaitOnlyFriends(s, endpoint)
	awaitRefused(s, stranger, nodePort)

	admit(friend + "/322")
	s.AwaitEvent("Pod/web", v1alpha1.ReasonInvalidVolume, friend+"/322", "192.0.2.0/24")
	awaitRefused(s, friend, endpoint)

	s.Admit(class, friends)
	admit("0.0.0.0/0")
	s.AwaitEvent("Pod/web", v1alpha1.ReasonSettingIgnored, "0.0.0.0/0", friends)
	awaitOnlyFriends(s, endpoint)

	s.PatchClass(class, "serviceType: NodePort, serviceOverrides: null")
	s.AwaitListener("web-listener", v1alpha1.ReasonInvalidSourceRanges, "is closed", "cannot enforce")
	awaitRefused(s, friend, endpoint)

	s.PatchClass(class, ownBalancer)
	admit("")
	awaitAdmitted(s, stranger, endpoint, "web")
}
