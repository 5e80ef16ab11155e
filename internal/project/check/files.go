package check

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/version"
)

const (
	criCustomization = "/etc/cri/conf.d/20-customization.part"
	staticManifests  = "/etc/kubernetes/manifests"
)

// stockFiles are the files of Talos that people commonly change.
var stockFiles = []string{
	criCustomization, "/etc/containerd/config.toml", "/etc/cri/containerd.toml", "/etc/hosts", "/etc/lvm/lvm.conf", "/etc/nfsmount.conf",
	"/etc/resolv.conf", "/etc/ssl/certs/ca-certificates", "/etc/ssl/certs/ca-certificates.crt",
}

// files applies the rules that Talos keeps until the node boots.
func (c *checker) files(s Subject) {
	const loops = "Talos accepts the config and then fails every boot"
	created := map[string]bool{}
	for _, file := range s.Config.Get("machine.files").Items() {
		name, op := file.Get("path").Text(), file.Get("op").Text()
		clean := path.Join("/", name)
		ephemeral := strings.HasPrefix(clean, "/var/") || path.Dir(name) == staticManifests
		switch {
		case name == "" || strings.HasSuffix(name, "/"):
			c.report(s, file, finding.FileBreaksBoot.Errorf("the path %q in machine.files names no file: %s", name, loops).
				Fixf("give the path of a file"))
		case op != "create" && op != "overwrite" && op != "append":
			c.report(s, file, finding.FileBreaksBoot.Errorf("the file %s has no op of create, overwrite or append: %s", name, loops).
				Fixf("set op: create for a new file, or op: overwrite for one that Talos has"))
		case op == "create" && !ephemeral && name != criCustomization:
			c.report(s, file.Get("path"), finding.FileBreaksBoot.Errorf("%s cannot be created outside /var: %s", name, loops).
				Fixf("put it under /var, or use op: overwrite if Talos has that file"))
		case op != "create" && ephemeral && !created[clean]:
			c.report(s, file.Get("op"), finding.FileBreaksBoot.Warnf("op: %s needs %s to exist, so the boot fails on a new or wiped node", op, name).
				Fixf("use op: create, which also replaces a file that is there"))
		case op != "create" && name == criCustomization && s.TalosVersion.Has(version.NoCRICustomizationFile):
			c.report(s, file.Get("op"), finding.FileBreaksBoot.Errorf("op: %s needs %s to exist, and Talos %s no longer has it: %s",
				op, name, s.TalosVersion.Minor, loops).Fixf("use op: create"))
		case op != "create" && !ephemeral && !inRoot(clean):
			c.report(s, file.Get("path"), finding.FileBreaksBoot.Errorf("op: %s needs %s to exist, and Talos has no such folder: %s",
				op, name, loops).
				Fixf("create the file under /var"))
		case op != "create" && !ephemeral && !slices.Contains(stockFiles, clean):
			c.report(s, file.Get("path"),
				finding.FileBreaksBoot.Warnf("op: %s fails the boot unless Talos or an extension has %s, and talward does not know that file",
					op, name).
					Fixf("make sure with: talosctl list %s", shell.Operand(name)))
		}
		created[clean] = created[clean] || op == "create"

		mode, _ := strconv.ParseUint(file.Get("permissions").Text(), 0, 32)
		if digits := strconv.FormatUint(mode, 10); mode > 0o777 && len(digits) == 3 && !strings.ContainsAny(digits, "89") {
			c.report(s, file.Get("permissions"), finding.FileMode.Warnf("permissions: %s is decimal, and gives %s the mode %#o", digits, name, mode).
				Fixf("write 0o%s", digits))
		}
	}
}

// inRoot reports whether a path lies in a folder that Talos has before it writes files.
func inRoot(name string) bool {
	top, _, _ := strings.Cut(name[1:], "/")
	return slices.Contains([]string{"bin", "boot", "dev", "etc", "lib", "lib64", "opt", "proc", "run", "sbin", "sys", "system", "usr"}, top)
}
