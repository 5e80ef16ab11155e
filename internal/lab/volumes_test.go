package lab

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
)

// provision boots as far as the volumes, and describes them.
func provision(t *testing.T, m *machine, config string) string {
	t.Helper()
	m.lab.log = slog.New(slog.DiscardHandler)
	b := m.newBoot(t.Context())
	defer b.end()
	b.effective = configFrom(t, config)
	if obstacle := b.mountEphemeral(); obstacle != "" {
		return obstacle
	}
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(b.volumes)) {
		switch status := b.volumeStatus(id, b.volumes[id]).TypedSpec(); {
		case status.ErrorMessage != "":
			parts = append(parts, id+": "+status.ErrorMessage)
		case status.Location == "":
			parts = append(parts, id)
		default:
			parts = append(parts, fmt.Sprint(id, " ", status.Location, " ", status.Size/humanize.GiByte))
		}
	}
	return strings.Join(parts, ", ")
}

func TestVolumesAreProvisionedAsTalosDoes(t *testing.T) {
	const (
		others    = "provisioning: {diskSelector: {match: '!system_disk'}"
		ephemeral = "VolumeConfig, name: EPHEMERAL, "
		user      = "UserVolumeConfig, name: "
		onSystem  = "EPHEMERAL /dev/nvme0n1p4 97"
	)
	for name, test := range map[string]struct {
		// holds is for the disks beside the system disk, and each config is one boot.
		holds, configs []string
		want           string
	}{
		"fills the system disk":  {nil, []string{""}, onSystem},
		"a stale one is adopted": {[]string{"ephemeral"}, []string{""}, "EPHEMERAL /dev/nvme1n1p1 99"},
		"first disk that will do": {
			[]string{"bluestore", "partitions", "", ""},
			[]string{ephemeral + others + "}"},
			"EPHEMERAL /dev/nvme3n1p1 99",
		},
		"no match": {nil, []string{ephemeral + others + "}"}, "EPHEMERAL: no disks matched selector for volume"},
		"no disk that will do": {
			[]string{"lvm2-pv", "partitions"},
			[]string{ephemeral + others + "}"},
			"EPHEMERAL: no disks matched for volume (2 matched selector): 1 have not enough space, 1 have wrong format, 0 have other issues",
		},
		"never moves or shrinks": {[]string{""}, []string{"", ephemeral + others + ", maxSize: 10GiB}"}, onSystem},
		"grows in a later boot": {
			nil,
			[]string{ephemeral + "provisioning: {maxSize: 10GiB}", ephemeral + "provisioning: {maxSize: 20GiB}"},
			"EPHEMERAL /dev/nvme0n1p4 20",
		},
		"a share of the room": {[]string{""}, []string{ephemeral + others + ", maxSize: 25%}"}, "EPHEMERAL /dev/nvme1n1p1 24"},
		"smaller volumes first": {
			[]string{""},
			[]string{user + "a, " + others + ", maxSize: 200GiB}\n" +
				user + "b, " + others + ", maxSize: 10GiB}\n" + user + "c, volumeType: directory"},
			onSystem + ", u-a /dev/nvme1n1p2 89, u-b /dev/nvme1n1p1 10, u-c",
		},
		"a whole disk": {[]string{"xfs"}, []string{user + "a, volumeType: disk, " + others + "}"}, onSystem + ", u-a /dev/nvme1n1 100"},
		"a whole disk of Ceph": {
			[]string{"bluestore"},
			[]string{user + "a, volumeType: disk, " + others + "}"},
			onSystem + ", u-a: filesystem type mismatch: bluestore != xfs",
		},
		"two whole disks": {
			[]string{"", ""},
			[]string{user + "a, volumeType: disk, " + others + "}"},
			onSystem + ", u-a: multiple disks matched locator for disk volume; matched disks: [/dev/nvme1n1 /dev/nvme2n1]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			file := "defaults:\n  disks:\n"
			for _, holds := range append([]string{HoldsTalos}, test.holds...) {
				file += fmt.Sprintf("    - {size: 100GiB, holds: %q}\n", holds)
			}
			m, err := machineFrom(t, file)
			if err != nil {
				t.Fatal(err)
			}
			var got string
			for _, config := range test.configs {
				got = provision(t, m, config)
			}
			expect(t, "the volumes", got, test.want)
		})
	}
}

func TestDisksAreRenumberedAndKeepWhatTheyHold(t *testing.T) {
	m, err := machineFrom(t, `defaults: {diskOrder: alternating, uuid: none, disks: [
		{holds: used-talos}, {holds: ephemeral}, {holds: partitions}, {holds: lvm2-pv}, {holds: iso}]}`)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "a blank UUID", m.hardware.UUID, "")
	for _, want := range []string{
		"[nvme0n1 used-talos nvme1n1 ephemeral nvme2n1 partitions nvme3n1 lvm2-pv sda iso]",
		"[nvme0n1 lvm2-pv nvme1n1 partitions nvme2n1 ephemeral nvme3n1 used-talos sda iso]",
	} {
		provision(t, m, "")
		var got []string
		for _, d := range m.disksByName() {
			got = append(got, m.deviceName(d), d.holds())
		}
		expect(t, "the disks", got, want)
	}
}
