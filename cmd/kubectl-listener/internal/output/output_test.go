package output

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTablesHoldNoControlCharacters(t *testing.T) {
	assert.Equal(t, "a b ^[[2J  c\n", Table([][]string{{"a\nb\t\x1b[2J", "c"}}))
}
