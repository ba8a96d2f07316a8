package csi

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var twoMiB = strings.Repeat("x", 2<<20)

func TestForeignDataGoesWithoutACallFromKubelet(t *testing.T) {
	k := published(t, "192.0.2.1")
	k.patience.foreign = 10 * tick
	k.start()
	env := k.read("vol", "listener.env")
	k.write(k.target("vol", "..gen-MINE/dump"), "small enough for a generation")
	assert.Eventually(t, func() bool { return len(k.list("vol", "..gen-MINE")) == 0 }, deadline, tick)
	k.write(k.target("vol", "listener.env"), twoMiB)
	assert.Eventually(t, func() bool { return k.read("vol", "listener.env") == env }, deadline, tick, "our file is mended")

	k.startWith(apiDown)
	k.write(k.target("vol", "dump"), twoMiB)
	assert.Eventually(t, func() bool { return len(k.list("vol", "dump")) == 0 }, deadline, tick, "it needs no API server")
	assert.Equal(t, env, k.read("vol", "listener.env"))
	assert.Equal(t, "192.0.2.1", k.address("vol"))
}

func TestForeignDataGoesFromAVolumeThatStackableWrote(t *testing.T) {
	k := newKubelet(t)
	k.record("listeners.stackable.tech", "vol")
	require.NoError(t, os.CopyFS(k.target("vol"), os.DirFS("../../internal/volumefiles/testdata/stackable")))
	k.write(k.target("vol", "dump"), twoMiB)
	k.patience.foreign = 10 * tick
	k.start()
	assert.Eventually(t, func() bool { return len(k.list("vol", "dump")) == 0 }, deadline, tick)
	require.NoError(t, k.stop())
	assert.Equal(t, "192.0.2.4", k.address("vol"))
}
