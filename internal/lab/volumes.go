package lab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	blockconfig "github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

// volumeConfig is a VolumeConfig or a UserVolumeConfig.
type volumeConfig struct {
	Kind         string `yaml:"kind"`
	Name         string `yaml:"name"`
	Type         string `yaml:"volumeType"`
	Provisioning struct {
		DiskSelector struct {
			Match string `yaml:"match"`
		} `yaml:"diskSelector"`
		Grow    *bool                `yaml:"grow"`
		MinSize blockconfig.ByteSize `yaml:"minSize"`
		MaxSize blockconfig.Size     `yaml:"maxSize"`
	} `yaml:"provisioning"`
	Filesystem struct {
		Type string `yaml:"type"`
	} `yaml:"filesystem"`
	Encryption struct {
		Provider string `yaml:"provider"`
	} `yaml:"encryption"`
}

// opensEncrypted says what the config did when this boot first had the volume. Talos looks only then.
func (b *boot) opensEncrypted(id string) bool {
	if _, opened := b.opened[id]; !opened && b.effective.complete() {
		b.opened[id] = b.effective.get("", "machine.systemDiskEncryption."+strings.ToLower(id)) != nil ||
			slices.ContainsFunc(b.effective.volumes, func(c volumeConfig) bool { return c.id() == id && c.Encryption.Provider != "" })
	}
	return b.opened[id]
}

func (c *machineConfig) readVolumes() error {
	for _, document := range c.ofKind("VolumeConfig", "UserVolumeConfig") {
		var v volumeConfig
		if err := document.Decode(&v); err != nil {
			return err
		}
		c.volumes = append(c.volumes, v)
	}
	return nil
}

func (v volumeConfig) isUsers() bool { return v.Kind == "UserVolumeConfig" }

// id is also the label of the volume's partition.
func (v volumeConfig) id() string {
	if v.isUsers() {
		return constants.UserVolumePrefix + v.Name
	}
	return v.Name
}

// maxSize is the most that the volume takes of the room that there is.
func (v volumeConfig) maxSize(room uint64) uint64 {
	limit := v.Provisioning.MaxSize
	size := limit.Value()
	if percent, relative := limit.RelativeValue(); relative {
		size = room * percent / 100
	}
	if limit.IsNegative() {
		return room - min(size, room)
	}
	return min(cmp.Or(size, room), room)
}

// volume is what has become of a volume in this boot.
type volume struct {
	kind block.VolumeType
	// A directory has neither a drive nor a partition, and a whole disk no partition.
	drive     *drive
	partition *partition
	// mount is the folder, below that of the parent volume if there is one.
	mount, parent string
	problem       error
}

// provisionUserVolumes needs no reboot, and holds nothing up. A volume that leaves
// the config stays on its disk.
func (b *boot) provisionUserVolumes() {
	configs := slices.DeleteFunc(slices.Clone(b.effective.volumes), func(c volumeConfig) bool { return !c.isUsers() })
	maps.DeleteFunc(b.volumes, func(id string, v volume) bool {
		return strings.HasPrefix(id, constants.UserVolumePrefix) &&
			(v.problem != nil || !slices.ContainsFunc(configs, func(c volumeConfig) bool { return c.id() == id }))
	})
	slices.SortFunc(configs, smallestFirst)
	for _, config := range configs {
		if _, done := b.volumes[config.id()]; done {
			continue
		}
		delete(b.opened, config.id())
		v := volume{kind: block.VolumeTypeDirectory}
		switch config.Type {
		case "directory":
		case "disk":
			v = b.provisionDisk(config)
		default:
			v = b.provisionPartition(config, 100*humanize.MiByte)
		}
		v.mount, v.parent = config.Name, constants.UserVolumeMountPoint
		b.volumes[config.id()] = v
	}
	b.publishDisks()
}

// smallestFirst is Talos's order, which leaves the most room for the volumes to come.
func smallestFirst(x, y volumeConfig) int {
	if x.grows() != y.grows() && x.grows() {
		return 1
	} else if x.grows() != y.grows() {
		return -1
	}
	limit := func(v volumeConfig) uint64 { return cmp.Or(v.Provisioning.MaxSize.Value(), math.MaxUint64) }
	return cmp.Or(cmp.Compare(limit(x), limit(y)), cmp.Compare(x.Name, y.Name))
}

func (v volumeConfig) grows() bool { return v.Provisioning.Grow != nil && *v.Provisioning.Grow }

func (b *boot) candidates(config volumeConfig) ([]*drive, error) {
	matches, err := b.matchDisks(cmp.Or(config.Provisioning.DiskSelector.Match, "false"))
	if matches = slices.DeleteFunc(matches, func(d *drive) bool { return d.ReadOnly }); err == nil && len(matches) == 0 {
		err = errors.New("no disks matched selector for volume")
	}
	return matches, err
}

// provisionPartition looks for the label on every disk first. The selector and the
// minimum count only if it is not there.
func (b *boot) provisionPartition(config volumeConfig, defaultMin uint64) volume {
	v := volume{kind: block.VolumeTypePartition}
	if v.drive, v.partition = b.find(config.id()); v.partition != nil {
		if p := v.partition; config.grows() {
			p.size = max(p.size, config.maxSize(p.size+v.drive.roomAfter(p.offset+p.size)))
		}
		v.problem = config.format(&v.partition.filesystem)
		return v
	}
	matches, err := b.candidates(config)
	if v.problem = err; err != nil {
		return v
	}
	minSize := cmp.Or(config.Provisioning.MinSize.Value(), defaultMin)
	var small, foreign int
	for _, d := range matches {
		switch {
		case d.signature != "" && d.signature != gpt:
			foreign++
		case d.room() < minSize:
			small++
		default:
			b.overwriteMBR(d)
			v.drive, v.partition = d, d.addPartition(config.id(), "", max(minSize, config.maxSize(d.room())))
			v.problem = config.format(&v.partition.filesystem)
			return v
		}
	}
	v.problem = fmt.Errorf("no disks matched for volume (%d matched selector): "+
		"%d have not enough space, %d have wrong format, 0 have other issues",
		len(matches), small, foreign)
	return v
}

// provisionDisk takes the one disk that matches, with any filesystem of the right type that is on it.
func (b *boot) provisionDisk(config volumeConfig) volume {
	v := volume{kind: block.VolumeTypeDisk}
	matches, err := b.candidates(config)
	if len(matches) > 1 {
		var paths []string
		for _, d := range matches {
			paths = append(paths, "/dev/"+b.deviceName(d))
		}
		err = fmt.Errorf("multiple disks matched locator for disk volume; matched disks: %v", paths)
	}
	if v.problem = err; err == nil {
		b.overwriteMBR(matches[0])
		v.drive, v.problem = matches[0], config.format(&matches[0].filesystem)
	}
	return v
}

// format makes a filesystem only where there is no signature.
func (v volumeConfig) format(on *filesystem) error {
	wanted, name := cmp.Or(v.Filesystem.Type, "xfs"), v.Name
	if v.isUsers() {
		name = ""
	}
	if on.signature == "" {
		*on = newFilesystem(wanted, name)
	}
	if on.signature != wanted {
		return fmt.Errorf("filesystem type mismatch: %s != %s", on.signature, wanted)
	}
	return nil
}
