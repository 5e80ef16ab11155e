package gate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// leastMembers is how many Talos waits for before it makes an array.
const leastMembers = 2

// array is a RAIDArrayConfig that the machine does not have yet.
type array struct {
	document machineconfig.Value
	selector machineconfig.Value
	members  []disk.Member
	// device is the disk that Talos would show once it has made the array.
	device facts.Disk
}

// newArrays leaves out one whose selector does not compile, which check reports.
func newArrays(config *machineconfig.Config, m facts.Machine) (arrays []array) {
	documents := config.OfKind("RAIDArrayConfig")
	slices.SortFunc(documents, func(a, b machineconfig.Value) int { return cmp.Compare(a.Get("name").Text(), b.Get("name").Text()) })
	disks := slices.Clone(m.Disks)
	for _, document := range documents {
		a := array{document: document, selector: document.Get("provisioning", "volumeSelector", "match")}
		link := disk.ArrayLink(document.Get("name").Text())
		members, err := disk.Members(a.selector.Text(), m.Disks, m.SystemDisk)
		if _, exists := disk.At(m.Disks, link); exists || err != nil {
			continue
		}
		a.members, a.device = members, facts.Disk{Path: freeDevice(disks), Symlinks: []string{link}}
		for _, member := range members {
			a.device.Size = min(cmp.Or(a.device.Size, member.Volume.Size), member.Volume.Size)
			a.device.Beneath = append(a.device.Beneath, path.Base(member.Disk.Path))
		}
		arrays, disks = append(arrays, a), append(disks, a.device)
	}
	return arrays
}

func freeDevice(disks []facts.Disk) string {
	for i := 0; ; i++ {
		if _, taken := disk.At(disks, fmt.Sprint("/dev/md", i)); !taken {
			return fmt.Sprint("/dev/md", i)
		}
	}
}

func (a array) takes(d facts.Disk) bool {
	return slices.ContainsFunc(a.members, func(member disk.Member) bool { return member.Disk.Path == d.Path })
}

// described is the device under its members' names, so that a plan shows them and notices if they change.
func (a array) described() facts.Disk {
	var paths, serials []string
	for _, member := range a.members {
		paths = append(paths, member.Volume.Path)
		serials = append(serials, cmp.Or(member.Disk.Serial, member.Disk.WWID, member.Disk.BusPath, member.Disk.Path))
	}
	slices.Sort(serials)
	d := a.device
	d.Model, d.Serial = "a new RAID 1 of "+strings.Join(paths, " and "), strings.Join(serials, "+")
	return d
}

func (a array) selectorFix() string {
	return fmt.Sprintf("to install on the array, set install: {disk: %q}", a.device.Symlinks[0])
}

// bootArray returns the new array that the install disk's selector means, where that means no disk.
func bootArray(config *machineconfig.Config, m facts.Machine) (array, bool) {
	_, expression, _ := config.InstallDisk()
	arrays := newArrays(config, m)
	if len(arrays) == 0 {
		return array{}, false
	}
	disks := slices.Clone(m.Disks)
	for _, a := range arrays {
		disks = append(disks, a.device)
	}
	matches, _ := disk.Match(expression, disks, "")
	i := slices.IndexFunc(arrays, func(a array) bool { return len(matches) == 1 && matches[0].Path == a.device.Path })
	if i < 0 {
		return array{}, false
	}
	return arrays[i], true
}

// bootable refuses an array that Talos would never install on, or that the firmware could not boot.
func (a array) bootable(config *machineconfig.Config, m facts.Machine) finding.List {
	value, _, _ := config.InstallDisk()
	name, metadata := a.document.Field(), a.document.Get("metadata")
	var f finding.Finding
	switch {
	case value.Document.ID == machineconfig.Legacy:
		f = finding.InstallDisk.Errorf("install.disk means %s, and with machine.install Talos does not wait for an array to be made", name).
			At(value.Source()).
			Fixf("install through an UnattendedInstallConfig, as talos.contract: v1.14 does")
	case metadata.Exists() && metadata.Text() != "1.0":
		f = finding.InstallDisk.Errorf("install.disk means %s, whose metadata %s hides the partition table from the firmware, "+
			"so the node would not boot", name, metadata.Text()).
			At(metadata.Source()).Fixf(`set metadata: "1.0"`)
	case len(a.members) < leastMembers:
		f = finding.InstallDisk.Errorf("install.disk means %s, which needs %d members and would get %d, so Talos would wait for ever. "+
			"It takes no disk that has partitions. The machine has:%s",
			name, leastMembers, len(a.members), disk.List(m.Disks)).At(a.selector.Source()).
			Fixf("select %d disks; to free one, save its data and run %s", leastMembers, wipeCommand(m, "NAME"))
	case isBareName(value):
		f = finding.BareDeviceName.Warnf("install.disk goes by a kernel name, which %s may not have after a boot", name).
			At(value.Source()).Fixf("%s", a.selectorFix())
	default:
		return nil
	}
	return finding.List{f.On(m.Name)}
}

// arrayLosses refuses new arrays over what is on their members. Talos makes one without a look.
func arrayLosses(config *machineconfig.Config, m facts.Machine, system facts.Disk) (findings finding.List) {
	for _, a := range newArrays(config, m) {
		if len(a.members) < leastMembers {
			continue
		}
		for _, member := range a.members {
			var f finding.Finding
			switch d := member.Disk; {
			case disk.InArray(d, m.Disks):
				continue
			// Until the install is done there is no system disk for Talos to pass over.
			case d.Path == system.Path:
				f = finding.InstallDisk.Errorf("%s would take %s, which is the install disk", a.document.Field(), disk.Describe(d)).
					Fixf("leave that disk out of the selector; or, %s", a.selectorFix())
			case disk.IsBootMedia(d) || d.CDROM || d.ReadOnly:
				f = finding.InstallDisk.Errorf("%s would take %s, which is the installation media or cannot be written",
					a.document.Field(), disk.Describe(d)).
					Fixf("leave that disk out of the selector")
			case member.Holds() != "":
				f = finding.DiskNotEmpty.Errorf("making %s would destroy %s on %s", a.document.Field(), member.Holds(), disk.Describe(d)).
					Fixf("leave that disk out of the selector, or save its data and run %s", wipeCommand(m, member.Volume.Path))
			default:
				continue
			}
			findings.Add(f.At(a.selector.Source()))
		}
	}
	return findings
}

// withBootArray returns the machine as its volumes will find it: with the array in place of its members.
func withBootArray(config *machineconfig.Config, m facts.Machine) facts.Machine {
	if a, found := bootArray(config, m); found && m.SystemDisk == "" {
		m.Disks = append(slices.DeleteFunc(slices.Clone(m.Disks), a.takes), a.device)
	}
	return m
}
