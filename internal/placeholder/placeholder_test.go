package placeholder

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var values = map[string]string{"listener.address": "192.0.2.4", "listener.port.a": "${listener.address}"}

func TestFill(t *testing.T) {
	for text, want := range map[string]string{
		"": "",
		"Host=${listener.address}:${listener.address}\r\n": "Host=192.0.2.4:192.0.2.4\r\n",
		"${ Listener.ADDRESS }":                            "192.0.2.4",
		"${listener.port.a}":                               "${listener.address}",
		"$${listener.address} $${listener.x} $${HOME}":     "${listener.address} ${listener.x} ${HOME}",
		"$ $$ $1 ${HOME} ${LISTENER_ADDRESS} $(id) ${":     "$ $$ $1 ${HOME} ${LISTENER_ADDRESS} $(id) ${",
		"${HOST:-${listener.address}}":                     "${HOST:-192.0.2.4}",
		"\xff ü ${listener}":                               "\xff ü ${listener}",
	} {
		got, err := Fill(text, values, 100)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
}

func TestFillRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"${listener.adress}":                      `"${listener.adress}" is not a known placeholder; use one of listener.address, listener.port.a, or write $${`,
		"${listener.address:-x}":                  "is not a known placeholder",
		"a ${listener.address":                    `"${listener.address" has no closing brace`,
		strings.Repeat("${listener.address}", 12): "too long",
	} {
		_, err := Fill(text, values, 100)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzFill(f *testing.F) {
	for _, seed := range []string{"a ${listener.address} b", "$${listener.x}", "$$${", "${listener.", "${ listener.port.a }$", "${x}${"} {
		f.Add(seed, "${listener.address}")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		const limit = 1 << 10
		values := map[string]string{"listener.address": value}
		if got, err := Fill(text, values, limit); err == nil {
			require.LessOrEqual(t, len(got), limit)
		}

		if !strings.Contains(strings.ToLower(text), "listener.") {
			got, err := FillAmongSecrets(text+" ${listener.address}"+text, values, 2*len(text)+len(value)+1)
			require.NoError(t, err)
			require.Equal(t, text+" "+value+text, got)
		}

		// Any text comes back as it was once it is escaped, and a value is never read as text to fill.
		escaped := strings.ReplaceAll(text, "${", "$${")
		got, err := Fill(escaped+" ${listener.address}"+escaped, values, 2*len(text)+len(value)+1)
		require.NoError(t, err)
		require.Equal(t, text+" "+value+text, got)
	})
}
