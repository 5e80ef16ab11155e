package facts

import (
	"time"

	"github.com/talward/talward/internal/base/version"
)

// Backup is what a file with etcd's database holds.
type Backup struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Digest is the SHA-256 of the whole file.
	Digest   string `json:"sha256"`
	Revision int64  `json:"revision"`
	Keys     int    `json:"keys"`
	// Raw says that it is a copy of a member's file, which has no checksum.
	Raw bool `json:"raw"`

	// Written is when the cluster last wrote to it, as far as its Leases show.
	Written time.Time `json:"written,omitzero"`

	// Objects holds the last change of each key, and Deleted the revision of each deletion after Compacted.
	Objects   map[string]Change `json:"-"`
	Deleted   map[string]int64  `json:"-"`
	Compacted int64             `json:"-"`
	// Storage is the format of the data. etcd 3.5 does not note it.
	Storage version.EtcdMinor `json:"-"`
	// CA is the PEM bundle that Kubernetes gave its pods, if the file shows it.
	CA string `json:"-"`
	// Lease identifies the renewal of talward's Lease that the file holds, if any.
	Lease string `json:"-"`
	// Claims lists, by hostname, the volumes that are folders on one node.
	Claims map[string][]Claim `json:"-"`
}

// Change is a write to a key of etcd.
type Change struct {
	Revision int64
	// Sum is the value's checksum.
	Sum uint32
}
