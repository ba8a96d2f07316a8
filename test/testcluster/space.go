package testcluster

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Space is a test's own namespace. Its methods end the test when they fail.
type Space struct {
	T      testing.TB
	Name   string
	Client client.WithWatch
	// Patience bounds each wait. It is generous, since it only matters when a test fails.
	Patience time.Duration
	// Pause is the time between two looks during a wait. Looking more often takes the processor from the cluster.
	Pause time.Duration

	user string // whom kubectl acts as, if not the administrator
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// New makes a namespace for a test. It describes the namespace if the test fails, and deletes it in the end.
func New(t testing.TB) *Space {
	t.Helper()
	c, err := Client()
	require.NoError(t, err)
	stem := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("%.20s-", stem)}}
	require.NoError(t, c.Create(t.Context(), namespace))
	s := &Space{T: t, Name: namespace.Name, Client: c, Patience: 90 * time.Second, Pause: 300 * time.Millisecond}
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := s.TryKubectl("get", "pods,pvc,services,listeners,listenergroups,podlisteners,events", "-o", "wide")
			t.Log("\n" + state)
		}
		require.NoError(t, client.IgnoreNotFound(c.Delete(context.Background(), namespace)))
	})
	// A pod is refused until its account exists. Whoever makes it first, it is there afterwards.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "default"}}
	require.NoError(t, client.IgnoreAlreadyExists(c.Create(t.Context(), account)))
	return s
}

// In returns a view of another namespace.
func (s *Space) In(namespace string) *Space {
	other := *s
	other.Name = namespace
	return &other
}

// As returns the view of a user who has one role in the namespace, and no other right.
func (s *Space) As(role string) *Space {
	s.T.Helper()
	other := *s
	other.user = s.Name + "-" + role
	s.Kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+other.user)
	config, err := Config()
	require.NoError(s.T, err)
	config.Impersonate.UserName = other.user
	other.Client, err = client.NewWithWatch(config, client.Options{Scheme: s.Client.Scheme()})
	require.NoError(s.T, err)
	s.Eventually(func(c *assert.CollectT) {
		assert.NoError(c, other.Client.List(s.T.Context(), &v1alpha1.ListenerList{}, client.InNamespace(s.Name)))
	})
	return &other
}

// TryKubectl runs kubectl in the namespace. args must start with the subcommand.
func (s *Space) TryKubectl(args ...string) (string, error) {
	return Run("", "kubectl", append([]string{args[0], "--namespace", s.Name, "--as=" + s.user}, args[1:]...)...)
}

// Kubectl is TryKubectl for a command that must succeed.
func (s *Space) Kubectl(args ...string) string {
	s.T.Helper()
	out, err := s.TryKubectl(args...)
	require.NoError(s.T, err)
	return out
}

// TryApply applies YAML, in which $NAMESPACE stands for the namespace.
func (s *Space) TryApply(manifests string, flags ...string) error {
	_, err := Run(strings.ReplaceAll(manifests, "$NAMESPACE", s.Name), "kubectl", append([]string{"apply", "--server-side", "--namespace", s.Name, "--as=" + s.user, "-f", "-"}, flags...)...)
	return err
}

// Apply is TryApply for YAML that must be accepted.
func (s *Space) Apply(manifests string, flags ...string) {
	s.T.Helper()
	require.NoError(s.T, s.TryApply(manifests, flags...))
}

// Cluster runs hack/cluster.sh.
func (s *Space) Cluster(args ...string) string {
	s.T.Helper()
	out, err := Run("", Path("hack/cluster.sh"), args...)
	require.NoError(s.T, err)
	return out
}

// Create creates objects in the namespace.
func (s *Space) Create(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		object.SetNamespace(s.Name) // The client drops it where the kind has none.
		require.NoError(s.T, s.Client.Create(s.T.Context(), object))
	}
}

// Delete starts the deletion of objects.
func (s *Space) Delete(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		require.NoError(s.T, s.Client.Delete(s.T.Context(), object))
	}
}

// Class makes a ListenerClass with a spec in YAML, and returns its name.
func (s *Space) Class(spec string) string {
	s.T.Helper()
	class := &v1alpha1.ListenerClass{ObjectMeta: metav1.ObjectMeta{GenerateName: s.Name + "-"}}
	require.NoError(s.T, yaml.UnmarshalStrict([]byte(spec), &class.Spec))
	s.Create(class)
	return class.Name
}

// Listener applies a Listener with a spec in YAML's flow style, in which $NAMESPACE stands for the namespace.
func (s *Space) Listener(name, spec string) {
	s.T.Helper()
	s.applySpec(&v1alpha1.Listener{}, "Listener", name, spec)
}

// Group is Listener for a ListenerGroup.
func (s *Space) Group(name, spec string) {
	s.T.Helper()
	s.applySpec(&v1alpha1.ListenerGroup{}, "ListenerGroup", name, spec)
}

func (s *Space) applySpec(object client.Object, kind, name, spec string) {
	s.T.Helper()
	manifest := fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %q}, spec: {%s}}", v1alpha1.GroupVersion, kind, name, spec)
	object.SetNamespace(s.Name)
	object.SetName(name)
	patch := client.RawPatch(types.ApplyPatchType, []byte(strings.ReplaceAll(manifest, "$NAMESPACE", s.Name)))
	require.NoError(s.T, s.Client.Patch(s.T.Context(), object, patch, client.FieldOwner("kubectl"), client.FieldValidation(metav1.FieldValidationStrict)))
}

// Object is a pointer to an API type.
type Object[T any] interface {
	*T
	client.Object
}

// Find reads an object of the namespace, or of the cluster.
func Find[T any, P Object[T]](s *Space, name string) (P, error) {
	object := P(new(T))
	return object, s.Client.Get(s.T.Context(), types.NamespacedName{Namespace: s.Name, Name: name}, object)
}

// Edit changes an object, once it exists.
func Edit[T any, P Object[T]](s *Space, name string, change func(P)) {
	s.T.Helper()
	edit(s, name, change, func(o P) error { return s.Client.Update(s.T.Context(), o) })
}

// EditStatus changes an object's status, as its controller would.
func EditStatus[T any, P Object[T]](s *Space, name string, change func(P)) {
	s.T.Helper()
	edit(s, name, change, func(o P) error { return s.Client.Status().Update(s.T.Context(), o) })
}

func edit[T any, P Object[T]](s *Space, name string, change func(P), write func(P) error) {
	s.T.Helper()
	patient := retry.DefaultRetry
	patient.Steps = 50
	require.NoError(s.T, retry.RetryOnConflict(patient, func() error {
		object := Get[T, P](s, name)
		change(object)
		return write(object)
	}))
}

// SetBalancer gives a Service these addresses, or none. The Service needs a loadBalancerClass, so that
// MetalLB leaves it alone. 198.18.64.128 to .254 carry traffic and are free.
func (s *Space) SetBalancer(service string, ips ...string) {
	s.T.Helper()
	EditStatus(s, service, func(o *corev1.Service) {
		o.Status.LoadBalancer.Ingress = nil
		for _, ip := range ips {
			o.Status.LoadBalancer.Ingress = append(o.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: ip})
		}
	})
}

// ManualBalancer is the spec of a class whose Services wait for SetBalancer.
const ManualBalancer = "{serviceType: LoadBalancer, loadBalancerClass: example.com/manual}"
