package doctor

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
)

// lowMemory caps what counts as little: a twentieth of a large machine is plenty.
const lowMemory = 1 << 30

func (e *exam) memory(p *patient) {
	numbers := ""
	if p.Memory > 0 {
		numbers = fmt.Sprintf(": %s of %s is available", humanize.IBytes(p.MemoryAvailable), humanize.IBytes(p.Memory))
	}
	fix := fmt.Sprintf("find what uses it with %s processes --sort rss, and give that pod a memory limit", p.talosctl())
	switch {
	case p.conditions.MemoryPressure:
		e.report(p, finding.MemoryPressure.Errorf("the kubelet is evicting pods for lack of memory%s", numbers).Fixf("%s", fix))
	case p.MemoryAvailable < min(p.Memory/20, lowMemory):
		e.report(p, finding.MemoryPressure.Warnf("memory is nearly used up%s", numbers).Fixf("%s", fix))
	}
	if p.conditions.PIDPressure {
		e.report(p, finding.PIDPressure.Errorf("the kubelet is evicting pods for lack of process ids").
			Fixf("find what has the processes and threads with %s processes, and set the kubelet's podPidsLimit; "+
				"talward reboot %s frees them for now", p.talosctl(), p.Name))
	}
}
