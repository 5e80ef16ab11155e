package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	talossecrets "github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/role"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/plan"
)

// wipedSince returns what resets have wiped, for each node where any has.
func (w *world) wipedSince(before lab.Ledger) map[string][]string {
	added := map[string][]string{}
	for name, record := range w.lab.Ledger().Machines {
		if wiped := record.Wiped[len(before.Machines[name].Wiped):]; len(wiped) > 0 {
			added[name] = slices.Sorted(slices.Values(wiped))
		}
	}
	return added
}

// repairs runs a repair that must wipe EPHEMERAL on that node and nothing else.
func (w *world) repairs(node string, args ...string) output {
	w.Helper()
	before := w.lab.Ledger()
	o := w.talward(0, append([]string{"repair", node, "--yes"}, args...)...)
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{node: {"EPHEMERAL"}})
	return o
}

func (w *world) etcdLeader() string {
	w.Helper()
	for line := range strings.Lines(w.talward(0, "status").stdout) {
		if strings.Contains(line, "leader") {
			return strings.Fields(line)[0]
		}
	}
	w.Fatal("etcd has no leader")
	return ""
}

func (w *world) create(manifest string) {
	w.Helper()
	// Without the marker, kubectl takes a flow mapping for JSON.
	testenv.WriteFiles(w, w.dir, map[string]string{"manifest.yaml": "---\n" + manifest})
	w.kubectl("apply", "-f", "manifest.yaml")
}

// writeReader saves a talosconfig with the role os:reader.
func (w *world) writeReader(name string) {
	w.Helper()
	client, err := talossecrets.NewAdminCertificateAndKey(time.Now(), w.bundle.Certs.OS, role.MakeSet(role.Reader), 24*time.Hour)
	w.must(err)
	w.must(talosconfig.NewConfig("lab", nil, w.bundle.Certs.OS.Crt, client).Save(w.path(name)))
}

func TestFullNodesAreRepairedAndADeadOneIsRemoved(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, workers: 1})
	w.create(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce],
  local: {path: /var/openebs/local/data}, claimRef: {namespace: default, name: postgres},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w1]}]}]}}}}`)
	w.kubectl("label", "node", "w1", "rack=a")
	w.kubectl("taint", "node", "w1", "dedicated=db:PreferNoSchedule")
	w.do("fill-disk", "w1")
	w.refused(finding.LocalData, "repair", "w1", "--yes").says("default/postgres", "--accept local-data")
	// Something deletes the Node while its machine is away.
	w.lab.Intercept(func(_, method string, call func() error) error {
		err := call()
		if method == "Reset" {
			_, _ = w.try("kubectl", "delete", "node", "w1")
		}
		return err
	})
	w.repairs("w1", "--accept", "local-data").says("warning[claims-emptied]", "default/postgres")
	w.lab.Intercept(nil)
	w.equal("w1's label, taint and disk pressure", w.kubectl("get", "node", "w1", "-o",
		`jsonpath={.metadata.labels.rack} {.spec.taints[?(@.key=="dedicated")].value} {.status.conditions[?(@.type=="DiskPressure")].status}`),
		"a db False")

	leader := w.etcdLeader()
	w.do("fill-disk", leader)
	w.repairs(leader).says("handing over etcd leadership", "a verified snapshot")
	snapshots, err := filepath.Glob(w.path(".talward/*/snapshots/*.db"))
	w.must(err)
	w.equal("the snapshots", len(snapshots), 1)
	w.do("break-etcd", "cp2")
	w.refused(finding.EtcdQuorum, "repair", "cp1", "--yes")
	w.repairs("cp2")
	w.isWhole()
	w.isTidy()

	w.do("power-off", "cp3")
	w.refused(finding.EtcdQuorum, "repair", "cp1", "--yes")
	before := w.lab.Ledger()
	w.talward(0, "remove", "cp3", "--yes").says("its disk is not wiped")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{})
	w.controlPlanes = 2
	w.isWhole()

	// It comes back with its stale data, and is no dead end.
	w.do("power-on", "cp3")
	w.eventually("cp3 to answer", func() bool { return w.run(t.Context(), "repair", "cp3", "--dry-run").code == 0 })
	w.repairs("cp3")
	w.controlPlanes = 3
	w.isWhole()
	w.isTidy()
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)

	w.do("power-off", "cp2")
	w.do("power-off", "cp3")
	w.refused(finding.EtcdQuorum, "remove", "cp3", "--yes")
	w.refused(finding.LastEtcdCopy, "repair", "cp1", "--yes")
}

func TestRepairWorksOnTheNodesThatNeedIt(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	w.refused(finding.LastEtcdCopy, "repair", "cp1", "--yes")
	w.refused(finding.LastEtcdCopy, "remove", "cp1", "--yes")
	w.talward(cli.ExitFailure, "repair", "cp1", "--yes", "--accept", "last-etcd-copy").says("cannot be accepted")

	w.writeReader("reader")
	w.refused(finding.NotAuthorized, "repair", "w1", "--yes", "--talosconfig", w.path("reader")).says("os:reader")
	w.kubectl("annotate", "node", "w1", "cluster.x-k8s.io/machine=md-0-abc", "cluster.x-k8s.io/cluster-namespace=tenant")
	w.refused(finding.OtherManager, "repair", "w1", "--yes").says("kubectl --namespace tenant delete machine md-0-abc")
	w.kubectl("annotate", "node", "w1", "cluster.x-k8s.io/machine-")

	w.top = `hooks: {beforeDisrupt: [sh, -c, 'echo $TALWARD_HOOK $TALWARD_OPERATION $TALWARD_NODE >>hooks; test -e go'],
  afterDisrupt: [sh, -c, 'echo $TALWARD_HOOK >>hooks']}
gates: {conditions: [{apiVersion: v1, kind: ConfigMap, namespace: default, name: window, expression: 'object.data.open == "yes"'}]}`
	w.write()
	w.kubectl("create", "configmap", "window", "--from-literal", "open=no")
	w.refused(finding.ConditionUnmet, "reboot", "w1", "--yes")
	w.kubectl("patch", "configmap", "window", "-p", `{"data":{"open":"yes"}}`)
	w.refused(finding.HookFailed, "repair", "w1", "--yes")
	w.equal("the cordoned nodes", w.cordoned(), "")
	testenv.WriteFiles(t, w.dir, map[string]string{"go": ""})

	w.kubectl("run", "stuck", "--image", "app", "--overrides", `{"spec":{"terminationGracePeriodSeconds":1}}`)
	w.kubectl("wait", "pod/stuck", "--for", "condition=Ready", "--timeout", "2m")
	w.do("stick-pods", "w1")
	w.repairs("w1", "--talosconfig", w.path("talosconfig"), "--accept", "unmanaged-pods")
	hooks, err := os.ReadFile(w.path("hooks"))
	w.must(err)
	w.equal("the hooks", string(hooks), "beforeDisrupt repair w1\nbeforeDisrupt repair w1\nafterDisrupt\n")

	// A new boot is no proof of a wipe, and apply keeps off a repair that is half done.
	w.do("kill-kubelet", "w1")
	w.do("fail-next-wipe", "w1")
	w.talward(cli.ExitFailure, "repair", "w1", "--yes").says("error[wipe-failed]")
	w.equal("what apply does with w1", w.plan(0).Node("w1").Action, plan.ActionSkip)
	w.repairs("w1")
	w.isTidy()

	w.do("stop-kubernetes", "cp1")
	w.refused(finding.KubernetesUnreachable, "repair", "w1", "--yes").says("--accept kubernetes-unreachable", "--accept local-data")
	w.repairs("w1", "--accept", "kubernetes-unreachable,local-data")
	w.do("start-kubernetes", "cp1")
	w.eventually("the cluster to be whole", func() bool { return w.run(t.Context(), "apply", "--yes").code == 0 })
	w.isTidy()
}

func TestRepairKeepsEtcdOnAPartitionOfItsOwn(t *testing.T) {
	var volumes []string
	for _, name := range []string{"EPHEMERAL", "ETCD", "CRI", "LOG"} {
		volumes = append(volumes, "{apiVersion: v1alpha1, kind: VolumeConfig, name: "+name+", "+
			"provisioning: {diskSelector: {match: system_disk}, maxSize: 20GiB}}")
	}
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, talos: "v1.14.0", top: "patches: [" + strings.Join(volumes, ", ") + "]"})
	w.kubectl("create", "configmap", "kept")
	before := w.lab.Ledger()
	w.talward(0, "repair", "cp1", "--yes").says("sole-control-plane")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"cp1": {"CRI", "EPHEMERAL", "LOG"}})
	w.kubectl("get", "configmap", "kept")
	w.isWhole()
	w.isTidy()
}
