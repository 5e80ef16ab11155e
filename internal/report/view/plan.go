package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/plan"
)

var costNames = map[plan.Cost]string{
	plan.CostNothing: "nothing", plan.CostKubeletRestart: "kubelet restart", plan.CostReboot: "reboot",
	plan.CostSync: "manifest sync", plan.CostUpgrade: "upgrade", plan.CostInstall: "install",
	plan.CostWipe: "wipe", plan.CostReinstall: "no effect until reinstall",
}

// report is the JSON of a plan, with its results once it has run.
type report struct {
	plan.Plan
	Changes bool             `json:"changes"`
	Blocked bool             `json:"blocked"`
	Results []execute.Result `json:"results,omitempty"`
}

func (v *View) report(p *plan.Plan, results []execute.Result) {
	r := report{Plan: *p, Changes: p.Differs(), Blocked: p.Blocked(), Results: results}
	r.Findings = v.clean(slices.Concat(p.Findings, resultFindings(results)))
	r.Cluster, r.Nodes = v.Secrets.Scrub(p.Cluster), make([]*plan.Node, len(p.Nodes))
	for i, n := range p.Nodes {
		r.Nodes[i] = new(*n)
		for _, text := range []*string{&r.Nodes[i].Address, &r.Nodes[i].AnswersAt, &r.Nodes[i].Disk, &r.Nodes[i].EphemeralDisk} {
			*text = v.Secrets.Scrub(*text)
		}
		r.Nodes[i].Steps, r.Nodes[i].Wipes = n.ExpectedSteps(), nil
		for _, wiped := range n.Wipes {
			r.Nodes[i].Wipes = append(r.Nodes[i].Wipes, v.Secrets.Scrub(wiped))
		}
		if n.SecondStage != nil {
			r.Nodes[i].SecondStage = &plan.Stage{Steps: n.SecondStage.Steps}
			for _, name := range n.SecondStage.Deferred {
				r.Nodes[i].SecondStage.Deferred = append(r.Nodes[i].SecondStage.Deferred, v.Secrets.Scrub(name))
			}
		}
	}
	r.Pools = append([]*plan.Pool{}, p.Pools...)
	v.Object(r)
}

// Plan prints a plan. Nodes with the same change are shown once.
func (v *View) Plan(p *plan.Plan) {
	if v.format == JSON {
		v.report(p, nil)
		return
	}
	if v.format == Markdown {
		v.printf("### talward plan for %s\n\n**%s**\n\n", escape(v.Secrets.Scrub(p.Cluster)), escape(summary(p)))
		v.planFindings(p.Findings)
	}
	for _, g := range v.groups(p) {
		if g.headline = v.shortHashes(v.Secrets.Scrub(g.headline), ""); v.format == Markdown {
			v.markdownGroup(g)
		} else {
			v.textGroup(g)
		}
	}
	v.pools(p.Pools)
	if v.format == Text {
		v.planFindings(p.Findings)
	}
	if len(p.Batches) > 1 || len(p.Batches) == 1 && len(p.Batches[0].Nodes) > 1 {
		v.printf("Order: %s\n", v.literal(v.order(p.Batches)))
	}
	for _, phase := range p.Then {
		if v.format == Markdown {
			v.printf("\n")
		}
		v.printf("Then: %s\n", v.literal(v.shortHashes(v.Secrets.Scrub(phase.What), "")+", on "+v.names(phase.Nodes)))
	}
	if v.ExplainShortening(v); v.format == Text {
		v.printf("%s\n", v.paint(bold, oneLine(summary(p))))
	}
}

var opSigns = map[plan.Op]cell{plan.OpAdd: {"+", green}, plan.OpRemove: {"-", red}, plan.OpChange: {"~", yellow}}

func (v *View) textGroup(g *group) {
	v.printf("%s: %s\n", v.paint(bold, oneLine(v.names(g.names))), oneLine(g.headline))
	for changes := range byDocument(v.shortChanges(g.Changes)) {
		v.printf("  %s\n", v.paint(cyan, oneLine(changes[0].Document)))
		var rows [][]cell
		for _, c := range changes {
			value := c.Old + c.New
			if c.Op == plan.OpChange {
				value = c.Old + " -> " + c.New
			}
			sign := opSigns[c.Op]
			rows = append(rows, []cell{{sign.text + " " + assignment(c, value), sign.style}, {costNote(c), plain}, {c.Source.String(), faint}})
		}
		v.table("    ", rows)
	}
	for i, line := range secondStage(g.Node) {
		if line = oneLine(v.Secrets.Scrub(line)); i == 0 {
			v.printf("  %s\n", v.paint(cyan, line))
		} else {
			v.printf("    %s\n", v.paint(green, "+ "+line))
		}
	}
	v.printf("\n")
}

func assignment(c plan.Change, value string) string {
	if c.Field == "" {
		return "(the whole document)"
	}
	return c.Field + ": " + value
}

func costNote(c plan.Change) string {
	if c.Cost == plan.CostNothing {
		return ""
	}
	return "[" + costNames[c.Cost] + "]"
}

func (v *View) markdownGroup(g *group) {
	v.printf("**%s**: %s\n\n", escape(v.names(g.names)), escape(g.headline))
	var diff strings.Builder
	for changes := range byDocument(v.shortChanges(g.Changes)) {
		fmt.Fprintf(&diff, "@@ %s @@\n", oneLine(changes[0].Document))
		for _, c := range changes {
			comment := strings.TrimSpace(costNote(c) + " " + c.Source.String())
			if comment != "" {
				comment = "  # " + oneLine(comment)
			}
			switch c.Op {
			case plan.OpRemove:
				fmt.Fprintf(&diff, "- %s%s\n", oneLine(assignment(c, c.Old)), comment)
			case plan.OpChange:
				fmt.Fprintf(&diff, "- %s\n", oneLine(assignment(c, c.Old)))
				fallthrough
			case plan.OpAdd:
				fmt.Fprintf(&diff, "+ %s%s\n", oneLine(assignment(c, c.New)), comment)
			}
		}
	}
	for i, line := range secondStage(g.Node) {
		if line = oneLine(v.Secrets.Scrub(line)); i == 0 {
			fmt.Fprintf(&diff, "@@ %s @@\n", line)
		} else {
			fmt.Fprintf(&diff, "+ %s\n", line)
		}
	}
	if diff.Len() > 0 {
		v.printf("%s\n", fenced("diff", diff.String()))
	}
}

// byDocument yields the runs of changes that are in one document.
func byDocument(changes []plan.Change) func(func([]plan.Change) bool) {
	return func(yield func([]plan.Change) bool) {
		for len(changes) > 0 {
			end := slices.IndexFunc(changes, func(c plan.Change) bool { return c.Document != changes[0].Document })
			if end < 0 {
				end = len(changes)
			}
			if !yield(changes[:end]) {
				return
			}
			changes = changes[end:]
		}
	}
}

func (v *View) order(batches []plan.Batch) string {
	parts := make([]string, len(batches))
	for i, batch := range batches {
		switch parts[i] = v.names(batch.Nodes); {
		case batch.Stage == 2:
			parts[i] = "stage 2 of " + parts[i]
		case len(batch.Nodes) == 1:
		case batch.Parallel == len(batch.Nodes):
			parts[i] += " together"
		default:
			parts[i] += fmt.Sprintf(" (%d at a time)", batch.Parallel)
		}
	}
	return strings.Join(parts, ", then ")
}

func summary(p *plan.Plan) string {
	counts := map[plan.Action]int{}
	const onOtherTalos plan.Action = "other-talos"
	for _, n := range p.Nodes {
		if n.Action == plan.ActionNone && p.OnOtherTalos(n) {
			counts[onOtherTalos]++
		} else {
			counts[n.Action]++
		}
	}
	if !p.Differs() && !p.Blocked() && counts[plan.ActionSkip] == 0 && !slices.ContainsFunc(p.Pools, isLeftOut) {
		if p.Findings.Has(finding.Removed) {
			return "Nothing to do."
		}
		return fmt.Sprintf("Nothing to do: %s up to date.", planned(p))
	}
	var parts []string
	for _, kind := range []struct {
		action plan.Action
		text   string
	}{
		{plan.ActionInstall, "to install"}, {plan.ActionUpgrade, "to upgrade"},
		{plan.ActionReboot, "to reboot"}, {plan.ActionApply, "to change in place"},
		{plan.ActionRepair, "to repair"}, {plan.ActionReplace, "to replace"}, {plan.ActionRemove, "to remove"},
		{plan.ActionRestore, "to restore"},
		{plan.ActionFinish, "to finish"}, {onOtherTalos, "on another Talos than the file's"},
		{plan.ActionNone, "up to date"}, {plan.ActionSkip, "left out"},
	} {
		if n := counts[kind.action]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, kind.text))
		}
	}
	text := "Plan: " + strings.Join(append(parts, poolSummary(p.Pools)...), ", ") + "."
	if p.Blocked() {
		text += fmt.Sprintf(" Refused: %s in the way.", Count(len(p.Findings.Errors()), "error"))
	}
	return text
}
