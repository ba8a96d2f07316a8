//go:build cluster

// Package faults kills the node plugin, the leading controller, kubelet and the API server at random, and freezes the
// leader. TestRandomFaults does that FAULTS times while pods come and go and addresses change, and TestRandomEdits among
// STEPS random edits. Each needs a cluster of its own. SEED repeats a run's choices.
package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

const (
	kubeletDir = "/var/lib/a-distribution-with-long-names/agent/kubelet"
	replicas   = 2
	// With one number to spare, a pod that is replaced could get another than it had.
	sharedBalancer = "{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20002}}"
	// Faults pile up this many at a time; then everything must come to agree.
	burst = 10
)

type run struct {
	*testcluster.Space

	random      *rand.Rand
	whileFrozen func() // gives the successor of a frozen leader new work

	sets  []*appsv1.StatefulSet
	reads string // the directory in which each pod's reader reports
	pods  []*corev1.Pod
}

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(os.Getenv(name)), strconv.FormatUint(otherwise, 10)), 10, 64)
	require.NoError(t, err, "%s must be a number", name)
	return value
}

func install(t *testing.T, random *rand.Rand) *run {
	t.Helper()
	_, err := testcluster.Run("", "helm", "install", "listener-csi", testcluster.Path("deploy/helm/listener-csi"),
		"--namespace", testcluster.System, "--create-namespace", "--set", "kubeletDir="+kubeletDir, "--wait")
	require.NoError(t, err)
	r := &run{Space: testcluster.New(t), random: random, whileFrozen: func() {}}
	r.Patience = time.Duration(setting(t, "PATIENCE", 240)) * time.Second // kubelet's backoff alone can reach two minutes.
	return r
}

func TestRandomFaults(t *testing.T) {
	seed, count := setting(t, "SEED", rand.Uint64N(1e9)), setting(t, "FAULTS", 12)
	t.Logf("repeat with: make test-faults SEED=%d FAULTS=%d", seed, count)
	r := install(t, rand.New(rand.NewPCG(seed, 0)))
	r.reads, r.whileFrozen = t.TempDir(), r.churn
	r.startWorkloads()
	r.awaitAnswers(r.awaitAgreement())

	faults := r.faults()
	var order []int
	for i := range count {
		if len(order) == 0 { // Even a short run has every kind.
			order = r.random.Perm(len(faults))
		}
		fault, node := faults[order[0]], strconv.Itoa(1+r.random.IntN(2))
		order = order[1:]
		r.churn()
		time.Sleep(time.Duration(r.random.IntN(1500)) * time.Millisecond) // so that the fault lands at any step of what follows from that
		t.Logf("fault %d %s", i+1, fault.name)
		fault.strike(node)
		if (i+1)%burst == 0 || i+1 == count {
			endpoints := r.awaitAgreement()
			r.clearBackoffOfKubernetes() // Not sooner: its writes could wake our controller, and hide an event that it missed.
			r.awaitAnswers(endpoints)
		}
	}
	r.checkAtRest()
	r.checkReaders()
	role := testcluster.Get[rbacv1.Role](r.In(testcluster.System), "listener-controller")
	require.NoError(t, testcluster.CheckEveryVerbWasNeeded(slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return rule.Resources[0] != "leases" })))

	r.Kubectl("delete", "statefulsets,persistentvolumeclaims", "--all", "--wait=false")
	r.Kubectl("delete", "listener/shared", "listenergroup/sharing", "listenergroup/inline")
	r.AwaitNothingLeft(r.pods...)
	r.AwaitNoRequests()
}

func (r *run) startWorkloads() {
	r.Listener("shared", "className: "+r.Class(testcluster.ManualBalancer)+", ports: [{name: http, port: 8080}]")
	r.SetBalancer("shared", "198.18.64.128")
	r.Group("sharing", "selector: {matchLabels: {app: sharing}}, minMembers: 2")
	r.Group("inline", "selector: {matchLabels: {app: inline}}, configMap: {name: inline}")
	set := func(name string, volume corev1.VolumeSource) *appsv1.StatefulSet {
		return testcluster.StatefulSet(testcluster.Server(name, volume), replicas)
	}
	r.sets = []*appsv1.StatefulSet{
		set("inline", testcluster.Inline("listener-class=external-unstable", "same-port=true", "listener-group=inline")),
		set("ephemeral", testcluster.Ephemeral("listener-class=external-stable")),
		set("sharing", testcluster.Ephemeral("listener-class="+r.Class(sharedBalancer), "same-port=true", "listener-group=sharing", "tls=true")),
		set("joined", testcluster.Inline("listener-name=shared", "tls=true")),
		testcluster.Persistent("pinned", replicas, "listener-class="+r.Class("{serviceType: NodePort, pinnedNodePorts: true}")),
	}
	for _, set := range r.sets {
		spec := &set.Spec.Template.Spec
		for _, v := range spec.Volumes {
			if v.Ephemeral != nil { // A group selects a Listener by the labels of its claim.
				v.Ephemeral.VolumeClaimTemplate.Labels = set.Spec.Selector.MatchLabels
			}
		}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "reads", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: r.reads}}})
		c := &spec.Containers[0]
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "reads", MountPath: "/reads"})
		c.Command[2] = "(" + testcluster.Reader + `) >"$(mktemp -p /reads)" 2>&1 & ` + c.Command[2]
		r.Create(set)
	}
}

// churn replaces a pod and changes an address.
func (r *run) churn() {
	name := fmt.Sprint(r.sets[r.random.IntN(len(r.sets))].Name, "-", r.random.IntN(replicas))
	if pod, err := testcluster.Find[corev1.Pod](r.Space, name); err == nil { // It may be gone already.
		r.pods = append(r.pods, pod)
		r.Kubectl("delete", "pod", name, "--wait=false", "--ignore-not-found")
	}
	r.SetBalancer("shared", fmt.Sprint("198.18.64.", 128+r.random.IntN(100)))
}
