package exposure

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	decide "github.com/listener-csi/listener-csi/internal/decide/exposure"
)

// shortKinds are kubectl's own abbreviations, so that a cell can be pasted after `kubectl describe`.
var shortKinds = map[string]string{"StatefulSet": "sts", "Deployment": "deploy", "DaemonSet": "ds", "ReplicaSet": "rs", "Service": "svc"}

func (r reference) String() string {
	return cmp.Or(shortKinds[r.Kind], strings.ToLower(r.Kind)) + "/" + r.Name
}

func (o options) table(ports []openPort) string {
	header, wide := []string{"WORKLOAD", "CLASS", "WAY IN", "ENDPOINT", "ADMITS", "CERT", "MOUNTED"}, o.format == output.FormatWide
	if o.allNamespaces {
		header = slices.Insert(header, 0, "NAMESPACE")
	}
	if wide {
		header = append(header, "LISTENER", "PORT", "OBJECT", "ADVERTISED")
	}
	rows := [][]string{header}
	var notes []string
	for _, alike := range fold(ports, wide) {
		p := alike[0]
		admits := p.admits(wide)
		if note := p.note(); note != "" {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
			admits += fmt.Sprintf(" [%d]", slices.Index(notes, note)+1)
		}
		cells := map[string]string{
			"NAMESPACE": p.Namespace, "WORKLOAD": p.subject(), "CLASS": p.Class, "WAY IN": string(p.Way), "ENDPOINT": endpoint(alike),
			"ADMITS": admits, "CERT": yesNo[p.Certificate], "MOUNTED": yesNo[p.Mounted],
			"LISTENER": p.Listener, "PORT": p.PortName, "OBJECT": p.Object.String(), "ADVERTISED": some(p.Advertised),
		}
		if p.Spare {
			cells["WORKLOAD"] = "<spare>"
		}
		var row []string
		for _, column := range header {
			row = append(row, cmp.Or(cells[column], "<none>"))
		}
		rows = append(rows, row)
	}
	text := output.Table(rows)
	if len(notes) > 0 {
		text += "\nThese annotations may keep some clients out, if the load balancer's provider heeds them:\n"
	}
	for i, note := range notes {
		text += fmt.Sprintf("[%d] %s\n", i+1, output.OneLine(note))
	}
	return text
}

var yesNo = map[bool]string{true: "yes", false: "no"}

// fold returns the ports of each row. Spare ports that differ only in their number share one, unless the table is wide.
func fold(ports []openPort, wide bool) [][]openPort {
	var rows [][]openPort
	rowOf := map[[5]string]int{}
	for _, p := range ports {
		if p.Spare && !wide {
			key := [5]string{p.Namespace, p.Object.Name, string(p.Way), p.Address, string(p.Protocol)}
			if i, seen := rowOf[key]; seen {
				rows[i] = append(rows[i], p)
				continue
			}
			rowOf[key] = len(rows)
		}
		rows = append(rows, []openPort{p})
	}
	return rows
}

// subject names the workloads. For a port that has none, it names the object that a user would delete.
func (p openPort) subject() string {
	var names []string
	for _, workload := range p.Workloads {
		names = append(names, workload.String())
	}
	switch {
	case len(names) > 0:
		return some(names)
	case p.Listener != "":
		return reference{"Listener", p.Listener}.String()
	}
	return p.Object.String()
}

func endpoint(alike []openPort) string {
	p := alike[0]
	host := cmp.Or(p.Address, p.Node, "<pending>")
	if p.EveryNode {
		host = "<every node>"
	}
	number, last := strconv.Itoa(int(p.Port)), p.Port+int32(len(alike)-1) //nolint:gosec // A Service has few ports.
	switch {
	case p.Port == 0:
		number = "<unknown>"
	case len(alike) == 1:
	case slices.ContainsFunc(alike, func(q openPort) bool { return q.Port < p.Port || q.Port > last }):
		number = fmt.Sprintf("<%d ports>", len(alike))
	default:
		number += fmt.Sprintf("-%d", last)
	}
	if p.Protocol != corev1.ProtocolTCP {
		number += "/" + string(p.Protocol)
	}
	return net.JoinHostPort(host, number)
}

func (p openPort) admits(wide bool) string {
	switch {
	case p.Closed:
		return "nobody (closed)"
	case p.Admitted != decide.AdmitsRanges:
		return strings.ToLower(string(p.Admitted))
	case wide:
		return strings.Join(p.SourceRanges, ",")
	}
	// The widest range comes first, so that the short form hides no more than it shows.
	bits := func(network string) int {
		n, _ := strconv.Atoi(network[strings.LastIndex(network, "/")+1:])
		return n
	}
	return some(slices.SortedStableFunc(slices.Values(p.SourceRanges), func(a, b string) int { return bits(a) - bits(b) }))
}

func (p openPort) note() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(p.Annotations)) {
		pairs = append(pairs, key+"="+p.Annotations[key])
	}
	return strings.Join(pairs, ", ")
}

// some writes the first of items, and how many more there are.
func some(items []string) string {
	if len(items) <= 1 {
		return strings.Join(items, "")
	}
	return fmt.Sprintf("%s +%d more", items[0], len(items)-1)
}
