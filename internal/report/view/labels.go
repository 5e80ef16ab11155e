package view

import (
	"strings"

	"github.com/talward/talward/internal/plan"
)

// labels are for the steps that begin without a word, as they are not worth a line in a
// log. A node's line on a terminal has to say something all the same.
var labels = map[plan.Step]string{
	plan.StepOpen: "writing the journal", plan.StepClose: "closing the journal", plan.StepMark: "marking the restore",
	plan.StepVoidJournal: "clearing the old journal", plan.StepRemoved: "writing the journal",
	plan.StepJoinGate: "checking that it may join", plan.StepDisruptionGate: "checking that the cluster can spare it",
	plan.StepValidate: "validating the config", plan.StepRegister: "checking the schematic", plan.StepPull: "pulling images",
	plan.StepHandOver: "checking who leads etcd", plan.StepCordon: "cordoning", plan.StepDrain: "draining", plan.StepUncordon: "uncordoning",
	plan.StepSaveMember: "saving its etcd data", plan.StepLeaveEtcd: "leaving etcd", plan.StepRejoin: "rejoining etcd",
	plan.StepWipe: "wiping", plan.StepAwaitWipe: "wiping", plan.StepAwaitReset: "resetting", plan.StepFinishWipe: "verifying the wipe",
	plan.StepAwaitInstall: "installing", plan.StepAwaitRestarts: "restarting", plan.StepAwaitReboot: "rebooting",
	plan.StepAwaitHealthy: "checking its health", plan.StepAwaitWorker: "checking its health", plan.StepAwaitStorage: "checking the storage",
	plan.StepAwaitMachine: "looking for the new machine",
	plan.StepAwaitPages:   "reserving huge pages", plan.StepAdvertisePages: "advertising huge pages",
	plan.StepRestore: "restoring labels and taints", plan.StepMetadata: "checking labels and taints",
	plan.StepVerifyBoot: "verifying the boot disk", plan.StepVerifyUpgrade: "verifying the upgrade",
	plan.StepVerifyPrograms: "verifying Kubernetes' versions", plan.StepVerifyCPUs: "verifying the CPU settings",
}

// label falls back on the step's name, so that a new step is never blank.
func label(step plan.Step) string {
	if text, known := labels[step]; known {
		return text
	}
	return strings.ReplaceAll(string(step), "-", " ")
}
