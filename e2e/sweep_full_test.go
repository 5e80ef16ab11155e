package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// TestSweep is make sweep: each fault gets an operation of its own.
func TestSweep(t *testing.T) {
	only := os.Getenv("TALWARD_SWEEP")
	if only == "" {
		t.Skip("make sweep runs this")
	}
	counts := &tally{}
	var left atomic.Int32
	t.Cleanup(func() {
		if t.Log(counts); only == "all" && left.Load() == 0 {
			crashedAtEveryStep(t, counts)
		}
	})
	part := func(name string, run func(t *testing.T)) {
		left.Add(1)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t)
			left.Add(-1)
		})
	}
	sweep := func(name, talos string, run func(r *rig)) {
		part(name, func(t *testing.T) { run(newRig(t, talos, 1)) })
	}
	chains := func(r *rig, s scenario, role string) {
		r.chainSteps(s, role, counts)
		r.chainWrites(s, role, counts)
	}
	// each finds an operation's faults in a run without any, and has fresh deal them one at a time.
	each := func(r *rig, s scenario, role string, fresh func(f fault, t *trial)) {
		survey := &trial{wants: func(fault) bool { return false }}
		r.finish(s, role, survey)
		r.covers(survey.planned, survey.met)
		for i, f := range survey.met {
			if only == "all" || strings.Contains(f.String(), only) {
				t := &trial{wants: func(other fault) bool { return other == f }, single: true, moves: i%2 == 1 && f.fate != loseReply && !s.blank}
				fresh(f, t)
				t.count(counts)
			}
		}
	}
	// Whether a write is needed, or needed again, can be a matter of timing.
	dealt := func(r *rig, f fault, t *trial) {
		switch {
		case len(t.dealt) > 0:
			r.Logf("survived: %s", f)
		case f.write == "":
			r.Errorf("the run did not come to %s", f.point)
		default:
			counts.add("writes that did not come again")
		}
	}
	onOneCluster := func(s scenario, role, talos string) {
		sweep(s.name+"-"+role+"-"+talos, talos, func(r *rig) {
			r.talward(0, "apply", "--yes")
			each(r, s, role, func(f fault, t *trial) {
				r.finish(s, role, t)
				dealt(r, f, t)
			})
		})
	}

	// The first node takes a new lab each time. The others join as they do in rejoin.
	sweep("install", "v1.12.6", func(first *rig) {
		each(first, firstInstall, "", func(f fault, t *trial) {
			if first.lab.Close(); f.node == "cp1" {
				first.Run(f.String(), func(sub *testing.T) {
					r := newRig(sub, "v1.12.6", 1)
					r.finish(firstInstall, "", t)
					dealt(r, f, t)
				})
			}
		})
	})
	onOneCluster(rebootBoth, leader, "v1.14.0")
	for _, role := range []string{leader, firstWorker} {
		for _, s := range []scenario{rejoin, stagedChange, triedChange, repair, replace, upgradeTalos} {
			onOneCluster(s, role, "v1.13.9")
		}
		onOneCluster(upgradeTalos, role, "v1.12.6")
	}
	onOneCluster(retaint, firstWorker, "v1.13.9")

	// What follows adds a few steps to those above, and is swept as chains.
	for _, s := range []scenario{remove, replaceDead, retune, newImage} {
		sweep(s.name, "v1.13.9", func(r *rig) {
			r.addHooks()
			r.talward(0, "apply", "--yes")
			chains(r, s, leader)
			chains(r, s, firstWorker)
		})
	}
	for _, s := range []scenario{rebootOne, stagedChange, repair, replace, replaceDead, upgradeTalos} {
		part("ceph-"+s.name, func(t *testing.T) { chains(newCephRig(t, "v1.13.9"), s, leader) })
	}
	sweep(removeUnjoined.name, "v1.13.9", func(r *rig) { r.chainSteps(removeUnjoined, "", counts) })
	part("stages-steps", func(t *testing.T) { newRackedRig(t, "v1.13.9").chainSteps(installInStages, "", counts) })
	part("stages-writes", func(t *testing.T) { newRackedRig(t, "v1.13.9").chainWrites(installInStages, "", counts) })
	sweep(rename.name, "v1.13.9", func(r *rig) {
		r.talward(0, "apply", "--yes")
		chains(r, rename, firstWorker)
	})
	sweep(restoreEtcd.name, "v1.13.9", func(r *rig) {
		r.talward(0, "apply", "--yes")
		chains(r, restoreEtcd, "")
	})
	sweep(editManifests.name, "v1.13.9", func(r *rig) {
		r.talward(0, "apply", "--yes")
		chains(r, editManifests, "")
		chains(r, triedCredentials, firstWorker)
	})
	// Its phases have the same few steps, some hundred times in all.
	sweep("kubernetes", "v1.13.9", func(r *rig) {
		r.talward(0, "apply", "--yes")
		chains(r, upgradeKubernetes, "")
	})
}

// crashedAtEveryStep fails for a step that no scenario has. Go cannot list a type's
// constants, so it reads them from the source.
func crashedAtEveryStep(t *testing.T, counts *tally) {
	t.Helper()
	files, err := filepath.Glob("../internal/plan/*.go")
	var declared [][]string
	for _, file := range files {
		text, _ := os.ReadFile(file)
		declared = append(declared, regexp.MustCompile(`\sStep = "(.+)"`).FindAllStringSubmatch(string(text), -1)...)
	}
	if len(declared) == 0 {
		t.Fatalf("no step is declared: %v", err)
	}
	for _, match := range declared {
		if _, crashed := counts.steps.Load(match[1]); !crashed {
			t.Errorf("no run was crashed ahead of the step %s", match[1])
		}
	}
	t.Logf("%d steps are declared", len(declared))
}
