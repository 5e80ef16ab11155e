package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	plannerDir = "internal/plan"
	labDir     = "e2e"
)

type test struct{ dir, name string }

type result struct {
	test
	passed bool
	output string
	took   time.Duration
}

// runner compiles each package's tests once, and runs them one to a process.
type runner struct {
	dir, overlay string
	programs     map[string]string
	surveys      map[string][]test
	baselines    map[test]result
}

func (r *runner) program(ctx context.Context, dir string) (string, error) {
	if r.programs[dir] == "" {
		path := filepath.Join(r.dir, filepath.Base(dir)+".test")
		compile := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-overlay", r.overlay, "-o", path, "./"+dir)
		if output, err := compile.CombinedOutput(); err != nil {
			return "", fmt.Errorf("compiling %s: %w\n%s", dir, err, output)
		}
		r.programs[dir] = path
	}
	return r.programs[dir], nil
}

// execute runs a test without the named gate, or with all of them.
func (r *runner) execute(ctx context.Context, t test, without string) (result, error) {
	program, err := r.program(ctx, t.dir)
	if err != nil {
		return result{}, err
	}
	pattern := "^" + strings.ReplaceAll(t.name, "/", "$/^") + "$"
	command := exec.CommandContext(ctx, program, "-test.run", pattern, "-test.failfast", "-test.timeout", "30m")
	command.Dir, command.Env = t.dir, append(os.Environ(), switchVariable+"="+without, "TALWARD_REQUIRE_PROGRAMS=1")
	start := time.Now()
	output, err := command.CombinedOutput()
	// A test that is killed or runs out of time has noticed nothing.
	if err != nil && !strings.Contains(string(output), "--- FAIL") {
		return result{}, fmt.Errorf("%s without %q: %w\n%s", t.name, without, err, output)
	}
	return result{t, err == nil, string(output), time.Since(start)}, nil
}

// baseline runs a test with every gate, once. It must pass.
func (r *runner) baseline(ctx context.Context, t test) (result, error) {
	if known, ok := r.baselines[t]; ok {
		return known, nil
	}
	outcome, err := r.execute(ctx, t, "")
	if err == nil && !outcome.passed {
		err = fmt.Errorf("%s fails with every gate in place:\n%s", t.name, outcome.output)
	}
	r.baselines[t] = outcome
	return outcome, err
}

// reaching returns a package's tests in which the gate has a say, the quickest first.
func (r *runner) reaching(ctx context.Context, dir string, g *gate) ([]test, error) {
	if r.surveys[dir] == nil {
		sources, err := testSources(dir)
		if err != nil {
			return nil, err
		}
		for t := range sources {
			if _, err := r.baseline(ctx, t); err != nil {
				return nil, err
			}
			r.surveys[dir] = append(r.surveys[dir], t)
		}
		slices.SortFunc(r.surveys[dir], func(a, b test) int { return cmp.Compare(r.baselines[a].took, r.baselines[b].took) })
	}
	return slices.DeleteFunc(slices.Clone(r.surveys[dir]), func(t test) bool {
		return !strings.Contains(r.baselines[t].output, reachedMark+g.name+"\n")
	}), nil
}

var codeDefinition = regexp.MustCompile(`(\w+)\s+= define\("([^"]+)"`)

// naming returns the end-to-end tests whose source names the gate or one of its codes.
// Running all of them to see which reach it would take as long as make test.
func naming(g *gate) (tests []test, err error) {
	definitions, err := parseDir("internal/base/finding", false)
	if err != nil {
		return nil, err
	}
	spelling := map[string]string{}
	for _, file := range definitions {
		for _, match := range codeDefinition.FindAllSubmatch(file.text, -1) {
			spelling[string(match[1])] = string(match[2])
		}
	}
	patterns := []string{regexp.QuoteMeta(g.name) + `\b`}
	for _, code := range g.codes {
		if spelling[code] != "" {
			patterns = append(patterns, `finding\.`+code+`\b|\[`+spelling[code]+`\]`)
		}
	}
	sources, err := testSources(labDir)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		var found []test
		for t, text := range sources {
			if regexp.MustCompile(pattern).MatchString(text) && !slices.Contains(tests, t) {
				found = append(found, t)
			}
		}
		// A short test is most often a quick one.
		slices.SortFunc(found, func(a, b test) int {
			return cmp.Or(cmp.Compare(len(sources[a]), len(sources[b])), cmp.Compare(a.name, b.name))
		})
		tests = append(tests, found...)
	}
	return tests, nil
}

// testSources returns the body of each test in a folder.
func testSources(dir string) (map[test]string, error) {
	files, err := parseDir(dir, true)
	sources := map[test]string{}
	for _, file := range files {
		for _, decl := range file.functions() {
			if name := decl.Name.Name; strings.HasPrefix(name, "Test") && name != "TestMain" {
				sources[test{dir, name}] = string(file.text[file.offset(decl.Pos()):file.offset(decl.End())])
			}
		}
	}
	return sources, err
}
