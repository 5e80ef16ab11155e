package docs

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/talward/talward/"

// goList returns, for each package of the module, the packages that a template lists.
func goList(t *testing.T, field string) map[string][]string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`,
		module+"internal/...", module+"cmd/...", module+"api/...")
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

func TestTheArchitectureNamesEveryFolder(t *testing.T) {
	const most = 18
	page := string(read(t, "contributing/architecture.md"))
	folders, err := os.ReadDir("../internal")
	if err != nil || len(folders) > most {
		t.Errorf("internal has %d folders, and may have %d: %v", len(folders), most, err)
	}
	for _, folder := range folders {
		if !strings.Contains(page, "\n| `"+folder.Name()+"` |") {
			t.Errorf("architecture.md has no row for %s", folder.Name())
		}
	}
}

func TestWhatMustStayApartDoes(t *testing.T) {
	lab := []string{"@lab", "go.etcd.io/etcd/server"}
	clients := []string{"@cluster/talos", "@cluster/kube"}
	dependencies := goList(t, "Deps")
	for name, banned := range map[string][]string{
		"@cmd/talward": append(lab, "sigs.k8s.io/karpenter", "sigs.k8s.io/controller-runtime",
			"github.com/hetznercloud", "github.com/getsops"),
		"@cmd/talward-controller": append(lab, "sigs.k8s.io/karpenter", "github.com/hetznercloud"),
		"@cmd/talward-karpenter":  lab,
		// Planning is a pure function.
		"@project/check": clients, "@gate": clients, "@plan": clients, "@inspect/doctor": clients,
		// A mistake in these must be able to show in the lab.
		"@lab": {"@nodeconfig/machineconfig", "@project", "@gate", "@plan"},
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
