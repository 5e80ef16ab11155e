package discover

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

const (
	uuidA  = "5f0c8e1a-7b3d-4c52-9a10-0000000000aa"
	uuidB  = "5f0c8e1a-7b3d-4c52-9a10-0000000000bb"
	zeros  = "00000000-0000-0000-0000-000000000000"
	macA   = "02:00:00:00:00:0a"
	macB   = "02:00:00:00:00:0b"
	macBMC = "02:00:00:00:00:01"
)

// blank is a machine that answers at 127.0.0.HOST for each host. Its first port holds them all.
func blank(uuid, serial, macs string, hosts ...int) []Reading {
	m := facts.Machine{
		Access:   facts.Maintenance,
		Identity: facts.Identity{UUID: uuid, Serial: serial, MACs: slices.Sorted(strings.FieldsSeq(macs))},
		Disks:    []facts.Disk{drive("sda", "S1", 100)},
	}
	m.Network.Links = []facts.Link{{Name: "lo", Addresses: []netip.Prefix{netip.MustParsePrefix("::1/128")}}, {Name: "eth0", Physical: true}}
	m.Network.Links[1].PermanentMAC, _, _ = strings.Cut(macs, " ")
	for _, host := range hosts {
		m.Network.Links[1].Addresses = append(m.Network.Links[1].Addresses, netip.MustParsePrefix(fmt.Sprintf("127.0.0.%d/24", host)))
	}
	var readings []Reading
	for _, host := range hosts {
		m.Address = fmt.Sprint("127.0.0.", host)
		readings = append(readings, Reading{Target: Target{Address: m.Address}, Machine: m})
	}
	return readings
}

func drive(name, serial string, size uint64, signatures ...string) facts.Disk {
	d := facts.Disk{Path: "/dev/" + name, Serial: serial, Size: size, Transport: "sata"}
	for _, signature := range signatures {
		d.Contents = append(d.Contents, facts.Volume{Path: d.Path, Signature: signature})
	}
	return d
}

// load returns the nodes of a cluster file with the entries.
func load(t *testing.T, entries string) []*spec.Node {
	t.Helper()
	cluster, findings := spec.Parse("cluster.yaml", []byte(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: test
endpoint: https://127.0.0.100:6443
talos: {version: v1.13.9, contract: v1.13}
kubernetes: {version: v1.34.3}
install: {disk: /dev/inherited}
pools:
  control:
    controlPlane: true
    nodes:
`+entries))
	if cluster == nil {
		t.Fatalf("%v in\n%s", findings, entries)
	}
	return cluster.Nodes
}

func pasted(t *testing.T, report *Report) []*spec.Node {
	t.Helper()
	var blocks strings.Builder
	for _, m := range report.Machines {
		blocks.WriteString(m.NodeBlock)
	}
	return load(t, blocks.String())
}

func codes(findings finding.List) string {
	var all []string
	for _, f := range findings {
		all = append(all, string(f.Code))
	}
	return strings.Join(all, " ")
}

func TestEachBoxHasOneEntryAndAMarkOfItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		a, b []Reading
		// marks are the values of the two blocks' machine keys.
		marks    [2]string
		warnings int
	}{
		"sound firmware":    {blank(uuidA, "A", macA, 1, 3), blank(uuidB, "B", macB, 2), [2]string{uuidA, uuidB}, 0},
		"blank UUIDs":       {blank("", "A", macA, 1, 3), blank("", "B", macB, 2), [2]string{"A", "B"}, 2},
		"one UUID":          {blank(uuidA, "A", macA, 1, 3), blank(uuidA, "B", macB, 2), [2]string{"A", "B"}, 2},
		"one serial too":    {blank(uuidA, "A", macA, 1, 3), blank(uuidA, "A", macB, 2), [2]string{macA, macB}, 2},
		"lone placeholders": {blank(zeros, "Default string", macA, 1, 3), blank(uuidB, "B", macB, 2), [2]string{macA, uuidB}, 1},
		"a shared BMC link": {blank(zeros, "", macA+" "+macBMC, 1, 3), blank(zeros, "", macB+" "+macBMC, 2), [2]string{macA, macB}, 2},
		"a lone BMC link":   {blank(zeros, "", macA+" "+macBMC, 1, 3), blank(uuidB, "", macB, 2), [2]string{macA, uuidB}, 1},
		"clones":            {blank(uuidA, "A", macA, 1, 3), blank(uuidA, "A", macA, 2), [2]string{}, 2},
		"nothing at all":    {blank("", "", "00:00:00:00:00:00", 1, 3), blank("", "", "", 2), [2]string{}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			report := Summarise(slices.Concat(c.a[:1], c.b, c.a[1:]), nil)
			var addresses [][]string
			for _, m := range report.Machines {
				addresses = append(addresses, m.Addresses)
			}
			if got := fmt.Sprint(addresses); got != "[[127.0.0.1 127.0.0.3] [127.0.0.2]]" {
				t.Fatalf("the machines are at %s", got)
			}
			for i, node := range pasted(t, report) {
				if got := node.Machine.UUID.Value + node.Machine.Serial.Value + node.Machine.MAC.Value; got != c.marks[i] {
					t.Errorf("machine %d is named by %q, want %q", i, got, c.marks[i])
				}
			}
			if got := codes(report.Findings); got != strings.TrimSpace(strings.Repeat("identity-unusable ", c.warnings)) {
				t.Errorf("the findings are %v", report.Findings)
			}
		})
	}
}

func TestPlaceholders(t *testing.T) {
	for _, uuid := range []string{"", "not settable", zeros, "ffffffff-ffff-ffff-ffff-ffffffffffff", "03000200-0400-0500-0006-000700080009"} {
		if !placeholderUUID(uuid) {
			t.Errorf("%q passes for a UUID", uuid)
		}
	}
	// Supermicro's are zeros and a MAC.
	if uuid := "00000000-0000-0000-0000-ac1f6b0a0b0c"; placeholderUUID(uuid) {
		t.Errorf("%s is taken for a placeholder", uuid)
	}
	for serial, want := range map[string]bool{
		"": true, "To Be Filled By O.E.M.": true, "Default string": true, "System Serial Number": true, "Not Specified": true,
		"0123456789": true, "N/A": true, "0000000": true, "......": true,
		"7XK2Q93": false, "NA1234": false, "0123456789A": false, "VMware-56 4d 01": false,
	} {
		if placeholderSerial(serial) != want {
			t.Errorf("serial %q: placeholder is not %v", serial, want)
		}
	}
}

func TestTheBlockNamesAFreeDiskOrNone(t *testing.T) {
	ceph, stick := drive("sda", "CEPH", 10, "bluestore"), drive("sdb", "STICK", 1, "iso9660")
	loop := facts.Disk{Path: "/dev/loop0", Size: 1, ReadOnly: true}
	twin := drive("sdd", "TWIN", 20)
	twin.WWID = "naa.1"
	for name, c := range map[string]struct {
		disks                  []facts.Disk
		system, want, findings string
	}{
		"the smallest free one": {disks: []facts.Disk{loop, ceph, stick, drive("sdc", "BIG", 90), drive("sdd", "0123", 20)}, want: "0123"},
		"a shared serial":       {disks: []facts.Disk{drive("sdc", "TWIN", 90), twin}, want: "naa.1"},
		"already installed":     {disks: []facts.Disk{drive("sdc", "BIG", 90), twin}, system: "/dev/sdc", want: "BIG"},
		"none free":             {disks: []facts.Disk{loop, ceph, stick}, want: "/dev/inherited", findings: "no-free-disk"},
		"none at all":           {disks: []facts.Disk{loop}, want: "/dev/inherited", findings: "no-free-disk"},
	} {
		t.Run(name, func(t *testing.T) {
			readings := blank(uuidA, "A", macA, 1)
			readings[0].Machine.Disks, readings[0].Machine.SystemDisk = c.disks, c.system
			report := Summarise(readings, nil)
			block, picked := report.Machines[0].NodeBlock, pasted(t, report)[0].Install.Disk
			if got := picked.Path.Value + picked.Serial.Value + picked.WWID.Value; got != c.want || codes(report.Findings) != c.findings {
				t.Errorf("the disk is %q, want %q; findings %v\n%s", got, c.want, report.Findings, block)
			}
			if strings.Contains(block, "No disk is free") != (c.findings != "") {
				t.Errorf("the block is wrong about a free disk:\n%s", block)
			}
			for _, d := range c.disks {
				listed := slices.ContainsFunc(report.Machines[0].Disks, func(shown Disk) bool { return shown.Path == d.Path })
				if want := d.Path != loop.Path; listed != want || strings.Contains(block, d.Path) != want {
					t.Errorf("%s: being shown is not %v\n%s", d.Path, want, block)
				}
			}
		})
	}
}

func TestWhatAMachineSaysStaysText(t *testing.T) {
	for _, odd := range append(testenv.OddTexts(), "a\n      b: {address: 127.0.0.9}", "a\ufeff\uffff\x00") {
		if placeholderSerial(odd) || strings.Contains(odd, "*") {
			// These would not be used to name a box or a disk.
			odd = "S" + strings.ReplaceAll(odd, "*", "")
		}
		readings := blank("", odd, macA, 1)
		m := &readings[0].Machine
		m.Identity.Product, m.Disks = odd, []facts.Disk{drive("sda", odd, 1), drive(odd, odd+"2", 2)}
		nodes := pasted(t, Summarise(readings, nil))
		if len(nodes) != 1 || nodes[0].Machine.Serial.Value != odd || nodes[0].Install.Disk.Serial.Value != odd {
			t.Errorf("%q did not come back as it was: %+v", odd, nodes[0])
		}
	}
}

func TestNodesOfTheClusterFileAreRecognised(t *testing.T) {
	two := slices.Concat(blank(uuidA, "A", macA, 1, 3), blank(zeros, "A", macB, 2))
	for entries, want := range map[string]string{
		"n: {address: 127.0.0.3}":                                 "n, ",
		"n: {address: 127.0.0.9, install: {address: 127.0.0.2}}":  ",n ",
		"n: {address: 127.0.0.9}":                                 ", ",
		"node-127-0-0-1: {address: 127.0.0.9}":                    ", ",
		"n: {address: 127.0.0.2, machine: {serial: A}}":           ",n ",
		"n: {address: 127.0.0.9, machine: {serial: A}}":           ", ",
		"n: {address: 127.0.0.9, machine: {uuid: " + zeros + "}}": ", ",
		"n: {address: 127.0.0.9, machine: {uuid: " + uuidA + "}}": "n, node-elsewhere",
		"n: {address: n.example, machine: {uuid: " + uuidA + "}}": "n, ",
		"n: {address: 127.0.0.1, machine: {uuid: " + uuidB + "}}": ", wrong-machine",
		"n: {address: 127.0.0.2, machine: {uuid: " + uuidA + "}}": "n, wrong-machine node-elsewhere",
	} {
		nodes := load(t, blockIndent+entries)
		report := Summarise(two, nodes)
		findings := slices.DeleteFunc(report.Findings, func(f finding.Finding) bool { return f.Code == finding.IdentityUnusable })
		if got := report.Machines[0].Node + "," + report.Machines[1].Node + " " + codes(findings); got != want || findings.HasErrors() {
			t.Errorf("%s: got %q, want %q", entries, got, want)
		}
		for i, m := range report.Machines {
			block := load(t, m.NodeBlock)[0]
			if isNode := m.Node != ""; (block.Name == nodes[0].Name) != isNode || isNode && block.Address != nodes[0].Address ||
				!slices.Contains(m.Addresses, block.Address) && block.Install.Address.Value != m.Addresses[0] {
				t.Errorf("%s: machine %d has the block\n%s", entries, i, m.NodeBlock)
			}
		}
	}
}

func TestOnlyExpectedAnswersAreMissed(t *testing.T) {
	reading := func(address string, named bool, access facts.Access, greeting talos.Greeting) Reading {
		return Reading{Target{address, named}, greeting, facts.Machine{Address: address, Access: access}}
	}
	cp1 := talos.Greeting{Answered: true, Hostname: "cp1", Authority: "ours"}
	readings := []Reading{
		reading("127.0.0.1", false, facts.Unreachable, talos.Greeting{}),
		reading("127.0.0.2", true, facts.Unreachable, talos.Greeting{}),
		reading("127.0.0.3", false, facts.Unreachable, talos.Greeting{Answered: true}),
		reading("127.0.0.4", false, facts.Foreign, cp1),
		reading("127.0.0.5", true, facts.Foreign, cp1),
		reading("127.0.0.6", false, facts.Foreign, talos.Greeting{Answered: true, Hostname: "cp1", Authority: "theirs"}),
	}
	report := Summarise(readings, load(t, blockIndent+"n: {address: 127.0.0.5}"))
	got := report.Findings.Error()
	if got != "127.0.0.2 does not answer: ; 127.0.0.3 answers, but cannot be read: " || report.Findings.HasErrors() {
		t.Errorf("the findings are %+v", []finding.Finding(report.Findings))
	}
	if got := fmt.Sprint(report.Configured); got != "[{cp1 [127.0.0.4 127.0.0.5] n} {cp1 [127.0.0.6] }]" {
		t.Errorf("the configured machines are %s", got)
	}
	if len(Summarise(readings[:1], nil).Findings) > 0 || !Summarise(readings[:2], nil).Findings.HasErrors() {
		t.Error("with no answer at all, only an address that was named should fail the run")
	}
}
