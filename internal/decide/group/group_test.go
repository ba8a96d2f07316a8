package group

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const selectsDB = "selector: {matchLabels: {app: db}}"

func groupOf(t *testing.T, spec string, published ...v1alpha1.GroupMember) *v1alpha1.ListenerGroup {
	g := fixture.Parse[v1alpha1.ListenerGroup](t, "metadata: {name: db, namespace: data}, spec: {"+spec+"}")
	g.Status = Status(g, Publication{Members: published}, nil, fixture.Now)
	return g
}

// members turns "db-0=a db-1=b" into members with those names and addresses, and the port rpc=1.
func members(text string) (list []v1alpha1.GroupMember) {
	for word := range strings.FieldsSeq(text) {
		name, address, _ := strings.Cut(word, "=")
		list = append(list, v1alpha1.GroupMember{Name: name, IngressAddress: v1alpha1.IngressAddress{Address: address, Ports: map[string]int32{"rpc": 1}}})
	}
	return list
}

func TestOrderOfNames(t *testing.T) {
	want := []string{"db", "db-0", "db-02", "db-2", "db-2-listener", "db-10", "db-10-a", "db-99999999999999999999999", "db-a", "db2", "db10", "dba"}
	for i, a := range want {
		for j, b := range want {
			assert.Equal(t, min(max(i-j, -1), 1), CompareNames(a, b), "%s against %s", a, b)
		}
	}
}

func TestList(t *testing.T) {
	listener := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: db-1, labels: {app: db}}, spec: {className: Internal}")
	var tooMany string
	for i := range 201 {
		tooMany += fmt.Sprintf("db-%d=a ", i)
	}
	ordered, short := StatefulSet{Name: "db", Ordered: true, Replicas: 3, Pods: 1}, StatefulSet{Name: "db", Replicas: 2, Pods: 2}
	for name, row := range map[string]struct {
		spec, last    string
		census        Census
		want, problem string
	}{
		"enough":              {"minMembers: 2", "", Census{Members: members("db-10=a db-2=b")}, "db-2=b db-10=a", ""},
		"too few at first":    {"minMembers: 2", "", Census{Members: members("db-0=a"), Pending: []*v1alpha1.Listener{listener}}, "", "WaitingForMembers: these Listeners have none yet, or wait for a certificate: db-1"},
		"too few later":       {"minMembers: 2", "db-0=a db-1=b", Census{Members: members("db-0=c"), Remaining: members("db-0=c"), Abandoned: []string{"db-1"}}, "db-0=c", "WaitingForMembers: for five minutes: db-1"},
		"no match":            {"", "db-0=a", Census{}, "", `NoMatchingListeners: matches the selector "app=db"`},
		"one returns":         {"minMembers: 2", "db-0=a db-1=b", Census{Members: members("db-0=c")}, "", "WaitingForMembers: only 1 of the 2"},
		"another class":       {"className: public", "", Census{Listeners: []*v1alpha1.Listener{listener}}, "", "NoMatchingListeners: have the classes: internal"},
		"past the limit":      {"", "db-0=a gone=a", Census{Members: members(tooMany), Remaining: members("db-0=b")}, "db-0=b", "TooManyMembers: limit of 200"},
		"an ordered set":      {"minMembers: 3", "", Census{Members: members("db-0=a"), Sets: []StatefulSet{ordered}}, "", "MembersWaitForEachOther: podManagementPolicy: Parallel"},
		"a set that is small": {"minMembers: 3", "", Census{Members: members("db-0=a db-1=b"), Sets: []StatefulSet{short}}, "", "WaitingForMembers: asks for only 2 replicas"},
	} {
		t.Run(name, func(t *testing.T) {
			g := groupOf(t, selectsDB+", "+row.spec, members(row.last)...)
			got, problem := List(g, row.census)
			assert.Equal(t, members(row.want), got)
			fixture.AssertProblem(t, row.problem, problem)
		})
	}
}

func TestNewcomersJoinOnlyAListThatRemains(t *testing.T) {
	assert.Equal(t, members("a=1 b=2 d=4"), WithNewcomers(Census{Remaining: members("a=1 b=2"), Members: members("d=4 a=1")}))
	assert.Empty(t, WithNewcomers(Census{Members: members("a=1")}))
}

func TestMirror(t *testing.T) {
	mirror := groupOf(t, "from: {namespace: Data, name: db}")
	mirror.Namespace = "shop"
	for _, shareWith := range []string{"[shop]", `[" Shop"]`, `["billing, shop,"]`} {
		got, problem := Mirror(mirror, groupOf(t, "shareWith: "+shareWith, members("a=1")...))
		require.Nil(t, problem, shareWith)
		assert.Equal(t, members("a=1"), got.Members)
	}
	_, missing := Mirror(mirror, nil)
	fixture.AssertProblem(t, `NotShared: add "shop" to its spec.shareWith`, missing)
	for _, spec := range []string{"", "shareWith: [shop-2]", `shareWith: ["*"]`, "from: {namespace: x, name: x}"} {
		got, problem := Mirror(mirror, groupOf(t, spec, members("a=1")...))
		assert.Empty(t, got)
		assert.Equal(t, missing, problem, "a mirror must not tell whether the group exists")
	}
}

func TestConfigMapData(t *testing.T) {
	g := groupOf(t, `configMap: {name: db, data: {" URI": "Db://${listener.endpoints.rpc}/", typo: "${listener.address}"}}`)
	live := &corev1.ConfigMap{}
	Shape(g, live, map[string]string{"LISTENER_ENDPOINTS_RPC": "h0:1,h1:1", "typo": "last h0:1,h1:1", "URI": "last", "gone": "last"}, nil)
	data, problem := ConfigMapData(g, Publication{Members: members("a=h1 b=h2")}, live)
	assert.Equal(t, map[string]string{"LISTENER_ENDPOINTS_RPC": "h1:1,h2:1", "URI": "Db://h1:1,h2:1/", "typo": "last h1:1"}, data)
	fixture.AssertProblem(t, `InvalidTemplate: data["typo"]: "${listener.address}" is not a known placeholder; use one of listener.endpoints.rpc,`, problem)

	for key, want := range map[string]string{"a/b": "a valid config key", "LISTENER_ENDPOINTS_RPC": "has that key already"} {
		_, problem = ConfigMapData(groupOf(t, "configMap: {name: db, data: {"+key+": x}}"), Publication{Members: members("a=h1")}, &corev1.ConfigMap{})
		fixture.AssertProblem(t, "InvalidTemplate: "+want, problem)
	}
}

func TestReadersProblemDoesNotCountTheMembers(t *testing.T) {
	var messages []string
	for _, present := range []string{"a=1", "a=1 b=2"} {
		g := groupOf(t, selectsDB+", minMembers: 3")
		_, problem := List(g, Census{Members: members(present)})
		g.Status = Status(g, Publication{}, problem, fixture.Now)
		messages = append(messages, Read(g, "data", "db").Problem.Message())
	}
	assert.Len(t, slices.Compact(messages), 1)
}
