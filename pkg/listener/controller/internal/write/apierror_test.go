package write

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestErrorsAreToldApartByTheirStructure(t *testing.T) {
	port := field.NewPath("spec", "ports").Index(2)
	for name, row := range map[string]struct {
		cause   *field.Error
		matches func(error) bool
	}{
		"a taken node port":        {field.Invalid(port.Child("nodePort"), 31000, "provided port is already allocated"), func(err error) bool { return TakenNodePort(err) == 31000 }},
		"a duplicate name":         {field.Duplicate(port.Child("name"), "http"), IsDuplicatePortName},
		"another UID":              {field.Invalid(field.NewPath("metadata", "uid"), "1234", "field is immutable"), IsOtherUID},
		"a field that is set once": {field.Invalid(field.NewPath("spec", "loadBalancerClass"), "a", "may not change once set"), isImmutableField},
	} {
		answer := apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "web", field.ErrorList{row.cause})
		assert.True(t, row.matches(&Failure{err: answer}), name)

		quoted := apierrors.NewForbidden(schema.GroupResource{}, "web", fmt.Errorf("a webhook says: %s", answer.Error()))
		assert.False(t, row.matches(quoted), "%s, as a webhook quotes it", name)

		row.cause.Field = "metadata.annotations"
		assert.False(t, row.matches(apierrors.NewInvalid(schema.GroupKind{}, "web", field.ErrorList{row.cause})), "%s, of another field", name)
	}
}
