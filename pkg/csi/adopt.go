package csi

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// mountedVolumes returns the listener volumes that kubelet has on record, published by an earlier plugin or by
// Stackable's. So we keep no state of our own. Whatever this misses, kubelet's next republish brings, in 90 s or less.
func mountedVolumes(podsDir string) []volume {
	pods := os.DirFS(podsDir)
	records, _ := fs.Glob(pods, "*/volumes/kubernetes.io~csi/*/vol_data.json") // Only a bad pattern fails.
	var volumes []volume
	for _, name := range records {
		var record struct {
			DriverName   string `json:"driverName"`
			VolumeHandle string `json:"volumeHandle"`
		}
		text, err := fs.ReadFile(pods, name)
		if err != nil || json.Unmarshal(text, &record) != nil || record.DriverName != v1alpha1.DriverName {
			continue
		}
		pod, _, _ := strings.Cut(name, "/")
		volumes = append(volumes, volume{target: filepath.Join(podsDir, path.Dir(name), "mount"), handle: record.VolumeHandle, pod: types.UID(pod)})
	}
	return volumes
}
