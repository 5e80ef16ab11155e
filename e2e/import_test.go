package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
)

// importLive imports the lab's cluster, checks that the first plan is empty and
// that nothing changed, and returns the new cluster file.
func (w *world) importLive() string {
	w.Helper()
	before := w.lab.Ledger()
	w.talward(0, "import", "live", "--talosconfig", w.path("talosconfig"), "--out", w.path("imported"))
	w.talward(0, "plan", "-f", w.path("imported/cluster.yaml")).says("Nothing to do")
	w.ledgerIs(before)
	return w.read("imported/cluster.yaml")
}

func (w *world) read(name string) string {
	w.Helper()
	text, err := os.ReadFile(w.path(name))
	w.must(err)
	return string(text)
}

func TestAClusterMadeWithTalosctlIsImportedWithAnEmptyPlan(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 3})
	w.secrets = append(w.secrets, "registry-password")
	w.byHand(func(node string) string {
		shared := `machine:
  sysctls: {vm.swappiness: "10"}
  features: {kubePrism: {$patch: delete}}
  nodeLabels: {rack: ` + node + `}
---
{apiVersion: v1alpha1, kind: RegistryAuthConfig, name: example.com, username: me, password: registry-password}
---
`
		switch node {
		case "cp1":
			return shared + named(node)
		case "w3":
			// It keeps Talos's automatic name.
			return shared + "{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0}"
		}
		return shared + named(node) + "---\n{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0}"
	}, "cp1", "w1", "w2", "w3")
	w.eventually("each node to label itself", func() bool {
		return len(strings.Fields(w.kubectl("get", "nodes", "-l", "rack", "-o", "name"))) == 4
	})
	w.talosctl("cp1", "patch", "mc",
		"-p", "cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {defaults: {enforce: privileged}}}]}}")

	file := w.importLive()
	w.has(file, "contract: v1.12", "disk: /dev/nvme0n1", "rack: w2", "patches/all/machine.yaml", "patches/workers/network.yaml")
	w.has(w.read("imported/patches/all/machine.yaml"), "vm.swappiness", "$patch: delete")
	w.has(w.read("imported/.gitignore"), "secrets.yaml", "patches/all/credentials.yaml")
	w.equal("the recovered secrets", w.read("imported/secrets.yaml"), w.read("secrets.yaml"))
}

func TestA114ClusterIsImportedWithAnEmptyPlan(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1, talos: "v1.14.0", top: "image: {extensions: [siderolabs/zfs]}\npatches: [more.yaml]"})
	testenv.WriteFiles(t, w.dir, map[string]string{"more.yaml": `
{apiVersion: v1alpha1, kind: KubeletConfig, config: {maxPods: 200}}
---
{apiVersion: v1alpha1, kind: KubeNetworkConfig, podSubnets: [10.42.0.0/16]}
---
{apiVersion: v1alpha1, kind: FilesystemTrimConfig, $patch: delete}
`})
	// talosctl 1.12 cannot generate these configs, but it does everything else.
	w.talward(0, "render", "--out", w.path("out"))
	for _, node := range []string{"cp1", "w1"} {
		w.talosctl(node, "apply-config", "--insecure", "--file", "out/"+node+".yaml")
	}
	w.bootstrapByHand(2)
	// As after an upgrade, the config names another image than the node runs.
	running := w.read("out/w1.yaml")
	id := running[strings.Index(running, "installer/")+len("installer/"):][:64]
	testenv.WriteFiles(t, w.dir, map[string]string{"stale.yaml": strings.Replace(running, id, strings.Repeat("0", 64), 1)})
	w.talosctl("w1", "apply-config", "--file", "stale.yaml")

	w.has(w.importLive(), "contract: v1.14", "siderolabs/zfs")
	w.has(w.read("imported/patches/all/kubernetes.yaml"), "maxPods: 200", "10.42.0.0/16")
	w.has(w.read("imported/patches/workers/installer-image.yaml"), strings.Repeat("0", 64))
	// Where nothing is stale, the installer follows the cluster file.
	w.talward(0, "explain", "-f", w.path("imported/cluster.yaml"), "cp1", "installer.image").says(id, "cluster.yaml:")
}

func TestAnImportKeepsWhatOnlyTheNodesShow(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 3, workerPool: `roles: [storage]
    labels: {node-restriction.kubernetes.io/team: ml}
    taints: ["example.com/pool=a:NoSchedule"]`})
	w.replace("w3: {", `w3: {roles: [gpu], taints: ["nvidia.com/gpu:NoSchedule"], `)
	w.talward(0, "apply", "--yes")
	w.kubectl("label", "node", "w1", "node-role.kubernetes.io/by-hand=", "node-restriction.kubernetes.io/rack=7")
	w.kubectl("taint", "node", "w2", "theirs:PreferNoSchedule")

	w.talward(0, "import", "live", "--talosconfig", w.path("talosconfig"), "--out", w.path("first")).
		says("warning[not-imported] w2", "taint theirs:PreferNoSchedule")
	w.has(w.importLive(), "storage", "gpu", "by-hand", "node-restriction.kubernetes.io/team: ml", "node-restriction.kubernetes.io/rack",
		"example.com/pool=a:NoSchedule", "nvidia.com/gpu:NoSchedule")

	// The imported file has them, and so gives them to a new machine, or takes them away.
	imported := []string{"-f", w.path("imported/cluster.yaml"), "--yes"}
	w.talward(0, append([]string{"apply"}, imported...)...).says("Nothing to do")
	w.has(w.node("w1").Annotations["talward.dev/owned"], "node-role.kubernetes.io/by-hand")
	w.talward(0, append([]string{"replace", "w3", "--same-machine"}, imported...)...)
	labels := w.node("w3").Labels
	_, hasRole := labels["node-role.kubernetes.io/gpu"]
	w.equal("the new w3", []any{hasRole, labels["node-restriction.kubernetes.io/team"], w.taints("w3")},
		[]any{true, "ml", []string{"example.com/pool=a:NoSchedule", "nvidia.com/gpu:NoSchedule"}})
}
