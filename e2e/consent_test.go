package e2e

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
)

func TestWhatAChangeDestroysIsNamedAndNeedsConsent(t *testing.T) {
	const volume = `patches: [{apiVersion: v1alpha1, kind: UserVolumeConfig, name: data,
      provisioning: {diskSelector: {match: "disk.serial.endsWith('-data')"}, minSize: 1GB},
      encryption: {provider: luks2, keys: [{slot: 0, nodeID: {}, lockToState: true}]}}]`
	w := newCluster(t, shape{controlPlanes: 1, workers: 2, workerPool: volume})
	w.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=privileged")
	pod := func(volume string) string {
		return `{nodeSelector: {kubernetes.io/hostname: w1}, containers: [{name: a, image: a, volumeMounts: [{name: d, mountPath: /d}]}], ` +
			`volumes: [{name: d, ` + volume + `}]}`
	}
	workload := func(kind, name, volume string) string {
		return `{apiVersion: apps/v1, kind: ` + kind + `, metadata: {name: ` + name + `}, spec: {selector: {matchLabels: {app: ` + name + `}},
  template: {metadata: {labels: {app: ` + name + `}}, spec: ` + pod(volume) + `}}}`
	}
	w.create(strings.Join([]string{
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: shop}, ` +
			`spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/shop}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shop}, ` +
			`spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		workload("StatefulSet", "pg", "persistentVolumeClaim: {claimName: shop}"),
		workload("Deployment", "minio", "hostPath: {path: /var/lib/minio}"),
		workload("Deployment", "files", "hostPath: {path: /var/mnt/data/files}"),
		`{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: ` + pod("emptyDir: {}") + `}`,
	}, "\n---\n"))
	running := func() int { return strings.Count(w.kubectl("get", "pods", "--no-headers"), "Running") }
	w.eventually("the pods", func() bool { return running() == 4 })
	before := w.lab.Ledger()

	t.Log("a pod without a controller")
	w.refused(finding.UnmanagedPods, "reboot", "w1", "--yes").says("default/bare", "--accept unmanaged-pods", "emptyDir")
	w.talward(0, "reboot", "w2", "--dry-run")

	t.Log("a volume that no key would open")
	w.refused(finding.LocalData, "remove", "w2", "--yes").says("lockToState", "u-data")
	w.talward(0, "remove", "w2", "--dry-run", "--wipe-disk", "w2-data")

	t.Log("an old checkout lacks the volume")
	w.workerPool = ""
	w.write()
	w.refused(finding.LocalData, "apply", "--yes").says("no longer mounts /var/mnt/data", "pod default/files-", "3m --accept local-data=w1\n")
	w.talward(cli.ExitChanges, "plan", "w2")
	w.workerPool = volume

	t.Log("a taint that evicts")
	w.write()
	w.replace("w1: {", `w1: {taints: ["gpu:NoExecute"], `)
	w.refused(finding.TaintEvicts, "apply", "--yes").says("default/bare")
	w.write()
	w.replace("w2: {", `w2: {taints: ["gpu:NoExecute"], `)
	w.talward(cli.ExitChanges, "plan")
	w.write()

	t.Log("a full disk has evicted the pods that showed where the data is")
	w.do("fill-disk", "w1")
	w.eventually("the kubelet to evict", func() bool { return running() == 0 })
	w.kubectl("delete", "pods", "--field-selector", "spec.nodeName=w1")
	refusal := w.refused(finding.LocalData, "repair", "w1", "--yes").says("/var/lib/shop", "/var/lib/minio (Deployment default/minio)")
	w.equal("whether a folder that is kept is named", strings.Contains(refusal.String(), "/var/mnt/data"), false)
	w.ledgerIs(before)
	w.talward(0, "repair", "w2", "--dry-run")
}
