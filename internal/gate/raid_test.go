package gate

import (
	"cmp"
	"strings"
	"testing"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

func TestInstallOnAnArray(t *testing.T) {
	const byLink, mirrors = `"/dev/disk/by-id/md-name-talos:boot" in disk.symlinks`, `disk.serial in ["a", "b"]`
	a, b, spare := drive("nvme0n1", "a", 5e11), drive("nvme1n1", "b", 4e11), drive("nvme2n1", "spare", 1e12)
	holding := func(d facts.Disk, signature string) facts.Disk {
		d.Contents = []facts.Volume{{Path: d.Path, Signature: signature}}
		return d
	}
	assembled := drive("md127", "", 4e11, "EFI", "META", "STATE")
	assembled.Transport, assembled.Symlinks, assembled.Beneath = "", []string{disk.ArrayLink("boot")}, []string{"nvme0n1", "nvme1n1"}
	for name, c := range map[string]struct {
		disks                            []facts.Disk
		install, members, more, document string
		installedOn, want, says          string
	}{
		"two blank disks":   {says: "/dev/md0 (400 GB, a new RAID 1 of /dev/nvme0n1 and /dev/nvme1n1, serial a+b)"},
		"/var on the third": {document: volume("VolumeConfig", "EPHEMERAL", selecting("!system_disk")), says: "/var on /dev/nvme2n1"},
		"the manual's path": {
			install: `"/dev/disk/by-id/md-name-boot" in disk.symlinks`, want: "install-disk", says: `{disk: "/dev/disk/by-id/md-name-talos:boot"}`,
		},
		"the kernel's name": {install: `disk.dev_path == "/dev/md0"`, want: "bare-device-name"},
		"one member":        {members: `disk.serial == "a"`, want: "install-disk", says: "would get 1"},
		"a member has a GPT": {
			disks: []facts.Disk{a, drive("nvme1n1", "b", 4e11, "windows")}, want: "install-disk", says: "no disk that has partitions",
		},
		"a member has data": {disks: []facts.Disk{a, holding(b, "bluestore")}, want: "disk-not-empty", says: "bluestore"},
		"a member is the stick": {
			disks: []facts.Disk{a, b, holding(spare, "iso9660")}, members: "true", want: "install-disk", says: "installation media",
		},
		"metadata 1.0":          {more: `metadata: "1.0", `},
		"metadata 1.2":          {more: `metadata: "1.2", `, want: "install-disk", says: "would not boot"},
		"an array for data":     {install: `disk.serial == "spare"`, more: `metadata: "1.2", `},
		"which would take data": {install: `disk.serial == "spare"`, disks: []facts.Disk{a, holding(b, "xfs"), spare}, want: "disk-not-empty"},
		"or the install disk":   {install: `disk.serial == "a"`, want: "install-disk", says: "which is the install disk"},
		"Talos is on the third": {
			disks: []facts.Disk{a, b, drive("nvme2n1", "spare", 1e12, "META")}, installedOn: spare.Path, want: "installed-elsewhere",
		},
		"Talos is on it already": {
			disks: []facts.Disk{assembled, drive("nvme0n1", "a", 5e11, "EFI", "META", "STATE"), b}, installedOn: assembled.Path,
		},
	} {
		config, err := machineconfig.Parse([]byte(strings.Join([]string{
			"machine: {type: worker}",
			"{apiVersion: v1alpha1, kind: UnattendedInstallConfig, provisioning: {diskSelector: {match: '" + cmp.Or(c.install, byLink) + "'}}}",
			volume("RAIDArrayConfig", "boot", c.more+"level: raid1, provisioning: {volumeSelector: {match: '"+cmp.Or(c.members, mirrors)+"'}}"),
			c.document,
		}, "\n---\n")))
		if err != nil {
			t.Fatal(err)
		}
		m := facts.Machine{Name: "w1", Disks: c.disks, SystemDisk: c.installedOn}
		if m.Disks == nil {
			m.Disks = []facts.Disk{a, b, spare}
		}
		system, findings := Disks(config, m)
		text := disk.Describe(system)
		if own, found := EphemeralDisk(config, m, system); found {
			text += " /var on " + own.Path
		}
		for _, f := range findings {
			text += "\n" + f.Message + "\n" + f.Fix
		}
		if codes(findings) != c.want || !strings.Contains(text, c.says) {
			t.Errorf("%s: got %q, want %q and %q in:\n%s", name, codes(findings), c.want, c.says, text)
		}
	}

	legacy := parse(t, "disk: "+disk.ArrayLink("boot"),
		volume("RAIDArrayConfig", "boot", "level: raid1, provisioning: {volumeSelector: {match: '"+mirrors+"'}}"))
	_, findings := Disks(legacy, facts.Machine{Disks: []facts.Disk{a, b}})
	if !strings.Contains(findings.Errors().Error(), "does not wait for an array") {
		t.Errorf("with machine.install: got %v", findings)
	}
}
