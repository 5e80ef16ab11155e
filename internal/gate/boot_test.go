package gate

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

func TestWhereAMachineBootedFrom(t *testing.T) {
	const yes, no, unknown = facts.Yes, facts.No, facts.Unknown
	type machine = facts.Machine
	grub := func(m *machine, cmdline string) {
		m.Disks[0].Contents = append(m.Disks[0].Contents, facts.Volume{PartitionLabel: "BOOT"})
		m.BootedWithUKI, m.Cmdline = false, cmdline
	}
	for name, test := range map[string]struct {
		change   func(*machine)
		fromDisk facts.Answer
		severity finding.Severity
		fix      string
	}{
		"sd-boot names the disk's partition": {func(m *machine) { m.Boot.FromPartition, m.Boot.Partition = yes, "EFI-ID" }, yes, "", ""},
		"a kexec after a boot from the ISO": {
			func(m *machine) { m.Boot = facts.Boot{Kexec: yes, FromPartition: yes, Partition: "iso"} }, yes, "", "",
		},
		"GRUB's second entry":              {func(m *machine) { grub(m, "BOOT_IMAGE=/B/vmlinuz quiet") }, yes, "", ""},
		"nothing could be read":            {func(m *machine) { m.Boot = facts.Boot{} }, unknown, "", ""},
		"the partitions are not found yet": {func(m *machine) { m.Disks[0].Contents = nil }, unknown, "", ""},
		"1.14 is still installing":         {func(m *machine) { m.Stage, m.Boot.Entry = facts.StageBooting, no }, no, "", ""},
		"an earlier install's variables":   {func(m *machine) { m.Boot.Entry = no }, no, finding.Error, "talward replace w1 --same-machine"},
		"no UKI for a disk of sd-boot's": {
			func(m *machine) { m.Boot, m.BootedWithUKI = facts.Boot{}, false }, no, finding.Error, "talward replace w1 --same-machine",
		},
		"a finished install behind a stick": {func(m *machine) {
			m.Boot = facts.Boot{Kexec: no, FromPartition: yes, Partition: "stick", Entry: yes}
		}, no, finding.Warning, "boot order"},
		"the ISO's GRUB": {func(m *machine) { grub(m, "BOOT_IMAGE=/boot/vmlinuz quiet") }, no, finding.Error, "if the disk is known to boot"},
		"maintenance mode with a failed install": {func(m *machine) {
			m.Access, m.Stage, m.Boot, m.BootedWithUKI = facts.Maintenance, facts.StageMaintenance, facts.Boot{}, false
		}, no, finding.Error, "talosctl wipe disk sda --insecure"},
		"etcd's only member": {func(m *machine) {
			m.ControlPlane, m.Boot.Entry = true, no
			m.Etcd = facts.Etcd{Running: true, MemberID: 1, Leader: 1, Members: []facts.Member{{ID: 1, Name: "w1"}}}
		}, no, finding.Error, "talward etcd restore"},
	} {
		t.Run(name, func(t *testing.T) {
			m := machine{
				Name: "w1", Access: facts.Configured, Stage: facts.StageRunning,
				SystemDisk: "/dev/sda", Cmdline: "talos.platform=metal", BootedWithUKI: true,
				Boot: facts.Boot{Kexec: no, FromPartition: no},
				Disks: []facts.Disk{
					{Path: "/dev/sda", Contents: []facts.Volume{{PartitionLabel: "EFI", PartitionUUID: "efi-id"}, {PartitionLabel: "META"}}},
				},
			}
			test.change(&m)
			var got finding.Finding
			if findings := OwnDisk(&facts.Cluster{Machines: []machine{m}}, m, nil); len(findings) > 0 {
				got = findings[0]
			}
			if m.BootedFromDisk() != test.fromDisk || got.Severity != test.severity || !strings.Contains(got.Fix, test.fix) {
				t.Errorf("from the disk: %d, want %d; got %s %q with the fix %q", m.BootedFromDisk(), test.fromDisk, got.Severity, got.Message, got.Fix)
			}
		})
	}
}
