package stories

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// chain is stories that share a cluster, since an install under emulation takes many minutes.
// The first story makes the cluster. Each other one needs only a whole cluster, and leaves one.
type chain struct {
	name    string
	nodes   []string
	stories []story
}

type story struct {
	name string
	tell func(*world)
}

// choose returns the named stories and chains, each with the story that makes its cluster.
func choose(all []chain, names []string) (chosen []chain, err error) {
	var known []string
	for _, c := range all {
		known = append(known, c.name)
		var kept []story
		for _, s := range c.stories {
			known = append(known, s.name)
			if len(names) == 0 || slices.Contains(names, c.name) || slices.Contains(names, s.name) {
				kept = append(kept, s)
			}
		}
		if len(kept) == 0 {
			continue
		} else if kept[0].name != c.stories[0].name {
			kept = slices.Insert(kept, 0, c.stories[0])
		}
		chosen = append(chosen, chain{c.name, c.nodes, kept})
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no story or chain %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

func (c chain) run(t *testing.T, start provider, table *results) {
	shared := newCluster(t, start, filepath.Join(*logs, c.name), c.nodes)
	for i, s := range c.stories {
		before := shared.file
		passed := t.Run(s.name, func(t *testing.T) {
			began := time.Now()
			defer func() { table.add(t, s.name, time.Since(began)) }()
			w := shared.in(t, s.name)
			s.tell(w)
			w.isWhole()
		})
		if passed || i == len(c.stories)-1 {
			continue
		}
		// One failure should not hide the other stories.
		shared.file = before
		if !t.Run("mend after "+s.name, func(t *testing.T) { shared.in(t, s.name+"-mend").mend() }) {
			return
		}
	}
}

// mend brings the cluster back to its file. Naming a node to apply gives up what is open on it.
func (w *world) mend() {
	for _, node := range w.file.Nodes {
		w.must(w.machines.powerOn(w.Context(), node))
	}
	w.write()
	w.talward(0, append([]string{"apply", "--yes"}, w.file.Nodes...)...)
	w.isWhole()
}

func TestAChosenStoryBringsItsInstall(t *testing.T) {
	chosen, err := choose(chains, []string{"restore", "reboot", "single"})
	var got []string
	for _, c := range chosen {
		for _, s := range c.stories {
			got = append(got, s.name)
		}
	}
	if want := []string{"install", "reboot", "restore", "failed-install"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	if _, err := choose(chains, []string{"rebot"}); err == nil {
		t.Error("a misspelt story is taken")
	}
}
