package plan

import (
	"slices"

	"github.com/talward/talward/internal/gate"
)

// Step names one thing that the executor can do. A step checks its gates on
// fresh facts, acts, verifies the effect, and can be run again.
type Step string

// The steps.
const (
	StepOpen           Step = "open"
	StepClose          Step = "close"
	StepBootstrapGate  Step = "bootstrap-gate"
	StepUnjoinedGate   Step = "unjoined-gate"
	StepJoinGate       Step = "join-gate"
	StepDisruptionGate Step = "disruption-gate"
	StepInstall        Step = "install"
	StepAwaitInstall   Step = "await-install"
	StepVerifyBoot     Step = "verify-boot"
	StepBootstrap      Step = "bootstrap"
	StepValidate       Step = "validate"
	StepApply          Step = "apply"
	StepTry            Step = "try"
	StepConfirm        Step = "confirm"
	StepStage          Step = "stage"
	StepAwaitRestarts  Step = "await-restarts"
	StepHandOver       Step = "hand-over"
	StepCordon         Step = "cordon"
	StepDrain          Step = "drain"
	StepReboot         Step = "reboot"
	StepAwaitReboot    Step = "await-reboot"
	StepAwaitHealthy   Step = "await-healthy"
	StepUncordon       Step = "uncordon"
	StepBeforeHook     Step = "hook-before-disrupt"
	StepAfterHook      Step = "hook-after-disrupt"
	StepRemoveHook     Step = "hook-after-remove"
	StepAwaitDead      Step = "await-dead"
	StepSnapshot       Step = "snapshot-etcd"
	StepLeaveEtcd      Step = "leave-etcd"
	StepWipe           Step = "wipe"
	StepAwaitWipe      Step = "await-wipe"
	StepAwaitReset     Step = "await-reset"
	StepFinishWipe     Step = "finish-wipe"
	StepRestore        Step = "restore-metadata"
	StepMetadata       Step = "labels-and-taints"
	StepRegister       Step = "register-schematic"
	StepPull           Step = "pull"
	StepUpgrade        Step = "upgrade"
	StepUpgradeLegacy  Step = "upgrade-and-reboot"
	StepVerifyUpgrade  Step = "verify-upgrade"
	StepVerifyPrograms Step = "verify-kubernetes"
	StepSyncManifests  Step = "sync-manifests"
	StepDropCheckpoint Step = "drop-cpu-checkpoint"
	StepVerifyCPUs     Step = "verify-cpus"
	StepAwaitPages     Step = "await-hugepages"
	StepAdvertisePages Step = "advertise-hugepages"
	StepAwaitStorage   Step = "await-storage"
	StepDeleteNode     Step = "delete-node"
	StepRemoved        Step = "removed"
	StepAwaitMachine   Step = "await-machine"
)

// recipe is the choices from which a node's steps follow.
type recipe struct {
	controlPlane bool
	install      bool
	// verifiesBoot proves that the node runs from its own disk.
	verifiesBoot bool
	// bootstrap starts etcd on this node, so there is no cluster to protect yet.
	bootstrap bool
	// try sends the trial config under Talos's rollback timer, and confirm saves it.
	try, confirm bool
	// apply sends the config without a reboot, and stage for the next boot.
	apply, stage bool
	// restarts waits for programs that Talos restarts by itself.
	restarts, restartsAPIServer bool
	reboot                      bool
	// staysOpen leaves the operation for a second stage to close.
	staysOpen bool

	// wipe has the reboot be a reset. joins adds an etcd member, and leaves removes one.
	wipe, joins, leaves bool
	// removes takes the node out of the cluster, and replaces then waits for another machine.
	removes, replaces bool
	// dead says that the machine to remove does not answer as a node, and resetSent instead
	// that this is because an earlier run has reset it.
	dead, resetSent bool
	// unjoined says that there is no cluster to take it out of, and finishesWipe that the
	// machine is expected in maintenance mode.
	unjoined, finishesWipe bool

	// upgrade installs another image before the reboot; with legacy, Talos does both in one call.
	upgrade, legacy                   bool
	registers, pulls, pullsLate       bool
	verifiesUpgrade, verifiesPrograms bool

	// drains empties the node before its config changes, and detour then takes the kubelet
	// through the CPU policy none.
	drains, detour      bool
	pages, verifiesCPUs bool

	// metadata sets the Node's labels and taints once it is healthy, and metadataFirst
	// before an install too. onlyMetadata does nothing else.
	metadata, metadataFirst, onlyMetadata bool

	beforeHook, afterHook, removeHook bool
	restores, awaitsStorage           bool
}

func when(condition bool, steps ...Step) []Step {
	if condition {
		return steps
	}
	return nil
}

func (r recipe) risk() gate.Risk {
	if r.bootstrap || r.install || r.resetSent || r.unjoined {
		return gate.Risk{}
	}
	return gate.Risk{Reboot: r.reboot || r.drains, CutOff: r.controlPlane && r.try, APIServer: r.restartsAPIServer, LeavesEtcd: r.leaves}
}

func (r recipe) steps() []Step {
	switch {
	case r.onlyMetadata:
		return []Step{StepOpen, StepMetadata, StepClose}
	case r.removes:
		return r.remove()
	case r.wipe:
		return r.repair()
	}
	return r.change()
}

// change is an install, a new config, a reboot, or the end of any operation.
func (r recipe) change() []Step {
	return slices.Concat(
		when(r.bootstrap, StepBootstrapGate),
		when(r.install && !r.bootstrap, StepJoinGate),
		when(r.stage, StepValidate),
		when(r.registers, StepRegister),
		when(r.pulls && !r.pullsLate, StepPull),
		when(r.risk() != gate.Risk{}, StepDisruptionGate),
		[]Step{StepOpen},

		when(r.joins || r.upgrade && r.controlPlane && !r.bootstrap, StepSnapshot),
		when(r.leaves, StepLeaveEtcd),
		when(r.metadataFirst, StepMetadata),
		when(r.install, StepInstall, StepAwaitInstall),
		when(r.verifiesBoot, StepVerifyBoot),
		when(r.drains, r.takeDown()...),
		when(r.detour, StepDropCheckpoint),
		when(r.try, StepTry),
		when(r.confirm, StepConfirm),
		when(r.apply, StepApply),
		when(r.pulls && r.pullsLate, StepPull),
		when(r.restarts && !r.reboot && !r.bootstrap, StepAwaitRestarts),

		when(r.risk().Reboot && !r.drains, r.takeDown()...),
		when(r.detour && r.drains && r.reboot, StepDisruptionGate),
		when(r.stage, StepStage),
		// Talos collects an unused image after an hour, and a drain can take longer.
		when(r.upgrade && !r.legacy, StepPull, StepUpgrade),
		// An installer takes minutes, in which another node may have failed.
		when(r.upgrade && !r.legacy && !r.bootstrap, StepDisruptionGate),
		when(r.legacy, StepUpgradeLegacy),
		when(r.reboot && !r.legacy, StepReboot),
		when(r.reboot, StepAwaitReboot),

		when(r.bootstrap, StepBootstrap),
		r.bringBack(),
	)
}

// Reinstall returns the steps that follow StepVerifyUpgrade when an installer whose end
// nobody heard turns out to have written nothing.
func (n *Node) Reinstall() []Step {
	return slices.Concat(
		[]Step{StepPull, StepDisruptionGate},
		recipe{controlPlane: n.Desired.ControlPlane}.takeDown(),
		[]Step{StepPull, StepUpgrade, StepDisruptionGate, StepReboot, StepAwaitReboot, StepAwaitHealthy, StepUncordon, StepVerifyUpgrade},
	)
}

func (r recipe) repair() []Step {
	return slices.Concat(
		[]Step{StepDisruptionGate, StepOpen},
		r.takeDown(),
		when(r.leaves, StepSnapshot, StepLeaveEtcd),
		[]Step{StepWipe, StepAwaitWipe},
		r.bringBack(),
	)
}

func (r recipe) remove() []Step {
	return slices.Concat(
		when(r.dead, StepAwaitDead),
		when(!r.resetSent && !r.unjoined, StepDisruptionGate),
		when(r.wipe && r.unjoined, StepUnjoinedGate),
		[]Step{StepOpen},
		when(r.wipe && !r.unjoined, r.takeDown()...),
		when(r.dead && r.beforeHook, StepBeforeHook),
		when(r.leaves, StepSnapshot, StepLeaveEtcd),
		when(r.wipe, StepWipe),
		when(r.wipe || r.resetSent && r.finishesWipe, StepAwaitReset),
		when(r.finishesWipe, StepFinishWipe),
		when(!r.unjoined, StepDeleteNode),
		when(r.removeHook, StepRemoveHook),
		when(r.replaces, StepRemoved, StepAwaitMachine),
		when(!r.replaces && r.afterHook, StepAfterHook),
		when(!r.replaces, StepClose),
	)
}

// takeDown asks the gates again at its end, because a drain can take long.
func (r recipe) takeDown() []Step {
	return slices.Concat(
		when(r.beforeHook, StepBeforeHook),
		when(r.controlPlane, StepHandOver),
		[]Step{StepCordon, StepDrain, StepDisruptionGate},
	)
}

// bringBack uncordons before it waits for the storage, whose pods are pinned to the node.
func (r recipe) bringBack() []Step {
	return slices.Concat(
		when(r.verifiesPrograms, StepVerifyPrograms),
		[]Step{StepAwaitHealthy},
		when(r.verifiesCPUs, StepVerifyCPUs),
		when(r.pages, StepAwaitPages, StepAdvertisePages),
		when(r.restores, StepRestore),
		when(r.metadata, StepMetadata),
		[]Step{StepUncordon},
		when(r.verifiesUpgrade, StepVerifyUpgrade),
		when(!r.staysOpen && r.awaitsStorage, StepAwaitStorage),
		when(!r.staysOpen && r.afterHook, StepAfterHook),
		when(!r.staysOpen, StepClose),
	)
}
