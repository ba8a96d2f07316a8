package csi

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/listener-csi/listener-csi/internal/volumefiles"
)

// subPaths are the parts of one volume that its pod's containers have mounted with subPath or subPathExpr.
//
// When such a container starts, kubelet follows the volume's links, and bind-mounts the file or directory that it
// finds at pods/<pod UID>/volume-subpaths/<volume>/<container>/<number>. The container stays with those files
// when the links change, so they must not be removed. kubelet moves the mount when the container restarts.
type subPaths struct {
	mounted []fs.FileInfo
	// unfinished is set if a mount point is empty, as it is while kubelet is about to mount something on it.
	unfinished bool
}

// subPathsOf looks at the mounts of the volume at target, which is pods/<pod UID>/volumes/<plugin>/<volume>/mount.
func subPathsOf(target string) (subPaths, error) {
	volumeDir := filepath.Dir(target)
	dir := filepath.Join(volumeDir, "../../../volume-subpaths", filepath.Base(volumeDir))
	mountPoints, err := fs.Glob(os.DirFS(dir), "*/*")
	if err != nil {
		return subPaths{}, err
	}
	var found subPaths
	for _, name := range mountPoints {
		mountPoint := filepath.Join(dir, name)
		info, err := os.Stat(mountPoint)
		if errors.Is(err, fs.ErrNotExist) {
			continue // kubelet is cleaning up.
		} else if err != nil {
			return subPaths{}, err
		}
		found.mounted = append(found.mounted, info)
		found.unfinished = found.unfinished || isEmpty(mountPoint, info)
	}
	return found, nil
}

func isEmpty(name string, info fs.FileInfo) bool {
	if !info.IsDir() {
		return info.Size() == 0
	}
	dir, err := os.OpenFile(filepath.Clean(name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// unused returns the names that no container has mounted, either whole or in part. names are files and directories in
// the volume at target. One that cannot be searched counts as used.
func (s subPaths) unused(target string, names []string) ([]string, error) {
	if len(s.mounted) == 0 {
		return names, nil
	}
	root, err := os.OpenRoot(target)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var unused []string
	var errs []error
	for _, name := range names {
		if used, err := s.uses(root, name); err != nil {
			errs = append(errs, err)
		} else if !used {
			unused = append(unused, name)
		}
	}
	return unused, errors.Join(errs...)
}

// uses reports whether name, or anything below it, is mounted. It follows no link.
func (s subPaths) uses(root *os.Root, name string) (bool, error) {
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case slices.ContainsFunc(s.mounted, func(mounted fs.FileInfo) bool { return os.SameFile(mounted, info) }):
		return true, nil
	case !info.IsDir() || strings.Count(name, "/") == volumefiles.MaxDepth:
		return false, nil
	}
	for child, err := range volumefiles.Entries(root, name) {
		if err != nil {
			return false, err
		}
		if used, err := s.uses(root, path.Join(name, child.Name())); used || err != nil {
			return used, err
		}
	}
	return false, nil
}
