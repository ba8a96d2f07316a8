package endpoints

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/internal/configfile"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const none = "<none>"

// view is how to print an endpointsReport.
type view struct {
	format        string
	allNamespaces bool
	probed        bool
	group         string // the one ListenerGroup to show, if any
}

// asSettings reports whether the format is a file of settings. Such a file has no place to say that a Listener is not
// ready.
func (v view) asSettings() bool {
	return v.format == output.FormatEnv || v.format == output.FormatProperties || v.format == output.FormatHadoopXML
}

// forPrograms reports whether the reader is a program, which will dial whatever endpoint it is given.
func (v view) forPrograms() bool {
	return v.format != output.FormatTable && v.format != output.FormatWide
}

func (report endpointsReport) render(w io.Writer, v view) error {
	var body []byte
	switch {
	case v.format == output.FormatJSON || v.format == output.FormatYAML:
		return output.Encode(w, report, v.format)
	case v.asSettings():
		var err error
		if body, err = report.configFile(v); err != nil {
			return fmt.Errorf("%w, or select fewer Listeners with -l", err)
		}
	default:
		var tables []string
		for _, g := range report.Groups {
			tables = append(tables, output.OneLine(g.heading())+"\n"+output.Table(g.rows(v)))
		}
		if len(report.ListenerGroups) > 0 {
			tables = append(tables, output.Table(groupRows(report.ListenerGroups, v)))
		}
		body = []byte(strings.Join(tables, "\n"))
	}
	_, err := w.Write(body)
	return err
}

func (g appGroup) heading() string {
	name := cmp.Or(g.title, strings.Trim(g.App+"/"+g.Instance, "/"), "Without app labels")
	return name + " in namespace " + g.Namespace
}

func (g appGroup) rows(v view) [][]string {
	header := []string{"NAME", "PORT", "ENDPOINT"}
	troubled := slices.ContainsFunc(g.Listeners, func(summary *listenerSummary) bool { return !summary.Ready || summary.Unmounted })
	if v.format == output.FormatWide {
		header = append(header, "TYPE", "CLASS", "LISTENER", "POD")
	}
	if v.format == output.FormatWide || troubled {
		header = append(header, "STATUS")
	}
	if v.probed {
		header = append(header, "PROBE")
	}
	rows := [][]string{header}
	for _, summary := range g.Listeners {
		endpoints := summary.Endpoints
		if len(endpoints) == 0 {
			endpoints = []*endpoint{{}}
		}
		for _, e := range endpoints {
			cells := map[string]string{
				"NAME": summary.ShortName, "PORT": e.PortName, "ENDPOINT": e.String(), "TYPE": summary.Type, "CLASS": summary.Class,
				"LISTENER": summary.Name, "POD": summary.Pod, "STATUS": summary.status(), "PROBE": e.Probe.String(),
			}
			var row []string
			for _, column := range header {
				row = append(row, cmp.Or(cells[column], none))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (summary *listenerSummary) status() string {
	if summary.Unmounted && (summary.Ready || summary.Reason == v1alpha1.ReasonWaitingForPods) {
		return v1alpha1.ReasonNoPod
	}
	return cmp.Or(summary.Reason, v1alpha1.ReasonReady)
}

func (e *endpoint) String() string {
	if e.HostPort != "" && !e.isTCP() {
		return e.HostPort + "/" + e.Protocol
	}
	return cmp.Or(e.URL, e.HostPort)
}

func (report endpointsReport) configFile(v view) ([]byte, error) {
	var settings []configfile.Setting
	if v.group != "" {
		settings, report.Groups = report.ListenerGroups[0].settings(), nil
	}
	owners := map[string]string{}
	for _, g := range report.Groups {
		for _, summary := range g.Listeners {
			parts := []string{"listener", g.Namespace, g.Instance, summary.ShortName}
			if !v.allNamespaces {
				parts[1] = ""
			}
			prefix := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
			if other, taken := owners[prefix]; taken {
				return nil, fmt.Errorf("the Listeners %q and %q would both have the keys %s.*; rename one of them", other, summary.Name, prefix)
			}
			owners[prefix] = summary.Name
			settings = append(settings, summary.settings(prefix)...)
		}
	}
	switch v.format {
	case output.FormatEnv:
		return configfile.Env(settings)
	case output.FormatHadoopXML:
		return configfile.HadoopXML(settings)
	}
	return configfile.Properties(settings), nil
}

// settings returns a Listener's endpoints as keys and values. The keys follow those in a listener volume's own files,
// so that a client and its server use the same names.
func (summary *listenerSummary) settings(prefix string) []configfile.Setting {
	var settings []configfile.Setting
	add := func(key, value string) {
		if value != "" {
			settings = append(settings, configfile.Setting{Key: prefix + "." + key, Value: value})
		}
	}
	for i, e := range summary.Endpoints {
		if i == 0 {
			add("address", e.Address)
		} else if summary.Endpoints[i-1].PortName == e.PortName {
			continue
		}
		var all []string
		for _, other := range summary.Endpoints {
			if other.PortName == e.PortName {
				all = append(all, other.HostPort)
			}
		}
		add("port."+e.PortName, strconv.Itoa(int(e.Port)))
		add("endpoint."+e.PortName, e.HostPort)
		add("endpoints."+e.PortName, strings.Join(all, ","))
		add("url."+e.PortName, e.URL)
	}
	return settings
}
