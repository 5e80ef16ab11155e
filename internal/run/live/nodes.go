package live

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
	"github.com/talward/talward/internal/run/session"
)

// nodesOf goes by the role label, until a machine's own config says otherwise.
func nodesOf(seen facts.Kubernetes, target Target) (nodes []*spec.Node) {
	for _, name := range slices.Sorted(maps.Keys(seen.Nodes)) {
		if node := seen.Nodes[name]; len(node.InternalIPs) > 0 {
			_, controlPlane := node.Labels[spec.RolePrefix+"control-plane"]
			nodes = append(nodes, newNode(name, node.InternalIPs[0], controlPlane))
		}
	}
	if len(seen.Nodes[target.Node].InternalIPs) == 0 && target.Address != "" {
		nodes = append(nodes, newNode(target.Node, target.Address, false))
	}
	return nodes
}

func newNode(name, address string, controlPlane bool) *spec.Node {
	node := &spec.Node{Name: name, Address: address, ControlPlane: controlPlane, MaxUnavailable: 1}
	node.Pool = node.Role()
	return node
}

// learn corrects the roles, and adds the etcd members that have no Node: they count
// towards the quorum. It reports whether there is now a control plane that was not read as one.
func (c *cluster) learn(seen *facts.Cluster) (more bool) {
	set := func(node *spec.Node, controlPlane bool) {
		more = more || controlPlane && !node.ControlPlane
		node.ControlPlane = controlPlane
		node.Pool = node.Role()
	}
	answered := map[*spec.Node]bool{}
	for _, node := range c.spec.Nodes {
		if m := seen.Machine(node.Name); m.Access == facts.Configured {
			if config, err := machineconfig.Parse(m.Active.Bytes); err == nil && isNode(node.Name, m, config, seen.Kubernetes) {
				if set(node, config.IsControlPlane()); node.ControlPlane {
					c.ports[node.Address] = config.APIServerPort()
				}
				answered[node] = true
			}
		}
	}
	members, _ := gate.Members(seen)
	for _, member := range members {
		if gate.IsAccountedFor(seen, member) || member.Address == "" {
			continue
		}
		short, _, _ := strings.Cut(strings.ToLower(member.Name), ".")
		i := slices.IndexFunc(c.spec.Nodes, func(n *spec.Node) bool {
			return n.Name == member.Name || n.Name == short || n.Address == member.Address
		})
		if i < 0 {
			c.spec.Nodes, more = append(c.spec.Nodes, newNode(cmp.Or(short, gate.MemberID(member)), member.Address, true)), true
		} else if !answered[c.spec.Nodes[i]] {
			set(c.spec.Nodes[i], true)
		}
	}
	return more
}

// isNode reports whether a machine is a Node's. Its address alone does not say so: a
// Node keeps the one that it last had.
func isNode(name string, m facts.Machine, config *machineconfig.Config, kubernetes facts.Kubernetes) bool {
	if own := cmp.Or(m.NodeName, config.NodeName()); own != "" {
		return own == name
	}
	node := kubernetes.Nodes[name]
	return node.BootID == m.BootID || node.SystemUUID != "" && strings.EqualFold(node.SystemUUID, m.Identity.UUID)
}

// derive makes the desired configs from the session's facts.
func (c *cluster) derive(s *session.Session) error {
	var nodes []*render.Node
	for _, node := range c.spec.Nodes {
		m := s.Facts.Machine(node.Name)
		if m.Access != facts.Configured {
			continue
		}
		config, err := machineconfig.Parse(m.Active.Bytes)
		if err != nil && node == c.node {
			// The parser's errors can quote the config.
			return finding.Failed.Errorf("the config on the node cannot be read").On(node.Name)
		} else if err != nil {
			continue
		}
		c.redactor.Learn(config)
		node.TalosVersion = m.TalosVersion
		rendered := &render.Node{Node: node, Config: config, Bytes: m.Active.Bytes}
		if node == c.node {
			known := c.target.Identity != nil && c.target.Identity.Same(m.Identity)
			if !known && !isNode(c.target.Node, m, config, s.Facts.Kubernetes) {
				return finding.Refuse(finding.WrongMachine.Errorf("the machine at the Node's address %s is %s",
					m.Address, cmp.Or(m.NodeName, config.NodeName(), m.Identity.String())).
					On(node.Name).Fixf("find out where the node's machine is; if it is gone: talward remove %s", node.Name))
			}
			c.describe(config)
			if err := c.amend(rendered); err != nil {
				return err
			}
		}
		nodes = append(nodes, rendered)
	}
	s.Desired = render.Live(c.spec, nodes, c.redactor)
	return nil
}

// describe fills in what a cluster file would say about the cluster.
func (c *cluster) describe(config *machineconfig.Config) {
	c.spec.Name.Value = config.Get("cluster.clusterName").Text()
	c.spec.Endpoint.Value = config.Get("cluster.controlPlane.endpoint").Text()
	if kubelet, err := version.OfImage(config.Get("machine.kubelet.image").Text()); err == nil {
		c.spec.KubernetesVersion = kubelet
	}
}

func (c *cluster) amend(node *render.Node) error {
	if c.target.Amend == nil {
		return nil
	}
	config, err := c.target.Amend(node.Node, node.Config)
	if err != nil || len(machineconfig.Diff(node.Config, config)) == 0 {
		return err
	}
	if problems := config.Validate(machineconfig.Target{Talos: node.TalosVersion}, c.redactor).Errors(); len(problems) > 0 {
		return problems.On(node.Name)
	}
	node.Config = config
	node.Bytes, err = config.Bytes()
	return err
}
