package sharedport

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

// Users can edit a ledger, and the note on a Listener. Whatever they write, a published number stays its Listener's, no other
// number is held outside the range, and a ledger that has been stored once is not changed by reading it again.
func FuzzStoredNumbers(f *testing.F) {
	f.Add("101", entry("web", ""), "http=102")
	f.Add("100", entry("web", ""), "http=100,http=7,=,")
	f.Add("7", entry("web", freed(0)), "http=65536")
	f.Add("0101", entry("gone", `,"freedAt":"9999-12-31T23:59:59-23:59"`), "")
	f.Add("102", entry("gone", `,"freedAt":"2999-01-01T00:00:00Z"`), "")
	f.Add("102", `{"protocols":["UDP","TCP","UDP"],"listener":"web","balancer":"c-shared-01","number":100}`, "\xff=101")
	f.Fuzz(func(t *testing.T, key, value, note string) {
		web := member(t, "web", "", "")
		web.Annotations[v1alpha1.AnnotationSharedPorts] = note
		members := []*v1alpha1.Listener{web, member(t, "other", "", publishing("c-shared-1", 100))}
		reread := func(data map[string]string) map[string]string {
			pool, ledger := &Pool{Name: "c", First: 100, Last: 103}, &corev1.ConfigMap{}
			pool.Load(data, members, fixture.Now)
			pool.Hint(members, web, nil)
			assert.Equal(t, "other", pool.holderOf(100))
			for _, a := range pool.Assigned {
				assert.True(t, pool.inRange(a.Number), a)
			}
			assert.LessOrEqual(t, pool.NextExpiry(fixture.Now), reservedFor)
			pool.Store(ledger)
			return ledger.Data
		}
		stored := reread(map[string]string{key: value})
		assert.Equal(t, stored, reread(stored))
	})
}
