package plan_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

func TestOnlyANodeWithOthersIsExpectedToBeDrained(t *testing.T) {
	bundle := quickBundle(t)
	for _, alone := range []bool{true, false} {
		s := tuningScene(t, bundle, "v1.12", "", "")
		maps.DeleteFunc(s.Facts.Kubernetes.Nodes, func(name string, _ facts.Node) bool { return alone && name != "w1" })
		n := plan.Reboot(s.Input).Node("w1")
		// The executor decides on fresh facts, so it keeps the step.
		if !slices.Contains(n.Steps, plan.StepDrain) || slices.Contains(n.ExpectedSteps(), plan.StepDrain) == alone {
			t.Errorf("with alone %v, it expects %v of %v", alone, n.ExpectedSteps(), n.Steps)
		}
	}
}
