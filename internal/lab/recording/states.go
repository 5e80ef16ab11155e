package recording

import (
	"maps"
	"path/filepath"
)

// The states that are recorded. Each is the name of a folder.
const (
	Maintenance        = "maintenance"
	Installing         = "installing"
	ControlPlane       = "controlplane"
	ControlPlaneSecond = "controlplane-second"
	Worker             = "worker"
	WorkerTuned        = "worker-tuned"
	Removed            = "removed"
	FailedInstall      = "failed-install"
)

// beneath is the state that answers for what a partial recording lacks.
var beneath = map[string]string{
	Installing:         Maintenance,
	Removed:            Maintenance,
	ControlPlaneSecond: ControlPlane,
	FailedInstall:      ControlPlane,
	WorkerTuned:        Worker,
}

// Partial reports whether only some answers were kept. Every machine refuses something.
func (r *Recording) Partial() bool { return len(r.Refusals) == 0 }

// LoadState reads a state from a folder of states. A partial one is laid over the state beneath it.
func LoadState(root, state string) (*Recording, error) {
	own, err := Load(filepath.Join(root, state))
	if err != nil || !own.Partial() || beneath[state] == "" {
		return own, err
	}
	r, err := Load(filepath.Join(root, beneath[state]))
	if err != nil {
		return nil, err
	}
	if state == Installing {
		// This machine has a config, so its caller has a certificate and may read the boot id.
		later, err := Load(filepath.Join(root, ControlPlane))
		if err != nil {
			return nil, err
		}
		r.Refusals, r.Files = map[string]Refusal{}, map[string]string{bootID: later.Files[bootID]}
	}
	maps.Copy(r.Resources, own.Resources)
	maps.Copy(r.Replies, own.Replies)
	maps.Copy(r.Files, own.Files)
	maps.Copy(r.Folders, own.Folders)
	return r, nil
}
