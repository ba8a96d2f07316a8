package check

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds what would keep a trial from starting, before anything is made.

var ordinalVariable = regexp.MustCompile(`(?i)\{\s*ordinal\s*\}`)

// checkRights returns an error if the user cannot create a Job in the namespace. No class is at fault then.
func (t *trial) checkRights(ctx context.Context) error {
	if err := t.Create(ctx, t.job.DeepCopy(), client.DryRunAll); apierrors.IsNotFound(err) || lacksRightToCreate(err) {
		return fmt.Errorf("%w; give -n a namespace in which you may create Jobs", err)
	}
	return nil
}

// lacksRightToCreate tells a refusal by RBAC from one by a quota or a policy, which has the same status.
func lacksRightToCreate(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource")
}

// obstacle returns the result of a class whose pod must not or cannot be started, or nil.
func (t *trial) obstacle(ctx context.Context) *result {
	if port := t.port().Name; len(validation.IsValidPortName(port)) > 0 {
		return t.failed(reasonPodRefused, fmt.Sprintf("it expects the port %q, and a container's port cannot have that name", port),
			"try it with a Listener that has this port, and a pod that joins it").as(stateSkipped)
	}
	if rival := t.rivalForOrdinal(ctx); rival != "" {
		return t.failed(reasonInUse, fmt.Sprintf("it uses {ordinal}, so the check's pod could get the same name as Listener %s", rival),
			"give -n another namespace, or probe the running pods with `kubectl listener endpoints --probe`").as(stateSkipped)
	}
	return t.checkAdmission(ctx)
}

// rivalForOrdinal names a Listener that the trial's pod, whose ordinal is 0, could take traffic from.
func (t *trial) rivalForOrdinal(ctx context.Context) string {
	spec, err := json.Marshal(t.class.Spec)
	if err != nil || !ordinalVariable.Match(spec) {
		return ""
	}
	listeners := kube.List[v1alpha1.ListenerList](ctx, t, client.InNamespace(t.Namespace)).OrEmpty()
	if !strings.Contains(string(spec), "{namespace}") { // All namespaces share the class's names.
		if all := kube.List[v1alpha1.ListenerList](ctx, t).Object; all != nil {
			listeners = all
		}
	}
	i := slices.IndexFunc(listeners.Items, func(l v1alpha1.Listener) bool { return exposure.ClassName(&l) == t.class.Name })
	if i < 0 {
		return ""
	}
	return client.ObjectKeyFromObject(&listeners.Items[i]).String()
}

// checkAdmission asks whether the API server would admit the Job's pod. A Job would tell that only in an Event, which
// is how a user who may not create pods learns it.
func (t *trial) checkAdmission(ctx context.Context) *result {
	template := t.job.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = t.Namespace, t.job.Name
	switch err := t.Create(ctx, pod, client.DryRunAll); {
	case err == nil || lacksRightToCreate(err):
		return nil
	case t.way.Trial.HostPort && strings.Contains(err.Error(), "violates PodSecurity"):
		return t.failed(reasonPodRefused, fmt.Sprintf("its pods need a host port, which the Pod Security level of namespace %q forbids", t.Namespace),
			"to check this class, give -n a namespace of the level privileged").as(stateSkipped)
	default:
		return t.refused(err.Error())
	}
}
