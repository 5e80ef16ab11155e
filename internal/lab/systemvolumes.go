package lab

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

const (
	imagesPath  = "/var/lib/containerd"
	kubeletPath = "/var/lib/kubelet"
	logPath     = "/var/log"
)

// separable are the folders that can be partitions from 1.14, by their ids there.
var separable = map[string]string{"ETCD": constants.EtcdDataPath, "CRI": imagesPath, "KUBELET": kubeletPath, "LOG": logPath}

// standardFolders are the directory volumes that every configured machine has, parents first.
var standardFolders = []string{
	logPath, "/var/log/audit", "/var/log/audit/kube", "/var/log/containers", "/var/log/pods",
	"/var/lib", constants.EtcdDataPath, imagesPath, kubeletPath, "/var/lib/cni", constants.UserVolumeMountPoint,
	"/var/lib/kubelet/seccomp", constants.SeccompProfilesDirectory,
}

// folderID is the id of the volume at a standard folder. Most are named by their paths.
func (r release) folderID(folder string) string {
	for id, at := range separable {
		if at == folder && (r.separateVolumes || id == "ETCD") {
			return id
		}
	}
	if folder == constants.EphemeralMountPoint {
		return "EPHEMERAL"
	}
	return folder
}

func (v volumeConfig) wantsPartition() bool {
	rules := v.Provisioning
	return rules.DiskSelector.Match != "" || rules.Grow != nil || !rules.MinSize.IsZero() || !rules.MaxSize.IsZero()
}

// systemPartitions returns EPHEMERAL and the volumes that the config takes out of it, in the order of provisioning.
func (b *boot) systemPartitions() []volumeConfig {
	configs := []volumeConfig{{Name: "EPHEMERAL"}}
	for _, config := range b.effective.volumes {
		if config.id() == "EPHEMERAL" {
			configs[0] = config
		} else if b.release.separateVolumes && separable[config.id()] != "" && config.wantsPartition() {
			configs = append(configs, config)
		}
	}
	configs[0].Provisioning.Grow = cmp.Or(configs[0].Provisioning.Grow, new(true))
	slices.SortFunc(configs, smallestFirst)
	return configs
}

// mountEphemeral returns why the boot cannot go on, if a part of /var is neither found nor made.
func (b *boot) mountEphemeral() (obstacle string) {
	for _, config := range b.systemPartitions() {
		config.Provisioning.DiskSelector.Match = cmp.Or(config.Provisioning.DiskSelector.Match, "system_disk")
		v := b.provisionPartition(config, 2*humanize.GiByte)
		v.mount = constants.EphemeralMountPoint
		if folder := separable[config.Name]; folder != "" {
			v.mount, v.parent = path.Base(folder), b.release.folderID(path.Dir(folder))
		}
		if b.volumes[config.Name] = v; v.problem != nil {
			obstacle = cmp.Or(obstacle, config.Name+": "+v.problem.Error())
		}
	}
	if obstacle != "" {
		b.publishDisks()
		return obstacle
	}
	b.record.EphemeralOn = b.label(b.volumes["EPHEMERAL"].drive)
	b.etcdDir = b.etcdDirOn(b.holder(constants.EtcdDataPath))
	b.provisionUserVolumes()
	return ""
}

// allVolumes adds the two that Talos looks for even without a config, and the folders in EPHEMERAL.
func (b *boot) allVolumes() map[string]volume {
	volumes := maps.Clone(b.volumes)
	for label, mount := range map[string]string{"META": "", "STATE": constants.StateMountPoint} {
		if d, p := b.find(label); p != nil {
			volumes[label] = volume{kind: block.VolumeTypePartition, drive: d, partition: p, mount: mount}
		}
	}
	for _, folder := range standardFolders {
		id := b.release.folderID(folder)
		if _, separate := volumes[id]; !separate && volumes["EPHEMERAL"].partition != nil {
			volumes[id] = volume{kind: block.VolumeTypeDirectory, mount: path.Base(folder), parent: b.release.folderID(path.Dir(folder))}
		}
	}
	return volumes
}

// backingOf returns the nearest volume that has a device, from this one up through its parents.
func backingOf(volumes map[string]volume, id string) string {
	for id != "" && volumes[id].drive == nil {
		id = volumes[id].parent
	}
	return id
}

func mountPath(volumes map[string]volume, id string) string {
	if id == "" {
		return ""
	}
	return path.Join(mountPath(volumes, volumes[id].parent), volumes[id].mount)
}

// mounted returns the volumes that have a filesystem of their own, by their folders.
func (b *boot) mounted() map[string]volume {
	volumes, mounts := b.allVolumes(), map[string]volume{}
	for id, v := range volumes {
		if v.drive != nil && v.problem == nil && v.mount != "" {
			mounts[mountPath(volumes, id)] = v
		}
	}
	return mounts
}

// holder returns the partition that a path is on, or nil.
func (b *boot) holder(name string) *partition {
	mounts := b.mounted()
	for ; strings.HasPrefix(name, "/var"); name = path.Dir(name) {
		if v, found := mounts[name]; found {
			return v.partition
		}
	}
	return nil
}

// checkBacking refuses to turn a folder into a partition, or back, on a machine that has it.
func (b *boot) checkBacking(c *machineConfig) error {
	for _, config := range c.volumes {
		wanted := block.VolumeTypeDirectory
		if config.wantsPartition() {
			wanted = block.VolumeTypePartition
		}
		if v, exists := b.allVolumes()[config.id()]; exists && separable[config.id()] != "" && v.problem == nil && v.kind != wanted {
			return fmt.Errorf("the backing of the %q system volume cannot be changed after creation (current: %s, requested: %s); "+
				"migrating an existing system volume to or from a dedicated partition is not supported", config.Name, v.kind, wanted)
		}
	}
	for id, v := range b.allVolumes() {
		declares := func(config volumeConfig) bool { return config.id() == id }
		if separable[id] != "" && v.problem == nil && v.kind == block.VolumeTypePartition && !slices.ContainsFunc(c.volumes, declares) {
			return fmt.Errorf("the %q system volume is backed by a dedicated partition and its VolumeConfig cannot be removed; "+
				"migrating a system volume off a dedicated partition is not supported", id)
		}
	}
	return nil
}
