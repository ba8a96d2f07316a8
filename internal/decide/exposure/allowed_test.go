package exposure

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func TestWhichClassesANamespaceCanUse(t *testing.T) {
	class := func(name, selector string) *v1alpha1.ListenerClass {
		return fixture.Parse[v1alpha1.ListenerClass](t, "metadata: {name: "+name+"}, spec: {allowedNamespaces: "+selector+"}")
	}
	all := []*v1alpha1.ListenerClass{
		class("open", "null"), class("empty", "{}"), class("ours", "{matchLabels: {team: a}}"), class("theirs", "{matchLabels: {team: b}}"),
		class("not-b", "{matchExpressions: [{key: team, operator: NotIn, values: [b]}]}"), class("garbled", "{matchExpressions: [{key: team, operator: Is}]}"),
	}
	namespace := fixture.Parse[corev1.Namespace](t, "metadata: {name: db, labels: {team: a}}")
	const usable = "; the cluster has empty, not-b, open, ours for this namespace; "
	for name, want := range map[string]string{
		"open": "", "empty": "", "ours": "", "not-b": "",
		"theirs":  `ClassNotAllowed: namespace "db" may not use ListenerClass "theirs"` + usable,
		"garbled": `ClassNotAllowed: its allowedNamespaces is not valid: "Is"`,
		"their":   `ClassNotFound: ListenerClass "their" does not exist` + usable,
	} {
		fixture.AssertProblem(t, want, ExplainClass(name, all, namespace))
	}
	fixture.AssertProblem(t, "ClassNotAllowed: are not known yet; the cluster has open for this namespace; ", ExplainClass("not-b", all, &corev1.Namespace{}))
	fixture.AssertProblem(t, "ClassNotFound: does not exist; the cluster has empty, open; correct", ExplainClass("opn", all[:2], namespace))
	fixture.AssertProblem(t, "ClassNotFound: spec.className is not set; the cluster has none; create one", ExplainClass("", nil, namespace))
	fixture.AssertProblem(t, "ClassNotFound: open and 980 more", ExplainClass("b", slices.Repeat(all[:1], 1000), namespace))
}
