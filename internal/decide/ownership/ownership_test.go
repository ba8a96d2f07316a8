package ownership

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func ownedBy(fields string) string { return "ownerReferences: [{" + fields + "}]," }

func TestStandingOfAService(t *testing.T) {
	const (
		aListener = "apiVersion: listeners.stackable.tech/v1alpha1, kind: Listener, controller: true, "
		marks     = "labels: {app.kubernetes.io/managed-by: " + v1alpha1.ManagedBy + ", app.kubernetes.io/instance: web},"
		ending    = "deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [cloud],"
		conflict  = `NameConflict: Service "web" exists and does not belong`
	)
	l := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, uid: now}")
	for name, row := range map[string]struct {
		metadata string
		want     Standing
		problem  string
		isChild  bool // of any Listener
	}{
		"its own":                    {ownedBy(aListener + "name: web, uid: now"), Own, "", true},
		"a predecessor's":            {ownedBy(aListener + "name: web, uid: earlier"), Inherited, "", true},
		"restored":                   {marks, Stray, "", true},
		"being deleted":              {ownedBy(aListener+"name: web, uid: now") + ending, Foreign, "WaitingForService: finalizers [cloud]", true},
		"restored and being deleted": {marks + ending, Foreign, "WaitingForService: is being deleted", true},
		"another Listener's":         {ownedBy(aListener + "name: other, uid: other"), Foreign, conflict, true},
		"a user's":                   {"labels: {app.kubernetes.io/instance: web}", Foreign, conflict, false},
		"a user's, being deleted":    {ending, Foreign, conflict, false},
		"a copy under another name":  {"labels: {app.kubernetes.io/managed-by: " + v1alpha1.ManagedBy + ", app.kubernetes.io/instance: db}", Foreign, conflict, false},
		"marked, with another owner": {marks + ownedBy("kind: Deployment, name: web"), Foreign, conflict, false},
		"another API's Listener's":   {ownedBy("apiVersion: example.com/v1, kind: Listener, controller: true, name: web, uid: now"), Foreign, conflict, false},
		"a ListenerGroup's":          {ownedBy("apiVersion: listeners.stackable.tech/v1alpha1, kind: ListenerGroup, controller: true, name: web"), Foreign, conflict, false},
	} {
		t.Run(name, func(t *testing.T) {
			service := fixture.Parse[metav1.ObjectMeta](t, "name: web, "+row.metadata)
			standing, problem := JudgeChild(l, "Service", service)
			assert.Equal(t, row.want, standing)
			fixture.AssertProblem(t, row.problem, problem)
			assert.Equal(t, row.want == Own || row.want == Stray, IsChildOf(l, "Service", service))
			assert.Equal(t, row.isChild, IsChild(service))
		})
	}
}

func TestStandingOfAVolumesListener(t *testing.T) {
	const (
		ofPod   = v1alpha1.AnnotationPod + ": db-0,"
		applied = v1alpha1.AnnotationAppliedHash + ": abc,"
		madeFor = v1alpha1.AnnotationMadeFor + ": "
	)
	for name, row := range map[string]struct {
		owners, annotations string
		want                Standing
		isVolumesOwn        bool
	}{
		"owned by the pod":               {ownedBy("kind: Pod, name: db-0, uid: ours"), ofPod, Own, true},
		"owned by the second holder":     {ownedBy("kind: PersistentVolume, uid: our-pv"), "", Own, true},
		"marked as made for it":          {"", madeFor + "web/ours", Own, true},
		"a copy of one with that mark":   {"", madeFor + "original/ours", Foreign, false},
		"restored":                       {"", ofPod + applied, Stray, false},
		"an earlier pod's":               {ownedBy("kind: Pod, name: db-0, uid: earlier"), ofPod + applied, Inherited, true},
		"an earlier claim's":             {ownedBy("kind: PersistentVolumeClaim, uid: earlier"), "", Inherited, false},
		"an earlier volume's":            {ownedBy("kind: PersistentVolume, uid: earlier"), "", Inherited, true},
		"left with only its anchor":      {ownedBy("kind: CSIDriver, name: " + v1alpha1.DriverName), madeFor + "web/earlier", Inherited, true},
		"another driver's":               {ownedBy("kind: CSIDriver, name: disk.example.com"), "", Foreign, false},
		"a user's":                       {"", "", Foreign, false},
		"a user's, that names a pod":     {"", ofPod, Foreign, false},
		"a user's, with a copied hash":   {"", applied, Foreign, false},
		"a user's, that a pod holds":     {ownedBy("kind: Pod, name: operator, uid: other"), "", Inherited, false},
		"written by somebody's operator": {ownedBy("kind: HbaseCluster, uid: other"), "", Foreign, false},
	} {
		t.Run(name, func(t *testing.T) {
			l := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, "+row.owners+" annotations: {"+row.annotations+"}}")
			assert.Equal(t, row.want, JudgeListener(l, "ours", "our-pv", ""), "a holder that does not exist yet has no UID")
			assert.Equal(t, row.isVolumesOwn, IsVolumesOwn(l))
		})
	}
}

func TestAnchorOfAnyInstallationIsKnown(t *testing.T) {
	assert.Equal(t, types.UID("driver"), Anchor("driver").UID)
	assert.True(t, IsAnchor(Anchor("earlier")))
	assert.False(t, IsAnchor(metav1.OwnerReference{Kind: "StorageClass", Name: v1alpha1.DriverName}))
}

func TestInheritableLeavesOutTheLabelsOfToolsThatPrune(t *testing.T) {
	labels := map[string]string{"app": "db", "argocd.argoproj.io/instance": "db", "applyset.kubernetes.io/part-of": "db", "my.tanka.dev/team": "a"}
	assert.Equal(t, map[string]string{"app": "db", "my.tanka.dev/team": "a"}, Inheritable(labels))
	assert.Len(t, labels, 4, "the labels may be the cache's")
}

func TestOlderFirst(t *testing.T) {
	want := []*metav1.ObjectMeta{
		{CreationTimestamp: metav1.Unix(1, 0), Namespace: "z", Name: "z"},
		{CreationTimestamp: metav1.Unix(2, 0), Namespace: "a", Name: "z"},
		{CreationTimestamp: metav1.Unix(2, 0), Namespace: "b", Name: "a"},
		{CreationTimestamp: metav1.Unix(2, 0), Namespace: "b", Name: "b"},
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortStableFunc(got, OlderFirst)
	assert.Equal(t, want, got)
}
