//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// rendering is a job that must write so many configs to an empty folder "out".
func rendering(dir string, configs int, args ...string) job {
	return func(ctx context.Context) (cost, error) {
		out := filepath.Join(dir, "out")
		if err := os.RemoveAll(out); err != nil {
			return cost{}, err
		}
		c, err := once(ctx, dir, 0, args...)
		if written, _ := filepath.Glob(filepath.Join(out, "*.yaml")); err == nil && len(written) != configs {
			err = fmt.Errorf("%s wrote %d configs, not %d", args[0], len(written), configs)
		}
		return c, err
	}
}

func running(dir string, exitCode int, args ...string) job {
	return func(ctx context.Context) (cost, error) { return once(ctx, dir, exitCode, args...) }
}

var (
	talwardRender = []string{"talward", "render", "--out", "out"}
	talosctlGen   = []string{
		"talosctl", "gen", "config", "bench", endpoint, "--with-secrets", "secrets.yaml", "--config-patch", "@all/shared.yaml", "--output", "out",
	}
	peers = [][]string{
		{"topf", "render", "--output", "out"},
		{"talhelper", "genconfig", "--secret-file", "secrets.yaml", "--out-dir", "out", "--no-gitignore", "--offline-mode"},
	}
)

func (b *bench) render(ctx context.Context) error {
	for _, size := range []struct {
		nodes   int
		topfMin float64
	}{{1000, 4}, {5, 1}} {
		dir, err := b.write(project{nodes: size.nodes}, nil)
		if err != nil {
			return err
		}
		jobs, names := []job{rendering(dir, size.nodes, talwardRender...), rendering(dir, 2, talosctlGen...)}, []string{}
		for _, peer := range peers {
			if _, err := exec.LookPath(peer[0]); err == nil {
				jobs, names = append(jobs, rendering(dir, size.nodes, peer...)), append(names, peer[0])
			}
		}
		costs, err := b.medians(ctx, jobs...)
		if err != nil {
			return err
		}
		ours, generation := costs[0], costs[1]
		row(fmt.Sprintf("render %d nodes", size.nodes), ours,
			judged(ours.times(generation) <= 7, "%.1f talosctl generations (7 or fewer)", ours.times(generation)),
			judged(ours.memory < 150<<20, "under 150 MiB"))
		for i, peer := range costs[2:] {
			remark := fmt.Sprintf("talward is %.1f× as fast", peer.times(ours))
			if names[i] == "topf" {
				remark = judged(peer.times(ours) >= size.topfMin, "%s (%.0f× or more)", remark, size.topfMin)
			}
			row("the same with "+names[i], peer, remark)
		}
		row("one `talosctl gen config`", generation)
	}
	return nil
}

func (b *bench) check(ctx context.Context) error {
	for _, ownPatches := range []bool{false, true} {
		small, err := b.write(project{nodes: 1000, ownPatches: ownPatches}, nil)
		if err != nil {
			return err
		}
		large, err := b.write(project{nodes: 10000, ownPatches: ownPatches}, nil)
		if err != nil {
			return err
		}
		costs, err := b.medians(ctx,
			rendering(small, 1000, talwardRender...), running(small, 0, "talward", "check"), running(large, 0, "talward", "check"))
		if err != nil {
			return err
		}
		render, thousand, tenThousand, kind := costs[0], costs[1], costs[2], ""
		if ownPatches {
			kind = ", each with its own patch"
			row("render 1000 nodes"+kind, render)
		}
		row("check 1000 nodes"+kind, thousand, judged(thousand.times(render) <= 2, "%.1f× render (2× or less)", thousand.times(render)))
		row("check 10000 nodes"+kind, tenThousand,
			judged(tenThousand.times(thousand) <= 12, "%.1f× 1000 nodes (12× or less)", tenThousand.times(thousand)))
	}
	return nil
}
