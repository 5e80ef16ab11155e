//go:build linux

// Command bench measures the built programs against the targets in docs/contributing/figures.md,
// and prints a table in Markdown. Run it with make bench, on a quiet machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// bench is one run of the benchmarks.
type bench struct {
	dir string
	// runs is how often each command is timed, and labNodes the size of the large lab.
	runs, labNodes int
}

var parts = []struct {
	name string
	run  func(*bench, context.Context) error
}{
	{"render", (*bench).render},
	{"check", (*bench).check},
	{"plan", (*bench).plan},
	{"reboot", (*bench).reboot},
}

func main() {
	b := &bench{}
	flag.IntVar(&b.runs, "runs", 7, "how often to time each command; the median counts")
	flag.IntVar(&b.labNodes, "lab-nodes", 1000, "how many machines the lab has for plan")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only []string) (err error) {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	unknown := func(name string) bool { return !slices.Contains(names, name) }
	if b.runs < 1 || b.labNodes <= deadNodes+controlPlanes || slices.ContainsFunc(only, unknown) {
		return errors.New("usage: bench [-runs N] [-lab-nodes N] [" + strings.Join(names, "|") + "]...")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "talward-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if _, err := once(ctx, b.dir, 0, "talosctl", "gen", "secrets"); err != nil {
		return err
	}

	fmt.Printf("%d cores, median of %d runs\n\n| Work | Time | CPU | Memory | |\n|---|--:|--:|--:|---|\n", runtime.NumCPU(), b.runs)
	for _, part := range parts {
		if len(only) > 0 && !slices.Contains(only, part.name) {
			continue
		}
		if err := part.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

func row(work string, c cost, remarks ...string) {
	fmt.Printf("| %s | %.3f s | %.3f s | %d MiB | %s |\n", work, c.wall.Seconds(), c.cpu.Seconds(), c.memory>>20, strings.Join(remarks, "; "))
}

// judged is a remark on a figure that has a target.
func judged(met bool, format string, args ...any) string {
	if !met {
		format += " **missed**"
	}
	return fmt.Sprintf(format, args...)
}
