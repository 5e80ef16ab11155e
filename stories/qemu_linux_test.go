package stories

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/talward/talward/internal/lab/qemu"
)

var (
	media               = flag.String("media", "", "a Talos ISO, or a UKI that ends in .efi")
	talos               = flag.String("talos", "", "the version of Talos to install")
	upgradeTo           = flag.String("upgrade_to", "", "the version of Talos to upgrade to")
	kubernetes          = flag.String("kubernetes", "v1.34.3", "the version of Kubernetes to install")
	kubernetesTo        = flag.String("kubernetes_to", "", "the version of Kubernetes to upgrade to")
	mirror              = flag.String("mirror", "", "the URL of a mirror of every registry")
	uplink              = flag.Bool("uplink", false, "let the machines reach what the host does")
	installer           = flag.String("installer", "", "the installer image, without its tag; default the Image Factory's")
	failingInstaller    = flag.String("failing_installer", "", "the same, of one that fails after partitioning")
	podImage            = flag.String("pod_image", "registry.k8s.io/pause:3.10", "an image that keeps running")
	patches             = flag.String("patches", "", "patch files for every node")
	controlPlanePatches = flag.String("control_plane_patches", "", "patch files for the control planes")
	cpus                = flag.Int("cpus", 2, "each machine's processors")
	memory              = flag.Int("memory", 3072, "each machine's memory in MiB")
	timeout             = flag.Duration("timeout", 0, "the limit of each wait; default 10m, or 30m without KVM")
)

// virtual are QEMU machines.
type virtual struct {
	settings site
	host     *qemu.Host
	network  *qemu.Network
	machines map[string]*qemu.Machine
}

func qemuMachines(t *testing.T) provider {
	checkFlags(t)
	host, err := qemu.Inspect(t.Context(), *uplink)
	if err = cmp.Or(err, qemu.DieWithParent()); err != nil {
		t.Error(err)
	}
	if t.Failed() {
		t.FailNow()
	}
	patience := 10 * time.Minute
	if host.NoKVM != nil {
		patience *= 3
		t.Logf("the machines are emulated, and slow: %v", host.NoKVM)
	}
	files := func(value string) (items []string) {
		for _, path := range list(value) {
			items = append(items, strconv.Quote(absolute(t, path)))
		}
		return items
	}
	settings := site{
		subnet: qemu.Subnet, talos: *talos, upgradeTo: *upgradeTo, kubernetes: *kubernetes, kubernetesTo: *kubernetesTo,
		installer: *installer, podImage: *podImage,
		patches: files(*patches), controlPlanePatches: files(*controlPlanePatches),
		timeout: cmp.Or(*timeout, patience), tryTimeout: patience / 10,
	}
	if *failingInstaller == "" {
		settings.noFailedInstall = "FAILING_INSTALLER names no image that fails after partitioning"
	} else if !qemu.IsUKI(*media) {
		settings.noFailedInstall = "an ISO halts when it finds Talos's partitions; this story needs a UKI as MEDIA"
	}
	return func(t *testing.T, dir string) machines {
		v := &virtual{settings: settings, host: host, machines: map[string]*qemu.Machine{}}
		if err := v.connect(t, dir); err != nil {
			t.Fatal(err)
		}
		t.Logf("to look around: cd %s && TALOSCONFIG=talosconfig KUBECONFIG=kubeconfig %s", dir, v.network.Enter())
		return v
	}
}

func checkFlags(t *testing.T) {
	if *media == "" {
		t.Error("name Talos's boot media, an ISO or a UKI: make real MEDIA=metal-amd64.iso")
	}
	if *talos == "" {
		t.Error("name the version of Talos to install: make real TALOS=v1.13.9")
	}
	if *mirror == "" && !*uplink {
		t.Error("the machines could pull no image: add UPLINK=1, or MIRROR=URL")
	}
	for _, path := range slices.Concat([]string{*media}, list(*patches), list(*controlPlanePatches)) {
		if _, err := os.Stat(path); err != nil && path != "" {
			t.Error(err)
		}
	}
	for _, name := range []string{"talosctl", "kubectl"} {
		if _, err := exec.LookPath(name); err != nil {
			t.Error(err)
		}
	}
}

func (v *virtual) connect(t *testing.T, dir string) (err error) {
	if v.network, err = qemu.NewNetwork(t.Context(), dir); err != nil {
		return err
	}
	t.Cleanup(v.network.Close)
	// DHCP says the same, but not to a node with a static address.
	own := []string{
		fmt.Sprintf("{apiVersion: v1alpha1, kind: TimeSyncConfig, ntp: {servers: [%s]}}", qemu.Gateway),
		fmt.Sprintf("{apiVersion: v1alpha1, kind: ResolverConfig, nameservers: [{address: %s}]}", qemu.Gateway),
	}
	if *mirror != "" {
		relay, err := v.network.Mirror(t.Context(), *mirror)
		if err != nil {
			return err
		}
		own = append(own, fmt.Sprintf(`{apiVersion: v1alpha1, kind: RegistryMirrorConfig, name: "*", endpoints: [{url: %q}], skipFallback: %t}`,
			relay, !*uplink))
	}
	if v.settings.patches = append(own, v.settings.patches...); *uplink {
		return v.network.Uplink(t.Context())
	}
	return nil
}

func (v *virtual) site() site { return v.settings }

func (v *virtual) plugIn(t *testing.T, _ string, nodes []string) {
	for _, node := range nodes {
		spec := qemu.Spec{
			Name: node, Address: v.settings.address(node), Media: *media, CPUs: *cpus, MemoryMiB: *memory,
			Disks: []qemu.Disk{{Serial: node + "-data", Formatted: true}},
		}
		if isWorker(node) {
			spec.Disks = append(spec.Disks, qemu.Disk{Serial: node + "-scratch"})
		}
		machine, err := v.network.Add(t.Context(), v.host, spec)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(machine.Close)
		v.machines[node] = machine
	}
}

func (v *virtual) start(command *exec.Cmd) error { return v.network.Start(command) }

func (v *virtual) powerOff(_ context.Context, node string) error {
	v.machines[node].PowerOff()
	return nil
}

func (v *virtual) powerOn(ctx context.Context, node string) error {
	return v.machines[node].PowerOn(ctx)
}

func (v *virtual) eject(_ context.Context, node string) error { return v.machines[node].Eject() }

func (v *virtual) swapBoard(ctx context.Context, node string) error {
	return v.machines[node].SwapBoard(ctx)
}

func (v *virtual) failNextInstall(context.Context, string) (string, error) {
	return *failingInstaller, nil
}

func (v *virtual) signature(w *world, node, serial string) string {
	w.Helper()
	found, err := v.machines[node].Signature(w.Context(), serial)
	w.must(err)
	return found
}
