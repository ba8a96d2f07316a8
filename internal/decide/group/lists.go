package group

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/internal/placeholder"
	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file fills the lists that a group shapes in spec.lists.

// maxListBytes limits all of a group's own lists together. Linux takes 128 KiB in one argument or variable.
const maxListBytes = 64 << 10

var (
	listName = regexp.MustCompile(`^[a-z0-9][\w.-]{0,62}$`)
	ordinal  = regexp.MustCompile(`^\d{1,10}$`)
)

// Lists returns the shaped lists that a group should publish. listeners are its members' Listeners by name, and inherited
// are the lists of a mirror's source. An own list takes the place of an inherited one that is the same variable.
//
// A problem costs only the list that it is about. That keeps its last good template, for the members that fit it.
func Lists(g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember, listeners map[string]*v1alpha1.Listener, inherited map[string]v1alpha1.PublishedList) map[string]v1alpha1.PublishedList {
	if len(members) == 0 {
		return nil
	}
	f := &listFiller{members: members, listeners: listeners, room: maxListBytes}
	lists := map[string]v1alpha1.PublishedList{}
	names := slices.Sorted(maps.Keys(g.Spec.Lists))
	for _, typed := range names {
		template, name := g.Spec.Lists[typed], userinput.Normalize(typed)
		var list v1alpha1.PublishedList
		problem := checkList(typed, template, names)
		if problem == nil {
			list, problem = f.fill(template.Item, ptr.Deref(template.Separator, ","))
		}
		if problem != nil {
			name = fmt.Sprintf("%.100s", name)
			list = f.keep(g, name, problem.In("spec.lists[%.100q]", typed))
		}
		lists[name] = list
		f.room -= len(volumecontent.Join(list.ShapedList, members))
	}
	for name, list := range inherited {
		if !volumecontent.HasVariable(lists, name) {
			if list.Problem != nil {
				list.Problem = problemOf(list).In("the group that it mirrors").At(explain.Group(g.Name)).ForListener()
			}
			lists[name] = list
		}
	}
	for _, name := range listsInConfigMap(g) {
		if g.Status.Lists[name].Item != "" && !volumecontent.HasVariable(lists, name) {
			lists[name] = f.keep(g, name, badTemplate("the list %q has been removed, and spec.configMap.data still uses it", name).WithFix("put it back, or stop using it"))
			f.room -= len(volumecontent.Join(lists[name].ShapedList, members))
		}
	}
	return lists
}

// FillsLists reports whether Lists may need the members' Listeners. A mirror that only repeats its source's lists does not.
func FillsLists(g *v1alpha1.ListenerGroup) bool {
	return len(g.Spec.Lists) > 0 || len(listsInConfigMap(g)) > 0
}

func listsInConfigMap(g *v1alpha1.ListenerGroup) []string {
	var names []string
	for _, text := range ptr.Deref(g.Spec.ConfigMap, v1alpha1.GroupConfigMap{}).Data {
		names = append(names, volumecontent.ListsIn(text)...)
	}
	slices.Sort(names)
	return names
}

// checkList finds the faults that do not depend on the members. names are those of all lists, as they were typed.
func checkList(typed string, template v1alpha1.ListTemplate, names []string) *explain.Problem {
	if !listName.MatchString(userinput.Normalize(typed)) {
		return badTemplate("a list's name has 1 to 63 letters, digits, dashes, dots and underscores, and starts with a letter or digit").WithFix("rename it")
	}
	for _, other := range names {
		if variable := volumecontent.ListVariable(userinput.Normalize(typed)); other != typed && variable == volumecontent.ListVariable(userinput.Normalize(other)) {
			return badTemplate("it would be the variable %s, and so would %.100q", variable, other).WithFix("rename one of them")
		}
	}
	for _, r := range template.Item + ptr.Deref(template.Separator, "") {
		if unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) || r == 0xFFFE || r == 0xFFFF {
			return badTemplate("it has the character %U, which not every file format can hold", r).WithFix("remove that")
		}
	}
	return nil
}

type listFiller struct {
	members   []v1alpha1.GroupMember
	listeners map[string]*v1alpha1.Listener
	room      int
}

// fill returns a list with the members that fit its template, and why the first of the others does not.
func (f *listFiller) fill(item, separator string) (v1alpha1.PublishedList, *explain.Problem) {
	list := v1alpha1.PublishedList{Item: item, ShapedList: v1alpha1.ShapedList{Separator: separator, Items: map[string]string{}}}
	room := f.room
	var problem *explain.Problem
	for _, member := range f.members {
		text, err := placeholder.FillAll(item, valuesOf(member, f.listeners[member.Name]), room)
		if unknown, ok := errors.AsType[*placeholder.UnknownError](err); ok {
			problem = cmp.Or(problem, badTemplate("%s for the member %q", unknown.Cause(), member.Name).WithFix("%s", unknown.Fix()+hintFor(unknown.Key)))
		} else if err != nil {
			return list, cmp.Or(problem, badTemplate("the lists are past the limit of %d KiB once they are filled", maxListBytes>>10).WithFix("shorten them, or select fewer members"))
		} else {
			list.Items[member.Name], room = text, room-len(text)-len(separator)
		}
	}
	return list, problem
}

// keep fills a list that has a problem from its last good template, if it has had one.
func (f *listFiller) keep(g *v1alpha1.ListenerGroup, name string, problem *explain.Problem) (list v1alpha1.PublishedList) {
	if last := g.Status.Lists[name]; last.Item != "" {
		list, _ = f.fill(last.Item, last.Separator)
	}
	list.Problem = problem.At(explain.Group(g.Name)).ForListener()
	return list
}

// valuesOf returns the placeholders of a member. l may be nil.
func valuesOf(member v1alpha1.GroupMember, l *v1alpha1.Listener) map[string]string {
	values := map[string]string{"member.name": member.Name, "member.address": member.Address}
	for name, number := range member.Ports {
		values["member.port."+name] = volumecontent.Number(number)
		values["member.endpoint."+name] = volumecontent.Endpoint(member.IngressAddress, name)
	}
	if l == nil {
		return values
	}
	// Anybody can write these annotations. A pod called "a=https://evil,b" would add a stranger to the list.
	if pod := userinput.Normalize(l.Annotations[v1alpha1.AnnotationPod]); len(validation.IsDNS1123Subdomain(pod)) == 0 {
		values["member.pod"] = pod
	}
	if number := strings.TrimSpace(l.Annotations[v1alpha1.AnnotationOrdinal]); ordinal.MatchString(number) {
		values["member.ordinal"] = number
	}
	return values
}

// hintFor says how a member comes by a key that not every member has.
func hintFor(key string) string {
	switch {
	case key == "member.pod":
		return "; a Listener that you have written needs a pod's name in its annotation " + v1alpha1.AnnotationPod
	case key == "member.ordinal":
		return "; outside a StatefulSet or an Indexed Job, a Listener needs a number in its annotation " + v1alpha1.AnnotationOrdinal
	case strings.HasPrefix(key, "member.port."), strings.HasPrefix(key, "member.endpoint."):
		return "; roll a new port out to all members before the list uses it, or narrow spec.selector to those that have it"
	}
	return ""
}

// Shaped returns those of a group's lists that have a text, as readers get them.
func Shaped(published map[string]v1alpha1.PublishedList) map[string]v1alpha1.ShapedList {
	lists := map[string]v1alpha1.ShapedList{}
	for name, list := range published {
		if list.Item != "" {
			lists[name] = list.ShapedList
		}
	}
	return lists
}

// ListProblem returns the first problem of those lists for whose names concerns is true.
func ListProblem(lists map[string]v1alpha1.PublishedList, concerns func(name string) bool) *explain.Problem {
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		if problem := problemOf(lists[name]); problem != nil && concerns(name) {
			return problem
		}
	}
	return nil
}

func problemOf(list v1alpha1.PublishedList) *explain.Problem {
	if list.Problem == nil {
		return nil
	}
	return explain.FromStored(*list.Problem)
}
