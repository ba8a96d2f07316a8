package group

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/internal/placeholder"
	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// maxFilledBytes limits spec.configMap.data once its placeholders are filled.
const maxFilledBytes = 256 << 10

// ConfigMapName returns the name of a group's ConfigMap, or "" if it asks for none or is being deleted.
func ConfigMapName(g *v1alpha1.ListenerGroup) string {
	if g.Spec.ConfigMap == nil || g.DeletionTimestamp != nil {
		return ""
	}
	return userinput.Normalize(g.Spec.ConfigMap.Name)
}

// ConfigMapData returns the keys that a group should have in a ConfigMap, for a list of members. Without a list, it has none.
//
// A problem costs only the key that it is about. One whose text cannot be filled keeps its last value, less the endpoints
// that have been given up. One that somebody else has written is left to them.
func ConfigMapData(g *v1alpha1.ListenerGroup, p Publication, live *corev1.ConfigMap) (map[string]string, *explain.Problem) {
	if len(p.Members) == 0 {
		return nil, nil
	}
	last := ownData(g, live)
	data, problem := fillAll(g, p.Members, Shaped(p.Lists), last)
	if _, usersOwn := data[v1alpha1.RootsKey]; p.Roots != "" && !usersOwn {
		data[v1alpha1.RootsKey] = p.Roots
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		_, isOwn := last[key]
		_, isText := live.Data[key]
		if _, isBinary := live.BinaryData[key]; isBinary || isText && !isOwn {
			delete(data, key)
			problem = cmp.Or(problem, explain.Broken(v1alpha1.ReasonNameConflict, explain.ConfigMap(live.Name),
				"somebody else has written the key %q of ConfigMap %q, so it is left alone", key, live.Name).
				WithFix("remove or rename the key, or set another spec.configMap.name"))
		}
	}
	return data, cmp.Or(p.ListProblem(), problem)
}

func fillAll(g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember, lists map[string]v1alpha1.ShapedList, last map[string]string) (map[string]string, *explain.Problem) {
	values, variables := volumecontent.Values(nil, members, lists), volumecontent.Variables(members, lists)
	data := maps.Clone(variables)
	room := maxFilledBytes
	var problem *explain.Problem
	for _, typed := range slices.Sorted(maps.Keys(g.Spec.ConfigMap.Data)) {
		key := strings.TrimSpace(typed)
		text, fault := fill(g.Spec.ConfigMap.Data[typed], values, room)
		_, taken := data[key]
		lastText, hadText := last[key]
		switch invalid := validation.IsConfigMapKey(key); {
		case len(invalid) > 0:
			fault = badTemplate("%s", invalid[0]).WithFix("rename the key")
		case taken:
			fault = badTemplate("the ConfigMap has that key already").WithFix("rename the key")
		case fault == nil:
			data[key] = text
		case hadText:
			data[key] = volumecontent.WithoutLost(lastText, last, variables)
		}
		room -= len(data[key])
		problem = cmp.Or(problem, fault.In("spec.configMap.data[%.100q]", typed).At(explain.ConfigMap(ConfigMapName(g))))
	}
	return data, problem
}

func fill(text string, values map[string]string, room int) (string, *explain.Problem) {
	filled, err := placeholder.Fill(text, values, room)
	if unknown, ok := errors.AsType[*placeholder.UnknownError](err); ok {
		return "", badTemplate("%s", unknown.Cause()).WithFix("%s", unknown.Fix())
	} else if err != nil {
		return "", badTemplate("the data is past the limit of %d KiB once its placeholders are filled", maxFilledBytes>>10).WithFix("shorten it")
	}
	return filled, nil
}

func badTemplate(format string, args ...any) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonInvalidTemplate, explain.Object{}, format, args...)
}
