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
	StepJoinGate       Step = "join-gate"
	StepDisruptionGate Step = "disruption-gate"
	StepInstall        Step = "install"
	StepAwaitInstall   Step = "await-install"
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
)

// recipe is the choices from which a node's steps follow.
type recipe struct {
	controlPlane bool
	install      bool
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
}

func when(condition bool, steps ...Step) []Step {
	if condition {
		return steps
	}
	return nil
}

func (r recipe) risk() gate.Risk {
	if r.bootstrap {
		return gate.Risk{}
	}
	return gate.Risk{Reboot: r.reboot, CutOff: r.controlPlane && r.try, APIServer: r.restartsAPIServer}
}

func (r recipe) steps() []Step {
	disrupts := r.risk().Reboot
	return slices.Concat(
		when(r.bootstrap, StepBootstrapGate),
		when(r.install && !r.bootstrap, StepJoinGate),
		when(r.stage, StepValidate),
		when(r.risk() != gate.Risk{}, StepDisruptionGate),
		[]Step{StepOpen},

		when(r.install, StepInstall, StepAwaitInstall),
		when(r.try, StepTry),
		when(r.confirm, StepConfirm),
		when(r.apply, StepApply),
		when(r.restarts && !r.reboot && !r.bootstrap, StepAwaitRestarts),

		when(disrupts && r.controlPlane, StepHandOver),
		// A drain can take long, so the gates are asked again after it.
		when(disrupts, StepCordon, StepDrain, StepDisruptionGate),
		when(r.stage, StepStage),
		when(r.reboot, StepReboot, StepAwaitReboot),

		when(r.bootstrap, StepBootstrap),
		[]Step{StepAwaitHealthy, StepUncordon},
		when(!r.staysOpen, StepClose),
	)
}
