package cli

import (
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
)

const crashVariable = "TALWARD_TEST_CRASH"

func recurse(n int) int { return recurse(n+1) + 1 } //nolint:staticcheck // It is meant to overflow the stack.

var crashes = map[string]func(){
	"panic in a goroutine": func() {
		go panic("lost")
		select {}
	},
	"fatal error": func() { new(sync.Mutex).Unlock() },
	"stack overflow": func() {
		debug.SetMaxStack(1 << 20)
		os.Exit(recurse(0))
	},
}

func TestNoCrashLooksLikeChanges(t *testing.T) {
	if crash := crashes[os.Getenv(crashVariable)]; crash != nil {
		os.Args = []string{"talward", "version"}
		Main()
		crash()
	}
	crashing := func(name string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), crashVariable+"="+name)
		return command
	}
	for name := range crashes {
		command := crashing(name)
		output, _ := command.CombinedOutput()
		if command.ProcessState.Exited() || !strings.Contains(string(output), "goroutine ") {
			t.Errorf("a %s ends with %s:\n%s", name, command.ProcessState, output)
		}
	}
}

func TestASupervisedAbortIsAFailure(t *testing.T) {
	for script, want := range map[string]int{"exit 0": ExitOK, "exit 2": ExitChanges, "ulimit -c 0; kill -ABRT $$": ExitFailure} {
		if code, ran := supervise(exec.CommandContext(t.Context(), "sh", "-c", script)); !ran || code != want {
			t.Errorf("%s gives %d", script, code)
		}
	}
}

func TestAPanicIsAFinding(t *testing.T) {
	root := &cobra.Command{Run: func(*cobra.Command, []string) { panic("lost") }}
	root.SetArgs([]string{})
	if _, err := new(app).execute(t.Context(), root); err == nil || !strings.Contains(err.Error(), "talward crashed: lost") {
		t.Errorf("the error is %v", err)
	}
}
