package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	blockpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/block"
	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/snapshot"
)

// InstallDisk returns the disk that Talos would be on, and refuses unless that
// is certain and loses nothing. Talos takes the first of several matches, and
// overwrites whatever is there.
func InstallDisk(config *machineconfig.Config, m snapshot.Machine) (snapshot.Disk, finding.List) {
	value, expression, err := config.InstallDisk()
	var matches []snapshot.Disk
	if err == nil && value.Exists() {
		matches, err = match(expression, m.Disks)
	}
	report := func(f finding.Finding) finding.List { return finding.List{f.On(m.Name).At(value.Source())} }
	if err != nil {
		return snapshot.Disk{}, report(finding.InstallDisk.Errorf("the install disk cannot be matched: %v", err))
	}

	if i := slices.IndexFunc(m.Disks, func(d snapshot.Disk) bool { return d.Path == m.SystemDisk }); i >= 0 {
		system := m.Disks[i]
		if value.Exists() && !slices.ContainsFunc(matches, func(d snapshot.Disk) bool { return d.Path == system.Path }) {
			return system, report(finding.NoEffect.Warnf("Talos is already on %s and stays there, though install.disk does not match it", Describe(system)).
				Fixf("to move it, wipe that disk and boot the installation media"))
		}
		return system, nil
	}
	if len(matches) != 1 {
		problem := "matches no disk"
		if len(matches) > 1 {
			problem = fmt.Sprintf("matches %d disks, and Talos would overwrite the first", len(matches))
		}
		return snapshot.Disk{}, report(finding.InstallDisk.Errorf("install.disk %s. The machine has:%s", problem, listDisks(m.Disks)).
			Fixf("%s", suggestDisk(m)))
	}
	if content := foreignContent(matches[0]); content != "" {
		return matches[0], report(finding.DiskNotEmpty.Errorf("installing would destroy %s on %s", content, Describe(matches[0])).Fixf("%s", suggestDisk(m)))
	}
	return matches[0], nil
}

func match(expression string, disks []snapshot.Disk) ([]snapshot.Disk, error) {
	parsed, err := cel.ParseBooleanExpression(expression, celenv.DiskLocator())
	if err != nil {
		return nil, err
	}
	var matches []snapshot.Disk
	for _, d := range disks {
		ok, err := parsed.EvalBool(celenv.DiskLocator(), map[string]any{"system_disk": false, "disk": &blockpb.DiskSpec{
			DevPath: d.Path, Size: d.Size, Model: d.Model, Serial: d.Serial, Wwid: d.WWID, Uuid: d.UUID, Modalias: d.Modalias,
			BusPath: d.BusPath, Transport: d.Transport, Rotational: d.Rotational, Readonly: d.ReadOnly, Cdrom: d.CDROM, Symlinks: d.Symlinks,
		}})
		if err != nil {
			return nil, err
		}
		if ok {
			matches = append(matches, d)
		}
	}
	return matches, nil
}

var talosPartitions = []string{"EFI", "BIOS", "BOOT", "META", "STATE", "EPHEMERAL", "IMAGECACHE"}

// foreignContent names what is on a disk, other than a Talos install.
func foreignContent(disk snapshot.Disk) string {
	var found []string
	for _, volume := range disk.Contents {
		if volume.Path == disk.Path && (volume.Signature == "" || volume.Signature == "gpt") ||
			disk.HasPartition("META") && slices.Contains(talosPartitions, volume.PartitionLabel) {
			continue
		}
		found = append(found, fmt.Sprintf("%s (%s)", cmp.Or(volume.Signature, "a partition"), volume.Path))
	}
	return strings.Join(found, ", ")
}

// Describe names a disk so that a person can find it.
func Describe(d snapshot.Disk) string {
	return fmt.Sprintf("%s (%s, %s, serial %s)", d.Path, humanize.Bytes(d.Size), cmp.Or(d.Model, "no model"), cmp.Or(d.Serial, "none"))
}

func usable(d snapshot.Disk) bool { return d.Transport != "" && !d.ReadOnly && !d.CDROM }

func listDisks(disks []snapshot.Disk) string {
	var list strings.Builder
	for _, disk := range disks {
		if usable(disk) {
			fmt.Fprintf(&list, "\n%s, holding %s", Describe(disk), cmp.Or(foreignContent(disk), "no foreign data"))
		}
	}
	return cmp.Or(list.String(), " no writable disk")
}

// suggestDisk offers the smallest disk that holds nothing.
func suggestDisk(m snapshot.Machine) string {
	free := slices.DeleteFunc(slices.Clone(m.Disks), func(d snapshot.Disk) bool {
		return !usable(d) || d.Transport == "usb" || foreignContent(d) != ""
	})
	if len(free) == 0 {
		return "no disk is free: save the data, then wipe one with talosctl wipe disk --insecure -n " + m.Address
	}
	disk := slices.MinFunc(free, func(a, b snapshot.Disk) int { return cmp.Compare(a.Size, b.Size) })
	selector := disk.Path
	if disk.Serial != "" {
		selector = fmt.Sprintf("{serial: %q}", disk.Serial)
	}
	return fmt.Sprintf("name one disk on node %s; the smallest free one is install: {disk: %s}", m.Name, selector)
}
