package stories

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/lab/recording"
)

// Exit codes, as docs/reference/output.md gives them.
const (
	exitFailure = 1
	exitChanges = 2
	exitRefused = 3
)

func install(w *world) {
	w.begin()
	w.record(recording.Maintenance, "w1")
	w.talward(exitChanges, "plan")
	recorded := w.recordWhileInstalling("w1")
	w.talward(0, "apply", "--yes")
	recorded()
	w.isWhole()
	w.filesystem("w1", "u-scratch")
	w.record(recording.Worker, "w1")

	w.bootsFromItsDisk(w.file.Nodes...)
	w.awaitService()
	w.talward(0, "doctor")
}

func threeControlPlanes(w *world) {
	w.begin()
	w.talward(0, "apply", "--yes")
	w.isWhole()
	w.record(recording.ControlPlaneSecond, "cp2")

	// They are one etcd, which can lose one member and not two.
	w.must(w.machines.powerOff(w.Context(), "cp3"))
	stayedUp := w.staysUp("cp1", "cp2")
	w.eventually("a write without cp3", func() error {
		_, err := w.try("kubectl", "annotate", "--overwrite", "namespace", "default", "example.com/written=without-cp3")
		return err
	})
	w.says(w.talward(exitRefused, "reboot", "cp2", "--yes"), "error[etcd-quorum]")
	stayedUp()
	w.must(w.machines.powerOn(w.Context(), "cp3"))
}

// installInTwoStages gives a blank worker a static address, and a VLAN that it does not need to join.
func installInTwoStages(w *world) {
	const storage = "203.0.113.21"
	address := w.site.address("w1")
	port := w.link("w1", address)
	w.talward(0, "remove", "w1", "--yes")
	w.must(w.machines.swapBoard(w.Context(), "w1"))
	w.awaitMaintenance("w1")

	w.file.WorkerTuning = hugePageTuning
	w.file.WorkerPatches = []string{
		fmt.Sprintf("{apiVersion: v1alpha1, kind: LinkConfig, name: %s, addresses: [{address: %s/24}], routes: [{gateway: %s1}]}",
			port, address, w.site.subnet),
		fmt.Sprintf("{apiVersion: v1alpha1, kind: VLANConfig, name: %[1]s.20, parent: %[1]s, vlanID: 20, addresses: [{address: %s/24}]}",
			port, storage),
	}
	w.write()
	w.says(w.talward(0, "apply", "--yes"), "stage 2")
	w.equal("the link with the storage address", w.link("w1", storage), port+".20")
	w.equal("the Node's address", w.nodeField("w1", `.status.addresses[?(@.type=="InternalIP")].address`), address)
	// A node counts the configs that it has taken in this boot, from 1.
	w.differs("the version of the config", w.configVersion("w1"), "1")
	w.record(recording.WorkerTuned, "w1")

	// The second stage was only tried at first, and must have been saved.
	w.bootsFromItsDisk("w1")
	w.awaitService()
	w.equal("the link with the storage address after a boot", w.link("w1", storage), port+".20")
}

// failedInstall is about Talos saving its config after the installer has failed, and then
// running from the boot medium as if all were well.
func failedInstall(w *world) {
	if w.site.noFailedInstall != "" {
		w.Skip(w.site.noFailedInstall)
	}
	w.begin()
	failing, err := w.machines.failNextInstall(w.Context(), "cp1")
	w.must(err)
	w.file.Installer = failing
	w.write()
	w.says(w.talward(exitFailure, "apply", "--yes"), "error[not-booted-from-disk]")
	w.record(recording.FailedInstall, "cp1")
	find(w, "cp1", "discoveredvolumes", "META, so the installer failed too early,", func(v volume) bool { return v.Label == "META" })
	if slices.Contains(strings.Fields(w.etcdFiles("cp1")), "member") {
		w.Fatal("etcd was bootstrapped on a node that cannot boot")
	}

	w.file.Installer = w.site.installer
	w.write()
	w.talward(exitRefused, "apply", "--yes")
	w.says(w.talward(exitFailure, "doctor"), "talward replace cp1 --same-machine")
	w.talward(0, "replace", "cp1", "--same-machine", "--yes")
	w.bootsFromItsDisk("cp1")
}

// etcdFiles lists etcd's folder, which a node that waits to be bootstrapped may not have made yet.
func (w *world) etcdFiles(node string) string {
	w.Helper()
	text, err := w.ask(node, "list", "/var/lib/etcd")
	if err != nil && !strings.Contains(err.Error(), "no such file or directory") {
		w.Fatal(err)
	}
	return text
}
