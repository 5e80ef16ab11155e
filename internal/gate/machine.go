package gate

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Identity refuses a machine that is not the box that the file names.
func Identity(node *spec.Node, m facts.Machine) finding.List {
	want, have := node.Machine, m.Identity
	for _, check := range []struct {
		key     string
		want    spec.Text
		matches bool
	}{
		{"uuid", want.UUID, want.UUID.Value == have.UUID},
		{"serial", want.Serial, want.Serial.Value == have.Serial},
		{"mac", want.MAC, slices.Contains(have.MACs, want.MAC.Value)},
	} {
		if check.want.IsSet() && !check.matches {
			return finding.List{finding.WrongMachine.Errorf("the file names the machine with %s %s, but the one at %s has %s",
				check.key, check.want.Value, m.Address, have).On(node.Name).At(check.want.Source).
				Fixf("correct the node's address, or its machine.%s if the box was replaced", check.key)}
		}
	}
	return nil
}

// SameMachine refuses a machine other than the one that the plan was made for.
func SameMachine(planned, now facts.Machine) finding.List {
	if planned.Identity.Same(now.Identity) {
		return nil
	}
	return finding.List{finding.WrongMachine.Errorf("the plan was for the machine with %s, but now %s has %s",
		planned.Identity, now.Address, now.Identity).
		On(now.Name).Fixf("find out which machine has the address, then run the command again")}
}

// Unchanged refuses a machine whose configs are not the expected ones. Talos has
// no compare-and-swap, so without this the last writer would win.
func Unchanged(expected, now facts.Machine) finding.List {
	saved := func(m facts.Machine) string {
		if m.Persistent.Bytes == nil {
			return machineconfig.Hash(m.Active.Bytes)
		}
		return machineconfig.Hash(m.Persistent.Bytes)
	}
	if expected.Access == now.Access && slices.Equal(expected.Active.Bytes, now.Active.Bytes) && saved(expected) == saved(now) {
		return nil
	}
	return finding.List{finding.ConfigChanged.Errorf("someone else has changed the node's config since the plan was made").
		On(now.Name).Fixf("talward plan %s", now.Name)}
}
