package v1alpha1

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

var seed = flag.Uint64("seed", rand.Uint64(), "the seed of the property test")

func TestNamesOfTheContract(t *testing.T) {
	const uid = "0c4f5c3e-7d0b-4a8e-9d57-2f1f6b1a9e10"
	assert.Equal(t, "listener.stackable.tech/mnt.0c4f5c3e7d0b4a8e9d572f1f6b1a9e10", MountLabel(uid))
	assert.Equal(t, "pod-"+uid, PodListenersName(uid))
	assert.Equal(t, "listeners.stackable.tech/v1alpha1", GroupVersion.String())
}

// Stored objects carry these names: a change would rename the Services of running pods.
// Each ends in the start of `printf %s NAME | sha256sum`.
func TestShortenedNamesNeverChange(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for _, row := range []struct{ name, service, labelValue, hostLabel string }{
		{"db-0", "db-0", "db-0", "db-0"},
		{x(63), x(63), x(63), x(63)},
		{"9db-0", "l-9db-0-94e3e4c7c837", "9db-0", "9db-0"},
		{"a.b-0", "a-b-0-0f079b3bf9f1", "a.b-0", "a-b-0-0f079b3bf9f1"},
		{x(64), x(50) + "-7ce100971f64", x(50) + "-7ce100971f64", x(50) + "-7ce100971f64"},
		{x(253), x(50) + "-1329e1bd71a6", x(50) + "-1329e1bd71a6", x(50) + "-1329e1bd71a6"},
	} {
		assert.Equal(t, row.service, ServiceName(row.name))
		assert.Equal(t, row.labelValue, LabelValue(row.name))
		assert.Equal(t, row.hostLabel, HostLabel(row.name))
	}
}

func TestDerivedNamesAreValidAndDistinct(t *testing.T) {
	t.Logf("repeat with -seed=%d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	// Few letters and long common starts, so that many names differ only in what shortening drops.
	objectName := func() string {
		for {
			name := strings.Repeat("a", []int{0, 0, 45, 58, 243}[random.IntN(5)])
			for range 1 + random.IntN(10) {
				name += string("ab9-."[random.IntN(5)])
			}
			if len(validation.IsDNS1123Subdomain(name)) == 0 {
				return name
			}
		}
	}
	for _, rule := range []struct {
		derive func(string) string
		faults func(string) []string
	}{
		{ServiceName, validation.IsDNS1035Label},
		{LabelValue, validation.IsValidLabelValue},
		{HostLabel, validation.IsDNS1123Label},
	} {
		origin := map[string]string{}
		for range 5000 {
			name := objectName()
			derived := rule.derive(name)
			require.Empty(t, rule.faults(derived), "%q became %q", name, derived)
			if len(rule.faults(name)) == 0 {
				require.Equal(t, name, derived, "a valid name stays")
			}
			if other, taken := origin[derived]; taken {
				require.Equal(t, other, name, "both became %q", derived)
			}
			origin[derived] = name
		}
	}
}
