package execute

import (
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/model/facts"
)

func TestAnInstallIsGivenUpOnlyOnceItsErrorLasts(t *testing.T) {
	failed, noDisk := facts.Install{Failed: true, Error: "image not found"}, facts.Install{Error: "no disk matched the selector"}
	watch, start := installWatch{timeout: 15 * time.Minute}, time.Now()
	for _, look := range []struct {
		second  time.Duration
		install facts.Install
		ends    bool
	}{
		{0, noDisk, false}, {59, noDisk, false}, {60, noDisk, true},
		{61, failed, false}, {63, facts.Install{}, false}, {65, failed, false}, {66, failed, true},
	} {
		text, err := watch.see(facts.Machine{Name: "w1", Install: look.install}, start.Add(look.second*time.Second))
		if err != nil {
			text = err.Error()
		}
		if (err != nil) != look.ends || !strings.Contains(text, look.install.Error) {
			t.Errorf("%+v: got %q, %v", look, text, err)
		}
	}
}
