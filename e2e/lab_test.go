package e2e

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

// These tests hold the lab to Talos's behaviour, with the real talosctl and without talward.

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (w *world) talosctlFails(node, reason string, args ...string) {
	w.Helper()
	text, err := w.try("talosctl", append([]string{"--nodes", w.address(node)}, args...)...)
	if err == nil {
		w.Fatalf("talosctl %v worked:\n%s", args, text)
	}
	w.has(text, reason)
}

// byHand sets the cluster up as Talos's own guide does. Each node gets the patch
// that its name is put into.
func (w *world) byHand(patch func(node string) string, nodes ...string) {
	w.Helper()
	w.program("talosctl", "gen", "config", "lab", "https://"+w.subnet+"10:6443", "--with-secrets", "secrets.yaml",
		"--kubernetes-version", "1.34.3", "--install-disk", "/dev/nvme0n1", "--output", "by-hand")
	for _, node := range nodes {
		role := "controlplane"
		if strings.HasPrefix(node, "w") {
			role = "worker"
		}
		testenv.WriteFiles(w, w.dir, map[string]string{"by-hand/patch.yaml": patch(node)})
		w.talosctl(node, "apply-config", "--insecure", "--file", "by-hand/"+role+".yaml", "--config-patch", "@by-hand/patch.yaml")
	}
	w.bootstrapByHand(len(nodes))
}

func (w *world) bootstrapByHand(nodes int) {
	w.Helper()
	w.eventually("the bootstrap", func() bool {
		_, err := w.try("talosctl", "-n", w.address("cp1"), "-e", w.address("cp1"), "bootstrap")
		return err == nil
	})
	w.eventually("the nodes to be Ready", func() bool {
		text, _ := w.try("kubectl", "get", "nodes", "--request-timeout", "2s")
		return strings.Count(text, " Ready ") == nodes
	})
}

func named(node string) string {
	return "apiVersion: v1alpha1\nkind: HostnameConfig\nauto: \"off\"\nhostname: " + node + "\n"
}

func (w *world) activeConfig(node string) string {
	return w.talosctl(node, "get", "mc", "v1alpha1", "-o", "yaml")
}

func TestTalosctlWorksAgainstTheLab(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 2})
	w.has(w.talosctl("w1", "get", "disks", "--insecure"), "w1-system", "w1-data", "128 GB", "1.0 TB")
	w.has(w.talosctl("w1", "get", "links", "--insecure"), "eth0")
	w.has(w.talosctl("w1", "get", "machinestatus", "--insecure"), "maintenance")
	w.talosctlFails("w1", "not implemented in maintenance mode", "version", "--insecure")
	w.talosctlFails("w1", "not authorized", "get", "machineconfig", "--insecure")
	w.byHand(named, "cp1", "w1")

	w.talosctlFails("cp1", "etcd data directory is not empty", "bootstrap")
	w.has(w.talosctl("cp1", "etcd", "members"), "cp1", w.address("cp1")+":2380")
	w.talosctlFails("w1", "only available on control plane nodes", "etcd", "members")
	w.talosctlFails("cp1", "no request forwarding", "--endpoints", w.address("w1"), "read", "/etc/hostname")
	w.talosctlFails("w2", "connection refused", "get", "machinestatus")
	w.has(w.talosctl("w1", "read", "/sys/devices/system/node/online"), "0-1")
	w.talosctl("cp1", "kubeconfig", "fetched")
	w.has(w.kubectl("--kubeconfig", "fetched", "get", "nodes"), "w1")
	w.has(w.kubectl("get", "csr"), "system:bootstrap:", "Approved,Issued")

	before := w.lab.Ledger()
	w.talosctl("w1", "service", "kubelet", "restart")
	w.talosctlFails("cp1", "doesn't support restart", "service", "etcd", "restart")
	w.equal("the kubelet restarts", w.since(before, kubeletRestarts), map[string]int{"w1": 1})

	const env = `{"machine":{"env":{"BY":"hand"}}}`
	w.talosctlFails("w1", "can't be applied in immediate mode", "patch", "mc", "--mode", "no-reboot", "-p", env)
	w.has(w.talosctl("w1", "patch", "mc", "--dry-run", "-p", env), "with a reboot (skipped in dry-run)")
	w.equal("the applies", w.since(before, applies), map[string]int{})
	w.talosctl("w1", "patch", "mc", "--mode", "staged", "-p", env)
	w.equal("the staged config is active", strings.Contains(w.activeConfig("w1"), "BY: hand"), false)
	w.talosctl("w1", "reboot", "--wait")
	w.has(w.activeConfig("w1"), "BY: hand")
	w.talosctlFails("w1", "doesn't exist", "get", "mc", "persistent")

	// AUTO reboots when it must, and REBOOT always.
	for i, args := range [][]string{
		{"--mode", "auto", "-p", `{"machine":{"env":{"BY":"auto"}}}`},
		{"--mode", "reboot", "-p", `{"debug":true}`},
	} {
		w.has(w.talosctl("w1", append([]string{"patch", "mc"}, args...)...), "with a reboot")
		w.eventually("the reboot", func() bool { return w.since(before, boots)["w1"] == 2+i })
		w.do("power-on", "w1")
	}

	w.talosctl("w1", "reset", "--wait", "--reboot", "--system-labels-to-wipe", "EPHEMERAL")
	w.do("power-on", "w1")
	// A bare reset takes the whole disk, and leaves the machine off.
	w.talosctl("w1", "reset", "--wait")
	w.eventually("the wipe", func() bool { return len(w.lab.Ledger().Machines["w1"].Wiped) == 2 })
	w.equal("what was wiped", w.lab.Ledger().Machines["w1"].Wiped, []string{"EPHEMERAL", "w1-system"})

	// The only member cannot leave etcd, so this answers OK and reboots unwiped.
	w.talosctl("cp1", "reset", "--wait=false", "--reboot", "--system-labels-to-wipe", "EPHEMERAL")
	w.eventually("the reboot", func() bool { return w.since(before, boots)["cp1"] == 1 })
	w.equal("what was wiped", w.lab.Ledger().Machines["cp1"].Wiped, []string{})
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 1)
}

func TestTheLabHasTalossTraps(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	sysctl := func(name string) string { return `{"machine":{"sysctls":{"` + name + `":"1"}}}` }
	active := func(text string) bool { return strings.Contains(w.activeConfig("w1"), text) }

	// A dry run disarms a try, and a second try rolls back to the first.
	w.talosctl("w1", "patch", "mc", "--mode", "try", "--timeout", "3s", "-p", sysctl("disarmed"))
	w.talosctl("w1", "patch", "mc", "--dry-run", "-p", sysctl("unused"))
	w.talosctl("cp1", "patch", "mc", "--mode", "try", "--timeout", "4s", "-p", sysctl("clock"))
	w.eventually("a later try to end", func() bool { return !strings.Contains(w.activeConfig("cp1"), "clock:") })
	w.talosctl("w1", "patch", "mc", "--mode", "try", "--timeout", "1s", "-p", sysctl("second"))
	w.eventually("the second try to end", func() bool { return !active("second:") })
	w.equal("the disarmed try is active", active("disarmed:"), true)
	w.talosctl("w1", "reboot", "--wait")
	w.equal("the disarmed try outlives a reboot", active("disarmed:"), false)

	// A reader may look, but not at secrets or files.
	w.program("talosctl", "gen", "key", "--name", "reader")
	w.program("talosctl", "gen", "csr", "--key", "reader.key", "--ip", "127.0.0.1", "--roles", "os:reader")
	w.asReader()
	w.has(w.talosctl("w1", "--context", "reader", "get", "disks"), "w1-system")
	for _, args := range [][]string{{"get", "mc"}, {"read", "/etc/hostname"}, {"reboot", "--wait=false"}} {
		w.talosctlFails("w1", "not authorized", append([]string{"--context", "reader"}, args...)...)
	}

	// Fragmented memory gives fewer pages than asked for, and the status does not say so.
	const pages = "devices.system.node.node0.hugepages.hugepages-2048kB.nr_hugepages"
	w.do("fragment-memory", "w1")
	w.talosctl("w1", "patch", "mc", "-p", `{"machine":{"sysfs":{"`+pages+`":"1536"}}}`)
	w.eventually("the pages", func() bool { return w.talosctl("w1", "read", "/sys/"+strings.ReplaceAll(pages, ".", "/")) == "1024\n" })
	w.has(w.talosctl("w1", "get", "kernelparamstatus"), "1536")

	w.do("fill-disk", "w1")
	w.has(w.kubectl("get", "node", "w1", "-o", `jsonpath={.status.conditions[?(@.type=="DiskPressure")].status}`), "True")
	w.has(w.configz("w1"), `"maxPods":110`)

	// A worker's kubelet has a node's rights, so one label that it may not set blocks all.
	w.talosctl("w1", "patch", "mc", "-p", `{"machine":{"nodeLabels":{"plain":"a","node-role.kubernetes.io/db":""}}}`)
	w.talosctl("cp1", "patch", "mc", "-p", `{"machine":{"nodeLabels":{"plain":"a","node-role.kubernetes.io/db":""}}}`)
	w.talosctl("w1", "reboot", "--wait")
	w.eventually("the labels", func() bool { return w.kubectl("get", "nodes", "-l", "plain=a", "-o", "name") == "node/cp1\n" })
}

// asReader adds a talosconfig context with the request in reader.csr signed.
func (w *world) asReader() {
	w.Helper()
	testenv.WriteFiles(w, w.dir, map[string]string{"ca.crt": string(w.bundle.Certs.OS.Crt), "ca.key": string(w.bundle.Certs.OS.Key)})
	w.program("talosctl", "gen", "crt", "--ca", "ca", "--csr", "reader.csr", "--name", "reader")
	w.program("talosctl", "config", "add", "reader", "--ca", "ca.crt", "--crt", "reader.crt", "--key", "reader.key")
	w.program("talosctl", "--context", "reader", "config", "endpoint", w.address("cp1"))
}

func (w *world) configz(node string) string {
	w.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", w.path("kubeconfig"))
	w.must(err)
	certificate, err := tls.X509KeyPair(config.CertData, config.KeyData)
	w.must(err)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{
		Certificates: []tls.Certificate{certificate}, InsecureSkipVerify: true, //nolint:gosec // A kubelet signs its own certificate.
	}}}
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "https://"+w.address(node)+":10250/configz", nil)
	w.must(err)
	response, err := client.Do(request)
	w.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	w.must(err)
	return string(body)
}

func TestTheLabLetsACarelessClientDoHarm(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 2})
	w.do("shuffle-disks", "cp2")
	w.byHand(named, "cp1", "cp2")
	w.equal("the disk that /dev/nvme0n1 meant", w.lab.Ledger().Machines["cp2"].InstalledOn, "cp2-data")
	w.do("power-on", "cp2")

	w.do("reset-by-hand", "cp1")
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 1)
	w.talosctl("cp1", "apply-config", "--insecure", "--file", "by-hand/controlplane.yaml")
	w.do("power-on", "cp1")
	w.talosctl("cp1", "--endpoints", w.address("cp1"), "bootstrap")
	w.eventually("a second cluster", func() bool { return w.lab.Ledger().Bootstraps == 2 })
}

func TestTheLabIsReachedFromAnotherProcess(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1})
	remote := lab.Remote{Dir: w.path("lab")}
	if _, err := remote.Ledger(t.Context()); err == nil {
		t.Fatal("a lab that is not served gave a ledger")
	}
	ctx, stop := context.WithCancel(t.Context())
	ready, ended := make(chan struct{}), make(chan error)
	go func() { ended <- w.lab.Serve(ctx, func() { close(ready) }) }()
	<-ready
	w.must(remote.Do(ctx, "swap-machine", "cp1"))
	if err := remote.Do(ctx, "explode", "cp1"); err == nil || !strings.Contains(err.Error(), "power-off") {
		t.Fatalf("an unknown action gave %v", err)
	}
	stop()
	w.must(<-ended)
	ledger, err := remote.Ledger(t.Context())
	w.must(err)
	w.equal("the boots", ledger.Machines["cp1"].Boots, 2)
}
