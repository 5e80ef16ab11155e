package facts

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
)

// Vitals is what only a diagnosis needs, beside a Cluster.
type Vitals struct {
	// Machines are by their name in the file.
	Machines   map[string]MachineVitals
	Kubernetes KubernetesVitals
}

// MachineVitals is the inner state of one machine.
type MachineVitals struct {
	Filesystems []Filesystem
	// Claims is read only when a filesystem is filling.
	Claims Claims
	// Memory and MemoryAvailable are in bytes.
	Memory, MemoryAvailable uint64
	// Services is nil if they could not be listed.
	Services []Service
	Clock    Clock
	// Warnings are Talos's own diagnostics, by id.
	Warnings map[string]string
	// Logs holds the last lines of some services' logs. They may hold secrets.
	Logs map[string][]string

	// EtcdData says whether a control plane whose etcd does not run holds any.
	EtcdData Answer
	Alarms   []Alarm
	// EtcdSize is the size of the database, of which a defragmentation leaves EtcdInUse.
	EtcdSize, EtcdInUse uint64

	// TalosAPI and APIServer are the certificates that the machine serves.
	TalosAPI, APIServer, KubeletClient Validity
	// KubeletListens is probed only when the Talos API does not answer.
	KubeletListens bool

	// Unread says, for each kind of fact that is missing, why.
	Unread map[string]string
}

// Filesystem is /var, or a volume that is mounted in it.
type Filesystem struct {
	Path            string
	Size, Available uint64
	// Folders holds those with a hundredth of the filesystem or more, at any depth.
	// It is read only when the filesystem is filling.
	Folders []Folder
	// Partial says that the walk did not reach every folder.
	Partial bool
}

// Used returns the percentage that is not available, rounded down.
func (f Filesystem) Used() int {
	if f.Size == 0 {
		return 0
	}
	return int(100 * (f.Size - min(f.Available, f.Size)) / f.Size)
}

// Filling reports whether the filesystem is within five points of where a kubelet
// starts to evict pods, by default.
func (f Filesystem) Filling() bool { return f.Used() >= 80 }

// IsUserVolume reports whether the filesystem is one that Talos and the kubelet can do without.
func (f Filesystem) IsUserVolume() bool { return strings.HasPrefix(f.Path, "/var/mnt/") }

// Full reports whether the filesystem is where a kubelet evicts pods, whatever fills it.
func (f Filesystem) Full() bool { return f.Used() >= 90 }

// Short reports whether the filesystem has so little room that its owner should hear of it.
func (f Filesystem) Short() bool { return f.Full() || f.Filling() && !f.IsUserVolume() }

// Space is how full a machine's volumes are.
type Space struct {
	Filesystems []Filesystem
	// Problem says why that is unknown.
	Problem string
}

// Folder is a folder with the size of all that is in it.
type Folder struct {
	Path string
	Size uint64
}

// Service is one of Talos's system services.
type Service struct {
	// State is such as Waiting, Preparing, Running, Finished or Failed.
	ID, State string
	// Healthy is unknown for a service without a health check, and before the first.
	Healthy   Answer
	LastEvent string
	// Changed is the time of that event, by the node's clock.
	Changed time.Time
}

// Clock compares a machine's clock with others.
type Clock struct {
	// Ahead is how far it is ahead of the workstation's.
	Ahead time.Duration
	// Server is its time server, if that answered, and AheadOfServer the difference to it.
	Server        string
	AheadOfServer time.Duration
}

// Alarm is one that etcd has raised.
type Alarm struct {
	Member uint64
	// Kind is NOSPACE or CORRUPT.
	Kind string
}

// Validity is a certificate's span. It is zero for one that was not read.
type Validity struct{ From, Until time.Time }

// KubernetesVitals is what Kubernetes says beyond readiness.
type KubernetesVitals struct {
	Nodes    map[string]NodeVitals
	Endpoint Endpoint
	// Tokens holds the TokenHash of each bootstrap token that is accepted. It is nil
	// if they could not be listed.
	Tokens map[string]bool
	Unread map[string]string
}

// TokenHash stands for a token in comparisons.
func TokenHash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// NodeVitals is the rest of a Node.
type NodeVitals struct {
	DiskPressure, MemoryPressure, PIDPressure bool
	// Silent says that the kubelet has stopped reporting.
	Silent bool
	// TalosCordon says that Talos placed the cordon. CordonedBy is the program that did.
	TalosCordon bool
	CordonedBy  string
}
