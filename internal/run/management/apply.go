package management

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// Run carries out the pools' plans in order, and returns a result for each with work.
// It writes nothing if any has changed since its plan, and stops at the first that fails.
// Cluster API or Karpenter replaces the machines afterwards, in its own time.
func (p *Pools) Run(ctx context.Context, plans []*plan.Pool, events event.Sink) []execute.Result {
	results := NotStarted(plans)
	plans = withWork(plans)
	stop := func(i int, err error) {
		results[i].Outcome, results[i].Findings = execute.Failed, at(err, plans[i].Seen.Source)
		if ctx.Err() != nil {
			results[i].Outcome = execute.Interrupted
			results[i].Findings = finding.List{finding.Interrupted.Errorf("interrupted; the same command finishes pool %s", plans[i].Name)}
		} else if finding.IsRefusal(err) {
			results[i].Outcome = execute.Refused
		}
		events(event.Event{Node: plans[i].Name, Kind: event.Stopped, Text: string(results[i].Outcome)})
	}
	if len(plans) == 0 {
		return results
	}
	fresh := p.Read(ctx)
	for i, shown := range plans {
		if err := shown.StillHolds(fresh[slices.IndexFunc(fresh, func(pool *facts.Pool) bool { return pool.Name == shown.Name })]); err != nil {
			stop(i, err)
			return results
		}
	}
	for i, pool := range plans {
		if err := p.clients[pool.Name].apply(ctx, pool, events); err != nil {
			stop(i, err)
			break
		}
		results[i].Outcome = execute.Done
		events(event.Event{Node: pool.Name, Kind: event.Done, Text: "done"})
	}
	return results
}

// NotStarted returns the results of a run that ended before its pools.
func NotStarted(plans []*plan.Pool) (results []execute.Result) {
	for _, pool := range withWork(plans) {
		results = append(results, execute.Result{Pool: pool.Name, Outcome: execute.NotStarted})
	}
	return results
}

// Refused is NotStarted for when findings on some of the pools stop the run.
func Refused(plans []*plan.Pool, findings finding.List) []execute.Result {
	results := NotStarted(plans)
	for i := range results {
		if own := slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return f.Node != results[i].Pool }); len(own) > 0 {
			results[i].Outcome, results[i].Findings = execute.Refused, own
		}
	}
	return results
}

func withWork(plans []*plan.Pool) []*plan.Pool {
	return slices.DeleteFunc(slices.Clone(plans), func(pool *plan.Pool) bool { return !pool.HasWork() })
}

func (c *client) apply(ctx context.Context, pool *plan.Pool, events event.Sink) error {
	announce := func(verb string, object *unstructured.Unstructured) {
		events(event.Event{Node: pool.Name, Kind: event.Started, Text: verb + " " + object.GetKind() + " " + object.GetName()})
	}
	for _, object := range pool.Writes {
		announce("applying", object.Desired)
		if err := c.write(ctx, pool, object); err != nil {
			return err
		}
	}
	if len(pool.Prunes) == 0 {
		return nil
	}
	// The autoscaler may have made a machine from an old template meanwhile.
	now := c.readNamespace(ctx, pool.Seen, true)
	if len(now.Problems) > 0 {
		return now.Problems
	}
	for _, object := range pool.StillUnused(now) {
		announce("deleting", object)
		err := c.resource(object.GroupVersionKind(), object.GetNamespace()).
			Delete(ctx, object.GetName(), *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
		if err != nil && !apierrors.IsNotFound(err) {
			return c.explain(err, "delete", object.GroupVersionKind(), object.GetName())
		}
	}
	return nil
}

// write tries again when only a status or the autoscaler's count has moved under it.
func (c *client) write(ctx context.Context, pool *plan.Pool, object facts.PoolObject) error {
	var changed error
	err := wait.RetryOnConflict(func() error {
		live, err := c.get(ctx, object.Desired)
		if err != nil {
			return err
		}
		if changed = pool.Unchanged(object, live); changed == nil {
			_, err = c.send(ctx, object.Desired, live)
		}
		return err
	})
	if err != nil {
		return c.explain(err, writeVerb(object.Live), object.Desired.GroupVersionKind(), object.Desired.GetName())
	}
	return changed
}
