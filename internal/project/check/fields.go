package check

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// ownFields finds what the patches do to the cluster file's fields. A patch that names the
// same setting wins, and that is said. One that loses a field by the way is refused, and so is one
// that picks another disk, since only a wipe undoes that.
func (c *checker) ownFields(s Subject) {
	if s.Rendered == nil {
		return
	}
	for _, o := range s.Rendered.Overruled() {
		setting := o.Own.Setting()
		if s.Live && o.IsIn(s.Config) || isImplied(s, o) {
			continue
		}
		if setting == "machine.install.image" {
			o.From = s.Image.Source
		}
		field := fmt.Sprintf("%s from %s:%d", o.Own.Field(), filepath.Base(o.From.File), o.From.Line)
		installDisk := machineconfig.Within(setting, "machine.install.diskSelector") || setting == "machine.install.disk" ||
			setting == "UnattendedInstallConfig.provisioning.diskSelector.match"
		otherDisk, _, _ := s.Rendered.InstallDisk()
		var f finding.Finding
		switch {
		case o.Fate == machineconfig.Dropped && (!installDisk || !namesDisk(otherDisk)):
			f = finding.FieldDropped.Errorf("a patch takes %s out of the config, along with what it deletes or replaces", field).
				Fixf("narrow the patch to the keys that it is meant for")
		case installDisk || machineconfig.Within(setting, "VolumeConfig.provisioning.diskSelector"):
			f = overruledDisk(field)
		default:
			f = finding.Shadowed.Notef("a patch overrules %s", field).Fixf("if that is not meant, take it out of the patch")
		}
		c.findings.Add(f.On(s.Name).At(o.By))
	}
	// Both are in the config, and Talos reads only the selector.
	path, selector := s.Install.Disk.Path, s.Config.Get("machine.install.diskSelector")
	if path.IsSet() && selector.Exists() && s.Config.Get("machine.install.disk").Text() == path.Value {
		c.report(s, selector, overruledDisk(fmt.Sprintf("machine.install.disk from %s:%d", filepath.Base(path.Source.File), path.Source.Line)))
	}
}

func namesDisk(v machineconfig.Value) bool {
	return v.Text() != "" || v.Exists() && len(v.Node.Content) > 0
}

func overruledDisk(field string) finding.Finding {
	return finding.FieldDropped.Errorf("a patch picks another disk than %s", field).
		Fixf("name the disk once, under install of that pool or node in the cluster file")
}

// isImplied reports whether a value is one that talward writes for every node, and that a
// patch is free to change. Other rules judge the name and the images that result.
func isImplied(s Subject, o machineconfig.Overruled) bool {
	switch setting := o.Own.Setting(); setting {
	case "machine.network.hostname", "HostnameConfig.auto", "machine.install.wipe":
		return true
	case "machine.install.image":
		// Upgrades still use image, so a config without an install section loses nothing.
		return o.Fate != machineconfig.Replaced || !s.Image.IsSet()
	default:
		i := slices.IndexFunc(machineconfig.Components, func(c machineconfig.Component) bool { return c.Setting == setting })
		if i < 0 {
			return false
		}
		name, id := machineconfig.Components[i].Name, o.Own.Document.ID
		off := s.Rendered.Disables(name) || name == machineconfig.Proxy && id != machineconfig.Legacy && s.Rendered.Document(id) == nil
		return o.Fate == machineconfig.Replaced || off
	}
}
