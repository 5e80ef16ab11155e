package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"

	"github.com/talward/talward/internal/lab"
)

// labRuns returns once the machine has settled after so many more boots, and checks its Talos.
func (w *world) labRuns(node, talos string, reboots int, act func()) {
	w.Helper()
	before := w.lab.Ledger()
	act()
	w.eventually("the reboot", func() bool { return w.since(before, boots)[node] == reboots })
	w.do("power-on", node)
	w.has(w.talosctl(node, "get", "version"), talos)
	w.equal("the ledger's Talos", w.lab.Ledger().Machines[node].Talos, talos)
}

// lifecycleUpgrade returns the installer's output and exit code. talosctl 1.12 lacks these calls.
func (w *world) lifecycleUpgrade(node, image string, pullInto common.ContainerDriver) (string, error) {
	w.Helper()
	c, err := client.New(w.Context(), client.WithConfigFromFile(w.path("talosconfig")), client.WithEndpoints(w.address(node)))
	w.must(err)
	defer c.Close()
	pull, err := c.ImageClient.Pull(w.Context(), &machineapi.ImageServicePullRequest{
		Containerd: &common.ContainerdInstance{Driver: pullInto, Namespace: common.ContainerdNamespace_NS_SYSTEM}, ImageRef: image,
	})
	w.must(err)
	for image = ""; image == ""; {
		reply, err := pull.Recv()
		if err != nil {
			return "", err
		}
		image = reply.GetName()
	}
	stream, err := c.LifecycleClient.Upgrade(w.Context(), &machineapi.LifecycleServiceUpgradeRequest{
		Containerd: &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: common.ContainerdNamespace_NS_SYSTEM},
		Source:     &machineapi.InstallArtifactsSource{ImageName: image},
	})
	w.must(err)
	for text := ""; ; {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return text, nil
		} else if err != nil {
			return text, err
		}
		if text += reply.GetProgress().GetMessage(); reply.GetProgress().GetMessage() == "" {
			text += fmt.Sprint("exit ", reply.GetProgress().GetExitCode())
		}
	}
}

func TestTheLabUpgradesTalosAndKubernetes(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 2, workers: 1})
	const (
		// The public factory's id for this schematic.
		id        = "613e1592b2da41ae5e265e8789429f22e121aab91cb4deb6bc3c0b6262961245"
		schematic = "customization: {systemExtensions: {officialExtensions: [siderolabs/iscsi-tools, siderolabs/util-linux-tools]}}"
	)
	installer := func(id, tag string) string { return "factory.talos.dev/metal-installer/" + id + ":" + tag }
	register := func(text string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, w.lab.FactoryURL()+"/schematics", strings.NewReader(text))
		w.must(err)
		response, err := http.DefaultClient.Do(request)
		w.must(err)
		defer response.Body.Close()
		w.equal("the factory's status", response.StatusCode, http.StatusCreated)
		var reply struct{ ID string }
		w.must(json.NewDecoder(response.Body).Decode(&reply))
		return reply.ID
	}
	lifecycle := func(image string, pullInto common.ContainerDriver, want string) {
		t.Helper()
		text, err := w.lifecycleUpgrade("w1", image, pullInto)
		w.has(fmt.Sprint(text, " ", err), want)
	}
	reboot := func() { w.talosctl("w1", "reboot", "--wait=false") }

	w.talosctlFails("w1", "error validating installer image", "upgrade", "--wait=false", "--image", installer(id, "v1.13.9"))
	w.equal("the schematic's id", register(schematic), id)
	w.talosctlFails("w1", "not found", "image", "pull", "registry.k8s.io/kube-proxy:v1.35.99")
	w.talosctlFails("cp2", "etcd member count(2)", "upgrade", "--wait=false", "--image", installer(id, "v1.13.9"))
	lifecycle(installer(id, "v1.13.9"), common.ContainerDriver_CRI, "Unimplemented")

	w.do("fail-next-installer", "w1")
	w.labRuns("w1", "v1.12.6", 1, func() { w.talosctlFails("w1", "exit code 1", "upgrade", "--image", installer(id, "v1.13.9")) })
	w.labRuns("w1", "v1.13.9", 1, func() { w.talosctl("w1", "upgrade", "--image", installer(id, "v1.13.9")) })
	w.has(w.talosctl("w1", "get", "extensions", "-o", "yaml"), "name: iscsi-tools", "version: "+id, "- siderolabs/util-linux-tools")
	w.has(w.talosctl("w1", "get", "securitystate", "-o", "yaml"), "bootedWithUKI: true")
	w.eventually("the end of Talos's cordon", func() bool { return w.cordoned() == "" })

	next := installer(register("customization: {extraKernelArgs: [isolcpus=2-3]}"), "v1.14.0")
	lifecycle(next, common.ContainerDriver_CONTAINERD, "not found in containerd store")
	w.do("fail-next-installer", "w1")
	lifecycle(next, common.ContainerDriver_CRI, "input/output error\nexit 1 <nil>")
	lifecycle(next, common.ContainerDriver_CRI, "exit 0 <nil>")
	w.do("fail-next-boot", "w1")
	w.labRuns("w1", "v1.13.9", 2, reboot)
	// The second install takes the place of the Talos that runs, so the fallback is the first.
	lifecycle(next, common.ContainerDriver_CRI, "exit 0 <nil>")
	lifecycle(installer(id, "v1.14.1"), common.ContainerDriver_CRI, "exit 0 <nil>")
	w.do("fail-next-boot", "w1")
	w.labRuns("w1", "v1.14.0", 2, reboot)
	w.has(w.talosctl("w1", "get", "cmdline"), "isolcpus=2-3")
	lifecycle(installer(id, "v1.12.6"), common.ContainerDriver_CRI, "too new to downgrade to Talos 1.12.6\nexit 1")
	record := w.lab.Ledger().Machines["w1"]
	w.equal("the upgrades and fallbacks", [2]int{record.Upgrades, record.Fallbacks}, [2]int{7, 2})

	// A kubelet ahead of the API servers breaks the rules, and a new image leaves kube-proxy's DaemonSet as it is.
	patch := func(node, text string) { w.talosctl(node, "patch", "machineconfig", "--patch", text) }
	patch("cp1", `{"cluster": {"apiServer": {"image": "registry.k8s.io/kube-apiserver:v1.35.2"},
		"proxy": {"image": "registry.k8s.io/kube-proxy:v1.35.2"},
		"inlineManifests": [{"name": "more", "contents": "apiVersion: v1\nkind: Namespace\nmetadata: {name: inline}"}]}}`)
	w.eventually("the API server's image", func() bool {
		return strings.Contains(w.talosctl("cp1", "get", "staticpodstatus", "-o", "yaml"), "kube-apiserver:v1.35.2")
	})
	patch("w1", `{"machine": {"kubelet": {"image": "ghcr.io/siderolabs/kubelet:v1.35.2"}}}`)
	w.eventually("the kubelet's version", func() bool { return strings.Contains(w.kubectl("get", "node", "w1"), "v1.35.2") })
	w.equal("the ledger of Kubernetes", w.lab.Ledger().Kubernetes, lab.KubernetesLedger{
		Changes: []lab.VersionChange{
			{Node: "cp1", Component: "kube-apiserver", From: "v1.34.3", To: "v1.35.2"},
			{Node: "w1", Component: "kubelet", From: "v1.34.3", To: "v1.35.2"},
		},
		SkewBroken: 1, Violations: []string{"w1: kubelet v1.35.2 ran with API servers from v1.34 to v1.35"},
	})
	w.has(w.talosctl("cp1", "get", "manifests", "-o", "yaml"), "kube-proxy:v1.35.2", "id: 11-core-dns", "id: 99-more")
	w.eventually("the inline manifest", func() bool { return strings.Contains(w.kubectl("get", "namespaces"), "inline") })
	w.has(w.kubectl("-n", "kube-system", "get", "daemonset", "kube-proxy", "-o", "wide"), "kube-proxy:v1.34.3")

	w.labRuns("cp2", "v1.13.9", 2, func() {
		w.talosctl("cp2", "upgrade", "--wait=false", "--force", "--stage", "--image", installer(id, "v1.13.9"))
	})
	w.eventually("the inventory", func() bool {
		text, _ := w.try("kubectl", "-n", "kube-system", "get", "configmap", "talos-bootstrap-manifests-inventory", "-o", "yaml")
		return strings.Contains(text, "kube-system_kube-proxy_apps_DaemonSet")
	})
}
