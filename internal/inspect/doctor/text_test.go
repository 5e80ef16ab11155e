package doctor

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
)

func TestWhatNodesSayStaysText(t *testing.T) {
	for _, odd := range testenv.OddTexts() {
		w := healthy(1)
		w.Facts.Kubernetes.Nodes[odd] = facts.Node{}
		w.edit("w1", func(p *patient) { p.Machine.NodeName = "w" + odd })
		w.Facts.Kubernetes.Nodes["w"+odd] = facts.Node{Ready: true, BootID: "boot", Cordoned: true}
		fixes := ""
		for _, f := range Diagnose(w.Evidence) {
			fixes += f.Fix + "\n"
		}
		if arguments := testenv.Arguments(t, "bash", fixes); !slices.Contains(arguments, odd) || !slices.Contains(arguments, "w"+odd) {
			t.Errorf("%q arrives as %q", odd, arguments)
		}
		if line := (&exam{Evidence: w.Evidence}).logged("error: " + odd); strings.Count(line, "\n") != 1 {
			t.Errorf("a line of a log becomes %q", line)
		}
	}
}
