//go:build cluster

package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const foreignVolume = `---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE-data},
 spec: {storageClassName: other, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}`

func TestUninstallForGoodLeavesNothingThatIsBilled(t *testing.T) {
	for _, tool := range []string{"Helm", "kubectl"} {
		t.Run(tool, func(t *testing.T) {
			s, docs := uninstalled(t), testcluster.NewManual(t)
			docs.Install(tool)
			if tool == "kubectl" {
				docs.Follow("install.md", "Injection")
			}
			s.AwaitInjection(true)
			s.Apply(foreignVolume)
			s.Listener("written-by-hand", "className: external-stable, "+httpPort)
			s.Create(
				testcluster.Persistent("db", 4, "listener-class=external-stable", "tls=true"),
				testcluster.Server("missed", testcluster.Ephemeral("listener-class=external-stable")),
			)
			for _, pod := range []string{"db-0", "db-1", "db-2", "db-3", "missed"} {
				s.AwaitPod(pod)
			}
			inherited := testcluster.Get[corev1.PersistentVolumeClaim](s, "listener-db-3").Spec.VolumeName
			testcluster.Edit(s, inherited, func(pv *corev1.PersistentVolume) { // as if Stackable had made it
				pv.Finalizers = append(pv.Finalizers, "external-provisioner.volume.kubernetes.io/finalizer")
				pv.Labels = nil
			})

			s.Kubectl("delete", "statefulset", "db", "--cascade=foreground")
			s.Kubectl("delete", "pvc", "listener-db-0")
			docs.Follow("install.md", tool)
			assert.Empty(t, s.Kubectl("get", "csidrivers,storageclasses,mutatingadmissionpolicies,mutatingadmissionpolicybindings", "-o", "name"))
			s.Kubectl("delete", "pvc", "listener-db-1")
			// A Service can be without its Listener, for example after a restore from backup.
			testcluster.Edit(s, "listener-db-2", func(service *corev1.Service) { service.OwnerReferences = nil })

			docs.Follow("install.md", "For good")
			assert.Empty(t, s.Kubectl("get", "services", "-o", "name"))
			assert.NotContains(t, s.Kubectl("get", "secrets,configmaps", "--all-namespaces"), v1alpha1.CAName)
			assert.NotContains(t, s.Kubectl("get", "crd", "-o", "name"), v1alpha1.GroupName)

			s.Kubectl("delete", "pvc", "listener-db-2", "listener-db-3")
			s.Kubectl("delete", "pod", "missed", "--force")
			s.Eventually(func(c *assert.CollectT) {
				var volumes corev1.PersistentVolumeList
				require.NoError(c, s.Client.List(t.Context(), &volumes))
				for _, pv := range volumes.Items {
					if claim := pv.Spec.ClaimRef; claim != nil {
						assert.NotEqual(c, s.Name, claim.Namespace, "the volume of claim %s is left", claim.Name)
					}
				}
			})
			assert.Nil(t, testcluster.Get[corev1.PersistentVolume](s, s.Name+"-data").DeletionTimestamp)
		})
	}
}

func TestEitherToolInstallsAfterTheOther(t *testing.T) {
	s, docs := uninstalled(t), testcluster.NewManual(t)
	s.DeleteCRDs() // Helm must not find its own marks on them.
	docs.Install("kubectl")
	s.Create(testcluster.Server("web", testcluster.Ephemeral("listener-class=external-unstable", "tls=true")))
	stopAsking, roots := s.KeepAsking("web"), s.Roots()

	const crd, description = "listeners.listeners.stackable.tech", "jsonpath={.spec.versions[0].schema.openAPIV3Schema.description}"
	current := s.Kubectl("get", "crd", crd, "-o", description)
	for _, change := range []struct{ from, fieldManager, to string }{{"kubectl", "kubectl", "Helm"}, {"Helm", "helm", "kubectl"}} {
		docs.Follow("install.md", change.from)
		// The CRDs that stay may be those of an earlier release, which the next tool has to overwrite.
		s.Kubectl("patch", "crd", crd, "--field-manager", change.fieldManager, "--type=json", "--patch",
			`[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": "An earlier release."}]`)
		docs.Install(change.to)
		assert.Equal(t, current, s.Kubectl("get", "crd", crd, "-o", description))
	}

	stopAsking()
	s.Create(testcluster.Server("new", testcluster.Inline("listener-class=external-unstable", "tls=true")))
	s.Reach("new")
	assert.Equal(t, roots, s.Exec("new", "cat /listener/tls/ca.crt"), "the CA has outlasted both uninstalls")
	s.Kubectl("delete", "pods", "--all")
	docs.Follow("install.md", "kubectl")
}
