package lab

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/extensions"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/factory"
)

// system is a Talos that can boot: the boot media, or a boot entry on a disk.
type system struct {
	release   release
	schematic factory.Schematic
	// kernelArgs are those beyond Talos's own.
	kernelArgs []string
	platform   string
	// grub is false for sd-boot with a UKI, and signed says that Secure Boot would start it.
	grub, signed bool
}

// secureBoot is the firmware's setting. A machine that has it was given signed media.
func (m *machine) secureBoot() bool { return m.media.signed }

// installerKind is how the Image Factory names an installer. Any other is for metal, and unsigned.
var installerKind = regexp.MustCompile(`/(?:([a-zA-Z0-9-]+)-)?installer(-secureboot)?/[0-9a-f]{64}:`)

// bootEntries is what the bootloader and META of a disk hold.
type bootEntries struct {
	// talos boots next. previous is the only other entry that a disk keeps.
	talos, previous *system
	// onTrial says that a fatal error brings the previous entry back.
	onTrial bool
	// staged is the installer that runs in the next boot.
	staged *image
}

// add takes the default entry for the one that runs, so a second upgrade in one
// boot deletes the running Talos and leaves the first as the fallback.
func (e *bootEntries) add(s *system) { e.talos, e.previous = s, e.talos }

func (e *bootEntries) switchBack() { e.talos, e.previous, e.onTrial = e.previous, e.talos, false }

// systemOf returns the Talos in an installer image.
func systemOf(installer image) (*system, error) {
	tag, err := version.OfImage(installer.tagged)
	if err != nil {
		return nil, err
	}
	r, err := releaseOf(tag.String())
	s := &system{release: r, schematic: installer.schematic, kernelArgs: installer.schematic.KernelArgs, platform: metal}
	if kind := installerKind.FindStringSubmatch(installer.tagged); kind != nil {
		s.platform, s.signed = cmp.Or(kind[1], metal), kind[2] != ""
	}
	return s, err
}

// useGRUB sets the bootloader. GRUB without grubUseUKICmdline builds a command line
// of its own, from the platform and the arguments that the installer was given and not the image's.
func (s *system) useGRUB(grub bool, c *machineConfig, platform string, given []string) {
	if s.grub = grub; grub && c.get("", "machine.install") != nil && yamlfile.Text(c.get("", "machine.install.grubUseUKICmdline")) != "true" {
		s.platform, s.kernelArgs = platform, given
	}
}

func (c *machineConfig) extraKernelArgs() (args []string) {
	for _, arg := range yamlfile.Items(c.get("", "machine.install.extraKernelArgs")) {
		args = append(args, arg.Value)
	}
	return args
}

const defaultCmdline = "console=tty0 init_on_alloc=1 slab_nomerge pti=on consoleblank=0 " +
	"nvme_core.io_timeout=4294967295 printk.devkmsg=on selinux=1 module.sig_enforce=1"

// cmdline lets -KEY remove an argument, and console and talos.platform replace Talos's own.
func (s *system) cmdline() string {
	own, extra := strings.Fields("talos.platform="+s.platform+" "+defaultCmdline), []string(nil)
	for _, arg := range s.kernelArgs {
		key, _, _ := strings.Cut(arg, "=")
		key, negated := strings.CutPrefix(key, "-")
		same := func(other string) bool { return other == key || strings.HasPrefix(other, key+"=") }
		if negated || key == "console" || key == "talos.platform" {
			own = slices.DeleteFunc(own, same)
		}
		if negated {
			extra = slices.DeleteFunc(extra, same)
		} else {
			extra = append(extra, arg)
		}
	}
	return strings.Join(append(own, extra...), " ")
}

// platform returns Talos's platform and its mode, which it takes from the command line.
func (b *boot) platform() (name, mode string) {
	for arg := range strings.FieldsSeq(b.booted.cmdline()) {
		if value, found := strings.CutPrefix(arg, "talos.platform="); found {
			name = value
		}
	}
	if name == metal {
		return name, metal
	}
	return name, "cloud"
}

// publishSystem shows what runs.
func (b *boot) publishSystem() {
	b.record.Platform, _ = b.platform()
	running := runtime.NewVersion()
	*running.TypedSpec() = runtime.VersionSpec{Name: "Talos", Version: b.release.version.String()}
	b.publish(running)

	cmdline := runtime.NewKernelCmdline()
	cmdline.TypedSpec().Cmdline = b.cmdline()
	b.publish(cmdline)

	security := runtime.NewSecurityStateSpec(runtime.NamespaceName)
	*security.TypedSpec() = runtime.SecurityStateSpec{BootedWithUKI: b.bootedWithUKI(), SecureBoot: b.secureBoot()}
	b.publish(security)

	var all []extensions.Metadata
	schematic := b.booted.schematic
	for _, name := range schematic.Extensions {
		all = append(all, extensions.Metadata{Name: path.Base(name), Version: b.release.version.String(), Author: "Sidero Labs"})
	}
	if schematic.ID != "" {
		all = append(all, extensions.Metadata{Name: "schematic", Version: schematic.ID, Author: "Image Factory", ExtraInfo: schematic.Text})
	}
	for i, metadata := range all {
		status := runtime.NewExtensionStatus(runtime.NamespaceName, strconv.Itoa(i))
		status.TypedSpec().Image, status.TypedSpec().Metadata = strconv.Itoa(i)+".sqsh", metadata
		b.publish(status)
	}
}

// needsGRUB chooses the bootloader of a first install.
func (m *machine) needsGRUB(s factory.Schematic) bool {
	return m.hardware.Firmware == bios || s.Bootloader == "grub"
}
