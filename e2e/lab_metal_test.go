package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

// at runs talosctl against one address, with no other node in between.
func (w *world) at(address string, args ...string) (string, error) {
	return w.try("talosctl", append([]string{"--nodes", address, "--endpoints", address}, args...)...)
}

func (w *world) showsAt(address, text string, args ...string) {
	w.Helper()
	w.eventually(fmt.Sprintf("%q from %s %v", text, address, args), func() bool {
		got, _ := w.at(address, args...)
		return strings.Contains(got, text)
	})
}

// sendTo applies the by-hand config of a role, with more documents.
func (w *world) sendTo(address, role string, documents []string, args ...string) {
	w.Helper()
	testenv.WriteFiles(w, w.dir, map[string]string{"by-hand/patch.yaml": strings.Join(documents, "\n---\n")})
	applyConfig := []string{"apply-config", "--file", "by-hand/" + role + ".yaml", "--config-patch", "@by-hand/patch.yaml"}
	text, err := w.at(address, append(applyConfig, args...)...)
	if err != nil {
		w.Fatalf("%v\n%s", err, text)
	}
}

func talosDocument(kind, fields string, args ...any) string {
	return "apiVersion: v1alpha1\nkind: " + kind + "\n" + strings.ReplaceAll(fmt.Sprintf(fields, args...), "; ", "\n")
}

func TestTheLabsCablesAndDisksHaveConsequences(t *testing.T) {
	staging, management := testenv.Subnet(t), testenv.Subnet(t)
	w := newWorld(t, shape{controlPlanes: 3, talos: "v1.13.9", machines: lab.Machines{
		Networks: map[string]lab.Network{
			"staging":    {Subnet: staging + "0/24", DHCP: true},
			"management": {Subnet: management + "0/24", Gateway: management + "1"},
		},
		Defaults: lab.Hardware{
			UUID: lab.Blank, DiskOrder: "reversed",
			Links: []lab.Link{{Network: "staging", VLANs: []lab.VLAN{{ID: 10, Network: "management"}}}, {Network: "staging"}, {}},
			Disks: []lab.Disk{
				{Serial: "system"}, {Serial: "var", Holds: lab.HoldsEphemeral}, {Serial: "osd", Holds: "bluestore"}, {Holds: lab.HoldsISO},
			},
		},
	}})
	w.program("talosctl", "gen", "config", "lab", "https://"+w.subnet+"10:6443", "--with-secrets", "secrets.yaml",
		"--kubernetes-version", "1.34.3", "--install-disk", "/dev/nvme0n1", "--output", "by-hand")
	for _, text := range []string{"bluestore", "TALOS_V1_13_9", "EPHEMERAL"} {
		w.showsAt(staging+"111", text, "get", "discoveredvolumes", "--insecure")
	}
	vlan := func(host, more string) []string {
		return []string{
			talosDocument("LinkConfig", "name: eth0"),
			talosDocument("VLANConfig", "name: eth0.10; parent: eth0; vlanID: 10; addresses: [{address: %s/24}]; %s", management+host, more),
			"machine: {sysctls: {net/ipv4/conf/eth0.20/rp_filter: '2', net/ipv4/conf/eth0.10/rp_filter: '2'}}",
		}
	}
	gateway := "routes: [{gateway: " + management + "1}]"

	// Without a route the install hangs, and can be watched doing so.
	w.sendTo(staging+"12", "controlplane", vlan("12", ""), "--insecure")
	w.showsAt(management+"12", "installing", "get", "machinestatus")

	// The device name means the Ceph disk, and the stale EPHEMERAL is adopted.
	w.sendTo(staging+"11", "controlplane", vlan("11", gateway), "--insecure")
	w.showsAt(management+"11", "/dev/nvme1n1p1", "get", "volumestatus", "EPHEMERAL")
	record := w.lab.Ledger().Machines["cp1"]
	w.equal("the disks", []any{record.InstalledOn, record.EphemeralOn, record.Destroyed},
		[]any{"osd", "var", []lab.Loss{{Disk: "osd", Held: "bluestore"}}})
	w.showsAt(staging+"111", "connection refused", "get", "links", "--insecure")
	w.showsAt(management+"11", management+"1 ", "get", "routes")
	w.equal("the disk of the install that hangs", w.lab.Ledger().Machines["cp2"].InstalledOn, "")

	// A sysctl waits for its link.
	params, err := w.at(management+"11", "get", "kernelparamstatus")
	w.must(err)
	w.equal("the sysctls in\n"+params, []bool{strings.Contains(params, "eth0.10"), strings.Contains(params, "eth0.20")}, []bool{true, false})
	w.sendTo(management+"11", "controlplane",
		append(vlan("11", gateway), talosDocument("VLANConfig", "name: eth0.20; parent: eth0; vlanID: 20")))
	w.showsAt(management+"11", "eth0.20", "get", "kernelparamstatus")

	// A stale EPHEMERAL can be wiped in maintenance mode.
	w.program("talosctl", "--nodes", staging+"13", "wipe", "disk", "nvme1n1", "--insecure")
	w.equal("what was wiped", w.lab.Ledger().Machines["cp3"].Wiped, []string{"var"})
}

func TestALabNodeMovesToAnotherAddress(t *testing.T) {
	island := testenv.Subnet(t)
	w := newWorld(t, shape{controlPlanes: 2, workers: 1, machines: lab.Machines{
		Networks: map[string]lab.Network{"island": {Subnet: island + "0/24", Isolated: true}},
		Defaults: lab.Hardware{Links: []lab.Link{{Network: "default"}, {Network: "island"}}},
	}})
	w.byHand(named, "cp1", "cp2", "w1")
	w.do("power-on", "cp2")
	static := func(node, link, address string) []string {
		return []string{named(node), talosDocument("LinkConfig", "name: %s; addresses: [{address: %s/24}]", link, address)}
	}
	isAt := func(node, address string) {
		w.Helper()
		w.eventually(node+" at "+address, func() bool {
			return w.kubectl("get", "node", node, "-o", "jsonpath={.status.addresses[0].address}") == address
		})
		w.showsAt(address, node, "read", "/etc/hostname")
		w.showsAt(w.address("cp1"), `"`+address+`"`, "get", "members", node)
	}

	w.sendTo(w.address("w1"), "worker", static("w1", "eth0", w.subnet+"41"))
	isAt("w1", w.subnet+"41")
	w.showsAt(w.address("w1"), "connection refused", "read", "/etc/hostname")

	moved := w.subnet + "42"
	w.sendTo(w.address("cp2"), "controlplane", static("cp2", "eth0", moved))
	isAt("cp2", moved)
	w.showsAt(w.address("cp1"), moved+":2380", "etcd", "members")
	w.eventually("its API server", func() bool {
		_, err := w.try("kubectl", "--server", "https://"+moved+":6443", "get", "nodes")
		return err == nil
	})
	w.sendTo(moved, "controlplane", static("cp2", "eth0", w.subnet+"43"), "--mode", "try", "--timeout", "3s")
	w.eventually("the rollback", func() bool { return w.lab.Ledger().Machines["cp2"].Rollbacks == 1 })
	isAt("cp2", moved)
	w.showsAt(w.address("cp1"), moved+":2380", "etcd", "members")
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)

	// On the island a worker gets no certificate for its address. A control plane
	// signs its own, and takes the quorum with it.
	w.sendTo(w.subnet+"41", "worker", static("w1", "eth1", island+"21"))
	w.showsAt(island+"21", "certificate is valid for "+w.subnet+"41", "read", "/etc/hostname")
	w.sendTo(moved, "controlplane", static("cp2", "eth1", island+"12"))
	w.showsAt(island+"12", "etcd not healthy", "get", "machinestatus", "-o", "yaml")
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 1)
	w.sendTo(island+"12", "controlplane", static("cp2", "eth0", w.address("cp2")))
	w.showsAt(w.address("cp1"), w.address("cp2")+":2380", "etcd", "members")
	w.eventually("w1's kubelet to have said nothing from the island", func() bool {
		text, _ := w.try("kubectl", "get", "node", "w1", "--request-timeout", "2s", "-o", "jsonpath={.status.addresses[0].address}")
		return text == w.subnet+"41"
	})
}
