package execute

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/talward/talward/internal/plan"
)

// Go cannot list a type's constants, so this reads them from the source.
func TestEveryStepCanBeRun(t *testing.T) {
	files, err := filepath.Glob("../plan/*.go")
	must(t, err)
	constant, declared := regexp.MustCompile(`\sStep = "(.+)"`), 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, match := range constant.FindAllSubmatch(text, -1) {
			if declared++; steps[plan.Step(match[1])].run == nil {
				t.Errorf("the table lacks the step %s", match[1])
			}
		}
	}
	if declared != len(steps) {
		t.Errorf("%d steps are declared, and the table has %d", declared, len(steps))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
