package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Phase is a part of an upgrade that every node finishes before the next part begins.
type Phase struct {
	What  string   `json:"what"`
	Nodes []string `json:"nodes"`
}

// course is where an upgrade stands. A plan covers one phase: it holds the later
// phases' settings at what the nodes have, and is then an ordinary change. The next
// phase follows from fresh facts, so there is nothing to remember in between.
type course struct {
	// behind holds, for each of machineconfig.Components, the nodes that have another version of it.
	behind [][]string
	// moving is how many of the components this plan gives their versions from the file.
	moving int
	// holdsTalos says that Talos is upgraded after Kubernetes.
	holdsTalos bool
	// rises says that a planned node has a component a minor version behind.
	rises bool
	// movesProxy says that a control plane gets another image for kube-proxy.
	movesProxy bool
	// oldest is the control plane's config whose API server is furthest behind.
	oldest *machineconfig.Config
	// goesBack says that the whole cluster has been refused an older minor version.
	goesBack bool
}

func versionOf(config *machineconfig.Config, c machineconfig.Component) (version.Version, bool) {
	v, err := version.OfImage(config.Get(c.Setting).Text())
	return v, err == nil
}

var apiServer = machineconfig.Components[0]

// chartCourse picks the phase, and gives each node the config that it gets in it.
func (p *planner) chartCourse() {
	c := &p.course
	c.moving = len(machineconfig.Components)
	p.findBehind()
	var upgrading []*Node
	for _, n := range p.plan.Nodes {
		if n.Action != ActionSkip && n.Seen.Access == facts.Configured && p.needsUpgrade(n) {
			upgrading = append(upgrading, n)
		}
	}

	var phases []Phase
	if p.onlyJoins() {
		c.moving = 0
	} else if p.inPhases() {
		phases = p.kubernetesPhases()
		c.moving = slices.IndexFunc(c.behind, func(nodes []string) bool { return len(nodes) > 0 }) + 1
	}
	if !c.goesBack {
		p.refuseGoingBack()
	}
	if len(upgrading) > 0 {
		talos := Phase{What: "Talos"}
		for _, n := range upgrading {
			talos.Nodes = append(talos.Nodes, n.Name)
		}
		if c.holdsTalos = p.kubernetesGoesFirst(upgrading); c.holdsTalos {
			phases = append(phases, talos)
		} else if phases = slices.Insert(phases, 0, talos); len(phases) > 1 {
			c.moving = 0
		}
	}
	for _, n := range p.plan.Nodes {
		if n.Action != ActionSkip && c.moving < len(machineconfig.Components) {
			p.hold(n)
		}
	}
	if waiting := p.holdConfigs(upgrading); len(waiting) > 0 {
		phases = slices.Insert(phases, 1, Phase{What: "the config that needs the new Talos", Nodes: waiting})
	}
	if len(phases) > 0 {
		p.plan.Phase, p.plan.Then = phases[0].What, phases[1:]
	}
}

// findBehind looks at every control plane, planned or not.
func (p *planner) findBehind() {
	c := &p.course
	c.behind = make([][]string, len(machineconfig.Components))
	for _, m := range p.Facts.Machines {
		want, planned := p.Desired.Node(m.Name), p.plan.Node(m.Name)
		if want == nil || m.Access != facts.Configured || !m.ControlPlane && (planned == nil || planned.Action == ActionSkip) {
			continue
		}
		live, err := p.parse(m.Active.Bytes, want)
		if err != nil {
			continue
		}
		for i, component := range machineconfig.Components {
			from, known := versionOf(live, component)
			// A control plane's kubelet holds up no other node.
			to, wanted := versionOf(want.Config, component)
			if known && wanted && (from != to || p.unverified(m, component, to)) && (planned != nil || component.Name != machineconfig.Kubelet) {
				c.behind[i] = append(c.behind[i], m.Name)
			}
			if known && wanted && from.Minor < to.Minor && planned != nil {
				c.rises = true
			}
		}
		if runs, known := versionOf(live, apiServer); known && m.ControlPlane {
			if c.oldest == nil {
				c.oldest = live
			} else if oldest, _ := versionOf(c.oldest, apiServer); runs.Before(oldest) {
				c.oldest = live
			}
		}
	}
}

// unverified reports whether a run stopped after it gave a static pod its image, and before
// the pod ran that. The phase is not over then.
func (p *planner) unverified(m facts.Machine, c machineconfig.Component, to version.Version) bool {
	entry, program := p.Journal[m.Name].Pending(), m.Programs[c.Name]
	runs, err := version.OfImage(program.Image)
	return entry.Open() && entry.Programs && entry.Binds(m) && err == nil && (runs != to || !program.Healthy)
}

// onlyJoins reports whether the run is for blank machines alone, as a replacement is, while
// the API servers have an upgrade ahead. Those then join at the cluster's versions.
func (p *planner) onlyJoins() bool {
	return len(p.course.behind[0]) > 0 && !slices.ContainsFunc(p.plan.Nodes, func(n *Node) bool { return n.Seen.Access != facts.Maintenance })
}

// inPhases reports whether Kubernetes moves one component after the other, and
// refuses a move that cannot be made so.
func (p *planner) inPhases() bool {
	c := &p.course
	if !slices.ContainsFunc(c.behind, func(nodes []string) bool { return len(nodes) > 0 }) {
		return false
	}
	var absent []string
	for _, node := range p.Desired.Cluster.ControlPlanes() {
		if n := p.plan.Node(node.Name); n == nil || n.Action == ActionSkip {
			absent = append(absent, node.Name)
		}
	}
	planesBehind := slices.ContainsFunc(c.behind[:len(c.behind)-1], func(nodes []string) bool { return len(nodes) > 0 })
	if c.oldest == nil || len(c.behind[0]) == 0 {
		for _, m := range p.Facts.ControlPlanes() {
			if c.rises && m.Access == facts.Unreachable {
				p.report(finding.KubernetesUpgrade.Errorf("nothing may get ahead of an API server, "+
					"and the version of the one on %s cannot be read: %s", m.Name, m.Problem).
					Fixf("bring %s back; if it is dead: talward replace %s", m.Name, m.Name))
			}
		}
		return !planesBehind || len(absent) == 0
	}
	from, _ := versionOf(c.oldest, apiServer)
	image := p.Desired.Node(c.behind[0][0]).Config.Get(apiServer.Setting)
	to, _ := version.OfImage(image.Text())
	refuse := func(f finding.Finding) { p.report(f.At(image.Source())) }
	switch {
	case from.Minor == to.Minor:
	case to.Minor < from.Minor:
		c.goesBack = true
		refuse(finding.KubernetesUpgrade.Errorf("Kubernetes would go back from %s to %s, which it does not support", from, to).
			Fixf("set kubernetes.version to %s or later", from))
	case to.Minor > from.Minor+1:
		var steps []string
		for minor := from.Minor + 1; minor <= to.Minor; minor++ {
			steps = append(steps, minor.String())
		}
		refuse(finding.KubernetesUpgrade.Errorf("Kubernetes goes up one minor version at a time, and this is from %s to %s", from, to).
			Fixf("set kubernetes.version to the last patch of %s in turn, and apply each", strings.Join(steps, ", then ")))
	case len(absent) > 0:
		refuse(finding.KubernetesUpgrade.Errorf("Kubernetes would go from %s to %s, "+
			"and every API server must move before anything else, but this run leaves out %s",
			from, to, strings.Join(absent, ", ")).Fixf("run talward apply for all the control planes, with each of them up"))
	default:
		p.checkKubernetesUpgrade(to.Minor, image)
	}
	return len(absent) == 0
}

// maxKubeletLag is how many minor versions a kubelet may be behind an API server.
const maxKubeletLag = 3

func (p *planner) checkKubernetesUpgrade(to version.Minor, image machineconfig.Value) {
	p.report(gate.RemovedAPIs(p.Facts.Deprecated, to)...)
	for _, n := range p.plan.Nodes {
		p.report(gate.RemovedFlags(n.Desired.Config, to).On(n.Name)...)
	}
	for name, node := range p.Facts.Kubernetes.Nodes {
		if kubelet, err := version.Parse(node.KubeletVersion); err == nil && kubelet.Minor+maxKubeletLag < to {
			p.report(finding.VersionSkew.Errorf("the kubelet is at %s, too far behind for an API server at %s", kubelet.Minor, to).
				On(name).At(image.Source()).
				Fixf("bring that node to the cluster's present version first"))
		}
	}
}

func (p *planner) kubernetesPhases() (phases []Phase) {
	for i, nodes := range p.course.behind {
		if component := machineconfig.Components[i]; len(nodes) > 0 {
			to, _ := versionOf(p.Desired.Node(nodes[0]).Config, component)
			phases = append(phases, Phase{What: fmt.Sprintf("%s %s", component.Name, to), Nodes: nodes})
		}
	}
	return phases
}

// supports reports whether a Talos accepts every Kubernetes version in a config. One
// that is newer than talward's table gets the benefit of the doubt.
func supports(talos version.Minor, config *machineconfig.Config) bool {
	oldest, newest, known := version.KubernetesRange(talos)
	return !known || !slices.ContainsFunc(machineconfig.Components, func(c machineconfig.Component) bool {
		v, has := versionOf(config, c)
		return has && (v.Minor < oldest || v.Minor > newest)
	})
}

// kubernetesGoesFirst finds the order in which no node ever runs a pair that Talos
// does not support. Talos goes first where it can.
func (p *planner) kubernetesGoesFirst(upgrading []*Node) bool {
	blocked := slices.IndexFunc(upgrading, func(n *Node) bool {
		live, err := p.parse(n.Seen.Active.Bytes, n.Desired)
		return err == nil && !supports(n.Desired.TalosVersion.Minor, live)
	})
	if blocked < 0 {
		return false
	}
	if i := slices.IndexFunc(upgrading, func(n *Node) bool { return !supports(n.Seen.TalosVersion.Minor, n.Desired.Config) }); i >= 0 {
		target := upgrading[blocked].Desired.TalosVersion
		oldest, _, _ := version.KubernetesRange(target.Minor)
		_, newest, _ := version.KubernetesRange(upgrading[i].Seen.TalosVersion.Minor)
		p.report(finding.UpgradePath.Errorf("Talos %s needs Kubernetes %s or later, "+
			"and Talos %s, which the node runs, takes none after %s: neither can go first",
			target, oldest, upgrading[i].Seen.TalosVersion, newest).On(upgrading[i].Name).At(upgrading[i].Desired.Talos.Version.Source).
			Fixf("keep talos.version and bring Kubernetes to %s, one minor version at a time; "+
				"then upgrade Talos; then go on with Kubernetes", oldest))
	}
	return true
}

// hold keeps the components of later phases at the versions that a node has. A blank
// machine gets those that the cluster has.
func (p *planner) hold(n *Node) {
	has := p.course.oldest
	if n.Seen.Access == facts.Configured {
		has, _ = p.parse(n.Seen.Active.Bytes, n.Desired)
	}
	if has == nil {
		return
	}
	images := map[string]string{}
	for _, component := range machineconfig.Components[p.course.moving:] {
		from, known := versionOf(has, component)
		if to, wanted := versionOf(n.Desired.Config, component); known && wanted && from != to {
			images[component.Setting] = has.Get(component.Setting).Text()
		}
	}
	if len(images) == 0 {
		return
	}
	held := *n.Desired
	var err error
	if held.Config, err = held.Config.With(images); err == nil {
		held.Bytes, err = held.Config.Bytes()
	}
	if err != nil {
		p.skip(n, finding.Failed.Errorf("the upgrade cannot be split into phases: %v", err))
		return
	}
	n.Desired = &held
}

// holdConfigs leaves a node on its config through its upgrade when only the new
// Talos takes the file's. It returns those nodes.
func (p *planner) holdConfigs(upgrading []*Node) (waiting []string) {
	for _, n := range upgrading {
		target := machineconfig.Target{Talos: n.Seen.TalosVersion}
		if p.course.holdsTalos || n.Action == ActionSkip || !target.Talos.Before(n.Desired.TalosVersion) ||
			!n.Desired.Config.Validate(target, p.Desired.Redactor).HasErrors() {
			continue
		}
		live, err := p.parse(n.Seen.Active.Bytes, n.Desired)
		if err != nil {
			continue
		}
		// What the later phase would change or refuse must show before the first node is touched.
		p.guardIdentity(n, live)
		p.guardName(n, live)
		p.guardBacking(n)
		var fields []string
		for _, difference := range machineconfig.Diff(live, n.Desired.Config) {
			change := p.describe(difference, machineconfig.Effect{})
			fields = append(fields, cmp.Or(change.Field, change.Document))
		}
		if p.effect(n, live).Reboot {
			fields = append(fields, "which may take a second reboot")
		}
		p.report(finding.NoEffect.Notef("Talos %s would refuse the file's config, so that is applied after the upgrade: %s",
			n.Seen.TalosVersion, strings.Join(fields, ", ")).On(n.Name))
		held := *n.Desired
		held.Config, held.Bytes = live, n.Seen.Active.Bytes
		n.Desired, n.keepsConfig, waiting = &held, true, append(waiting, n.Name)
	}
	return waiting
}

// syncsManifests reports whether the phase ends with a sync of the bootstrap manifests.
// kube-proxy changes only by that, and a cluster without it has other manifests.
func (p *planner) syncsManifests() bool {
	return p.course.movesProxy || strings.HasPrefix(p.plan.Phase, machineconfig.Kubelet+" ")
}
