package gate

import (
	"cmp"
	"strings"
	"testing"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

func parse(t *testing.T, install string, documents ...string) *machineconfig.Config {
	t.Helper()
	config, err := machineconfig.Parse([]byte(strings.Join(append([]string{"machine:\n  install:\n    " + install}, documents...), "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func volume(kind, name, rest string) string {
	return "{apiVersion: v1alpha1, kind: " + kind + ", name: " + name + ", " + rest + "}"
}

func selecting(match string) string {
	return "provisioning: {minSize: 10GB, diskSelector: {match: '" + match + "'}}"
}

// drive is an NVMe disk with a partition for each label.
func drive(name, serial string, size uint64, labels ...string) facts.Disk {
	d := facts.Disk{Path: "/dev/" + name, Serial: serial, Size: size, Transport: "nvme"}
	for i, label := range labels {
		if i == 0 {
			d.Contents = append(d.Contents, facts.Volume{Path: d.Path, Signature: "gpt"})
		}
		d.Contents = append(d.Contents, facts.Volume{Path: d.Path + "p" + string(rune('1'+i)), PartitionLabel: label, Size: 1e9})
	}
	return d
}

func TestInstallDisk(t *testing.T) {
	m := facts.Machine{Disks: []facts.Disk{
		{Path: "/dev/loop0", Size: 1e6},
		{
			Path: "/dev/nvme0n1", Size: 2e12, Serial: "ceph", Transport: "nvme",
			Contents: []facts.Volume{{Path: "/dev/nvme0n1", Signature: "bluestore"}},
		},
		{Path: "/dev/sda", Size: 1e11, Serial: "free", Transport: "sata", Symlinks: []string{"/dev/disk/by-id/ata-free"}},
		{Path: "/dev/sdb", Size: 1e12, Serial: "linux", Transport: "sata", Rotational: true, Contents: []facts.Volume{
			{Path: "/dev/sdb", Signature: "gpt"}, {Path: "/dev/sdb1", Signature: "vfat", PartitionLabel: "EFI"},
		}},
		{Path: "/dev/sdc", Size: 3e11, Serial: "stick", Transport: "usb", Contents: []facts.Volume{{Path: "/dev/sdc", Signature: "iso9660"}}},
	}}
	for install, want := range map[string]string{
		`disk: /dev/disk/by-id/ata-free`:                  "/dev/sda ",
		`diskSelector: {size: "< 200GB"}`:                 "/dev/sda ",
		`{disk: /dev/sdb, diskSelector: {serial: "fr*"}}`: "/dev/sda ",
		`disk: /dev/sda`:                                  "/dev/sda bare-device-name",
		`diskSelector: {type: ssd}`:                       " install-disk",
		`disk: /dev/vda`:                                  " install-disk",
		`diskSelector: {serial: stick}`:                   " install-disk",
		`diskSelector: {type: nvme}`:                      "/dev/nvme0n1 disk-not-empty",
		`diskSelector: {type: hdd}`:                       "/dev/sdb disk-not-empty",
	} {
		disk, findings := InstallDisk(parse(t, install), m)
		if disk.Path+" "+codes(findings) != want {
			t.Errorf("%s: got %s %v, want %s", install, disk.Path, findings, want)
		}
		if len(findings) > 0 && !strings.Contains(findings[0].Fix, `{disk: {serial: "free"}}`) {
			t.Errorf("%s: the fix is %q", install, findings[0].Fix)
		}
	}
}

func TestDisksOfABlankMachine(t *testing.T) {
	system, spare := drive("nvme0n1", "system", 1e11), drive("nvme1n1", "spare", 1e12)
	osd := drive("nvme2n1", "osd", 1e12)
	osd.Contents = []facts.Volume{{Path: osd.Path, Signature: "bluestore"}}
	used := drive("nvme0n1", "system", 1e11, "EFI", "META", "STATE", "EPHEMERAL")
	ephemeral := func(match string) string { return volume("VolumeConfig", "EPHEMERAL", selecting(match)) }
	mbr := func(d facts.Disk) facts.Disk {
		d.Contents = []facts.Volume{{Path: d.Path}, {Path: d.Path + "p1", Size: d.Size}}
		return d
	}
	unread := system
	unread.Unread = true
	withMBR := []facts.Disk{system, mbr(spare), drive("nvme2n1", "free", 1e12)}
	for name, c := range map[string]struct {
		disks            []facts.Disk
		installedOn      string
		document, wanted string
	}{
		"own disk for /var":              {document: ephemeral(`disk.serial == "spare"`)},
		"the only one that can take it":  {document: ephemeral(`!system_disk`)},
		"an MBR on the install disk":     {disks: []facts.Disk{mbr(system), spare}, wanted: "disk-not-empty"},
		"an install disk that is unread": {disks: []facts.Disk{unread, spare}, wanted: "disk-not-empty"},
		"an MBR that nothing selects":    {disks: withMBR, document: ephemeral(`disk.serial == "free"`)},
		"/var on an MBR":                 {disks: withMBR, document: ephemeral(`disk.serial == "spare"`), wanted: "disk-not-empty"},
		"/var on an MBR or a blank disk": {disks: withMBR, document: ephemeral(`!system_disk`), wanted: "install-disk"},
		"user volume that may take an MBR": {
			disks: withMBR, document: volume("UserVolumeConfig", "data", selecting(`!system_disk`)), wanted: "disk-not-empty",
		},
		"whole disk that has an MBR": {
			disks:    withMBR,
			document: volume("UserVolumeConfig", "data", `volumeType: disk, provisioning: {diskSelector: {match: 'disk.serial == "spare"'}}`),
			wanted:   "disk-not-empty",
		},
		"/var matches nothing":           {document: ephemeral(`disk.serial == "gone"`), wanted: "install-disk"},
		"/var on the OSD":                {document: ephemeral(`disk.serial == "osd"`), wanted: "install-disk"},
		"/var on either of two":          {document: ephemeral(`disk.transport == "nvme"`), wanted: "install-disk"},
		"/var by kernel name":            {document: ephemeral(`disk.dev_path == "/dev/nvme1n1"`), wanted: "bare-device-name"},
		"system disk too small":          {disks: []facts.Disk{drive("nvme0n1", "system", 4e9)}, wanted: "install-disk"},
		"earlier Talos on the same disk": {disks: []facts.Disk{used, spare}, installedOn: used.Path},
		"earlier /var beats its own disk": {
			disks: []facts.Disk{used, spare}, installedOn: used.Path, document: ephemeral(`!system_disk`), wanted: "stale-volume",
		},
		"stale EPHEMERAL on another disk": {disks: []facts.Disk{system, drive("nvme1n1", "spare", 1e12, "EPHEMERAL")}, wanted: "stale-volume"},
		"Talos on another disk": {
			disks: []facts.Disk{system, drive("nvme1n1", "spare", 1e12, "META")}, installedOn: spare.Path, wanted: "installed-elsewhere",
		},
		"user volume matches nothing":      {document: volume("UserVolumeConfig", "data", selecting(`disk.rotational`)), wanted: "volume-disk"},
		"user volume on the first of many": {document: volume("UserVolumeConfig", "data", selecting(`disk.size > 1u`))},
		"user volume that is there already": {
			disks: []facts.Disk{system, drive("nvme1n1", "spare", 1e9, "u-data")}, document: volume("UserVolumeConfig", "data", selecting(`false`)),
		},
		"whole disk, two matches": {
			document: volume("UserVolumeConfig", "data", `volumeType: disk, provisioning: {diskSelector: {match: '!system_disk'}}`),
			wanted:   "volume-disk",
		},
		"whole disk that holds Ceph": {
			document: volume("UserVolumeConfig", "data", `volumeType: disk, provisioning: {diskSelector: {match: 'disk.serial == "osd"'}}`),
			wanted:   "volume-disk",
		},
		"existing volume found": {
			document: volume("ExistingVolumeConfig", "old", `discovery: {volumeSelector: {match: 'volume.name == "bluestore"'}}`),
		},
		"existing volume missing": {
			document: volume("ExistingVolumeConfig", "old", `discovery: {volumeSelector: {match: 'volume.label == "x"'}}`), wanted: "volume-disk",
		},
	} {
		m := facts.Machine{Name: "a", Disks: c.disks, SystemDisk: c.installedOn}
		if m.Disks == nil {
			m.Disks = []facts.Disk{system, spare, osd}
		}
		if _, findings := Disks(parse(t, "diskSelector: {serial: system}", c.document), m); codes(findings) != c.wanted {
			t.Errorf("%s: got %v, want %q", name, findings, c.wanted)
		}
	}
}

func TestOneShots(t *testing.T) {
	system := drive("nvme0n1", "system", 200<<30, "META", "EPHEMERAL")
	system.Contents[2].Size = 50 << 30
	m := facts.Machine{
		Name: "a", SystemDisk: system.Path, Disks: []facts.Disk{system, drive("nvme1n1", "spare", 1e12)},
		Volumes: map[string]facts.Provisioned{"EPHEMERAL": {Phase: "ready", Disk: system.Path, Location: system.Path + "p2", Size: 50 << 30}},
	}
	for name, c := range map[string]struct{ install, provisioning, fix string }{
		"as made":                 {provisioning: "maxSize: 50GiB"},
		"a share that fits":       {provisioning: "maxSize: 30%"},
		"a disk that is not here": {install: "disk: /dev/sda"},
		"another install disk":    {install: "diskSelector: {serial: spare}", fix: "talward replace a"},
		"another disk for /var":   {provisioning: "diskSelector: {match: '!system_disk'}", fix: "talward repair a"},
		"smaller":                 {provisioning: "maxSize: 20GiB", fix: "talward repair a"},
		"a smaller share":         {provisioning: "maxSize: 10%", fix: "talward repair a"},
		"a higher minimum":        {provisioning: "minSize: 80GiB", fix: "talward repair a"},
		"larger":                  {provisioning: "maxSize: 80GiB", fix: "talward reboot a"},
		"larger without growing":  {provisioning: "maxSize: 80GiB, grow: false", fix: "talward repair a"},
	} {
		config := parse(t, cmp.Or(c.install, "diskSelector: {serial: system}"),
			volume("VolumeConfig", "EPHEMERAL", "provisioning: {"+c.provisioning+"}"))
		findings := OneShots(config, m)
		if c.fix == "" && len(findings) > 0 || c.fix != "" && (codes(findings) != "no-effect" || !strings.Contains(findings[0].Fix, c.fix)) {
			t.Errorf("%s: got %+v, want the fix %q", name, findings, c.fix)
		}
	}
}

func TestLogicalVolumesAndArraysAreHeldToTheirDocuments(t *testing.T) {
	system := drive("nvme0n1", "system", 200<<30)
	m := facts.Machine{Name: "a", SystemDisk: system.Path, Disks: []facts.Disk{system}, Arrays: facts.Arrays{
		Layouts: map[string]string{"vg/data": "raid,raid1"}, Metadata: map[string]string{"md0": "1.0"},
	}}
	logical := func(name, kind string) string {
		return volume("LVMLogicalVolumeConfig", name, "type: "+kind+", provisioning: {volumeGroup: vg, maxSize: 1GiB}")
	}
	for name, c := range map[string]struct{ document, problem, says string }{
		"as made":          {document: logical("data", "raid1")},
		"not made yet":     {document: logical("more", "linear")},
		"another type":     {document: logical("data", "raid10"), says: "set type: raid1,"},
		"smaller":          {document: logical("data", "raid1"), problem: "shrinking is not supported", says: "shrinking is not supported"},
		"the same array":   {document: volume("RAIDArrayConfig", "md0", `metadata: "1.0"`)},
		"another metadata": {document: volume("RAIDArrayConfig", "md0", `metadata: "1.2"`), says: `set metadata: "1.0"`},
	} {
		if m.Arrays.Problems = nil; c.problem != "" {
			m.Arrays.Problems = map[string]string{"LVM's vg/data": c.problem}
		}
		findings := OneShots(parse(t, "diskSelector: {serial: system}", c.document), m)
		if c.says == "" && len(findings) > 0 ||
			c.says != "" && (codes(findings) != "no-effect" || !strings.Contains(findings[0].Message+findings[0].Fix, c.says)) {
			t.Errorf("%s: got %+v, want %q", name, findings, c.says)
		}
	}
}

func TestAnArrayExcusesOnlyADiskThatIsMissing(t *testing.T) {
	m := facts.Machine{Disks: []facts.Disk{drive("nvme0n1", "system", 1e11), drive("nvme1n1", "a", 1e12), drive("nvme2n1", "b", 1e12)}}
	array := volume("RAIDArrayConfig", "md0", "level: raid1")
	for match, refused := range map[string]bool{`disk.dev_path == "/dev/md0"`: false, `!system_disk`: true} {
		_, findings := Disks(parse(t, "diskSelector: {serial: system}", array, volume("VolumeConfig", "EPHEMERAL", selecting(match))), m)
		if len(findings) != 1 || findings.HasErrors() != refused {
			t.Errorf("%s: got %v", match, findings)
		}
	}
}
