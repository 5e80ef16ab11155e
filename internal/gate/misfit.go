package gate

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/network"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/render"
)

// installer is the image that would next be written to a machine.
type installer struct {
	schematic.Target
	reference string
	// known says that the name tells the target.
	known bool
	// patch is the line that names it in place of the cluster file's fields, if one does.
	patch finding.Source
}

// nextInstaller goes by the config for an install. An upgrade is handed the node's Installer.
func nextInstaller(want *render.Node, installs bool) installer {
	next := installer{reference: want.Installer.Reference}
	named := want.Config.Get("machine.install.image")
	if want.Installer.FromPatch || installs && schematic.NameOf(named.Text()) != schematic.NameOf(next.reference) {
		next.reference, next.patch = named.Text(), cmp.Or(named.Source(), want.Source)
	}
	if next.Target, next.known = schematic.TargetOf(next.reference); next.isFiles() {
		next.Platform = cmp.Or(facts.PlatformIn(spec.Values(want.Image.KernelArgs)), next.Platform)
	}
	return next
}

func (i installer) isFiles() bool { return i.patch == finding.Source{} }

// LeavesPlatform reports whether an install would start a blank machine on another
// platform than its boot media's.
func LeavesPlatform(want *render.Node, m facts.Machine) bool {
	if m.Access != facts.Maintenance || m.SystemDisk != "" || want.Config == nil {
		return false
	}
	next := nextInstaller(want, true)
	return next.known && m.RunsOn() != "" && m.RunsOn() != next.Platform
}

// Misfit finds an installer that is for another kind of machine. Talos checks none of this.
// That alone is no reason to upgrade, so it is an error only if the installer is about to
// be written, and could leave the node unable to come back.
func Misfit(want *render.Node, m facts.Machine, writes bool) (findings finding.List) {
	image, installs := want.Image, m.SystemDisk == "" && m.Access == facts.Maintenance
	next := nextInstaller(want, installs)
	if !next.known {
		return nil
	}
	add := func(strands bool, message, fields string) {
		f := finding.ImageMisfit.Errorf("%s", message).On(want.Name).
			At(cmp.Or(next.patch, image.Installer.Source, image.Source, want.Talos.Version.Source))
		switch {
		case !next.isFiles():
			f = f.Fixf("take the installer image out of the patches, and set image: {%s}", fields)
		case image.Installer.IsSet():
			f = f.Fixf("take image.installer out, and set image: {%s}", fields)
		default:
			f = f.Fixf("set image: {%s}", fields)
		}
		if !strands || !writes {
			f.Severity = finding.Warning
		}
		findings.Add(f)
	}
	name := cmp.Or(schematic.NameOf(next.reference), "Talos's default installer")
	switch {
	case m.SecurityUnread && writes && !next.SecureBoot:
		findings.Add(finding.ImageMisfit.Errorf("Talos does not show yet whether the machine boots with Secure Boot, and %s is not signed", name).
			On(want.Name).Fixf("run the same command again"))
	case m.SecureBoot && !next.SecureBoot:
		add(true, fmt.Sprintf("the machine boots with Secure Boot, and would not start what %s installs, which is not signed", name),
			"secureBoot: true")
	case !m.SecureBoot && next.SecureBoot && m.Cmdline != "":
		findings.Add(finding.ImageMisfit.Warnf("the installer is for Secure Boot, but the machine boots without it, which no installer turns on").
			On(want.Name).At(cmp.Or(next.patch, image.Source)).Fixf("enrol the keys in the firmware, and install the node from Secure Boot media"))
	}
	// A blank machine does not show whether it will get GRUB, which would keep the media's platform.
	if runs := m.RunsOn(); runs != "" && runs != next.Platform && (installs || TakesArgsFromImage(want.Config, m)) {
		chosen := next.isFiles() && image.Platform.Value == next.Platform
		add(!chosen || !bootsAnywhere(next.Platform) || needsPlatform(want, m),
			fmt.Sprintf("the machine runs on the platform %s, and %s makes it %s, which takes its network settings from elsewhere",
				runs, name, next.Platform),
			"platform: "+yamlfile.Inline(runs))
	}
	if running, _ := Schematic(m); running.Overlay.Name != "" && !image.Overlay.Name.IsSet() && !image.Schematic.IsSet() &&
		(!image.Installer.IsSet() || schematic.IsStock(next.reference)) {
		add(true, fmt.Sprintf("the node runs the overlay %s, and its board may not start the file's image, which has none", running.Overlay.Name),
			fmt.Sprintf("overlay: {name: %q, image: %q}", running.Overlay.Name, running.Overlay.Image))
	}
	return findings
}

// bootsAnywhere reports whether a platform does without a cloud's metadata service.
func bootsAnywhere(platform string) bool {
	return platform == schematic.DefaultPlatform || platform == "nocloud"
}

// needsPlatform reports whether the platform gives the machine an address that the config does not.
func needsPlatform(want *render.Node, m facts.Machine) bool {
	config := network.Node{Name: want.Name, Address: want.Address, Config: want.Config, Seen: m.Network}
	return slices.ContainsFunc(m.Network.Links, func(l facts.Link) bool {
		return slices.ContainsFunc(l.FromPlatform, func(address netip.Addr) bool { return !config.Holds(address.String()) })
	})
}
