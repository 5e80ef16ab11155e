package execute

import (
	"context"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
)

// unproven says that the grounds of an act cannot be read just now. A wait that gets it
// tries again, and refuses with the finding once its time is up.
type unproven struct {
	awaited string
	finding finding.Finding
}

func (u *unproven) Error() string { return u.finding.Error() }

// prove repeats a proof for as long as it ends in unproven.
func (o *operation) prove(ctx context.Context, proof func(context.Context) error) error {
	return o.await(ctx, func(ctx context.Context) (string, error) { return "", proof(ctx) })
}

// hasCluster reports whether there has been a Kubernetes in this run that another could work through.
func (o *operation) hasCluster() bool {
	return !o.offline.Load() && (o.plan.SeesKubernetes || o.Lock.Held())
}

// doesWithout reports whether Kubernetes is down, and the user has accepted one of the codes that say so.
func (o *operation) doesWithout(ctx context.Context, codes ...finding.Code) bool {
	return slices.ContainsFunc(codes, o.node.Accepted.Has) && !o.Observer.Kubernetes(ctx, o.node.NodeName).Reachable
}

// outages are the findings by which a user agrees that Kubernetes is down, or that the operation takes it down.
var outages = []finding.Code{finding.KubernetesUnreachable, finding.LastAPIServer, finding.EtcdQuorum}

// grounds proves, just before an act that cannot be undone, what may have changed while the run
// waited or was cut off: the lock, and that the node is out of service.
func (o *operation) grounds(ctx context.Context) error {
	if !o.hasCluster() {
		return nil
	}
	err := o.holdsLock(ctx)
	if err == nil {
		err = o.staysDrained(ctx)
	}
	if err == nil {
		err = o.staysSilent(ctx)
	}
	if err != nil && !finding.IsRefusal(err) && o.doesWithout(ctx, outages...) {
		return nil
	}
	return err
}

func (o *operation) holdsLock(ctx context.Context) error {
	err := o.Lock.Confirm(ctx)
	if err == nil || finding.IsRefusal(err) || o.node.Accepted.Has(finding.NoLease) {
		return onlyRefusal(err)
	}
	reason := o.reconnect(err)
	return &unproven{"the Lease (" + reason + ")", finding.NoLease.Errorf("the Lease cannot be renewed (%s), "+
		"so someone else may be changing the cluster right now", reason).
		Fixf("run the same command again once Kubernetes takes writes; or make sure that nobody else is working on the cluster")}
}

// locked is holdsLock for where there may be no Kubernetes to keep a Lease.
func (o *operation) locked(ctx context.Context) error {
	if o.offline.Load() {
		return nil
	}
	err := o.holdsLock(ctx)
	if err != nil && !finding.IsRefusal(err) && (!o.hasCluster() || o.doesWithout(ctx, outages...)) {
		return nil
	}
	return err
}

// gatesStayOpen asks the gates once more. What kept Kubernetes from answering may have been the
// death of a control plane. A member that has left etcd is past what they protect.
func (o *operation) gatesStayOpen(ctx context.Context) error {
	if !o.risk.Reboot || o.risk.LeavesEtcd {
		return nil
	}
	if shut := o.node.Accepted.Apply(o.claim(o.cluster(ctx, o.spec.ControlPlane, true), true)).Errors(); len(shut) > 0 {
		return &unproven{awaitedGate(shut[0]), shut[0]}
	}
	return nil
}

// staysCordoned refuses to go on with a node that someone has put back in service.
func (o *operation) staysCordoned(ctx context.Context) error {
	kubernetes := o.Observer.Kubernetes(ctx, o.nodeName)
	if !kubernetes.Reachable {
		return o.unreadable("that the node is still cordoned", kubernetes.Problem)
	}
	if node, registered := kubernetes.Nodes[o.nodeName]; registered && !node.Cordoned {
		return finding.Refuse(finding.ConfigChanged.Errorf("someone has uncordoned the node, so pods may be using it again").
			Fixf("find out who, and run the same command again"))
	}
	return nil
}

func (o *operation) staysDrained(ctx context.Context) error {
	if o.eviction == nil {
		return nil
	}
	if err := o.staysCordoned(ctx); err != nil {
		return err
	}
	switch arrived, err := o.eviction.Arrivals(ctx); {
	case err != nil:
		return o.unreadable("that the node is still empty", kube.Reason(err))
	case len(arrived) > 0:
		return finding.Refuse(finding.ConfigChanged.Errorf("the node was drained, and now runs %s", listPods(arrived)).
			Fixf("run the same command again"))
	}
	return nil
}

func (o *operation) unreadable(fact, reason string) error {
	o.Observer.Kube.Close()
	return &unproven{"Kubernetes to show " + fact + " (" + reason + ")",
		finding.KubernetesUnreachable.Errorf("Kubernetes does not show %s: %s", fact, reason).Fixf("run the same command again once it answers")}
}

// share records the entry, and proves that any other workstation would learn of it. One that
// did not would begin the wipe anew.
func (o *operation) share(ctx context.Context) error {
	if err := o.record(ctx); err != nil || !o.hasCluster() {
		return err
	}
	err := o.sendJournal(ctx)
	if err == nil || finding.IsRefusal(err) || o.node.Accepted.Has(finding.JournalLocal) || o.doesWithout(ctx, outages...) {
		return onlyRefusal(err)
	}
	f := finding.JournalLocal.Errorf("Kubernetes does not store the journal (%s), "+
		"so another workstation would not learn of this wipe, and could do it again", o.reconnect(err)).
		Fixf("make room in ConfigMap %s/%s, or let talward patch it, and run the same command again", journal.Namespace, journal.ConfigMapName)
	if journal.Rejected(err) {
		return finding.Refuse(f)
	}
	return &unproven{"Kubernetes to store the journal (" + kube.Reason(err) + ")", f}
}

// commit records that the operation is past undoing, once the grounds of the act that follows are proven.
func (o *operation) commit(ctx context.Context) error {
	if err := o.grounds(ctx); err != nil {
		return err
	}
	return o.touch(ctx)
}
