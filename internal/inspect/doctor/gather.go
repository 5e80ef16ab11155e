package doctor

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
)

// Gather boils a project and what was read down to evidence. No config needs to have
// rendered. The project's redactor learns the secrets of the nodes' own configs.
func Gather(in plan.Input, vitals *facts.Vitals) Evidence {
	desired, certs := in.Desired, in.Desired.Secrets.Certs
	evidence := Evidence{
		Facts: in.Facts, Vitals: vitals, Accepted: in.Accepted, Secrets: &desired.Redactor.Values,
		Running: in.Running, CephGate: desired.Cluster.Gates.Ceph,
		Join: Join{
			Endpoint: desired.Cluster.Endpoint.Value, Token: facts.TokenHash(desired.Secrets.Secrets.BootstrapToken),
			CA: strings.TrimSpace(string(certs.K8s.Crt)),
		},
	}
	bundle := finding.Source{File: secrets.Path(desired.Cluster)}
	evidence.Authorities = []Authority{
		{talosCA, validity(certs.OS.Crt), bundle}, {kubernetesCA, validity(certs.K8s.Crt), bundle},
		{"etcd", validity(certs.Etcd.Crt), bundle}, {"aggregator", validity(certs.K8sAggregator.Crt), bundle},
	}

	statuses := map[string]plan.Status{}
	for _, status := range plan.Statuses(in) {
		statuses[status.Name] = status
	}
	var parser machineconfig.Parser
	due := journal.Due(in.Journal, in.Facts.Taken)
	for _, node := range desired.Cluster.Nodes {
		m, status := in.Facts.Machine(node.Name), statuses[node.Name]
		short, _, _ := strings.Cut(strings.ToLower(node.Name), ".")
		n := Node{
			Name: node.Name, NodeName: short, Home: node.Address, Source: node.Source, Asked: slices.Contains(in.Nodes, node),
			Drifted: status.Changes > 0, Pending: status.Pending, Due: slices.Contains(due, node.Name),
		}
		if rendered := desired.Node(node.Name); rendered != nil {
			n.NodeName = cmp.Or(rendered.Config.NodeName(), short)
		}
		if entry := in.Journal[node.Name]; entry.Open() && entry.Binds(m) {
			n.Entry = entry
		}
		if m.Answers() {
			n.Identity, n.Misplaced = gate.Identity(node, m), gate.Misplaced(desired, in.Facts, node)
		}
		if m.Access == facts.Configured {
			if live, err := parser.Parse(m.Active.Bytes); err == nil {
				desired.Redactor.Learn(live)
				n.Join, n.NTS, n.PlainNTP = joinOf(live), gate.UsesNTS(live, m), gate.PlainNTP(live)
			}
		}
		evidence.Nodes = append(evidence.Nodes, n)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Journal)) {
		if entry := in.Journal[name]; entry.Open() && !slices.ContainsFunc(evidence.Nodes, func(n Node) bool { return n.Name == name }) {
			evidence.Orphans = append(evidence.Orphans, entry)
		}
	}
	return evidence
}

// Gather does the same for the servers that were read into the facts.
func (k *Karpenter) Gather(seen *facts.Cluster, redactor *machineconfig.Redactor) {
	k.Joins = map[string]Join{}
	unjoined := k.Unjoined(seen.Kubernetes)
	for _, m := range seen.Machines {
		if unjoined[m.Name] == "" || m.Access != facts.Configured {
			continue
		}
		if live, err := machineconfig.Parse(m.Active.Bytes); err == nil {
			redactor.Learn(live)
			k.Joins[m.Name] = joinOf(live)
		}
	}
}

func joinOf(config *machineconfig.Config) Join {
	join := Join{Endpoint: config.Get("cluster.controlPlane.endpoint").Text()}
	for _, credential := range config.Credentials() {
		switch credential.Setting {
		case "cluster.token":
			join.Token = facts.TokenHash(credential.Content)
		case "cluster.ca.crt":
			join.CA = credential.Content
		}
	}
	return join
}

func validity(text []byte) facts.Validity {
	if block, _ := pem.Decode(text); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return facts.Validity{From: certificate.NotBefore, Until: certificate.NotAfter}
		}
	}
	return facts.Validity{}
}
