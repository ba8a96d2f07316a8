package listener

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClassNotFound(t *testing.T) {
	assertProblem(t, `ClassNotFound: ListenerClass "externl-stable" does not exist; the cluster has cluster-internal, external-stable`,
		ClassNotFound("externl-stable", []string{"external-stable", "cluster-internal"}))
	assertProblem(t, "ClassNotFound: spec.className is not set; the cluster has none, so create one", ClassNotFound("", nil))
	assertProblem(t, "ClassNotFound: a and 980 more", ClassNotFound("b", slices.Repeat([]string{"a"}, 1000)))
}

func TestStalled(t *testing.T) {
	for reason, want := range map[string]bool{"ClassNotFound": true, "NameConflict": true, "WaitingForLoadBalancer": false, "PodTerminating": false} {
		assert.Equal(t, want, (&Problem{Reason: reason}).Stalled(), reason)
	}
}
