// Mutate shows that the tests can fail: it takes each safety gate out in turn, and
// looks for a test that goes red. It exits with 1 if there is none for some gate.
//
// talward has no test mode. The switches are in copies of its files, which only the
// compiler of these test programs sees.
//
//	go run ./scripts/mutate [-lab TEST] [GATE...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
)

// The places where the loss of a gate can show, the best first. A gate's own table does
// not show that anything asks the gate.
const (
	byPlanner = "planner"
	byLab     = "lab"
	byTable   = "own table"
	survived  = "SURVIVED"
)

func main() {
	lab := flag.String("lab", "", "run this end-to-end test without each gate, and no other test")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Args(), *lab)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string, labTest string) error {
	all, err := findGates()
	if err != nil {
		return err
	}
	gates := all
	if len(names) > 0 {
		gates = slices.DeleteFunc(slices.Clone(all), func(g *gate) bool { return !slices.Contains(names, g.name) })
		if len(gates) != len(names) {
			return fmt.Errorf("the gates are %v", all)
		}
	}
	dir, err := os.MkdirTemp("", "talward-mutate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &runner{dir: dir, programs: map[string]string{}, surveys: map[string][]test{}, baselines: map[test]result{}}
	if r.overlay, err = writeOverlay(dir, all); err != nil {
		return err
	}

	counts := map[string]int{}
	for _, g := range gates {
		place, red, err := r.hunt(ctx, g, labTest)
		if err != nil {
			return err
		}
		counts[place]++
		fmt.Printf("%-30s %-10s %s\n", g, place, red.failure())
	}
	fmt.Printf("%d gates: %d caught through the planner, %d in the lab, %d only by their own table, %d not at all\n",
		len(gates), counts[byPlanner], counts[byLab], counts[byTable], counts[survived])
	if counts[survived] > 0 {
		return errors.New("no test fails without the gates marked " + survived)
	}
	return nil
}

// hunt returns the first test that passes with the gate and fails without it.
func (r *runner) hunt(ctx context.Context, g *gate, labTest string) (place string, red result, err error) {
	type round struct {
		place string
		tests func() ([]test, error)
	}
	rounds := []round{
		{byPlanner, func() ([]test, error) { return r.reaching(ctx, plannerDir, g) }},
		{byLab, func() ([]test, error) { return naming(g) }},
		{byTable, func() ([]test, error) { return r.reaching(ctx, g.dir, g) }},
	}
	if labTest != "" {
		rounds = []round{{byLab, func() ([]test, error) { return []test{{labDir, labTest}}, nil }}}
	}
	for _, round := range rounds {
		tests, err := round.tests()
		if err != nil {
			return "", result{}, err
		}
		for _, t := range tests {
			if red, err = r.execute(ctx, t, g.name); err != nil {
				return "", red, err
			} else if red.passed {
				continue
			}
			_, err = r.baseline(ctx, t)
			return round.place, red, err
		}
	}
	return survived, result{}, nil
}

// failure names the test, and gives the first thing that it complains of.
func (r result) failure() string {
	_, complaint, _ := strings.Cut(r.output, "_test.go:")
	_, complaint, _ = strings.Cut(strings.TrimSuffix(complaint, "FAIL\n"), ": ")
	return strings.TrimSuffix(fmt.Sprintf("%s: %.120s", r.name, strings.Join(strings.Fields(complaint), " ")), ": ")
}
