package configfile

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var hostile = []string{
	"", "'", "''", `"`, `\`, `'\''`, "a'; touch ran; '", "$(touch ran)", "`touch ran`", "$HOME", "*", "a\ntouch ran\n", " a\tb\r",
	"<value>&amp;]]>", "# é 😀",
}

func TestEnvIsSourcedAsPlainText(t *testing.T) {
	dir := t.TempDir()
	for _, value := range hostile {
		text, err := Env([]Setting{{"listener.port.ui-http", value}, {"k" + value, "1"}})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "env"), text, 0o644))

		// A child process prints it, so it has been exported.
		sh := exec.CommandContext(t.Context(), "sh", "-ec", `. ./env; sh -uc 'printf %s "$LISTENER_PORT_UI_HTTP"'`)
		sh.Dir = dir
		out, err := sh.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, value, string(out))
		require.NoFileExists(t, filepath.Join(dir, "ran"), value)
	}
}

func TestEnvRefusesTwoKeysForOneVariable(t *testing.T) {
	_, err := Env([]Setting{{"port.a-b", "1"}, {"port.a.b", "2"}})
	assert.EqualError(t, err, `"port.a-b" and "port.a.b" would both be the variable PORT_A_B; rename one of them`)
}

func TestProperties(t *testing.T) {
	for want, setting := range map[string]Setting{
		`endpoint=[::1]:80`:         {"endpoint", "[::1]:80"},
		`\#a\ b\=c\:d\!=`:           {"#a b=c:d!", ""},
		`k=\ a\\`:                   {"k", ` a\`},
		`k=a\u000ainjected=1`:       {"k", "a\ninjected=1"},
		`\u00e9=\ud83d\ude00\u007f`: {"é", "😀\x7f"},
	} {
		assert.Equal(t, want+"\n", string(Properties([]Setting{setting})))
	}
}

func TestHadoopXMLParsesBack(t *testing.T) {
	for _, value := range hostile {
		text, err := HadoopXML([]Setting{{"k" + value, value}})
		require.NoError(t, err)
		var document struct {
			XMLName xml.Name `xml:"configuration"`
			Names   []string `xml:"property>name"`
			Values  []string `xml:"property>value"`
		}
		require.NoError(t, xml.Unmarshal(text, &document))
		assert.Equal(t, []string{"k" + value}, document.Names)
		assert.Equal(t, []string{value}, document.Values)
	}
}
