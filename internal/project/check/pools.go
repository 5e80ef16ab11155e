package check

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/nodeconfig/tuning"
	"github.com/talward/talward/internal/project/hetznerpool"
	"github.com/talward/talward/internal/project/render"
)

// poolRules judge the config that the machines of a Cluster API or Hetzner pool share. The
// rules about a node's own address and install disk have nothing to go on there.
var poolRules = []func(*checker, Subject){
	(*checker).role,
	(*checker).ownFields,
	(*checker).workerMetadata,
	(*checker).kubelet,
	(*checker).kubeletMounts,
	(*checker).kernelParameters,
	(*checker).macs,
	(*checker).bonds,
	(*checker).carriers,
	(*checker).firewall,
	(*checker).files,
	(*checker).volumes,
	(*checker).expressions,
	(*checker).defects,
	(*checker).oneOfMany,
}

// Pools returns the hazards of the pools that list no nodes: the named ones, or all.
func Pools(desired *render.Desired, names ...string) finding.List {
	c := &checker{cluster: desired.Cluster, redactor: desired.Redactor, kubelets: map[kubeletKey][]kubelet.Problem{}}
	for _, worker := range desired.PoolWorkers {
		if len(names) > 0 && !slices.Contains(names, worker.Pool) {
			continue
		}
		known := len(c.findings)
		for _, rule := range poolRules {
			rule(c, Subject{Node: worker.Node, Config: worker.Config, Rendered: worker.Config})
		}
		if i := slices.IndexFunc(desired.HetznerPools, func(pool *hetznerpool.Pool) bool { return pool.Name == worker.Pool }); i >= 0 {
			c.userData(Subject{Node: worker.Node, Config: worker.Config}, desired.HetznerPools[i], desired.Secrets.Certs.K8s.Crt)
		}
		for i := known; i < len(c.findings); i++ {
			c.findings[i].Message = "in pool " + worker.Pool + ", " + c.findings[i].Message
		}
	}
	for _, pool := range c.cluster.Pools {
		if len(pool.Value.Nodes) > 0 || len(names) > 0 && !slices.Contains(names, pool.Key.Value) {
			continue
		}
		settings := c.cluster.SettingsOf(pool.Value)
		c.findings.Add(tuning.ForPool(pool.Key.Value, pool.Value, settings)...)
		c.findings.Add(metadata.Tolerations(settings, len(pool.Value.ClusterAPI.Machine.GPUs) > 0)...)
	}
	return c.findings
}

// oneOfMany finds what only one machine can have. Even a pool of one has two while it rolls.
func (c *checker) oneOfMany(s Subject) {
	const fix = "take it out, or move the patch to the pools that list nodes"
	flags := s.Config.Get("machine.kubelet.extraArgs")
	for _, name := range []machineconfig.Value{flags.Get("hostname-override"), s.Config.Get("machine.network.hostname")} {
		if name.Text() != "" {
			c.report(s, name, finding.Duplicate.Errorf("every machine would have the name %s, and they would fight over one Node", c.plain(name)).
				Fixf(fix))
		}
	}
	// An unspecified address only chooses the family.
	if ip := flags.Get("node-ip"); strings.Trim(ip.Text(), "0.:,") != "" {
		c.report(s, ip, finding.AddressTwice.Errorf("every kubelet would claim the address %s", ip.Text()).Fixf(fix))
	}
	for _, address := range networkOf(s.Config).static {
		if !address.local {
			c.report(s, address.Value, finding.AddressTwice.Errorf("every machine would have the address %s", address.prefix.Addr()).Fixf(fix))
		}
	}
}
