package ceph

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// world is a healthy cluster: n1, n2 and n3 have a mon and an OSD each, and w1 has
// neither. The target is n1, which reboots.
type world struct {
	*facts.CephCluster
	seen    *facts.Cluster
	file    spec.CephGate
	target  gate.Target
	written []facts.Disk
}

func newWorld() *world {
	c := facts.CephCluster{
		Namespace: "storage", Name: "main", MonCount: 3, MonNodes: 3,
		Status:  facts.CephStatus{Health: "HEALTH_OK", Checked: noon.Add(-20 * time.Second), Interval: time.Minute},
		Budgets: facts.CephBudgets{Managed: true, Default: true, Allowed: 1},
		Pools:   []facts.CephPool{{Name: "CephBlockPool rbd", Size: 3, MinSize: 2, Needed: 1, Domain: "host", SubDomain: "host", PerDomain: 1}},
	}
	w := &world{seen: &facts.Cluster{
		Taken:      noon,
		Kubernetes: facts.Kubernetes{Reachable: true, Nodes: map[string]facts.Node{"w1": {Ready: true}}},
		Ceph:       facts.Ceph{Clusters: []facts.CephCluster{c}, Operator: daemon{ID: "rook", Node: "w1", Ready: true}},
	}}
	w.CephCluster = &w.seen.Ceph.Clusters[0]
	for _, node := range []string{"n1", "n2", "n3"} {
		w.addMon(node)
		w.addOSD(node)
		w.Storage.Nodes = append(w.Storage.Nodes, facts.CephSelection{Name: node, Devices: devices(byID(node + "-data"))})
	}
	w.target = gate.Target{Name: "n1", NodeName: "n1", Machine: facts.Machine{
		Access: facts.Configured, SystemDisk: "/dev/sda",
		Disks:   []facts.Disk{systemDisk("sda"), drive("sdb", "n1-data", "bluestore")},
		Volumes: map[string]facts.Provisioned{"EPHEMERAL": {Type: "partition", Phase: "ready", Disk: "/dev/sda", MountPath: "/var"}},
	}}
	return w
}

func (w *world) addMon(node string) {
	w.seen.Kubernetes.Nodes[node] = facts.Node{Ready: true}
	w.Mons = append(w.Mons, daemon{
		ID: string(rune('a' + len(w.Mons))), Node: node, Ready: true, Since: noon.Add(-time.Hour), Path: "/var/lib/rook",
	})
}

func (w *world) addOSD(node string) {
	w.seen.Kubernetes.Nodes[node] = facts.Node{Ready: true}
	id := strconv.Itoa(len(w.OSDs))
	w.OSDs = append(w.OSDs, daemon{
		ID: id, Deployment: "rook-ceph-osd-" + id, Node: node, Ready: true, Since: noon.Add(-time.Hour),
		Class: "ssd", Location: map[string]string{"host": node, "root": "default"},
	})
}

func (w *world) aim(node string) { w.target.Name, w.target.NodeName = node, node }

// stop takes a node's pods down, and leaves the status as it was.
func (w *world) stop(node string) {
	for _, daemons := range [][]daemon{w.Mons, w.OSDs} {
		for i := range daemons {
			if daemons[i].Node == node {
				daemons[i].Ready = false
			}
		}
	}
}

// drain leaves everything as Rook has it a while after a node was drained.
func (w *world) drain(node string) {
	w.stop(node)
	w.seen.Kubernetes.Nodes[node] = facts.Node{Ready: true, Cordoned: true}
	w.warn("MON_DOWN", "1/3 mons down, quorum b,c")
	w.warn("OSD_DOWN", "1 osds down")
	w.warn("OSD_HOST_DOWN", "1 host (1 osds) down")
	w.warn("OSD_FLAGS", "1 OSDs or CRUSH {nodes, device-classes} have {NOUP,NODOWN,NOIN,NOOUT} flags set")
	w.warn("PG_DEGRADED", "Degraded data redundancy: 32 pgs degraded")
	w.Budgets = facts.CephBudgets{
		Managed: true, Draining: node, NoOut: true,
		Blocked: filter([]string{"n1", "n2", "n3"}, func(other string) bool { return other != node }),
	}
}

// warn adds a check, or changes its message.
func (w *world) warn(code, message string) {
	w.Status.Health = "HEALTH_WARN"
	w.Status.Checks = append(filter(w.Status.Checks, func(c facts.CephCheck) bool { return c.Code != code }),
		facts.CephCheck{Code: code, Severity: "HEALTH_WARN", Message: message})
}

func (w *world) fail(code, message string) {
	w.Status.Health = "HEALTH_ERR"
	w.Status.Checks = append(w.Status.Checks, facts.CephCheck{Code: code, Severity: "HEALTH_ERR", Message: message})
}

func (w *world) allow(code string) {
	w.file.AllowWarnings = append(w.file.AllowWarnings, spec.Text{Value: code})
}

func (w *world) wipe()    { w.target.Loss.Volumes = []string{"EPHEMERAL"} }
func (w *world) remove()  { w.target.Loss.Leaves = true }
func (w *world) replace() { w.target.Loss.Leaves, w.target.Loss.Returns = true, true }

// alone makes n1 the whole cluster.
func (w *world) alone() {
	w.seen.Kubernetes.Nodes = map[string]facts.Node{"n1": {Ready: true}}
	w.Mons, w.OSDs, w.MonCount = w.Mons[:1], w.OSDs[:1], 1
	w.Pools[0].Size, w.Pools[0].MinSize = 1, 1
}

func byID(serial string) string { return "/dev/disk/by-id/ata-" + serial }

func devices(names ...string) (list []facts.CephDevice) {
	for _, name := range names {
		list = append(list, facts.CephDevice{Name: name})
	}
	return list
}

func drive(name, serial, signature string) facts.Disk {
	return facts.Disk{
		Path: "/dev/" + name, Serial: serial, Size: 1e12, Transport: "sata", Symlinks: []string{byID(serial)},
		Contents: []facts.Volume{{Path: "/dev/" + name, Signature: signature}},
	}
}

func systemDisk(name string) facts.Disk {
	d := drive(name, "n1-system", "gpt")
	d.Contents = append(d.Contents,
		facts.Volume{Path: d.Path + "1", PartitionLabel: "META"},
		facts.Volume{Path: d.Path + "2", PartitionLabel: "EPHEMERAL", Signature: "luks"})
	return d
}

// scene is a row of a table. want lists the codes without "ceph-", each marked if it
// is no error. Each of says must be in a message or a fix, or with a ! in front in none.
type scene struct {
	name   string
	change func(*world)
	want   string
	says   []string
}

func play(t *testing.T, judge func(*world) finding.List, scenes []scene) {
	t.Helper()
	for _, s := range scenes {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld()
			s.change(w)
			var codes, texts []string
			for _, f := range judge(w) {
				code := strings.TrimPrefix(string(f.Code), "ceph-")
				if f.Severity != finding.Error {
					code += "(" + string(f.Severity) + ")"
				} else if f.Fix == "" {
					t.Errorf("%s has no fix", f.Code)
				}
				if f.Node != w.target.Name {
					t.Errorf("%s is on %q", f.Code, f.Node)
				}
				codes, texts = append(codes, code), append(texts, f.Message, f.Fix)
			}
			text := strings.Join(texts, "\n")
			if !slices.Equal(codes, strings.Fields(s.want)) {
				t.Fatalf("got %q, want %q\n%s", codes, s.want, text)
			}
			for _, part := range s.says {
				if part, never := strings.CutPrefix(part, "!"); strings.Contains(text, part) == never {
					t.Errorf("%q is there: %t\n%s", part, never, text)
				}
			}
		})
	}
}

func TestOnlyWipingTheMonsCannotBeAccepted(t *testing.T) {
	for _, kind := range finding.Kinds() {
		if strings.HasPrefix(string(kind.Code), "ceph-") && kind.Consent == finding.ForGood {
			t.Errorf("%s can be accepted for good", kind.Code)
		}
	}
	if finding.CephMonsWiped.Acceptable() {
		t.Error("wiping the mons can be accepted")
	}
}
