package journal

import "github.com/talward/talward/internal/model/facts"

// Sync is what a change of the config means for the objects of the bootstrap manifests.
// Once the nodes have the new config, nothing else tells what the old one had.
type Sync struct {
	// All says that every manifest is synced, as in a Kubernetes upgrade.
	All bool `json:"all,omitempty"`
	// Manifests holds, by the hash of its id, each manifest that changes or goes. The value
	// is the digest of what Talos had rendered before, if that is known.
	Manifests map[string]string `json:"manifests,omitempty"`
	// Edited are the objects that the change is about, and Dropped those that it takes out.
	Edited  []facts.Ref `json:"edited,omitempty"`
	Dropped []facts.Ref `json:"dropped,omitempty"`
}

// DueSync returns the sync that an entry with Manifests stands for.
func (e Entry) DueSync() Sync {
	if e.Sync == nil {
		return Sync{All: e.Manifests}
	}
	return *e.Sync
}
