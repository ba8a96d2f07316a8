//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// webhook is a policy of the cluster that acts on the controller's writes of one resource in a test's namespace.
type webhook struct {
	calls atomic.Int64
	off   atomic.Bool
}

func refuse(code int32, reason metav1.StatusReason, message string) admissionv1.AdmissionResponse {
	return admissionv1.AdmissionResponse{Result: &metav1.Status{Code: code, Reason: reason, Message: message}}
}

func mutate(jsonPatch string) admissionv1.AdmissionResponse {
	return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(jsonPatch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
}

// intercept returns once the API server calls the webhook. answer gets the number of the call.
func intercept(s *testcluster.Space, resource string, answer func(call int64) admissionv1.AdmissionResponse) *webhook {
	s.T.Helper()
	return interceptUser(s, ":listener-controller", resource, answer)
}

// interceptUser is intercept for the writes of a user whose name ends in user.
func interceptUser(s *testcluster.Space, user, resource string, answer func(call int64) admissionv1.AdmissionResponse) *webhook {
	s.T.Helper()
	hook := &webhook{}
	var live atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if !assert.NoError(s.T, json.NewDecoder(r.Body).Decode(&review)) {
			return
		}
		request, response := review.Request, admissionv1.AdmissionResponse{Allowed: true}
		// A PersistentVolume has no namespace, and names that of its claim.
		ours := strings.HasSuffix(request.UserInfo.Username, user) && strings.Contains(string(request.Object.Raw), s.Name)
		if request.Resource.Resource == "configmaps" {
			live.Store(true)
		} else if ours && !hook.off.Load() {
			response = answer(hook.calls.Add(1))
		}
		response.UID = request.UID
		review.Request, review.Response = nil, &response
		assert.NoError(s.T, json.NewEncoder(w).Encode(review))
	}))
	configuration := &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: s.Name + "-"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "policy.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNone), FailurePolicy: new(registrationv1.Ignore),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Name}},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource, "configmaps"}},
			}},
		}},
	}
	s.Create(configuration)
	s.T.Cleanup(func() {
		require.NoError(s.T, s.Client.Delete(context.Background(), configuration))
		server.Close()
	})
	s.Eventually(func(c *assert.CollectT) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "probe"}}
		require.NoError(c, s.Client.Create(s.T.Context(), probe, client.DryRunAll))
		assert.True(c, live.Load())
	})
	return hook
}
