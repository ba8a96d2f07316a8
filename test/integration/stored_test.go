//go:build integration

package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// storeWhole stores an object with its status, and fails if our Go type or our CRD lacks one of its fields.
func storeWhole(s *testcluster.Space, document string) {
	s.T.Helper()
	body, err := yaml.YAMLToJSON([]byte(document))
	require.NoError(s.T, err)
	var object unstructured.Unstructured
	require.NoError(s.T, object.UnmarshalJSON(body))
	typed, err := s.Client.Scheme().New(object.GroupVersionKind())
	require.NoError(s.T, err)
	require.NoError(s.T, yaml.UnmarshalStrict(body, typed))

	_, hasStatus := object.Object["status"]
	object.SetNamespace(s.Name)
	strict := client.WithFieldValidation(s.Client, "Strict")
	require.NoError(s.T, strict.Create(s.T.Context(), &object))
	if hasStatus && object.GetKind() != "PodListeners" { // Only that kind stores its status with the rest.
		require.NoError(s.T, strict.Status().Patch(s.T.Context(), &object, client.RawPatch(types.MergePatchType, body)))
	}
}

// testdata/stored-v2.yaml is what release 2 stored. It never changes, and every later release must read all of it.
func TestStoredObjectsOfFormat2OpenWhole(t *testing.T) {
	s := alone(t)
	stored, err := os.ReadFile("testdata/stored-v2.yaml")
	require.NoError(t, err)
	awaitIdle(t)
	require.NoError(t, running.stop())
	func() {
		defer resume(t)
		for document := range strings.SplitSeq(string(stored), "\n---\n") {
			storeWhole(s, document)
		}
	}()

	assert.Equal(t, []v1alpha1.IngressAddress{{Address: "203.0.113.7", AddressType: v1alpha1.AddressTypeIP, Ports: map[string]int32{"rpc": 20007}}},
		s.AwaitListener("sharing", v1alpha1.ReasonReady).Status.IngressAddresses)
	testcluster.AwaitGone[discoveryv1.EndpointSlice](s, "stored-shared-shared-1-20007")
	assert.Contains(t, testcluster.Get[corev1.ConfigMap](s, "stored-shared-shared-ports").Data["20007"], `"sharing"`)
	assert.Equal(t, "203.0.113.7:20007", testcluster.Get[corev1.ConfigMap](s, "db").Data["peers"])
	// Its message lists the cluster's classes, so it would be written again in later tests that count writes.
	s.Delete(s.AwaitListener("troubled", v1alpha1.ReasonClassNotFound))
}
