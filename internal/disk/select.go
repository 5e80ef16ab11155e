package disk

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	blockpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/block"
	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"

	"github.com/talward/talward/internal/snapshot"
)

// Match returns the disks that a CEL selector matches, in Talos's order and by
// Talos's own evaluator. system is the path of the system disk, or "".
func Match(expression string, disks []snapshot.Disk, system string) ([]snapshot.Disk, error) {
	parsed, err := cel.ParseBooleanExpression(expression, celenv.DiskLocator())
	if err != nil {
		return nil, err
	}
	var matches []snapshot.Disk
	for _, d := range disks {
		ok, err := parsed.EvalBool(celenv.DiskLocator(), map[string]any{"system_disk": d.Path == system, "disk": asTalosHasIt(d)})
		if err != nil {
			return nil, err
		}
		if ok {
			matches = append(matches, d)
		}
	}
	return matches, nil
}

// HoldsVolume reports whether a CEL selector of volumes matches one on the disk.
func HoldsVolume(expression string, d snapshot.Disk) (bool, error) {
	matches, err := volumeMatcher(expression)
	if err != nil {
		return false, err
	}
	for _, v := range d.Contents {
		if ok, err := matches(d, v, d); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

// volumeMatcher compiles a selector of volumes. bound is what it sees as the variable disk.
func volumeMatcher(expression string) (func(d snapshot.Disk, v snapshot.Volume, bound snapshot.Disk) (bool, error), error) {
	parsed, err := cel.ParseBooleanExpression(expression, celenv.VolumeLocator())
	return func(d snapshot.Disk, v snapshot.Volume, bound snapshot.Disk) (bool, error) {
		volume := &blockpb.DiscoveredVolumeSpec{
			DevPath: v.Path, Name: v.Signature, Label: v.Label, PartitionLabel: v.PartitionLabel, Size: v.Size,
			Uuid: v.UUID, PartitionUuid: v.PartitionUUID, Type: "disk",
		}
		if v.Path != d.Path {
			volume.Type, volume.ParentDevPath = "partition", d.Path
		}
		return parsed.EvalBool(celenv.VolumeLocator(), map[string]any{"volume": volume, "disk": asTalosHasIt(bound)})
	}, err
}

func asTalosHasIt(d snapshot.Disk) *blockpb.DiskSpec {
	return &blockpb.DiskSpec{
		DevPath: d.Path, Size: d.Size, IoSize: d.IOSize, SectorSize: d.SectorSize,
		Model: d.Model, Serial: d.Serial, Wwid: d.WWID, Uuid: d.UUID, Modalias: d.Modalias,
		BusPath: d.BusPath, Transport: d.Transport, SubSystem: d.SubSystem,
		Rotational: d.Rotational, Readonly: d.ReadOnly, Cdrom: d.CDROM, Symlinks: d.Symlinks, SecondaryDisks: d.Beneath,
	}
}

// ByID returns a disk's path under /dev/disk/by-id, or "". Of several, it takes the
// shortest that has the serial in it, which is the one on the drive's label.
func ByID(d snapshot.Disk) string {
	links := slices.DeleteFunc(slices.Clone(d.Symlinks), func(link string) bool { return !strings.HasPrefix(link, "/dev/disk/by-id/") })
	if len(links) == 0 {
		return ""
	}
	rank := func(link string) int {
		if d.Serial != "" && strings.Contains(link, d.Serial) {
			return 0
		}
		return 1
	}
	return slices.MinFunc(links, func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}

// stableKey returns the field of a selector that tells a disk from the others.
// Talos takes the values as globs, so one with a star in it will not do.
func stableKey(d snapshot.Disk, all []snapshot.Disk) (key, value string) {
	for _, field := range []struct {
		key string
		of  func(snapshot.Disk) string
	}{
		{"serial", func(d snapshot.Disk) string { return d.Serial }},
		{"wwid", func(d snapshot.Disk) string { return d.WWID }},
		{"", ByID},
		{"busPath", func(d snapshot.Disk) string { return d.BusPath }},
	} {
		value := field.of(d)
		shared := slices.ContainsFunc(all, func(other snapshot.Disk) bool { return other.Path != d.Path && field.of(other) == value })
		if strings.TrimSpace(value) != "" && !strings.Contains(value, "*") && !shared {
			return field.key, value
		}
	}
	return "", d.Path
}

// Selector returns a value for install.disk or install.ephemeral, as flow YAML,
// that means this disk and no other of the machine.
func Selector(d snapshot.Disk, all []snapshot.Disk) string {
	key, value := stableKey(d, all)
	if key == "" {
		return strconv.Quote(value)
	}
	return fmt.Sprintf("{%s: %q}", key, value)
}

// Expression is Selector for the documents that take CEL.
func Expression(d snapshot.Disk, all []snapshot.Disk) string {
	switch key, value := stableKey(d, all); {
	case key == "busPath":
		return "disk.bus_path == " + strconv.Quote(value)
	case key != "":
		return fmt.Sprintf("disk.%s == %q", key, value)
	case value != d.Path:
		return strconv.Quote(value) + " in disk.symlinks"
	}
	return "disk.dev_path == " + strconv.Quote(d.Path)
}
