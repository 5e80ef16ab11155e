package plan

import (
	"fmt"
	"testing"

	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/render"
)

func TestSecondStagesWaitForEveryNewControlPlane(t *testing.T) {
	node := func(name string, controlPlane bool, action Action, second *Stage) *Node {
		return &Node{
			Name: name, Action: action, Steps: []Step{StepOpen}, SecondStage: second,
			Desired: &render.Node{Node: &spec.Node{ControlPlane: controlPlane}},
		}
	}
	got := fmt.Sprint(batches([]*Node{
		node("cp1", true, ActionReboot, nil), node("cp2", true, ActionInstall, &Stage{}), node("cp3", true, ActionInstall, &Stage{}),
		node("cp4", true, ActionInstall, nil), node("w1", false, ActionInstall, &Stage{}),
	}))
	if want := "[{[cp2] 1 1} {[cp3] 1 1} {[cp4] 1 0} {[cp2] 1 2} {[cp3] 1 2} {[cp1] 1 0} {[w1] 1 0}]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
