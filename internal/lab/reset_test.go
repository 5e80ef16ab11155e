package lab

import (
	"context"
	"log/slog"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
)

// mountedBoot is an installed machine whose second disk holds Ceph, booted as far as its volumes.
func mountedBoot(t *testing.T, config string) *boot {
	t.Helper()
	m, err := machineFrom(t,
		"defaults: {disks: [{serial: system, holds: talos}, {serial: osd, holds: bluestore}, {readOnly: true}], timings: {shutdown: 1ms}}")
	if err != nil {
		t.Fatal(err)
	}
	m.lab.log = slog.New(slog.DiscardHandler)
	b := m.newBoot(t.Context())
	b.effective = configFrom(t, config)
	b.active = b.effective
	expect(t, "the obstacle", b.mountEphemeral(), "")
	return b
}

func TestAResetWipesWhatTalosWould(t *testing.T) {
	type request = machineapi.ResetRequest
	labels := func(label string, wipe bool) []*machineapi.ResetPartitionSpec {
		return []*machineapi.ResetPartitionSpec{{Label: label, Wipe: wipe}}
	}
	osd := []string{"/dev/nvme1n1"}
	for _, test := range []struct {
		request *request
		want    string
	}{
		{&request{}, "[system]"},
		{&request{UserDisksToWipe: osd}, "[system osd]"},
		{&request{UserDisksToWipe: osd, Mode: machineapi.ResetRequest_USER_DISKS}, "[osd]"},
		{&request{UserDisksToWipe: osd, SystemPartitionsToWipe: labels("STATE", true)}, "[STATE osd]"},
		{&request{SystemPartitionsToWipe: labels("EPHEMERAL", false)}, "[]"},
		{&request{SystemPartitionsToWipe: labels("ETCD", true)}, `failed to reset: volume "ETCD" is not located`},
		{&request{UserDisksToWipe: []string{"/dev/nvme2n1"}}, "reset user disk failed: device /dev/nvme2n1 is readonly"},
	} {
		b := mountedBoot(t, "")
		targets, err := b.resetTargets(test.request)
		if err != nil {
			expect(t, test.request.String(), err, test.want)
			continue
		}
		b.runSequence(b.resetSequence("", test.request, targets))
		expect(t, test.request.String(), b.record.Wiped, test.want)
	}
}

func TestARebootPreemptsAReset(t *testing.T) {
	b := mountedBoot(t, "")
	reset := b.resetSequence("", &machineapi.ResetRequest{}, wipes{volumes: []string{"EPHEMERAL"}})
	run := reset.run
	reset.run = func(ctx context.Context) ending {
		b.request(b.rebootSequence("user"))
		return run(ctx)
	}
	expect(t, "a reboot follows", b.runSequence(reset) == rebootNext && b.stage == runtime.MachineStageRebooting, "true")
	expect(t, "what was wiped", b.record.Wiped, "[]")
}

func TestASwapKeepsTheDataDisksOnlyWithTheBoard(t *testing.T) {
	m := mountedBoot(t, "").machine
	first := m.hardware.UUID
	m.swapBoard()
	expect(t, "the disks in another board", []any{m.disks[0].holds(), m.disks[1].holds(), m.hardware.UUID != first}, "[ bluestore true]")
	m.swapMachine()
	expect(t, "another machine's data disk", m.disks[1].holds(), "")
}

func TestOnlyAnExistingFileIsOverwritten(t *testing.T) {
	for files, want := range map[string]string{
		"{op: overwrite, path: /etc/nfsmount.conf}":              "",
		"{op: create, path: /var/a}, {op: append, path: /var/a}": "",
		"{op: append, path: /var/a}":                             `file must exist: "/var/a"`,
		"{op: overwrite, path: /etc/missing}":                    `file must exist: "/etc/missing"`,
	} {
		expect(t, files, mountedBoot(t, "machine: {files: ["+files+"]}").writeFiles(), want)
	}
}
