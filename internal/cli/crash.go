package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/report/view"
)

// execute runs the command line. A panic becomes a finding, in which secrets are masked.
func (a *app) execute(ctx context.Context, root *cobra.Command) (command *cobra.Command, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			command, err = root, finding.Failed.Errorf("talward crashed: %v\n%s", cause, debug.Stack()).
				Fixf("report this as a bug; an operation that was under way resumes when you run the command again")
		}
	}()
	command, err = root.ExecuteContextC(ctx)
	a.rememberPublic(command, err)
	return command, err
}

// guardCrashes deals with what execute cannot catch: a panic in another goroutine, and
// the runtime's fatal errors. Go ends those with status 2, which for plan means changes,
// so it is told to abort instead. ran says that the command is over, and ended with code.
func guardCrashes() (code int, ran bool) {
	forbidCoreFiles()
	debug.SetTraceback("crash")
	// The kernel does not let a container's first process abort, and Go then falls back on 2.
	if self, err := os.Executable(); err == nil && os.Getpid() == 1 {
		return supervise(exec.CommandContext(context.Background(), self, os.Args[1:]...))
	}
	return 0, false
}

// supervise runs a program in talward's place, and turns its abort into a failure.
func supervise(child *exec.Cmd) (code int, ran bool) {
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if child.Start() != nil {
		return 0, false
	}
	ended := make(chan error)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal sends its Ctrl-C to both, and a second one would cut the clean-up short.
			if received != os.Interrupt || !view.IsTerminal(os.Stdin) {
				_ = child.Process.Signal(received)
			}
		case err := <-ended:
			if failure, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && failure.Exited() {
				return child.ProcessState.ExitCode(), true
			}
			fmt.Fprintln(os.Stderr, "talward crashed:", err)
			return ExitFailure, true
		}
	}
}
