package group

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func listenerOf(pod, ordinal string) *v1alpha1.Listener {
	return &v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationPod: pod, v1alpha1.AnnotationOrdinal: ordinal}}}
}

// publish gives a group another spec, and publishes members. Only the members "a" and "b" have a pod.
func publish(t *testing.T, g *v1alpha1.ListenerGroup, spec string, members []v1alpha1.GroupMember) Publication {
	t.Helper()
	g.Spec = groupOf(t, spec).Spec
	p := Publication{Members: members, Lists: Lists(g, members, map[string]*v1alpha1.Listener{"a": listenerOf("db-0", "0"), "b": listenerOf("db-1", "1")}, nil)}
	g.Status = Status(g, p, p.ListProblem(), fixture.Now)
	return p
}

func textsOf(p Publication) map[string]string { return volumecontent.Texts(Shaped(p.Lists), p.Members) }

func TestShapedLists(t *testing.T) {
	for template, want := range map[string]string{
		`item: "${member.pod}=https://${member.endpoint.rpc}"`:                              "db-0=https://h:1,db-1=https://[::1]:1",
		`item: "${member.ordinal} ${member.name} ${member.address} ${member.port.rpc}"`:     "0 a h 1,1 b ::1 1",
		`item: "${ Member.NAME };", separator: ""`:                                          "a;b;",
		`item: "$${member.name} $HOME <\"${member.name}'\\", separator: "${member.name}\n"`: "${member.name} $HOME <\"a'\\${member.name}\n${member.name} $HOME <\"b'\\",
	} {
		p := publish(t, groupOf(t, ""), `lists: {" Initial_Cluster": {`+template+"}}", members("a=h b=::1"))
		require.Nil(t, p.ListProblem(), template)
		assert.Equal(t, map[string]string{"initial_cluster": want}, textsOf(p))
	}
}

func TestListThatWasNeverRightIsGivenToNobody(t *testing.T) {
	for lists, want := range map[string]string{
		`x: {item: "${member.pdo}"}`: `spec.lists["x"]: "${member.pdo}" is not a known placeholder for the member "a"; ` +
			"use one of member.address, member.endpoint.rpc, member.name, member.ordinal, member.pod, member.port.rpc,",
		`x: {item: "${pod}"}`:                               `"${pod}" is not a known`,
		`x: {item: "${listener.address}"}`:                  `"${listener.address}" is not a known`,
		`x: {item: "${member.name"}`:                        "has no closing brace",
		`x: {item: "${member.endpoint.peer}"}`:              "roll a new port out",
		`x: {item: "${member.pod}"}`:                        `for the member "c"; use one of member.address, member.endpoint.rpc, member.name, member.port.rpc,`,
		`x: {item: "${member.ordinal}"}`:                    "needs a number in its annotation",
		`x: {item: a, separator: "\0"}`:                     "the character U+0000",
		`"my list": {item: a}`:                              "a list's name has",
		`"": {item: a}`:                                     "a list's name has",
		`a-b: {item: a}, a_b: {item: b}`:                    `the variable LISTENER_LIST_A_B, and so would "a_b"`,
		`x: {item: a}, X: {item: b}`:                        "the variable LISTENER_LIST_X",
		`x: {item: ` + strings.Repeat("x", 22<<10-11) + `}`: "past the limit of 64 KiB",
	} {
		p := publish(t, groupOf(t, ""), `lists: {good: {item: "${member.name}"}, `+lists+"}", members("a=h b=h c=h"))
		fixture.AssertProblem(t, "InvalidTemplate: "+want, p.ListProblem())
		assert.Equal(t, map[string]string{"good": "a,b,c"}, textsOf(p))
	}
}

func TestLimitIsOnAllListsTogether(t *testing.T) {
	item := strings.Repeat("x", 40<<10)
	p := publish(t, groupOf(t, ""), fmt.Sprintf("lists: {a: {item: %s}, b: {item: %[1]s}}", item), members("a=h"))
	fixture.AssertProblem(t, `InvalidTemplate: spec.lists["b"]: the lists are past the limit`, p.ListProblem())
}

func TestAnnotationsAddNothingButAPodAndAnOrdinal(t *testing.T) {
	for _, text := range []string{"a=https://evil,b", "${member.name}", "0\n1", "'", strings.Repeat("1", 254)} {
		for _, key := range []string{"pod", "ordinal"} {
			lists := Lists(groupOf(t, `lists: {x: {item: "${member.`+key+`}"}}`), members("a=h"), map[string]*v1alpha1.Listener{"a": listenerOf(text, text)}, nil)
			assert.Empty(t, Shaped(lists), text)
			fixture.AssertProblem(t, "InvalidTemplate: annotation listeners.stackable.tech/"+key, problemOf(lists["x"]))
		}
	}
}

func TestListWithAProblemFollowsItsMembersInItsLastShape(t *testing.T) {
	const good, typo = `lists: {x: {item: "${member.pod}@${member.address}", separator: " "}}`, `lists: {x: {item: "${member.pdo}"}}`
	g := groupOf(t, "")
	for _, step := range []struct{ spec, members, want, problem string }{
		{good, "a=h1", "db-0@h1", ""},
		{typo, "a=h2 b=h3", "db-0@h2 db-1@h3", "InvalidTemplate: member.pdo"},
		{typo, "b=h3", "db-1@h3", "InvalidTemplate: member.pdo"},
		{good, "b=h3 c=h4", "db-1@h3", `InvalidTemplate: for the member "c"`},
		{`configMap: {name: db, data: {k: "${listener.list.x}"}}`, "a=h5", "db-0@h5", `InvalidTemplate: "x" has been removed`},
		{good, "a=h5", "db-0@h5", ""},
	} {
		p := publish(t, g, step.spec, members(step.members))
		assert.Equal(t, map[string]string{"x": step.want}, textsOf(p))
		fixture.AssertProblem(t, step.problem, p.ListProblem())
	}
	assert.Empty(t, publish(t, g, "", members("a=h5")).Lists)
}

func TestMirrorHasItsSourcesListsAndItsOwn(t *testing.T) {
	source := publish(t, groupOf(t, ""), `lists: {theirs: {item: t}, in-both: {item: t}, typo: {item: "${x}"}}`, members("a=h"))
	p := Publication{Members: source.Members, Lists: Lists(groupOf(t, "lists: {own: {item: o}, in_both: {item: o}}"), source.Members, nil, source.Lists)}
	assert.Equal(t, map[string]string{"theirs": "t", "in_both": "o", "own": "o"}, textsOf(p))
	fixture.AssertProblem(t, `InvalidTemplate: the group that it mirrors: spec.lists["typo"]`, p.ListProblem())
}

func TestShapedListsInAConfigMap(t *testing.T) {
	const lists = `lists: {x: {item: "${member.address} port ${member.port.rpc}", separator: "; "}}, `
	g, live := groupOf(t, ""), &corev1.ConfigMap{}
	data, problem := ConfigMapData(g, publish(t, g, lists+`configMap: {name: db, data: {k: "[${listener.list.x}]"}}`, members("a=h1 b=h2")), live)
	require.Nil(t, problem)
	assert.Equal(t, map[string]string{"LISTENER_ENDPOINTS_RPC": "h1:1,h2:1", "LISTENER_LIST_X": "h1 port 1; h2 port 1", "k": "[h1 port 1; h2 port 1]"}, data)

	Shape(g, live, data, nil)
	data, problem = ConfigMapData(g, publish(t, g, lists+`configMap: {name: db, data: {k: "[${listener.list.y}]"}}`, members("b=h2")), live)
	fixture.AssertProblem(t, "InvalidTemplate: use one of listener.endpoints.rpc, listener.list.x", problem)
	assert.Equal(t, "[h2 port 1]", data["k"])
}

func TestNewReaderWaitsOnlyForAListThatItNeeds(t *testing.T) {
	needs := func(want string) func(string) bool { return func(name string) bool { return name == want } }
	g := groupOf(t, "")
	publish(t, g, `lists: {Good: {item: a}, typo: {item: "${x}"}}`, members("a=h"))
	assert.Nil(t, AwaitedList(g, needs("good")))
	fixture.AssertProblem(t, `InvalidTemplate: ListenerGroup "db": spec.lists["typo"]`, AwaitedList(g, needs("typo")))
	g.Generation++
	fixture.AssertProblem(t, "NotReconciled: has not seen the current spec", AwaitedList(g, needs("good")))
	assert.Nil(t, AwaitedList(g, needs("")))
}

func TestEveryNewReaderWaitsWhileAListLacksAMember(t *testing.T) {
	g := groupOf(t, "")
	const spec = `lists: {pods: {item: "${member.pod}"}}`
	publish(t, g, spec, members("a=h1"))
	publish(t, g, spec, members("a=h1 c=h2"))
	fixture.AssertProblem(t, `InvalidTemplate: for the member "c"`, AwaitedList(g, func(string) bool { return false }))
}

// Whatever a list's name and template are, readers get either a whole list within the limit, or none and a reason.
func FuzzLists(f *testing.F) {
	f.Add(" Initial_Cluster", "${member.pod}=https://${ Member.Endpoint.rpc }", ",")
	f.Add("x", "$${member.name}$$${member.port.rpc}${", "${member.name}\n")
	f.Add("\xff", "\x00", "")
	f.Fuzz(func(t *testing.T, name, item, separator string) {
		g, all := groupOf(t, ""), members("a=h b=::1")
		g.Spec.Lists = map[string]v1alpha1.ListTemplate{name: {Item: item, Separator: &separator}}
		p := Publication{Members: all, Lists: Lists(g, all, map[string]*v1alpha1.Listener{"a": listenerOf("db-0", "0"), "b": listenerOf("db-1", "1")}, nil)}
		if problem := p.ListProblem(); problem != nil {
			require.Empty(t, textsOf(p))
			require.Less(t, len(problem.Message()), 2000, "it must fit in an Event")
			return
		}
		require.Len(t, p.Lists, 1)
		for name, list := range p.Lists {
			require.Regexp(t, `^[A-Z0-9_]+$`, volumecontent.ListVariable(name))
			require.Len(t, list.Items, len(all))
			text := volumecontent.Join(list.ShapedList, all)
			require.LessOrEqual(t, len(text), maxListBytes)
			require.NotContains(t, text, "\x00")
		}
	})
}
