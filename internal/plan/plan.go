// Package plan decides what to do. It is a pure function of the desired
// configs, the facts and the journal, and sends nothing to any node.
package plan

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/nodeconfig/tuning"
	"github.com/talward/talward/internal/project/render"
)

// Input is everything that a plan depends on.
type Input struct {
	Desired *render.Desired
	Facts   *facts.Cluster
	Journal map[string]journal.Entry
	// Running is someone else's run, which only a command that takes no lock can meet.
	Running *journal.Run
	// Nodes are those to plan for, and Named those that the user named one by one.
	Nodes []*spec.Node
	Named []string

	Accepted finding.Accepted
	// Backup is the file to restore etcd from.
	Backup *facts.Backup
	// Held is the data that it would overwrite, by control plane, where that could be read.
	Held map[string]*facts.Backup
}

// Plan is what a command would do.
type Plan struct {
	Cluster  string       `json:"cluster"`
	Findings finding.List `json:"findings"`
	// Nodes are in the order of the file.
	Nodes []*Node `json:"nodes"`
	// Pools are the Cluster API and Hetzner pools, which follow the batches.
	Pools []*Pool `json:"pools"`
	// Batches run one after the other.
	Batches []Batch `json:"batches"`
	// Phase names the part of an upgrade that this plan is, and Then those that the
	// same command goes on with.
	Phase string  `json:"phase,omitempty"`
	Then  []Phase `json:"then,omitempty"`
	// Restore is set in a plan to restore etcd.
	Restore *Restoration `json:"restore,omitempty"`
	// Series identifies a reboot of several nodes in the journal.
	Series string `json:"-"`
	// Reboots says that this is a plan of the reboot command.
	Reboots bool `json:"-"`
	// Continues says that the command plans again once this plan is carried out.
	Continues bool `json:"-"`
	// SeesKubernetes says that Kubernetes answered, and SeesAPIServers is as the facts have it.
	SeesKubernetes bool `json:"-"`
	SeesAPIServers bool `json:"-"`
}

// Blocked reports whether a finding forbids carrying the plan out.
func (p *Plan) Blocked() bool { return p.Findings.HasErrors() }

// HasWork reports whether there is anything to do.
func (p *Plan) HasWork() bool {
	return len(p.Batches) > 0 || slices.ContainsFunc(p.Pools, (*Pool).HasWork)
}

// Differs reports whether the cluster is not what the file says. That holds without work
// too, for a node that stays on another Talos.
func (p *Plan) Differs() bool { return p.HasWork() || p.Findings.Has(finding.UpgradeNeeded) }

// OnOtherTalos reports whether a node stays on another Talos than the file's.
func (p *Plan) OnOtherTalos(n *Node) bool {
	return slices.ContainsFunc(p.Findings, func(f finding.Finding) bool {
		return f.Code == finding.UpgradeNeeded && slices.Contains(f.AllNodes(), n.Name)
	})
}

// Node returns the named node's part of the plan, or nil.
func (p *Plan) Node(name string) *Node {
	if i := slices.IndexFunc(p.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return p.Nodes[i]
	}
	return nil
}

// Batch is nodes that may be worked on side by side.
type Batch struct {
	Nodes []string `json:"nodes"`
	// Parallel is how many at once.
	Parallel int `json:"parallel"`
	// Stage is 1 or 2 when the batch has only that stage of its nodes' installs.
	Stage int `json:"stage,omitempty"`
}

// Action sums up what happens to a node.
type Action string

// The actions.
const (
	ActionNone    Action = "none"
	ActionInstall Action = "install"
	ActionApply   Action = "apply"
	ActionReboot  Action = "reboot"
	ActionUpgrade Action = "upgrade"
	ActionRepair  Action = "repair"
	ActionRemove  Action = "remove"
	ActionReplace Action = "replace"
	// ActionFinish sends no config: it sees an earlier operation or a bootstrap through.
	ActionFinish Action = "finish"
	// ActionSkip is for a node that cannot be planned.
	ActionSkip Action = "skip"
)

// Cost is what a change takes.
type Cost string

// The costs, from the lowest.
const (
	// CostReinstall is a change that Talos stores and that has no effect until the
	// node is installed again.
	CostReinstall      Cost = "no-effect-until-reinstall"
	CostNothing        Cost = "nothing"
	CostSync           Cost = "manifest-sync"
	CostKubeletRestart Cost = "kubelet-restart"
	CostReboot         Cost = "reboot"
	CostUpgrade        Cost = "upgrade"
	CostInstall        Cost = "install"
	CostWipe           Cost = "wipe"
)

var costOrder = []Cost{CostReinstall, CostNothing, CostSync, CostKubeletRestart, CostReboot, CostUpgrade, CostInstall, CostWipe}

func higher(a, b Cost) Cost {
	if slices.Index(costOrder, b) > slices.Index(costOrder, a) {
		return b
	}
	return a
}

// Pending is a config on a node that is not both active and saved.
type Pending string

// The two kinds.
const (
	PendingStaged Pending = "staged"
	PendingTry    Pending = "try"
)

// Node is one node's part of a plan.
type Node struct {
	Name    string `json:"name"`
	Pool    string `json:"pool"`
	Role    string `json:"role"`
	Address string `json:"address"`
	Action  Action `json:"action"`
	Cost    Cost   `json:"cost"`
	// Disk is the system disk of an install.
	Disk string `json:"disk,omitempty"`
	// EphemeralDisk is where an install puts /var, if not on the system disk.
	EphemeralDisk string `json:"ephemeralDisk,omitempty"`
	// DiskKind and EphemeralDiskKind are those two without their serials.
	DiskKind, EphemeralDiskKind string `json:"-"`
	// AnswersAt is where the machine is now, if not at its address.
	AnswersAt string   `json:"answersAt,omitempty"`
	Pending   Pending  `json:"pending,omitempty"`
	Changes   []Change `json:"changes"`
	// Wipes names the partitions and the disks that are wiped.
	Wipes []string `json:"wipes,omitempty"`
	// Restarts lists the programs that the changes restart.
	Restarts []string `json:"restarts,omitempty"`
	Steps    []Step   `json:"steps"`
	// SecondStage follows Steps when an install leaves something until the node has joined.
	SecondStage *Stage `json:"secondStage,omitempty"`

	Desired *render.Node `json:"-"`
	// NodeName is the Node's in Kubernetes.
	NodeName string `json:"-"`
	// Seen is the machine that the plan is for. Steps refuse any other, and one
	// whose config has changed.
	Seen facts.Machine `json:"-"`
	// Entry is what the journal gets before the first change.
	Entry journal.Entry `json:"-"`
	// Risk is what StepDisruptionGate guards against.
	Risk gate.Risk `json:"-"`
	// FirstStage is the config that StepInstall sends.
	FirstStage []byte `json:"-"`
	// Trial is the config that StepTry sends and StepConfirm saves.
	Trial []byte `json:"-"`
	// Accepted is what the user has agreed to for this node.
	Accepted finding.Accepted `json:"-"`
	// Pages are the pools of huge pages to see through, and Detour the config under which
	// Talos deletes the kubelet's CPU checkpoint.
	Pages  []tuning.Request `json:"-"`
	Detour []byte           `json:"-"`
	// Images are what StepPull fetches.
	Images []Image `json:"-"`
	// Metadata is what StepMetadata gives the Node.
	Metadata metadata.Wanted `json:"-"`
	// Adopts says that the Node has a label of the file's already, which talward is to count as
	// its own. That changes nothing on the Node but talward's annotation, so it is no difference.
	Adopts bool `json:"-"`
	// Drained says that an earlier run of this operation took the node out of service.
	Drained bool `json:"-"`
	// Alone says that the cluster has no other Node.
	Alone bool `json:"-"`

	// Loss is what StepWipe destroys. DataDisks are those of its disks that the user
	// named, and WipesSystemDisk says that the others go whole.
	Loss            gate.Loss    `json:"-"`
	DataDisks       []facts.Disk `json:"-"`
	WipesSystemDisk bool         `json:"-"`
	// ComesBack says that it is known where the machine answers without a config.
	ComesBack bool `json:"-"`
	// Predecessor is the machine that a replacement removes.
	Predecessor *journal.Predecessor `json:"-"`

	// Unmounts are the folders at which the new config takes a volume away.
	Unmounts []string `json:"-"`
	// Evicts are the NoExecute taints that the Node gets.
	Evicts []metadata.Edit `json:"-"`

	// PoolNodes names the pool's Nodes, if its maxUnavailable can hold this one back.
	PoolNodes []string `json:"-"`
	// Settles says that the steps include what an interrupted apply has left to do.
	Settles bool `json:"-"`

	peers []string
	// unavailable says that the Node is cordoned or not Ready.
	unavailable bool
	// keepsConfig says that Desired has the config that the node runs, until it is upgraded.
	keepsConfig bool
	// manifestEdits are what a control plane's changes do to the bootstrap manifests. scrub
	// masks secrets in their names, and is set on the node that syncs them.
	manifestEdits []manifestEdit
	scrub         func(string) string
}

// Stage is the second stage of an install.
type Stage struct {
	// Deferred names the links and sysctls that the first stage leaves out.
	Deferred []string  `json:"deferred"`
	Steps    []Step    `json:"steps"`
	Risk     gate.Risk `json:"-"`
}

// Op is what a change does to a field.
type Op string

// The ops.
const (
	OpAdd    Op = "add"
	OpRemove Op = "remove"
	OpChange Op = "change"
)

// Change is one field that differs. Old and New are safe to print.
type Change struct {
	Document string         `json:"document"`
	Field    string         `json:"field"`
	Op       Op             `json:"op"`
	Old      string         `json:"old,omitempty"`
	New      string         `json:"new,omitempty"`
	Cost     Cost           `json:"cost"`
	Source   finding.Source `json:"source,omitzero"`
}

// InConfig reports whether the change is one of the machine config.
func (c Change) InConfig() bool {
	return c.Document != NodeDocument && c.Document != TalosDocument && c.Document != KubeletDocument && c.Document != ManifestsDocument
}
