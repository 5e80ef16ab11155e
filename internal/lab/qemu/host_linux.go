package qemu

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const program = "qemu-system-x86_64"

// Host is what this computer offers its machines.
type Host struct {
	// NoKVM says why the machines are emulated. It is nil where KVM works.
	NoKVM error
	firmware
}

// firmware is OVMF without Secure Boot, and the template of its variables.
type firmware struct{ code, variables string }

var firmwares = []firmware{
	{"/usr/share/OVMF/OVMF_CODE_4M.fd", "/usr/share/OVMF/OVMF_VARS_4M.fd"},         // Debian, Ubuntu
	{"/usr/share/edk2/ovmf/OVMF_CODE.fd", "/usr/share/edk2/ovmf/OVMF_VARS.fd"},     // Fedora
	{"/usr/share/edk2/x64/OVMF_CODE.4m.fd", "/usr/share/edk2/x64/OVMF_VARS.4m.fd"}, // Arch
}

// need is a program, and the Debian package that has it.
type need struct{ program, debian string }

var (
	needs = []need{
		{program, "qemu-system-x86"}, {"ip", "iproute2"}, {"dnsmasq", "dnsmasq-base"},
		{"mkfs.ext4", "e2fsprogs"}, {"blkid", "util-linux"},
	}
	uplinkNeeds = []need{{"slirp4netns", "slirp4netns"}, {"iptables", "iptables"}, {"sysctl", "procps"}}
)

// Inspect finds out how machines can run here. Its error names all that is missing.
func Inspect(ctx context.Context, uplink bool) (*Host, error) {
	var problems []error
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("a network namespace needs root: run this with sudo"))
	}
	wanted := needs
	if uplink {
		wanted = slices.Concat(needs, uplinkNeeds)
	}
	for _, n := range wanted {
		if _, err := exec.LookPath(n.program); err != nil {
			problems = append(problems, fmt.Errorf("%s is not on PATH: install it (on Debian, the package %s)", n.program, n.debian))
		}
	}
	found := slices.IndexFunc(firmwares, func(f firmware) bool {
		_, err := os.Stat(f.code)
		return err == nil
	})
	if found < 0 {
		problems = append(problems, fmt.Errorf("there is no UEFI firmware such as %s: install it (on Debian, the package ovmf)",
			firmwares[0].code))
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	h := &Host{firmware: firmwares[found]}
	h.NoKVM = h.tryKVM(ctx)
	return h, nil
}

// board returns the arguments that every machine has.
func (h *Host) board() []string {
	processor := []string{"-accel", "kvm", "-cpu", "host"}
	if h.NoKVM != nil {
		// Talos needs x86-64-v2. Emulated AVX is slower than the code that does without it.
		processor = []string{"-accel", "tcg,tb-size=1024", "-cpu", "Westmere"}
	}
	return append(processor, "-machine", "q35,smm=off", "-nodefaults", "-display", "none",
		"-drive", "if=pflash,format=raw,readonly=on,file="+h.code)
}

// tryKVM runs the firmware as far as its boot manager. In some virtual machines /dev/kvm
// opens, and every guest dies.
func (h *Host) tryKVM(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	command := exec.CommandContext(ctx, program,
		append(h.board(), "-serial", "stdio", "-drive", "if=pflash,format=raw,snapshot=on,file="+h.variables)...)
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	command.Stderr = command.Stdout
	if err := startTied(command); err != nil {
		return err
	}
	defer func() {
		stop()
		_ = command.Wait()
	}()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if line := lines.Text(); strings.Contains(line, "BdsDxe") {
			return nil
		} else if strings.Contains(line, "KVM") {
			return errors.New(line)
		}
	}
	return errors.New("the firmware did not start under KVM")
}
