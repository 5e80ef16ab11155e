package view

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/plan"
)

func headline(n *plan.Node) string {
	var parts []string
	add := func(condition bool, text string) {
		if condition {
			parts = append(parts, text)
		}
	}
	steps := n.ExpectedSteps()
	has := func(step plan.Step) bool { return slices.Contains(steps, step) }
	add(n.Action == plan.ActionInstall && has(plan.StepLeaveEtcd), "clear its old etcd member")
	add(n.Action == plan.ActionInstall && n.Disk == "", "install")
	add(n.Action == plan.ActionInstall && n.Disk != "" && n.Seen.SystemDisk == "", "install on "+n.Disk)
	add(n.Action == plan.ActionInstall && n.Disk != "" && n.Seen.SystemDisk != "", "configure the Talos that is on "+n.Disk)
	add(n.EphemeralDisk != "", "/var on "+n.EphemeralDisk)
	add(n.AnswersAt != "" && !n.Loss.Leaves && n.Action != plan.ActionReplace, "move from "+n.AnswersAt+" to "+n.Address)
	drainsFirst := has(plan.StepDrain) && (has(plan.StepDropCheckpoint) || !has(plan.StepAwaitReboot) && n.Action == plan.ActionApply)
	add(drainsFirst, "drain")
	add(has(plan.StepDropCheckpoint), "go through the CPU policy none")
	add(has(plan.StepTry), "try the config under a rollback timer")
	add(has(plan.StepConfirm), "save it if the node stays reachable")
	inConfig := slices.ContainsFunc(n.Changes, func(c plan.Change) bool { return c.InConfig() })
	add(has(plan.StepApply) && inConfig, "apply")
	add(has(plan.StepApply) && !inConfig, "replace the "+string(n.Pending)+" config")
	add(n.Action == plan.ActionUpgrade && has(plan.StepSnapshot), "take a snapshot of etcd")
	add(has(plan.StepDrain) && !drainsFirst, "drain")
	add(has(plan.StepSaveMember), "save its etcd data")
	add(n.Action != plan.ActionInstall && has(plan.StepLeaveEtcd), "take a snapshot and leave etcd")
	add(has(plan.StepWipe), "wipe "+strings.Join(n.Wipes, " and "))
	add(has(plan.StepAwaitWipe), "reboot, rejoin")
	add(has(plan.StepAwaitReset), "wait for maintenance mode")
	add(has(plan.StepFinishWipe) && !has(plan.StepWipe) && len(n.Wipes) > 0, "wipe "+strings.Join(n.Wipes, " and "))
	add(has(plan.StepDeleteNode), "delete the Node")
	add(has(plan.StepRemoveHook), "run hooks.afterRemove")
	add(has(plan.StepAwaitMachine) && !n.Entry.SameMachine, "wait for the new machine, and then plan its install")
	add(has(plan.StepAwaitMachine) && n.Entry.SameMachine, "plan its install")
	add(has(plan.StepStage), "stage the config")
	add(n.Action == plan.ActionUpgrade, "upgrade")
	add(has(plan.StepAwaitReboot), "reboot")
	add(has(plan.StepRetireNode), "delete its former Node")
	add(has(plan.StepSyncManifests), "sync the bootstrap manifests")
	add(has(plan.StepBootstrap), "bootstrap etcd")
	add(has(plan.StepRecover), "recover etcd from the snapshot")
	add(has(plan.StepRestartKubelet), "restart the kubelet")
	add(n.Action == plan.ActionFinish || n.Action == plan.ActionRestore, "wait until healthy")
	add(has(plan.StepAwaitPages) && n.Action == plan.ActionApply && n.Cost == plan.CostKubeletRestart,
		"wait for the huge pages, and restart the kubelet unless it has counted them")
	add(slices.ContainsFunc(n.Changes, func(c plan.Change) bool { return c.Document == plan.NodeDocument }),
		"set labels and taints through Kubernetes")
	add(len(parts) == 0 && n.Action == plan.ActionRemove, "forget the node, which never joined a cluster")
	text := strings.Join(parts, ", ")
	if n.SecondStage != nil {
		return "stage 1: " + text
	}
	if n.Alone && has(plan.StepAwaitReboot) {
		text += "; as it is the only node, its pods stop until it is back"
	}
	if n.Action == plan.ActionApply {
		text += " (cost: " + costNames[n.Cost]
		if pods := slices.DeleteFunc(slices.Clone(n.Restarts), func(name string) bool { return name == "kubelet" }); len(pods) > 0 {
			text += "; restarts " + strings.Join(pods, ", ")
		}
		text += ")"
	}
	return text
}

// secondStage returns the lines for that stage of an install: a heading, and what it adds.
func secondStage(n *plan.Node) []string {
	if n.SecondStage == nil {
		return nil
	}
	return append([]string{"stage 2, once joined: try under a rollback timer, without a reboot"}, n.SecondStage.Deferred...)
}
