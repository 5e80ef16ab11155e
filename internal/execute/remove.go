package execute

import (
	"cmp"
	"context"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/model/facts"
)

// deadAfter is how long a kubelet, which reports every ten seconds, must be silent.
const deadAfter = 15 * time.Second

// awaitDead tells a dead machine from one that only talward cannot reach. That one
// would go on running its pods, and register again.
func (o *operation) awaitDead(ctx context.Context) error {
	// Without Kubernetes, a blank machine at the node's address is all the proof that there can be.
	if o.node.Accepted.Has(finding.NodeUnreachable) ||
		o.node.Seen.Access == facts.Maintenance && o.doesWithout(ctx, finding.KubernetesUnreachable) {
		return nil
	}
	var since time.Time
	problem := ""
	// A short --timeout does not shorten the proof.
	err := wait.Until(ctx, 3*deadAfter, nil, func(ctx context.Context) (string, error) {
		kubernetes := o.Observer.Kubernetes(ctx, o.nodeName)
		heartbeat, err := o.Observer.Kube.Heartbeat(ctx, o.nodeName)
		if problem = kubernetes.Problem; err != nil {
			problem = kube.Reason(err)
		}
		node, registered := kubernetes.Nodes[o.nodeName]
		switch {
		// A kubelet that Kubernetes cannot hear is not silent.
		case problem != "":
			since = time.Time{}
			return "Kubernetes", nil
		case o.lastHeartbeat != nil && !heartbeat.Equal(*o.lastHeartbeat):
			return "", notDead()
		case since.IsZero():
			since, o.lastHeartbeat = time.Now(), &heartbeat
		}
		longSilent := (!registered || node.Silent) && o.Observer.Kube.Now().Sub(heartbeat) > deadAfter
		if !longSilent && time.Since(since) < deadAfter {
			return "the kubelet to stay silent", nil
		}
		return "", nil
	})
	if wait.TimedOut(err) {
		return finding.Refuse(finding.NodeUnreachable.Errorf("the node does not answer at its address, "+
			"and Kubernetes does not show whether its kubelet still reports: %s",
			cmp.Or(problem, "it answers only now and then")).Fixf("bring the API server back, or make sure that the machine is off"))
	}
	return err
}

// staysSilent keeps the proof of death good until the last act that rests on it.
func (o *operation) staysSilent(ctx context.Context) error {
	if o.lastHeartbeat == nil {
		return nil
	}
	// The Lease goes with its Node.
	switch heartbeat, err := o.Observer.Kube.Heartbeat(ctx, o.nodeName); {
	case err != nil:
		return o.unreadable("that the kubelet is still silent", kube.Reason(err))
	case !heartbeat.IsZero() && !heartbeat.Equal(*o.lastHeartbeat):
		return notDead()
	}
	return nil
}

func notDead() error {
	return finding.Refuse(finding.NodeUnreachable.Errorf("the node does not answer at its address, " +
		"but it is not dead: its kubelet still reports to Kubernetes").
		Fixf("check the address and the way to its port 50000, or power the machine off"))
}

// stillGone refuses to go on with a plan for a dead or blank machine that is a node again.
func (o *operation) stillGone(m facts.Machine) error {
	if m.Access != facts.Configured {
		return nil
	}
	return finding.Refuse(finding.ConfigChanged.Errorf("the machine answers with a config, which it did not when the plan was made").
		Fixf("run the same command again"))
}

// deleteNode comes after the reset, since a running kubelet would register again.
func (o *operation) deleteNode(ctx context.Context) error {
	if o.node.Seen.Access != facts.Configured {
		if err := o.stillGone(o.Observer.Machine(ctx, o.spec)); err != nil {
			return err
		}
	}
	if err := o.prove(ctx, o.commit); err != nil {
		return err
	}
	gone := false
	err := o.withKubernetes(ctx, func(ctx context.Context) (pending string, err error) {
		// The call may be repeated for minutes.
		if err := o.grounds(ctx); err != nil {
			return "", err
		}
		if gone, err = o.Observer.Kube.DeleteNode(ctx, o.nodeName); !gone {
			pending = "the Node to go, which a finalizer may hold"
		}
		return pending, err
	})
	if err == nil && !gone {
		o.announceFinding(finding.Removed.Warnf("Kubernetes does not answer, so its Node stays").
			Fixf("once it does: kubectl delete node %s", shell.Operand(o.nodeName)))
	}
	return err
}

// removed ends the old machine's part of a replacement. The entry is bound to none
// until the new one is installed.
func (o *operation) removed(ctx context.Context) error {
	e := o.entry
	o.entry = journal.Entry{
		Node: e.Node, NodeName: e.NodeName, Operation: journal.Replace, Started: e.Started, MayLackCNI: e.MayLackCNI,
		Disrupts: e.Disrupts, Claims: e.Claims, Manifests: e.Manifests, Sync: e.Sync,
		SameMachine: e.SameMachine, Home: e.Home, ControlPlane: e.ControlPlane,
		Replaced: o.node.Predecessor,
	}
	return o.record(ctx)
}

func (o *operation) awaitMachine(ctx context.Context) error {
	node := o.node.Desired.Node
	where := node.Address
	if other := node.Install.Address.Value; other != "" && other != where {
		where += " or " + other
	}
	fix := "boot it into maintenance mode, correct the node's entry in the file if need be, and run " + o.entry.Command()
	state := ""
	err := o.await(ctx, func(ctx context.Context) (string, error) {
		switch m := o.Observer.Machine(ctx, node); {
		case o.entry.Replaced.SucceededBy(m):
			return "", nil
		case m.Access == facts.Maintenance:
			state = "; the old one is there, and --same-machine would install it again"
		case m.Access == facts.Configured:
			return "", finding.Refuse(finding.ConfigChanged.Errorf("the machine at %s has a config, "+
				"so it may be the old one running again", m.Address).
				Fixf("talward replace %[1]s wipes and removes it; if it is the new one, talward apply %[1]s keeps it", node.Name))
		default:
			state = ""
		}
		return "a new machine in maintenance mode at " + where + state, nil
	})
	if wait.TimedOut(err) {
		return finding.Refuse(finding.AwaitingMachine.Errorf("the old machine is removed, and after %s no new one answers at %s%s",
			o.Timeout, where, state).
			Fixf("%s", fix))
	}
	return err
}
