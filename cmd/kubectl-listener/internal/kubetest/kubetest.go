// Package kubetest holds the objects and the client that the tests of several commands use.
package kubetest

import (
	"context"
	"errors"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// ListsOnly is a client that answers a list call with the list of that type, or an empty one. Any other call panics.
type ListsOnly struct {
	client.Client

	Lists []client.ObjectList
	Err   error
	Calls int
}

// List implements client.Reader.
func (c *ListsOnly) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	c.Calls++
	for _, known := range c.Lists {
		if reflect.TypeOf(known) == reflect.TypeOf(into) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(known.DeepCopyObject()).Elem())
			return nil
		}
	}
	return c.Err
}

// ErrForbidden is what a user without a role is told.
var ErrForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role"))

// ReadyListener returns a Listener of an application in the namespace "data", which has its ports at each of hosts.
func ReadyListener(app, name, pod string, ports map[string]int32, hosts ...string) v1alpha1.Listener {
	l := v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{Namespace: "data", Name: name, Generation: 1}}
	l.Labels = map[string]string{kube.LabelApp: app, kube.LabelInstance: app}
	l.Annotations = map[string]string{v1alpha1.AnnotationPod: pod}
	l.Spec.ClassName, l.Status.Type = "external-unstable", "NodePort"
	for _, host := range hosts {
		l.Status.IngressAddresses = append(l.Status.IngressAddresses, v1alpha1.IngressAddress{Address: host, AddressType: address.TypeOf(host), Ports: ports})
	}
	l.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: 1}}
	return l
}

// NotReady returns the conditions of an object that has a problem.
func NotReady(reason, message string) []metav1.Condition {
	return []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: 1, Reason: reason, Message: message}}
}
