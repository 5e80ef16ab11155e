package lab

import (
	"context"
	"errors"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"
	"github.com/cosi-project/runtime/pkg/state/registry"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/talward/talward/internal/base/wait"
)

const installStatusType = "UnattendedInstallStatuses.runtime.talos.dev"

type installPhase int

const (
	installPending installPhase = iota
	installRunning
	installDone
	installAwaitsReboot
	installFailed
)

func (p installPhase) MarshalText() ([]byte, error) {
	return []byte([]string{"pending", "installing", "installed", "waiting-for-reboot", "failed"}[p]), nil
}

// installStatus is a resource that came with 1.14.
type installStatus struct {
	Image string       `yaml:"image,omitempty" protobuf:"1"`
	Phase installPhase `yaml:"phase,omitempty" protobuf:"2"`
	Error string       `yaml:"error,omitempty" protobuf:"3"`
}

func (s installStatus) DeepCopy() installStatus { return s }

type installStatusKind struct{}

func (installStatusKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return meta.ResourceDefinitionSpec{
		Type: installStatusType, DefaultNamespace: runtime.NamespaceName,
		PrintColumns: []meta.PrintColumn{{Name: "Phase", JSONPath: "{.phase}"}},
	}
}

type installStatusResource = typed.Resource[installStatus, installStatusKind]

func init() {
	must(protobuf.RegisterDynamic[installStatus](installStatusType, &installStatusResource{}))
}

func (b *boot) publishInstall(phase installPhase, err error) {
	status := installStatus{Image: b.active.installImage, Phase: phase}
	if err != nil {
		status.Error = err.Error()
	}
	metadata := resource.NewMetadata(runtime.NamespaceName, installStatusType, "unattended-install", resource.VersionUndefined)
	b.publish(typed.NewResource[installStatus, installStatusKind](metadata, status))
}

// installUnattended is 1.14's controller. It works beside the boot sequence, so the stage stays
// booting. It waits for its disk, and is restarted after a failure, each time a little later.
// It reports whether this boot goes on.
func (b *boot) installUnattended(ctx context.Context) (goesOn bool) {
	must(registry.NewResourceRegistry(b.resources).Register(context.Background(), &installStatusResource{}))
	obstacle := func() string {
		if _, err := b.installDisk(b.active); err != nil {
			b.publishInstall(installPending, errors.New("no disk matched the selector"))
			return "no install disk"
		}
		b.publishInstall(installRunning, nil)
		return b.pullInstaller()
	}
	for pause := 500 * time.Millisecond; ; pause = min(pause*3/2, time.Minute) {
		if !b.waitWhile(ctx, obstacle) || !wait.Sleep(ctx, b.timings().Install) {
			return false
		}
		ended := under(b.lab, func() bool {
			err := b.installTasks()
			if err == nil {
				b.publishInstall(installAwaitsReboot, nil)
				b.request(b.restartSequence(""))
				return true
			}
			b.say("the install failed", "error", err)
			// The next attempt finds the META that the installer has left, and takes that for success.
			if goesOn = b.systemDisk() != nil; goesOn {
				b.publishDisks()
				b.publishInstall(installDone, nil)
			} else {
				b.stuck = "the install failed"
				b.publishInstall(installFailed, errInstallerExit)
			}
			return goesOn
		})
		if ended || !wait.Sleep(ctx, pause) {
			return goesOn
		}
	}
}
