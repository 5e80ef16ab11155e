package ceph

import (
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

func judgeGate(w *world) finding.List { return Gate(w.seen, w.file, w.target) }

func TestGateConcernsOnlyNodesWithDaemons(t *testing.T) {
	play(t, judgeGate, []scene{
		{"reboot", func(*world) {}, "", nil},
		{"wipe", (*world).wipe, "", nil},
		{"replace", (*world).replace, "", nil},
		{"no Rook", func(w *world) { w.seen.Ceph = facts.Ceph{} }, "", nil},
		{"external", func(w *world) { w.External = true; w.fail("OSD_FULL", "") }, "", nil},
		{"unreadable", func(w *world) { w.seen.Ceph = facts.Ceph{Problem: "403 Forbidden"} }, "unknown", []string{"403 Forbidden"}},
		{"no daemons", func(w *world) { w.aim("w1"); w.remove(); w.drain("n2") }, "", nil},
		{"a mon that may be anywhere", func(w *world) { w.aim("w1"); w.Mons[1] = daemon{ID: "b"} }, "daemon-down", nil},
		{"another name in Kubernetes", func(w *world) { w.target.Name = "one"; w.stop("n2") }, "mon-quorum pool-stops daemon-down", nil},
		{"the second cluster is ill", func(w *world) {
			other := newWorld()
			other.Namespace = "other"
			other.fail("OSD_FULL", "1 full osd(s)")
			w.seen.Ceph.Clusters = append(w.seen.Ceph.Clusters, *other.CephCluster)
		}, "unhealthy", []string{"other/main", "!storage/main"}},
	})
}

func TestGateWantsAFreshStatus(t *testing.T) {
	justReady := func(w *world) { w.OSDs[1].Since = noon.Add(-5 * time.Second) }
	frozen := func(w *world) { w.Status.Checked = noon.Add(-4 * time.Minute) }
	play(t, judgeGate, []scene{
		{"older than a pod", justReady, "pending", nil},
		{"of the same second", func(w *world) { w.Mons[2].Since = w.Status.Checked }, "pending", nil},
		{"old warnings wait too", func(w *world) { justReady(w); w.warn("OSD_DOWN", "1 osds down") }, "pending", nil},
		{"others do not", func(w *world) { justReady(w); w.fail("OSD_FULL", "") }, "pending unhealthy", nil},
		{"two polls missed", func(w *world) { w.Status.Checked = noon.Add(-170 * time.Second) }, "", nil},
		{"frozen", frozen, "stale", []string{"4m0s old", "kubectl -n rook logs"}},
		{"frozen before a change", func(w *world) { frozen(w); justReady(w) }, "stale", nil},
		{"a longer interval", func(w *world) { frozen(w); w.Status.Interval = 5 * time.Minute }, "", nil},
		{"the operator has just moved", func(w *world) { frozen(w); w.seen.Ceph.Operator.Since = noon.Add(-time.Second) }, "pending", nil},
		{
			"the operator's node is dead", func(w *world) { frozen(w); w.seen.Kubernetes.Nodes["w1"] = facts.Node{} },
			"stale", []string{"delete pod"},
		},
		{"never taken", func(w *world) { w.Status = facts.CephStatus{} }, "stale", []string{"never"}},
		{"disabled", func(w *world) { w.Status.Disabled = true }, "stale", []string{`"disabled":false`}},
		{"the workstation is ahead", func(w *world) { w.seen.Ceph.Now, w.seen.Taken = noon, noon.Add(time.Hour) }, "", nil},
		{"the workstation is behind", func(w *world) { frozen(w); w.seen.Ceph.Now, w.seen.Taken = noon, w.Status.Checked }, "stale", nil},
		{"a node is ahead", func(w *world) { w.Mons[1].Since = noon.Add(time.Hour) }, "stale", []string{"1h0m0s in the future"}},
		{"the target's going down is no news", func(w *world) { w.stop("n1"); w.OSDs[0].Since = noon }, "", nil},
	})
}

func TestGateJudgesHealth(t *testing.T) {
	play(t, judgeGate, []scene{
		{"a warning", func(w *world) { w.warn("RECENT_CRASH", "1 daemons have recently crashed") }, "unhealthy",
			[]string{"RECENT_CRASH: 1 daemons", "allowWarnings: [RECENT_CRASH]"}},
		{"allowed", func(w *world) { w.warn("RECENT_CRASH", ""); w.allow("RECENT_CRASH") }, "", nil},
		{"one of two allowed", func(w *world) { w.warn("RECENT_CRASH", ""); w.warn("SLOW_OPS", ""); w.allow("RECENT_CRASH") }, "unhealthy",
			[]string{"[RECENT_CRASH, SLOW_OPS]", "!RECENT_CRASH:"}},
		{"degraded", func(w *world) { w.warn("PG_DEGRADED", "") }, "unhealthy", []string{"!allowWarnings"}},
		{"an error is no warning", func(w *world) { w.fail("OSD_FULL", ""); w.allow("OSD_FULL") }, "unhealthy", nil},
		{"the query failed", func(w *world) { w.fail("error", "timed out") }, "unhealthy", []string{"timed out"}},
		{"no details", func(w *world) { w.Status.Health = "HEALTH_WARN" }, "unhealthy", nil},
		{"muted", func(w *world) { w.warn("AUTH_INSECURE", ""); w.Status.Health = "HEALTH_OK" }, "", nil},
		{"muted beside a drain", func(w *world) { w.warn("AUTH_INSECURE", ""); w.Status.Checks[0].Muted = true; w.drain("n1") }, "", nil},
		{"a mute hides no lost copy", func(w *world) { w.warn("PG_DEGRADED", ""); w.Status.Health = "HEALTH_OK" }, "unhealthy", nil},
	})
}

func TestGateJudgesTheSurvivors(t *testing.T) {
	drained := func(w *world) { w.drain("n1"); w.target.Down = true }
	play(t, judgeGate, []scene{
		{"drained", drained, "", nil},
		{"down by itself", func(w *world) { w.drain("n1"); w.wipe() }, "", nil},
		{"its Node is gone", func(w *world) { drained(w); w.replace(); delete(w.seen.Kubernetes.Nodes, "n1") }, "", nil},
		{"dead before Kubernetes knows", func(w *world) {
			w.target.Down, w.target.Machine = true, facts.Machine{Access: facts.Unreachable}
			w.warn("OSD_DOWN", "1 osds down")
		}, "", nil},
		{"broken, but its OSD runs", func(w *world) { w.target.Down = true; w.warn("PG_DEGRADED", "") }, "unhealthy", nil},
		{"a mon explains no OSD", func(w *world) {
			w.Mons[0].Ready = false
			w.warn("MON_DOWN", "1/3 mons down")
			w.warn("PG_DEGRADED", "")
		},
			"unhealthy", []string{"PG_DEGRADED", "!MON_DOWN"}},
		{"more OSDs down than it has", func(w *world) { drained(w); w.warn("OSD_DOWN", "2 osds down") }, "unhealthy", nil},
		{"more hosts", func(w *world) { drained(w); w.warn("OSD_HOST_DOWN", "2 hosts (2 osds) down") }, "unhealthy", nil},
		{"more mons", func(w *world) { drained(w); w.warn("MON_DOWN", "2/5 mons down") }, "unhealthy", nil},
		{"its own rack", func(w *world) {
			drained(w)
			w.OSDs[0].Location["rack"] = "r1"
			w.warn("OSD_RACK_DOWN", "1 rack (1 osds) down")
		}, "", nil},
		{"not the root", func(w *world) { drained(w); w.warn("OSD_ROOT_DOWN", "1 root (3 osds) down") }, "unhealthy", nil},
		{"inactive data", func(w *world) { drained(w); w.warn("PG_AVAILABILITY", "") }, "unhealthy", nil},
		{"inactive for want of the target", func(w *world) {
			drained(w)
			w.Pools[0].Size, w.Pools[0].MinSize = 1, 1
			w.warn("PG_AVAILABILITY", "")
		}, "", nil},
		{"noout by hand", func(w *world) { drained(w); w.Budgets.NoOut = false }, "unhealthy", []string{"OSD_FLAGS"}},
		{"its full disk", func(w *world) { w.wipe(); w.fail("MON_DISK_CRIT", "mon a is very low on available space") }, "", nil},
		{"another's too", func(w *world) { w.wipe(); w.warn("MON_DISK_LOW", "mons a,b are low on available space") }, "unhealthy", nil},
		{"its mgr", func(w *world) { drained(w); w.Mgrs = []daemon{{ID: "a"}}; w.warn("MGR_DOWN", "no active mgr") }, "", nil},
		{"another's mgr", func(w *world) { drained(w); w.Mgrs = []daemon{{Node: "n2"}}; w.warn("MGR_DOWN", "") }, "unhealthy", nil},
		{"another is drained", func(w *world) { w.drain("n2") }, "mon-quorum pool-stops daemon-down unhealthy budget",
			[]string{"osd.1 on n2: its Node is cordoned", "kubectl uncordon n2"}},
		{"another died a moment ago", func(w *world) { w.seen.Kubernetes.Nodes["n2"] = facts.Node{} }, "mon-quorum pool-stops daemon-down",
			[]string{"has 1 of its 3 mons up and needs 2"}},
		{"another died before Kubernetes knows", func(w *world) { w.seen.Ceph.Silent = []string{"n2"} }, "mon-quorum pool-stops daemon-down",
			[]string{"osd.1 on n2: its machine does not answer"}},
		{"silent itself", func(w *world) { w.seen.Ceph.Silent = []string{"n1"}; w.warn("OSD_DOWN", "1 osds down") }, "", nil},
		{"a silent node without Ceph", func(w *world) { w.seen.Ceph.Silent = []string{"w1"} }, "", nil},
		{"another fails during the drain", func(w *world) { drained(w); w.OSDs[2].Ready = false }, "daemon-down", nil},
	})
}

func TestGateProtectsTheMons(t *testing.T) {
	sole := func(w *world) { w.Mons = w.Mons[:1] }
	onUserVolume := func(w *world) {
		sole(w)
		w.Mons[0].Path = "/var/mnt/rook/data"
		w.target.Machine.Volumes["/var/mnt"] = facts.Provisioned{Type: "directory", Phase: "ready", MountPath: "/var/mnt"}
		w.target.Machine.Volumes["u-rook"] = facts.Provisioned{
			Type: "partition", Phase: "ready", Disk: "/dev/sdc", Parent: "/var/mnt", MountPath: "rook",
		}
	}
	play(t, judgeGate, []scene{
		{"the only one reboots", sole, "mon-quorum", nil},
		{"the only one is down, and Ceph silent", func(w *world) { sole(w); w.stop("n1"); w.fail("error", "") }, "", nil},
		{"the only one is wiped", func(w *world) { sole(w); w.wipe() }, "mons-wiped", []string{"1 of its 1 mons (mon.a)"}},
		{"even when down", func(w *world) { sole(w); w.stop("n1"); w.replace() }, "mons-wiped", nil},
		{"only the log is wiped", func(w *world) { sole(w); w.target.Loss.Volumes = []string{"LOG"} }, "mon-quorum", nil},
		{"one of two", func(w *world) { w.Mons = w.Mons[:2]; w.wipe() }, "mon-quorum", nil},
		{"two of three on the node", func(w *world) { w.Mons[1].Node = "n1"; w.wipe() }, "mons-wiped", nil},
		{"two of three in one run", func(w *world) { w.OSDs = nil; w.wipe(); w.target.Beside = []string{"n2"} }, "mons-wiped", nil},
		{
			"another's Node is gone", func(w *world) { w.OSDs = nil; w.wipe(); delete(w.seen.Kubernetes.Nodes, "n2") },
			"mons-wiped daemon-down", nil,
		},
		{"two of five", func(w *world) { w.addMon("n4"); w.addMon("n5"); w.wipe(); w.target.Beside = []string{"n4"} }, "", nil},
		{"two of four", func(w *world) { w.addMon("n4"); w.target.Beside = []string{"n4"} }, "mon-quorum", []string{"at a time"}},
		{"on a volume that survives", func(w *world) { onUserVolume(w); w.wipe() }, "mon-quorum", nil},
		{"beside that volume", func(w *world) { onUserVolume(w); w.wipe(); w.Mons[0].Path = "/var/mnt/rook2" }, "mons-wiped", nil},
		{
			"that volume's disk is wiped",
			func(w *world) { onUserVolume(w); w.target.Loss.Disks = []facts.Disk{{Path: "/dev/sdc"}} }, "mons-wiped", nil,
		},
		{"on a network volume", func(w *world) { sole(w); w.Mons[0].OnClaim, w.Mons[0].Portable = true, true; w.replace() }, "mon-quorum", nil},
		{"on a local claim in /var", func(w *world) { sole(w); w.Mons[0].OnClaim = true; w.wipe() }, "mons-wiped", nil},
		{"a single node reboots", (*world).alone, "downtime(warning)", nil},
		{"a single node is wiped", func(w *world) { w.alone(); w.wipe() }, "mons-wiped downtime(warning)", nil},
	})
}

func TestGateProtectsThePools(t *testing.T) {
	size := func(w *world, size, minSize int) { w.Pools[0].Size, w.Pools[0].MinSize = size, minSize }
	racks := func(w *world) {
		w.addOSD("n4")
		w.addOSD("n5")
		w.Pools[0].Domain = "rack"
		for i, rack := range []string{"r1", "r2", "r3", "r1", "r2"} {
			w.OSDs[i].Location["rack"] = rack
		}
	}
	play(t, judgeGate, []scene{
		{"size 1", func(w *world) { size(w, 1, 1) }, "pool-stops", []string{"0 of its 1 copies"}},
		{"size 1 is replaced", func(w *world) { size(w, 1, 1); w.replace() }, "pool-lost", []string{"ceph osd out 0"}},
		{"size 1 on a dead node", func(w *world) { size(w, 1, 1); w.drain("n1"); w.replace() }, "pool-lost", nil},
		{"size 1 on other disks", func(w *world) { size(w, 1, 1); w.Pools[0].Class, w.OSDs[1].Class = "hdd", "hdd" }, "", nil},
		{"size 2", func(w *world) { size(w, 2, 1) }, "", nil},
		{"min_size 3", func(w *world) { size(w, 3, 3) }, "pool-stops", nil},
		{"a class on two hosts", func(w *world) { w.Pools[0].Class, w.OSDs[2].Class = "ssd", "hdd" }, "pool-stops", nil},
		{"copies by OSD", func(w *world) { w.Pools[0].Domain = "osd"; w.addOSD("n1") }, "pool-stops", nil},
		{"copies by host", func(w *world) { w.addOSD("n1") }, "", nil},
		{"erasure coding 2+2", func(w *world) { w.addOSD("n4"); size(w, 4, 3); w.Pools[0].Needed = 2 }, "", nil},
		{"two copies in a rack", func(w *world) { racks(w); size(w, 4, 3); w.Pools[0].PerDomain = 2 }, "", nil},
		{
			"both of them", func(w *world) { racks(w); size(w, 4, 3); w.Pools[0].PerDomain = 2; w.target.Beside = []string{"n4"} },
			"pool-stops", nil,
		},
		{"together in a rack", func(w *world) { racks(w); w.target.Beside = []string{"n4"} }, "", nil},
		{"together across racks", func(w *world) { racks(w); w.target.Beside = []string{"n5"} }, "together pool-stops", []string{"rack r1, r2"}},
		{"together however many copies", func(w *world) { w.addOSD("n4"); size(w, 4, 2); w.target.Beside = []string{"n4"} }, "together", nil},
		{"beside a node without Ceph", func(w *world) { w.target.Beside = []string{"w1"} }, "", nil},
		{"one of three leaves", (*world).remove, "too-few-domains", []string{"room for 2", "talward replace n1"}},
		{"one of four leaves", func(w *world) { w.addOSD("n4"); w.remove() }, "", nil},
		{"a rack's only node leaves", func(w *world) { racks(w); w.aim("n3"); w.remove() }, "too-few-domains", nil},
	})
}

func TestGateWantsTheBudgetsAtRest(t *testing.T) {
	play(t, judgeGate, []scene{
		{"backfill under HEALTH_OK", func(w *world) {
			w.Budgets = facts.CephBudgets{Managed: true, Draining: "n2", Blocked: []string{"n1", "n3"}}
		},
			"budget", []string{"n2 as draining", "does not exist"}},
		{"from its own last reboot", func(w *world) { w.Budgets.Draining = "n1" }, "budget", nil},
		{"a blocking one is left", func(w *world) { w.Budgets.Blocked = []string{"n3"} }, "budget", nil},
		{"one for a host that was purged", func(w *world) { w.Budgets.Blocked = []string{"n9"} }, "", nil},
		{"none allowed", func(w *world) { w.Budgets.Allowed = 0 }, "budget", nil},
		{"none allowed for want of the target", func(w *world) { w.stop("n1"); w.Budgets.Allowed = 0 }, "", nil},
		{"an OSD is left out", func(w *world) { w.Budgets.Excluded = []string{"1"} }, "budget", []string{"osd.1"}},
		{"the target's is", func(w *world) { w.stop("n1"); w.Budgets.Excluded = []string{"0"} }, "", nil},
		{"down while another drains", func(w *world) { w.stop("n1"); w.Budgets.Draining = "n2" }, "budget", nil},
		{"no pool yet", func(w *world) { w.Pools, w.Budgets.Default = nil, false }, "", nil},
		{"not managed", func(w *world) { w.Budgets = facts.CephBudgets{} }, "budget(warning)", []string{"managePodBudgets"}},
	})
}

func TestRecovered(t *testing.T) {
	purged := func(w *world) { w.replace(); w.OSDs = w.OSDs[1:] }
	play(t, func(w *world) finding.List { return Recovered(w.seen, w.file, w.target) }, []scene{
		{"whole", func(*world) {}, "", nil},
		{"unreadable", func(w *world) { w.seen.Ceph.Problem = "no answer" }, "unknown", nil},
		{"no daemons", func(w *world) { w.aim("w1"); w.drain("n2") }, "", nil},
		{"no daemons, and replaced", func(w *world) { w.aim("w1"); w.replace(); w.drain("n2") }, "", nil},
		{"still cordoned", func(w *world) { w.drain("n1"); w.target.Down = true }, "recovering", []string{"kubectl uncordon n1"}},
		{"an OSD is starting", func(w *world) { w.OSDs[0].Ready = false }, "recovering", []string{"osd.0 on n1"}},
		{"silent, with pods that look ready", func(w *world) { w.seen.Ceph.Silent = []string{"n1"} }, "recovering", []string{"does not answer"}},
		{"HEALTH_OK from before", func(w *world) { w.OSDs[0].Since = noon }, "pending", nil},
		{"degraded", func(w *world) { w.warn("PG_DEGRADED", "") }, "unhealthy", nil},
		{"an allowed warning", func(w *world) { w.warn("RECENT_CRASH", ""); w.allow("RECENT_CRASH") }, "", nil},
		{"backfill", func(w *world) { w.Budgets.Draining = "n1" }, "budget", nil},
		{"no budgets", func(w *world) { w.Budgets = facts.CephBudgets{} }, "", nil},
		{"its neighbour is still out", func(w *world) { w.drain("n2"); w.target.Beside = []string{"n2"} }, "", nil},
		{"another letter", func(w *world) { w.replace(); w.Mons[0].ID = "d" }, "", nil},
		{"failed over elsewhere", func(w *world) { w.replace(); w.Mons[0].ID, w.Mons[0].Node = "d", "w1" }, "", nil},
		{"no mon yet", func(w *world) { w.replace(); w.Mons = w.Mons[1:] }, "recovering", []string{"2 of its 3 mons"}},
		{
			"no OSD yet", func(w *world) { purged(w); w.target.Machine.Disks[1] = drive("sdb", "new", "") },
			"recovering", []string{byID("new"), `"path":"/spec/storage/nodes/0/devices"`},
		},
		{
			"purged, and data on the move",
			func(w *world) { w.addOSD("n4"); purged(w); w.Mons[0].Node = "n4"; w.warn("PG_DEGRADED", "") }, "unhealthy", nil,
		},
	})
}

func TestAWipeWithoutKubernetesGoesByTheDisks(t *testing.T) {
	wipe := gate.Loss{Volumes: []string{"EPHEMERAL"}}
	for name, c := range map[string]struct {
		signature string
		loss      gate.Loss
		refused   bool
	}{"a wipe beside an OSD": {"bluestore", wipe, true}, "a reboot": {"bluestore", gate.Loss{}, false}, "no Ceph": {"xfs", wipe, false}} {
		m := facts.Machine{Disks: []facts.Disk{{Contents: []facts.Volume{{Signature: c.signature}}}}}
		if findings := Blind(gate.Target{Machine: m, Loss: c.loss}); findings.HasErrors() != c.refused {
			t.Errorf("%s: got %v", name, findings)
		}
	}
}

func TestAPortableOSDWithNowhereToGoIsTheDrainedNodes(t *testing.T) {
	strand := func(w *world) {
		w.drain("n1")
		w.target.Down = true
		w.OSDs[0].Node, w.OSDs[0].Portable, w.OSDs[0].Unscheduled = "", true, true
	}
	play(t, judgeGate, []scene{
		{name: "drained", change: strand},
		{name: "not drained", change: func(w *world) { strand(w); w.target.Down = false }, want: "daemon-down unhealthy"},
		{
			name: "another node is out", change: func(w *world) { strand(w); w.seen.Kubernetes.Nodes["w1"] = facts.Node{} },
			want: "daemon-down unhealthy",
		},
		{name: "it has no pod", change: func(w *world) { strand(w); w.OSDs[0].Unscheduled = false }, want: "daemon-down unhealthy"},
	})
}

func TestAWipeWithoutKubernetesSeesAMonWithoutAnOSD(t *testing.T) {
	m := facts.Machine{Traces: facts.Traces{CephMon: facts.Yes}}
	if findings := Blind(gate.Target{Machine: m, Loss: gate.Loss{Volumes: []string{"EPHEMERAL"}}}); !findings.Has(finding.CephUnknown) {
		t.Errorf("got %v", findings)
	}
}
