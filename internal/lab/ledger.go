package lab

import (
	"github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/lab/rook"
)

// Ledger is what really happened, as the machines saw it.
type Ledger struct {
	// QuorumLost counts the times that etcd went from having a quorum to not.
	QuorumLost int `json:"quorumLost"`
	// Bootstraps counts the etcd clusters that were started.
	Bootstraps int               `json:"bootstraps"`
	Machines   map[string]Record `json:"machines"`
	Kubernetes KubernetesLedger  `json:"kubernetes"`
	// Ceph is nil without Rook.
	Ceph *rook.Ledger `json:"ceph,omitempty"`
	// Hetzner is nil without a hetzner pool.
	Hetzner *hcloud.Counts `json:"hetzner,omitempty"`
}

// Record is one node's part of the ledger.
type Record struct {
	// Applies counts the configs that were taken, without dry runs.
	Applies int `json:"applies"`
	Boots   int `json:"boots"`
	// KubeletRestarts leaves out the kubelet's start in each boot.
	KubeletRestarts int `json:"kubeletRestarts"`
	// InstalledOn is the serial of the disk that the installer last wrote.
	InstalledOn string `json:"installedOn"`
	// Wiped lists every partition label or disk serial that a reset or a wipe call wiped.
	Wiped []string `json:"wiped"`
	// EphemeralOn is the serial of the disk that holds the EPHEMERAL last mounted.
	EphemeralOn string `json:"ephemeralOn"`
	// Destroyed lists what the installer or a new volume overwrote.
	Destroyed []Loss `json:"destroyed"`
	// Tries counts the applies in try mode, and Rollbacks those that Talos undid.
	Tries     int `json:"tries"`
	Rollbacks int `json:"rollbacks"`
	// Talos is the version that runs, or that ran last.
	Talos string `json:"talos"`
	// Platform is that Talos's. Unsigned counts the boots that Secure Boot refused.
	Platform string `json:"platform"`
	Unsigned int    `json:"unsigned"`
	// EtcdRefusals counts the starts at which etcd refused its flags, or data of a newer version.
	EtcdRefusals int `json:"etcdRefusals"`
	// Upgrades counts the installer's runs for an upgrade, failed ones too, and
	// Fallbacks the upgrades that Talos undid.
	Upgrades  int `json:"upgrades"`
	Fallbacks int `json:"fallbacks"`
}

// Loss is what a disk held before it was overwritten.
type Loss struct {
	// Disk is the serial, and Held is in the words of Disk.Holds.
	Disk string `json:"disk"`
	Held string `json:"held"`
}

// Ledger returns the ledger as it stands.
func (l *Lab) Ledger() Ledger {
	var hetzner *hcloud.Counts
	if l.project != nil {
		hetzner = new(l.project.Counts())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	ledger := Ledger{QuorumLost: l.quorumLost, Bootstraps: len(l.clusters), Machines: map[string]Record{}, Ceph: l.cephLedger()}
	ledger.Kubernetes, ledger.Hetzner = l.kubernetes, hetzner
	ledger.Kubernetes.Changes = append([]VersionChange{}, l.kubernetes.Changes...)
	ledger.Kubernetes.Violations = append([]string{}, l.kubernetes.Violations...)
	for _, m := range l.machines {
		record := m.record
		record.Wiped = append([]string{}, record.Wiped...)
		record.Destroyed = append([]Loss{}, record.Destroyed...)
		ledger.Machines[m.name] = record
	}
	return ledger
}
