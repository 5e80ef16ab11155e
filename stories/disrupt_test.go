package stories

import (
	"errors"
	"fmt"

	"github.com/talward/talward/internal/lab/recording"
	"github.com/talward/talward/internal/lab/testenv"
)

// The pod is on the host's network, so that the story needs no CNI.
const workload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: workload, namespace: kube-system}
spec:
  selector: {matchLabels: {app: workload}}
  template:
    metadata: {labels: {app: workload}}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/hostname: w1}
      terminationGracePeriodSeconds: 1
      containers: [{name: main, image: %q}]
`

// awaitPod returns the name of the workload's pod, once that is running.
func (w *world) awaitPod() (name string) {
	w.Helper()
	w.eventually("the pod to run", func() (err error) {
		name, err = w.try("kubectl", "-n", "kube-system", "get", "pods",
			"-l", "app=workload", "--field-selector", "status.phase=Running", "-o", "name")
		if err == nil && name == "" {
			return errors.New("none does")
		}
		return err
	})
	return name
}

func reboot(w *world) {
	testenv.WriteFiles(w, w.dir, map[string]string{"workload.yaml": fmt.Sprintf(workload, w.site.podImage)})
	w.kubectl("create", "-f", "workload.yaml")
	pod, boot, ephemeral, stayedUp := w.awaitPod(), w.bootID("w1"), w.filesystem("w1", "EPHEMERAL"), w.staysUp("cp1")
	w.talward(0, "reboot", "w1", "--yes")
	w.differs("the boot", w.bootID("w1"), boot)
	w.differs("the pod, which a drain replaces,", w.awaitPod(), pod)
	w.equal("EPHEMERAL", w.filesystem("w1", "EPHEMERAL"), ephemeral)
	stayedUp()
	w.kubectl("delete", "-f", "workload.yaml")
}

// repair must wipe EPHEMERAL, and none of the other partitions.
func (w *world) repair(node string, kept ...string) {
	w.Helper()
	before := map[string]string{}
	for _, label := range append(kept, "EPHEMERAL") {
		before[label] = w.filesystem(node, label)
	}
	w.talward(0, "repair", node, "--yes")
	w.differs("EPHEMERAL", w.filesystem(node, "EPHEMERAL"), before["EPHEMERAL"])
	for _, label := range kept {
		w.equal(label, w.filesystem(node, label), before[label])
	}
}

func repairWorker(w *world) {
	stayedUp := w.staysUp("cp1")
	w.repair("w1", "STATE", "u-scratch")
	stayedUp()
}

func repairControlPlane(w *world) {
	before, err := w.members("cp1")
	w.must(err)
	stayedUp := w.staysUp("cp1", "cp3")
	w.repair("cp2", "STATE")
	after, err := w.members("cp1")
	w.must(err)
	w.equal("the voting members", len(after), 3)
	w.differs("cp2's member", after["cp2"], before["cp2"])
	w.equal("the other members", after["cp1"]+" "+after["cp3"], before["cp1"]+" "+before["cp3"])
	stayedUp()
}

// removeAndRejoin wipes the disk of a user volume that is mounted.
func removeAndRejoin(w *world) {
	w.differs("what is on w1-scratch", w.machines.signature(w, "w1", "w1-scratch"), "")
	state := w.filesystem("w1", "STATE")
	w.talward(0, "remove", "w1", "--yes", "--wipe-disk", "w1-scratch")
	w.must(w.stageIs("w1", "maintenance"))
	w.equal("what is on w1-scratch", w.machines.signature(w, "w1", "w1-scratch"), "")
	w.keepsItsData("w1")
	w.equal("the Nodes", w.kubectl("get", "nodes", "-o", "name"), "node/cp1")
	w.record(recording.Removed, "w1")

	w.talward(0, "apply", "--yes")
	w.differs("STATE", w.filesystem("w1", "STATE"), state)
}

// wipeLater wipes in maintenance mode, as a removal does whose reset has stopped half-way.
func wipeLater(w *world) {
	before := w.machines.signature(w, "w1", "w1-scratch")
	w.differs("what is on w1-scratch", before, "")
	w.talward(0, "remove", "w1", "--yes")
	w.equal("what is on w1-scratch", w.machines.signature(w, "w1", "w1-scratch"), before)
	w.says(w.talward(0, "remove", "w1", "--yes", "--wipe-disk", "w1-scratch"), "in maintenance mode")
	w.equal("what is on w1-scratch", w.machines.signature(w, "w1", "w1-scratch"), "")
	w.talward(0, "apply", "--yes")
}

// replace is for a board that has died, and whose data disks move to the new one.
func replace(w *world) {
	const machineID = ".status.nodeInfo.systemUUID"
	machine, volume := w.nodeField("w1", machineID), w.filesystem("w1", "u-scratch")
	w.kubectl("label", "node", "w1", "example.com/old=yes")
	w.must(w.machines.swapBoard(w.Context(), "w1"))
	w.awaitMaintenance("w1")
	w.talward(0, "replace", "w1", "--yes")
	w.differs("the Node's machine", w.nodeField("w1", machineID), machine)
	w.equal("the old Node's label", w.nodeField("w1", `.metadata.labels.example\.com/old`), "")
	w.equal("the user volume", w.filesystem("w1", "u-scratch"), volume)
	w.bootsFromItsDisk("w1")
}

// restore follows the loss of the only control plane's /var.
func restore(w *world) {
	w.kubectl("create", "configmap", "before")
	w.talward(0, "etcd", "snapshot", "etcd.snapshot")
	w.kubectl("create", "configmap", "after")
	boot, stayedUp := w.bootID("cp1"), w.staysUp("w1")
	w.talosctl("cp1", "reset", "--graceful=false", "--reboot", "--system-labels-to-wipe", "EPHEMERAL", "--wait=false")
	w.awaitAnotherBoot("cp1", boot)

	w.talward(0, "etcd", "restore", "etcd.snapshot", "--yes")
	w.equal("what is back", w.kubectl("get", "configmaps", "before", "after", "--ignore-not-found", "-o", "name"), "configmap/before")
	stayedUp()
}
