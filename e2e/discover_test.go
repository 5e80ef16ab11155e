package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/inspect/discover"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

func TestDiscoveredMachinesCanBePastedIntoAClusterFile(t *testing.T) {
	const sharedUUID, gb = "5f0c8e1a-7b3d-4c52-9a10-0000000000aa", 1_000_000_000
	second := testenv.Subnet(t) + "11"
	w := newWorld(t, shape{controlPlanes: 1, workers: 2, machines: lab.Machines{Machines: map[string]lab.Hardware{
		"cp1": {UUID: lab.Blank, Serial: "BOARD-1", Links: []lab.Link{{Network: "default"}, {Network: "default", Lease: second}, {}}},
		"w1": {Talos: "v1.13.9", UUID: sharedUUID, Serial: "Default string", Links: []lab.Link{{MAC: "02:00:00:00:00:21"}}, Disks: []lab.Disk{
			{Serial: "osd", Size: 32 * gb, Holds: "bluestore"},
			{Serial: "stick", Size: 16 * gb, Holds: lab.HoldsISO},
			{Serial: "large", Size: 500 * gb},
			{Serial: "small", Size: 64 * gb},
		}},
		"w2": {Talos: "v1.14.0", UUID: sharedUUID, Serial: "BOARD-\x1b[2J|3",
			Disks: []lab.Disk{{Serial: "twin", Size: 500 * gb}, {Serial: "twin", Size: 64 * gb}}},
	}}})
	before := w.lab.Ledger()
	targets := []string{"discover", w.subnet + "11-30", second, w.address("w1"), "--timeout", "1m"}
	find := func(args ...string) (report discover.Report) {
		w.must(json.Unmarshal([]byte(w.talward(0, append(args, "-o", "json")...).stdout), &report))
		return report
	}

	var seen []string
	for _, m := range find(targets...).Machines {
		var states []discover.LinkState
		for _, link := range m.Links {
			states = append(states, link.State)
		}
		seen = append(seen, fmt.Sprint(m.Node, " ", m.Addresses, " ", m.Talos, " ", len(m.Disks), " ", states))
	}
	w.equal("each machine's node, addresses, Talos, disks and links", seen, []string{
		fmt.Sprintf("cp1 [%s %s] v1.12.6 2 [up up no-carrier]", w.address("cp1"), second),
		fmt.Sprintf("w1 [%s] v1.13.9 4 [up]", w.address("w1")),
		fmt.Sprintf("w2 [%s] v1.14.0 2 [up]", w.address("w2")),
	})
	for format, serial := range map[string]string{"text": "[2J|3", "markdown": `\[2J\|3`} {
		o := w.talward(0, append(targets, w.subnet+"31", "-o", format)...).says(serial,
			"bluestore", "installation media", "02:00:00:00:00:21", "has no UUID", "shares its UUID", w.subnet+"31 does not answer", "3 machines")
		w.equal("escapes and reports of silence in\n"+o.String(),
			[]int{strings.Count(o.String(), "\x1b"), strings.Count(o.String(), "does not answer")}, []int{0, 1})
	}
	w.talward(cli.ExitFailure, "discover", w.subnet+"31").says("error[no-answer]")
	w.talward(cli.ExitFailure, "discover", w.address("w1"), "-f", w.path("absent.yaml")).says("no cluster file")

	// The package's folder has neither a cluster file nor secrets.
	blocks := func(args ...string) string {
		var stdout, stderr strings.Builder
		if code := cli.Run(t.Context(), append([]string{"discover", "--nodes", "--timeout", "1m"}, args...), nil, &stdout, &stderr); code != 0 {
			t.Fatalf("exit %d: %s", code, &stderr)
		}
		return stdout.String()
	}
	text, err := os.ReadFile(w.path("cluster.yaml"))
	w.must(err)
	head, _, _ := strings.Cut(strings.Replace(string(text), `install: {disk: {serial: "*-system"}}`, "", 1), "      cp1:")
	pasted := head + blocks(w.address("cp1"), second) + "  workers:\n    nodes:\n" + blocks(w.subnet+"16/28")
	testenv.WriteFiles(t, w.dir, map[string]string{"cluster.yaml": pasted})
	w.talward(0, "check")
	var disks []string
	for _, node := range w.plan(cli.ExitChanges).Nodes {
		_, about, _ := strings.Cut(node.Disk, " ")
		disks = append(disks, about)
	}
	w.equal("the install disks of\n"+pasted, disks, []string{
		"(128 GB, Lab Disk, serial cp1-system)", "(64 GB, Lab Disk, serial small)", "(64 GB, Lab Disk, serial twin)",
	})
	w.ledgerIs(before)

	name := "node-" + strings.ReplaceAll(w.address("cp1"), ".", "-")
	w.talward(0, "render", "--out", w.path("rendered"))
	w.talosctl("cp1", "apply-config", "--insecure", "--file", w.path("rendered/"+name+".yaml"))
	w.eventually("the installed machine to be named as configured", func() bool {
		return len(find("discover", w.subnet+"11-12", "--timeout", "1m").Configured) == 1
	})
	w.talward(0, targets...).says("2 machines in maintenance mode, and 1 configured (" + name + " at " + w.address("cp1") + ")")
}
