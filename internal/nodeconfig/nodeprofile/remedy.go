package nodeprofile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

// shortfall is what a node lacks that a patch or a restart of the kubelet gives it.
type shortfall struct {
	pools []tuning.Request
	// stale says how the Node's capacity differs from the host's pools.
	stale           string
	running, wanted facts.CPUSettings
	// options are those of the running CPU policy.
	options map[string]string
}

// keepsCheckpoint says that Talos would leave the kubelet its old CPU checkpoint.
func (s shortfall) keepsCheckpoint() bool {
	return s.running.Policy == "static" && s.wanted.Policy == "static" && s.running.Reserved != s.wanted.Reserved
}

// remedy is what to run on a Talos node.
type remedy struct {
	// detour is a patch to the policy none, which comes first.
	detour, patch string
	// policy is set when the node is drained, and is the one that it then waits for.
	policy string
	// singly says that the patch changes the kubelet's settings, which is done to one node at a time.
	singly, cordoned, restart bool
	// advice goes with the commands.
	advice string
}

// remark says what a node lacks, and what gives it that.
func (p *Profile) remark(n Node, host facts.Topology, s shortfall, conflicts bool) remark {
	var lines []string
	for _, r := range s.pools {
		lines = append(lines, fmt.Sprintf("NUMA node %d has %d of the %d %s pages requested",
			r.NUMANode, host.Pages[r.PagePool].Total, r.Count, facts.PageSize(r.Size)))
	}
	if s.running != s.wanted {
		lines = append(lines, fmt.Sprintf("the kubelet runs with %s, and the profile has %s", s.running, s.wanted))
	}
	f := finding.ProfileUnmet.Errorf("%s", strings.Join(lines, "\n"))
	if len(lines) == 0 {
		f = finding.Unadvertised.Errorf("the host has %s\nThe kubelet counts huge pages only as it starts, so restart the kubelet.", s.stale)
	}
	switch {
	case conflicts:
		return remark{Finding: f.Fixf("settle the conflict first")}
	case !p.isTalos(n):
		f.Message += fmt.Sprintf("\nThe system, %q, is not taken for Talos, so it is only verified.", n.OSImage)
		return remark{Finding: f.Fixf("%s", s.byHand())}
	case len(lines) == 0:
		return remark{f, remedy{restart: true}}
	}
	r, err := p.remedy(n, s)
	if err != nil {
		return remark{Finding: f.Fixf("no patch can be made: %v", err)}
	}
	return remark{f, r}
}

// byHand is the fix for a system whose settings could be anywhere.
func (s shortfall) byHand() string {
	var steps []string
	for _, r := range s.pools {
		steps = append(steps, fmt.Sprintf("at each boot, write %d to /sys/devices/system/node/node%d/hugepages/hugepages-%dkB/nr_hugepages",
			r.Count, r.NUMANode, r.Size>>10))
	}
	if s.running != s.wanted {
		steps = append(steps, fmt.Sprintf("give the kubelet cpuManagerPolicy: %s, reservedSystemCPUs: %q, "+
			"topologyManagerPolicy: %s, topologyManagerScope: %s",
			s.wanted.Policy, s.wanted.Reserved, s.wanted.TopologyPolicy, s.wanted.TopologyScope))
	}
	if s.running.Policy != s.wanted.Policy || s.keepsCheckpoint() {
		steps = append(steps, "drain the node, stop the kubelet and delete /var/lib/kubelet/cpu_manager_state, on which it would crash")
	}
	return strings.Join(append(steps, "restart the kubelet"), "\n")
}

func (p *Profile) remedy(n Node, s shortfall) (r remedy, err error) {
	documents, guessed := p.usesDocuments(n)
	layout := machineconfig.Layout{}
	if documents {
		layout = machineconfig.LayoutWith("SysfsConfig", "KubeletConfig")
	}
	t := p.withPools(s.pools)
	if r.singly = s.running != s.wanted; !r.singly {
		t = spec.Tuning{HugePages: t.HugePages}
	}
	if s.running.Policy != s.wanted.Policy || s.keepsCheckpoint() {
		r.policy, r.cordoned = s.wanted.Policy, n.Cordoned
	}
	// The kubelet takes no options for the policy none.
	const config, options = "machine.kubelet.extraConfig", "cpuManagerPolicyOptions"
	dropOptions := func(fields *machineconfig.Fields) {
		if len(s.options) > 0 {
			fields.Set(config, yamlfile.Nest(yamlfile.String("delete"), "$patch"), options)
		}
	}
	fields := machineconfig.NewFields(layout)
	// A profile with mistakes gets no remedy, so this finds none.
	_ = tuning.Write(fields, t)
	if r.policy == "none" {
		dropOptions(fields)
	}
	if s.keepsCheckpoint() {
		r.advice += "\nThe kubelet would crash on its old CPU checkpoint, " +
			"so the commands go through the policy none, on which Talos deletes that file."
		detour := machineconfig.NewFields(layout)
		detour.Set(config, yamlfile.String("none"), "cpuManagerPolicy")
		dropOptions(detour)
		if r.detour, err = detour.Text(); err != nil {
			return r, err
		}
		for _, key := range slices.Sorted(maps.Keys(s.options)) {
			fields.Set(config, yamlfile.String(s.options[key]), options, key)
		}
	}
	if len(s.pools) > 0 {
		r.advice += "\nIf the patch is in place already, memory is too fragmented to reserve the rest while the node runs: drain and reboot it."
	}
	if guessed {
		r.advice += fmt.Sprintf("\nThe patch is in the layout of Talos 1.14. "+
			"If the config is older, set spec.layout, or the Node's annotation %s, to v1alpha1.", v1alpha1.LayoutAnnotation)
	}
	r.patch, err = fields.Text()
	return r, err
}

// commands spells the remedy out for nodes that need the same.
func (r remedy) commands(nodes []Node) string {
	if r.singly {
		nodes = nodes[:1]
	}
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.Address)
	}
	talosctl := func(args ...string) string {
		return shell.Command(append([]string{"talosctl", "--nodes", strings.Join(addresses, ",")}, args...)...)
	}
	patch := func(text string) string {
		return talosctl("patch", "machineconfig", "--mode", "no-reboot", "--patch") + " " + shell.Document(text)
	}
	switch {
	case r.restart:
		return talosctl("service", "kubelet", "restart")
	case r.policy == "":
		return patch(r.patch)
	}
	name := nodes[0].Name
	await := func(policy string) string {
		return shell.Command("kubectl", "wait", "nodereport/"+name, "--for=jsonpath={.status.kubelet.cpuManagerPolicy}="+policy, "--timeout=5m")
	}
	// Running containers would keep the CPUs that the old policy gave them.
	steps := []string{shell.Command("kubectl", "drain", name, "--ignore-daemonsets", "--delete-emptydir-data")}
	if r.detour != "" {
		steps = append(steps, patch(r.detour), await("none"))
	}
	if steps = append(steps, patch(r.patch), await(r.policy)); !r.cordoned {
		steps = append(steps, shell.Command("kubectl", "uncordon", name))
	}
	return strings.Join(steps, " &&\n")
}

// Findings returns what the verdicts have to say, once for all the nodes that are alike. A
// command is for at most limit of them.
func Findings(verdicts []Verdict, limit int) (findings finding.List) {
	type cause struct {
		code         finding.Code
		severity     finding.Severity
		message, fix string
		remedy       remedy
	}
	var causes []cause
	nodes := map[cause][]Node{}
	for _, v := range verdicts {
		for _, r := range v.remarks {
			c := cause{r.Code, r.Severity, r.Message, r.Fix, r.remedy}
			if nodes[c] == nil {
				causes = append(causes, c)
			}
			nodes[c] = append(nodes[c], v.Node)
		}
	}
	for _, c := range causes {
		f := finding.Finding{Code: c.code, Severity: c.severity, Message: c.message + c.remedy.advice, Fix: c.fix}
		for _, n := range nodes[c] {
			f.Nodes = append(f.Nodes, n.Name)
		}
		if c.remedy != (remedy{}) {
			f.Fix = c.remedy.commands(nodes[c][:min(len(nodes[c]), limit)])
		}
		if c.remedy.singly && len(f.Nodes) > 1 {
			f.Message += fmt.Sprintf("\nThe commands are for %s. Those for the next node follow once it is done.", f.Nodes[0])
		}
		findings.Add(f)
	}
	return findings.Merged()
}
