package listener

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Options are what a listener volume asks for. Exactly one of Class and Name is set.
type Options struct {
	Class   string
	Name    string
	Restart bool

	ports     []string
	nodePorts map[string]fixedPort
	samePort  bool
}

type fixedPort struct {
	number      int32
	plusOrdinal bool
}

// ParseOptions reads a claim's annotations, or the attributes of an inline volume.
func ParseOptions(attributes map[string]string) (Options, *Problem) {
	var o Options
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		if !strings.HasPrefix(clean(key), v1alpha1.GroupName+"/") {
			continue
		}
		if err := o.set(clean(key), clean(attributes[key])); err != nil {
			return Options{}, Problemf(v1alpha1.ReasonInvalidVolume, "%.100s: %v", key, err)
		}
	}
	switch {
	case o.Class != "" && o.Name != "":
		return Options{}, Problemf(v1alpha1.ReasonInvalidVolume, "both %s and %s are set; keep the first for a Listener of the pod's own, or the second to join an existing one",
			v1alpha1.OptionListenerClass, v1alpha1.OptionListenerName)
	case o.Class == "" && o.Name == "":
		return Options{}, Problemf(v1alpha1.ReasonInvalidVolume, "neither %s nor %s is set; set the first for a Listener of the pod's own, or the second to join an existing one",
			v1alpha1.OptionListenerClass, v1alpha1.OptionListenerName)
	case o.Name != "" && (o.samePort || len(o.ports)+len(o.nodePorts) > 0):
		return Options{}, Problemf(v1alpha1.ReasonInvalidVolume, "the options ports, node-ports and same-port shape a volume's own Listener; for Listener %q, set spec.ports and spec.samePort there", o.Name)
	}
	return o, nil
}

// Target returns the class or the Listener that attributes name, whatever is wrong with the other options.
func Target(attributes map[string]string) (class, name string) {
	for key, value := range attributes {
		switch clean(key) {
		case v1alpha1.OptionListenerClass:
			class = max(class, clean(value))
		case v1alpha1.OptionListenerName:
			name = max(name, clean(value))
		}
	}
	return class, name
}

// ParseBoundOptions reads the options of a claim that has a volume. The volume's attributes decide the class or
// name; the other options follow the claim, where they can be edited.
func ParseBoundOptions(annotations, attributes map[string]string) (Options, *Problem) {
	merged := map[string]string{}
	for key, value := range annotations {
		merged[clean(key)] = value
	}
	merged[v1alpha1.OptionListenerClass], merged[v1alpha1.OptionListenerName] = Target(attributes)
	return ParseOptions(merged)
}

func (o *Options) set(key, value string) (err error) {
	if len(value) > maxOptionBytes {
		return fmt.Errorf("the value is longer than the limit of %d KiB; shorten it", maxOptionBytes>>10)
	}
	switch key {
	case v1alpha1.OptionListenerClass:
		o.Class, err = objectName(max(o.Class, value))
	case v1alpha1.OptionListenerName:
		o.Name, err = objectName(max(o.Name, value))
	case v1alpha1.OptionPorts:
		o.ports = strings.Fields(separators.Replace(value))
	case v1alpha1.OptionNodePorts:
		o.nodePorts, err = parseNodePorts(value)
	case v1alpha1.OptionSamePort:
		o.samePort, err = choice(value, []string{"true", "yes", "on", "1"}, []string{"false", "no", "off", "0", ""}, `"true" or "false"`)
	case v1alpha1.OptionOnAddressChange:
		o.Restart, err = choice(value, []string{"restart"}, []string{"notify", ""}, "Notify or Restart")
	default:
		err = errors.New("no such option; there are listener-class, listener-name, ports, node-ports, same-port and on-address-change")
	}
	return err
}

func objectName(value string) (string, error) {
	if value != "" && len(validation.IsDNS1123Subdomain(value)) > 0 {
		return "", fmt.Errorf("%.80q cannot be an object's name; give one name, of letters, digits, dashes and dots", value)
	}
	return value, nil
}

func choice(value string, yes, no []string, expected string) (bool, error) {
	if !slices.Contains(yes, value) && !slices.Contains(no, value) {
		return false, fmt.Errorf("%.80q is not known; use %s", value, expected)
	}
	return slices.Contains(yes, value), nil
}

var (
	separators      = strings.NewReplacer(",", " ", ";", " ")
	spacedOperator  = regexp.MustCompile(` ?([=+]) ?`)
	nodePortPattern = regexp.MustCompile(`^([^=]+)=(\d+)(\+ordinal)?$`)
)

func parseNodePorts(value string) (map[string]fixedPort, error) {
	value = spacedOperator.ReplaceAllString(strings.Join(strings.Fields(value), " "), "$1")
	ports := map[string]fixedPort{}
	for item := range strings.FieldsSeq(separators.Replace(value)) {
		match := nodePortPattern.FindStringSubmatch(item)
		if match == nil {
			return nil, fmt.Errorf(`%.80q is not understood; write "rpc=31000" or "data=31100+ordinal"`, item)
		}
		number, err := strconv.ParseUint(match[2], 10, 16)
		if err != nil || number == 0 {
			return nil, fmt.Errorf("%.80q is out of range; node ports usually run from 30000 to 32767", item)
		}
		port := fixedPort{number: int32(number), plusOrdinal: match[3] != ""}
		if other, ok := ports[match[1]]; ok && other != port {
			return nil, fmt.Errorf("port %.80q is given two node ports; keep one", match[1])
		}
		ports[match[1]] = port
	}
	return ports, nil
}
