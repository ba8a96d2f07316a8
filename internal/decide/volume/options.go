package volume

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Options are what a listener volume asks for. One of Class and Name is set, unless the volume only reads a group.
type Options struct {
	Class   string
	Name    string // It may hold {ordinal}, until ForPod or ForClaim has filled that in.
	Restart bool
	TLS     bool
	Reloads bool   // whether the server follows the files
	Signal  string // what the launcher sends it for that, if anything

	Group    string
	Launcher bool
	files    map[string]string // the text of each, by name

	ports     []string
	nodePorts map[string]fixedPort
	samePort  bool

	sourceRanges []string

	place     explain.Object // the inline volume or the claim that holds the options
	overrides Overrides      // those of the options that come from the pod instead
}

type fixedPort struct {
	number      int32
	plusOrdinal bool
}

// maxOptionBytes limits the value of an option, and is far above real use. It keeps the objects that we build from
// options well under the API server's limit on size.
const maxOptionBytes = 4 << 10

// invalid explains what is wrong with a volume. place is the inline volume, claim or pod that holds its options. The
// problem comes with a general fix, which the caller can replace.
func invalid(place explain.Object, format string, args ...any) *explain.Problem {
	problem := explain.Broken(v1alpha1.ReasonInvalidVolume, place, format, args...)
	switch place.Kind {
	case explain.KindVolume:
		return problem.WithFix("correct the volume's volumeAttributes, and make the pod again")
	case explain.KindPod:
		return problem.WithFix("correct the pod's annotations, and the template that it came from")
	}
	return problem.WithFix("correct the claim's annotations, and the template that it came from")
}

// placeOf returns the object in which the user has written an option.
func (o Options) placeOf(key string) explain.Object {
	if _, onPod := o.overrides.values[key]; onPod {
		return explain.Pod(o.overrides.pod.Name)
	}
	return o.place
}

// parseOptions reads the attributes of an inline volume, or the annotations of a claim. place names which.
func parseOptions(attributes map[string]string, place explain.Object) (Options, *explain.Problem) {
	o := Options{place: place}
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		if problem := o.set(key, attributes[key]); problem != nil {
			return Options{}, problem.In("%.100s", key)
		}
	}
	if problem := o.checkFiles(); problem != nil {
		return Options{}, problem
	}
	const whichIsWhich = "the first for a Listener of the pod's own, or the second to join an existing one"
	switch shapesListener := o.samePort || len(o.ports)+len(o.nodePorts)+len(o.sourceRanges) > 0; {
	case o.Class != "" && o.Name != "":
		return Options{}, invalid(place, "both %s and %s are set", v1alpha1.OptionListenerClass, v1alpha1.OptionListenerName).WithFix("keep " + whichIsWhich)
	case o.OnlyReads() && (o.Group == "" || shapesListener || o.Restart || o.TLS):
		return Options{}, invalid(place, "neither %s nor %s is set", v1alpha1.OptionListenerClass, v1alpha1.OptionListenerName).WithFix("set " + whichIsWhich)
	case o.Name != "" && shapesListener:
		return Options{}, invalid(place, "the options ports, node-ports, same-port and source-ranges shape a volume's own Listener").
			WithFix("for Listener %q, set spec.ports, spec.samePort and spec.sourceRanges there", o.Name)
	case o.Signal != "" && !o.Launcher:
		return Options{}, invalid(place, "%s asks for %s, and only the launcher can send a signal", v1alpha1.OptionReload, o.Signal).
			WithFix(`set %s: "true", and put the volume's program run before the container's command`, v1alpha1.OptionLauncher)
	}
	return o, nil
}

// OnlyReads reports whether the volume has no Listener, and so only reads its group.
func (o Options) OnlyReads() bool { return o.Class == "" && o.Name == "" }

// GroupOf returns the ListenerGroup that attributes name, even if the other options are invalid.
func GroupOf(attributes map[string]string) (group string) {
	for key, value := range attributes {
		if userinput.Normalize(key) == v1alpha1.OptionListenerGroup {
			group = resolveDuplicate(group, userinput.Normalize(value))
		}
	}
	return group
}

// Target returns the class and the Listener that attributes name. Unlike parseOptions, it works even if the other
// options are invalid. It does not fill in {ordinal}.
func Target(attributes map[string]string) (class, name string) {
	for key, value := range attributes {
		switch userinput.Normalize(key) {
		case v1alpha1.OptionListenerClass:
			class = resolveDuplicate(class, userinput.Normalize(value))
		case v1alpha1.OptionListenerName:
			name = resolveDuplicate(name, normalizeName(value))
		}
	}
	return class, name
}

// resolveDuplicate chooses between two values of one option, which has been written twice in different letter case.
// It takes the greater, so an empty value loses, and the order in which a map yields them does not matter.
func resolveDuplicate(a, b string) string {
	return max(a, b)
}

// BoundAttributes returns the options of a claim that has a PersistentVolume. The class or Listener name comes from
// attributes, which are the PersistentVolume's and cannot change. The other options come from the claim's annotations,
// so that users can edit them.
func BoundAttributes(claim *corev1.PersistentVolumeClaim, attributes map[string]string) map[string]string {
	merged := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(claim.Annotations)) {
		if option, value := normalizeKey(key), claim.Annotations[key]; merged[option] == "" || !isEmpty(option, value) {
			merged[option] = value
		}
	}
	merged[v1alpha1.OptionListenerClass], merged[v1alpha1.OptionListenerName] = Target(attributes)
	return merged
}

// ParseBoundOptions reads the options of BoundAttributes, with a pod's overrides laid over them.
func ParseBoundOptions(claim *corev1.PersistentVolumeClaim, attributes map[string]string, overrides Overrides) (Options, *explain.Problem) {
	o, problem := overrides.Parse(BoundAttributes(claim, attributes), explain.Claim(claim.Name))
	if NeedsOrdinal(o.Name) && !overrides.ChangesTarget() { // Somebody has written the PersistentVolume by hand.
		return Options{}, invalid(o.place, "the claim's PersistentVolume names Listener %q, and no variable is filled in there", o.Name).
			WithFix("make the claim again without volumeName, or write the Listener's name in full in a new PersistentVolume")
	}
	return o, problem
}

// normalizeKey cleans up the key of an option. The name of a file keeps its capitals.
func normalizeKey(key string) string {
	key = strings.TrimSpace(key)
	if n := len(v1alpha1.OptionFilePrefix); len(key) >= n && strings.EqualFold(key[:n], v1alpha1.OptionFilePrefix) {
		return v1alpha1.OptionFilePrefix + key[n:]
	}
	return userinput.Normalize(key)
}

// isEmpty reports whether the value of an option says nothing. A chart writes such a value for one that is not set.
func isEmpty(key, value string) bool {
	if !strings.HasPrefix(key, v1alpha1.OptionFilePrefix) {
		value = separators.Replace(value)
	}
	return strings.TrimSpace(value) == ""
}

// set takes one attribute as the user has typed it, and ignores it if it is not one of ours.
func (o *Options) set(key, value string) (problem *explain.Problem) {
	key = normalizeKey(key)
	if name, isFile := strings.CutPrefix(key, v1alpha1.OptionFilePrefix); isFile {
		return o.addFile(name, value)
	}
	if !strings.HasPrefix(key, v1alpha1.GroupName+"/") {
		return nil
	}
	if value = userinput.Normalize(value); len(value) > maxOptionBytes {
		if LooksLikeRanges(key) {
			_ = o.addRanges("too-many-ranges")
		}
		return invalid(o.place, "the value is longer than the limit of %d KiB", maxOptionBytes>>10).WithFix("shorten it")
	}
	switch key {
	case v1alpha1.OptionListenerClass:
		o.Class = resolveDuplicate(o.Class, value)
		problem = o.checkClassName(o.Class)
	case v1alpha1.OptionListenerName:
		o.Name = resolveDuplicate(o.Name, normalizeName(value))
		problem = o.checkListenerName(o.Name)
	case v1alpha1.OptionPorts:
		if !isEmpty(key, value) { // The key may be there twice, in different letter case.
			o.ports = strings.Fields(separators.Replace(value))
		}
	case v1alpha1.OptionNodePorts:
		o.nodePorts, problem = o.parseNodePorts(value)
	case v1alpha1.OptionSamePort:
		o.samePort, problem = o.parseSwitch(value)
	case v1alpha1.OptionSourceRanges:
		problem = o.addRanges(value)
	case v1alpha1.OptionListenerGroup:
		o.Group = resolveDuplicate(o.Group, value)
		problem = o.checkGroupName(o.Group)
	case v1alpha1.OptionLauncher:
		o.Launcher, problem = o.parseSwitch(value)
	case v1alpha1.OptionTLS:
		o.TLS, problem = o.parseSwitch(value)
	case v1alpha1.OptionReload:
		o.Reloads, o.Signal, problem = o.parseReload(value)
	case v1alpha1.OptionOnAddressChange:
		o.Restart, problem = o.parseChoice(value, []string{"restart"}, []string{"notify", ""}, "Notify or Restart")
	default:
		if LooksLikeRanges(key) {
			_ = o.addRanges(value)
		}
		problem = invalid(o.place, "no such option").
			WithFix("there are listener-class, listener-name, listener-group, ports, node-ports, same-port, source-ranges, on-address-change, reload, tls, launcher and file.<name>")
	}
	return problem
}

func (o *Options) checkClassName(value string) *explain.Problem {
	if variable := braces.FindString(value); variable != "" {
		return invalid(o.place, "%.80q is not filled in, because a class's name takes no variables", variable).
			WithFix(`name one class, or write a Listener for each replica and join it with listener-name: "seat-{ordinal}"`)
	}
	return o.checkName(value)
}

func (o *Options) checkListenerName(value string) *explain.Problem {
	for _, variable := range braces.FindAllString(value, -1) {
		if variable != ordinalVariable {
			return invalid(o.place, "%.80q is not a variable", variable).WithFix(`the only one is {ordinal}, as in "seat-{ordinal}"`)
		}
	}
	return o.checkName(value)
}

func (o *Options) checkGroupName(value string) *explain.Problem {
	if strings.Contains(value, "/") {
		return invalid(o.place, "%.80q has a slash, and a volume reads only a group of its own namespace", value).
			WithFix("mirror the group with a ListenerGroup that has spec.from, and name the mirror")
	}
	if variable := braces.FindString(value); variable != "" {
		return invalid(o.place, "%.80q is not filled in, because a group's name takes no variables", variable).WithFix("name one group")
	}
	return o.checkName(value)
}

func (o *Options) checkName(value string) *explain.Problem {
	if value != "" && len(validation.IsDNS1123Subdomain(fillOrdinal(value, 0))) > 0 {
		return invalid(o.place, "%.80q cannot be an object's name", value).WithFix("give one name, of letters, digits, dashes and dots")
	}
	return nil
}

func (o *Options) parseSwitch(value string) (bool, *explain.Problem) {
	return o.parseChoice(value, []string{"true", "yes", "on", "1"}, []string{"false", "no", "off", "0", ""}, `"true" or "false"`)
}

func (o *Options) parseChoice(value string, yes, no []string, expected string) (bool, *explain.Problem) {
	if !slices.Contains(yes, value) && !slices.Contains(no, value) {
		return false, invalid(o.place, "%.80q is not known", value).WithFix("use %s", expected)
	}
	return slices.Contains(yes, value), nil
}

var (
	separators      = strings.NewReplacer(",", " ", ";", " ")
	spacedOperator  = regexp.MustCompile(` ?([=+]) ?`)
	nodePortPattern = regexp.MustCompile(`^([^=]+)=(\d+)(\+ordinal)?$`)
)

func (o *Options) parseNodePorts(value string) (map[string]fixedPort, *explain.Problem) {
	value = strings.Join(strings.Fields(value), " ")
	value = spacedOperator.ReplaceAllString(value, "$1") // "rpc = 31000" becomes "rpc=31000".
	ports := map[string]fixedPort{}
	for item := range strings.FieldsSeq(separators.Replace(value)) {
		match := nodePortPattern.FindStringSubmatch(item)
		if match == nil {
			return nil, invalid(o.place, "%.80q is not understood", item).WithFix(`write "rpc=31000" or "data=31100+ordinal"`)
		}
		number, err := strconv.ParseUint(match[2], 10, 16)
		if err != nil || number == 0 {
			return nil, invalid(o.place, "%.80q is out of range", item).WithFix("node ports usually run from 30000 to 32767")
		}
		port := fixedPort{number: int32(number), plusOrdinal: match[3] != ""}
		if other, ok := ports[match[1]]; ok && other != port {
			return nil, invalid(o.place, "port %.80q is given two node ports", match[1]).WithFix("keep one")
		}
		ports[match[1]] = port
	}
	return ports, nil
}
