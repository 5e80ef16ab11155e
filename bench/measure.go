//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// cost is what one run of a program took.
type cost struct {
	wall, cpu time.Duration
	// slowest is the longest of the times that wall is the median of.
	slowest time.Duration
	// memory is the peak resident size in bytes.
	memory int64
	output string
}

func (c cost) times(other cost) float64 { return c.wall.Seconds() / other.wall.Seconds() }

// once runs a program, which must end with the exit code.
func once(ctx context.Context, dir string, exitCode int, args ...string) (cost, error) {
	var output bytes.Buffer
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Stdout, command.Stderr = dir, &output, &output
	start := time.Now()
	err := command.Run()
	c := cost{wall: time.Since(start), output: output.String()}
	state := command.ProcessState
	if state == nil || state.ExitCode() != exitCode {
		return c, fmt.Errorf("%s did not exit with %d (%w):\n%s", strings.Join(args, " "), exitCode, err, c.output[max(len(c.output)-4000, 0):])
	}
	c.cpu, c.memory = state.UserTime()+state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss<<10
	return c, nil
}

// job is a command to time.
type job func(context.Context) (cost, error)

// medians runs the jobs in turns, so that a busy moment costs each of them alike. The
// first turn only warms the caches. Each time is the median, and the memory the highest.
func (b *bench) medians(ctx context.Context, jobs ...job) ([]cost, error) {
	walls, cpus := make([][]time.Duration, len(jobs)), make([][]time.Duration, len(jobs))
	results := make([]cost, len(jobs))
	for turn := range b.runs + 1 {
		for i, run := range jobs {
			c, err := run(ctx)
			if err != nil {
				return nil, err
			} else if turn == 0 {
				continue
			}
			walls[i], cpus[i] = append(walls[i], c.wall), append(cpus[i], c.cpu)
			results[i] = cost{
				wall: median(walls[i]), cpu: median(cpus[i]), slowest: slices.Max(walls[i]),
				memory: max(results[i].memory, c.memory), output: c.output,
			}
		}
	}
	return results, nil
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
