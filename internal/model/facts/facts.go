// Package facts is what talward saw of a cluster at one moment, as plain
// data. Planning and gates are functions of it, so their tests are tables.
package facts

import (
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/version"
)

// Cluster is the machines that were read, and Kubernetes.
type Cluster struct {
	Taken time.Time
	// Machines are in the order of the file. Every control plane is among them,
	// and every node at all when none of those runs etcd.
	Machines   []Machine
	Kubernetes Kubernetes
	Profiles   Profiles
	Ceph       Ceph
	// Claims, Longhorn and Conditions are read only in front of a disruption.
	Claims     Claims
	Longhorn   Longhorn
	Conditions Conditions
	// Deprecated is read only in front of a Kubernetes upgrade.
	Deprecated Deprecated
}

// Machine returns the named machine. One that was not read is unreachable.
func (c *Cluster) Machine(name string) Machine {
	if i := slices.IndexFunc(c.Machines, func(m Machine) bool { return m.Name == name }); i >= 0 {
		return c.Machines[i]
	}
	return Machine{Name: name, Access: Unreachable, Problem: "it was not read"}
}

// ControlPlanes returns the machines that the file makes control planes.
func (c *Cluster) ControlPlanes() []Machine {
	var machines []Machine
	for _, m := range c.Machines {
		if m.ControlPlane {
			machines = append(machines, m)
		}
	}
	return machines
}

// SeesAPIServers reports whether the workstation is known to reach the control
// planes' own API ports, so that one which does not serve is down.
func (c *Cluster) SeesAPIServers() bool {
	return slices.ContainsFunc(c.Machines, func(m Machine) bool { return m.ServesAPI })
}

// HasStorage reports whether the cluster has, or may have, Rook-Ceph or Longhorn.
func (c *Cluster) HasStorage() bool {
	return len(c.Ceph.Clusters)+len(c.Longhorn.Volumes) > 0 || c.Ceph.Problem != "" || c.Longhorn.Problem != ""
}

// Access is how a machine answered.
type Access string

// The ways in which a machine can answer.
const (
	Unreachable Access = "unreachable"
	Maintenance Access = "maintenance"
	Configured  Access = "configured"
	// Foreign is a configured machine that does not trust this cluster's CA.
	Foreign Access = "foreign"
)

// The stages of Talos that talward acts on.
const (
	StageMaintenance = "maintenance"
	StageBooting     = "booting"
	StageRunning     = "running"
)

// Answer is a fact that may be unknown.
type Answer int

// Unknown is the zero value: a fact that nobody read is not a no.
const (
	Unknown Answer = iota
	No
	Yes
)

// Machine is what one address said through the Talos API.
type Machine struct {
	Name         string
	ControlPlane bool
	// Address is where it answered, or where it was looked for.
	Address string
	Access  Access
	// Squatter is how another machine answered at the node's address, while this
	// one is still at an earlier address, or nowhere to be found.
	Squatter Access
	// Proxied says that it answered only through a control plane.
	Proxied bool
	// Problem says why a machine is unreachable or foreign.
	Problem string
	// Denied says that it is unreachable because it does not take talward for an administrator.
	Denied bool

	Stage        string
	TalosVersion version.Version
	Identity     Identity
	Disks        []Disk
	Network      Network
	// SystemDisk is the path of the disk that Talos is installed on, if it is.
	SystemDisk string
	// Cmdline is the running kernel's, if Talos shows it. With a UKI it comes from the image.
	Cmdline       string
	BootedWithUKI bool
	SecureBoot    bool
	// SecurityUnread says that Talos has yet to show whether it booted with Secure Boot.
	SecurityUnread bool
	// Platform is empty until Talos has its platform's metadata. RunsOn does not wait for that.
	Platform string

	// The rest is read only from a configured machine.

	// Volumes holds what Talos provisions, by id, such as EPHEMERAL.
	Volumes   map[string]Provisioned
	Arrays    Arrays
	BootID    string
	Schematic string
	// SchematicText is the schematic itself, if the image carries it.
	SchematicText string
	// Extensions are the names of the system extensions that it runs.
	Extensions []string
	Boot       Boot
	// NodeName is the kubelet's name for the node. It is empty when the kubelet
	// does not register, or has no name yet.
	NodeName     string
	Unregistered bool
	// UnusedName is the name that an unregistered machine would have as a Node.
	UnusedName string
	Hostnames  Hostnames
	// Unmet maps each condition that keeps Talos from being ready to its reason.
	Unmet map[string]string
	// Active is the config in use. Persistent is the one that the next boot
	// loads; Talos shows it only once a config has been saved since boot.
	Active, Persistent Config
	// Programs holds the kubelet and the static pods, by name.
	Programs map[string]Program
	Etcd     Etcd
	// ServesAPI says that the control plane's own API server is ready. It is false
	// too when the workstation has no route to that port.
	ServesAPI bool
	Tuning    Tuning
	// Space is read only for status.
	Space Space
	// Install is read only from a machine that has a config and no system disk yet.
	Install Install
	// Traces is read only when no control plane runs etcd.
	Traces Traces
}

// Settled reports whether a configured machine is up, and not on its way down.
func (m Machine) Settled() bool {
	return m.Access == Configured && (m.Stage == StageRunning || m.Stage == StageBooting)
}

// Answers reports whether the machine could be read, with its config or in maintenance mode.
func (m Machine) Answers() bool { return m.Access == Configured || m.Access == Maintenance }

// Identity tells one box from another.
type Identity struct {
	UUID, Serial string
	// Product is the maker's and the model's name.
	Product string
	// MACs are those of the physical ports, sorted.
	MACs []string
}

// Same reports whether two readings can be of one box. Firmware may leave the
// UUID blank or give many boxes the same, so a network port must be shared too.
func (id Identity) Same(other Identity) bool {
	sharesPort := len(id.MACs) == 0 || len(other.MACs) == 0 ||
		slices.ContainsFunc(id.MACs, func(mac string) bool { return slices.Contains(other.MACs, mac) })
	return id.UUID == other.UUID && sharesPort
}

func (id Identity) String() string {
	known := func(value string) string {
		if value == "" {
			return "(none)"
		}
		return value
	}
	return "uuid " + known(id.UUID) + ", serial " + known(id.Serial) + ", mac " + known(strings.Join(id.MACs, " "))
}

// Config is a config as a node holds it, secrets and all.
type Config struct {
	Bytes   []byte
	Updated time.Time
}

// Program is a service or a static pod.
type Program struct {
	// Started changes whenever the program is started anew.
	Started string
	// Since is when a service started, by the node's clock.
	Since time.Time
	// Image is the one that a static pod runs.
	Image   string
	Healthy bool
}

// Etcd is a control plane's view of etcd.
type Etcd struct {
	Running bool
	// Problem says why the member is not healthy. It is empty when it is.
	Problem          string
	MemberID, Leader uint64
	Learner          bool
	AppliedIndex     uint64
	// Version is the member's own, and Storage the format of its data, which follows once
	// every member has a new version. Either is zero if the member has not told.
	Version, Storage version.Etcd
	// Members is the whole cluster's list, when this member could give it.
	Members []Member
}

// Healthy reports whether the member runs, votes and follows a leader.
func (e Etcd) Healthy() bool { return e.Running && e.Problem == "" && !e.Learner }

// Member is an entry of etcd's member list.
type Member struct {
	ID uint64
	// Name is empty until the member has started.
	Name string
	// Address is the host of its peer URL.
	Address string
	Learner bool
}
