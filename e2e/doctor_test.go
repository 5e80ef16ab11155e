package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/lab/testenv"
)

// diagnoses waits until doctor's findings are exactly those wanted, as "code node",
// because Kubernetes and etcd take a moment to notice a fault. It returns them as text.
func (w *world) diagnoses(want string, args ...string) output {
	w.Helper()
	var result struct{ Findings finding.List }
	var last output
	defer func() {
		if w.Failed() {
			w.Log(last)
		}
	}()
	w.eventually("doctor to find "+want, func() bool {
		result.Findings = nil
		last = w.run(w.Context(), append([]string{"doctor", "-o", "json"}, args...)...)
		w.must(json.Unmarshal([]byte(last.stdout), &result))
		var got []string
		for _, f := range result.Findings {
			got = append(got, strings.TrimSpace(fmt.Sprint(f.Code, " ", strings.Join(f.AllNodes(), "+"))))
		}
		return strings.Join(got, ", ") == want
	})
	w.equal("whether doctor exits with 1", last.code == 1, result.Findings.HasErrors())
	w.understandsFixes(result.Findings)
	last.stdout = ""
	for _, f := range result.Findings {
		last.stdout += f.Message + "\nfix: " + f.Fix + "\n"
	}
	return last
}

// followsFix runs the last fix as it is printed.
func (o output) followsFix() {
	o.w.Helper()
	o.w.program("sh", "-ec", o.stdout[strings.LastIndex(o.stdout, "fix: ")+len("fix: "):])
}

const localClaim = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-db}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/local/db}
  claimRef: {namespace: default, name: db}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w1]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}, volumeName: pv-db}
`

func TestDoctor(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, workers: 2})
	w.diagnoses("")
	before := w.lab.Ledger()
	healthy := w.talward(0, "doctor").says("Nothing is wrong with 5 nodes")
	w.equal("the lines for a healthy cluster", strings.Count(healthy.String(), "\n"), 1)
	w.ledgerIs(before)

	w.kubectl("cordon", "w2")
	w.diagnoses("left-cordoned w2").says("kubectl").followsFix()
	w.do("fill-etcd", "cp2")
	w.diagnoses("etcd-alarm").says("NOSPACE").followsFix()
	w.diagnoses("")

	testenv.WriteFiles(t, w.dir, map[string]string{"claim.yaml": localClaim})
	w.kubectl("apply", "-f", "claim.yaml")
	w.do("fill-disk", "w1")
	w.do("exhaust-memory", "cp1")
	w.do("exhaust-pids", "cp1")
	w.do("skew-clock", "cp2")
	w.do("kill-kubelet", "w2")
	w.do("break-etcd", "cp3")
	w.diagnoses("memory-pressure cp1, pid-pressure cp1, clock-wrong cp2, etcd-member-down cp3, disk-pressure w1, service-failing w2").
		says("/var/local/db (claim default/db)", "talward repair -f "+w.path("cluster.yaml")+" w1", "service kubelet", "Last event: ")
	w.talward(0, "status", "w1").says("% full; the kubelet reports DiskPressure")
	w.talward(1, "doctor", "w1", "-o", "markdown").says("- **error** `disk-pressure` w1")

	w.do("reset-by-hand", "cp3")
	w.diagnoses("stale-member cp3", "cp3")
	w.kubectl("-n", "kube-system", "delete", "secrets", "--field-selector", "type=bootstrap.kubernetes.io/token")
	w.diagnoses("memory-pressure cp1, pid-pressure cp1, token-rejected cp1", "cp1").says("could not rejoin")

	// Nothing that is down, and no broken patch, keeps it from looking.
	w.do("power-off", "cp2")
	w.eventually("cp1 to miss its leader", func() bool {
		return strings.Contains(w.talward(0, "status", "cp1", "--timeout", "2s").stdout, "etcd has no leader")
	})
	w.patch("missing.yaml")
	w.diagnoses("node-unreachable cp2, node-not-installed cp3, etcd-no-quorum, disk-pressure w1, file-unreadable", "w1", "--timeout", "2s").
		says("bring back etcd on cp2, ", "Kubernetes does not answer")
}
