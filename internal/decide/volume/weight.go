package volume

import (
	"encoding/json"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The controller keeps the extras of every pod in memory, and a node plugin those of its node. These limits keep one
// namespace from using up what the chart gives them, which is 512 MiB and 96 MiB. Either may hold everything several times
// over for a moment, when it lists the objects anew.
const (
	maxPerPod       = 1 << 20
	maxPerNode      = 8 << 20 // for the pods of one namespace
	maxPerNamespace = 48 << 20
)

// Weight estimates how many bytes of memory a volume's extras take. extras may be nil.
func Weight(extras *v1alpha1.VolumeExtras) int {
	const perVolume, perText, perMember, perPort = 4 << 10, 64, 256, 32
	if extras == nil || extras.VolumeHandle == "" {
		return 0
	}
	weight := perVolume + len(extras.MemberRoots)
	for name, text := range extras.Files {
		weight += perText + len(name) + encodedSize(text)
	}
	for name, list := range extras.Lists {
		weight += perText + len(name)
		for member, item := range list.Items {
			weight += perText + len(member) + encodedSize(item+list.Separator)
		}
	}
	for _, member := range extras.Members {
		weight += perMember + len(member.Name) + len(member.Address)
		for port := range member.Ports {
			weight += perPort + len(port) + len(member.Address) // The files repeat the address for each port.
		}
	}
	return weight
}

func encodedSize(text string) int {
	encoded, _ := json.Marshal(text) // Strings always encode. Some characters take six bytes on their way.
	return len(encoded)
}

// Load is the weight of a pod's extras, and that of all extras of its namespace with them.
type Load struct {
	Pod, OnNode, InNamespace int
	// Running gives the pod a quarter more room. New pods may have filled the namespace, and its list must still be able
	// to gain a member or a longer address.
	Running bool
}

// Check explains a load that is past a limit. The message does not tell the load, because each change of that would cause a
// write for each pod that waits.
func (l Load) Check(pod string) *explain.Problem {
	exceeds := func(weight, limit int) bool { return weight > limit && (!l.Running || weight > limit+limit/4) }
	tooLarge := func(whose string, limit int) *explain.Problem {
		return explain.Broken(v1alpha1.ReasonVolumesTooLarge, explain.Pod(pod),
			"the files and member lists in the listener volumes of %s would be past the limit of %d MiB", whose, limit>>20)
	}
	const shrink = "keep only the lines with placeholders in the file.<name> options, or read a smaller group, or read it from its ConfigMap"
	switch {
	case exceeds(l.Pod, maxPerPod):
		return tooLarge("the pod", maxPerPod).WithFix("use fewer volumes, " + shrink)
	case exceeds(l.InNamespace, maxPerNamespace):
		return tooLarge("the namespace", maxPerNamespace).WithFix("delete pods, finished ones too, " + shrink)
	case exceeds(l.OnNode, maxPerNode):
		return tooLarge("the namespace's pods on this node", maxPerNode).WithFix("spread the pods over more nodes, delete finished ones, " + shrink)
	}
	return nil
}
