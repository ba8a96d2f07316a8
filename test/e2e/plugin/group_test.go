//go:build cluster

package plugin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestGroupsFromAStuckSetToAMirror(t *testing.T) {
	t.Parallel()
	s, shop := testcluster.New(t), testcluster.New(t)
	user, shopUser := viewer(s), viewer(shop)
	set := testcluster.Persistent("db", 2, "listener-class=cluster-internal")
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	testcluster.Override(&set.Spec.Template.ObjectMeta, "listener-class=external-unstable", "listener-group=db")
	s.Create(set)
	awaitCause(s, admin, "db-0", "Broken ListenerGroup GroupNotFound", "create it")
	const spec = "selector: {matchLabels: {app: db}}"
	s.Group("db", spec+", minMembers: 2")
	for _, as := range []string{admin, user} {
		awaitCause(s, as, "db-0", "Broken ListenerGroup MembersWaitForEachOther", "podManagementPolicy: Parallel")
	}
	r := run(t, command(s, "endpoints", "--group", "db", "--wait", "--timeout=3s"))
	assert.Equal(t, 1, r.code)
	assert.Contains(t, r.stderr, "ListenerGroup "+s.Name+"/db is not ready: a pod of StatefulSet")

	// One client needs the mirror's ConfigMap, and the other has a volume that only reads the mirror.
	shop.Group("db", "from: {namespace: "+s.Name+", name: db}, configMap: {name: db}")
	byConfigMap := testcluster.Server("env", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	byConfigMap.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "db"}}}}
	shop.Create(byConfigMap, testcluster.Server("files", testcluster.Inline("listener-group=db")))
	for _, pod := range []string{"env", "files"} {
		awaitCause(shop, shopUser, pod, "Broken ListenerGroup NotShared", "spec.shareWith")
	}

	s.Group("db", spec+`, lists: {ids: {item: "${member.ordinal}=${member.pod}"}}, shareWith: [`+shop.Name+"]")
	awaitRecovery(s, testcluster.Get[corev1.Pod](s, "db-0"))
	list := s.Reach("db-0") + "," + s.Reach("db-1")
	assert.Regexp(t, `\nLISTENERGROUP +MEMBERS +STATUS +PORT +ENDPOINTS\ndb +2 +Ready +http +`+list+"\n$", run(t, command(s, "endpoints", "--wait", user)).stdout)
	r = run(t, command(shop, "endpoints", "--group", " DB", "--wait", "--probe", "-o", "env", shopUser))
	assert.Equal(t, "export LISTENER_ENDPOINTS_HTTP='"+list+"'\nexport LISTENER_LIST_IDS='0=db-0,1=db-1'\n", r.stdout, r.stderr)
	assert.Contains(t, run(t, command(shop, "endpoints", "--wait", "--timeout=2s", "-o", "env")).stderr, "no Listener matches")
	shop.AwaitPod("files")
	assert.Regexp(t, `(?s)only reads a group\n.*listenergroup/db +lists listener-db-0, listener-db-1\n.*has 2 members`, run(t, command(shop, "why", "files")).stdout)

	s.Group("db", spec+`, lists: {ids: {item: "${member.pdo}"}}, shareWith: [`+shop.Name+"]")
	shop.AwaitGroup("db", "InvalidTemplate")
	shop.Create(testcluster.Server("late", testcluster.Inline("listener-group=db", "file.ids=${listener.list.ids}")))
	awaitCause(shop, shopUser, "late", "Broken ListenerGroup InvalidTemplate", "member.pdo")

	s.Kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
	s.Kubectl("label", "listenergroup/db", "by=editor", "--as=editor")
	_, err := s.TryKubectl("patch", "listenergroup/db", "--subresource=status", "--type=merge", "--patch={}", "--as=editor")
	assert.ErrorContains(t, err, "forbidden")
}
