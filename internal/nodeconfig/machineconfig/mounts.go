package machineconfig

import (
	"path"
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

// Key is one of a volume's encryption keys.
type Key struct {
	// Kind is static, nodeID, kms or tpm.
	Kind string
	// Locked says that it is salted from the STATE partition.
	Locked bool
}

// VolumeKeys returns the keys of each encrypted volume for workloads, by Talos's id.
func (c *Config) VolumeKeys() map[string][]Key {
	keys := map[string][]Key{}
	for _, root := range c.OfKind("UserVolumeConfig", "RawVolumeConfig") {
		id := volumeID(root.Document.ID)
		for _, key := range root.Get("encryption", "keys").Items() {
			for _, kind := range []string{"static", "nodeID", "kms", "tpm"} {
				if key.Get(kind).Exists() {
					keys[id] = append(keys[id], Key{Kind: kind, Locked: key.Get("lockToState").Bool()})
				}
			}
		}
	}
	return keys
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
