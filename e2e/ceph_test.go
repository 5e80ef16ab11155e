package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab/rook"
	"github.com/talward/talward/internal/lab/testenv"
)

func (w *world) rook(args ...string) string {
	w.Helper()
	return w.kubectl(append([]string{"--namespace", "rook-ceph"}, args...)...)
}

// rookShows waits until a field of Rook's objects has each of the texts.
func (w *world) rookShows(objects, field string, texts ...string) {
	w.Helper()
	var got string
	defer func() {
		if w.Failed() {
			w.Logf("%s of %s was last %q", field, objects, got)
		}
	}()
	w.eventually(fmt.Sprintf("%s to show %q", objects, texts), func() bool {
		got, _ = w.try("kubectl", "--namespace", "rook-ceph", "get", objects, "-o", "jsonpath="+field)
		for _, text := range texts {
			if !strings.Contains(got, text) {
				return false
			}
		}
		return true
	})
}

const cephCluster = "cephcluster/rook-ceph"

// purgeJob is Rook's Job that purges an OSD, without its credentials.
const purgeJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: rook-ceph-purge-osd}
spec:
  template:
    metadata: {labels: {app: rook-ceph-purge-osd}}
    spec:
      serviceAccountName: rook-ceph-purge-osd
      restartPolicy: Never
      containers:
        - {name: osd-removal, image: rook/ceph, args: [ceph, osd, remove, --force-osd-removal, "true", --osd-ids, "%s"]}
`

func TestTheLabsRookHasConsequences(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 3})
	// The stand-in writes with strict validation, so with these in place a wrong field stops it.
	t.Run("with Rook's own CRDs", func(t *testing.T) {
		if text, err := w.try("kubectl", "create", "-f", testenv.Shared(t, "reference/crds/rook")); err != nil {
			t.Fatal(text)
		}
	})
	w.do("install-rook", "w1")
	w.equal("Ceph's ledger", *w.lab.Ledger().Ceph, rook.Ledger{})
	w.equal("the budgets", w.rook("get", "pdb", "-o", "jsonpath={.items[*].metadata.name}"), "rook-ceph-mon-pdb rook-ceph-osd")

	w.kubectl("drain", "w1", "--ignore-daemonsets")
	w.rookShows("pdb", "{.items[*].metadata.name}", "rook-ceph-mon-pdb rook-ceph-osd-host-w2 rook-ceph-osd-host-w3")
	w.rookShows("configmap/rook-ceph-pdbstatemap", "{.data}", `"draining-failure-domain":"w1"`, `"set-no-out":"true"`)
	w.rookShows(cephCluster, "{.status.ceph}", "HEALTH_WARN", "MON_DOWN", "OSD_DOWN", "OSD_HOST_DOWN", "OSD_FLAGS", "PG_DEGRADED")
	text, err := w.try("kubectl", "drain", "w2", "--ignore-daemonsets", "--dry-run=server", "--timeout", "1s")
	if err == nil || !strings.Contains(text, "disruption budget") {
		t.Fatalf("a second drain was not held up by a budget:\n%s", text)
	}

	// An OSD whose disk is wiped stays down, and a listed blank disk becomes another.
	w.talosctl("w1", "wipe", "disk", "nvme1n1")
	w.kubectl("uncordon", "w1")
	w.rookShows("deployment/rook-ceph-osd-3", "{.metadata.labels.failure-domain} {.status.readyReplicas}", "w1 1")
	w.rookShows("pods", "{.items[?(@.metadata.labels.osd=='0')].status.initContainerStatuses}", "CrashLoopBackOff")
	testenv.WriteFiles(t, w.dir, map[string]string{"purge.yaml": fmt.Sprintf(purgeJob, "0,1")})
	w.rook("create", "-f", "purge.yaml")
	w.rookShows("job/rook-ceph-purge-osd", "{.status.succeeded}", "1")
	w.equal("the OSDs", w.rook("get", "deployments", "-l", "app=rook-ceph-osd", "-o", "jsonpath={.items[*].metadata.labels.osd}"), "1 2 3")
	w.rookShows(cephCluster, "{.status.ceph.health}", "HEALTH_OK")
	w.equal("Ceph's ledger", *w.lab.Ledger().Ceph, rook.Ledger{MostDown: 1})

	w.rook("patch", cephCluster, "--type", "merge", "-p", `{"spec": {"mon": {"count": 5}}}`)
	w.rookShows(cephCluster, "{.status.phase} {.status.state} {.status.message}",
		"Progressing Error failed to perform validation before cluster creation: "+
			"cannot start 5 mons on 4 node(s) when allowMultiplePerNode is false")

	w.program("talosctl", "reboot", "--wait=false", "--nodes", w.address("w2")+","+w.address("w3"))
	w.eventually("the ledger to show both nodes down", func() bool { return w.lab.Ledger().Ceph.MonQuorumLost > 0 })
	w.equal("Ceph's ledger", *w.lab.Ledger().Ceph, rook.Ledger{MostDown: 2, TakenEarly: 1, MonQuorumLost: 1})
	w.do("power-off", "w2")
	w.do("power-off", "w3")
	w.rookShows(cephCluster, "{.status.ceph}", "HEALTH_ERR", `"error"`)
}

const fluxCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kustomizations.kustomize.toolkit.fluxcd.io}
spec:
  group: kustomize.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: Kustomization, plural: kustomizations}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// installFlux adds a chain of Kustomizations behind the CephCluster, and one beside it.
func (w *world) installFlux() {
	w.Helper()
	var objects string
	for name, spec := range map[string]string{
		"storage":   "healthChecks: [{apiVersion: ceph.rook.io/v1, kind: CephCluster, name: rook-ceph, namespace: rook-ceph}]",
		"databases": "dependsOn: [{name: storage}]",
		"shop":      "dependsOn: [{name: databases}, {name: ingress}]",
		"ingress":   "",
	} {
		objects += fmt.Sprintf(
			"---\n{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s}, spec: {%s}}\n", name, spec)
	}
	testenv.WriteFiles(w, w.dir, map[string]string{"flux-crd.yaml": fluxCRD, "flux.yaml": objects})
	w.kubectl("create", "-f", "flux-crd.yaml")
	w.eventually("Flux's CRD", func() bool {
		_, err := w.try("kubectl", "apply", "-f", "flux.yaml")
		return err == nil
	})
}

// awaitSwap is a hook that holds talward up until the test has swapped the machine.
const awaitSwap = `hooks: {afterRemove: [sh, -c, 'echo "swap $TALWARD_NODE now"; ` +
	`until [ -e "swapped-$TALWARD_NODE" ]; do sleep 0.1; done']}`

const stall = "cannot start 3 mons on 2 node(s) when allowMultiplePerNode is false"

var printedStep = regexp.MustCompile(`(?m)^\s*(kubectl -n rook-ceph .*)$`)

// replaceCephNode swaps a node's machine. If advice is given, it waits for the steps
// with those words and carries them out.
func (w *world) replaceCephNode(node, swap, advice string) string {
	w.Helper()
	var printed syncBuffer
	var code int
	done := make(chan struct{})
	go func() {
		defer close(done)
		args := []string{"replace", node, "--yes", "--timeout", "3m", "-f", w.path("cluster.yaml")}
		code = cli.Run(w.Context(), args, strings.NewReader(""), &printed, &printed)
	}()
	defer func() {
		if w.Failed() {
			w.Logf("talward replace %s printed:\n%s", node, &printed)
		}
	}()
	w.Cleanup(func() { <-done })
	prints := func(text string) {
		w.Helper()
		w.eventually("talward to print "+text, func() bool {
			select {
			case <-done:
				w.Fatalf("talward exited with %d before it printed %q", code, text)
			default:
			}
			return strings.Contains(printed.String(), text)
		})
	}

	prints("swap " + node + " now")
	w.rookShows(cephCluster, "{.status.message}", stall)
	w.do(swap, node)
	w.must(os.WriteFile(w.path("swapped-"+node), nil, 0o600))
	if advice != "" {
		prints(advice)
		before, after, _ := strings.Cut(printed.String(), advice)
		after, _, _ = strings.Cut(after, "warning[")
		steps := before[strings.LastIndex(before, "warning["):] + after
		for _, command := range printedStep.FindAllStringSubmatch(steps, -1) {
			// The lab's pods take no exec.
			if strings.Contains(command[1], "-- ceph osd purge ") {
				w.do("purge-osd", node)
			} else {
				w.program("sh", "-c", command[1])
			}
		}
	}
	<-done
	w.equal("the exit code", code, 0)
	return printed.String()
}

func TestEveryCephNodeIsReplacedInTurn(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, top: awaitSwap})
	w.do("install-rook", "cp1")
	w.installFlux()
	osds := func() []string {
		return strings.Fields(w.rook("get", "deployments", "-l", "app=rook-ceph-osd", "-o",
			`jsonpath={..initContainers[0].env[?(@.name=="ROOK_OSD_UUID")].value}`))
	}
	first := osds()

	w.refused(finding.CephDisk, "replace", "cp1", "--wipe-disk", "cp1-data", "--yes").says("osd.0")
	forecast := w.talward(0, "replace", "cp1", "--dry-run").
		says(stall, "Do not lower mon.count", "default/storage", "default/databases", "default/shop")
	w.equal("whether ingress is said to stall", strings.Contains(forecast.String(), "default/ingress"), false)

	printed := w.replaceCephNode("cp1", "swap-board", "")
	w.equal("whether an OSD whose disk moved over was to be purged in\n"+printed, strings.Contains(printed, "osd purge"), false)
	w.replaceCephNode("cp2", "swap-machine", "add the new disk by its id")
	// A VM's next disk often has the id of the last, and then Rook takes it unasked.
	w.rook("patch", cephCluster, "--type", "json", "-p",
		`[{"op": "replace", "path": "/spec/storage/nodes/1/devices/0/name", "value": "/dev/disk/by-id/nvme-Lab_Disk_cp3-data"}]`)
	w.replaceCephNode("cp3", "swap-machine", "list it with those that have OSDs")
	last := osds()
	w.equal("the number of OSDs", len(last), 3)
	w.equal("the OSDs that are left of the first",
		slices.DeleteFunc(last, func(id string) bool { return !slices.Contains(first, id) }), first[:1])
	w.equal("the mons", w.rook("get", "deployments", "-l", "app=rook-ceph-mon", "-o", "jsonpath={.items[*].metadata.labels.mon}"), "d e f")

	before := w.lab.Ledger()
	w.talward(0, "reboot", "cp1", "cp2", "--yes")
	w.equal("the reboots", w.since(before, boots), map[string]int{"cp1": 1, "cp2": 1})
	w.isWhole()
	w.isTidy()

	// With etcd's objection accepted, only Ceph's is left.
	w.do("power-off", "cp3")
	w.rookShows("configmap/rook-ceph-mon-endpoints", "{.data.outOfQuorum}", "f")
	w.refused(finding.CephMonQuorum, "reboot", "cp1", "--yes", "--accept", string(finding.EtcdQuorum))

	ledger := w.lab.Ledger()
	w.equal("Ceph's ledger", *ledger.Ceph, rook.Ledger{MostDown: 1})
	w.equal("the losses of etcd's quorum", ledger.QuorumLost, 0)
	for node, record := range ledger.Machines {
		w.equal("what was wiped on "+node, strings.Contains(strings.Join(record.Wiped, " "), "-data") || len(record.Destroyed) > 0, false)
	}
}
