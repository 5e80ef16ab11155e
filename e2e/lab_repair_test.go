package e2e

import (
	"crypto/sha256"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
)

// resetNode returns once the machine has settled in its next boot.
func (w *world) resetNode(node string, args ...string) {
	w.Helper()
	before := w.lab.Ledger()
	w.talosctl(node, append([]string{"--endpoints", w.address(node), "reset", "--wait=false", "--reboot"}, args...)...)
	w.eventually("the reboot", func() bool { return w.since(before, boots)[node] == 1 })
	w.do("power-on", node)
}

func (w *world) volumeField(node, id, field string) string {
	w.Helper()
	return strings.TrimSpace(w.talosctl(node, "get", "volumestatus", id, "-o", "jsonpath={.spec."+field+"}"))
}

// memberIDs returns etcd's members by hostname, as a node lists them.
func (w *world) memberIDs(asked string) map[string]string {
	w.Helper()
	ids := map[string]string{}
	var text string
	w.eventually("a leader", func() bool {
		var err error
		text, err = w.try("talosctl", "-n", w.address(asked), "-e", w.address(asked), "etcd", "members")
		return err == nil
	})
	for _, row := range regexp.MustCompile(`([0-9a-f]{16}) +(cp\d) +https://([\d.]+):2380`).FindAllStringSubmatch(text, -1) {
		w.equal("the peer address of "+row[2], row[3], w.address(row[2]))
		ids[row[2]] = row[1]
	}
	return ids
}

func TestTheLabsEtcdLosesAndRegainsMembers(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3})
	const ephemeral = "--system-labels-to-wipe=EPHEMERAL"
	first := w.memberIDs("cp1")

	w.talosctl("cp2", "etcd", "snapshot", "db")
	snapshot, err := os.ReadFile(w.path("db"))
	w.must(err)
	data, trailer := snapshot[:len(snapshot)-sha256.Size], snapshot[len(snapshot)-sha256.Size:]
	w.equal("the snapshot's checksum", [sha256.Size]byte(trailer), sha256.Sum256(data))

	w.do("fill-etcd", "cp2")
	w.has(w.talosctl("cp1", "etcd", "alarm", "list"), first["cp2"], "NOSPACE")
	refusal, _ := w.try("kubectl", "create", "namespace", "more")
	w.has(refusal, "database space exceeded")
	w.talosctl("cp1", "etcd", "defrag")
	w.talosctl("cp1", "etcd", "alarm", "disarm")
	w.equal("the alarms", w.talosctl("cp1", "etcd", "alarm", "list"), "")

	// A broken member stays listed and cannot leave. Removed or not, only a wipe brings it back.
	w.do("break-etcd", "cp3")
	w.equal("the members", w.memberIDs("cp1"), first)
	w.has(w.talosctl("cp3", "service", "etcd"), "Waiting", "going to restart forever")
	w.has(w.talosctl("cp3", "logs", "etcd"), "crc mismatch")
	w.talosctlFails("cp3", "failed to leave cluster", "etcd", "leave")
	w.talosctl("cp1", "etcd", "remove-member", first["cp3"])
	w.talosctlFails("cp1", "NotFound", "etcd", "remove-member", first["cp3"])

	// Down to one member and back, with a member that is removed while it runs.
	w.eventually("etcd to allow the removal", func() bool {
		_, err := w.try("talosctl", "-n", w.address("cp1"), "etcd", "remove-member", first["cp2"])
		return err == nil
	})
	w.do("power-off", "cp2")
	w.do("power-on", "cp2")
	w.has(w.talosctl("cp2", "logs", "etcd"), "permanently removed")
	w.resetNode("cp2", "--graceful=false", ephemeral)
	w.resetNode("cp3", "--graceful=false", ephemeral)

	w.do("fill-disk", "cp1")
	w.has(w.talosctl("cp1", "usage", "--depth", "2", "--threshold", "100000000000", "/var/lib"), "containerd")
	partition := w.volumeField("cp1", "EPHEMERAL", "partitionUUID")
	w.resetNode("cp1", ephemeral)
	w.equal("EPHEMERAL is the same partition", w.volumeField("cp1", "EPHEMERAL", "partitionUUID") == partition, false)
	for node, id := range w.memberIDs("cp1") {
		w.equal(node+" has its old id", id == first[node], false)
		w.equal("what was wiped on "+node, w.lab.Ledger().Machines[node].Wiped, []string{"EPHEMERAL"})
	}
	w.isWhole()
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
}

const labWorkload = `---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: db},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /var/local/db},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w1]}]}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: early}, spec: {nodeName: w1, containers: [{name: app, image: app}]}}
`

func TestTheLabsFaultsLastAsLongAsWhatHoldsThem(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1, talos: "v1.14.0"})
	testenv.WriteFiles(w, w.dir, map[string]string{"workload.yaml": labWorkload})
	w.patch("{apiVersion: v1alpha1, kind: VolumeConfig, name: ETCD, provisioning: {maxSize: 4GiB}}")
	w.talward(0, "apply", "--yes")
	const ephemeral = "--system-labels-to-wipe=EPHEMERAL"
	conditions := func() string {
		return w.kubectl("get", "node", "w1", "-o", `jsonpath={.status.conditions[?(@.status=="True")].type}`)
	}
	phase := func(pod, want string) {
		w.eventually(pod+" to be "+want, func() bool { return w.kubectl("get", "pod", pod, "-o", "jsonpath={.status.phase}") == want })
	}

	w.equal("the types", []string{w.volumeField("cp1", "ETCD", "type"), w.volumeField("cp1", "CRI", "type")},
		[]string{"partition", "directory"})
	w.has(w.talosctl("cp1", "mounts"), "/var/lib/etcd")
	for reason, args := range map[string][]string{
		`resides on volume "EPHEMERAL"`: {"--system-labels-to-wipe=CRI"},
		"failed to get volume status":   {"--system-labels-to-wipe=EFI"},
		"is the system disk":            {"--user-disks-to-wipe=/dev/nvme0n1"},
		"wasn't found":                  {"--user-disks-to-wipe=/dev/sdz"},
		"wipe mode USER_DISKS":          {"--wipe-mode=user-disks", ephemeral},
	} {
		w.talosctlFails("w1", reason, append([]string{"reset", "--wait=false"}, args...)...)
	}

	w.kubectl("wait", "--for=create", "serviceaccount/default")
	w.kubectl("apply", "-f", "workload.yaml")
	phase("early", "Running")
	for _, action := range []string{"stick-pods", "fill-disk", "exhaust-memory", "exhaust-pids", "skew-clock"} {
		w.do(action, "w1")
	}
	w.kubectl("delete", "pod", "early", "--wait=false")
	w.kubectl("run", "late", "--image=app", `--overrides={"spec":{"nodeName":"w1"}}`)
	phase("late", "Failed")
	phase("early", "Running")
	w.equal("the conditions", conditions(), "Ready DiskPressure MemoryPressure PIDPressure")
	w.has(w.talosctl("w1", "usage", "--threshold", "100000000000", "--depth", "3", "/var"), "local/db")
	w.equal("/var is full", regexp.MustCompile(`100.00% +/var\n`).MatchString(w.talosctl("w1", "mounts")), true)
	w.equal("the MiB available", slices.Contains(strings.Fields(w.talosctl("w1", "memory")), "60"), true)
	w.has(w.talosctl("w1", "time"), "time.cloudflare.com")
	w.has(w.talosctl("w1", "get", "machinestatus", "-o", "yaml"), "time is not synced")
	w.has(w.talosctl("w1", "logs", "kubelet"), "ephemeral-storage", "KillContainer")

	w.do("kill-kubelet", "w1")
	w.do("fail-next-wipe", "w1")
	reset := func() {
		before := w.lab.Ledger()
		w.talosctl("w1", "reset", "--wait=false", "--reboot", "--graceful=false", ephemeral)
		w.eventually("the reboot", func() bool { return w.since(before, boots)["w1"] == 1 })
		w.do("power-on", "w1")
	}
	reset()
	w.equal("what was wiped", w.lab.Ledger().Machines["w1"].Wiped, []string{})
	w.has(w.talosctl("w1", "logs", "kubelet"), "checkpoint is corrupted")

	// The wipe takes the certificate too, so a token that the cluster does not know keeps the node out.
	w.talward(0, "render", "--out", w.path("rendered"))
	config, err := os.ReadFile(w.path("rendered/w1.yaml"))
	w.must(err)
	token := func(value string) {
		testenv.WriteFiles(w, w.dir, map[string]string{"w1.yaml": strings.ReplaceAll(string(config), w.bundle.Secrets.BootstrapToken, value)})
		w.talosctl("w1", "apply-config", "--file", "w1.yaml")
	}
	token("abcdef.0123456789abcdef")
	reset()
	w.has(w.talosctl("w1", "logs", "kubelet"), "cannot create certificate signing request: Unauthorized")
	token(w.bundle.Secrets.BootstrapToken)
	w.eventually("the node to join", func() bool { return conditions() == "Ready" })

	w.do("stop-kubernetes", "cp1")
	_, err = w.try("kubectl", "get", "nodes", "--request-timeout=1s")
	w.equal("Kubernetes answers", err == nil, false)
	member := w.memberIDs("cp1")
	w.resetNode("cp1", "--graceful=false", ephemeral)
	w.do("start-kubernetes", "cp1")
	w.equal("the member on a partition of its own", w.memberIDs("cp1"), member)
	w.has(w.kubectl("get", "pv"), "db")
}
