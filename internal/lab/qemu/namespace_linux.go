package qemu

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// namespace is a thread in a network namespace of its own. Sockets that it opens and
// programs that it starts are in that namespace, while the rest of the process is not.
type namespace struct {
	jobs chan func()
	// path names the namespace to other programs.
	path string
}

func newNamespace() (*namespace, error) {
	n := &namespace{jobs: make(chan func())}
	made := make(chan error)
	go onOwnThread(func() {
		if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
			made <- fmt.Errorf("cannot make a network namespace, which needs root: %w", err)
			return
		}
		n.path = fmt.Sprintf("/proc/%d/task/%d/ns/net", os.Getpid(), syscall.Gettid())
		made <- nil
		for job := range n.jobs {
			job()
		}
	})
	return n, <-made
}

// onOwnThread runs a job on a thread that then ends. Go never ends the main thread, so that
// one is held until the job has found another.
func onOwnThread(job func()) {
	runtime.LockOSThread()
	if syscall.Gettid() != os.Getpid() {
		job()
		return
	}
	defer runtime.UnlockOSThread()
	moved := make(chan struct{})
	go onOwnThread(func() {
		close(moved)
		job()
	})
	<-moved
}

// do runs a job inside. Goroutines that the job starts are outside.
func (n *namespace) do(job func() error) error {
	result := make(chan error)
	n.jobs <- func() { result <- job() }
	return <-result
}

func (n *namespace) close() { close(n.jobs) }

func (n *namespace) start(command *exec.Cmd) error {
	return n.do(func() error { return startTied(command) })
}

// startTied starts a program that the kernel ends when this thread does.
func startTied(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command.Start()
}

// script runs command lines inside, each split at its spaces.
func (n *namespace) script(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		words := strings.Fields(line)
		var output strings.Builder
		command := exec.CommandContext(ctx, words[0], words[1:]...)
		command.Stdout, command.Stderr = &output, &output
		err := n.start(command)
		if err == nil {
			err = command.Wait()
		}
		if err != nil {
			return fmt.Errorf("%s: %w: %s", line, err, &output)
		}
	}
	return nil
}

// daemon is a program that runs until it is stopped.
type daemon struct {
	process *os.Process
	ended   chan struct{}
}

// startDaemon appends what the program prints to a log. It leaves a standard output
// that is taken alone.
func startDaemon(start func(*exec.Cmd) error, command *exec.Cmd, logPath string) (*daemon, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if command.Stderr = log; command.Stdout == nil {
		command.Stdout = log
	}
	if err := start(command); err != nil {
		return nil, err
	}
	d := &daemon{process: command.Process, ended: make(chan struct{})}
	go func() {
		_ = command.Wait()
		close(d.ended)
	}()
	return d, nil
}

func (d *daemon) stop() {
	if d != nil {
		_ = d.process.Kill()
		<-d.ended
	}
}

// DieWithParent has the kernel end this process when the one that started it ends, so that
// killing make leaves no machine running.
func DieWithParent() error {
	result := make(chan error)
	go onOwnThread(func() {
		if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0); errno != 0 {
			result <- errno
			return
		}
		result <- nil
		// The request lasts only as long as the thread that made it.
		select {}
	})
	return <-result
}
