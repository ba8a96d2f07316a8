package csi

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/volumefiles"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// mountedVolumes returns the listener volumes in kubelet's own records, whether an earlier run of this plugin or
// Stackable's plugin published them. So the plugin needs no state file. If a volume is missed here, the plugin learns
// of it within 90 s, when kubelet repeats its publish call.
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
		target := filepath.Join(podsDir, path.Dir(name), "mount")
		volumes = append(volumes, volume{target: target, handle: record.VolumeHandle, pod: types.UID(pod), namespace: volumefiles.Namespace(target)})
	}
	return volumes
}
