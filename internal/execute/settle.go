package execute

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
)

// Settle waits for those of the nodes that an interrupted run left on their way
// down or up, or in a try that cannot be kept, since nothing can be planned for them
// yet. It reports whether it waited for any. One that never settles is left for the
// plan to report. A command that removes a node does not wait for one that has had its time.
func (x *Executor) Settle(ctx context.Context, in plan.Input, removes bool) bool {
	entries := x.Journal.Entries()
	var waiting sync.WaitGroup
	waited := false
	for _, node := range in.Nodes {
		entry := entries[node.Name]
		if in.Backup != nil && !entry.Touched && hidesEtcdData(in.Facts.Machine(node.Name)) {
			waited = true
			waiting.Go(func() { x.awaitEtcdFolder(ctx, node) })
			continue
		}
		if !entry.Open() || !entry.Touched || in.Backup != nil && entry.Operation != journal.Restore ||
			in.Accepted.For(node.Name).Has(finding.NodeUnreachable) {
			continue
		}
		x.Observer.AlsoAt(node.Name, entry.Address)
		overdue := entry.Replaced == nil && (entry.Failed || time.Since(entry.Updated) > x.Timeout)
		if removes && overdue && in.Facts.Machine(node.Name).Access == facts.Unreachable {
			continue
		}
		var desired []byte
		if rendered := in.Desired.Node(node.Name); rendered != nil {
			desired = rendered.Bytes
		}
		if unsettled(entry, in.Facts.Machine(node.Name), desired) == "" {
			continue
		}
		waited = true
		waiting.Go(func() {
			x.Events(event.Event{Node: node.Name, Kind: event.Started, Text: fmt.Sprintf("picking up an interrupted %s", entry.Operation)})
			report := func(pending string) { x.Events(event.Event{Node: node.Name, Kind: event.Waiting, Text: pending}) }
			err := wait.Until(ctx, x.Timeout, report, func(ctx context.Context) (string, error) {
				return unsettled(entry, x.Observer.Machine(ctx, node), desired), nil
			})
			if err != nil {
				x.Events(event.Event{Node: node.Name, Kind: event.Stopped, Text: "has not settled"})
			} else {
				x.Events(event.Event{Node: node.Name, Kind: event.Done, Text: "answers again"})
			}
		})
	}
	waiting.Wait()
	return waited
}

// etcdFolderTime is how long a restore gives a booting control plane to mount etcd's folder.
const etcdFolderTime = time.Minute

// hidesEtcdData reports whether a control plane is too early in its boot to show whether it
// has etcd data. A restore would take it for one that has, and ask to wipe it once more.
func hidesEtcdData(m facts.Machine) bool {
	return m.ControlPlane && m.Access == facts.Configured && m.Stage == facts.StageBooting && gate.EtcdData(m) == facts.Unknown
}

// awaitEtcdFolder leaves a boot that is stuck to the plan.
func (x *Executor) awaitEtcdFolder(ctx context.Context, node *spec.Node) {
	report := func(pending string) { x.Events(event.Event{Node: node.Name, Kind: event.Waiting, Text: pending}) }
	_ = wait.Until(ctx, min(x.Timeout, etcdFolderTime), report, func(ctx context.Context) (pending string, _ error) {
		_ = x.Observer.Visit(ctx, node, func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
			if conn.ReadTraces(ctx, &m); hidesEtcdData(m) {
				pending = "Talos to mount etcd's folder"
			}
			return nil
		})
		return pending, nil
	})
}

const (
	// proofTime is about how long a try takes to prove: a kubelet reports every ten seconds.
	proofTime = 20 * time.Second
	// timerSlack is how much later than the journal says Talos's timer may fire.
	timerSlack = 15 * time.Second
)

// unsettled returns what a machine with an open operation has yet to do, or "".
func unsettled(entry journal.Entry, m facts.Machine, desired []byte) string {
	lostItsAddress := m.Access == facts.Unreachable && m.Squatter != ""
	if m.Access == facts.Maintenance || m.Access == facts.Foreign || lostItsAddress {
		return ""
	}
	// A machine that is being removed may never answer again.
	if m.Access == facts.Unreachable && (entry.Operation == journal.Remove || entry.Operation == journal.Replace) {
		return ""
	}
	if !m.Settled() {
		return gate.Answering(m)
	}
	if _, known := gate.Unwiped(m, entry.Wipe); !known && entry.ResetSent && !entry.Failed {
		return "Talos to find its partitions"
	}
	if entry.Try == "" || entry.BootID != m.BootID || entry.Try == machineconfig.Hash(m.Persistent.Bytes) {
		return ""
	}
	// A try that does not show yet may still be on its way to the node.
	left, running := time.Until(entry.TryUntil), entry.Try == machineconfig.Hash(m.Active.Bytes)
	canBeKept := running && entry.Try == machineconfig.Hash(desired) && left > proofTime
	if !canBeKept && (left > 0 || running && left > -timerSlack) {
		return "Talos to roll back the config that was being tried"
	}
	return ""
}
