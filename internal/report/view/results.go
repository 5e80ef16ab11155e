package view

import (
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/plan"
)

func resultFindings(results []execute.Result) (findings finding.List) {
	for _, result := range results {
		findings.Add(result.Findings...)
	}
	return findings
}

// Results prints how a run ended. In JSON that is the plan and its results as one object.
func (v *View) Results(p *plan.Plan, results []execute.Result) {
	if v.format == JSON {
		v.report(p, results)
		return
	}
	v.printf("\n")
	// The others were shown as they came up.
	v.Findings(resultFindings(results).Errors())
	byOutcome := map[execute.Outcome][]string{}
	for _, result := range results {
		byOutcome[result.Outcome] = append(byOutcome[result.Outcome], resultName(result))
	}
	var parts []string
	for _, kind := range []struct {
		outcome execute.Outcome
		text    string
	}{
		{execute.Done, "Done"}, {execute.Failed, "Failed"}, {execute.Refused, "Refused"},
		{execute.Interrupted, "Interrupted"}, {execute.FirstStageDone, "Only stage 1 done"}, {execute.NotStarted, "Not started"},
		{execute.Unfinished, "Unfinished"},
	} {
		if nodes := byOutcome[kind.outcome]; len(nodes) > 0 {
			parts = append(parts, kind.text+": "+v.names(nodes)+".")
		}
	}
	v.printf("%s\n", v.paint(bold, v.literal(strings.Join(parts, " "))))
	v.poolsCarryOn(p.Pools, results)
	v.poolsNext(p, results)
}
