package gate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/render"
)

// Gap is one way in which what a machine runs differs from its image in the file.
type Gap struct {
	// What is version, schematic or kernel argument. Either value may be empty.
	What, Runs, Wanted string
}

func (g Gap) String() string {
	switch {
	case g.What == "version":
		return "Talos " + g.Runs
	case g.Runs == "":
		return "without the " + g.What + " " + g.Wanted
	case g.Wanted == "":
		return "with the " + g.What + " " + g.Runs
	}
	return "the " + g.What + " " + g.Runs
}

// Gaps returns what only an upgrade changes. It goes by what the machine runs,
// since Talos neither reads nor writes the config's installer image when it upgrades.
func Gaps(want *render.Node, m facts.Machine) (gaps []Gap) {
	if m.TalosVersion != want.TalosVersion {
		gaps = append(gaps, Gap{"version", m.TalosVersion.String(), want.TalosVersion.String()})
	}
	// An image that is not the factory's has no schematic, and may be as plain as the empty one.
	runs, wanted := m.Schematic, want.Installer.Schematic
	if runs == "" && len(m.Extensions) == 0 {
		runs = schematic.EmptyID
	} else if runs == "" {
		runs = "(none)"
	}
	if wanted != "" && runs != wanted && m.Access == facts.Configured {
		gaps = append(gaps, Gap{"schematic", runs, wanted})
	}
	// A UKI holds its command line, so installing the same schematic again changes nothing.
	if m.Cmdline == "" || m.BootedWithUKI && wanted != "" && runs == wanted {
		return gaps
	}
	line := " " + strings.Join(strings.Fields(m.Cmdline), " ") + " "
	for _, arg := range effectiveArgs(want, m) {
		// Talos writes KEY= as KEY.
		if !strings.Contains(line, " "+arg+" ") && !strings.Contains(line, " "+strings.TrimSuffix(arg, "=")+" ") {
			gaps = append(gaps, Gap{What: "kernel argument", Wanted: arg})
		}
	}
	return gaps
}

// TakesArgsFromImage reports whether the kernel's command line is the one in the image.
// GRUB builds its own from the config, unless it is told otherwise.
func TakesArgsFromImage(config *machineconfig.Config, m facts.Machine) bool {
	return m.BootedWithUKI || !config.Get("machine.install").Exists() || config.Get("machine.install.grubUseUKICmdline").Bool()
}

// NeedsLegacyCall reports whether a machine is upgraded without the lifecycle API, which
// came with 1.13 and does not hand install.extraKernelArgs to the installer.
func NeedsLegacyCall(config *machineconfig.Config, m facts.Machine) bool {
	return !m.TalosVersion.Has(version.LifecycleAPI) ||
		!TakesArgsFromImage(config, m) && len(config.Get("machine.install.extraKernelArgs").Items()) > 0
}

// effectiveArgs returns the arguments that an upgrade would put on the command line.
func effectiveArgs(want *render.Node, m facts.Machine) []string {
	args := spec.Values(want.Image.KernelArgs)
	if !TakesArgsFromImage(want.Config, m) {
		args = nil
		for _, arg := range want.Config.Get("machine.install.extraKernelArgs").Items() {
			args = append(args, arg.Text())
		}
	}
	// -KEY takes a default away, and a later value for some keys replaces an earlier one.
	var kept []string
	for _, arg := range strings.Fields(strings.Join(args, " ")) {
		key, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		kept = slices.DeleteFunc(kept, func(earlier string) bool { return earlier == key || strings.HasPrefix(earlier, key+"=") })
		if !strings.HasPrefix(arg, "-") {
			kept = append(kept, arg)
		}
	}
	return kept
}

// Schematic returns the schematic that a machine runs, if it shows one.
func Schematic(m facts.Machine) (running schematic.Schematic, shown bool) {
	shown = m.SchematicText != "" && yaml.Unmarshal([]byte(m.SchematicText), &running) == nil
	return running, shown
}

// Extensions returns the extensions that a machine runs, by their names in a schematic
// where it shows one.
func Extensions(m facts.Machine) []string {
	if running, shown := Schematic(m); shown {
		return running.Customization.Extensions.Official
	}
	return m.Extensions
}

// Lacking returns those of some extensions that others do not have.
func Lacking(some, others []string) []string {
	return slices.DeleteFunc(slices.Clone(some), func(name string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return path.Base(other) == path.Base(name) })
	})
}

// maxJump is how many minor versions Talos's installer lets a node go up at once.
// It goes down by one.
const maxJump = 2

// Upgrade refuses what Talos's installer would refuse only after the drain, and an
// image that takes an extension away.
func Upgrade(want *render.Node, m facts.Machine) (findings finding.List) {
	from, to := m.TalosVersion.Minor, want.TalosVersion.Minor
	if to > from+maxJump || to < from-1 {
		var steps []string
		for minor := from; minor != to; {
			minor += max(min(to-minor, 1), -1)
			steps = append(steps, minor.String())
		}
		f := finding.UpgradePath.Errorf("Talos does not go from %s to %s in one upgrade", m.TalosVersion, want.TalosVersion)
		if to > version.Newest {
			f = finding.TalosVersionUnseen.Warnf("talward does not know whether Talos goes from %s to %s in one upgrade; "+
				"so far none has gone up by more than %d versions",
				m.TalosVersion, want.TalosVersion, maxJump)
		}
		findings.Add(f.At(want.Talos.Version.Source).
			Fixf("set talos.version to the last patch of %s in turn, and apply each", strings.Join(steps, ", then ")))
	}

	findings.Add(switchesToNTS(want, m)...)

	runs := Extensions(m)
	opaque := want.Image.Schematic.IsSet() || want.Image.Installer.IsSet() || want.Installer.FromPatch
	switch dropped := Lacking(runs, spec.Values(want.Image.Extensions)); {
	case len(dropped) == 0 || m.Schematic == want.Installer.Schematic:
	case opaque:
		findings.Add(finding.ExtensionDropped.Errorf("the node runs %s, and talward cannot see into the file's image to tell whether that stays",
			strings.Join(dropped, ", ")).
			At(want.Image.Source).Fixf("check the image, or describe it with image.extensions"))
	default:
		findings.Add(finding.ExtensionDropped.Errorf("the upgrade would take %s off the node", strings.Join(dropped, ", ")).At(want.Image.Source).
			Fixf("to keep that, add it to the file: image: {extensions: [%s]}", yamlfile.Inline(dropped...)))
	}
	return findings.On(want.Name)
}

// Runs returns what is awaited until a machine's Kubernetes programs are those of
// its config, or "". Where the machine does not show a version, it cannot object.
func Runs(config *machineconfig.Config, m facts.Machine, node facts.Node) string {
	for _, component := range machineconfig.Components {
		wanted, err := version.OfImage(config.Get(component.Setting).Text())
		runs, unknown := version.OfImage(m.Programs[component.Name].Image)
		if component.Name == machineconfig.Kubelet {
			runs, unknown = version.Parse(node.KubeletVersion)
		}
		if err == nil && unknown == nil && (runs.Minor != wanted.Minor || runs.Patch != wanted.Patch) && !config.Disables(component.Name) {
			return fmt.Sprintf("%s to run %s, and not %s", component.Name, wanted, runs)
		}
	}
	return ""
}
