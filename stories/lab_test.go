package stories

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
)

type simulated struct {
	subnet string
	lab    *lab.Lab
}

func labMachines(t *testing.T) provider {
	testenv.Require(t, append([]string{"talosctl", "kubectl"}, controlplane.Programs...)...)
	return func(t *testing.T, _ string) machines { return &simulated{subnet: testenv.Subnet(t)} }
}

func (s *simulated) site() site {
	return site{
		subnet: s.subnet, talos: "v1.13.8", upgradeTo: "v1.13.9", kubernetes: "v1.34.2", kubernetesTo: "v1.34.3",
		podImage: "registry.k8s.io/pause:3.10", timeout: 3 * time.Minute, tryTimeout: 12 * time.Second,
	}
}

func (s *simulated) plugIn(t *testing.T, dir string, nodes []string) {
	cluster, findings := spec.Load(t.Context(), filepath.Join(dir, "cluster.yaml"))
	if cluster == nil {
		t.Fatal(findings)
	}
	hardware := map[string]lab.Hardware{}
	for _, node := range nodes {
		disks := []lab.Disk{{Serial: node + "-system"}, {Serial: node + "-data", Transport: "virtio", Holds: "ext4"}}
		if isWorker(node) {
			disks = append(disks, lab.Disk{Serial: node + "-scratch", Transport: "virtio"})
		}
		hardware[node] = lab.Hardware{Disks: disks}
	}
	console, err := os.Create(filepath.Join(dir, "console.log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if text, _ := os.ReadFile(console.Name()); t.Failed() {
			t.Logf("the machines' consoles:\n%s", text)
		}
		_ = console.Close()
	})
	s.lab, err = lab.Start(t.Context(), lab.Options{
		Cluster: cluster, Dir: t.TempDir(), Machines: lab.Machines{Machines: hardware}, Log: console,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.lab.Close)
}

func (s *simulated) start(command *exec.Cmd) error { return command.Start() }

func (s *simulated) powerOff(ctx context.Context, node string) error {
	return s.lab.Do(ctx, "power-off", node)
}

func (s *simulated) powerOn(ctx context.Context, node string) error {
	return s.lab.Do(ctx, "power-on", node)
}

func (s *simulated) eject(ctx context.Context, node string) error {
	return s.lab.Do(ctx, "eject-medium", node)
}

func (s *simulated) swapBoard(ctx context.Context, node string) error {
	if err := s.lab.Do(ctx, "insert-medium", node); err != nil {
		return err
	}
	return s.lab.Do(ctx, "swap-board", node)
}

func (s *simulated) failNextInstall(ctx context.Context, node string) (string, error) {
	return "", s.lab.Do(ctx, "fail-next-installer-late", node)
}

// signature asks the machine, since a lab disk has no image to read.
func (s *simulated) signature(w *world, node, serial string) string {
	w.Helper()
	found := w.volumeOn(node, serial)
	return strings.TrimSpace(found.UUID + " " + found.Name)
}
