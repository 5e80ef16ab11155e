package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// leftovers covers what was begun on a node and not finished.
func (e *exam) leftovers(p *patient) {
	// Installing again ends whatever is open, and lifts the cordon.
	if gate.NeedsReinstall(p.Machine) && !e.Accepted.Has(finding.NotBootedFromDisk) &&
		p.Entry.Operation != journal.Replace && p.Entry.Operation != journal.Remove {
		return
	}
	if p.Entry.Open() {
		// The operation accounts for the cordon and the config.
		if p.Settled() || p.Access == facts.Foreign {
			e.report(p, e.openOperation(p))
		}
		return
	}
	switch p.Pending {
	case plan.PendingStaged:
		e.report(p, finding.StagedConfig.Warnf("it holds a staged config, which its next boot loads").
			Fixf("talward apply %s makes the file's config both active and saved", p.Name))
	case plan.PendingTry:
		e.report(p, finding.UnconfirmedTry.Warnf("it runs a config in try mode, which is not saved").
			Fixf("talward apply %s makes the file's config both active and saved", p.Name))
	}
	if !p.kube.Cordoned || !p.Settled() {
		return
	}
	f := finding.LeftCordoned.Warnf("someone has cordoned the Node, so it gets no new pods; they may still be at work on it").
		Fixf("kubectl uncordon %s", shell.Operand(p.NodeName))
	switch {
	case p.kube.OurCordon && e.Running != nil:
		// The run may have finished with the node between the reads of the Node and the journal.
		return
	case p.kube.OurCordon:
		f = finding.LeftCordoned.Warnf("talward cordoned the Node, and no operation is open that would lift it").
			Fixf("kubectl uncordon %s", shell.Operand(p.NodeName))
	case p.conditions.TalosCordon && p.explained:
		// Talos lifts its cordon once the kubelet is back.
		return
	case p.conditions.TalosCordon:
		f = finding.LeftCordoned.Warnf("Talos cordoned the Node for a reset, an upgrade or a shutdown, and has not lifted it").
			Fixf("kubectl uncordon %s\nthen talward check %s, for a label or taint that blocks Talos's updates of the Node",
				shell.Operand(p.NodeName), p.Name)
	case p.conditions.CordonedBy != "":
		f.Message = fmt.Sprintf("someone has cordoned the Node with %s, so it gets no new pods; they may still be at work on it",
			e.quote(p.conditions.CordonedBy))
	}
	e.report(p, e.unlessUnderWay(f))
}

func (e *exam) openOperation(p *patient) finding.Finding {
	entry := p.Entry
	entry.Node = p.Name
	f := finding.OperationOpen.Warnf("the %s that began %s ago has not finished",
		entry.Operation, span(max(e.Facts.Taken.Sub(entry.Started), 0))).
		Fixf("%s", entry.Command())
	if e.Running.Wrote(entry) {
		f.Message = fmt.Sprintf("its %s is under way, in the run of %s", entry.Operation, e.quote(e.Running.Who()))
	}
	switch {
	case p.Access == facts.Unreachable:
		f.Severity, f.Message = finding.Error, f.Message+", and the Talos API does not answer: "+p.Problem
	case !p.Settled() && p.Stage != "":
		f.Severity, f.Message = finding.Error, f.Message+", and the machine is at stage "+p.Stage
	case p.kube.Cordoned:
		f.Message += ", and the Node is still cordoned"
	}
	if e.Running.Wrote(entry) {
		// A machine goes down in the ordinary course of an operation.
		f.Severity = finding.Note
	}
	return e.unlessUnderWay(f)
}

// unreached covers the nodes that a reboot of several has yet to begin on. The fix has
// all of them, whichever the user asked about.
func (e *exam) unreached() {
	waits := func(n Node) bool { return n.Due && !n.Entry.Open() }
	var names []string
	for _, n := range e.Nodes {
		if waits(n) {
			names = append(names, n.Name)
		}
	}
	f := e.unlessUnderWay(finding.OperationOpen.Warnf("a reboot of several nodes has not got this far").
		Fixf("talward reboot %s", strings.Join(names, " ")))
	for _, p := range e.patients {
		if waits(p.Node) {
			e.report(p, f)
		}
	}
}

func (e *exam) unlessUnderWay(f finding.Finding) finding.Finding {
	if e.Running != nil {
		f.Fix = "wait for the run that is under way; if this is still so afterwards:\n" + f.Fix
	}
	return f
}

// strays covers Nodes that neither the file nor another manager accounts for.
func (e *exam) strays() {
	if !e.whole() {
		return
	}
	known := map[string]bool{}
	for _, p := range e.patients {
		known[p.NodeName], known[p.Machine.NodeName] = true, true
		// The open operation deletes these.
		for _, former := range p.Entry.Former {
			known[former.Name] = true
		}
	}
	for _, claim := range cmp.Or(e.Karpenter, &Karpenter{}).Claims {
		known[claim.Name] = true
	}
	for _, entry := range e.Orphans {
		known[entry.Node] = true
		e.findings.Add(e.unlessUnderWay(finding.OperationOpen.Warnf("the %s of %s has not finished, and the file no longer has that node",
			entry.Operation, entry.Node).
			Fixf("%s", entry.CommandForStray(entry.Node))))
	}
	for _, name := range slices.Sorted(maps.Keys(e.Facts.Kubernetes.Nodes)) {
		node := e.Facts.Kubernetes.Nodes[name]
		if known[name] || node.Owner != (facts.Owner{}) {
			continue
		}
		f := finding.NotInFile.Warnf("the Node is not in the file, and is not Ready").Fixf("talward remove %s", shell.Operand(name))
		if i := slices.IndexFunc(e.patients, func(p *patient) bool {
			return p.Machine.NodeName != "" && len(node.InternalIPs) > 0 && gate.IsNodeOf(node, p.Machine)
		}); i >= 0 {
			p := e.patients[i]
			f = finding.NotInFile.Warnf("the Node is left from before the machine of %s was renamed to %s, and local volumes stay tied to it",
				p.Name, p.NodeName).
				Fixf("to get those back, give that machine the hostname %s again; or else: kubectl delete node %s", name, shell.Operand(name))
		} else if node.Ready {
			f = finding.NotInFile.Warnf("the Node, at %s, is not in the file",
				cmp.Or(strings.Join(node.InternalIPs, " and "), "an unknown address")).
				Fixf("add it to a pool, or take it out of the cluster with talward remove %s", shell.Operand(name))
		}
		e.findings.Add(f.On(name))
	}
}

// unread keeps a diagnosis with gaps from passing for a clean one.
func (e *exam) unread() {
	gaps := func(unread map[string]string) (findings finding.List) {
		byReason := map[string][]string{}
		for _, what := range slices.Sorted(maps.Keys(unread)) {
			byReason[unread[what]] = append(byReason[unread[what]], what)
		}
		for _, reason := range slices.Sorted(maps.Keys(byReason)) {
			findings.Add(finding.NotChecked.Warnf("could not read %s: %s", strings.Join(byReason[reason], ", "), e.quote(reason)).
				Fixf("talward doctor --timeout 30s"))
		}
		return findings
	}
	e.findings.Add(gaps(e.Vitals.Kubernetes.Unread)...)
	for _, p := range e.patients {
		if !p.explained && (!p.ControlPlane || !e.outage) {
			e.findings.Add(gaps(p.Unread).On(p.Name)...)
		}
	}
}
