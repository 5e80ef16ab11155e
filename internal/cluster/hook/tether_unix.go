//go:build unix

package hook

import (
	"os"
	"os/exec"
	"syscall"
)

// watchdog leaves a process behind that waits for a line from talward. However talward ends,
// the pipe closes, and without that line the whole process group is killed.
const watchdog = `( (trap '' INT; read -r _ <&3 || kill -KILL 0) >/dev/null 2>&1 & ); exec "$@" 3<&-`

// start starts a command so that neither it nor what it starts outlives talward. The function
// that it returns kills what is left of them, or with spare lets that run on.
func start(command *exec.Cmd) (end func(spare bool), err error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", watchdog, "talward"}, command.Args...)
	// In a mere process group of its own, a program that prompts on the terminal would be stopped for good.
	command.ExtraFiles, command.SysProcAttr = []*os.File{theirs}, &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGINT) }
	if err := command.Start(); err != nil {
		_ = ours.Close()
		return nil, err
	}
	return func(spare bool) {
		if spare {
			_, _ = ours.WriteString("\n")
		} else {
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		}
		_ = ours.Close()
	}, nil
}
