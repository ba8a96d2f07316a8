package diagnosis

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file judges the ListenerGroups that a pod depends on, through a listener volume or through a ConfigMap.

func (c chain) groupLink() *Link {
	l := &Link{Kind: explain.KindGroup, Name: c.groupName}
	switch g := c.group.Object; {
	case c.group.Err != nil:
		return l.unknown(c.group.Err)
	case g == nil:
		return l.problem(group.Read(nil, c.pod.Namespace, c.groupName).Problem)
	case group.LeavesMembersCurrent(group.Readiness(g)): // That is only a warning for a volume.
		return l.ok("%s", describeMembers(g.Status.Members))
	default:
		return judgeGroup(l, g)
	}
}

func judgeGroup(l *Link, g *v1alpha1.ListenerGroup) *Link {
	if problem := group.Readiness(g); problem != nil {
		return l.problem(problem)
	}
	return l.ok("%s", describeMembers(g.Status.Members))
}

func describeMembers(members []v1alpha1.GroupMember) string {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	return "lists " + explain.List(names)
}

// groupsBehindConfigMaps returns the ListenerGroups that write a ConfigMap which a pod uses. It returns none if the user
// may not list them.
func groupsBehindConfigMaps(ctx context.Context, c client.Reader, pod *corev1.Pod) []v1alpha1.ListenerGroup {
	used := configMapsOf(pod)
	if len(used) == 0 {
		return nil
	}
	groups := kube.List[v1alpha1.ListenerGroupList](ctx, c, client.InNamespace(pod.Namespace)).OrEmpty()
	return slices.DeleteFunc(groups.Items, func(g v1alpha1.ListenerGroup) bool { return !slices.Contains(used, group.ConfigMapName(&g)) })
}

func configMapsOf(pod *corev1.Pod) []string {
	var names []string
	for _, v := range pod.Spec.Volumes {
		if v.ConfigMap != nil {
			names = append(names, v.ConfigMap.Name)
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, source := range container.EnvFrom {
			if source.ConfigMapRef != nil {
				names = append(names, source.ConfigMapRef.Name)
			}
		}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.ConfigMapKeyRef != nil {
				names = append(names, variable.ValueFrom.ConfigMapKeyRef.Name)
			}
		}
	}
	return names
}
