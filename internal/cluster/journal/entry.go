// Package journal remembers what the machines cannot show: which operations are
// open, and what each had set out to do. It also keeps two runs apart.
//
// Both live in the cluster, so that another workstation can resume, and fall
// back to a local folder while Kubernetes does not answer.
package journal

import (
	"slices"
	"time"

	"github.com/talward/talward/internal/model/facts"
)

// Version is the format of an entry. Fields may be added without raising it.
const Version = 1

// Operation is what an entry is about.
type Operation string

// The operations.
const (
	Install Operation = "install"
	Apply   Operation = "apply"
	Reboot  Operation = "reboot"
	Upgrade Operation = "upgrade"
	Repair  Operation = "repair"
	Remove  Operation = "remove"
	Replace Operation = "replace"
)

// Entry is an open operation on one node. It holds no secret: configs appear as hashes.
type Entry struct {
	Version   int       `json:"version"`
	Node      string    `json:"node"`
	Operation Operation `json:"operation"`
	Started   time.Time `json:"started"`
	Updated   time.Time `json:"updated"`

	// UUID and MACs bind the entry to one machine.
	UUID string   `json:"uuid,omitempty"`
	MACs []string `json:"macs,omitempty"`
	// NodeName is the Node's name where it is not the node's, for when the file has lost the node.
	NodeName string `json:"nodeName,omitempty"`
	// BootID is the boot that the operation began in.
	BootID string `json:"bootID,omitempty"`
	// MayLackCNI says that the node need not become Ready while it has no CNI.
	MayLackCNI bool `json:"mayLackCNI,omitempty"`

	// Touched says that a change may have reached the machine, so the operation
	// can only be finished, not dropped.
	Touched bool `json:"touched,omitempty"`
	// Failed says that the last run gave up on the node, and was not just interrupted.
	Failed bool `json:"failed,omitempty"`
	// Restarts holds, for each program that the change restarts, a token of the
	// process that ran before it.
	Restarts map[string]string `json:"restarts,omitempty"`
	// BeforeDetour is that token for the kubelet that ran when the CPU policy none was sent.
	BeforeDetour string `json:"beforeDetour,omitempty"`
	// Bootstrap says that this node was chosen to start etcd. No other may then.
	Bootstrap bool `json:"bootstrap,omitempty"`
	// Try is the hash of a config sent in try mode, and TryUntil its deadline.
	Try      string    `json:"try,omitempty"`
	TryUntil time.Time `json:"tryUntil,omitzero"`
	// BeforeTry is what the try must not break. Once it runs, the node cannot show that.
	BeforeTry *Working `json:"beforeTry,omitempty"`
	// Address is where the machine answered at first, if not at the node's address.
	Address string `json:"address,omitempty"`
	// Home is the node's address in the file, which may have lost the node by the next run.
	Home string `json:"home,omitempty"`
	// Stages holds the hashes of the two configs of an install in two stages.
	Stages []string `json:"stages,omitempty"`

	// Upgrade is the Talos that the node is getting.
	Upgrade *Installation `json:"upgrade,omitempty"`
	// Programs says that Kubernetes programs get other images, and Manifests that the
	// bootstrap manifests are to be synced afterwards.
	Programs  bool `json:"programs,omitempty"`
	Manifests bool `json:"manifests,omitempty"`
	// Sync says more of that. Without it, all are synced and nothing is deleted.
	Sync *Sync `json:"sync,omitempty"`
	// Unbooted holds the hashes of configs that become active ahead of the reboot that they need.
	Unbooted []string `json:"unbooted,omitempty"`

	// Former are the Nodes that the machine was before a rename, which are to be deleted.
	Former []FormerNode `json:"former,omitempty"`

	// Untaint names the taints, as key:Effect, that the node's old config registered it with.
	Untaint []string `json:"untaint,omitempty"`

	// Disrupts says that the node is taken out of service, so that the storage must
	// recover and the hook afterDisrupt is due.
	Disrupts bool `json:"disrupts,omitempty"`
	// Wipe holds the id of each partition to be wiped, by volume: its UUID, and after a slash
	// its filesystem's. Once the machine shows others, they are wiped, and never again by this operation.
	Wipe map[string]string `json:"wipe,omitempty"`
	// Disks are those that a removal must see wiped before it ends.
	Disks []Disk `json:"disks,omitempty"`
	// SameMachine says that a replacement installs the old machine again.
	SameMachine bool `json:"sameMachine,omitempty"`
	// Unjoined says that a removal began before there was a cluster.
	Unjoined bool `json:"unjoined,omitempty"`
	// ResetSent says that the request for the wipe may have reached the machine.
	ResetSent bool `json:"resetSent,omitempty"`
	// Claims are the volume claims that the wipe empties.
	Claims []string `json:"claims,omitempty"`
	// Metadata is what the Node had when the operation began.
	Metadata *Metadata `json:"metadata,omitempty"`
	// Install is the id of the META partition of a machine that is being removed.
	Install string `json:"install,omitempty"`
	// ControlPlane is the node's role, for when the file has lost it.
	ControlPlane bool `json:"controlPlane,omitempty"`
	// Replaced is set once a replacement has removed the old machine.
	Replaced *Predecessor `json:"replaced,omitempty"`

	// Backup is the file that a restore of etcd is from.
	Backup *Backup `json:"backup,omitempty"`

	// DoneIn is set on a finished reboot while others of the same command are
	// still to come. It is a hash of that command's nodes, so that running it again
	// does not start over.
	DoneIn string `json:"doneIn,omitempty"`
	// Due is set on the one entry that is no node's: see dueKey.
	Due []string `json:"due,omitempty"`
}

// Installation is a run of Talos's installer on a running node.
type Installation struct {
	Image string `json:"image"`
	// BootID is the boot in which the installer may have been started, and Installed
	// says that it was seen to succeed.
	BootID    string `json:"bootID,omitempty"`
	Installed bool   `json:"installed,omitempty"`
}

// FormerNode is a Node that a rename leaves behind.
type FormerNode struct {
	Name string `json:"name"`
	// Cordoned says that someone else had cordoned it.
	Cordoned bool `json:"cordoned,omitempty"`
}

// Metadata is what a Node loses when it is deleted and registers again.
type Metadata struct {
	UID    string            `json:"uid"`
	Labels map[string]string `json:"labels,omitempty"`
	Taints []facts.Taint     `json:"taints,omitempty"`
}

// Predecessor is the machine that a replacement must not install again. When that
// is unknown or is wanted, it is empty.
type Predecessor struct {
	UUID string   `json:"uuid,omitempty"`
	MACs []string `json:"macs,omitempty"`
	// Install is the id of its META partition. A virtual machine that is made anew
	// can keep its UUID and its MACs, but not this.
	Install string `json:"install,omitempty"`
}

// PredecessorOf describes a machine.
func PredecessorOf(m facts.Machine) *Predecessor {
	p := &Predecessor{UUID: m.Identity.UUID, MACs: m.Identity.MACs}
	for _, disk := range m.Disks {
		for _, partition := range disk.Contents {
			if partition.PartitionLabel == "META" && disk.Path == m.SystemDisk {
				p.Install = partition.PartitionUUID
			}
		}
	}
	return p
}

func (p *Predecessor) known() bool { return p.UUID != "" || len(p.MACs) > 0 }

// Is reports whether a machine that answers is the predecessor. Its install is looked
// for on every disk, since a machine may answer before it has found its system disk.
func (p *Predecessor) Is(m facts.Machine) bool {
	keepsInstall := PredecessorOf(m).Install == p.Install || p.Install != "" && slices.ContainsFunc(m.Disks, func(d facts.Disk) bool {
		return slices.ContainsFunc(d.Contents, func(v facts.Volume) bool { return v.PartitionUUID == p.Install })
	})
	return p.known() && m.Identity.Same(facts.Identity{UUID: p.UUID, MACs: p.MACs}) && keepsInstall
}

// SucceededBy reports whether a machine answers and is another. One with a config must
// be known to be: a machine that was taken for dead may run again.
func (p *Predecessor) SucceededBy(m facts.Machine) bool {
	return (m.Access == facts.Maintenance || m.Access == facts.Configured && p.known()) && !p.Is(m)
}

// Working says which of a node's connections work.
type Working struct {
	// Direct says that the Talos API answers without a control plane in between.
	Direct    bool `json:"direct,omitempty"`
	Etcd      bool `json:"etcd,omitempty"`
	APIServer bool `json:"apiServer,omitempty"`
	// Kubelet says that the kubelet reports to Kubernetes.
	Kubelet bool `json:"kubelet,omitempty"`
	// Unmet is what the config declares and the links do not show.
	Unmet []string `json:"unmet,omitempty"`
}

// Open reports whether the entry is an operation that has yet to finish.
func (e Entry) Open() bool { return e.Operation != "" && e.DoneIn == "" }

// Binds reports whether the entry can be about the machine. One that does not
// answer gets the benefit of the doubt. A removal outlives its machine.
func (e Entry) Binds(m facts.Machine) bool {
	outlives := e.Operation == Replace && e.Replaced != nil ||
		(e.Operation == Remove || e.Operation == Replace) && m.Access != facts.Configured
	return outlives || m.Access == facts.Unreachable || m.Identity.Same(facts.Identity{UUID: e.UUID, MACs: e.MACs})
}

// Rest returns the apply that stays open when another command has finished on the node:
// what only a run with the cluster file's configs can do. It is not open if there is none.
func (e Entry) Rest() Entry {
	if !e.Programs && !e.Manifests && len(e.Untaint)+len(e.Former) == 0 {
		return Entry{}
	}
	return Entry{
		Node: e.Node, NodeName: e.NodeName, Operation: Apply, Started: e.Started, Updated: e.Updated,
		UUID: e.UUID, MACs: e.MACs, MayLackCNI: e.MayLackCNI, Touched: true,
		Programs: e.Programs, Manifests: e.Manifests, Sync: e.Sync, Untaint: e.Untaint, Former: e.Former,
	}
}

// Pending returns what an entry stands for: itself, or the rest of a finished reboot.
func (e Entry) Pending() Entry {
	if e.DoneIn != "" {
		return e.Rest()
	}
	return e
}
