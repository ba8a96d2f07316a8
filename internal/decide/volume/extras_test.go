package volume

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func volumeWith(t *testing.T, attributes map[string]string) Volume {
	t.Helper()
	o, problem := parseOptions(attributes, explain.Volume("listener"))
	require.Nil(t, problem)
	return Volume{Options: o, Handle: "vol"}
}

func TestFilesKeepTheirNamesAndTextAsTyped(t *testing.T) {
	attributes := byClass("Launcher", " True ", "listener-group", " DB")
	attributes[" Listeners.Stackable.Tech/File.Server.Conf "] = "  Host = ${listener.address}\r\nPeers = ${listener.endpoints.http}\n\n"
	own, peer := fixture.EntryAt(t, "a"), fixture.EntryAt(t, "b:81")
	members := []v1alpha1.GroupMember{{Name: "db-0", IngressAddress: peer.IngressAddresses[0]}}

	extras, problem := volumeWith(t, attributes).Extras(&own, members, nil, v1alpha1.VolumeExtras{})
	require.Nil(t, problem)
	assert.Equal(t, &v1alpha1.VolumeExtras{
		VolumeHandle: "vol", GroupName: "db", Members: members, Launcher: true, Files: map[string]string{"Server.Conf": "  Host = a\r\nPeers = b:81\n\n"},
	}, extras)
}

func TestOptionsForExtrasThatAreRefused(t *testing.T) {
	many := byClass()
	for i := range 33 {
		many[fmt.Sprint(v1alpha1.OptionFilePrefix, i)] = ""
	}
	half := strings.Repeat("x", 32<<10)
	volumeWith(t, byClass("file.a", half, "file.b", half, "file..env", ""))
	for want, attributes := range map[string]map[string]string{
		"file.../x: a file's name has":            byClass("file.../x", ""),
		"file.: a file's name has":                byClass("file.", ""),
		"file...data: a file's name cannot":       byClass("file...data", ""),
		"file..: a file's name cannot":            byClass("file..", ""),
		"file.listener.env: the volume needs":     byClass("file.listener.env", ""),
		"file.members: the volume needs":          byClass("file.members", ""),
		"file.run: the volume needs":              byClass("file.run", ""),
		"65537 bytes of text in 2 files":          byClass("file.a", half, "file.b", half+"x"),
		"in 33 files":                             many,
		"mirror the group":                        options("listener-group", "data/mongo"),
		"neither listeners.stackable.tech/listen": options("listener-group", "db", "ports", "http"),
		"neither": options("launcher", "true"),
	} {
		_, problem := parseOptions(attributes, explain.Volume("listener"))
		fixture.AssertProblem(t, "InvalidVolume: "+want, problem)
	}
}

func TestFileThatCannotBeFilledKeepsItsLastText(t *testing.T) {
	entry := fixture.EntryAt(t, strings.Repeat("a", 200))
	previous := v1alpha1.VolumeExtras{Files: map[string]string{"bad": "last", "good": "last", "gone": "last"}}
	for text, want := range map[string]string{
		"${listener.port.htp}":                      `file.bad: "${listener.port.htp}" is not a known placeholder; use one of listener.address, listener.endpoint.http`,
		strings.Repeat("${listener.address}", 2000): "past the limit of 256 KiB",
	} {
		extras, problem := volumeWith(t, byClass("file.bad", text, "file.good", "${listener.port.http}")).Extras(&entry, nil, nil, previous)
		fixture.AssertProblem(t, "InvalidVolume: "+want, problem)
		assert.Equal(t, map[string]string{"bad": "last", "good": "80"}, extras.Files)
	}
}

func TestFilesNameNoEndpointThatHasLeftTheList(t *testing.T) {
	own := fixture.EntryAt(t, "own")
	members := []v1alpha1.GroupMember{{IngressAddress: fixture.EntryAt(t, "a:81").IngressAddresses[0]}, {IngressAddress: fixture.EntryAt(t, "b:82").IngressAddresses[0]}}
	previous := v1alpha1.VolumeExtras{Members: members, Files: map[string]string{"bad": "peers a:81,b:82", "good": "last"}}
	v := volumeWith(t, byClass("listener-group", "db", "file.bad", "${listener.typo}", "file.good", "${listener.address} [${ Listener.Endpoints.HTTP }]"))

	extras, _ := v.Extras(&own, members[1:], nil, previous)
	assert.Equal(t, map[string]string{"bad": "peers b:82", "good": "own [b:82]"}, extras.Files)
	extras, _ = v.Extras(&own, nil, nil, previous)
	assert.Equal(t, map[string]string{"bad": "peers ", "good": "own []"}, extras.Files)
	assert.Equal(t, v1alpha1.VolumeExtras{Members: members[:1], Lists: map[string]v1alpha1.ShapedList{}, Files: map[string]string{"bad": "peers a:81", "good": "last"}}, KeptExtras(previous, members[:1]))
}

func TestFileKeepsAListThatHasBeenRenamed(t *testing.T) {
	at := func(name, endpoint string) v1alpha1.GroupMember {
		return v1alpha1.GroupMember{Name: name, IngressAddress: fixture.EntryAt(t, endpoint).IngressAddresses[0]}
	}
	list := v1alpha1.ShapedList{Items: map[string]string{"a": "a/81", "b": "b/82"}, Separator: " "}
	v, members := volumeWith(t, options("listener-group", "db", "file.f", "[${listener.list.old-name}]")), []v1alpha1.GroupMember{at("a", "a:81"), at("b", "b:82")}
	extras, problem := v.Extras(nil, members, map[string]v1alpha1.ShapedList{"old-name": list}, v1alpha1.VolumeExtras{})
	require.Nil(t, problem)

	same, _ := v.Extras(nil, members, map[string]v1alpha1.ShapedList{"old_name": list}, *extras)
	assert.Len(t, same.Lists, 1, "listener.env cannot hold a variable twice")
	extras, problem = v.Extras(nil, members, map[string]v1alpha1.ShapedList{"new": list}, *extras)
	fixture.AssertProblem(t, "InvalidVolume: use one of listener.endpoints.http, listener.list.new,", problem)
	assert.Equal(t, "[a/81 b/82]", extras.Files["f"])
	extras, _ = v.Extras(nil, []v1alpha1.GroupMember{at("a", "a:99"), members[1]}, nil, *extras)
	assert.Equal(t, "[b/82]", extras.Files["f"])
}

func TestShapedListsHaveWeight(t *testing.T) {
	list := v1alpha1.ShapedList{Items: map[string]string{"a": strings.Repeat("<", 1000)}, Separator: strings.Repeat("<", 100)}
	assert.Greater(t, Weight(&v1alpha1.VolumeExtras{VolumeHandle: "vol", Lists: map[string]v1alpha1.ShapedList{"x": list}}), Weight(&v1alpha1.VolumeExtras{VolumeHandle: "vol"})+6*1100)
}

func TestLimitsOnExtras(t *testing.T) {
	for want, load := range map[string]Load{
		"of the pod would be past the limit of 1 MiB":        {Pod: maxPerPod + 1},
		"on this node would be past the limit of 8 MiB":      {OnNode: maxPerNode + 1},
		"of the namespace would be past the limit of 48 MiB": {InNamespace: maxPerNamespace + 1},
	} {
		fixture.AssertProblem(t, "VolumesTooLarge: "+want, load.Check("db"))
		load.Running = true
		assert.Nil(t, load.Check("db"), "a running pod has room to grow")
		fixture.AssertProblem(t, "VolumesTooLarge: "+want, Load{2 * load.Pod, 2 * load.OnNode, 2 * load.InNamespace, true}.Check("db"))
	}
}

func TestLargestGroupCanReadItself(t *testing.T) {
	extras := &v1alpha1.VolumeExtras{VolumeHandle: "vol", Lists: map[string]v1alpha1.ShapedList{"cluster": {Items: map[string]string{}}}}
	for i := range 200 {
		extras.Lists["cluster"].Items[fmt.Sprint("listener-database-", i)] = "database-100=https://192.168.100.100:20000"
		address := v1alpha1.IngressAddress{Address: "192.168.100.100", Ports: map[string]int32{"client": 1, "replication": 2, "metrics": 3}}
		extras.Members = append(extras.Members, v1alpha1.GroupMember{Name: fmt.Sprint("listener-database-", i), IngressAddress: address})
	}
	weight := Weight(extras)
	assert.Nil(t, Load{Pod: weight, OnNode: 50 * weight, InNamespace: 200 * weight}.Check("db"))
}
