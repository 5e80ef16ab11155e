package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"
)

// historiesPerLab is how many seeds in a row have the same Talos, and so can share a lab.
const historiesPerLab = 20

func talosFor(seed uint64) string {
	return []string{"v1.12.6", "v1.13.9", "v1.14.0"}[seed/historiesPerLab%3]
}

// playSeeds plays histories on a new lab until one fails or next has no more.
func playSeeds(t *testing.T, counts *tally, seed uint64, next func() (uint64, bool)) {
	t.Helper()
	r := newRig(t, talosFor(seed), 2)
	r.talward(0, "apply", "--yes")
	p := newPlayer(r, counts)
	defer func() {
		if t.Failed() {
			counts.add("histories that failed")
			t.Logf("%s\n%s\nTo replay it: TALWARD_SEED=%d go test ./e2e -run TestRandomHistories -v", p.log.String(), newHistory(seed), seed)
		}
	}()
	for more := true; more; {
		start := time.Now()
		p.play(newHistory(seed))
		counts.add("histories")
		if t.Logf("seed %d converged after %s", seed, time.Since(start).Round(time.Second)); os.Getenv("TALWARD_SEED") != "" {
			t.Log(p.log.String())
		}
		seed, more = next()
	}
}

func numberIn(t *testing.T, variable string, otherwise uint64) uint64 {
	t.Helper()
	number, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), fmt.Sprint(otherwise)), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return number
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	seeds := []uint64{20, 21, 22}
	if os.Getenv("TALWARD_SEED") != "" {
		seeds = []uint64{numberIn(t, "TALWARD_SEED", 0)}
	}
	counts := &tally{}
	playSeeds(t, counts, seeds[0], func() (uint64, bool) {
		if seeds = seeds[1:]; len(seeds) == 0 {
			return 0, false
		}
		return seeds[0], true
	})
	t.Log(counts)
}

// TestSoak is make soak. It goes on after a failure, with the next seed on a new lab.
func TestSoak(t *testing.T) {
	if os.Getenv("TALWARD_SOAK") == "" {
		t.Skip("make soak runs this")
	}
	duration, err := time.ParseDuration(os.Getenv("TALWARD_SOAK"))
	if err != nil {
		t.Fatalf("TALWARD_SOAK: %v", err)
	}
	start, counts := time.Now(), &tally{}
	first := numberIn(t, "TALWARD_SOAK_FROM", rand.Uint64N(1e6)*historiesPerLab)
	labs := numberIn(t, "TALWARD_SOAK_LABS", 2)
	var running sync.WaitGroup
	for i := range labs {
		running.Go(func() {
			// Each lab takes its turn at the blocks of seeds.
			for seed := first + i*historiesPerLab; time.Since(start) < duration; {
				next := func() (uint64, bool) {
					if seed++; seed%historiesPerLab == 0 {
						seed += (labs - 1) * historiesPerLab
					}
					return seed, seed%historiesPerLab != 0 && time.Since(start) < duration
				}
				skipped := false
				passed := t.Run(fmt.Sprint("from-", seed), func(t *testing.T) {
					defer func() { skipped = t.Skipped() }()
					playSeeds(t, counts, seed, next)
				})
				if skipped {
					return
				} else if !passed {
					next()
				}
			}
		})
	}
	running.Wait()
	t.Logf("in %s, from seed %d:%s", time.Since(start).Round(time.Second), first, counts)
}
