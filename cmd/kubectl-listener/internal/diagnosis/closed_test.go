package diagnosis

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestClosedListenerIsExplainedByItsOwnProblem(t *testing.T) {
	problem := explain.Broken(v1alpha1.ReasonInvalidPorts, explain.Listener("web"), "closed for a reason").WithFix("mend that")
	closed := func(_ *facts, v *volumeFacts) { exposure.SetClosed(v.service.Object, true) }
	reported := func(_ *facts, v *volumeFacts) {
		v.listener.Object.Status = exposure.StalledStatus(v.listener.Object, problem, metav1.Time{})
	}
	badPort := func(_ *facts, v *volumeFacts) { v.listener.Object.Spec.Ports[0].Port = -1 }
	for name, more := range map[string]change{"alone": closed, "to a viewer": viewer, "with no controller": noController, "with a fault that we see too": badPort} {
		d := diagnosed(closed, reported, more)
		require.NotNil(t, d.Cause, name)
		assert.Equal(t, explain.KindListener, d.Cause.Kind, name)
		assert.Contains(t, d.Cause.Message+"; "+d.Cause.Fix, problem.Message(), name)
		assert.Regexp(t, `Waiting +service/web +closed by the controller`, printed(closed, reported, more), name)
	}

	cause := diagnosed(closed).Cause
	require.NotNil(t, cause, "the status does not say so yet")
	assert.Equal(t, ReasonClosed, cause.Reason)
}
