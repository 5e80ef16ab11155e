//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const (
	rebootWorkers, rebootAtOnce = 50, 10
	// rebootNominal is what the timings add up to, from the call to a running kubelet.
	rebootNominal = 5 * time.Second
	rebootTimings = "defaults: {timings: {shutdown: 500ms, boot: 4300ms, controllers: 200ms}}"
	rebootRuns    = 5
)

func (b *bench) reboot(ctx context.Context) error {
	return b.inLab(ctx, project{nodes: controlPlanes + rebootWorkers}, rebootTimings, func(dir string) error {
		installs, err := rebootTimes(dir)
		if err != nil {
			return err
		}
		few := bench{runs: min(b.runs, rebootRuns)}
		costs, err := few.medians(ctx, running(dir, 0, "talward", "reboot", "--pool", "workers", "--yes"))
		if err != nil {
			return err
		}
		times, err := rebootTimes(dir)
		if err != nil {
			return err
		}
		if times = times[len(installs):]; len(times) != (few.runs+1)*rebootWorkers {
			return fmt.Errorf("%d runs made %d reboots", few.runs+1, len(times))
		}
		// The pool's first node goes alone.
		rounds := 1 + (rebootWorkers-1+rebootAtOnce-1)/rebootAtOnce
		each := median(times)
		over := func(took, each time.Duration) float64 {
			return 100 * (took.Seconds()/(float64(rounds)*each.Seconds()) - 1)
		}
		took := costs[0].wall
		row(fmt.Sprintf("reboot %d workers, %d at a time (%d runs)", rebootWorkers, rebootAtOnce, few.runs), costs[0],
			judged(over(took, each) <= 15, "%.1f%% over the machines' %d rounds of %.2f s (15%% or less)", over(took, each), rounds, each.Seconds()),
			fmt.Sprintf("%.1f%% in the slowest run", over(costs[0].slowest, each)),
			fmt.Sprintf("%.1f%% over rounds of %s", over(took, rebootNominal), rebootNominal))
		return nil
	})
}

var consoleLine = regexp.MustCompile(`(?m)^time=(\S+) .*msg="(stage rebooting|machine is running and ready)" node=(\S+)`)

// rebootTimes returns how long each reboot so far has taken until the Node was Ready, by the machines' consoles.
func rebootTimes(dir string) (times []time.Duration, err error) {
	console, err := os.ReadFile(filepath.Join(dir, consoleFile))
	if err != nil {
		return nil, err
	}
	down := map[string]time.Time{}
	for _, line := range consoleLine.FindAllStringSubmatch(string(console), -1) {
		at, err := time.Parse(time.RFC3339, line[1])
		if err != nil {
			return nil, err
		}
		if node := line[3]; line[2] == "stage rebooting" {
			down[node] = at
		} else if since, rebooted := down[node]; rebooted {
			times = append(times, at.Sub(since))
			delete(down, node)
		}
	}
	return times, nil
}
