package machineconfig

import (
	"path"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/constants"
)

// Mounts returns the folders at which the config mounts a filesystem for workloads.
func (c *Config) Mounts() (folders []string) {
	for _, root := range c.OfKind("UserVolumeConfig", "ExistingVolumeConfig", "ExternalVolumeConfig") {
		if root.Get("volumeType").Text() != "directory" {
			folders = append(folders, path.Join(constants.UserVolumeMountPoint, root.Document.ID.Name))
		}
	}
	for _, disk := range c.Get("machine.disks").Items() {
		for _, partition := range disk.Get("partitions").Items() {
			folders = append(folders, path.Clean(partition.Get("mountpoint").Text()))
		}
	}
	return folders
}

// LockedToState returns the ids of the workloads' volumes of which every key is salted from the STATE partition.
func (c *Config) LockedToState() (ids []string) {
	for _, root := range c.OfKind("UserVolumeConfig", "RawVolumeConfig") {
		keys := root.Get("encryption", "keys").Items()
		if len(keys) > 0 && !slices.ContainsFunc(keys, func(key Value) bool { return !key.Get("lockToState").Bool() }) {
			ids = append(ids, volumePrefixes[root.Document.ID.Kind]+root.Document.ID.Name)
		}
	}
	return ids
}
