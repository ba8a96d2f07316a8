package volume

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/placeholder"
	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file works out a volume's extras, which are all that it holds besides the pod's own addresses: the members of
// its group, the user's files, and the launcher.

// These limits are for all files of a volume together. The filled text is stored in the pod's PodListeners, which the
// controller and the node plugin keep in memory.
const (
	maxFiles       = 32
	maxTextBytes   = 64 << 10
	maxFilledBytes = 256 << 10
)

func (o *Options) addFile(name, text string) *explain.Problem {
	if err := volumecontent.CheckFileName(name); err != nil {
		return invalid(o.place, "%v", err).WithFix("give the file another name")
	}
	if o.files == nil {
		o.files = map[string]string{}
	}
	o.files[name] = text
	return nil
}

func (o *Options) checkFiles() *explain.Problem {
	if _, taken := o.files[volumecontent.TLSDir]; taken && o.TLS {
		return invalid(o.place, "file.%s has the name of the certificate's directory", volumecontent.TLSDir).WithFix("give the file another name")
	}
	size := 0
	for _, text := range o.files {
		size += len(text)
	}
	if len(o.files) > maxFiles || size > maxTextBytes {
		return invalid(o.place, "the file.<name> options have %d bytes of text in %d files, and the limit is %d KiB in %d files", size, len(o.files), maxTextBytes>>10, maxFiles).
			WithFix("keep only the lines with placeholders there, and the rest in a ConfigMap")
	}
	return nil
}

// HasExtras reports whether a volume asks for anything besides the pod's own addresses.
func (o Options) HasExtras() bool { return o.Group != "" || o.Launcher || len(o.files) > 0 }

// MayUseList reports whether a pod may depend on one of its group's shaped lists. The launcher hands each to the server as a
// variable, so with it, any may matter.
func (o Options) MayUseList(name string) bool {
	for _, text := range o.files {
		if slices.Contains(volumecontent.ListsIn(text), name) {
			return true
		}
	}
	return o.Launcher
}

// Extras returns a volume's extras, or nil if it has none. entry holds the pod's own addresses, and is nil if the volume
// only reads its group. previous is what the pod has been given so far.
//
// With a problem, the extras are those for a pod that already runs: a file that cannot be filled keeps its last text, less
// the endpoints that have left the list.
func (v Volume) Extras(entry *v1alpha1.PodListener, members []v1alpha1.GroupMember, lists map[string]v1alpha1.ShapedList, previous v1alpha1.VolumeExtras) (*v1alpha1.VolumeExtras, *explain.Problem) {
	if !v.HasExtras() {
		return nil, nil
	}
	extras := &v1alpha1.VolumeExtras{VolumeHandle: v.Handle, GroupName: v.Group, Members: members, Lists: lists, Launcher: v.Launcher, Signal: v.Signal, Files: map[string]string{}}
	if len(v.files) == 0 {
		return extras, nil
	}
	values, room := volumecontent.Values(entry, members, lists), maxFilledBytes
	var problem *explain.Problem
	for _, name := range slices.Sorted(maps.Keys(v.files)) {
		if v.Group != "" && len(members) == 0 { // An empty list does not tell which ports there are.
			for _, key := range listKey.FindAllString(strings.ToLower(v.files[name]), -1) {
				values[key] = ""
			}
		}
		text, err := placeholder.Fill(v.files[name], values, room)
		if err == nil {
			extras.Files[name] = text
		} else if last, had := previous.Files[name]; had {
			extras.Lists = withRemovedLists(lists, previous, members)
			extras.Files[name] = volumecontent.WithoutLost(last, variablesOf(previous), variablesOf(*extras))
		}
		if err != nil && problem == nil {
			problem = v.overrides.blame(v1alpha1.OptionFilePrefix+name, v.fillProblem(err))
		}
		room -= len(extras.Files[name])
	}
	return extras, problem
}

var listKey = regexp.MustCompile(regexp.QuoteMeta(volumecontent.EndpointsPrefix) + `[\w-]+`)

func variablesOf(extras v1alpha1.VolumeExtras) map[string]string {
	return volumecontent.Variables(extras.Members, extras.Lists)
}

// withRemovedLists adds the shaped lists that a volume has and its group has not. When a list is renamed, the files of the pods
// that have yet to be replaced still hold it.
func withRemovedLists(lists map[string]v1alpha1.ShapedList, previous v1alpha1.VolumeExtras, members []v1alpha1.GroupMember) map[string]v1alpha1.ShapedList {
	all := KeptLists(previous, members)
	maps.DeleteFunc(all, func(name string, _ v1alpha1.ShapedList) bool { return volumecontent.HasVariable(lists, name) })
	maps.Copy(all, lists)
	return all
}

// KeptLists returns the shaped lists that a volume has, with the items of those members whose addresses are still the same.
func KeptLists(extras v1alpha1.VolumeExtras, members []v1alpha1.GroupMember) map[string]v1alpha1.ShapedList {
	lists := map[string]v1alpha1.ShapedList{}
	for name, list := range extras.Lists {
		items := map[string]string{}
		for _, was := range extras.Members {
			isSame := func(m v1alpha1.GroupMember) bool { return m.Name == was.Name && equality.Semantic.DeepEqual(m, was) }
			if item, has := list.Items[was.Name]; has && slices.ContainsFunc(members, isSame) {
				items[was.Name] = item
			}
		}
		lists[name] = v1alpha1.ShapedList{Items: items, Separator: list.Separator}
	}
	return lists
}

// KeptExtras returns the extras that a volume has, with only those of their members that are to stay.
func KeptExtras(extras v1alpha1.VolumeExtras, members []v1alpha1.GroupMember) v1alpha1.VolumeExtras {
	before := variablesOf(extras)
	extras.Lists = KeptLists(extras, members)
	extras.Members, extras.Files = members, maps.Clone(extras.Files)
	now := variablesOf(extras)
	for name, text := range extras.Files {
		extras.Files[name] = volumecontent.WithoutLost(text, before, now)
	}
	return extras
}

func (v Volume) fillProblem(err error) *explain.Problem {
	if unknown, ok := errors.AsType[*placeholder.UnknownError](err); ok {
		return invalid(v.place, "%s", unknown.Cause()).WithFix("%s", unknown.Fix())
	}
	return invalid(v.place, "the volume's files are past the limit of %d KiB once their placeholders are filled", maxFilledBytes>>10).WithFix("use fewer placeholders")
}
