package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
)

// joinWithin is far longer than a server takes to boot and join. Karpenter gives up after 15 minutes.
const joinWithin = 5 * time.Minute

// Unjoined returns the address of each server that is not a Ready Node, where it is known.
func (k *Karpenter) Unjoined(kubernetes facts.Kubernetes) map[string]string {
	addresses := map[string]string{}
	for _, claim := range k.Claims {
		node := kubernetes.Nodes[cmp.Or(claim.NodeName, claim.Name)]
		if address := cmp.Or(append([]string{claim.Address}, node.InternalIPs...)...); address != "" && !claim.Deleting && !node.Ready {
			addresses[claim.Name] = address
		}
	}
	return addresses
}

// server says where one of Karpenter's servers is stuck, in the order in which it gets to be a Node.
func (e *exam) server(claim facts.NodeClaim) {
	node, registered := e.Facts.Kubernetes.Nodes[cmp.Or(claim.NodeName, claim.Name)]
	if claim.Deleting || node.Ready && claim.Is("Initialized") {
		return
	}
	age := max(e.Facts.Taken.Sub(claim.Created), 0)
	// report is for what may yet pass while the server is young.
	report := func(f finding.Finding) {
		if age < joinWithin && claim.NotJoining == "" {
			f.Severity, f.Message = finding.Warning, f.Message+"\nIt was ordered only "+span(age)+" ago, so that may pass."
		}
		e.findings.Add(f.On(claim.Name))
	}
	switch launched := claim.Condition("Launched"); {
	case claim.ProviderID == "":
		report(finding.ServerNotLaunched.Errorf("Hetzner has not made the server: %s",
			cmp.Or(e.quote(launched.Message), "the provider has not said why")).
			Fixf("%s", providerLog))
	case registered && node.ProviderID == "":
		report(finding.NoProviderID.Errorf("its Node has no provider id, so Karpenter does not see that it has joined, " +
			"and replaces the server after 15 minutes").
			Fixf("run hcloud-cloud-controller-manager on the cluster's own nodes, with this project's token; " +
				"if it runs, its log says why it skips the Node"))
	case node.Ready:
		waiting := claim.Condition("Initialized")
		if !claim.Is("Registered") {
			waiting = claim.Condition("Registered")
		}
		report(finding.ServerNotJoining.Errorf("its Node is Ready, and Karpenter still waits: %s",
			cmp.Or(e.quote(waiting.Message), "it has not said for what")).
			Fixf("see that whatever lifts the Node's startup taints runs on it: kubectl describe node %s",
				shell.Word(cmp.Or(claim.NodeName, claim.Name))))
	case e.inside(claim, report):
	case registered:
		report(finding.ServerNotJoining.Errorf("its Node is not Ready: %s", e.quote(node.Reason)).Fixf("%s", replaceServer(claim)))
	default:
		report(e.silentServer(claim))
	}
}

func replaceServer(claim facts.NodeClaim) string {
	return "have Karpenter replace the server: kubectl delete nodeclaim " + shell.Word(claim.Name)
}

// serverPatient returns nil for a server that was not contacted.
func (e *exam) serverPatient(claim facts.NodeClaim) *patient {
	i := slices.IndexFunc(e.Facts.Machines, func(m facts.Machine) bool { return m.Name == claim.Name })
	if i < 0 {
		return nil
	}
	m := e.Facts.Machines[i]
	p := &patient{
		Node: Node{Name: claim.Name}, Machine: m, MachineVitals: e.Vitals.Machines[claim.Name],
		Name: claim.Name, NodeName: cmp.Or(m.NodeName, claim.Name),
	}
	p.kube, p.registered = e.Facts.Kubernetes.Nodes[p.NodeName]
	p.conditions = e.Vitals.Kubernetes.Nodes[p.NodeName]
	p.Join = e.Karpenter.Joins[claim.Name]
	p.Drifted = p.Join != e.Join
	return p
}

// inside goes by what the server's own Talos API says, and reports whether that explains it.
func (e *exam) inside(claim facts.NodeClaim, report func(finding.Finding)) bool {
	const correct = "correct the worker config in the class's Secret, as talward apply does for a pool of the file\nthen "
	p, known := e.serverPatient(claim), len(e.findings)
	switch {
	case p == nil || p.Access == facts.Unreachable:
	case p.Access == facts.Maintenance:
		report(finding.ServerNotJoining.Errorf("it is in maintenance mode, so Talos has not read its user data").
			Fixf("make the snapshot from the hcloud disk image that talward image shows, and not from a metal one"))
	case p.Access == facts.Foreign:
		e.cause(p, finding.NodeForeign.Errorf("the server at %s has another cluster's secrets: "+
			"in its user data, or in a snapshot of a machine that had a config", p.Address).
			Fixf("make the snapshot from a disk that has never had a config, or "+correct+"%s", replaceServer(claim)))
	case p.NodeName != claim.Name && claim.NodeName == "":
		e.cause(p, finding.UserDataHostname.Errorf("its kubelet calls itself %s, and the cloud controller finds a server only by its own name",
			e.quote(p.NodeName)).
			Fixf("take the hostname out of the worker config, then %s", replaceServer(claim)))
	case p.Settled():
		e.machine(p)
		e.join(p)
		// The commands for the file's nodes do not work on a server.
		for i := known; i < len(e.findings); i++ {
			if f := &e.findings[i]; strings.Contains(f.Fix, "talward apply") {
				f.Fix = correct + replaceServer(claim)
			} else if strings.Contains(f.Fix, "talward ") {
				f.Fix = replaceServer(claim)
			}
		}
	}
	return len(e.findings) > known
}

// silentServer is for one that has no Node and cannot be examined.
func (e *exam) silentServer(claim facts.NodeClaim) finding.Finding {
	reach := fmt.Sprintf("let it reach %s and port 50001 of the control planes: check the network's routes and any firewall", e.Join.Endpoint)
	f := finding.ServerNotJoining.Errorf("the server %s has not become a Node", e.quote(claim.ProviderID)).
		Fixf("%s\nits console shows how far Talos gets: hcloud server request-console %s", reach, shell.Word(claim.Name))
	switch p := e.serverPatient(claim); {
	case p == nil:
		f.Message += ", and its address is not known"
	case p.Access != facts.Unreachable:
		f.Message += ", and is at stage " + p.Stage
	case p.KubeletListens:
		f = finding.TrustdUnreachable.Errorf("the server is on and its kubelet listens, but it has no Node, "+
			"and no certificate for its Talos API from a control plane").
			Fixf("%s", reach)
	default:
		f.Message += fmt.Sprintf(", and its Talos API at %s does not answer: %s", p.Address, p.Problem)
	}
	if claim.NotJoining != "" {
		f.Message += "\nThe provider says: " + e.quote(claim.NotJoining)
	}
	return f
}
