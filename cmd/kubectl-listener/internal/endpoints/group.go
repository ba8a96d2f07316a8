package endpoints

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/configfile"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file adds ListenerGroups to what `endpoints` prints.

// groupSummary is what the report says about one ListenerGroup.
type groupSummary struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Ready     bool              `json:"ready"`
	Reason    string            `json:"reason,omitempty"` // Reason and Message are empty if the group is ready
	Message   string            `json:"message,omitempty"`
	Members   []string          `json:"members"`
	Endpoints map[string]string `json:"endpoints"`       // by port name: the members' host:port, joined by commas
	Lists     map[string]string `json:"lists,omitempty"` // the shaped lists, by name
}

func summarizeGroup(g *v1alpha1.ListenerGroup) groupSummary {
	summary := groupSummary{Namespace: g.Namespace, Name: g.Name, Ready: true, Members: []string{}, Endpoints: map[string]string{}}
	if problem := group.Readiness(g); problem != nil {
		summary.Ready, summary.Reason, summary.Message = false, problem.Reason, problem.Message()
	}
	for _, member := range g.Status.Members {
		summary.Members = append(summary.Members, member.Name)
	}
	for key, value := range volumecontent.Values(nil, g.Status.Members, nil) {
		summary.Endpoints[strings.TrimPrefix(key, volumecontent.EndpointsPrefix)] = value
	}
	summary.Lists = volumecontent.Texts(group.Shaped(g.Status.Lists), g.Status.Members)
	return summary
}

// listGroups returns the ListenerGroups that have the selected labels. It returns none if the user may not list them, or
// if the cluster has Stackable's operator, which knows none.
func listGroups(ctx context.Context, c *kube.Cluster, selector labels.Selector) ([]groupSummary, error) {
	var groups v1alpha1.ListenerGroupList
	err := c.List(ctx, &groups, client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: selector})
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("list ListenerGroups: %w", err)
	}
	var summaries []groupSummary
	for i := range groups.Items {
		summaries = append(summaries, summarizeGroup(&groups.Items[i]))
	}
	return summaries, nil
}

// reportOfGroup is the report of --group. It takes the members' addresses from the group's status, so it also works for a
// mirror, whose Listeners the user may have no right to read.
func (o options) reportOfGroup(ctx context.Context, c *kube.Cluster) (endpointsReport, error) {
	found := kube.Get[v1alpha1.ListenerGroup](ctx, c, c.Namespace, o.group)
	switch missing := group.Read(nil, c.Namespace, o.group).Problem; {
	case found.Err != nil:
		return endpointsReport{}, fmt.Errorf("read ListenerGroup %q: %w", o.group, found.Err)
	case found.Missing() && !o.wait:
		return endpointsReport{}, fmt.Errorf("%s; see `kubectl get listenergroups -A`", missing.Cause)
	case found.Missing():
		summary := groupSummary{Namespace: c.Namespace, Name: o.group, Reason: missing.Reason, Message: missing.Cause, Members: []string{}, Endpoints: map[string]string{}}
		return endpointsReport{Groups: []appGroup{}, ListenerGroups: []groupSummary{summary}}, nil
	}
	g := found.Object
	local := map[string]v1alpha1.Listener{} // They add each port's protocol, and the wide columns.
	if g.Spec.From == nil {
		for _, l := range kube.List[v1alpha1.ListenerList](ctx, c, client.InNamespace(c.Namespace)).OrEmpty().Items {
			local[l.Name] = l
		}
	}
	members := appGroup{Namespace: g.Namespace, Listeners: []*listenerSummary{}, title: "Members of ListenerGroup " + g.Name}
	for _, member := range g.Status.Members {
		l := local[member.Name]
		l.Namespace, l.Name = g.Namespace, member.Name
		l.Status = v1alpha1.ListenerStatus{Type: l.Status.Type, IngressAddresses: []v1alpha1.IngressAddress{member.IngressAddress}}
		summary := summarize(&l)
		summary.ShortName = member.Name
		members.Listeners = append(members.Listeners, summary)
	}
	return endpointsReport{Groups: []appGroup{members}, ListenerGroups: []groupSummary{summarizeGroup(g)}}, nil
}

func groupRows(groups []groupSummary, v view) [][]string {
	rows := [][]string{{"NAMESPACE", "LISTENERGROUP", "MEMBERS", "STATUS", "PORT", "ENDPOINTS"}}
	for _, g := range groups {
		ports := slices.Sorted(maps.Keys(g.Endpoints))
		if len(ports) == 0 {
			ports = []string{none}
		}
		for _, port := range ports {
			rows = append(rows, []string{g.Namespace, g.Name, strconv.Itoa(len(g.Members)), cmp.Or(g.Reason, v1alpha1.ReasonReady), port, cmp.Or(g.Endpoints[port], none)})
		}
	}
	if !v.allNamespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}

// settings returns a group's lists under the keys that a listener volume and the group's ConfigMap have for them.
func (g groupSummary) settings() []configfile.Setting {
	var settings []configfile.Setting
	for _, port := range slices.Sorted(maps.Keys(g.Endpoints)) {
		settings = append(settings, configfile.Setting{Key: volumecontent.EndpointsPrefix + port, Value: g.Endpoints[port]})
	}
	for _, name := range slices.Sorted(maps.Keys(g.Lists)) {
		settings = append(settings, configfile.Setting{Key: volumecontent.ListPrefix + name, Value: g.Lists[name]})
	}
	return settings
}
