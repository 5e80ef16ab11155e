package execute

import (
	"context"
	"slices"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

func (o *operation) bootstrapGate(ctx context.Context) error {
	return o.pass(ctx, func(ctx context.Context) (finding.List, error) {
		seen := o.Observer.WithTraces(ctx, nil)
		if o.bootstrapped(seen) {
			return nil, nil
		}
		return gate.Bootstrap(seen, false), nil
	})
}

// bootstrapped reports whether this node has etcd data, as after a call whose
// answer was lost.
func (o *operation) bootstrapped(seen *facts.Cluster) bool {
	m := seen.Machine(o.node.Name)
	return m.Etcd.Running || m.Traces.EtcdData == facts.Yes
}

// unjoinedGate lets a machine be wiped without the gates of a cluster only while every node shows that there is none.
func (o *operation) unjoinedGate(ctx context.Context) error {
	return o.await(ctx, func(ctx context.Context) (string, error) {
		switch doubts := gate.Bootstrap(o.Observer.WithTraces(ctx, nil), false); {
		case doubts.Has(finding.ClusterExists):
			return "", finding.Refuse(finding.ConfigChanged.Errorf("there is a cluster now, and the plan was made without one").
				Fixf("run the same command again"))
		case len(doubts) > 0:
			return "every node to show that it holds no cluster", nil
		}
		return "", nil
	})
}

func (o *operation) joinGate(ctx context.Context) error {
	return o.pass(ctx, func(ctx context.Context) (finding.List, error) {
		if !o.spec.ControlPlane && o.Observer.Kubernetes(ctx, o.node.Name).Reachable {
			return nil, nil
		}
		return gate.Joinable(o.Observer.Cluster(ctx, nil), o.node.Name), nil
	})
}

func (o *operation) disruptionGate(ctx context.Context) error {
	ask := func(ctx context.Context) (finding.List, error) {
		leaseErr := o.Lock.Confirm(ctx)
		if finding.IsRefusal(leaseErr) {
			return nil, leaseErr
		}
		seen := o.cluster(ctx, o.spec.ControlPlane, o.risk.Reboot)
		o.sawOthers = len(seen.Kubernetes.Nodes) > 1
		return o.claim(seen, leaseErr == nil), nil
	}
	// Nodes of several failure domains take turns, and each turn that ends starts the wait anew.
	turn := o.finished.Load()
	err := o.pass(ctx, ask)
	for finding.IsRefusal(err) && !o.drained && turn != o.finished.Load() {
		turn = o.finished.Load()
		err = o.pass(ctx, ask)
	}
	if err != nil || o.node.Seen.Access != facts.Configured && o.node.Loss.Leaves {
		return err
	}
	// No pod should move for a plan that no longer holds. The reboot makes this check itself.
	if next := o.at + 1; next < len(o.steps) && o.steps[next] == plan.StepReboot {
		return nil
	}
	return o.watch(ctx, func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		if changed := gate.Unchanged(o.expected, m); len(changed) > 0 {
			return "", finding.Refuse(changed...)
		}
		return gate.Answering(m), nil
	})
}

// cluster reads no more than the gates need, since a large pool asks them often.
func (o *operation) cluster(ctx context.Context, controlPlanes, storage bool) *facts.Cluster {
	seen := &facts.Cluster{Taken: time.Now()}
	wholePool := len(o.node.PoolNodes) > 0 && !o.drained
	switch {
	case controlPlanes:
		seen = o.Observer.Cluster(ctx, nil)
	case wholePool:
		seen.Kubernetes = o.Observer.Kubernetes(ctx, "")
	default:
		seen.Kubernetes = o.Observer.Kubernetes(ctx, o.nodeName)
	}
	if !storage {
		return seen
	}
	o.Observer.ReadStorage(ctx, seen)
	if o.node.Loss.Wipes() {
		o.Observer.ReadClaims(ctx, seen, o.spec, o.node.NodeName)
	}
	if !controlPlanes && !wholePool && seen.HasStorage() {
		seen.Kubernetes = o.Observer.Kubernetes(ctx, "")
	}
	return seen
}

// claim asks the gates, and if they are open counts the node as out of service. Doing
// both at once keeps two nodes from passing on the same facts.
func (o *operation) claim(seen *facts.Cluster, leased bool) finding.List {
	o.outMu.Lock()
	defer o.outMu.Unlock()
	beside := slices.DeleteFunc(slices.Clone(o.out), func(name string) bool { return name == o.node.NodeName })
	now := plan.Moment{Risk: o.risk, Leased: leased, Drained: o.drained, Beside: beside}
	findings := o.node.Gates(o.Cluster, seen, o.expected, now)
	if !o.drained && o.risk.Reboot {
		findings.Add(o.node.PoolGate(seen.Kubernetes, beside)...)
	}
	if o.node.Accepted.Apply(findings).HasErrors() || !o.risk.Reboot {
		return findings
	}
	o.out = slices.Concat(beside, []string{o.node.NodeName})
	if o.node.Loss.Wipes() {
		// A drain takes away the pods by which some claims are known.
		_, claims := gate.LocalData(seen, o.node.Target(seen, o.expected, now))
		o.entry.Claims = slices.Compact(slices.Sorted(slices.Values(append(claims, o.entry.Claims...))))
	}
	return findings
}

func (o *operation) beside() []string {
	o.outMu.Lock()
	defer o.outMu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.out), func(name string) bool { return name == o.node.NodeName })
}

func (o *operation) release() {
	o.finished.Add(1)
	o.outMu.Lock()
	defer o.outMu.Unlock()
	o.out = slices.DeleteFunc(o.out, func(name string) bool { return name == o.node.NodeName })
}

// awaitStorage waits until the cluster could spare the next node. Some of that takes
// the user's hand, so a finding's fix is shown at once and not only at the deadline.
func (o *operation) awaitStorage(ctx context.Context) error {
	shown := map[string]bool{}
	return o.pass(ctx, func(ctx context.Context) (finding.List, error) {
		seen := o.cluster(ctx, false, true)
		if !seen.Kubernetes.Reachable {
			return gate.Kubernetes(seen.Kubernetes, o.node.Name), nil
		}
		findings := o.node.Recovery(o.Cluster, seen, o.Observer.Machine(ctx, o.spec), o.beside())
		for _, f := range o.node.Accepted.Apply(findings).Errors() {
			if (f.Code == finding.CephOSDLost || f.Code == finding.LonghornDiskChanged) && !shown[f.Fix] {
				shown[f.Fix], f.Severity = true, finding.Warning
				o.Events(event.Event{Node: o.node.Name, Kind: event.Found, Finding: f})
			}
		}
		return findings, nil
	})
}
