package hook

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRun(t *testing.T) {
	for name, c := range map[string]struct {
		args         []string
		timeout      time.Duration
		lines, error string
	}{
		"no shell":    {[]string{"echo", "$NODE; true"}, time.Minute, "$NODE; true", "<nil>"},
		"environment": {[]string{"printenv", "NODE"}, time.Minute, "w1", "<nil>"},
		"failure":     {[]string{"sh", "-c", "echo one; echo two >&2; exit 4"}, time.Minute, "one|two", "exit status 4: two"},
		"missing":     {[]string{"absent-program"}, time.Minute, "", "executable file not found"},
		"slow":        {[]string{"sleep", "600"}, 50 * time.Millisecond, "", "has not ended after 50ms"},
	} {
		var lines []string
		err := Run(t.Context(), t.TempDir(), c.args, []string{"NODE=w1"}, c.timeout, func(line string) { lines = append(lines, line) })
		if strings.Join(lines, "|") != c.lines || !strings.Contains(fmt.Sprint(err), c.error) {
			t.Errorf("%s: printed %q and ended with %v", name, lines, err)
		}
	}
}
