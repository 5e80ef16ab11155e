package disk

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	celgo "github.com/google/cel-go/cel"
	blockpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/block"
	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"

	"github.com/talward/talward/internal/model/facts"
)

// firmware is a field of Talos 1.14 that the library's disk lacks. CEL takes a dotted name for a variable before it looks for a field.
const firmware = "disk.firmware_version"

var diskLocator, volumeLocator = withFirmware(celenv.DiskLocator), withFirmware(celenv.VolumeLocator)

func withFirmware(locator func() *celgo.Env) func() *celgo.Env {
	return sync.OnceValue(func() *celgo.Env {
		env, err := locator().Extend(celgo.Variable(firmware, celgo.StringType))
		if err != nil {
			panic(err)
		}
		return env
	})
}

// Match returns the disks that a CEL selector matches, in Talos's order and by
// Talos's own evaluator. system is the path of the system disk, or "".
func Match(expression string, disks []facts.Disk, system string) ([]facts.Disk, error) {
	parsed, err := cel.ParseBooleanExpression(expression, diskLocator())
	if err != nil {
		return nil, err
	}
	var matches []facts.Disk
	for _, d := range disks {
		ok, err := parsed.EvalBool(diskLocator(), map[string]any{"system_disk": d.Path == system, "disk": asTalosHasIt(d), firmware: d.Firmware})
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
func HoldsVolume(expression string, d facts.Disk) (bool, error) {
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
func volumeMatcher(expression string) (func(d facts.Disk, v facts.Volume, bound facts.Disk) (bool, error), error) {
	parsed, err := cel.ParseBooleanExpression(expression, volumeLocator())
	return func(d facts.Disk, v facts.Volume, bound facts.Disk) (bool, error) {
		volume := &blockpb.DiscoveredVolumeSpec{
			DevPath: v.Path, Name: v.Signature, Label: v.Label, PartitionLabel: v.PartitionLabel, Size: v.Size,
			Uuid: v.UUID, PartitionUuid: v.PartitionUUID, Type: "disk", PrettySize: humanize.Bytes(v.Size),
		}
		if v.Path != d.Path {
			volume.Type, volume.ParentDevPath = "partition", d.Path
		}
		return parsed.EvalBool(volumeLocator(), map[string]any{"volume": volume, "disk": asTalosHasIt(bound), firmware: bound.Firmware})
	}, err
}

func asTalosHasIt(d facts.Disk) *blockpb.DiskSpec {
	return &blockpb.DiskSpec{
		DevPath: d.Path, Size: d.Size, PrettySize: humanize.Bytes(d.Size), IoSize: d.IOSize, SectorSize: d.SectorSize,
		Model: d.Model, Serial: d.Serial, Wwid: d.WWID, Uuid: d.UUID, Modalias: d.Modalias,
		BusPath: d.BusPath, Transport: d.Transport, SubSystem: d.SubSystem,
		Rotational: d.Rotational, Readonly: d.ReadOnly, Cdrom: d.CDROM, Symlinks: d.Symlinks, SecondaryDisks: d.Beneath,
	}
}

// ByID returns a disk's path under /dev/disk/by-id, or "". Of several, it takes the
// shortest that has the serial in it, which is the one on the drive's label.
func ByID(d facts.Disk) string {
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
func stableKey(d facts.Disk, all []facts.Disk) (key, value string) {
	for _, field := range []struct {
		key string
		of  func(facts.Disk) string
	}{
		{"serial", func(d facts.Disk) string { return d.Serial }},
		{"wwid", func(d facts.Disk) string { return d.WWID }},
		{"", ByID},
		{"busPath", func(d facts.Disk) string { return d.BusPath }},
	} {
		value := field.of(d)
		shared := slices.ContainsFunc(all, func(other facts.Disk) bool { return other.Path != d.Path && field.of(other) == value })
		if strings.TrimSpace(value) != "" && !strings.Contains(value, "*") && !shared {
			return field.key, value
		}
	}
	return "", d.Path
}

// Selector returns a value for install.disk or install.ephemeral, as flow YAML,
// that means this disk and no other of the machine.
func Selector(d facts.Disk, all []facts.Disk) string {
	key, value := stableKey(d, all)
	if key == "" {
		return strconv.Quote(value)
	}
	return fmt.Sprintf("{%s: %q}", key, value)
}

// Expression is Selector for the documents that take CEL.
func Expression(d facts.Disk, all []facts.Disk) string {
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
