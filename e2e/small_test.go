package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/cluster/backup"
	"github.com/talward/talward/internal/model/facts"
)

func TestASmallClusterWithRook(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1})
	w.talward(0, "apply", "cp1", "--yes")
	if o := w.talward(0, "reboot", "cp1", "--dry-run").says("the only node"); strings.Contains(o.String(), "drain") {
		t.Errorf("the plan for the only node drains it:\n%s", o)
	}

	var streamed struct{ facts.Backup }
	// The harness would take the snapshot for a leak.
	var stdout, stderr bytes.Buffer
	code := cli.Run(t.Context(), []string{"etcd", "snapshot", "-", "-o", "json", "-f", w.path("cluster.yaml")}, nil, &stdout, &stderr)
	w.equal("the exit code after "+stderr.String(), code, 0)
	w.must(json.Unmarshal(stderr.Bytes(), &streamed))
	w.must(os.WriteFile(w.path("piped"), stdout.Bytes(), 0o600))
	read, err := backup.Inspect(w.path("piped"))
	w.must(err)
	w.equal("the stream's path and digest", []string{streamed.Path, streamed.Digest}, []string{"-", read.Digest})
	w.talward(0, "etcd", "snapshot", w.path("backups/daily")+"/")
	saved, _ := filepath.Glob(w.path("backups/daily/etcd-lab-*.snapshot"))
	w.equal("the snapshots in a new folder", len(saved), 1)

	w.talward(0, "apply", "--yes")
	w.do("install-rook", "cp1")
	w.rookShows("cephblockpool/replicapool", "{.spec.replicated.size}", "2")
	// The only mon is wherever the scheduler has put it.
	other := "w1"
	if w.rook("get", "pods", "-l", "app=rook-ceph-mon", "-o", "jsonpath={.items[0].spec.nodeName}") == other {
		other = "cp1"
	}
	w.rook("scale", "deployment", "-l", "app=rook-ceph-osd,failure-domain="+other, "--replicas=0")
	w.rookShows(cephCluster, "{.status.ceph.details}", "OSD_DOWN")
	w.do("purge-osd", other)
	w.rookShows(cephCluster, "{.status.ceph.capacity.bytesTotal}", "1000000000000")
}

func TestAVirtualIPOutlivesItsHolder(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 3})
	vip := w.subnet + "10"
	w.replace("controlPlane: true",
		"controlPlane: true\n    patches: [{apiVersion: v1alpha1, kind: Layer2VIPConfig, name: "+vip+", link: eth0}]")
	w.talward(0, "apply", "--yes").says("(1 of 3)", "(3 of 3)")
	holder := func(among ...string) (holder string) {
		w.eventually("one node to hold the virtual IP", func() bool {
			var holders []string
			for _, node := range among {
				if strings.Contains(w.talosctl(node, "get", "addresses"), "eth0/"+vip+"/32") {
					holders = append(holders, node)
				}
			}
			holder = strings.Join(holders, " ")
			return len(holders) == 1
		})
		return holder
	}
	first := holder("cp1", "cp2", "cp3")
	if addresses := w.kubectl("get", "nodes", "-o", "jsonpath={..addresses[*].address}") + " "; strings.Contains(addresses, vip+" ") {
		t.Errorf("a kubelet has taken the virtual IP for its own: %s", addresses)
	}
	w.do("install-rook", first)

	w.talward(0, "reboot", first, "--yes")
	second := holder("cp1", "cp2", "cp3")
	if second == first {
		t.Errorf("%s has kept the virtual IP through a reboot", first)
	}

	w.do("power-off", second)
	w.do("purge-osd", second)
	holder(strings.Fields(strings.Replace("cp1 cp2 cp3", second, "", 1))...)
	w.kubectl("get", "nodes")
	w.equal("quorum lost", w.lab.Ledger().QuorumLost, 0)
}
