package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// pools prints what happens to each pool: for Cluster API, under the name of its management cluster.
func (v *View) pools(pools []*plan.Pool) {
	last := ""
	for _, pool := range pools {
		if place := v.Secrets.Scrub(managementPlace(pool)); place != last && pool.Context != "" {
			last = place
			v.printf("%s\n\n", v.literal(place))
		}
		switch {
		case !pool.HasWork():
		case v.format == Markdown:
			v.markdownPool(pool)
		default:
			v.textPool(pool)
		}
	}
}

func managementPlace(pool *plan.Pool) string {
	context := "context " + pool.Context
	if pool.CurrentContext {
		context += " (the current one, since the file names none)"
	}
	return fmt.Sprintf("Management cluster: %s, %s, namespace %s", context, pool.Server, pool.Namespace)
}

func poolHeadline(pool *plan.Pool) string {
	text := poolCost(pool, plan.CostInPlace)
	switch pool.Action {
	case plan.ActionCreate:
		if pool.Supply == plan.Hetzner {
			return "create; Karpenter then orders servers for pods that need them"
		}
		return "create, with " + Count(int(pool.ReplicasAfter), "machine")
	case plan.ActionRoll:
		text = poolCost(pool, plan.CostRoll)
	}
	if pool.ReplicasAfter != pool.Replicas {
		text += fmt.Sprintf(", and scales from %d to %s", pool.Replicas, Count(int(pool.ReplicasAfter), "machine"))
	}
	return text
}

func poolCost(pool *plan.Pool, cost plan.Cost) string {
	switch {
	case cost != plan.CostRoll:
		return "in place"
	case pool.Supply == plan.Hetzner:
		return "replaces " + Count(int(pool.Rolls), "server")
	}
	return "rolls " + Count(int(pool.Rolls), "machine")
}

// poolObject returns the heading of one object's changes, and those that are to its fields.
func poolObject(changes []plan.Change) (string, []plan.Change) {
	switch first := changes[0]; {
	case first.Field != "":
		return first.Document, changes
	case first.Op == plan.OpRemove:
		return first.Document + ": delete, since nothing uses it any more", nil
	case len(changes) > 1:
		return first.Document + ": create, with these differences from the one in use", changes[1:]
	default:
		return first.Document + ": create", nil
	}
}

func (v *View) textPool(pool *plan.Pool) {
	v.printf("%s: %s\n", v.paint(bold, "pool "+oneLine(pool.Name)), poolHeadline(pool))
	for changes := range byDocument(v.shortChanges(pool.Changes)) {
		heading, changes := poolObject(changes)
		v.printf("  %s\n", v.paint(cyan, oneLine(heading)))
		var rows [][]cell
		for _, c := range changes {
			value := c.Old + c.New
			if c.Op == plan.OpChange {
				value = c.Old + " -> " + c.New
			}
			sign := opSigns[c.Op]
			rows = append(rows, []cell{{sign.text + " " + assignment(c, value), sign.style}, {"[" + poolCost(pool, c.Cost) + "]", plain}})
		}
		v.table("    ", rows)
	}
	v.printf("\n")
}

func (v *View) markdownPool(pool *plan.Pool) {
	v.printf("**pool %s**: %s\n\n", escape(pool.Name), poolHeadline(pool))
	var diff strings.Builder
	for changes := range byDocument(v.shortChanges(pool.Changes)) {
		heading, changes := poolObject(changes)
		fmt.Fprintf(&diff, "@@ %s @@\n", oneLine(heading))
		for _, c := range changes {
			sign, value := "+", c.New
			switch c.Op {
			case plan.OpRemove:
				sign, value = "-", c.Old
			case plan.OpChange:
				fmt.Fprintf(&diff, "- %s\n", oneLine(assignment(c, c.Old)))
			}
			fmt.Fprintf(&diff, "%s %s  # %s\n", sign, oneLine(assignment(c, value)), poolCost(pool, c.Cost))
		}
	}
	v.printf("%s\n", fenced("diff", diff.String()))
}

// poolSummary returns the pools' parts of a plan's last line.
func poolSummary(pools []*plan.Pool) (parts []string) {
	counts, rolls := map[plan.Action]int{}, 0
	for _, pool := range pools {
		counts[pool.Action]++
		rolls += int(pool.Rolls)
	}
	for _, kind := range []struct {
		action plan.Action
		text   string
	}{
		{plan.ActionCreate, "to create"}, {plan.ActionRoll, "to roll (" + Count(rolls, "machine") + ")"},
		{plan.ActionApply, "to change in place"},
		{plan.ActionNone, "up to date"}, {plan.ActionSkip, "left out"},
	} {
		if n := counts[kind.action]; n > 0 {
			parts = append(parts, Count(n, "pool")+" "+kind.text)
		}
	}
	return parts
}

func isLeftOut(pool *plan.Pool) bool { return pool.Action == plan.ActionSkip }

func resultName(result execute.Result) string {
	if result.Pool != "" {
		return "pool " + result.Pool
	}
	return result.Node
}

// poolsCarryOn says so when "done" does not mean that the machines are.
func (v *View) poolsCarryOn(pools []*plan.Pool, results []execute.Result) {
	said := map[plan.Supply]bool{}
	for _, pool := range pools {
		done := slices.ContainsFunc(results, func(result execute.Result) bool {
			return result.Pool == pool.Name && result.Outcome == execute.Done
		})
		if done && (pool.Rolls > 0 || pool.Replicas != pool.ReplicasAfter) && !said[pool.Supply] {
			said[pool.Supply] = true
			manager := map[plan.Supply]string{plan.ClusterAPI: facts.ClusterAPI, plan.Hetzner: facts.Karpenter}[pool.Supply]
			v.printf("%s makes and removes the machines in its own time; %s shows how far it is.\n",
				manager, v.literal(v.Commands.Complete("talward status")))
		}
	}
}

// poolsNext repeats what is left to the user, since the plan has scrolled away by the end of an install.
func (v *View) poolsNext(p *plan.Plan, results []execute.Result) {
	next := slices.DeleteFunc(slices.Clone(p.Findings), func(f finding.Finding) bool {
		return f.Code != finding.PoolWaiting && f.Code != finding.CRDMissing && f.Code != finding.PoolSecretAccess
	})
	if len(next) > 0 && !slices.ContainsFunc(results, func(result execute.Result) bool { return result.Outcome != execute.Done }) {
		v.printf("\nNext:\n")
		v.Findings(next)
	}
}

// planned counts what a plan is about.
func planned(p *plan.Plan) string {
	switch nodes, pools := Count(len(p.Nodes), "node"), Count(len(p.Pools), "pool"); {
	case len(p.Pools) == 0:
		return nodes
	case len(p.Nodes) == 0:
		return pools
	default:
		return nodes + " and " + pools
	}
}

func (v *View) poolStatus(pools []plan.PoolStatus) {
	var header []cell
	for _, title := range []string{"POOL", "CONTEXT", "NAMESPACE", "PHASE", "WANTED", "READY", "UP TO DATE"} {
		header = append(header, cell{title, bold})
	}
	rows := [][]cell{header}
	for _, pool := range pools {
		count := func(n *int64) cell {
			switch {
			case n == nil:
				return cell{"-", plain}
			case *n != *pool.Wanted:
				return cell{fmt.Sprint(*n), yellow}
			}
			return cell{fmt.Sprint(*n), plain}
		}
		rows = append(rows, []cell{
			{pool.Name, plain}, {cmp.Or(pool.Context, "-"), plain}, {cmp.Or(pool.Namespace, "-"), plain}, {cmp.Or(pool.Phase, "-"), plain},
			count(pool.Wanted), count(pool.Ready), count(pool.UpToDate),
		})
	}
	v.table("", rows)
}
