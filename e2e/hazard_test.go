package e2e

import (
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
)

func TestALiveHazardHoldsUpOnlyWhatItWouldHarm(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	// Talos takes the misspelt key, and leaves the old kubelet running.
	const misspelt = "{machine: {kubelet: {extraConfig: {maxPod: 200}}}}"
	w.workerPool = "patches: [" + misspelt + "]"
	w.write()
	w.refused(finding.KubeletInvalid, "apply", "--yes").says("maxPods")
	w.talosctl("w1", "patch", "mc", "-p", `{"machine":{"kubelet":{"extraConfig":{"maxPod":200}}}}`)

	w.talward(cli.ExitFailure, "check").says("error[kubelet-invalid]")
	w.talward(0, "plan").says("warning[kubelet-invalid]", "the node has this already")
	w.workerPool = "patches: [" + misspelt + ", {machine: {sysctls: {vm.swappiness: '1'}}}]"
	w.write()
	w.talward(0, "apply", "--yes")

	// After a reboot no kubelet would start.
	w.refused(finding.KubeletInvalid, "reboot", "w1", "--yes")
	w.workerPool = "patches: [" + misspelt + ", {machine: {env: {A: b}}}]"
	w.write()
	w.refused(finding.KubeletInvalid, "apply", "--yes")

	w.workerPool = "patches: [{machine: {env: {A: b}}}]"
	w.write()
	w.talward(0, "apply", "--yes")
	w.isTidy()
}
