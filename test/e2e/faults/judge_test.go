//go:build cluster

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/e2e/faults/model"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// This file judges the cluster from outside, by the model.

// closingTime is how long a door may stay open after a step has shut it. After a fault, a kube-proxy may take 30 s to come back.
const closingTime = 45 * time.Second

// answers holds the pod that each client has reached at each endpoint.
type answers map[model.Client]map[string]types.NamespacedName

func (e *edits) judge(c *assert.CollectT) {
	guarded, all, err := e.patrol.look(e.T.Context())
	require.NoError(c, err)
	var pods corev1.PodList
	require.NoError(c, e.Client.List(e.T.Context(), &pods))
	if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Namespace == testcluster.System && !testcluster.IsReady(&pod) }) {
		e.calmSince = time.Now()
	}
	got := answers{}
	for _, from := range []model.Client{model.Friend, model.Stranger} {
		got[from] = knock(e.T.Context(), from, all)
		for at, pod := range got[from] {
			if h, has := guarded[at]; has {
				require.True(c, h.isOwn(pod), "%s is Listener %s's, and leads to pod %s", at, h.NamespacedName, pod)
			}
			w := e.world.WorkloadOf(pod.Namespace, pod.Name)
			require.NotNil(c, w, "%s leads to pod %s, whose workload is gone", at, pod)
			if !e.world.MayAdmit(w, from, isNodePort(at)) {
				fault := fmt.Sprintf("%s gets in to pod %s at %s", from, pod, at)
				if time.Since(e.calmSince) > closingTime {
					e.patrol.note(fault)
				}
				require.Fail(c, fault)
			}
		}
	}
	running := map[*model.Workload]int32{}
	for _, pod := range pods.Items {
		if w := e.world.WorkloadOf(pod.Namespace, pod.Name); w != nil {
			e.seen[pod.UID] = &pod
			require.Nil(c, pod.DeletionTimestamp, "pod %s/%s is still ending", pod.Namespace, pod.Name)
			e.judgePod(c, w, &pod, got, guarded)
			if pod.Name != w.Copy() {
				running[w]++
			}
		}
	}
	for _, w := range e.world.Workloads {
		require.Equal(c, w.Replicas, running[w], "the pods of %s", w)
	}
	for _, s := range e.teams {
		e.judgeConfigMap(c, s, guarded)
	}
	e.judgeExposure(c, got[model.Friend])
	e.reached += len(got[model.Friend])
	e.keptOut += len(got[model.Friend]) - len(got[model.Stranger])
}

func isNodePort(endpoint string) bool {
	host, _, _ := net.SplitHostPort(endpoint)
	return slices.Contains(nodeIPs, host)
}

func (e *edits) judgePod(c *assert.CollectT, w *model.Workload, pod *corev1.Pod, got answers, guarded map[string]holder) {
	key, isGuest := client.ObjectKeyFromObject(pod), w.Form == model.Template && pod.Name == w.Copy()
	mustServe := e.world.MustServe(w) && !isGuest && !e.isHeldByHand(c, w, key)
	var files volume
	if testcluster.IsReady(pod) {
		files = e.judgeFiles(c, w, pod, guarded)
	} else {
		require.False(c, mustServe, "pod %s does not run", key)
	}
	at := files.endpoint()
	if strings.Contains(at, ".svc.") {
		require.False(c, mustServe && e.world.Classes[w.Class].Way != model.Inside, "pod %s has only %s", key, at)
		return
	}
	reaches := func(from model.Client) bool {
		answer, answered := got[from][at]
		return answered && (answer == key || w.Form == model.Named && e.world.WorkloadOf(answer.Namespace, answer.Name) == w)
	}
	for from := range got {
		require.False(c, mustServe && e.world.MayAdmit(w, from, isNodePort(at)) && !reaches(from), "%s does not reach pod %s at %q", from, key, at)
	}
	if !reaches(model.Friend) {
		require.False(c, mustServe, "nobody reaches pod %s at %q", key, at)
		out, err := testcluster.Run("", "kubectl-listener", "why", "-n", pod.Namespace, pod.Name)
		exit, failed := errors.AsType[*exec.ExitError](err)
		require.True(c, failed && exit.ExitCode() == 1, "nobody reaches pod %s at %q, and why does not exit with 1: %v\n%s", key, at, err, out)
		e.explained++
	}
}

// isHeldByHand reports whether a pod's Service should give up its load balancer, and has source ranges that a user has added.
// To drop those might let more clients in, so the controller waits for the user.
func (e *edits) isHeldByHand(c *assert.CollectT, w *model.Workload, pod types.NamespacedName) bool {
	if e.world.Classes[w.Class].Way == model.Own {
		return false
	}
	var services corev1.ServiceList
	require.NoError(c, e.Client.List(e.T.Context(), &services, client.InNamespace(pod.Namespace)))
	return slices.ContainsFunc(services.Items, func(service corev1.Service) bool {
		return holder{NamespacedName: client.ObjectKeyFromObject(&service)}.isOwn(pod) && slices.ContainsFunc(service.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == byHand && strings.Contains(entry.FieldsV1.String(), "loadBalancerSourceRanges")
		})
	})
}

// volume is what the test reads of listener.json.
type volume struct {
	Addresses []address
	Members   []struct {
		Name string
		address
	}
}

type address struct {
	Address   string
	Endpoints map[string]string
}

func (v volume) endpoint() string {
	if len(v.Addresses) == 0 {
		return ""
	}
	return v.Addresses[0].Endpoints["http"]
}

// judgeFiles checks that a running pod's files agree with each other, with its certificate and with its group.
func (e *edits) judgeFiles(c *assert.CollectT, w *model.Workload, pod *corev1.Pod, guarded map[string]holder) (v volume) {
	key, dirs := client.ObjectKeyFromObject(pod), testcluster.VolumeDirs(pod)
	require.Len(c, dirs, 1, key)
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(dirs[0], name))
		require.NoError(c, err, key)
		return string(content)
	}
	whole := read("listener.json")
	require.NoError(c, json.Unmarshal([]byte(whole), &v), key)
	require.Equal(c, net.JoinHostPort(read("default-address/address"), read("default-address/ports/http")), v.endpoint(), key)
	require.Contains(c, read("listener.properties"), "listener.endpoint.http="+v.endpoint()+"\n", key)

	for _, member := range v.Members {
		judgeMember(c, e.In(pod.Namespace), "the list of pod "+key.String(), member.Name, member.Endpoints["http"], guarded)
	}
	require.True(c, len(v.Members) > 0 || !w.Group || !e.world.MustServe(w) || pod.Name == w.Copy(), "pod %s has no list", key)

	// To read the certificate takes a process in the pod, so that is done only when the addresses have changed.
	if w.TLS && e.certified[pod.UID] != v.endpoint() {
		chain, err := e.In(pod.Namespace).TryExec(pod.Name, "cat /listener/tls/tls.crt")
		require.NoError(c, err)
		for _, a := range v.Addresses {
			require.NoError(c, testcluster.Leaf(c, chain).VerifyHostname(a.Address), key)
		}
		e.certified[pod.UID] = v.endpoint()
	}
	return v
}

// judgeConfigMap checks the list that a group gives to clients.
func (e *edits) judgeConfigMap(c *assert.CollectT, s *testcluster.Space, guarded map[string]holder) {
	group, err := testcluster.Find[v1alpha1.ListenerGroup](s, "all")
	require.NoError(c, err)
	var want []string
	for _, member := range group.Status.Members {
		if port, has := member.Ports["http"]; has {
			want = append(want, endpoint(member.Address, port))
			judgeMember(c, s, "the group of "+s.Name, member.Name, endpoint(member.Address, port), guarded)
		}
	}
	var listed string
	if configMap, err := testcluster.Find[corev1.ConfigMap](s, "all"); !apierrors.IsNotFound(err) {
		require.NoError(c, err)
		listed = configMap.Data["LISTENER_ENDPOINTS_HTTP"]
	}
	require.Equal(c, strings.Join(want, ","), listed, "the ConfigMap of %s", s.Name)
}

// judgeMember checks that a member of a list still has its Listener and its Service, and that nobody else has its endpoint.
func judgeMember(c *assert.CollectT, s *testcluster.Space, list, name, at string, guarded map[string]holder) {
	_, listenerErr := testcluster.Find[v1alpha1.Listener](s, name)
	_, serviceErr := testcluster.Find[corev1.Service](s, name)
	require.NoError(c, errors.Join(listenerErr, serviceErr), "%s names a member that is gone", list)
	if h, published := guarded[at]; published {
		require.Equal(c, types.NamespacedName{Namespace: s.Name, Name: name}, h.NamespacedName, "%s has %s", list, at)
	}
}

// judgeExposure checks that "kubectl listener exposure" lists each endpoint that has answered.
func (e *edits) judgeExposure(c *assert.CollectT, answered map[string]types.NamespacedName) {
	out, err := testcluster.Run("", "kubectl-listener", "exposure", "-A", "-o", "json")
	require.NoError(c, err)
	var report struct {
		Ports []struct {
			Address           string
			Port              int32
			EveryNode, Closed bool
		}
	}
	require.NoError(c, json.Unmarshal([]byte(out), &report))
	listed := map[string]bool{}
	for _, port := range report.Ports {
		hosts := []string{port.Address}
		if port.EveryNode {
			hosts = nodeIPs
		}
		for _, host := range hosts {
			listed[endpoint(host, port.Port)] = listed[endpoint(host, port.Port)] || !port.Closed
		}
	}
	for at, pod := range answered {
		require.True(c, listed[at], "pod %s answers at %s, which exposure does not list as open", pod, at)
	}
}
