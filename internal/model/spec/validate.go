package spec

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
)

var cephCheck = regexp.MustCompile(`^[A-Z][A-Z0-9]*(_[A-Z0-9]+)+$`)

// validate checks what the types cannot, and resolves the nodes.
func (d *decoder) validate(c *Cluster) {
	if c.Name.Value == "" {
		d.invalid(c.Name.Source, "name is empty")
	}
	endpoint, err := url.Parse(c.Endpoint.Value)
	if err != nil || endpoint.Scheme != "https" || endpoint.Hostname() == "" ||
		strings.Count(endpoint.Host, ":") > 1 && !strings.HasPrefix(endpoint.Host, "[") {
		d.invalid(c.Endpoint.Source, "endpoint %q is not a URL such as https://192.0.2.10:6443 or https://[2001:db8::10]:6443", c.Endpoint.Value)
	}
	if c.Secrets.IsSet() && c.Secrets.Path.Value == "" && len(c.Secrets.Command) == 0 {
		d.invalid(c.Secrets.Source, "secrets names neither a file nor a command")
	}
	c.KubernetesVersion = d.version("kubernetes.version", c.Kubernetes.Version)
	d.contract(c)
	for _, code := range c.Accept {
		// v1alpha1 allows this one, which names no finding.
		if code.Value == "gate-not-built" {
			continue
		}
		accepted, err := finding.ParseAccepted(code.Value, finding.ForGood)
		for _, problem := range finding.From(err, finding.InvalidValue) {
			d.findings.Add(problem.At(code.Source))
		}
		c.Accepted = append(c.Accepted, finding.Grant{Code: accepted})
	}

	d.gates(c.Gates)
	d.settings(c.Settings)
	if len(c.Pools) == 0 {
		d.findings.Add(finding.MissingValue.Errorf("pools is empty").At(c.Source))
	}
	taken := map[string]Text{}
	for _, pool := range c.Pools {
		d.pool(c, pool.Key, pool.Value, taken)
	}
}

func (d *decoder) version(key string, text Text) version.Version {
	parsed, err := version.Parse(text.Value)
	if err != nil && text.IsSet() {
		d.invalid(text.Source, "%s: %v", key, err)
	}
	return parsed
}

func (d *decoder) contract(c *Cluster) {
	contract := c.Talos.Contract
	if !contract.IsSet() {
		source := c.Source
		if c.Talos.IsSet() {
			source = c.Talos.Source
		}
		d.findings.Add(finding.MissingValue.Errorf("talos.contract is required: it pins the config defaults, "+
			"so that they do not move with talos.version").
			At(source).Fixf("set it to the Talos release that the cluster was created with, such as contract: %s", version.Library))
		return
	}
	var err error
	if c.Contract, err = version.ParseMinor(contract.Value); err != nil {
		d.invalid(contract.Source, "talos.contract: %v", err)
	} else if c.Contract < version.OldestContract || c.Contract > version.Newest {
		d.invalid(contract.Source, "talos.contract is %s, and talward renders %s to %s", c.Contract, version.OldestContract, version.Newest)
	}
}

func (d *decoder) pool(c *Cluster, name Text, pool Pool, taken map[string]Text) {
	if len(validation.IsDNS1123Label(name.Value)) > 0 {
		d.invalid(name.Source, "pool name %q must be at most 63 lower-case letters, digits and dashes", name.Value)
	}
	supplies := 0
	for _, given := range []bool{len(pool.Nodes) > 0, pool.ClusterAPI.IsSet(), pool.Hetzner.IsSet()} {
		if given {
			supplies++
		}
	}
	if supplies > 1 {
		d.invalid(name.Source, "pool %s may have only one of nodes, clusterAPI and hetzner", name.Value)
	}
	if pool.ControlPlane.Value && (pool.ClusterAPI.IsSet() || pool.Hetzner.IsSet()) {
		d.invalid(pool.ControlPlane.Source, "control planes must be listed under nodes")
	}
	d.layer(pool.Settings)

	inherited := c.SettingsOf(pool)
	maxUnavailable := d.maxUnavailable(pool)
	if pool.ClusterAPI.IsSet() {
		c.ClusterAPIPools = append(c.ClusterAPIPools, clusterAPIPool(c, name, pool, inherited))
	}
	if pool.Hetzner.IsSet() {
		c.HetznerPools = append(c.HetznerPools, hetznerPool(c, name, pool, inherited))
	}
	for i, entry := range pool.Nodes {
		d.layer(entry.Value.Settings)
		node := &Node{
			Name: entry.Key.Value, Source: entry.Key.Source, Machine: entry.Value.Machine,
			Pool: name.Value, PoolSource: name.Source, ControlPlane: pool.ControlPlane.Value, MaxUnavailable: maxUnavailable,
			Settings: inherited.under(entry.Value.Settings),
			Layers:   [3]*Settings{&pool.Nodes[i].Value.Settings, &pool.Settings, &c.Settings},
		}
		d.identity(node, entry, taken)
		d.resolved(c, node)
		isolate(node)
		c.Nodes = append(c.Nodes, node)
	}
}

func (d *decoder) maxUnavailable(pool Pool) int {
	text := pool.MaxUnavailable
	if !text.IsSet() {
		return 1
	}
	digits, percent := strings.CutSuffix(text.Value, "%")
	count, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || count < 1 || percent && count > 100 {
		d.invalid(text.Source, "maxUnavailable is %q, and must be a count from 1 or a percentage from 1%% to 100%%", text.Value)
	}
	if percent {
		count = max(1, len(pool.Nodes)*count/100)
	}
	if pool.ControlPlane.Value && count > 1 {
		d.invalid(text.Source, "maxUnavailable is %s, but control planes always change one at a time", text.Value)
	}
	return count
}

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// identity normalises what tells a node from the others, and checks that it does.
func (d *decoder) identity(node *Node, entry Entry[NodeEntry], taken map[string]Text) {
	claim := func(what string, text Text) {
		if !text.IsSet() {
			return
		}
		first, used := taken[what+" "+text.Value]
		if used && first.Block != entry.Key.Block || used && first.Value != node.Name {
			d.findings.Add(finding.Duplicate.Errorf("%s %s is already used by node %s on line %d", what, text.Value, first.Value, first.Source.Line).
				At(text.Source).On(node.Name))
			return
		}
		taken[what+" "+text.Value] = entry.Key
	}

	short, _, _ := strings.Cut(strings.ToLower(node.Name), ".")
	if len(validation.IsDNS1123Subdomain(strings.ToLower(node.Name))) > 0 || len(short) > 63 {
		d.invalid(node.Source, "node name %q is not a hostname: use letters, digits, dashes and dots", node.Name)
	}
	if first, used := taken["name "+short]; used {
		// Kubernetes knows a node by its short name in lower case.
		d.findings.Add(finding.Duplicate.Errorf("node %s has the same name as %s on line %d", node.Name, first.Value, first.Source.Line).
			At(node.Source))
	}
	taken["name "+short] = entry.Key

	address := d.address(entry.Value.Address)
	node.Address, node.Install.Address = address.Value, d.address(node.Install.Address)
	claim("address", address)
	claim("address", node.Install.Address)

	machine := &node.Machine
	machine.UUID.Value = strings.ToLower(machine.UUID.Value)
	if machine.UUID.IsSet() && !uuidPattern.MatchString(machine.UUID.Value) {
		d.invalid(machine.UUID.Source, "machine.uuid %q is not a UUID", machine.UUID.Value)
	}
	if machine.MAC.IsSet() {
		mac, err := net.ParseMAC(machine.MAC.Value)
		if err != nil {
			d.invalid(machine.MAC.Source, "machine.mac %q is not a hardware address such as 02:00:00:00:00:11", machine.MAC.Value)
			return
		}
		machine.MAC.Value = mac.String()
	}
	identity := strings.Join(strings.Fields(machine.UUID.Value+" "+machine.Serial.Value+" "+machine.MAC.Value), " ")
	if machine.IsSet() && identity == "" {
		d.invalid(machine.Source, "machine needs a uuid, a serial or a mac")
		return
	}
	claim("machine", Text{machine.Block, identity})
}

// Go takes any text for an IPv6 zone, and addresses are printed in commands.
var zonePattern = regexp.MustCompile(`^[\w.-]*$`)

func (d *decoder) address(text Text) Text {
	if !text.IsSet() {
		return text
	}
	unbracketed := strings.TrimSuffix(strings.TrimPrefix(text.Value, "["), "]")
	if ip, err := netip.ParseAddr(unbracketed); err == nil && zonePattern.MatchString(ip.Zone()) {
		return Text{text.Block, ip.Unmap().String()}
	}
	name := strings.ToLower(text.Value)
	if len(validation.IsDNS1123Subdomain(name)) > 0 || strings.Trim(name, "0123456789.") == "" {
		d.invalid(text.Source, "address %q is not an IP address or a DNS name; leave out any port or prefix length", text.Value)
	}
	return Text{text.Block, name}
}
