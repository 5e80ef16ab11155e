package gate

import (
	"slices"

	"github.com/talward/talward/internal/model/facts"
)

// Target is a node that an operation is about to take down.
type Target struct {
	// Name is the node's in the cluster file, and NodeName its Node's.
	Name, NodeName string
	// Machine has no disks or volumes if it does not answer.
	Machine facts.Machine
	// Down says that the node is out of service already, because it is broken or
	// because this operation has drained it. Only the survivors are judged then.
	Down bool
	// Beside names the other Nodes that this run has out of service, or is taking out.
	Beside []string
	Loss   Loss
}

// Loss is what an operation destroys. The zero value is a reboot.
type Loss struct {
	// Volumes are Talos's ids of the partitions that are wiped, such as EPHEMERAL.
	Volumes []string
	// Disks are wiped whole.
	Disks []facts.Disk
	// Locked are the volumes that no key opens once STATE is wiped.
	Locked []string
	// Leaves says that the Node is deleted, so that the cluster loses what is on the
	// machine's other disks too. Returns says that another machine will take its name.
	Leaves, Returns bool
	// Destroyed says that a hook may then destroy the machine.
	Destroyed bool
}

// Wipes reports whether anything is lost.
func (l Loss) Wipes() bool { return l.Leaves || len(l.Volumes)+len(l.Disks) > 0 }

// Takes reports whether the cluster loses the contents of a volume.
func (l Loss) Takes(volume string) bool { return l.Leaves || slices.Contains(l.Volumes, volume) }
