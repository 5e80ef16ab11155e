package execute

import (
	"testing"

	"github.com/talward/talward/internal/snapshot"
)

func TestARestoreWaitsOnlyForAControlPlaneThatCannotShowItsDataYet(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*snapshot.Machine)
		waits  bool
	}{
		"early in its boot": {func(*snapshot.Machine) {}, true},
		"empty":             {func(m *snapshot.Machine) { m.Traces.EtcdData = snapshot.No }, false},
		"with data":         {func(m *snapshot.Machine) { m.Traces.EtcdData = snapshot.Yes }, false},
		"running etcd":      {func(m *snapshot.Machine) { m.Etcd.Running = true }, false},
		"past its boot":     {func(m *snapshot.Machine) { m.Stage = snapshot.StageRunning }, false},
		"blank":             {func(m *snapshot.Machine) { m.Access = snapshot.Maintenance }, false},
		"a worker":          {func(m *snapshot.Machine) { m.ControlPlane = false }, false},
	} {
		m := snapshot.Machine{ControlPlane: true, Access: snapshot.Configured, Stage: snapshot.StageBooting}
		if c.change(&m); hidesEtcdData(m) != c.waits {
			t.Errorf("%s: waits is %t", name, !c.waits)
		}
	}
}
