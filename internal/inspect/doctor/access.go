package doctor

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// nobodyAnswers reports once what would otherwise be said of every node.
func (e *exam) nobodyAnswers() bool {
	if len(e.patients) < 2 || len(e.Orphans) > 0 || e.Facts.Kubernetes.Reachable {
		return false
	}
	first := e.patients[0]
	var names []string
	for _, p := range e.patients {
		if p.Access != first.Access || p.Entry.Open() || len(p.Node.Identity)+len(p.Misplaced) > 0 || gate.NeedsReinstall(p.Machine) {
			return false
		}
		names = append(names, p.Name)
	}
	var f finding.Finding
	switch first.Access {
	case facts.Unreachable:
		f = finding.NodeUnreachable.Errorf("neither Kubernetes nor any node answers; %s at %s: %s", first.Name, first.Address, first.Problem).
			Fixf("check this workstation's route to port 50000 of the nodes and its clock, then the machines' power")
	case facts.Foreign:
		f = finding.NodeForeign.Errorf("every machine has a certificate from another CA than the one in the secrets").
			Fixf("check that the cluster file and its secrets are this cluster's")
	case facts.Maintenance:
		f = finding.NodeNotInstalled.Errorf("every machine is blank, in maintenance mode").Fixf("talward apply")
		f = e.unlessUnderWay(f)
	default:
		return false
	}
	f.Node, f.Nodes = names[0], names
	// A CA that has ended is why nothing answers.
	if first.Access != facts.Unreachable || !e.findings.HasErrors() {
		e.findings.Add(f)
	}
	return true
}

// access covers machines that cannot be examined, or are not the expected ones.
func (e *exam) access(p *patient) {
	switch {
	case p.Entry.Open() && !p.Settled() && p.Access != facts.Foreign:
		e.report(p, e.openOperation(p))
		p.explained = true
	case p.Access == facts.Foreign:
		e.cause(p, finding.NodeForeign.Errorf("the machine at %s belongs to another cluster: %s", p.Address, p.Problem).At(p.Source).
			Fixf("correct the node's address; to use that machine, reset it from its own cluster, then talward apply %s", p.Name))
	case p.Access == facts.Unreachable:
		e.cause(p, e.unreachable(p))
	case len(p.Node.Identity) > 0:
		e.cause(p, p.Node.Identity[0])
	case p.Access == facts.Maintenance:
		p.explained = true
		// On a control plane, the member that is left behind is the greater news.
		if !p.ControlPlane || !slices.ContainsFunc(e.members, p.named) {
			e.report(p, e.unlessUnderWay(e.blank(p)))
		}
	case !p.Settled():
		p.explained = true
		e.report(p, finding.NodeUnhealthy.Warnf("the machine is %s, so it was not examined", p.Stage).
			Fixf("once it is back: talward doctor %s", p.Name))
	case p.Squatter != "":
		e.report(p, finding.WrongMachine.Errorf("the node answers at %s, and another machine (%s) has its address", p.Address, p.Squatter).
			At(p.Source).
			Fixf("give the node a free address; to put that machine in its place: talward replace %s", p.Name))
	case p.Home != "" && p.Address != p.Home && !p.Entry.Open():
		e.report(p, finding.NodeUnreachable.Warnf("the node answers at %s, and not at its address %s", p.Address, p.Home).At(p.Source).
			Fixf("set address: %s, or give the node %s in a patch and run talward apply %s", p.Address, p.Home, p.Name))
	}
}

func (e *exam) blank(p *patient) finding.Finding {
	f := finding.NodeNotInstalled.Errorf("the machine is blank, in maintenance mode").Fixf("talward apply %s", p.Name)
	switch {
	case e.lacksQuorum() && p.ControlPlane && (p.keepsData() || e.beyondReturn()):
		f.Fix = "see " + string(finding.EtcdNoQuorum) + ", whose fix covers this machine"
	case e.lacksQuorum() || len(e.members) == 0 && gate.HasEtcd(e.Facts):
		f.Fix = "once etcd has quorum again, " + f.Fix
	}
	if p.registered {
		f.Message += ", though its Node is still there: it was reset or swapped"
	}
	return f
}

func (e *exam) unreachable(p *patient) finding.Finding {
	now, served := e.Facts.Taken, p.TalosAPI
	speaksTLS := !served.Until.IsZero()
	const setClock = "check the time on its console and on this workstation, " +
		"and that the node reaches its time servers (UDP port 123, and for NTS TCP port 4460)"
	switch {
	case speaksTLS && now.Before(served.From):
		return finding.ClockWrong.Errorf("its Talos API has a certificate that starts only in %s, so its clock is ahead",
			span(served.From.Sub(now))).
			Fixf(setClock)
	case speaksTLS && now.After(served.Until):
		return finding.CertificateExpiry.Errorf("the certificate of its Talos API ended %s ago: its clock is behind, "+
			"or it is a worker that gets no new one from trustd", span(now.Sub(served.Until))).
			Fixf(setClock + " and port 50001 of a control plane; then power-cycle it")
	case speaksTLS && strings.Contains(p.Problem, "expired certificate"):
		return finding.ClockWrong.Errorf(
			"it takes a certificate that was made just now for one out of date, so its clock is off by over an hour").
			Fixf(setClock)
	case !speaksTLS && !p.ControlPlane && p.KubeletListens:
		return finding.TrustdUnreachable.Errorf("the machine is on and its kubelet listens, but its Talos API does not answer (%s)\n"+
			"A worker opens it only once trustd, on a control plane, has signed its certificate.", p.Problem).At(p.Source).
			Fixf("let it reach port 50001 of the control planes, and them its port 50000; if its machine.token is not the cluster's, "+
				"reset it from its boot menu, then talward apply %s", p.Name)
	}
	f := finding.NodeUnreachable.Errorf("the Talos API at %s does not answer: %s", p.Address, p.Problem).At(p.Source)
	switch {
	case p.kube.Ready && p.KubeletListens:
		f.Message += "\nIts kubelet runs, so the machine is on."
		return f.Fixf("check the node's address, and any firewall in front of its port 50000")
	case !p.ControlPlane && !p.registered:
		return f.Fixf("check the machine's power and network, and that it reaches port 50001 of a control plane, " +
			"without which a worker stays silent")
	case p.ControlPlane && len(e.members) < 2:
		return f.Fixf("check the machine's power and network")
	}
	return f.Fixf("check the machine's power and network; if it is dead: talward replace %s, or talward remove %s", p.Name, p.Name)
}
