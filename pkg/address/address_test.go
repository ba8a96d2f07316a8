package address

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

var seed = flag.Uint64("seed", rand.Uint64(), "the seed of the property test")

// parse reads the inside of a YAML flow mapping.
func parse[T any](t *testing.T, fields string) *T {
	t.Helper()
	var value T
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), &value))
	return &value
}

// assertError checks that err holds want, or is nil if want is empty.
func assertError(t *testing.T, want string, err error) {
	t.Helper()
	if want == "" {
		assert.NoError(t, err)
	} else {
		assert.ErrorContains(t, err, want)
	}
}

func TestValid(t *testing.T) {
	for _, ip := range []string{"192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1"} {
		assert.True(t, Valid(ip), ip)
		assert.EqualValues(t, "IP", TypeOf(ip), ip)
	}
	for _, name := range []string{"node", "LB_1.example.com.", "10-0-0-1.example", strings.Repeat("a.", 126) + "a"} {
		assert.True(t, Valid(name), name)
		assert.EqualValues(t, "Hostname", TypeOf(name), name)
	}
	for _, bad := range []string{
		"", ".", "..", "a..b", "../x", "a/b", "a'b", `a"b`, "$(x)", "<x", "a b", "a\n", "-a", "*.example", "a:80", "[::1]", "fe80::1%../x",
		strings.Repeat("a", 64), strings.Repeat("a.", 126) + "ab",
	} {
		assert.False(t, Valid(bad), "%q", bad)
	}
}

func TestOrderChangesOnlyWithCause(t *testing.T) {
	t.Logf("repeat with -seed=%d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	set := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

	var previous []string
	for range 5000 {
		current := make([]string, random.IntN(8))
		for i := range current {
			current[i] = string(rune('a' + random.IntN(6)))
		}
		ordered := KeepOrder(previous, current)
		require.ElementsMatch(t, set(current), ordered, "each current address, once")

		survivors := slices.DeleteFunc(slices.Clone(previous), func(a string) bool { return !slices.Contains(current, a) })
		require.True(t, slices.Equal(survivors, ordered[:len(survivors)]), "%v, then %v, gave %v", previous, current, ordered)

		random.Shuffle(len(current), func(i, j int) { current[i], current[j] = current[j], current[i] })
		require.Equal(t, ordered, KeepOrder(ordered, current), "reordering changes nothing")
		previous = ordered
	}
}
