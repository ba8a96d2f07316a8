package why

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPodName(t *testing.T) {
	for _, typed := range []string{"web-0", "pod/web-0", " Pods/Web-0 ", "po/web-0"} {
		name, err := podName(typed)
		require.NoError(t, err)
		assert.Equal(t, "web-0", name)
	}
}
