package lifetime

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
	"github.com/listener-csi/listener-csi/test/fixture/stub"
)

// stubbed returns a reconciler whose writes go to answer.
func stubbed(t *testing.T, informers stub.Informers, answer func(client.Object) error) *reconciler {
	s, err := store.New(t.Context(), informers, nil, nil, &store.OptionalAPIs{})
	require.NoError(t, err)
	leader := &loop.Leader{}
	return &reconciler{
		store: s, write: write.New(stub.Client{Answer: answer}), events: write.NewEvents(&record.FakeRecorder{}, leader),
		lookup: lookup.New(s, exposure.Settings{}, nil), timers: leader.NewTimers(),
	}
}

func TestRestoredListenerIsDeletedOnlyIfNothingComesBackInTime(t *testing.T) {
	const byClass = "annotations: {" + v1alpha1.OptionListenerClass + ": public}"
	claim := fixture.Parse[corev1.PersistentVolumeClaim](t, "metadata: {name: web, namespace: db, "+byClass+"}")
	pod := fixture.Parse[corev1.Pod](t, "metadata: {name: web-0, namespace: db, labels: {"+v1alpha1.MountLabel("earlier")+": web}}")
	for name, row := range map[string]struct {
		waited   time.Duration
		returned []client.Object
		deleted  bool
	}{
		"nothing came back":      {waited: lookup.StrayPatience, deleted: true},
		"it has not waited long": {waited: lookup.StrayPatience - time.Second},
		"its claim has returned": {waited: lookup.StrayPatience, returned: []client.Object{claim}},
		"its pod has returned":   {waited: lookup.StrayPatience, returned: []client.Object{pod}},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: abcd}")
			l.Annotations = map[string]string{v1alpha1.AnnotationPod: "web-0", v1alpha1.AnnotationAppliedHash: "0"}
			deleted := false
			r := stubbed(t, stub.NewInformers(t, row.returned...), func(client.Object) error { deleted = true; return nil })

			require.NoError(t, r.expireStray(t.Context(), &loop.Result{}, l))
			time.Sleep(row.waited)
			require.NoError(t, r.expireStray(t.Context(), &loop.Result{}, l))
			assert.Equal(t, row.deleted, deleted, name)
		})
	}
}
