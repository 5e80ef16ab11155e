package machineconfig

import (
	"path"
	"slices"
	"strings"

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

// SpareKeys returns, by the id of each encrypted volume for workloads, the kinds of those of its
// keys that are not salted from the STATE partition.
func (c *Config) SpareKeys() map[string][]string {
	spare := map[string][]string{}
	for _, root := range c.OfKind("UserVolumeConfig", "RawVolumeConfig") {
		id := volumeID(root.Document.ID)
		for _, key := range root.Get("encryption", "keys").Items() {
			kinds := slices.DeleteFunc([]string{"static", "nodeID", "kms", "tpm"}, func(kind string) bool { return !key.Get(kind).Exists() || key.Get("lockToState").Bool() })
			spare[id] = append(spare[id], kinds...)
		}
	}
	return spare
}

// Encryption returns, by Talos's id, the encryption of each volume that the config can give one.
func (c *Config) Encryption() map[string]Value {
	all := map[string]Value{}
	for _, volume := range []string{"STATE", "EPHEMERAL"} {
		all[volume] = c.Get("machine.systemDiskEncryption").Get(strings.ToLower(volume))
	}
	for _, root := range c.OfKind("VolumeConfig", "UserVolumeConfig", "RawVolumeConfig") {
		if id, value := volumeID(root.Document.ID), root.Get("encryption"); value.Exists() || !all[id].Exists() {
			all[id] = value
		}
	}
	return all
}

func volumeID(id ID) string { return volumePrefixes[id.Kind] + id.Name }
