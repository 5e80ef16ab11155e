package check

import (
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

func (c *checker) install(s Subject) {
	disk, selector := s.Config.Get("machine.install.disk"), s.Config.Get("machine.install.diskSelector")
	// ownFields has the case of a disk in the cluster file.
	if disk.Text() != "" && selector.Exists() && disk.Text() != s.Install.Disk.Path.Value && disk.Source() != (finding.Source{}) {
		c.report(s, disk, finding.Shadowed.Warnf("Talos installs to the disk that diskSelector matches, and ignores machine.install.disk (%s)",
			disk.Text()).
			Fixf("name the disk once, as install.disk in the cluster file"))
	}
	args := s.Config.Get("machine.install.extraKernelArgs")
	if len(args.Items()) > 0 && !s.Config.Get("machine.install.grubUseUKICmdline").Bool() {
		c.report(s, args, finding.Shadowed.Notef("extraKernelArgs count only with GRUB, and a new UEFI install boots with systemd-boot").
			Fixf("move the arguments to image.kernelArgs in the cluster file"))
	}

	image := s.Config.Get("machine.install.image")
	switch tag, err := version.OfImage(image.Text()); {
	case err != nil:
	case tag.Has(version.NoStockInstaller) && strings.HasPrefix(image.Text(), "ghcr.io/siderolabs/installer:"):
		c.report(s, image, finding.InstallerImage.Errorf("%s is not published, so an install or upgrade would fail", image.Text()).
			Fixf("leave the installer image out, and talward uses the Image Factory's"))
	case tag.Minor != s.TalosVersion.Minor || tag.Patch != s.TalosVersion.Patch:
		c.report(s, image, finding.InstallerImage.Warnf("a blank machine would get Talos %s, while its config is checked for talos.version %s",
			tag, s.TalosVersion).
			Fixf("take the image out of the patch, and use talos.version and image in the cluster file"))
	}
}

// installerTarget finds an installer whose name belies image.secureBoot or image.platform,
// which pick only among the factory's.
func (c *checker) installerTarget(s Subject) {
	image := s.Image
	target, known := schematic.TargetOf(image.Installer.Value)
	if !image.Installer.IsSet() || !known {
		return
	}
	report := func(f finding.Finding) {
		c.findings.Add(f.On(s.Name).At(image.Installer.Source).Fixf("take image.installer out, and talward uses the Image Factory's"))
	}
	if image.SecureBoot.Value && !target.SecureBoot {
		report(finding.ImageMisfit.Errorf("image.secureBoot is set, but %s is not signed, so the firmware would not start what it installs",
			image.Installer.Value))
	}
	if image.Platform.IsSet() && image.Platform.Value != target.Platform {
		f := finding.ImageMisfit.Errorf("image.platform is %s, but %s is for %s, so the node would lose its platform's network settings",
			image.Platform.Value, image.Installer.Value, target.Platform)
		// GRUB's own command line keeps the platform, and only the machine shows whether it has GRUB.
		if install := s.Config.Get("machine.install"); install.Exists() && !install.Get("grubUseUKICmdline").Bool() {
			f.Severity, f.Message = finding.Warning, f.Message+" unless it boots with GRUB"
		}
		report(f)
	}
}

// volumes finds partitions that wait for room which EPHEMERAL has taken.
func (c *checker) volumes(s Subject) {
	ephemeral := s.Config.Document(machineconfig.ID{Kind: "VolumeConfig", Name: "EPHEMERAL"}).Root().Get("provisioning")
	if selector := ephemeral.Get("diskSelector", "match"); ephemeral.Get("maxSize").Exists() || ephemeral.Get("grow").Text() == "false" ||
		selector.Exists() && !onlySystemDisk(selector) {
		return
	}
	for _, volume := range s.Config.OfKind("UserVolumeConfig", "RawVolumeConfig", "SwapVolumeConfig") {
		if selector := volume.Get("provisioning", "diskSelector", "match"); onlySystemDisk(selector) {
			c.report(s, selector, finding.VolumeNoRoom.Warnf("%s wants room on the system disk, which EPHEMERAL fills, so it would never be made",
				volume.Field()).
				Fixf("give VolumeConfig EPHEMERAL a provisioning.maxSize; on an installed node that counts only once EPHEMERAL is wiped"))
		}
	}
}

func onlySystemDisk(selector machineconfig.Value) bool {
	if strings.Contains(selector.Text(), "||") {
		return false
	}
	for term := range strings.SplitSeq(selector.Text(), "&&") {
		if strings.TrimSpace(term) == "system_disk" {
			return true
		}
	}
	return false
}
