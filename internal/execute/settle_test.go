package execute

import (
	"testing"

	"github.com/talward/talward/internal/model/facts"
)

func TestARestoreWaitsOnlyForAControlPlaneThatCannotShowItsDataYet(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*facts.Machine)
		waits  bool
	}{
		"early in its boot": {func(*facts.Machine) {}, true},
		"empty":             {func(m *facts.Machine) { m.Traces.EtcdData = facts.No }, false},
		"with data":         {func(m *facts.Machine) { m.Traces.EtcdData = facts.Yes }, false},
		"running etcd":      {func(m *facts.Machine) { m.Etcd.Running = true }, false},
		"past its boot":     {func(m *facts.Machine) { m.Stage = facts.StageRunning }, false},
		"blank":             {func(m *facts.Machine) { m.Access = facts.Maintenance }, false},
		"a worker":          {func(m *facts.Machine) { m.ControlPlane = false }, false},
	} {
		m := facts.Machine{ControlPlane: true, Access: facts.Configured, Stage: facts.StageBooting}
		if c.change(&m); hidesEtcdData(m) != c.waits {
			t.Errorf("%s: waits is %t", name, !c.waits)
		}
	}
}
