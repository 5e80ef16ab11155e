package stories

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/lab/recording"
)

func (w *world) configVersion(node string) string {
	w.Helper()
	return w.talosctl(node, "get", "machineconfig", "v1alpha1", "-o", "jsonpath={.metadata.version}")
}

// config holds secrets, so no message may show it.
func (w *world) config(node string) string {
	w.Helper()
	return w.talosctl(node, "get", "machineconfig", "v1alpha1", "-o", "jsonpath={.spec}")
}

func changeInPlace(w *world) {
	stayedUp := w.staysUp(w.file.Nodes...)
	w.file.Patches = slices.Concat(w.file.Patches, []string{`machine: {sysctls: {vm.max_map_count: "262145"}}`})
	w.write()
	w.talward(exitChanges, "plan")
	w.talward(0, "apply", "--yes")
	for _, node := range w.file.Nodes {
		w.equal("the sysctl on "+node, w.talosctl(node, "read", "/proc/sys/vm/max_map_count"), "262145")
	}
	stayedUp()
	w.record(recording.ControlPlane, "cp1")
}

// tryRolledBack takes the worker's only address away.
func tryRolledBack(w *world) {
	stayedUp := w.staysUp("w1")
	config, version, patches := w.config("w1"), w.configVersion("w1"), w.file.WorkerPatches
	w.file.WorkerPatches = []string{
		fmt.Sprintf("{apiVersion: v1alpha1, kind: LinkConfig, name: %s, addresses: [{address: 203.0.113.99/24}]}",
			w.link("w1", w.site.address("w1"))),
	}
	w.write()
	w.says(w.talward(exitRefused, "apply", "--yes"), "error[address-not-held]")
	w.equal("the version of the config after a refusal", w.configVersion("w1"), version)

	w.says(w.talward(exitFailure, "apply", "--yes", "--accept", "address-not-held,dhcp-ended", "--timeout", w.site.tryTimeout.String()),
		"error[try-rolled-back]")
	w.differs("the version of the config", w.configVersion("w1"), version)
	now := w.config("w1")
	w.equal("whether the tried address is in the config", strings.Contains(now, "203.0.113.99"), false)
	w.equal("the documents in the config", strings.Count(now, "kind:"), strings.Count(config, "kind:"))
	stayedUp()
	w.file.WorkerPatches = patches
	w.write()
}

const hugePageTuning = "{hugePages: [{size: 2Mi, count: 128}]}"

func hugePages(w *world) {
	stayedUp := w.staysUp("w1")
	w.file.WorkerTuning = hugePageTuning
	w.write()
	w.talward(0, "apply", "--yes")
	w.equal("the kernel's pages", w.talosctl("w1", "read", "/sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages"), "128")
	w.equal("the Node's capacity", w.nodeField("w1", ".status.capacity.hugepages-2Mi"), "256Mi")
	stayedUp()
}

// importLive relies on the worker's role, restricted label and taint, none of which is in its config.
func importLive(w *world) {
	versions := w.configVersion("cp1") + " " + w.configVersion("w1")
	w.talward(0, "import", "live", "--talosconfig", "talosconfig", "--out", "imported")
	w.says(w.talward(0, "plan", "-f", "imported/cluster.yaml"), "Nothing to do")
	w.talward(0, "apply", "--yes", "-f", "imported/cluster.yaml")
	w.isLabelled("w1")
	w.equal("the versions of the configs", w.configVersion("cp1")+" "+w.configVersion("w1"), versions)
}
