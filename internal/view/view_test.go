package view

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/event"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/redact"
)

func TestTextFromUsersAndNodesStaysText(t *testing.T) {
	const hostile = "\x1b[2J```<b>|[x](y) planted-secret"
	p := &plan.Plan{Cluster: "c", Findings: finding.List{finding.Failed.Warnf("%s", hostile).Fixf("talward plan w1")}, Batches: []plan.Batch{{Nodes: []string{"w1"}}}}
	for i := range 200 {
		p.Nodes = append(p.Nodes, &plan.Node{
			Name: fmt.Sprint("w", i), Action: plan.ActionApply, Cost: plan.CostNothing, Steps: []plan.Step{plan.StepApply},
			Changes: []plan.Change{{Document: "v1alpha1", Field: "machine.x", Op: plan.OpAdd, New: "\x1b[2J```", Cost: plan.CostNothing}},
		})
	}
	for format, want := range map[Format]string{Text: "w0, w1, w2, w3, w4 and 195 more", Markdown: "````diff\n", JSON: `\u001b`} {
		var out bytes.Buffer
		v := New(&out, format)
		v.Secrets, v.File = &redact.Set{}, "my cluster.yaml"
		v.Secrets.Add("planted-secret")
		v.Plan(p)
		text := out.String()
		if strings.Contains(text, "\x1b") || strings.Contains(text, "planted") || format == Markdown && strings.Contains(text, "<b>") ||
			!strings.Contains(text, want) || !strings.Contains(text, "talward plan -f 'my cluster.yaml' w1") ||
			format != JSON && strings.Count(text, "machine.x") != 1 {
			t.Errorf("%s:\n%.600s", format, text)
		}
	}
}

func TestLiveProgressRedrawsOneLineForEachBusyNode(t *testing.T) {
	var out bytes.Buffer
	p := New(&out, Text).Progress([]string{"cp1", "w1"})
	p.size = func() (int, int) { return 60, 24 }
	p.Show(event.Event{Node: "cp1", Kind: event.Started, Text: "draining"})
	p.Show(event.Event{Node: "w1", Kind: event.Started, Text: "installing"})
	out.Reset()
	p.Show(event.Event{Node: "cp1", Kind: event.Waiting, Text: "pod default/db" + strings.Repeat(" and more", 20)})
	lines := strings.Split(out.String(), "\n")
	if len(lines) != 3 || !strings.HasPrefix(lines[0], "\r\x1b[2A") || !strings.Contains(lines[0], "draining: waiting for pod default/db") || len([]rune(lines[0])) > 70 {
		t.Errorf("got %q", lines)
	}
	out.Reset()
	p.Show(event.Event{Node: "cp1", Kind: event.Done, Text: "done"})
	if got := out.String(); !strings.Contains(got, "✓ cp1  done\n") || strings.Count(got, "cp1") != 1 || strings.Contains(got, "\x1b[32m") {
		t.Errorf("got %q", got)
	}
}

func TestManyLikeInstallsAreShownOnce(t *testing.T) {
	for nodes, want := range map[int]string{
		mostVariants:     "w9: install on /dev/sda (1 TB, Disk, serial S9)\n",
		mostVariants + 1: "w0, w1, w2, w3, w4 and 6 more: install on /dev/sda (1 TB, Disk); -o json has what differs by node\n",
	} {
		p := &plan.Plan{}
		add := func(name, kind string) {
			p.Nodes = append(p.Nodes, &plan.Node{
				Name: "w" + name, Action: plan.ActionInstall, Steps: []plan.Step{plan.StepInstall}, Disk: kind + ", serial S" + name + ")", DiskKind: kind + ")",
			})
		}
		for i := range nodes {
			add(fmt.Sprint(i), "/dev/sda (1 TB, Disk")
		}
		add("-odd", "/dev/sda (8 TB, Disk")
		var out bytes.Buffer
		v := New(&out, Text)
		v.Secrets = &redact.Set{}
		if v.Plan(p); !strings.Contains(out.String(), want) || !strings.Contains(out.String(), "w-odd: install on /dev/sda (8 TB, Disk, serial S-odd)\n") {
			t.Errorf("with %d like nodes, the plan lacks %q or the odd one:\n%s", nodes, want, &out)
		}
	}
}

func TestAChangeWithAValueForEachNodeIsShownOnce(t *testing.T) {
	p := &plan.Plan{}
	for i := range 1000 {
		p.Nodes = append(p.Nodes, &plan.Node{
			Name: fmt.Sprint("w", i), Action: plan.ActionApply, Cost: plan.CostNothing, Steps: []plan.Step{plan.StepApply}, Changes: []plan.Change{
				{Document: "v1alpha1", Field: "shared", Op: plan.OpAdd, New: "1", Cost: plan.CostNothing},
				{Document: "v1alpha1", Field: "own", Op: plan.OpChange, Old: "none", New: fmt.Sprint("rack", i), Cost: plan.CostNothing},
			},
		})
	}
	var out bytes.Buffer
	v := New(&out, Text)
	v.Secrets = &redact.Set{}
	v.Plan(p)
	for _, want := range []string{"w4 and 995 more: apply", "+ shared: 1\n", "~ own: none -> rack0 (on w0; differs by node)\n"} {
		if !strings.Contains(out.String(), want) || strings.Count(out.String(), "\n") > 6 {
			t.Fatalf("the plan is long, or lacks %q:\n%.1000s", want, &out)
		}
	}
}
