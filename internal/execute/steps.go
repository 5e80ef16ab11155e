package execute

import (
	"context"

	"github.com/talward/talward/internal/plan"
)

// steps says what each step of a plan does. One without a title is not shown
// unless it has to wait.
var steps = map[plan.Step]struct {
	title string
	run   func(*operation, context.Context) error
}{
	plan.StepOpen:           {"", (*operation).open},
	plan.StepClose:          {"", (*operation).close},
	plan.StepBootstrapGate:  {"checking that no cluster exists yet", (*operation).bootstrapGate},
	plan.StepUnjoinedGate:   {"checking that no cluster exists yet", (*operation).unjoinedGate},
	plan.StepJoinGate:       {"", (*operation).joinGate},
	plan.StepDisruptionGate: {"", (*operation).disruptionGate},
	plan.StepInstall:        {"installing", (*operation).install},
	plan.StepAwaitInstall:   {"", (*operation).awaitInstall},
	plan.StepVerifyBoot:     {"", (*operation).verifyBoot},
	plan.StepBootstrap:      {"bootstrapping etcd", (*operation).bootstrap},
	plan.StepRestoreGate:    {"checking that the old cluster is gone", (*operation).restoreGate},
	plan.StepSaveMember:     {"", (*operation).saveMember},
	plan.StepMark:           {"", (*operation).markRestore},
	plan.StepVerifyRestore:  {"reading the data back", (*operation).verifyRestore},
	plan.StepRecover:        {"recovering etcd", (*operation).recoverEtcd},
	plan.StepVoidJournal:    {"", (*operation).voidJournal},
	plan.StepRejoin:         {"", (*operation).rejoin},
	plan.StepRestartKubelet: {"restarting the kubelet", (*operation).restartKubelet},
	plan.StepAwaitWorker:    {"", (*operation).awaitWorker},
	plan.StepValidate:       {"", (*operation).validate},
	plan.StepApply:          {"applying the config", (*operation).apply},
	plan.StepTry:            {"trying the config", (*operation).try},
	plan.StepConfirm:        {"checking that the node stays reachable", (*operation).confirm},
	plan.StepStage:          {"staging the config", (*operation).stage},
	plan.StepAwaitRestarts:  {"", (*operation).awaitRestarts},
	plan.StepHandOver:       {"", (*operation).handOver},
	plan.StepCordon:         {"", (*operation).cordon},
	plan.StepDrain:          {"", (*operation).drain},
	plan.StepReboot:         {"rebooting", (*operation).reboot},
	plan.StepAwaitReboot:    {"", (*operation).awaitReboot},
	plan.StepAwaitHealthy:   {"", (*operation).awaitHealthy},
	plan.StepUncordon:       {"", (*operation).uncordon},
	plan.StepBeforeHook:     {"running the hook beforeDisrupt", (*operation).beforeHook},
	plan.StepAfterHook:      {"running the hook afterDisrupt", (*operation).afterHook},
	plan.StepRemoveHook:     {"running the hook afterRemove", (*operation).removeHook},
	plan.StepAwaitDead:      {"making sure that the machine is dead", (*operation).awaitDead},
	plan.StepSnapshot:       {"taking a snapshot of etcd", (*operation).snapshotEtcd},
	plan.StepLeaveEtcd:      {"", (*operation).leaveEtcd},
	plan.StepWipe:           {"", (*operation).wipe},
	plan.StepAwaitWipe:      {"", (*operation).awaitWipe},
	plan.StepAwaitReset:     {"", (*operation).awaitReset},
	plan.StepFinishWipe:     {"", (*operation).finishWipe},
	plan.StepRestore:        {"", (*operation).restore},
	plan.StepMetadata:       {"", (*operation).setMetadata},
	plan.StepRegister:       {"", (*operation).register},
	plan.StepPull:           {"", (*operation).pull},
	plan.StepUpgrade:        {"installing the new Talos", (*operation).upgrade},
	plan.StepUpgradeLegacy:  {"installing the new Talos and rebooting", (*operation).upgradeLegacy},
	plan.StepVerifyUpgrade:  {"", (*operation).verifyUpgrade},
	plan.StepVerifyPrograms: {"", (*operation).verifyPrograms},
	plan.StepSyncManifests:  {"syncing the bootstrap manifests", (*operation).syncManifests},
	plan.StepDropCheckpoint: {"going through the CPU policy none", (*operation).dropCheckpoint},
	plan.StepVerifyCPUs:     {"", (*operation).verifyCPUs},
	plan.StepAwaitPages:     {"", (*operation).awaitPages},
	plan.StepAdvertisePages: {"", (*operation).advertisePages},
	plan.StepAwaitStorage:   {"", (*operation).awaitStorage},
	plan.StepDeleteNode:     {"deleting the Node", (*operation).deleteNode},
	plan.StepRetireNode:     {"deleting the former Node", (*operation).retireNode},
	plan.StepRemoved:        {"", (*operation).removed},
	plan.StepAwaitMachine:   {"", (*operation).awaitMachine},
}
