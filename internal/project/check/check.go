// Package check finds hazards: configs that Talos accepts and that then hurt.
//
// A rule looks at one node's finished config, so it does not matter which patch
// or layer a value came from; the value knows its own file and line. Messages
// name no file, so that the same hazard reads the same in a node's live config.
package check

import (
	"cmp"
	"net/netip"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// Subject is a node with a config: the rendered one, or the one that it runs.
type Subject struct {
	*spec.Node
	Config *machineconfig.Config
	// Rendered is the file's config for the node, whichever is judged. It may be nil.
	Rendered *machineconfig.Config
	// Live says that the config is the one that the node runs.
	Live bool
}

// Subjects returns every node with its rendered config.
func Subjects(desired *render.Desired) []Subject {
	subjects := make([]Subject, len(desired.Nodes))
	for i, node := range desired.Nodes {
		subjects[i] = Subject{Node: node.Node, Config: node.Config, Rendered: node.Config}
	}
	return subjects
}

// rules judge one node each.
var rules = []func(*checker, Subject){
	(*checker).role,
	(*checker).ownFields,
	(*checker).ownMetadata,
	(*checker).workerMetadata,
	(*checker).kubelet,
	(*checker).kubeletMounts,
	(*checker).kernelParameters,
	(*checker).addressing,
	(*checker).macs,
	(*checker).bonds,
	(*checker).carriers,
	(*checker).subnets,
	(*checker).families,
	(*checker).selections,
	(*checker).firewall,
	(*checker).files,
	(*checker).install,
	(*checker).installerTarget,
	(*checker).volumes,
	(*checker).expressions,
	(*checker).patterns,
	(*checker).podSecurity,
	(*checker).components,
	(*checker).flags,
	(*checker).etcd,
	(*checker).companions,
	(*checker).essentials,
	(*checker).manifests,
	(*checker).defects,
	(*checker).oldTalos,
}

// clusterRules judge the nodes together.
var clusterRules = []func(*checker, []Subject){
	(*checker).controlPlaneCount,
	(*checker).sharedAddresses,
	(*checker).workerVIPs,
	(*checker).sharedNames,
	(*checker).agreement,
	(*checker).skew,
}

type nodeAddress struct {
	*spec.Node
	ip netip.Addr
}

type checker struct {
	cluster  *spec.Cluster
	redactor *machineconfig.Redactor
	findings finding.List
	// addresses holds the nodes' addresses that are not names.
	addresses []nodeAddress
	// planes are the control planes among them.
	planes      []nodeAddress
	flannelPort string
	// These hold answers that are the same for many nodes.
	kubelets map[kubeletKey][]kubelet.Problem
	firstIn  map[netip.Prefix]int
}

// Run returns the hazards in the subjects' configs, one finding for each node.
func Run(desired *render.Desired, subjects []Subject) finding.List {
	c := &checker{
		cluster: desired.Cluster, redactor: desired.Redactor,
		kubelets: map[kubeletKey][]kubelet.Problem{}, firstIn: map[netip.Prefix]int{}, flannelPort: flannelPortOf(desired),
	}
	for _, node := range c.cluster.Nodes {
		if ip, err := netip.ParseAddr(node.Address); err == nil {
			if c.addresses = append(c.addresses, nodeAddress{node, ip}); node.ControlPlane {
				c.planes = append(c.planes, nodeAddress{node, ip})
			}
		}
	}
	for _, subject := range subjects {
		for _, rule := range rules {
			rule(c, subject)
		}
	}
	for _, rule := range clusterRules {
		rule(c, subjects)
	}
	return c.findings
}

// report adds a finding about a value of a node's config.
func (c *checker) report(s Subject, v machineconfig.Value, f finding.Finding) {
	c.findings.Add(f.On(s.Name).At(cmp.Or(v.Source(), s.PoolSource)))
}

// BreaksBoot reports whether a hazard can lie unnoticed on a running node and
// then keep it from coming back.
func BreaksBoot(code finding.Code) bool {
	return code == finding.FileBreaksBoot || code == finding.KubeletInvalid ||
		code == finding.ControlPlaneBroken || code == finding.TalosDefect
}
