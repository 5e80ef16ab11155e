package plan_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/render"
)

const repairFile = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: test
endpoint: https://192.0.2.10:6443
talos: {version: v1.12.6, contract: v1.12}
kubernetes: {version: v1.34.3}
install: {disk: {serial: system}}
hooks: {afterRemove: [./destroy]}
pools:
  control:
    controlPlane: true
    nodes: {cp1: {address: 192.0.2.11}, cp2: {address: 192.0.2.12}, cp3: {address: 192.0.2.13}}
  workers:
    nodes: {w1: {address: 192.0.2.21}}
`

// scene is a healthy cluster of that file, for a test to spoil.
type scene struct {
	plan.Input
	members []facts.Member
}

func renderRepairFile(t *testing.T) *render.Desired {
	t.Helper()
	return renderFile(t, quickBundle(t), repairFile)
}

func renderFile(t *testing.T, bundle *secrets.Bundle, text string) *render.Desired {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"cluster.yaml": text})
	cluster, findings := spec.Load(t.Context(), filepath.Join(dir, "cluster.yaml"))
	if cluster == nil {
		t.Fatal(findings)
	}
	desired, findings := render.Render(t.Context(), cluster, bundle, &machineconfig.Redactor{})
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	return desired
}

func newScene(desired *render.Desired) *scene {
	seen := &facts.Cluster{Kubernetes: facts.Kubernetes{Reachable: true, Nodes: map[string]facts.Node{}}}
	s := &scene{Input: plan.Input{Desired: desired, Facts: seen, Journal: map[string]journal.Entry{}}}
	for i, node := range desired.Nodes {
		m := blankMachine(node.Node, node.Name)
		m.Access, m.Stage, m.BootID, m.NodeName, m.Active.Bytes = facts.Configured, facts.StageRunning, "boot", node.Name, node.Bytes
		m.SystemDisk, m.Disks[0].Contents = "/dev/sda", []facts.Volume{
			{Path: "/dev/sda", Signature: "gpt"}, {Path: "/dev/sda2", PartitionLabel: "META", PartitionUUID: "meta"},
		}
		m.Volumes = map[string]facts.Provisioned{"STATE": partition("state"), "EPHEMERAL": partition("var")}
		if node.ControlPlane {
			m.Etcd, m.ServesAPI = facts.Etcd{Running: true, MemberID: uint64(i + 1), Leader: 1}, true
			s.members = append(s.members, facts.Member{ID: m.Etcd.MemberID, Name: node.Name, Address: node.Address})
		}
		seen.Machines = append(seen.Machines, m)
		seen.Kubernetes.Nodes[node.Name] = facts.Node{Ready: true, BootID: "boot", SystemUUID: node.Name}
	}
	return s
}

func partition(id string) facts.Provisioned {
	return facts.Provisioned{Type: "partition", Phase: "ready", Location: "/dev/" + id, Disk: "/dev/sda", PartitionUUID: id}
}

func blankMachine(node *spec.Node, uuid string) facts.Machine {
	talos, _ := version.Parse("v1.12.6")
	return facts.Machine{
		Name: node.Name, ControlPlane: node.ControlPlane, Address: node.Address, Access: facts.Maintenance, Stage: facts.StageMaintenance,
		TalosVersion: talos, Identity: facts.Identity{UUID: uuid},
		Disks: []facts.Disk{
			{Path: "/dev/sda", Serial: "system", Transport: "sata", Size: 1 << 37},
			{Path: "/dev/sdb", Serial: "data", Transport: "sata", Size: 1 << 40},
		},
	}
}

func (s *scene) machine(name string) *facts.Machine {
	return &s.Facts.Machines[slices.IndexFunc(s.Facts.Machines, func(m facts.Machine) bool { return m.Name == name })]
}

func (s *scene) powerOff(name string) {
	m := s.machine(name)
	*m = facts.Machine{Name: name, ControlPlane: m.ControlPlane, Address: m.Address, Access: facts.Unreachable}
}

// blank puts a machine in maintenance mode at a node's address.
func (s *scene) blank(name, uuid string) {
	*s.machine(name) = blankMachine(s.Desired.Node(name).Node, uuid)
}

// failInstall leaves a machine running from the boot medium.
func (s *scene) failInstall(name string) {
	m := s.machine(name)
	m.Cmdline, m.Boot = "talos.platform=metal", facts.Boot{Kexec: facts.No, FromPartition: facts.No, Entry: facts.No}
}

func (s *scene) leaveEtcd(name string) {
	s.members = slices.DeleteFunc(s.members, func(m facts.Member) bool { return m.Name == name })
	s.machine(name).Etcd, s.machine(name).ServesAPI = facts.Etcd{Problem: "etcd is not running"}, false
}

// resetSent leaves the entry of an operation that has asked for its wipe in an earlier boot.
func (s *scene) resetSent(operation journal.Operation, name string) {
	s.Journal[name] = journal.Entry{
		Node: name, Operation: operation, UUID: name, BootID: "earlier", Install: "meta",
		Touched: true, Disrupts: true, ResetSent: true, Wipe: map[string]string{"EPHEMERAL": "var"},
	}
}

// namedDisk leaves the entry of a removal with --wipe-disk data that has sent its reset.
func (s *scene) namedDisk(name string, goal journal.Goal) {
	s.resetSent(journal.Remove, name)
	entry := s.Journal[name]
	entry.Disks = []journal.Disk{{Name: "data", Serial: "data", Size: 1 << 40, Goal: goal}}
	s.Journal[name] = entry
}

// removed leaves the entry of a replacement that waits for its new machine.
func (s *scene) removed(name string, old journal.Predecessor) {
	s.Journal[name] = journal.Entry{Node: name, Operation: journal.Replace, Disrupts: true, Replaced: &old}
	delete(s.Facts.Kubernetes.Nodes, name)
}

func (s *scene) listMembers() {
	for i, m := range s.Facts.Machines {
		if m.Etcd.Running && m.Etcd.Members == nil {
			s.Facts.Machines[i].Etcd.Members = s.members
		}
	}
}

// summary lists what a plan does with a node, as words that a test looks for.
func summary(p *plan.Plan, name string) []string {
	n := p.Node(name)
	words := []string{
		"action=" + string(n.Action), "wipes=" + strings.Join(n.Wipes, "+"), "uuid=" + n.Entry.UUID, fmt.Sprint("resetSent=", n.Entry.ResetSent),
	}
	for _, step := range n.Steps {
		words = append(words, string(step))
	}
	if n.Predecessor != nil {
		words = append(words, "old="+n.Predecessor.UUID)
	}
	for _, f := range p.Findings {
		if words = append(words, fmt.Sprintf("%s[%s]", f.Severity, f.Code)); f.Severity == finding.Error {
			words = append(words, "refused")
		}
	}
	return words
}

func TestWipingCommandsMeetEachStateOfANode(t *testing.T) {
	desired := renderRepairFile(t)
	commands := map[string]func(plan.Input) *plan.Plan{
		"repair": plan.Repair, "repair-again": plan.RepairAgain, "reboot": plan.Reboot, "apply": plan.Apply,
		"apply-all":   func(in plan.Input) *plan.Plan { in.Nodes, in.Named = desired.Cluster.Nodes, nil; return plan.Apply(in) },
		"remove":      plan.Removal{}.Remove,
		"remove-sdb":  plan.Removal{WipeDisks: []string{"/dev/sdb"}}.Remove,
		"remove-data": plan.Removal{WipeDisks: []string{"data"}}.Remove,
		"replace":     plan.Removal{}.Replace, "replace-same": plan.Removal{SameMachine: true}.Replace,
	}
	// Each want is words that the plan must have, or with ! must lack. It must not be refused, unless it says so.
	for name, test := range map[string]struct {
		spoil func(*scene)
		want  map[string]string
	}{
		"healthy": {func(*scene) {}, map[string]string{
			"repair w1":     "drain wipe wipes=EPHEMERAL uncordon !leave-etcd",
			"repair cp1":    "snapshot-etcd leave-etcd wipes=EPHEMERAL",
			"remove cp1":    "leave-etcd wipes=STATE+EPHEMERAL delete-node close",
			"remove-sdb w1": "wipe",
			"replace w1":    "wipe hook-after-remove await-machine old=w1 !close",
		}},
		"a dead control plane": {func(s *scene) { s.powerOff("cp3") }, map[string]string{
			"repair cp1": "refused error[etcd-quorum]",
			"repair cp3": "refused error[node-unreachable] error[wipe-failed]",
			"remove cp3": "await-dead leave-etcd warning[not-wiped] uuid=cp3 !wipe",
		}},
		"a control plane that was bootstrapped by hand beside the cluster": {func(s *scene) {
			s.machine("cp1").Etcd.AppliedIndex, s.machine("cp2").Etcd.AppliedIndex = 900, 900
			s.machine("cp3").Etcd = facts.Etcd{Running: true, MemberID: 9, Leader: 9, Members: []facts.Member{{ID: 9, Name: "cp3"}}}
		}, map[string]string{"repair cp3": "refused error[last-etcd-copy]", "repair cp1": "refused error[etcd-quorum]"}},
		"a repair that has wiped": {func(s *scene) {
			s.resetSent(journal.Repair, "w1")
			s.machine("w1").Volumes["EPHEMERAL"] = partition("anew")
		}, map[string]string{
			"repair w1":       "action=finish uncordon !wipe",
			"apply-all w1":    "action=finish resetSent=true",
			"repair-again w1": "wipe wipes=EPHEMERAL resetSent=false",
		}},
		"a repair whose reset failed": {func(s *scene) { s.resetSent(journal.Repair, "w1") }, map[string]string{
			"repair w1":    "wipe",
			"apply-all w1": "action=skip",
			"reboot w1":    "refused error[operation-open]",
			"apply w1":     "action=finish resetSent=false",
		}},
		"a repair whose reset wiped etcd's data and failed on another partition": {func(s *scene) {
			s.resetSent(journal.Repair, "cp1")
			s.Journal["cp1"].Wipe["CRI"] = "images"
			s.machine("cp1").Volumes["EPHEMERAL"], s.machine("cp1").Volumes["CRI"] = partition("anew"), partition("images")
		}, map[string]string{"repair cp1": "wipes=CRI !leave-etcd"}},
		"a repair that has left etcd": {func(s *scene) { s.resetSent(journal.Repair, "cp3"); s.leaveEtcd("cp3") }, map[string]string{
			"repair cp3":  "wipe",
			"apply cp3":   "warning[operation-open]",
			"repair cp2":  "refused error[operation-open]",
			"replace cp2": "refused error[operation-open]",
		}},
		"a replacement that has left etcd": {func(s *scene) {
			s.removed("cp3", journal.Predecessor{})
			s.leaveEtcd("cp3")
			s.powerOff("cp3")
		}, map[string]string{
			"repair cp2":  "refused error[operation-open]",
			"replace cp3": "await-machine !delete-node",
			"remove cp3":  "close",
		}},
		"a reset by hand in the middle of a repair": {func(s *scene) {
			s.resetSent(journal.Repair, "cp3")
			s.blank("cp3", "cp3")
		}, map[string]string{
			"apply-all cp3": "leave-etcd install !bootstrap",
		}},
		"a removal whose reset failed": {func(s *scene) { s.resetSent(journal.Remove, "w1") }, map[string]string{
			"remove-sdb w1":  "refused error[wipe-failed]",
			"remove-data w1": "wipe",
		}},
		"a removal whose machine joined etcd again and died": {func(s *scene) {
			s.resetSent(journal.Remove, "cp3")
			s.powerOff("cp3")
		}, map[string]string{
			"remove cp3": "leave-etcd delete-node !wipe",
		}},
		"a removal that has reset": {func(s *scene) {
			s.resetSent(journal.Remove, "cp3")
			s.leaveEtcd("cp3")
			s.blank("cp3", "cp3")
		}, map[string]string{
			"remove cp3":    "await-reset delete-node !wipe !leave-etcd",
			"apply-all cp3": "action=skip",
			"apply cp3":     "install",
		}},
		"a removal that has reset, and named a disk": {func(s *scene) {
			s.resetSent(journal.Remove, "w1")
			s.blank("w1", "w1")
			s.machine("w1").Disks[1].Contents = []facts.Volume{{Path: "/dev/sdb", Signature: "xfs"}}
		}, map[string]string{
			"remove-data w1": "await-reset finish-wipe delete-node !wipe !wipes=",
			"remove-sdb w1":  "refused error[wipe-failed]",
			"remove w1":      "finish-wipe wipes=",
		}},
		"a removal that has reset a machine that is silent": {func(s *scene) {
			s.resetSent(journal.Remove, "w1")
			s.powerOff("w1")
		}, map[string]string{
			"remove w1":      "await-reset finish-wipe",
			"remove-data w1": "refused error[wipe-failed]",
		}},
		"a removal whose wipe is proven, and whose hook has destroyed the machine": {func(s *scene) {
			s.namedDisk("w1", journal.Reached)
			s.powerOff("w1")
		}, map[string]string{"remove w1": "delete-node !await-reset !finish-wipe", "remove-data w1": "close !finish-wipe"}},
		"a removal that named a disk, and whose reset failed": {func(s *scene) { s.namedDisk("w1", journal.LosesSignatures) }, map[string]string{
			"remove w1":      "refused error[not-wiped]",
			"remove-data w1": "wipe",
		}},
		"a removal that named a disk, and a blank box with the same UUID and other ports": {func(s *scene) {
			s.namedDisk("w1", journal.GetsWiped)
			entry := s.Journal["w1"]
			entry.ResetSent, entry.MACs = false, []string{"02:00:00:00:00:01"}
			s.Journal["w1"] = entry
			s.blank("w1", "w1")
			s.machine("w1").Identity.MACs = []string{"02:00:00:00:00:02"}
		}, map[string]string{"remove w1": "refused error[not-wiped] !finish-wipe"}},
		"a node that has joined since a removal began without a cluster": {func(s *scene) {
			s.Journal["cp3"] = journal.Entry{Node: "cp3", Operation: journal.Remove, Unjoined: true}
			s.powerOff("cp3")
		}, map[string]string{"remove cp3": "await-dead leave-etcd delete-node"}},
		"a replacement that began with --same-machine": {func(s *scene) {
			s.Journal["w1"] = journal.Entry{Node: "w1", Operation: journal.Replace, UUID: "w1", SameMachine: true}
		}, map[string]string{"replace w1": "wipe old= !hook-after-remove"}},
		"a node that runs from the boot medium": {func(s *scene) { s.failInstall("w1") }, map[string]string{
			"replace-same w1": "drain wipe !wipes=STATE+EPHEMERAL",
			"remove w1":       "wipes=STATE+EPHEMERAL",
		}},
		"a cluster that is down, and may only be booting": {func(s *scene) {
			s.Facts.Kubernetes = facts.Kubernetes{}
			for _, name := range []string{"cp1", "cp2", "cp3"} {
				s.leaveEtcd(name)
			}
			s.blank("w1", "w1")
		}, map[string]string{"remove w1": "refused error[kubernetes-unreachable]", "remove cp1": "unjoined-gate wipe"}},
		"a replacement whose hook made the new machine and failed": {func(s *scene) {
			s.resetSent(journal.Replace, "w1")
			s.blank("w1", "other")
		}, map[string]string{
			"replace w1": "hook-after-remove old=w1 uuid=w1",
		}},
		"a new machine in the place of a dead one": {func(s *scene) { s.blank("w1", "other") }, map[string]string{
			"replace w1": "await-dead warning[not-wiped] old= uuid=w1",
		}},
		"a blank machine, and no record of the old one": {func(s *scene) {
			s.blank("w1", "other")
			delete(s.Facts.Kubernetes.Nodes, "w1")
		}, map[string]string{
			"replace w1": "hook-after-remove old= uuid=",
		}},
		"the old machine in maintenance mode, before it has found its system disk": {func(s *scene) {
			s.removed("w1", journal.Predecessor{UUID: "w1", Install: "meta"})
			disks := s.machine("w1").Disks
			s.blank("w1", "w1")
			s.machine("w1").Disks = disks
		}, map[string]string{"replace w1": "await-machine !install", "apply-all w1": "action=skip"}},
		"a virtual machine made anew under its old UUID": {func(s *scene) {
			s.removed("w1", journal.Predecessor{UUID: "w1", Install: "meta"})
			s.blank("w1", "w1")
		}, map[string]string{"replace w1": "install", "apply-all w1": "install"}},
		"a machine that was taken for dead and runs again": {func(s *scene) { s.removed("w1", journal.Predecessor{}) }, map[string]string{
			"replace w1":      "wipe await-machine old=w1",
			"replace-same w1": "wipe",
			"apply-all w1":    "action=skip",
			"apply w1":        "action=finish",
		}},
	} {
		for line, want := range test.want {
			t.Run(name+"/"+line, func(t *testing.T) {
				command, node, _ := strings.Cut(line, " ")
				s := newScene(desired)
				test.spoil(s)
				s.listMembers()
				s.Nodes, s.Named, s.Facts.Claims.Node = []*spec.Node{desired.Node(node).Node}, []string{node}, node
				p := commands[command](s.Input)
				got, words := summary(p, node), strings.Fields(want)
				if !slices.Contains(words, "refused") {
					words = append(words, "!refused")
				}
				for _, word := range words {
					if bare, lacks := strings.CutPrefix(word, "!"); slices.Contains(got, bare) == lacks {
						t.Errorf("want %s, got %s\n%v", word, got, p.Findings)
					}
				}
			})
		}
	}
}

func TestStrays(t *testing.T) {
	s := newScene(renderRepairFile(t))
	// w1 was a control plane before it was reset by hand, and gone has left etcd and lost its Node.
	s.members = append(s.members, facts.Member{ID: 0xa, Name: "w1"}, facts.Member{ID: 0xb, Name: "old"})
	s.Journal["gone"] = journal.Entry{Operation: journal.Remove, ControlPlane: true}
	s.Facts.Kubernetes.Nodes["w9"] = facts.Node{}
	s.listMembers()
	var got []string
	for _, stray := range plan.Strays(s.Input) {
		got = append(got, fmt.Sprint(stray.Name, " ", stray.ControlPlane))
	}
	if want := []string{"000000000000000a true", "gone true", "old true", "w9 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
