// Package stories tells what talward is for, once, and runs that on the lab and on real Talos
// machines under QEMU. A story runs the talward program as a user would. It is judged by
// talosctl, kubectl and what is on the data disks, never by talward's own report.
//
// go test ./stories uses the lab, and make real the machines: see docs/contributing/real-talos.md.
package stories

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The flags are the variables of make real, in lower case.
var (
	onQEMU   = flag.Bool("real", false, "run on QEMU machines in place of the lab")
	selected = flag.String("stories", "", "the stories or chains to run; default all")
	recordTo = flag.String("record", "", "a folder for what the machines answer in each state")
	logs     = flag.String("logs", "", "a folder for the consoles, the projects and the results")
	program  = flag.String("talward", "", "the talward program; default a fresh build")
)

var chains = []chain{
	{name: "pair", nodes: []string{"cp1", "w1"}, stories: []story{
		{"install", install},
		{"change", changeInPlace},
		{"try", tryRolledBack},
		{"huge-pages", hugePages},
		{"import", importLive},
		{"reboot", reboot},
		{"repair", repairWorker},
		{"remove", removeAndRejoin},
		{"wipe-later", wipeLater},
		{"replace", replace},
		{"two-stages", installInTwoStages},
		{"upgrade", upgradeTalos},
		{"upgrade-kubernetes", upgradeKubernetes},
		{"restore", restore},
	}},
	{name: "single", nodes: []string{"cp1"}, stories: []story{
		{"failed-install", failedInstall},
	}},
	{name: "trio", nodes: []string{"cp1", "cp2", "cp3"}, stories: []story{
		{"three-control-planes", threeControlPlanes},
		{"repair-control-plane", repairControlPlane},
	}},
}

func TestMain(m *testing.M) {
	flag.Parse()
	if *recordNode != "" {
		os.Exit(recordMain())
	}
	os.Exit(m.Run())
}

func TestStories(t *testing.T) {
	chosen, err := choose(chains, list(*selected))
	if err != nil {
		t.Fatal(err)
	}
	prepare := labMachines
	if *onQEMU {
		prepare = qemuMachines
	}
	start := prepare(t)
	if *logs == "" {
		*logs = t.TempDir()
	}
	// The lab's answers are of no use, and keep the recording itself tested.
	if *recordTo == "" && !*onQEMU {
		*recordTo = t.TempDir()
	}
	if *program == "" {
		*program = build(t)
	}
	// The programs run in the projects' folders.
	for _, path := range []*string{logs, program, recordTo} {
		if *path != "" {
			*path = absolute(t, *path)
		}
	}
	table := newResults(filepath.Join(*logs, "results.md"), chosen)
	t.Cleanup(func() { fmt.Printf("\n%s\n", table) })
	for _, c := range chosen {
		t.Run(c.name, func(t *testing.T) {
			// Real machines would take each other's processors.
			if !*onQEMU {
				t.Parallel()
			}
			c.run(t, start, table)
		})
	}
}

func build(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "talward")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, "-ldflags=-s", "../cmd/talward").CombinedOutput()
	if err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return path
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// list splits a flag's value at commas and spaces.
func list(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }
