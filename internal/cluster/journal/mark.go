package journal

import (
	"bytes"
	"encoding/json"

	"github.com/talward/talward/internal/model/facts"
)

// mark is the copy of its entry that a control plane keeps during a restore, when there is no
// Kubernetes to keep it for the other workstations.
type mark struct {
	// State is the id of the STATE partition. Talos carries META over into a new install.
	State string `json:"state"`
	Entry Entry  `json:"entry"`
}

// Mark returns the text by which a machine shows an entry.
func (e Entry) Mark(m facts.Machine) (string, error) {
	text, err := json.Marshal(mark{State: m.Volumes["STATE"].PartitionUUID, Entry: e})
	return string(text), err
}

// MarkOn returns the entry that a machine shows, if it shows one.
func MarkOn(m facts.Machine) (Entry, bool) {
	var found mark
	if json.Unmarshal([]byte(m.Traces.Mark), &found) != nil || found.Entry.Backup == nil {
		return Entry{}, false
	}
	state := m.Volumes["STATE"].PartitionUUID
	found.Entry.Node = m.Name
	return found.Entry, state == found.State || state == "" || found.State == ""
}

// installedForRestore heads the config of a machine that a restore installs. Until it has
// booted from its disk it takes no mark, and would pass for the start of a new cluster.
const installedForRestore = "# talward installed this node for a restore of etcd.\n"

// ForRestore returns a config for a machine that a restore installs.
func ForRestore(config []byte) []byte { return append([]byte(installedForRestore), config...) }

// IsForRestore reports whether a config came from ForRestore.
func IsForRestore(config []byte) bool { return bytes.HasPrefix(config, []byte(installedForRestore)) }

// Adopt takes in what the machines show of a restore, unless the cluster has it or has seen it end.
func (j *Journal) Adopt(machines []facts.Machine) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, m := range machines {
		entry, marked := MarkOn(m)
		known := j.records[m.Name]
		if marked && !entry.knownSince(j.restored) && (known.Operation != Restore || entry.Updated.After(known.Updated)) {
			j.records[m.Name] = record{Entry: entry, Unsent: true}
		}
	}
	_, err := j.checked()
	return err
}
