package volumecontent

import (
	"regexp"
	"strings"

	"github.com/listener-csi/listener-csi/internal/placeholder"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// ListPrefix starts the key of a list that a group has shaped. The list's name follows it.
const ListPrefix = "listener.list."

// Join returns the text of a shaped list. It has only the items of members, so one that leaves takes its item along.
func Join(list v1alpha1.ShapedList, members []v1alpha1.GroupMember) string {
	var items []string
	for _, member := range members {
		if item, has := list.Items[member.Name]; has {
			items = append(items, item)
		}
	}
	return strings.Join(items, list.Separator)
}

// Texts returns the text of each shaped list, by its name.
func Texts(lists map[string]v1alpha1.ShapedList, members []v1alpha1.GroupMember) map[string]string {
	texts := map[string]string{}
	for name, list := range lists {
		texts[name] = Join(list, members)
	}
	return texts
}

// ListVariable returns the environment variable of the list with a name.
func ListVariable(name string) string { return placeholder.Variable(ListPrefix + name) }

// HasVariable reports whether one of some lists is the same variable as a list with a name. listener.env cannot hold both.
func HasVariable[List v1alpha1.ShapedList | v1alpha1.PublishedList](lists map[string]List, name string) bool {
	for other := range lists {
		if ListVariable(other) == ListVariable(name) {
			return true
		}
	}
	return false
}

var listPlaceholder = regexp.MustCompile(`(\$?)\$\{\s*` + regexp.QuoteMeta(ListPrefix) + `([\w.-]+)`)

// ListsIn returns the names of the shaped lists that a user's text has placeholders for.
func ListsIn(text string) []string {
	var names []string
	for _, match := range listPlaceholder.FindAllStringSubmatch(strings.ToLower(text), -1) {
		if isEscaped := match[1] != ""; !isEscaped {
			names = append(names, match[2])
		}
	}
	return names
}
