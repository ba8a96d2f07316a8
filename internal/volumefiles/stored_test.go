package volumefiles

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Format 2 adds a group's members, the user's files and the launcher. Never change the volume in testdata.
func TestVolumeOfFormat2OpensWhole(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format-2")))
	complete, bootID := Inspect(dir)
	assert.True(t, complete)
	assert.Equal(t, "0c4f5c3e-7d0b-4a8e-9d57-2f1f6b1a9e10", bootID)

	e := entry(ports{"rpc": 31020, "ui-http": 31870}, "192.0.2.4")
	e.Scope, e.BootID = v1alpha1.ScopeNode, bootID
	extras := v1alpha1.VolumeExtras{GroupName: "db", Members: members, Files: map[string]string{"server.conf": "advertise = 192.0.2.4:31020\n"}, Launcher: true}
	assert.False(t, writeContent(t, dir, Content{Entry: &e, Extras: extras}), "the same content needs no write")
	sweep(t, dir)
	require.NoError(t, os.Remove(filepath.Join(dir, "run")), "the launcher must have stayed")
	assert.Subset(t, seen(t, dir, "."), map[string]string{
		"default-address/ports/rpc": "31020", "members/db-10/address": "2001:db8::10", "server.conf": extras.Files["server.conf"],
	})

	next, fresh := entry(ports{"rpc": 31021}, "192.0.2.5"), t.TempDir()
	write(t, dir, next)
	sweep(t, dir)
	write(t, fresh, next)
	assert.Equal(t, seen(t, fresh, "."), seen(t, dir, "."))
}
