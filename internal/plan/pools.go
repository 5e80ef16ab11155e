package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// Supply is where a pool's machines come from, by its key in the cluster file.
type Supply string

// The supplies.
const (
	ClusterAPI Supply = "clusterAPI"
	Hetzner    Supply = "hetzner"
)

func supplyOf(pool *facts.Pool) Supply {
	if pool.Karpenter != nil {
		return Hetzner
	}
	return ClusterAPI
}

// The actions that only a pool has.
const (
	ActionCreate Action = "create"
	// ActionRoll changes what machines are made from, so Cluster API or Karpenter replaces them.
	ActionRoll Action = "roll"
)

// The costs of a change to a pool.
const (
	CostInPlace Cost = "in-place"
	CostRoll    Cost = "roll"
)

// Pool is one Cluster API or Hetzner pool's part of a plan.
type Pool struct {
	Name      string `json:"name"`
	Supply    Supply `json:"supply"`
	Context   string `json:"context"`
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	// CurrentContext says that the file names no context.
	CurrentContext bool   `json:"currentContext"`
	Action         Action `json:"action"`
	// Replicas is how many machines the pool is to have now, and ReplicasAfter once this is applied.
	Replicas      int64 `json:"replicas"`
	ReplicasAfter int64 `json:"replicasAfter"`
	// Rolls is how many machines are replaced.
	Rolls int64 `json:"rolls"`
	// Changes have an object's kind and name as their document. One without a field creates or deletes it.
	Changes []Change `json:"changes"`

	Seen   *facts.Pool                  `json:"-"`
	Writes []facts.PoolObject           `json:"-"`
	Prunes []*unstructured.Unstructured `json:"-"`
	Going  gate.Going                   `json:"-"`
}

// HasWork reports whether anything is written or deleted.
func (p *Pool) HasWork() bool { return len(p.Writes)+len(p.Prunes) > 0 }

// PoolInput is everything that the pools' plans depend on.
type PoolInput struct {
	Pools []*facts.Pool
	// Desired and Karpenter are for Hetzner pools. Karpenter is nil if it was not read.
	Desired   *render.Desired
	Karpenter *facts.KarpenterState
	// All says that no pool of the file is left out.
	All      bool
	Redactor *machineconfig.Redactor
	Accepted finding.Accepted
}

// AddPools plans to bring pools to their desired objects.
func (p *Plan) AddPools(in PoolInput) {
	var findings finding.List
	for _, seen := range in.Pools {
		m := seen.Management
		pool := &Pool{
			Name: seen.Name, Supply: supplyOf(seen), Context: m.Context,
			Server: in.Redactor.Values.Scrub(m.Server), Namespace: m.Namespace, CurrentContext: m.Current,
			Action: ActionSkip, Changes: []Change{}, Seen: seen,
		}
		p.Pools = append(p.Pools, pool)
		if pool.Supply == Hetzner {
			findings.Add(p.addHetzner(pool, in)...)
			continue
		}
		if problems := slices.Concat(m.Problems, seen.Problems); len(problems) > 0 {
			findings.Add(problems...)
			continue
		}
		pool.compare(in.Redactor)
		for _, f := range slices.Concat(pool.checkOwner(), pool.checkReplicas(), pool.checkPaused()) {
			findings.Add(f.At(seen.Source))
		}
	}
	if in.All {
		findings.Add(strayPools(slices.DeleteFunc(slices.Clone(in.Pools), func(pool *facts.Pool) bool {
			return supplyOf(pool) != ClusterAPI
		}))...)
		findings.Add(strayNodePools(in)...)
	}
	p.Findings = slices.Concat(p.Findings, in.Accepted.Apply(findings)).Merged()
}

// compare fills in what is written and deleted, and what that costs.
func (p *Pool) compare(redactor *machineconfig.Redactor) {
	deployment := p.Seen.Deployment()
	p.Replicas, p.ReplicasAfter = replicas(deployment.Live), replicas(deployment.After)
	before := templateOf(deployment.Live)
	for _, object := range p.Seen.Objects {
		var changes []Change
		if object.Live != nil {
			changes = objectChanges(object.Live, object.After, redactor)
		} else {
			changes = []Change{{Op: OpAdd, Cost: CostInPlace}}
		}
		if len(changes) > 0 {
			p.Writes = append(p.Writes, object)
		}
		// A template's name is its hash. What differs shows only beside the one that it replaces.
		id := idOf(object.Desired)
		if deployment.Live != nil && !slices.Contains(before, id) && slices.Contains(templateOf(deployment.After), id) {
			if i := slices.IndexFunc(p.Seen.Management.Labelled, func(old *unstructured.Unstructured) bool {
				return old.GetKind() == id.kind && slices.Contains(before, idOf(old))
			}); i >= 0 {
				changes = append(changes, contentChanges(p.Seen.Management.Labelled[i], object.After, redactor)...)
			}
			for i := range changes {
				changes[i].Cost = CostRoll
			}
		}
		for _, change := range changes {
			change.Document = redactor.Values.Scrub(id.String())
			p.Changes = append(p.Changes, change)
		}
	}
	p.Prunes = unused(p.Seen, p.Seen.Management, deployment.After)
	for _, object := range p.Prunes {
		p.Changes = append(p.Changes, Change{Document: redactor.Values.Scrub(idOf(object).String()), Op: OpRemove, Cost: CostInPlace})
	}

	switch {
	case deployment.Live == nil:
		p.Action = ActionCreate
	case slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Cost == CostRoll }):
		p.Action, p.Rolls = ActionRoll, p.Replicas
	case p.HasWork():
		p.Action = ActionApply
	default:
		p.Action = ActionNone
	}
	p.Going = p.goingMachines()
}

func (p *Pool) checkPaused() finding.List {
	for _, object := range []*unstructured.Unstructured{p.Seen.Management.Cluster, p.Seen.Deployment().After} {
		paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused")
		if _, marked := object.GetAnnotations()["cluster.x-k8s.io/paused"]; (paused || marked) && len(p.Writes) > 0 {
			return finding.List{finding.PoolPaused.Warnf("%s is paused, so the machines of pool %s change only once it is resumed",
				idOf(object), p.Name)}
		}
	}
	return nil
}

// PoolStatus is a pool's line of talward status. A count that is not known is null.
type PoolStatus struct {
	Name      string `json:"name"`
	Supply    Supply `json:"supply"`
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
	// Phase is Cluster API's, which may have none yet; Ready or NotReady for a NodePool; or absent, or unknown.
	Phase    string `json:"phase"`
	Wanted   *int64 `json:"wanted"`
	Ready    *int64 `json:"ready"`
	UpToDate *int64 `json:"upToDate"`
}

// PoolStatuses sums up each pool, and says why any could not be read.
func PoolStatuses(pools []*facts.Pool) (rows []PoolStatus, findings finding.List) {
	for _, pool := range pools {
		m := pool.Management
		row := PoolStatus{Name: pool.Name, Supply: supplyOf(pool), Context: m.Context, Namespace: m.Namespace, Phase: "absent"}
		if row.Supply == Hetzner {
			findings.Add(row.fromKarpenter(pool)...)
		} else if findings.Add(m.Problems...); len(m.Problems) > 0 {
			row.Phase = "unknown"
		} else if live := named(m.Deployments, pool.Deployment().Desired.GetName()); live != nil {
			row.Phase, row.Wanted = textAt(live, "status", "phase"), new(replicas(live))
			row.Ready, row.UpToDate = numberAt(live, "status", "readyReplicas"), numberAt(live, "status", "upToDateReplicas")
		}
		rows = append(rows, row)
	}
	return rows, findings
}

// objectID names an object in a namespace.
type objectID struct{ kind, name string }

func idOf(object *unstructured.Unstructured) objectID {
	return objectID{object.GetKind(), object.GetName()}
}

func (id objectID) String() string { return id.kind + " " + id.name }

func named(objects []*unstructured.Unstructured, name string) *unstructured.Unstructured {
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return nil
}

func textAt(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...)
	return text
}

func numberAt(object *unstructured.Unstructured, path ...string) *int64 {
	if number, found, _ := unstructured.NestedInt64(object.Object, path...); found {
		return &number
	}
	return nil
}
