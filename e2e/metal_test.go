package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/plan"
)

// rack wires each machine's first port to a staging network with DHCP, and by tags
// to the management network and a storage network.
func rack(subnet string) lab.Machines {
	return lab.Machines{
		Networks: map[string]lab.Network{
			"management": {Subnet: subnet + "0/26", Gateway: subnet + "1"},
			"staging":    {Subnet: subnet + "64/26", Gateway: subnet + "65", DHCP: true, Isolated: true},
			"storage":    {Subnet: subnet + "128/26"},
		},
		Machines: map[string]lab.Hardware{
			"cp1": {Links: trunk(subnet + "71"), DiskOrder: "reversed", Disks: []lab.Disk{
				{Serial: "cp1-system"}, {Serial: "cp1-var", Size: 500e9},
				{Serial: "cp1-osd", Size: 2e12, Holds: "bluestore"}, {Serial: "cp1-stick", Holds: "iso"},
			}},
			"w1": {Links: trunk(subnet + "81"), Disks: []lab.Disk{{Serial: "w1-system"}, {Serial: "w1-old", Holds: lab.HoldsEphemeral}}},
		},
	}
}

func trunk(lease string) []lab.Link {
	return []lab.Link{{
		Name: "eth0", Network: "staging", Lease: lease,
		VLANs: []lab.VLAN{{ID: 10, Network: "management"}, {ID: 20, Network: "storage"}},
	}}
}

// rackNetwork is the patch for those machines.
func (w *world) rackNetwork() string {
	return fmt.Sprintf(`machine: {sysctls: {net.ipv4.conf.eth0/20.rp_filter: "2"}}
---
{apiVersion: v1alpha1, kind: LinkConfig, name: eth0, up: true}
---
{apiVersion: v1alpha1, kind: VLANConfig, name: eth0.10, parent: eth0, vlanID: 10, up: true,
  addresses: [{address: "{{ .Node.Address }}/26"}], routes: [{gateway: %[1]s1}]}
---
{apiVersion: v1alpha1, kind: VLANConfig, name: eth0.20, parent: eth0, vlanID: 20, up: true,
  addresses: [{address: "%[1]s{{ add 128 (splitList "." .Node.Address | last) }}/26"}]}
`, w.subnet)
}

func TestBareMetalGoesFromBlankToEtcdInOneApply(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1, wired: rack, top: "patches: [network.yaml.tpl]"})
	write := func(disk, ephemeral, network string) {
		testenv.WriteFiles(t, w.dir, map[string]string{"network.yaml.tpl": network})
		w.write()
		w.replace("cp1: {", fmt.Sprintf("cp1: {install: {address: %s71, disk: %s, ephemeral: %s}, ", w.subnet, disk, ephemeral))
		w.replace("w1: {", fmt.Sprintf("w1: {install: {address: %s81}, ", w.subnet))
	}
	const system, own = "{serial: cp1-system}", "{serial: cp1-var}"
	network := w.rackNetwork()

	var sent atomic.Int32
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "ApplyConfiguration" {
			sent.Add(1)
		}
		return call()
	})
	refused := func(code finding.Code) output { return w.refused(code, "apply", "cp1", "--yes") }
	write(`{size: "<= 600GB", type: nvme}`, own, network)
	refused(finding.InstallDisk).says("matches 2 disks", "cp1-osd", `{serial: "cp1-system"}`)
	write("/dev/nvme0n1", own, network)
	refused(finding.DiskNotEmpty).says("bluestore")
	write("{serial: cp1-stick}", own, network)
	refused(finding.InstallDisk).says("installation media")
	write(system, "{serial: cp1-osd}", network)
	refused(finding.InstallDisk).says(`{ephemeral: {serial: "cp1-var"}}`)
	write(system, own, strings.Replace(network, "eth0/20", "eth0/30", 1))
	refused(finding.SysctlNoLink)
	write(system, own, strings.ReplaceAll(network, "eth0", "eno1"))
	refused(finding.LinkMissing).says("eth0")
	write(system, own, network)
	w.refused(finding.StaleVolume, "apply", "--yes").
		says("w1-old", "talosctl wipe disk nvme1n1p1 --insecure --nodes "+w.subnet+"81 --drop-partition")
	w.equal("the configs sent", sent.Load(), int32(0))

	w.talward(cli.ExitChanges, "plan", "cp1", "--accept", "bootstrap-unproven").
		says("stage 1: install on /dev/nvme2n1", "/var on /dev/nvme1n1", "stage 2", "eth0.20", "rp_filter")
	w.talward(0, "apply", "cp1", "--yes", "--accept", "bootstrap-unproven")
	record := w.lab.Ledger().Machines["cp1"]
	w.equal("cp1's disks", []any{record.InstalledOn, record.EphemeralOn, len(record.Destroyed)}, []any{"cp1-system", "cp1-var", 0})
	w.equal("cp1's boots, tries and rollbacks", []int{record.Boots, record.Tries, record.Rollbacks}, []int{2, 1, 0})
	w.equal("cp1's sysctl", strings.Contains(w.talosctl("cp1", "get", "kernelparamstatus"), "eth0/20.rp_filter"), true)

	// The printed fix clears the way, and a run that ends between the stages is taken up there.
	w.program("talosctl", "wipe", "disk", "nvme1n1p1", "--insecure", "--nodes", w.subnet+"81", "--drop-partition")
	ctx, interrupt := context.WithCancel(t.Context())
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "ApplyConfiguration" {
			defer interrupt()
		}
		return call()
	})
	w.equal("the exit code", w.run(ctx, "apply", "--yes").code, cli.ExitFailure)
	w.lab.Intercept(nil)
	w.talward(0, "apply", "--yes").says("w1: stage 1: wait until healthy", "stage 2")
	w.equal("w1's tries", w.lab.Ledger().Machines["w1"].Tries, 1)
	w.isWhole()
	w.isTidy()

	// Talos takes these, and the finding outlives the apply.
	write(own, system, network)
	w.talward(0, "apply", "--yes")
	w.equal("what cp1 has to do", w.plan(0).Node("cp1").Action, plan.ActionNone)
	w.talward(0, "plan").says("warning[no-effect] cp1", "talward replace", "talward repair")
}

func TestAStuckInstallIsDiagnosed(t *testing.T) {
	for talos, stage := range map[string]string{"v1.12.6": "maintenance", "v1.13.9": "installing"} {
		t.Run(talos, func(t *testing.T) {
			w := newWorld(t, shape{controlPlanes: 1, workers: 1, talos: talos, wired: rack, top: "patches: [network.yaml.tpl]"})
			testenv.WriteFiles(t, w.dir, map[string]string{
				"network.yaml.tpl": strings.Replace(w.rackNetwork(), ", routes: [{gateway: "+w.subnet+"1}]", "", 1),
			})
			w.replace("cp1: {", fmt.Sprintf("cp1: {install: {address: %s71}, ", w.subnet))
			o := w.talward(cli.ExitFailure, "apply", "cp1", "--yes", "--timeout", "5s", "--accept", "bootstrap-unproven").
				says("Last stage seen: "+stage, "Likely cause: ", "default route", "power cycle")
			w.equal("whether the symptom is named", strings.Contains(o.String(), "NodeApplyController"), false)
		})
	}
}

func TestABlankMachineWithALeaseOnTheAddressIsNotInstalled(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1})
	w.replace("cp1: {", "cp1: {install: {address: "+w.address("w1")+", disk: {size: '<= 200GB'}}, ")
	w.replace("w1: {address: "+w.address("w1"), "w1: {address: "+w.subnet+"99")
	w.refused(finding.WrongMachine, "apply", "cp1", "--yes").says("another machine (maintenance) has its address")
}
