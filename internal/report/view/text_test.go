package view

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/inspect/discover"
	"github.com/talward/talward/internal/inspect/explain"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// everyView prints each kind of result with a text in each place that a user or a node fills.
func everyView(text string) map[string]func(*View) {
	source := finding.Source{File: text, Line: 1}
	findings := finding.List{finding.Failed.Errorf("%s", text).On(text).At(source).Fixf("%s", text)}
	changes := []plan.Change{{Document: text, Field: text, Op: plan.OpChange, Old: text, New: text, Source: source}}
	p := &plan.Plan{
		Cluster: text, Findings: findings, Batches: []plan.Batch{{Nodes: []string{text}}, {Nodes: []string{text}}},
		Then:  []plan.Phase{{What: text, Nodes: []string{text}}},
		Nodes: []*plan.Node{{Name: text, Action: plan.ActionInstall, Disk: text, Steps: []plan.Step{plan.StepInstall}, Changes: changes}},
		Pools: []*plan.Pool{{Name: text, Context: text, Namespace: text, Action: plan.ActionApply, Changes: changes}},
	}
	return map[string]func(*View){
		"plan": func(v *View) { v.Plan(p) },
		"results": func(v *View) {
			v.Results(p, []execute.Result{{Node: text, Outcome: execute.Failed, Findings: findings}})
		},
		"doctor":  func(v *View) { v.Doctor(text, []string{text}, findings) },
		"written": func(v *View) { v.Written([]string{text}, nil) },
		"backup":  func(v *View) { v.Backup(&facts.Backup{Path: text}, "cp1", nil) },
		"status": func(v *View) {
			v.Status(text, []plan.Status{{Name: text, Stage: text, Talos: text, Problem: text}}, []plan.PoolStatus{{Name: text, Phase: text}}, nil)
		},
		"explain": func(v *View) {
			v.Explain(text, []explain.Field{{Document: text, Field: text, Setting: explain.Setting{Value: text, Source: source}}}, nil)
		},
		"discover": func(v *View) {
			v.Discovered(&discover.Report{Machines: []discover.Machine{{
				Addresses: []string{text}, Product: text, Serial: text,
				Disks: []discover.Disk{{Model: text, Serial: text}}, Links: []discover.Link{{Name: text}},
			}}})
		},
	}
}

func printed(format Format, show func(*View)) string {
	var out strings.Builder
	show(New(&out, format))
	return out.String()
}

func drivesTerminal(r rune) bool {
	return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

var (
	escaped = regexp.MustCompile(`\\[[:punct:]]`)
	// markup is what CommonMark and GitHub's extensions read as more than text.
	markup = regexp.MustCompile("(?m)[`*_\\[\\]<>|#&~@!$\\\\\n]|^ *(?:[-+]|\\d+[.)]) ")
	fence  = regexp.MustCompile("^ *(`{3,})\\w*\n")
)

// skeleton returns the markup of a document. By CommonMark, a block of code ends at the
// first line that is a fence as long as its own.
func skeleton(document string) string {
	var prose strings.Builder
	open := ""
	for line := range strings.Lines(document) {
		switch match := fence.FindStringSubmatch(line); {
		case open == "" && match != nil:
			open = match[1]
			prose.WriteString("<code>")
		case open == "":
			prose.WriteString(escaped.ReplaceAllString(line, "x"))
		case strings.Trim(line, " `\n") == "" && strings.Contains(line, open):
			open = ""
		}
	}
	return strings.Join(markup.FindAllString(prose.String(), -1), "")
}

func TestNoViewGivesATextAMeaning(t *testing.T) {
	for _, odd := range testenv.OddTexts() {
		// A fix of several lines has a form of its own.
		harmless := everyView("x" + strings.Repeat("\nx", strings.Count(odd, "\n")))
		for name, show := range everyView(odd) {
			for _, format := range []Format{Text, JSON, Markdown} {
				if out := printed(format, show); strings.ContainsFunc(out, drivesTerminal) {
					t.Errorf("%s as %s drives the terminal: %q", name, format, out)
				}
			}
			if got, want := printed(Markdown, show), printed(Markdown, harmless[name]); skeleton(got) != skeleton(want) {
				t.Errorf("%q changes the Markdown of %s:\n%s", odd, name, got)
			}
			var decoded any
			err := json.Unmarshal([]byte(printed(JSON, show)), &decoded)
			again, _ := json.Marshal(decoded)
			if want, _ := json.Marshal(odd); err != nil || !strings.Contains(string(again), string(want)) {
				t.Errorf("%q does not come back from the JSON of %s: %v", odd, name, err)
			}
		}
	}
}

func TestAnEventIsOneLineOfProgress(t *testing.T) {
	for _, odd := range testenv.OddTexts() {
		out := printed(Text, func(v *View) {
			p := v.Progress([]string{odd})
			v.Verbose = true
			p.Show(event.Event{Node: odd, Kind: event.Started, Text: odd, Step: "step", Phase: odd})
		})
		if strings.ContainsFunc(out, drivesTerminal) || strings.Count(out, "\n") != 2 {
			t.Errorf("got %q", out)
		}
	}
}
