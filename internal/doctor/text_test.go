package doctor

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/testenv"
)

func TestWhatNodesSayStaysText(t *testing.T) {
	for _, odd := range testenv.OddTexts() {
		w := healthy(1)
		w.Snapshot.Kubernetes.Nodes[odd] = snapshot.Node{}
		w.edit("w1", func(p *patient) { p.Machine.NodeName = "w" + odd })
		w.Snapshot.Kubernetes.Nodes["w"+odd] = snapshot.Node{Ready: true, BootID: "boot", Cordoned: true}
		fixes := ""
		for _, f := range Diagnose(w.Facts) {
			fixes += f.Fix + "\n"
		}
		if arguments := testenv.Arguments(t, "bash", fixes); !slices.Contains(arguments, odd) || !slices.Contains(arguments, "w"+odd) {
			t.Errorf("%q arrives as %q", odd, arguments)
		}
		if line := (&exam{Facts: w.Facts}).logged("error: " + odd); strings.Count(line, "\n") != 1 {
			t.Errorf("a line of a log becomes %q", line)
		}
	}
}
