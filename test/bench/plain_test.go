//go:build cluster

package bench

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// BenchmarkPlain5000 is the baseline for converging. In the same cluster as BenchmarkScale5000's, a client that decides nothing
// and watches nothing writes the objects that the controller would end with. It copies them from those of one model pod.
// The two run once each and minutes apart, and a virtual machine's speed drifts, so their ratios are the least certain.
func BenchmarkPlain5000(b *testing.B) {
	var m *model
	s := newScale(b, 5000, func(s *simulation) {
		s.controller.start()
		defer s.controller.stop()
		m = makeModel(newSpace(b), s.listenerPod(0))
	})
	var claims corev1.PersistentVolumeClaimList
	require.NoError(b, s.Client.List(b.Context(), &claims, client.InNamespace(s.Name)))
	claimOf := map[types.UID]types.UID{}
	for _, claim := range claims.Items {
		claimOf[claim.OwnerReferences[0].UID] = claim.UID
	}
	var start time.Time
	apiBefore := cpuOfPrograms(s.Space, apiPrograms)
	// The watches are those of the other benchmark, so that the API server has the same work for them.
	ready := s.awaitReady(len(s.pods), func() {
		start = time.Now()
		inParallel(s.Space, len(s.pods), func(i int) error { return m.copyFor(s.Space, s.pods[i], claimOf[s.pods[i].UID]) })
	})
	s.add("plain/time", ready.Sub(start).Seconds())
	s.add("plain/api-cpu", cpuOfPrograms(s.Space, apiPrograms)-apiBefore)
	record(b, s.figures)
}

// model holds what the controller has made for one pod.
type model struct {
	pod          *corev1.Pod
	volume       *corev1.PersistentVolume // nil if the pod's volume is inline
	listener     *v1alpha1.Listener
	service      *corev1.Service
	podListeners *v1alpha1.PodListeners
}

func makeModel(s *testcluster.Space, pod *corev1.Pod) *model {
	m := &model{pod: pod}
	pod.Name, pod.Labels["app"] = "the-model", "the-model"
	s.Create(pod)
	m.podListeners = s.AwaitPodListeners(pod, v1alpha1.ReasonReady)
	m.listener = s.AwaitListener(pod.Name+"-listener", v1alpha1.ReasonReady)
	m.service = testcluster.Get[corev1.Service](s, m.listener.Name)
	m.service.Spec.ClusterIP, m.service.Spec.ClusterIPs, m.service.Spec.Ports[0].NodePort = "", nil, 0
	m.podListeners.Labels[v1alpha1.LabelNode] = "none" // so that no node plugin has work with the copies
	if pod.Spec.Volumes[0].CSI == nil {
		m.volume = testcluster.Get[corev1.PersistentVolume](s, m.podListeners.Spec.Listeners["listener"].VolumeHandle)
	}
	return m
}

// copyFor makes the writes that the API's contract asks of any design: the Listener, the pod's label, the Service, the Listener's
// status and the PodListeners. If the model has a PersistentVolume, the pod's claim gets one too.
func (m *model) copyFor(s *testcluster.Space, pod *corev1.Pod, claim types.UID) error {
	ctx := s.T.Context()
	pairs := []string{m.pod.Name, pod.Name, m.pod.Namespace, pod.Namespace, string(m.pod.UID), string(pod.UID)}
	create := func(from, to client.Object) error {
		text, err := json.Marshal(from)
		if err = errors.Join(err, json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(string(text))), to)); err != nil {
			return err
		}
		to.SetUID("")
		to.SetResourceVersion("")
		to.SetManagedFields(nil)
		to.SetCreationTimestamp(metav1.Time{})
		err = s.Client.Create(ctx, to)
		pairs = append(pairs, string(from.GetUID()), string(to.GetUID()), v1alpha1.MountLabel(from.GetUID()), v1alpha1.MountLabel(to.GetUID()))
		return err
	}
	if m.volume != nil {
		pairs = append(pairs, string(m.volume.Spec.ClaimRef.UID), string(claim))
		if err := create(m.volume, &corev1.PersistentVolume{}); err != nil {
			return err
		}
	}
	listener := &v1alpha1.Listener{}
	if err := create(m.listener, listener); err != nil {
		return err
	}
	labelled := pod.DeepCopy()
	labelled.Labels[v1alpha1.MountLabel(listener.UID)] = listener.Name
	listener.Status = *m.listener.Status.DeepCopy()
	listener.Status.ServiceName = listener.Name
	return errors.Join(
		s.Client.Patch(ctx, labelled, client.MergeFrom(pod)),
		create(m.service, &corev1.Service{}),
		s.Client.Status().Update(ctx, listener),
		create(m.podListeners, &v1alpha1.PodListeners{}),
	)
}
