//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	consoleFile = "console.log"
	deadNodes   = 50
	// answerWithin is talward's default time-out for a node.
	answerWithin = 5 * time.Second
)

// inLab installs a project on lab machines, and runs work in its folder.
func (b *bench) inLab(ctx context.Context, p project, machines string, work func(dir string) error) error {
	dir, err := b.write(p, map[string]string{"machines.yaml": machines})
	if err != nil {
		return err
	}
	console, err := os.Create(filepath.Join(dir, consoleFile))
	if err != nil {
		return err
	}
	defer console.Close()
	labCtx, stop := context.WithCancel(ctx)
	defer stop()
	lab := exec.CommandContext(labCtx, "talward-lab", "up", "--machines", "machines.yaml")
	lab.Dir, lab.Stderr, lab.WaitDelay = dir, console, time.Minute
	lab.Cancel = func() error { return lab.Process.Signal(os.Interrupt) }
	stdout, err := lab.StdoutPipe()
	if err != nil {
		return err
	}
	if err := lab.Start(); err != nil {
		return err
	}
	defer func() {
		stop()
		_ = lab.Wait()
	}()
	if !bufio.NewScanner(stdout).Scan() {
		said, _ := os.ReadFile(console.Name())
		return fmt.Errorf("the lab did not start: %s", said)
	}
	if _, err := once(ctx, dir, 0, "talward", "apply", "--yes"); err != nil {
		return err
	}
	kubeconfig, err := once(ctx, dir, 0, "talward", "kubeconfig")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(kubeconfig.output), 0o600); err != nil {
		return err
	}
	return work(dir)
}

var readCounts = regexp.MustCompile(`(?m)^apiserver_request_total\{.*verb="(?:GET|LIST|WATCH|CONNECT)".*\} (\S+)$`)

// reads returns how many requests that only read the API server has answered. Idle kubelets only write.
func reads(ctx context.Context, dir string) (total int, err error) {
	metrics, err := once(ctx, dir, 0, "kubectl", "--kubeconfig", "kubeconfig", "get", "--raw", "/metrics")
	for _, match := range readCounts.FindAllStringSubmatch(metrics.output, -1) {
		count, _ := strconv.ParseFloat(match[1], 64)
		total += int(count)
	}
	return total, err
}

// counting notes in fewest the lowest count of reads during a job, since others' can only add to it.
func counting(dir string, fewest *int, run job) job {
	*fewest = math.MaxInt
	return func(ctx context.Context) (cost, error) {
		before, beforeErr := reads(ctx, dir)
		c, err := run(ctx)
		after, afterErr := reads(ctx, dir)
		*fewest = min(*fewest, after-before)
		return c, errors.Join(err, beforeErr, afterErr)
	}
}

func (b *bench) plan(ctx context.Context) error {
	p := project{nodes: b.labNodes}
	return b.inLab(ctx, p, "", func(dir string) error {
		var forAll, forOne int
		costs, err := b.medians(ctx,
			counting(dir, &forAll, running(dir, 0, "talward", "plan")),
			counting(dir, &forOne, running(dir, 0, "talward", "plan", "w1")))
		if err != nil {
			return err
		}
		healthy := costs[0]
		row(fmt.Sprintf("plan with no change, %d lab nodes", p.nodes), healthy,
			judged(healthy.wall < 10*time.Second && healthy.memory < 500<<20, "under 10 s and 500 MiB"),
			judged(forAll <= forOne, "%d Kubernetes requests, and %d for one node", forAll, forOne))

		for i := range deadNodes {
			name, address := p.node(p.nodes - 1 - i*((p.nodes-controlPlanes)/deadNodes))
			if _, err := once(ctx, dir, 0, "talward-lab", "do", "power-off", name); err != nil {
				return err
			}
			// Loopback would refuse at once, where a dead machine leaves its caller waiting.
			silent, err := new(net.ListenConfig).Listen(ctx, "tcp", address+":50000")
			if err != nil {
				return err
			}
			defer silent.Close()
		}
		if costs, err = b.medians(ctx, running(dir, 3, "talward", "plan")); err != nil {
			return err
		}
		added := (costs[0].wall - healthy.wall).Seconds() / answerWithin.Seconds()
		row(fmt.Sprintf("the same with %d of them dead", deadNodes), costs[0], judged(added < 1.5, "%.1f time-outs more (one)", added),
			fmt.Sprintf("%d lines of output", strings.Count(costs[0].output, "\n")))
		return nil
	})
}
