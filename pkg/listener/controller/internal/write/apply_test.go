package write

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
	"github.com/listener-csi/listener-csi/test/fixture/stub"
)

func TestAdoptionIsLoggedEvenIfItsSecondWriteFails(t *testing.T) {
	logged, errDown := stub.CaptureLog(t), errors.New("connection refused")
	w := New(stub.Client{Answer: func(object client.Object) error {
		if object.GetResourceVersion() == "3" {
			return errDown
		}
		object.SetResourceVersion("3")
		return nil
	}})
	stray := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: abcd, resourceVersion: '2'}")
	want := &manifest.Of[v1alpha1.ListenerSpec]{}
	want.Metadata.WithName("web").WithNamespace("db").WithOwnerReferences(metav1ac.OwnerReference().WithName("web"))
	_, err := w.Apply(t.Context(), &loop.Result{}, ApplyRequest{Manifest: want, Object: stray})
	require.ErrorIs(t, err, errDown)
	require.Len(t, logged(), 1)
	require.Contains(t, logged()[0], `"Adopted"`)
}
