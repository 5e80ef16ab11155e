package lab

import (
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
)

// Real machines each have their own CPUs, and lab machines share the client's. So a
// machine at rest looks at itself less often, and in a large lab still less.
const (
	// crowd is how many machines may all run at full pace.
	crowd = 25
	// restAfter is how long a ready machine must be left alone to be at rest.
	restAfter = 3 * time.Second
	// restPause is the shortest pause of a machine at rest.
	restPause = 250 * time.Millisecond
)

// paced returns how long one of the machine's loops pauses, given its shortest pause.
func (b *boot) paced(pause time.Duration) time.Duration {
	b.lab.mu.Lock()
	defer b.lab.mu.Unlock()
	if b.stage != runtime.MachineStageRunning && b.stage != runtime.MachineStageMaintenance || time.Since(b.stirred) < restAfter {
		return pause
	}
	return max(pause*time.Duration(len(b.lab.machines)/crowd), pause, restPause)
}

// heartbeat returns how often kubelets renew their Leases, and after what silence a Node is
// not Ready. A small lab is quicker than Kubernetes' defaults, so that tests wait less.
func (l *Lab) heartbeat() (every, grace time.Duration) {
	if l.large {
		return 10 * time.Second, 50 * time.Second
	}
	return 4 * time.Second, 20 * time.Second
}

func (h kubeletHost) Pace(pause time.Duration) time.Duration { return h.paced(pause) }
