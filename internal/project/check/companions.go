package check

import (
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// companions finds a document of Talos 1.14 that lacks what the v1alpha1 section implied.
// Talos accepts each of these.
func (c *checker) companions(s Subject) {
	if !s.ControlPlane {
		return
	}
	document := func(kind string) machineconfig.Value { return s.Config.Document(machineconfig.ID{Kind: kind}).Root() }
	complete := func(root machineconfig.Value, f finding.Finding) {
		c.report(s, root, f.Fixf("add this patch as a new file for the control planes:\n%s",
			s.Config.Companions(root.Document.ID.Kind, c.redactor)))
	}

	server, authentication := document("KubeAPIServerConfig"), document("KubeAuthenticationConfig")
	authorizers := s.Config.OfKind("KubeAuthorizerConfig")
	lacks := func(authorizer string) bool {
		return !slices.ContainsFunc(authorizers, func(v machineconfig.Value) bool { return v.Get("type").Text() == authorizer })
	}
	switch {
	case !server.Exists() && authentication.Exists():
		c.report(s, authentication,
			finding.Shadowed.Warnf("Talos ignores KubeAuthenticationConfig unless the API server is set up by a KubeAPIServerConfig").
				Fixf("add {apiVersion: v1alpha1, kind: KubeAPIServerConfig}, and follow the fix that check then prints"))
	case !server.Exists():
	case !authentication.Exists() && len(authorizers) == 0:
		complete(server, finding.ControlPlaneBroken.Errorf("KubeAPIServerConfig has neither a KubeAuthenticationConfig "+
			"nor a KubeAuthorizerConfig beside it, and %s", apiServerDown))
	case !authentication.Exists():
		complete(server, finding.ControlPlaneBroken.Errorf("KubeAPIServerConfig has no KubeAuthenticationConfig beside it, and %s",
			apiServerDown))
	case len(authorizers) == 0:
		complete(server, finding.ControlPlaneBroken.Errorf("KubeAPIServerConfig has no KubeAuthorizerConfig beside it, and %s", apiServerDown))
	case lacks("Node"):
		complete(server,
			finding.CompanionMissing.Errorf("no KubeAuthorizerConfig has the type Node, so the API server would refuse every kubelet"))
	case lacks("RBAC"):
		complete(server, finding.CompanionMissing.Errorf("no KubeAuthorizerConfig has the type RBAC, "+
			"so the API server would refuse the controllers and every service account"))
	}

	if cluster := document("KubeClusterConfig"); cluster.Exists() && s.Config.Get("cluster.serviceAccount").Exists() &&
		!s.Config.Get("cluster.controlPlane").Exists() {
		c.report(s, cluster, finding.ControlPlaneBroken.Errorf("KubeClusterConfig has no KubeServiceAccountConfig beside it, "+
			"and Talos then crashes on cluster.serviceAccount and starts no Kubernetes").
			Fixf("take out KubeClusterConfig and the deletions that came with it, "+
				"since name and endpoint in the cluster file set both values; or set talos.contract to %s", version.KubernetesDocuments.Since()))
	}

	// A later contract generates the label and the taint, so whoever deletes them means it.
	if node := document("KubeNodeConfig"); node.Exists() && !c.cluster.Contract.Has(version.KubernetesDocuments) &&
		!node.Get("labels", constants.LabelNodeRoleControlPlane).Exists() {
		c.report(s, node, finding.CompanionMissing.Errorf("with KubeNodeConfig, "+
			"Talos takes the label and the taint %s off a control plane unless the document has them, and workloads would land on it",
			constants.LabelNodeRoleControlPlane).
			Fixf("add this patch as a new file for the control planes, without the taint if they are to run workloads:\n%s",
				s.Config.Companions("KubeNodeConfig", c.redactor)))
	}
}

// essentialKinds are the documents of Talos 1.14 that a node cannot do without, unless it has the older setting.
var essentialKinds = []struct {
	kind, older, harm string
	workers           bool
}{
	{"KubeNetworkConfig", "cluster.network", "start no kubelet", true},
	{"KubeClusterConfig", "cluster.controlPlane", "start no kubelet", true},
	{"KubeAPIServerCAConfig", "cluster.ca", "start no kubelet", true},
	{"KubeAggregatorCAConfig", "cluster.aggregatorCA", "start no API server", false},
	{"KubeServiceAccountConfig", "cluster.serviceAccount", "start no API server", false},
	{"KubeEtcdEncryptionConfig", "cluster.secretboxEncryptionSecret", "refuse the config", false},
}

// essentials finds such a document that the contract generates, and a patch deletes.
func (c *checker) essentials(s Subject) {
	if !c.cluster.Contract.Has(version.KubernetesDocuments) || s.Live {
		return
	}
	legacy := s.Config.Document(machineconfig.Legacy).Root()
	for _, e := range essentialKinds {
		older := legacy.Get(strings.Split(e.older, ".")...).Exists() ||
			e.kind == "KubeEtcdEncryptionConfig" && legacy.Get("cluster", "aescbcEncryptionSecret").Exists()
		if at, deleted := s.Config.Deleted(machineconfig.ID{Kind: e.kind}); deleted && !older && (s.ControlPlane || e.workers) {
			c.findings.Add(finding.CompanionMissing.Errorf("a patch deletes %s, and with neither that nor %s Talos would %s",
				e.kind, e.older, e.harm).
				On(s.Name).At(at).Fixf("take the deletion out; to change the document, patch its keys"))
		}
	}
}
