package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/factory"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// TalosDocument is the document of the changes that an upgrade makes.
const TalosDocument = "Talos"

// Image is one that a node pulls before it needs it.
type Image struct {
	Reference string
	// System says that Talos runs it, and not the kubelet.
	System bool
}

func isDowngrade(n *Node) bool { return n.Desired.TalosVersion.Before(n.Seen.TalosVersion) }

// installedEarlier reports whether the node has booted since an open operation gave
// it this image. If it does not run that now, it has fallen back, which is to be
// reported and not tried again at once, unless the installer may never have run.
func installedEarlier(n *Node) bool {
	u := n.Entry.Upgrade
	if u == nil || u.BootID == "" || u.BootID == n.Seen.BootID || u.Image != n.Desired.Installer.Reference || n.Entry.Failed {
		return false
	}
	return u.Installed || gate.NeedsLegacyCall(n.Desired.Config, n.Seen) || len(gate.Gaps(n.Desired, n.Seen)) == 0
}

func (p *planner) needsUpgrade(n *Node) bool {
	return !p.Desired.Live && len(gate.Gaps(n.Desired, n.Seen)) > 0 && (!isDowngrade(n) || n.Accepted.Has(finding.TalosDowngrade))
}

// upgrade adds to a recipe what brings a node to its image, and returns the changes.
func (p *planner) upgrade(n *Node, r *recipe) []Change {
	if p.Desired.Live {
		return nil
	}
	want, m := n.Desired, n.Seen
	if len(want.Image.KernelArgs) > 0 && m.Cmdline != "" && !gate.TakesArgsFromImage(want.Config, m) {
		p.report(finding.NoEffect.Warnf("the node boots with GRUB, which leaves image.kernelArgs off the command line").
			On(n.Name).At(want.Image.KernelArgs[0].Source).
			Fixf("add the patch {machine: {install: {grubUseUKICmdline: true}}}"))
	}
	p.report(gate.Misfit(want, m, p.needsUpgrade(n))...)
	earlier, legacy := n.Entry.Upgrade, gate.NeedsLegacyCall(want.Config, m)
	// The legacy call reboots by itself, so in the same boot it has written nothing.
	written := earlier != nil && earlier.BootID == m.BootID && (earlier.Installed || !legacy)
	switch {
	case installedEarlier(n):
		r.verifiesUpgrade = true
		return nil
	case isDowngrade(n) && !p.needsUpgrade(n):
		back := "to go back"
		if obstacle, found := p.etcdObstacle(n, want.TalosVersion); found {
			back = obstacle.Fix
		}
		// The same command for every node makes one warning of them all.
		apply := "talward apply"
		if len(p.Nodes) < len(p.Desired.Cluster.Nodes) {
			apply += " " + n.Name
		}
		p.report(finding.UpgradeNeeded.Warnf("the node runs Talos %s, which is newer than the file's %s, and stays on it",
			m.TalosVersion, want.TalosVersion).On(n.Name).At(want.Talos.Version.Source).
			Fixf("set talos.version: %s; or %s: %s --accept %s", m.TalosVersion, back, apply, finding.TalosDowngrade))
		return nil
	case !p.needsUpgrade(n) && written:
		p.report(finding.UpgradeNeeded.Warnf("an interrupted upgrade has written %s to the disk, and the next boot starts that", earlier.Image).
			On(n.Name).Fixf("set the file to that image again, or reboot the node and then apply with --accept %s", finding.TalosDowngrade))
		return nil
	case !p.needsUpgrade(n):
		return nil
	case written && earlier.Image != want.Installer.Reference:
		p.report(finding.UpgradePath.Errorf("an interrupted upgrade has written %s to the disk, "+
			"and a second install before a reboot would delete the Talos to fall back to", earlier.Image).
			On(n.Name).Fixf("talward reboot %s, which starts that image; then apply again", n.Name))
	}
	// A later phase's refusal must come before the first node is touched.
	if p.report(gate.Upgrade(want, m)...); p.course.holdsTalos {
		return nil
	}
	if n.keepsConfig {
		p.report(want.Config.Validate(machineconfig.Target{Talos: want.TalosVersion}, p.Desired.Redactor).Errors().On(n.Name)...)
	}
	r.upgrade, r.verifiesUpgrade, r.reboot = true, true, true
	r.legacy, r.registers = legacy && !written, factory.Needed(want.Image)
	// An earlier run's config does not take a node out of service, so the gates still count it.
	n.Drained = n.Drained && p.Facts.Kubernetes.Nodes[n.NodeName].OurCordon
	n.Images = append(n.Images, Image{Reference: want.Installer.Reference, System: true})
	for i, change := range n.Changes {
		// By itself the config's installer has no effect, but here it only follows the upgrade.
		if followsUpgrade(n, change) {
			n.Changes[i].Cost = CostNothing
		}
	}
	return append(p.imageChanges(n), p.showInstaller(n)...)
}

func (p *planner) imageChanges(n *Node) (changes []Change) {
	add := func(field, runs, wanted string, source finding.Source) {
		scrub := p.Desired.Redactor.Values.Scrub
		change := Change{
			Document: TalosDocument, Field: field, Op: OpChange, Old: scrub(runs), New: scrub(wanted), Cost: CostUpgrade, Source: source,
		}
		if runs == "" {
			change.Op = OpAdd
		} else if wanted == "" {
			change.Op = OpRemove
		}
		changes = append(changes, change)
	}
	image := n.Desired.Image
	for _, gap := range gate.Gaps(n.Desired, n.Seen) {
		if gap.What == "version" {
			add(gap.What, gap.Runs, gap.Wanted, n.Desired.Talos.Version.Source)
		} else {
			add(gap.What, gap.Runs, gap.Wanted, image.Source)
		}
	}
	isChosen := image.Schematic.IsSet() || image.Installer.IsSet() || n.Desired.Installer.FromPatch
	if isChosen || n.Seen.Schematic == n.Desired.Installer.Schematic {
		return changes
	}
	runs, wanted := gate.Extensions(n.Seen), spec.Values(image.Extensions)
	for _, name := range gate.Lacking(wanted, runs) {
		add("extension", "", name, image.Source)
	}
	for _, name := range gate.Lacking(runs, wanted) {
		add("extension", name, "", finding.Source{})
	}
	running, _ := gate.Schematic(n.Seen)
	for _, arg := range running.Customization.KernelArgs {
		if !slices.Contains(spec.Values(image.KernelArgs), arg) {
			add("kernel argument", p.Desired.Redactor.ShowOrphanSetting(arg), "", finding.Source{})
		}
	}
	return changes
}

// pullFirst has a node fetch the Kubernetes images that its new config names, so that
// a wrong one stops no program.
func (p *planner) pullFirst(n *Node, live *machineconfig.Config, r *recipe) {
	r.pullsLate = slices.ContainsFunc(n.Changes, reachesRegistries)
	for _, component := range machineconfig.Components {
		image := n.Desired.Config.Get(component.Setting).Text()
		if image == "" || image == live.Get(component.Setting).Text() || !n.Desired.ControlPlane && component.Name != machineconfig.Kubelet {
			continue
		}
		r.verifiesPrograms = true
		p.course.movesProxy = p.course.movesProxy || component.Name == machineconfig.Proxy
		if !n.Desired.Config.Disables(component.Name) && (!r.pullsLate || !r.stage) {
			n.Images = append(n.Images, Image{Reference: image, System: component.Name == machineconfig.Kubelet})
		}
	}
}

// reachesRegistries reports whether a pull may work only once a change is made.
func reachesRegistries(c Change) bool {
	return strings.HasPrefix(c.Document, "Registry") || strings.HasPrefix(c.Document, "TrustedRootsConfig") ||
		strings.HasPrefix(c.Field, "machine.registries") || strings.HasPrefix(c.Field, "machine.env")
}

// noteUpgrade prepares the journal for what a later run could not see.
func noteUpgrade(n *Node, r *recipe) {
	entry := &n.Entry
	reference := n.Desired.Installer.Reference
	if r.upgrade && (entry.Upgrade == nil || entry.Upgrade.Image != reference || entry.Upgrade.BootID != n.Seen.BootID) {
		entry.Upgrade = &journal.Installation{Image: reference}
	}
	entry.Programs = entry.Programs || r.verifiesPrograms
	r.verifiesPrograms, r.pulls = entry.Programs, len(n.Images) > 0
}

// checkMedia holds a blank machine's config against the Talos that it has booted.
func (p *planner) checkMedia(n *Node) {
	want, m := n.Desired, n.Seen
	if m.TalosVersion.Before(want.TalosVersion) {
		var reasons []string
		for _, f := range want.Config.Validate(machineconfig.Target{Talos: m.TalosVersion}, p.Desired.Redactor).Errors() {
			reasons = append(reasons, f.Message)
		}
		if len(reasons) > 0 {
			p.report(finding.NeedsNewerTalos.Errorf("the machine has booted Talos %s, which would refuse the config: %s",
				m.TalosVersion, strings.Join(reasons, "; ")).On(n.Name).
				Fixf("boot it from %s", cmp.Or(factory.ISO(want.Image, want.TalosVersion, ""), "media with Talos "+want.TalosVersion.String())))
		}
	}
	if !supports(want.TalosVersion.Minor, want.Config) {
		p.report(finding.UpgradePath.Errorf("the machine would join with the Kubernetes that the cluster has before its upgrade, "+
			"which Talos %s does not accept", want.TalosVersion).
			On(n.Name).At(want.Talos.Version.Source).Fixf("give the node the talos.version that the others run, until Kubernetes is upgraded"))
	}
	if p.report(gate.Misfit(want, m, m.SystemDisk == "" || m.TalosVersion.Before(want.TalosVersion))...); m.SystemDisk == "" {
		return
	}
	// Talos is on the disk, so no installer runs, and its schematic shows only later.
	const what = "Talos, where it is not the file's"
	if i := slices.IndexFunc(p.plan.Then, func(phase Phase) bool { return phase.What == what }); i >= 0 {
		p.plan.Then[i].Nodes = append(p.plan.Then[i].Nodes, n.Name)
	} else {
		p.plan.Then = slices.Insert(p.plan.Then, 0, Phase{What: what, Nodes: []string{n.Name}})
	}
}
