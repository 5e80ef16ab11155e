package docs

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/talward/talward/"

// goList returns, for each package of the module, the packages that a template lists.
func goList(t *testing.T, field string) map[string][]string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"internal/...", module+"cmd/...", module+"api/...")
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	short := strings.NewReplacer(module+"internal/", "@", module, "@")
	listed := map[string][]string{}
	for line := range strings.Lines(short.Replace(string(output))) {
		names := strings.Fields(line)
		listed[names[0]] = names[1:]
	}
	return listed
}

// family returns the top folder of one of the module's packages, or "".
func family(name string) string {
	own, isOwn := strings.CutPrefix(name, "@")
	if top, _, _ := strings.Cut(own, "/"); isOwn {
		return top
	}
	return ""
}

var (
	layerRow = regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|")
	quoted   = regexp.MustCompile("`([^`]+)`")
)

func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	_, section, _ := strings.Cut(string(read(t, "contributing/architecture.md")), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	place := map[string]int{"cmd": 0}
	for _, row := range layerRow.FindAllStringSubmatch(section, -1) {
		for _, name := range quoted.FindAllStringSubmatch(row[1], -1) {
			place[name[1]] = len(place)
		}
	}

	unused := map[string]bool{}
	for name := range place {
		unused[name] = true
	}
	for name, imports := range goList(t, "Imports") {
		from, listed := place[family(name)]
		if delete(unused, family(name)); !listed {
			t.Errorf("architecture.md does not list %s", name[1:])
		}
		for _, imported := range imports {
			if to, own := place[family(imported)]; own && to < from {
				t.Errorf("%s imports %s, which stands above it in architecture.md", name[1:], imported[1:])
			}
		}
	}
	for name := range unused {
		t.Errorf("architecture.md lists %s, which is no package", name)
	}
}

func TestWhatMustStayApartDoes(t *testing.T) {
	lab := []string{"@lab", "@qemu", "@testenv", "go.etcd.io/etcd/server"}
	clients := []string{"@talos", "@kube", "@observe", "@management"}
	dependencies := goList(t, "Deps")
	for name, banned := range map[string][]string{
		"@cmd/talward":            append(lab, "sigs.k8s.io/karpenter", "sigs.k8s.io/controller-runtime", "github.com/hetznercloud", "github.com/getsops"),
		"@cmd/talward-controller": append(lab, "sigs.k8s.io/karpenter", "github.com/hetznercloud"),
		"@cmd/talward-karpenter":  lab,
		"@spec":                   clients, "@render": clients, "@check": clients, "@gate": clients, "@plan": clients, "@doctor": clients,
		// A mistake in these must be able to show in the lab.
		"@lab": {"@machineconfig", "@render", "@gate", "@plan"},
	} {
		if len(dependencies[name]) == 0 {
			t.Errorf("%s is no package", name[1:])
		}
		for _, dependency := range dependencies[name] {
			if slices.ContainsFunc(banned, func(root string) bool { return strings.HasPrefix(dependency+"/", root+"/") }) {
				t.Errorf("%s links %s", name[1:], strings.TrimPrefix(dependency, "@"))
			}
		}
	}
}
