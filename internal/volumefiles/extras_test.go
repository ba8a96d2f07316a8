package volumefiles

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/listener-csi/listener-csi/internal/configfile"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var members = []v1alpha1.GroupMember{
	{Name: "db-2", IngressAddress: entry(ports{"rpc": 1, "ui": 2}, "192.0.2.2").IngressAddresses[0]},
	{Name: "db-10", IngressAddress: entry(ports{"rpc": 3}, "2001:db8::10").IngressAddresses[0]},
}

func writeContent(t *testing.T, dir string, c Content) (changed bool) {
	t.Helper()
	changed, err := Write(dir, c)
	require.NoError(t, err)
	return changed
}

func TestVolumeThatOnlyReadsAGroup(t *testing.T) {
	dir, content := t.TempDir(), Content{Extras: v1alpha1.VolumeExtras{GroupName: "db", Members: members}}
	complete, _ := Inspect(dir)
	assert.False(t, complete)
	writeContent(t, dir, content)
	complete, _ = Inspect(dir)
	assert.True(t, complete)
	assert.False(t, writeContent(t, dir, content))

	files := seen(t, dir, ".")
	assert.JSONEq(t, `{"group": "db", "members": [
		{"name": "db-2", "address": "192.0.2.2", "addressType": "IP", "ports": {"rpc": 1, "ui": 2}, "endpoints": {"rpc": "192.0.2.2:1", "ui": "192.0.2.2:2"}},
		{"name": "db-10", "address": "2001:db8::10", "addressType": "IP", "ports": {"rpc": 3}, "endpoints": {"rpc": "[2001:db8::10]:3"}}]}`, files["listener.json"])
	delete(files, "listener.json")
	delete(files, "listener.xml")
	assert.Equal(t, map[string]string{
		"members/db-2/address": "192.0.2.2", "members/db-2/ports/rpc": "1", "members/db-2/ports/ui": "2",
		"members/db-10/address": "2001:db8::10", "members/db-10/ports/rpc": "3",
		"listener.properties": "listener.endpoints.rpc=192.0.2.2:1,[2001:db8::10]:3\nlistener.endpoints.ui=192.0.2.2:2\n",
		"listener.env":        "export LISTENER_ENDPOINTS_RPC='192.0.2.2:1,[2001:db8::10]:3'\nexport LISTENER_ENDPOINTS_UI='192.0.2.2:2'\n",
	}, files)
}

// The launcher's tests read such a list back from listener.properties, and from listener.env with a shell.
func TestShapedListStaysTextInJSONAndXML(t *testing.T) {
	const item, want = `</value>"\&`, `</value>"\&` + "\r\n" + `</value>"\&`
	dir, list := t.TempDir(), v1alpha1.ShapedList{Items: map[string]string{"db-2": item, "db-10": item, "left": "x"}, Separator: "\r\n"}
	writeContent(t, dir, Content{Extras: v1alpha1.VolumeExtras{GroupName: "db", Members: members, Lists: map[string]v1alpha1.ShapedList{"odd": list}}})
	var read struct {
		Lists    map[string]string    `json:"lists"`
		Settings []configfile.Setting `json:"-" xml:"property"`
	}
	files := seen(t, dir, ".")
	require.NoError(t, json.Unmarshal([]byte(files["listener.json"]), &read))
	require.NoError(t, xml.Unmarshal([]byte(files["listener.xml"]), &read))
	assert.Equal(t, map[string]string{"odd": want}, read.Lists)
	assert.Contains(t, read.Settings, configfile.Setting{Key: "listener.list.odd", Value: want})
}

func TestExtrasComeAndGo(t *testing.T) {
	dir, e := t.TempDir(), entry(ports{"rpc": 1}, "192.0.2.1")
	write(t, dir, e)
	plain := seen(t, dir, ".")

	extras := v1alpha1.VolumeExtras{Members: members, Files: map[string]string{"Server.conf": "a", "empty": ""}}
	assert.True(t, writeContent(t, dir, Content{Entry: &e, Extras: extras}))
	files := seen(t, dir, ".")
	assert.Subset(t, files, map[string]string{"Server.conf": "a", "empty": "", "members/db-2/address": "192.0.2.2"})
	assert.Contains(t, files["listener.properties"], "listener.sans=IP:192.0.2.1\n", "no member belongs in the pod's certificate")
	requireContract(t, dir, e)
	generation, err := filepath.EvalSymlinks(filepath.Join(dir, "Server.conf"))
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(filepath.Dir(generation), "listener.env"), "one swap must change both")

	delete(extras.Files, "empty")
	assert.True(t, writeContent(t, dir, Content{Entry: &e, Extras: extras}))
	assert.NoFileExists(t, filepath.Join(dir, dataLink, "empty"))
	assert.True(t, write(t, dir, e))
	assert.Equal(t, plain, seen(t, dir, "."))
}

func TestSignalComesAndGoes(t *testing.T) {
	dir, e := t.TempDir(), entry(ports{"rpc": 1}, "192.0.2.1")
	assert.True(t, writeContent(t, dir, Content{Entry: &e, Extras: v1alpha1.VolumeExtras{Signal: "SIGHUP"}}))
	assert.FileExists(t, filepath.Join(dir, dataLink, "..signal"))
	assert.True(t, write(t, dir, e))
	assert.NoFileExists(t, filepath.Join(dir, dataLink, "..signal"))
}

func TestMembersRootsAreWrittenOnceAndGiveWayToAUsersFile(t *testing.T) {
	roots, _, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
	require.NoError(t, err)
	dir, reader := t.TempDir(), Content{Extras: v1alpha1.VolumeExtras{GroupName: "db", Members: members, MemberRoots: string(roots)}}
	assert.True(t, writeContent(t, dir, reader))
	files := seen(t, dir, ".")
	assert.Subset(t, files, map[string]string{"tls/ca.crt": string(roots), "tls/members-ca.crt": string(roots)})
	trusted, err := pkcs12.DecodeTrustStore([]byte(files["tls/truststore.p12"]), "changeit")
	require.NoError(t, err)
	assert.Len(t, trusted, 2)
	assert.False(t, writeContent(t, dir, reader), "a server would be told to reload each minute")

	reader.Extras.Files = map[string]string{"tls": "on"}
	assert.True(t, writeContent(t, dir, reader))
	assert.Equal(t, "on", seen(t, dir, ".")["tls"])
}

// The controller refuses these names too, but the plugin is root, and trusts no object.
func TestNamesThatWouldLeaveTheVolumeAreRefused(t *testing.T) {
	dir, e := t.TempDir(), entry(ports{"rpc": 1}, "192.0.2.1")
	for _, name := range []string{"../x", "/x", "..data", "addresses", "run", ""} {
		_, err := Write(dir, Content{Entry: &e, Extras: v1alpha1.VolumeExtras{Files: map[string]string{name: "x"}}})
		assert.Error(t, err, name)
	}
	_, err := Write(dir, Content{Extras: v1alpha1.VolumeExtras{Members: []v1alpha1.GroupMember{{Name: "../x", IngressAddress: e.IngressAddresses[0]}}}})
	assert.Error(t, err)
	assert.Empty(t, hidden(t, dir))
}

func TestLauncherIsACopyThatIsMended(t *testing.T) {
	dir, source := t.TempDir(), filepath.Join(t.TempDir(), "launcher")
	require.NoError(t, os.WriteFile(source, []byte("program"), 0o755))
	run := filepath.Join(dir, "run")
	stat := func(name string) os.FileInfo {
		info, err := os.Lstat(name)
		require.NoError(t, err)
		return info
	}
	for damage, do := range map[string]func() error{
		"missing":     func() error { return nil },
		"zeros":       func() error { return os.WriteFile(run, make([]byte, len("program")), 0o755) },
		"wrong mode":  func() error { return os.WriteFile(run, []byte("program"), 0o600) },
		"a directory": func() error { return os.MkdirAll(run+"/full", 0o755) },
		"a FIFO":      func() error { return syscall.Mkfifo(run, 0o755) },
		"a link":      func() error { return os.Symlink(source, run) },
	} {
		require.NoError(t, os.RemoveAll(run))
		require.NoError(t, do())
		require.NoError(t, CopyLauncher(dir, source), damage)
		copied := stat(run)
		assert.Equal(t, os.FileMode(0o755), copied.Mode(), damage)
		assert.False(t, os.SameFile(copied, stat(source)), damage)
		content, err := os.ReadFile(run)
		require.NoError(t, err)
		assert.Equal(t, "program", string(content), damage)

		require.NoError(t, CopyLauncher(dir, source))
		assert.True(t, os.SameFile(copied, stat(run)), "an intact copy was written again")
	}
}
