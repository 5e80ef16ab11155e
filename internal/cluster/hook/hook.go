// Package hook runs the user's programs around an operation.
package hook

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// stopGrace is how long a program has to end once it is told to.
const stopGrace = 5 * time.Second

// Run runs a program without a shell, and passes on each line that it prints.
// env is added to talward's own environment. Only a program that succeeds may leave
// another running: anything else could act after the next run's hook.
func Run(ctx context.Context, dir string, args, env []string, timeout time.Duration, show func(line string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it has not ended after %s", timeout))
	defer cancel()
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	command.WaitDelay = stopGrace
	output, input := io.Pipe()
	command.Stdout, command.Stderr = input, input

	last := make(chan string)
	go func() {
		said := ""
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if line := strings.TrimSpace(lines.Text()); line != "" {
				said = line
				show(line)
			}
		}
		// The scanner gives up on a very long line.
		_, _ = io.Copy(io.Discard, output)
		last <- said
	}()
	// A program that it started in the background may still hold its output open, which is an error to Wait.
	succeeded := false
	end, err := start(command)
	if err == nil {
		err = command.Wait()
		succeeded = ctx.Err() == nil && command.ProcessState != nil && command.ProcessState.Success()
		end(succeeded)
	}
	_ = input.Close()
	said := <-last
	switch {
	case succeeded:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case said != "":
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}
