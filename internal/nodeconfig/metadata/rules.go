// Package metadata holds the one table that says, for every kind of pool, what
// puts a label or a taint on a Node, or why nothing would.
package metadata

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
)

// Supply is where a pool's machines come from.
type Supply string

// The supplies.
const (
	Own      Supply = "your own machines"
	KubeVirt Supply = "KubeVirt"
	Proxmox  Supply = "Proxmox"
	Hetzner  Supply = "Hetzner"
)

// Label is a label of the file, or a role as its label.
type Label struct {
	Key, Value string
	Source     finding.Source
}

// Labels returns the labels and then the roles. A role wins over a label for it.
func Labels(s spec.Settings) []Label {
	var labels []Label
	for _, label := range s.Labels {
		if !slices.ContainsFunc(s.Roles, func(role spec.Text) bool { return spec.RolePrefix+role.Value == label.Key.Value }) {
			labels = append(labels, Label{label.Key.Value, label.Value.Value, label.Key.Source})
		}
	}
	for _, role := range s.Roles {
		labels = append(labels, Label{Key: spec.RolePrefix + role.Value, Source: role.Source})
	}
	return labels
}

// under reports whether a key's prefix is one of the domains or beneath one.
func under(key string, domains ...string) bool {
	prefix, _, qualified := strings.Cut(key, "/")
	return qualified && slices.ContainsFunc(domains, func(domain string) bool {
		return prefix == domain || strings.HasSuffix(prefix, "."+domain)
	})
}

// OnMachine reports whether Cluster API copies a label from a Machine to its Node,
// so that it changes in place. It reads a key without a slash as a prefix.
func OnMachine(key string) bool {
	return strings.HasPrefix(key, spec.RolePrefix) || under(key+"/", "node-restriction.kubernetes.io", "node.cluster.x-k8s.io")
}

var (
	measured = []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch"}
	// successors holds the keys that have replaced deprecated ones.
	successors = map[string]string{
		corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
		corev1.LabelInstanceType: corev1.LabelInstanceTypeStable,
	}
	placement = []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelInstanceTypeStable}
)

// JudgeLabel returns what is wrong with a label's key, if anything. The first row
// that matches decides. The cluster file's decoder has checked the syntax.
func JudgeLabel(key string, supply Supply) (finding.Finding, bool) {
	refuse := finding.LabelRefused.Errorf
	_, name, _ := strings.Cut(key, "/")
	switch {
	case strings.HasPrefix(key, spec.RolePrefix):
		return refuse("the label %s is a role", key).Fixf("write roles: [%q]", name), true
	case supply == Hetzner && isKarpenters(key):
		return refuse("the label %s is in a domain that Karpenter keeps for itself, and the NodePool would be rejected", key).
			Fixf("take it out, or use a key in a domain of your own"), true
	case supply == Hetzner && under(key, "hetzner.cloud"):
		return refuse("the label %s is a fact about the server, which Hetzner's controllers set", key).
			Fixf("take it out; hetzner.serverTypes, serverFamilies and locations choose the servers"), true
	case OnMachine(key):
	case slices.Contains(measured, key):
		return refuse("the label %s is a fact about the machine, which its kubelet sets", key).Fixf("take it out"), true
	case successors[key] != "":
		return refuse("the label %s is deprecated, and a cloud controller copies it over %s", key, successors[key]).
			Fixf("use %s", successors[key]), true
	case slices.Contains(placement, key) && (supply == Proxmox || supply == Hetzner):
		return refuse("%s's cloud controller sets the label %s, and would overwrite this value", supply, key).
			Fixf("take it out, or use a key in a domain of your own"), true
	case slices.Contains(placement, key) && supply == KubeVirt:
		return finding.LabelRefused.Warnf("if the cluster runs KubeVirt's cloud controller, "+
			"that overwrites the label %s with the host's", key), true
	case slices.Contains(placement, key), under(key, "kubelet.kubernetes.io", "node.kubernetes.io"):
	case under(key, "kubernetes.io", "k8s.io"):
		return refuse("the label %s is in a domain that Kubernetes reserves, so neither the kubelet nor Cluster API would apply it", key).
			Fixf("use node-restriction.kubernetes.io/%s, or a domain of your own", name), true
	}
	return finding.Finding{}, false
}

// isKarpenters is the NodePool CRD's rule, which needs neither a slash nor a dot before the domain.
func isKarpenters(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix(prefix, "karpenter.sh")
}

// JudgeTaint is JudgeLabel for a taint's key.
func JudgeTaint(key string) (finding.Finding, bool) {
	if !under(key, "kubernetes.io", "k8s.io", "cluster.x-k8s.io") {
		return finding.Finding{}, false
	}
	_, name, _ := strings.Cut(key, "/")
	return finding.TaintRefused.Errorf("the taint %s is in a domain of Kubernetes or Cluster API, "+
		"whose controllers set and remove such taints", key).
		Fixf("use a key of your own, such as example.com/%s", name), true
}

// IsLifted reports whether a CNI or CSI agent lifts a taint once it runs, so that it must not come back.
func IsLifted(key string) bool { return strings.HasSuffix(key, "/agent-not-ready") }

// Check judges the labels and taints of a pool or a node, with all that it inherits.
func Check(s spec.Settings, supply Supply) (findings finding.List) {
	for _, label := range s.Labels {
		if f, found := JudgeLabel(label.Key.Value, supply); found {
			findings.Add(f.At(label.Key.Source))
		}
	}
	for i, taint := range s.Taints {
		if f, found := JudgeTaint(taint.Key.Value); found {
			findings.Add(f.At(taint.Source))
		} else if supply == Hetzner && under(taint.Key.Value, "karpenter.sh") {
			findings.Add(finding.TaintRefused.Errorf("Karpenter sets and removes the taint %s itself", taint.Key.Value).
				At(taint.Source).Fixf("take it out"))
		}
		sameTaint := func(t spec.Taint) bool { return t.Key.Value == taint.Key.Value && t.Effect.Value == taint.Effect.Value }
		if first := slices.IndexFunc(s.Taints, sameTaint); first < i {
			findings.Add(finding.Duplicate.Errorf("taint %s:%s is already set on line %d",
				taint.Key.Value, taint.Effect.Value, s.Taints[first].Source.Line).At(taint.Source))
		}
	}
	return findings
}

// IsPlain reports whether a label can go from a machine config to the cluster file's
// labels and back unchanged.
func IsPlain(key string) bool {
	_, refused := JudgeLabel(key, Own)
	return !refused && kubelet.MaySetLabel(key)
}
