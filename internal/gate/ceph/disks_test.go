package ceph

import (
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// install makes the target a machine in maintenance mode, to be installed on its first disk.
func (w *world) install(disks ...facts.Disk) {
	w.target.Machine, w.written = facts.Machine{Access: facts.Maintenance, Disks: disks}, disks[:1]
}

func (w *world) wipeDisk(i int) {
	w.written = w.target.Machine.Disks[i : i+1]
	w.target.Loss.Disks = w.written
}

func TestDisks(t *testing.T) {
	blank, data := drive("sda", "n1-system", ""), drive("sdb", "n1-data", "bluestore")
	selects := func(w *world, all facts.CephSelection) {
		w.Storage = facts.CephStorage{UseAllNodes: true, All: all}
	}
	unlist := func(w *world) { w.Storage.Nodes = w.Storage.Nodes[1:] }
	purge := func(w *world) { w.OSDs = w.OSDs[1:] }
	play(t, func(w *world) finding.List { return Disks(w.seen, w.target, w.written) }, []scene{
		{"all is well", func(*world) {}, "", nil},
		{"a machine that does not answer", func(w *world) { w.target.Machine = facts.Machine{} }, "", nil},
		{"an install beside the OSD", func(w *world) { w.install(blank, data) }, "", nil},
		{"an install on it", func(w *world) { w.install(data, blank) }, "disk",
			[]string{"serial n1-data", "ceph osd out 0", "scale deployment rook-ceph-osd-0", "ceph osd purge 0", "!Git"}},
		{"given twice", func(w *world) { w.install(data, blank); w.written = []facts.Disk{data, data} }, "disk", nil},
		{"a wipe of it", func(w *world) { w.remove(); w.wipeDisk(1) }, "disk", nil},
		{
			"one of two OSDs", func(w *world) { w.addOSD("n1"); w.OSDs[0].Path = "/dev/sdb"; w.wipeDisk(1) },
			"disk", []string{"ceph device ls", "!osd purge 0"},
		},
		{"once it is purged", func(w *world) { purge(w); unlist(w); w.remove(); w.wipeDisk(1) }, "", nil},
		{"purged but listed", func(w *world) { purge(w); w.wipeDisk(1) }, "disk", []string{"set aside"}},
		{
			"moved from a dead node", func(w *world) { w.stop("n2"); w.aim("w1"); w.install(data) },
			"disk node-unlisted(warning)", []string{"osd.1"},
		},
		{"under LVM", func(w *world) { w.install(drive("sdb", "n1-data", "lvm2-pv")) }, "disk", nil},
		{"someone else's LVM", func(w *world) { w.install(drive("sdc", "other", "lvm2-pv"), data) }, "", nil},
		{"LVM that may have an OSD's claim", func(w *world) {
			w.Storage, w.OSDs[0].OnClaim = facts.CephStorage{}, true
			w.install(drive("sdb", "n1-data", "lvm2-pv"))
		}, "disk", nil},
		{"LVM beside the disk of that claim", func(w *world) {
			w.Storage, w.OSDs[0].OnClaim, w.OSDs[0].Path = facts.CephStorage{}, true, byID("n1-data")
			w.install(drive("sdc", "other", "lvm2-pv"), data)
		}, "", nil},
		{"seen through a mapper", func(w *world) {
			mapper := drive("dm-0", "", "bluestore")
			mapper.Beneath = []string{"sdc"}
			w.install(drive("sdc", "other", "luks"), mapper)
		}, "disk", nil},
		{"a metadata device", func(w *world) {
			w.Storage.All.Config = map[string]string{"metadataDevice": "sdc"}
			w.install(drive("sdc", "fast", "lvm2-pv"), data)
		}, "disk", nil},
		{"blank, but named by id", func(w *world) { w.install(drive("sdb", "n1-data", ""), blank) }, "disk", []string{"set aside"}},
		{"a repair beside an OSD's partition", func(w *world) {
			system := &w.target.Machine.Disks[0]
			system.Contents = append(system.Contents, facts.Volume{Path: "/dev/sda3", Signature: "bluestore"})
			w.wipe()
			w.written = w.target.Machine.Disks[:1]
		}, "", nil},
		{"useAllDevices", func(w *world) {
			selects(w, facts.CephSelection{UseAllDevices: facts.Yes})
			w.install(blank, data)
		}, "", nil},
		{"an encrypted Talos is no OSD", func(w *world) {
			selects(w, facts.CephSelection{UseAllDevices: facts.Yes})
			w.install(systemDisk("sda"), data)
		}, "", nil},
		{"a filter", func(w *world) { selects(w, facts.CephSelection{DeviceFilter: "^sd."}); w.install(blank, data) }, "", nil},
		{"a filter that has LVM", func(w *world) {
			selects(w, facts.CephSelection{DevicePathFilter: "ata-n1"})
			w.install(drive("sdb", "n1-data", "lvm2-pv"))
		}, "disk", nil},
		{"the first selector wins", func(w *world) {
			selects(w, facts.CephSelection{DeviceFilter: "^nvme", UseAllDevices: facts.Yes})
			w.install(drive("sdb", "other", "lvm2-pv"))
		}, "", nil},
		{"unreadable, with an OSD at stake", func(w *world) { w.seen.Ceph = facts.Ceph{Problem: "no answer"}; w.install(data) }, "unknown", nil},
		{"unreadable, with nothing at stake", func(w *world) { w.seen.Ceph = facts.Ceph{Problem: "no answer"}; w.install(blank, data) }, "", nil},

		{"a bare name that fits", func(w *world) { w.Storage.Nodes[0].Devices = devices("sdb") }, "", nil},
		{"a bare name that slipped", func(w *world) { w.Storage.Nodes[0].Devices = devices("sda") }, "bare-name(warning)",
			[]string{`{"op":"add","path":"/spec/storage/nodes/0/devices","value":[{"name":"/dev/disk/by-id/ata-n1-data"}]}`}},
		{"on to the install disk", func(w *world) {
			w.Storage.Nodes[0].Devices = devices("/dev/sda")
			w.install(blank, drive("sdb", "new", ""))
		},
			"bare-name(warning)", []string{byID("new")}},
		{"on to the only disk", func(w *world) { w.Storage.Nodes[0].Devices = devices("sda"); w.install(blank) }, "disk", nil},
		{"for all nodes, on to the only disk of a new one", func(w *world) {
			selects(w, facts.CephSelection{Devices: devices("sda")})
			w.aim("w1")
			w.install(blank)
		}, "", nil},
		{"for all nodes, on to the only disk of one with an OSD", func(w *world) {
			selects(w, facts.CephSelection{Devices: devices("sda")})
			w.install(blank)
		}, "disk", nil},
		{"a first install, listed already", func(w *world) { purge(w); w.install(blank, drive("sdb", "n1-data", "")) }, "", nil},
		{"inherited from the cluster", func(w *world) { w.Storage.Nodes[0].Devices, w.Storage.All.Devices = nil, devices("sda") },
			"bare-name(warning)", []string{byID("n1-data"), "edit cephcluster main"}},
		{"for all nodes, on one without a disk", func(w *world) {
			selects(w, facts.CephSelection{Devices: devices("sda")})
			w.aim("w1")
			w.target.Machine.Disks = w.target.Machine.Disks[:1]
		}, "", nil},

		{"unlisted with an OSD", func(w *world) { unlist(w); w.ManagedBy = "Kustomization flux-system/rook" }, "node-unlisted(warning)",
			[]string{`"value":{"name":"n1","devices":[{"name":"/dev/disk/by-id/ata-n1-data"}]}`, "Kustomization flux-system/rook", "Git"}},
		{"unlisted with its disk", func(w *world) { unlist(w); purge(w) }, "node-unlisted(warning)", []string{"/dev/sdb"}},
		{
			"unlisted, returning to its mon", func(w *world) { unlist(w); purge(w); w.install(blank, drive("sdb", "new", "")) },
			"node-unlisted(note)", nil,
		},
		{"a mon alone is in order", func(w *world) { unlist(w); purge(w); w.target.Machine.Disks[1] = drive("sdb", "spare", "") }, "", nil},
		{"OSDs on claims need no entry", func(w *world) { unlist(w); w.OSDs[0].OnClaim = true }, "", nil},
		{
			"listed by its hostname label",
			func(w *world) { w.Storage.Nodes[0].Name, w.seen.Ceph.Hostnames = "one", map[string]string{"n1": "one"} }, "", nil,
		},
	})
}

func TestLostOSDs(t *testing.T) {
	swapped := func(w *world) {
		w.replace()
		w.OSDs[0].Ready = false
		w.target.Machine.Disks[1] = drive("sdb", "new", "")
	}
	secondDisk := func(w *world) {
		w.addOSD("n1")
		w.target.Machine.Disks = append(w.target.Machine.Disks, drive("sdc", "kept", "bluestore"))
	}
	play(t, func(w *world) finding.List { return LostOSDs(w.seen, w.target) }, []scene{
		{"up", func(*world) {}, "", nil},
		{"slow to start", func(w *world) { w.stop("n1") }, "", nil},
		{
			"moved to another controller",
			func(w *world) { w.stop("n1"); w.target.Machine.Disks[1] = drive("sdd", "renamed", "bluestore") }, "", nil,
		},
		{"may be inside LVM", func(w *world) { w.stop("n1"); w.target.Machine.Disks[1] = drive("sdb", "n1-data", "lvm2-pv") }, "", nil},
		{"two on one disk", func(w *world) {
			w.addOSD("n1")
			w.stop("n1")
			w.Storage.All.Config, w.target.Machine.Disks[1] = map[string]string{"osdsPerDevice": "2"}, drive("sdb", "n1-data", "lvm2-pv")
		}, "", nil},
		{"another node's", func(w *world) { w.stop("n2") }, "", nil},
		{"on a network volume", func(w *world) { swapped(w); w.OSDs[0].Portable = true }, "", nil},
		{"unreadable", func(w *world) { w.seen.Ceph.Problem = "no answer" }, "unknown", nil},
		{"disks unread", func(w *world) { swapped(w); w.target.Machine.Disks = nil }, "unknown", []string{"!purge"}},
		{"lost", swapped, "osd-lost", []string{
			`kubectl -n storage patch cephcluster main --type json -p ` +
				`'[{"op":"test","path":"/spec/storage/nodes/0/name","value":"n1"},{"op":"remove","path":"/spec/storage/nodes/0"}]'`,
			"ceph osd purge 0 --yes-i-really-mean-it\n   kubectl -n storage delete deployment rook-ceph-osd-0",
			`{"op":"add","path":"/spec/storage/nodes/-","value":{"name":"n1","devices":[{"name":"/dev/disk/by-id/ata-new"}]}}`, "!Git", "!n1-system",
		}},
		{
			"a mapped volume is not its disk", func(w *world) { swapped(w); w.target.Machine.Disks[1] = drive("rbd0", "", "luks") }, "osd-lost", nil,
		},
		{"its settings carry over", func(w *world) {
			swapped(w)
			entry := &w.Storage.Nodes[0]
			entry.Resources, entry.Devices[0].Config = `{"limits": {"memory": "8Gi"}}`, map[string]string{"deviceClass": "it's"}
		}, "osd-lost", []string{`"config":{"deviceClass":"it'\''s"}}],"resources":{"limits":{"memory":"8Gi"}}`}},
		{
			"under Flux", func(w *world) { swapped(w); w.ManagedBy = "HelmRelease storage/ceph" },
			"osd-lost", []string{"HelmRelease storage/ceph", "Git"},
		},
		{
			"after the first step", func(w *world) { swapped(w); w.Storage.Nodes = w.Storage.Nodes[1:] },
			"osd-lost", []string{"1. purge", byID("new"), `!"remove"`},
		},
		{"after the purge", func(w *world) { swapped(w); w.OSDs = w.OSDs[1:] }, "", nil},
		{"a new OSD runs beside the lost one", func(w *world) { swapped(w); secondDisk(w) }, "osd-lost",
			[]string{"osd purge 0", "!osd purge 3", `[{"name":"/dev/disk/by-id/ata-kept"},{"name":"/dev/disk/by-id/ata-new"}]`}},
		{
			"one of two, not known which", func(w *world) { swapped(w); secondDisk(w); w.stop("n1") },
			"osd-lost", []string{"1 of the 2", "!osd purge"},
		},
		{"all devices", func(w *world) {
			swapped(w)
			w.Storage = facts.CephStorage{UseAllNodes: true, All: facts.CephSelection{UseAllDevices: facts.Yes}}
		}, "osd-lost", []string{"kubectl -n rook rollout restart", "!patch"}},
		{"all devices, and Rook has used the new disk", func(w *world) {
			swapped(w)
			w.addOSD("n1")
			w.target.Machine.Disks[1] = drive("sdb", "new", "bluestore")
			w.Storage = facts.CephStorage{UseAllNodes: true, All: facts.CephSelection{UseAllDevices: facts.Yes}}
		}, "osd-lost", []string{"osd purge 0", "!wipe"}},
		{
			"no disk in its place", func(w *world) { swapped(w); w.target.Machine.Disks = w.target.Machine.Disks[:1] },
			"osd-lost", []string{"no blank disk"},
		},
		{"no disk in its place, and another OSD", func(w *world) {
			swapped(w)
			w.target.Machine.Disks = w.target.Machine.Disks[:1]
			secondDisk(w)
		}, "osd-lost", []string{`"devices":[{"name":"/dev/disk/by-id/ata-kept"}]`}},
	})
}
