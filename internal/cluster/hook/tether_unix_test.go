//go:build unix

package hook

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// holder is a script whose child holds a FIFO open for as long as it lives.
const holder = `(exec >fifo 2>&1; echo up; : >ready; exec sleep 600) & until [ -e ready ]; do sleep 0.01; done; echo started; `

func TestNothingOfAHookOutlivesIt(t *testing.T) {
	if dir := os.Getenv("HOOK_IN"); dir != "" {
		_ = Run(t.Context(), dir, []string{"sh", "-c", holder + "wait"}, nil, time.Hour, func(string) {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		})
	}
	for name, run := range map[string]func(dir string) error{
		"talward is killed": func(dir string) error {
			talward := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNothingOfAHookOutlivesIt$")
			talward.Env = append(os.Environ(), "HOOK_IN="+dir)
			return talward.Run()
		},
		"talward is interrupted": func(dir string) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			return Run(ctx, dir, []string{"sh", "-c", holder + "wait"}, nil, time.Hour, func(string) { cancel() })
		},
		"the hook fails": func(dir string) error {
			return Run(t.Context(), dir, []string{"sh", "-c", holder + "exit 1"}, nil, time.Hour, func(string) {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
				t.Fatal(err)
			}
			ended := make(chan error, 1)
			go func() { ended <- run(dir) }()
			fifo, err := os.Open(filepath.Join(dir, "fifo"))
			if err != nil {
				t.Fatal(err)
			}
			defer fifo.Close()
			_ = fifo.SetReadDeadline(time.Now().Add(time.Minute))
			if said, err := io.ReadAll(fifo); err != nil || string(said) != "up\n" {
				t.Errorf("the hook's child said %q, and lives on: %v", said, err)
			}
			if err := <-ended; err == nil {
				t.Error("the hook succeeded")
			}
		})
	}
}

func TestAHookThatSucceedsMayLeaveAProgramRunning(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	command := []string{"sh", "-c", "(echo later >fifo) >/dev/null 2>&1 &"}
	if err := Run(t.Context(), dir, command, nil, time.Hour, func(string) {}); err != nil {
		t.Fatal(err)
	}
	if said, err := os.ReadFile(path); string(said) != "later\n" {
		t.Errorf("it said %q: %v", said, err)
	}
}
