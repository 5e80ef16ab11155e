package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

func summed(findings finding.List) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s %s %s: %s; fix: %s", f.Severity, f.Code, strings.Join(f.AllNodes(), "+"), f.Message, f.Fix))
	}
	return strings.Join(lines, "\n")
}

func TestALiveRunIsNotCalledInterrupted(t *testing.T) {
	desired, began := renderRepairFile(t), time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		updated     time.Duration
		off, blocks bool
		says, omits string
	}{
		"at work on the node": {
			updated: time.Second, says: "note operation-open w1: its reboot is under way, in the run of ada on laptop pid 7", omits: "interrupted",
		},
		"which is down for it": {
			updated: time.Second, off: true, blocks: true, says: "error operation-open w1: its reboot is under way", omits: "talward replace",
		},
		"left by an earlier run": {updated: -time.Hour, says: "an interrupted reboot is still open", omits: "under way"},
	} {
		s := newScene(desired)
		s.Nodes, s.Facts.Taken = desired.Cluster.Nodes, began.Add(2*time.Minute)
		s.Running = &journal.Run{Holder: "laptop pid 7 (abc-def)", User: "ada", Command: "talward reboot w1", Began: began}
		s.Journal["w1"] = journal.Entry{Node: "w1", Operation: journal.Reboot, UUID: "w1", Touched: true, Updated: began.Add(c.updated)}
		if c.off {
			s.powerOff("w1")
		}
		p := plan.Apply(s.Input)
		got := summed(p.Findings)
		if !strings.Contains(got, "warning locked : ada on laptop pid 7 has been running `talward reboot w1` for 2m0s") ||
			!strings.Contains(got, c.says) || strings.Contains(got, c.omits) || p.Blocked() != c.blocks {
			t.Errorf("%s: got\n%s", name, got)
		}
		if row := plan.Statuses(s.Input)[3]; row.Operation != "reboot" || row.Running != (c.updated > 0) {
			t.Errorf("%s: the status is %+v", name, row)
		}
	}
}

func TestStatusShowsWhatAReadyNodeIsShortOf(t *testing.T) {
	desired := renderRepairFile(t)
	used := func(path string, percent uint64) facts.Space {
		return facts.Space{Filesystems: []facts.Filesystem{{Path: path, Size: 100, Available: 100 - percent}}}
	}
	for _, c := range []struct {
		space     facts.Space
		pressures []string
		want      string
	}{
		{used("/var", 79), nil, ""},
		{used("/var", 82), nil, "/var is 82% full"},
		{used("/var", 98), []string{"DiskPressure"}, "/var is 98% full; the kubelet reports DiskPressure"},
		{used("/var/mnt/data", 85), nil, ""},
		{used("/var/mnt/data", 95), nil, "/var/mnt/data is 95% full"},
		{used("/var", 10), []string{"MemoryPressure", "PIDPressure"}, "the kubelet reports MemoryPressure and PIDPressure"},
		{facts.Space{Problem: "no answer in time"}, nil, "disk space is unknown: no answer in time"},
	} {
		s := newScene(desired)
		s.Nodes, s.machine("w1").Space = desired.Cluster.Nodes[3:], c.space
		s.Facts.Kubernetes.Nodes["w1"] = facts.Node{Ready: true, BootID: "boot", Pressures: c.pressures}
		if got := plan.Statuses(s.Input)[0].Problem; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestNoCommandTakesOneNodesMachineForAnothers(t *testing.T) {
	bundle := quickBundle(t)
	byHardware := strings.NewReplacer("192.0.2.12}", "192.0.2.12, machine: {serial: two}}",
		"192.0.2.13}", "192.0.2.13, machine: {serial: three}}").
		Replace(repairFile)
	for name, file := range map[string]string{"by name": repairFile, "by hardware": byHardware} {
		desired := renderFile(t, bundle, file)
		// moved puts the machine of each node at the address of the next.
		moved := func(names ...string) *scene {
			s, before := newScene(desired), newScene(desired)
			before.machine("cp2").Identity.Serial, before.machine("cp3").Identity.Serial = "two", "three"
			for i, from := range names {
				to, m := s.machine(names[(i+1)%len(names)]), *before.machine(from)
				m.Name, m.Address, m.ControlPlane = to.Name, to.Address, to.ControlPlane
				*to = m
			}
			s.Nodes = desired.Cluster.Nodes[1:2]
			return s
		}
		const swapped = "error wrong-machine cp2: cp2 and cp3 have swapped addresses: " +
			"the machine at 192.0.2.12 is cp3, whose address in the file is 192.0.2.13, " +
			"and cp2 answers at 192.0.2.13; fix: give cp2 address: 192.0.2.13 in the file"
		for command, planner := range map[string]func(plan.Input) *plan.Plan{"apply": plan.Apply, "reboot": plan.Reboot, "repair": plan.Repair} {
			p := planner(moved("cp2", "cp3").Input)
			if !strings.Contains(summed(p.Findings), swapped) || p.HasWork() || p.Findings.Has(finding.NodeRenamed) {
				t.Errorf("%s, %s: got\n%s", name, command, summed(p.Findings))
			}
		}
		if got := plan.Statuses(moved("cp2", "cp3").Input)[0].Problem; got != "the machine at this address is cp3" {
			t.Errorf("%s: the status says %q", name, got)
		}
		got := summed(plan.Apply(moved("cp3", "cp2", "w1").Input).Findings)
		const elsewhere = "is cp3, whose address in the file is 192.0.2.13, and cp2 answers at 192.0.2.21"
		if !strings.Contains(got, elsewhere) || strings.Contains(got, "swapped") {
			t.Errorf("%s, three in a ring: got\n%s", name, got)
		}
	}
}

func TestAnUpgradeWarnsWhereTimeWouldComeByNTS(t *testing.T) {
	bundle := quickBundle(t)
	const old, next, usual = "v1.13.9 v1.34.3", "v1.14.0 v1.34.3", "time.cloudflare.com"
	const own = " patches: [{machine: {time: {servers: [ntp.example]}}}]"
	for name, c := range map[string]struct{ from, to, server, want string }{
		"the default server": {old, next, usual, "kind: TimeSyncConfig, ntp: {servers: [time.cloudflare.com]}"},
		"the fix": {
			old, next + " patches: [{apiVersion: v1alpha1, kind: TimeSyncConfig, ntp: {servers: [time.cloudflare.com]}}]", usual, "",
		},
		"beside the old section": {
			old, next + " patches: [{machine: {time: {bootTimeout: 2m}}}]", usual, "{machine: {time: {servers: [time.cloudflare.com]}}}",
		},
		"a server from DHCP":       {old, next, "192.0.2.1", ""},
		"its own server":           {old + own, next + own, "ntp.example", ""},
		"its own server, given up": {old + own, next, "ntp.example", "4460"},
		"no time sync":             {old, next + " patches: [{apiVersion: v1alpha1, kind: TimeSyncConfig, enabled: false}]", usual, ""},
		"not yet to 1.14":          {"v1.12.6 v1.34.3", old, usual, ""},
		"within 1.14":              {next, "v1.14.1 v1.34.3", usual, ""},
	} {
		s := upgradeScene(t, bundle, c.from, c.to)
		for i := range s.Facts.Machines {
			s.Facts.Machines[i].Network.TimeServers = []string{c.server}
		}
		// The patches are the workers' alone.
		s.Nodes = s.Nodes[3:]
		p := plan.Apply(s.Input)
		got := summed(p.Findings)
		if p.Findings.Has(finding.ClockWrong) != (c.want != "") || !strings.Contains(got, c.want) || p.Blocked() {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}
