package plan

import (
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

const installImage = "machine.install.image"

// followPatchedInstaller has a node upgraded with the image that a patch gives its config, since
// a reinstall would give it that one. The image must not contradict talos.version or the file's image.
func (p *planner) followPatchedInstaller(n *Node) {
	want := n.Desired
	if p.Desired.Live || want == nil || want.Config == nil || n.Seen.Access != facts.Configured {
		return
	}
	reference := want.Config.Get(installImage).Text()
	if tag, err := version.OfImage(reference); reference == want.Installer.Reference || err != nil || tag != want.TalosVersion {
		return
	}
	image, _ := schematic.ParseFactoryImage(schematic.NameOf(reference))
	if want.Image.IsSet() && !isMirror(reference, want.Installer) {
		return
	}
	// An import pins what the config names, and that need not be what the node runs.
	live, err := p.parse(n.Seen.Active.Bytes, want)
	begun := n.Entry.Upgrade != nil && n.Entry.Upgrade.Image == reference
	if err != nil || !begun && live.Get(installImage).Text() == reference && len(gate.Gaps(want, n.Seen)) == 0 {
		return
	}
	patched := *want
	patched.Installer = schematic.Installer{Reference: reference, Schematic: image.ID, FromPatch: !want.Image.IsSet()}
	n.Desired = &patched
}

// isMirror reports whether a reference is to the same factory image as an installer.
func isMirror(reference string, of schematic.Installer) bool {
	image, fromFactory := schematic.ParseFactoryImage(schematic.NameOf(reference))
	target, _ := schematic.TargetOf(reference)
	wanted, _ := schematic.TargetOf(of.Reference)
	return fromFactory && image.ID == of.Schematic && target == wanted
}

// showInstaller names the image that an upgrade pulls, where the config names another.
func (p *planner) showInstaller(n *Node) []Change {
	named, pulled := n.Desired.Config.Get(installImage), n.Desired.Installer.Reference
	if n.keepsConfig || named.Text() == "" || named.Text() == pulled {
		return nil
	}
	pulled = p.Desired.Redactor.Values.Scrub(pulled)
	p.report(finding.InstallerImage.Warnf("the upgrade installs %s, from talos.version and image; "+
		"the image that a patch names counts only for a reinstall", pulled).
		On(n.Name).At(named.Source()).Fixf("take the image out of the patch; to upgrade with it, name it as image.installer, without its tag"))
	return []Change{
		{Document: TalosDocument, Field: "installer", Op: OpAdd, New: pulled, Cost: CostUpgrade, Source: n.Desired.Talos.Version.Source},
	}
}

// followsUpgrade reports whether a change only brings the config's installer into line with an upgrade.
func followsUpgrade(n *Node, c Change) bool {
	named := n.Desired.Config.Get(installImage)
	return named.Text() == n.Desired.Installer.Reference && c.Cost == CostReinstall && machineconfig.Within(c.Field, named.Path.String())
}
