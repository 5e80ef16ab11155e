package view

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/plan"
)

func TestTextFromUsersAndNodesStaysText(t *testing.T) {
	const hostile = "\x1b[2J```<b>|[x](y) planted-secret"
	p := &plan.Plan{
		Cluster: "c", Findings: finding.List{finding.Failed.Warnf("%s", hostile).Fixf("talward plan w1")},
		Batches: []plan.Batch{{Nodes: []string{"w1"}}},
	}
	for i := range 200 {
		p.Nodes = append(p.Nodes, &plan.Node{
			Name: fmt.Sprint("w", i), Action: plan.ActionApply, Cost: plan.CostNothing, Steps: []plan.Step{plan.StepApply},
			Changes: []plan.Change{{Document: "v1alpha1", Field: "machine.x", Op: plan.OpAdd, New: "\x1b[2J```", Cost: plan.CostNothing}},
		})
	}
	for format, want := range map[Format]string{Text: "w0, w1, w2, w3, w4 and 195 more", Markdown: "````diff\n", JSON: `\u001b`} {
		var out bytes.Buffer
		v := New(&out, format)
		v.Secrets, v.Commands.Flags = &redact.Set{}, map[string][]Flag{"plan": {{"-f", "my cluster.yaml"}}}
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
	if len(lines) != 3 || !strings.HasPrefix(lines[0], "\r\x1b[2A") ||
		!strings.Contains(lines[0], "draining: waiting for pod default/db") || len([]rune(lines[0])) > 70 {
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
		mostVariants + 1: "w0, w1, w2, w3, w4 and 6 more: install on /dev/sda (1 TB, Disk); --verbose shows what differs by node\n",
	} {
		p := &plan.Plan{}
		add := func(name, kind string) {
			p.Nodes = append(p.Nodes, &plan.Node{
				Name: "w" + name, Action: plan.ActionInstall, Steps: []plan.Step{plan.StepInstall},
				Disk: kind + ", serial S" + name + ")", DiskKind: kind + ")",
			})
		}
		for i := range nodes {
			add(fmt.Sprint(i), "/dev/sda (1 TB, Disk")
		}
		add("-odd", "/dev/sda (8 TB, Disk")
		var out bytes.Buffer
		v := New(&out, Text)
		v.Secrets = &redact.Set{}
		v.Plan(p)
		if !strings.Contains(out.String(), want) || !strings.Contains(out.String(), "w-odd: install on /dev/sda (8 TB, Disk, serial S-odd)\n") {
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
		if !strings.Contains(out.String(), want) || strings.Count(out.String(), "\n") > 7 {
			t.Fatalf("the plan is long, or lacks %q:\n%.1000s", want, &out)
		}
	}
}

func TestWhatAPlanShortensCanBeSeenInFull(t *testing.T) {
	id, nearly := strings.Repeat("0123456789abcdef", 4), strings.Repeat("0123456789abcdef", 3)+strings.Repeat("0", 16)
	p, pods := &plan.Plan{}, []string{}
	for i := range 30 {
		pods = append(pods, fmt.Sprint("default/pod", i))
		p.Nodes = append(p.Nodes, &plan.Node{Name: fmt.Sprint("w", i), Action: plan.ActionApply,
			Steps: []plan.Step{plan.StepApply}, Changes: []plan.Change{
				{Document: "Talos", Field: "image", Op: plan.OpAdd, New: "factory/" + id + ":v1"},
				{Document: "Talos", Field: "rack", Op: plan.OpAdd, New: fmt.Sprint("rack", i)},
			}})
	}
	p.Findings = finding.List{finding.LocalData.Notef("%s is lost: %s", id, finding.FewOf(pods))}
	for _, format := range []Format{Text, Markdown} {
		short := printed(format, func(v *View) { v.Plan(p) })
		if strings.Contains(short, id) || !strings.Contains(short, "factory/0123456789ab…:v1") ||
			strings.Count(short, "and 25 more") != 2 || !strings.Contains(short, "--verbose shows them") {
			t.Errorf("%s:\n%s", format, short)
		}
	}
	for _, format := range []Format{Text, Markdown, JSON} {
		whole := printed(format, func(v *View) {
			v.Verbose = format != JSON
			v.Plan(p)
		})
		for _, want := range []string{"factory/" + id, "w29", "rack29", "default/pod29"} {
			if !strings.Contains(whole, want) || strings.Contains(whole, "more") || strings.Contains(whole, "--verbose") {
				t.Errorf("%s in full lacks %s, or is cut:\n%s", format, want, whole)
			}
		}
	}

	p = &plan.Plan{
		Nodes: []*plan.Node{{Steps: []plan.Step{plan.StepApply}, Changes: []plan.Change{{Field: "id", Op: plan.OpChange, Old: id, New: nearly}}}},
	}
	if out := printed(Text, func(v *View) { v.Plan(p) }); !strings.Contains(out, id+" -> "+nearly) || strings.Contains(out, "--verbose") {
		t.Errorf("hashes that start alike cannot be told apart:\n%s", out)
	}
}

func TestPrintedCommandsGetTheUsersFlags(t *testing.T) {
	file := []Flag{{"-f", "my cluster.yaml"}}
	commands := Commands{Flags: map[string][]Flag{"plan": file, "remove": file, "etcd restore": file}, Typed: "talward remove w1 -f x"}
	for text, want := range map[string]string{
		"talward plan": "talward plan -f 'my cluster.yaml'",
		"talward plan cp, then talward remove -- -x\ntalward etcd restore file": "talward plan -f 'my cluster.yaml' cp, " +
			"then talward remove -f 'my cluster.yaml' -- -x\n" +
			"talward etcd restore -f 'my cluster.yaml' file",
		"talward remove w1 -f x --yes":                                   "",
		"talward plans nothing; see talward version, or my-talward plan": "",
	} {
		if got := commands.Complete(text); got != cmp.Or(want, text) {
			t.Errorf("%q became %q", text, got)
		}
	}
	pools := []*plan.Pool{{Name: "gpu", Supply: plan.Hetzner, Rolls: 1}}
	for _, format := range []Format{Text, Markdown} {
		out := printed(format, func(v *View) {
			v.Commands.Flags = map[string][]Flag{"status": file}
			v.Results(&plan.Plan{Pools: pools}, []execute.Result{{Pool: "gpu", Outcome: execute.Done}})
		})
		if !strings.Contains(out, "talward status -f 'my cluster.yaml'") {
			t.Errorf("%s: %s", format, out)
		}
	}
}

func TestProgressCountsNodesAndLabelsEveryStep(t *testing.T) {
	work := &plan.Plan{Batches: []plan.Batch{{Stage: 2, Nodes: []string{"w1", "w2"}}}, Nodes: []*plan.Node{{Name: "idle"}}}
	for _, name := range []string{"w1", "w2", "w3"} {
		work.Nodes = append(work.Nodes, &plan.Node{Name: name, Steps: []plan.Step{plan.StepApply}})
	}
	var out bytes.Buffer
	p := New(&out, Text).Progress([]string{"w1"})
	p.size = func() (int, int) { return 80, 24 }
	p.Expect(work)
	for _, c := range []struct {
		event event.Event
		want  string
	}{
		{event.Event{Node: "w1", Kind: event.Started, Step: string(plan.StepUncordon)}, "s  uncordoning\n  0 of 3 nodes done\n"},
		{event.Event{Node: "w1", Kind: event.Started, Step: "new-step"}, "s  new step\n"},
		{event.Event{Node: "w2", Kind: event.Done, Text: "stage 1 done"}, "stage 1 done (1 of 3)\n"},
		{event.Event{Node: "w3", Kind: event.Stopped, Text: "failed"}, "1 of 3 nodes done\n"},
		{event.Event{Node: "w2", Kind: event.Done, Text: "done"}, "done (1 of 2)\n"},
	} {
		out.Reset()
		if p.Show(c.event); !strings.Contains(out.String(), c.want) {
			t.Errorf("%+v gives %q", c.event, &out)
		}
	}
}

func TestTheOnlyNodeIsNotSaidToBeDrained(t *testing.T) {
	for _, alone := range []bool{true, false} {
		p := &plan.Plan{
			Nodes: []*plan.Node{
				{Name: "cp1", Action: plan.ActionReboot, Alone: alone, Steps: []plan.Step{plan.StepCordon, plan.StepDrain, plan.StepAwaitReboot}},
			},
		}
		for _, format := range []Format{Text, Markdown, JSON} {
			if out := printed(format, func(v *View) { v.Plan(p) }); strings.Contains(out, "drain") == alone {
				t.Errorf("%s, with alone %v:\n%s", format, alone, out)
			}
		}
	}
}
