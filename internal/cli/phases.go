package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/plan"
)

// runPhases carries out a plan, and then the phases that it announced. Each is planned
// from fresh facts and the same file, so the first answer covers them all.
func (a *app) runPhases(
	ctx context.Context, p *plan.Plan, run func(*plan.Plan) []execute.Result, replan func(context.Context) (*plan.Plan, error),
) []execute.Result {
	var results []execute.Result
	done := map[string]bool{}
	for {
		done[fmt.Sprint(p.Phase, p.Then)] = true
		latest := run(p)
		results = merge(results, latest)
		if len(p.Then) == 0 || slices.ContainsFunc(latest, func(r execute.Result) bool { return r.Outcome != execute.Done }) {
			return results
		}
		next := p.Then[0]
		stop := func(outcome execute.Outcome, findings finding.List) []execute.Result {
			return merge(results, []execute.Result{{Node: next.Nodes[0], Outcome: outcome, Findings: findings}})
		}
		var err error
		switch p, err = replan(ctx); {
		case ctx.Err() != nil:
			return stop(execute.Interrupted, finding.List{finding.Interrupted.Errorf("interrupted before %s", next.What).
				Fixf("run the same command again, and it carries on from here")})
		case err != nil:
			return stop(execute.Failed, finding.From(err, finding.Failed))
		case p.Blocked():
			return stop(execute.Refused, p.Findings.Errors())
		case !p.HasWork():
			return results
		case done[fmt.Sprint(p.Phase, p.Then)]:
			undone := finding.ConfigChanged.Errorf("%s is still to do after it was done, so something else is changing the nodes", p.Phase)
			return stop(execute.Failed, finding.List{undone.Fixf("talward plan")})
		}
		a.log.Line("")
		a.log.Plan(p)
	}
}

// merge keeps one result for each node: its last outcome, and all its findings.
func merge(results, later []execute.Result) []execute.Result {
	for _, result := range later {
		if i := slices.IndexFunc(results, func(r execute.Result) bool { return r.Node == result.Node }); i >= 0 {
			result.Findings = slices.Concat(results[i].Findings, result.Findings)
			results[i] = result
		} else {
			results = append(results, result)
		}
	}
	return results
}
