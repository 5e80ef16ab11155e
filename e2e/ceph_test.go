package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/rook"
	"github.com/talward/talward/internal/testenv"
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

	w.kubectl("drain", "w1")
	w.rookShows("pdb", "{.items[*].metadata.name}", "rook-ceph-mon-pdb rook-ceph-osd-host-w2 rook-ceph-osd-host-w3")
	w.rookShows("configmap/rook-ceph-pdbstatemap", "{.data}", `"draining-failure-domain":"w1"`, `"set-no-out":"true"`)
	w.rookShows(cephCluster, "{.status.ceph}", "HEALTH_WARN", "MON_DOWN", "OSD_DOWN", "OSD_HOST_DOWN", "OSD_FLAGS", "PG_DEGRADED")
	if text, err := w.try("kubectl", "drain", "w2", "--dry-run=server", "--timeout", "1s"); err == nil || !strings.Contains(text, "disruption budget") {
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
		"Progressing Error failed to perform validation before cluster creation: cannot start 5 mons on 4 node(s) when allowMultiplePerNode is false")

	w.program("talosctl", "reboot", "--wait=false", "--nodes", w.address("w2")+","+w.address("w3"))
	w.eventually("the ledger to show both nodes down", func() bool { return w.lab.Ledger().Ceph.MonQuorumLost > 0 })
	w.equal("Ceph's ledger", *w.lab.Ledger().Ceph, rook.Ledger{MostDown: 2, TakenEarly: 1, MonQuorumLost: 1})
	w.do("power-off", "w2")
	w.do("power-off", "w3")
	w.rookShows(cephCluster, "{.status.ceph}", "HEALTH_ERR", `"error"`)
}
