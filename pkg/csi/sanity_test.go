package csi

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubernetes-csi/csi-test/v5/pkg/sanity"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// notApplicable lists the specs of csi-sanity that do not run, by a part of their names, with the reason.
var notApplicable = map[string]string{
	"Controller Server":                        "there is no Controller service: our controller makes PersistentVolumes itself",
	"GroupController VolumeGroupSnapshots":     "there is no GroupController service",
	"Node Service should work":                 "needs CreateVolume; see TestPublishWaitsForItsOwnAddress",
	"Node Service should be idempotent":        "needs CreateVolume; see TestRepublishChangesNothing",
	"should remove target path":                "needs CreateVolume; see TestUnpublishValidation",
	"with single node multi writer capability": "not advertised: each pod has a directory of its own",
	"NodeStageVolume":                          "not advertised: there is no device to stage",
	"NodeUnstageVolume":                        "not advertised: there is no device to stage",
	"NodeExpandVolume":                         "not advertised: a volume has no size",
	"NodeGetVolumeStats":                       "not advertised: a volume has no size",
	"NodeGetVolumeHealth":                      "not advertised: health is the Ready condition of PodListeners",
	"NodeGetStorageHealth":                     "not advertised: there is no storage",
}

// Ginkgo runs once in a process, so repeat this package's tests with -skip Sanity.
func TestSanity(t *testing.T) {
	k := newKubelet(t).start()
	require.NoError(t, os.Mkdir(k.path("pods"), 0o755))
	config := sanity.NewTestConfig()
	config.Address, config.TargetPath, config.StagingPath = "unix://"+k.path(csiSocket), k.path("pods/target"), k.path("pods/staging")
	defer sanity.GinkgoTest(&config).Finalize()

	suite, reporter := ginkgo.GinkgoConfiguration()
	suite.SkipStrings, reporter.NoColor = slices.Collect(maps.Keys(notApplicable)), true
	passed := 0
	ginkgo.ReportAfterEach(func(report ginkgo.SpecReport) {
		// A spec can also skip itself, and must not do so unnoticed.
		if !slices.ContainsFunc(suite.SkipStrings, func(part string) bool { return strings.Contains(report.FullText(), part) }) &&
			assert.Equal(t, types.SpecStatePassed, report.State, report.FullText()) {
			passed++
		}
	})
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "csi-sanity", suite, reporter)
	assert.Equal(t, 10, passed, "three specs of the Identity service and seven of the Node service apply")
}
