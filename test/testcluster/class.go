package testcluster

import (
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// PatchClass merges fields, in YAML's flow style, into the spec of a class.
func (s *Space) PatchClass(class, fields string) {
	s.T.Helper()
	patch, err := yaml.YAMLToJSON([]byte("spec: {" + fields + "}"))
	require.NoError(s.T, err)
	object := &v1alpha1.ListenerClass{ObjectMeta: metav1.ObjectMeta{Name: class}}
	require.NoError(s.T, s.Client.Patch(s.T.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

// Admit gives a class source ranges.
func (s *Space) Admit(class string, ranges ...string) {
	s.T.Helper()
	s.PatchClass(class, `serviceOverrides: {spec: {loadBalancerSourceRanges: ["`+strings.Join(ranges, `", "`)+`"]}}`)
}
