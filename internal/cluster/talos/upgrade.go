package talos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/proto"
	"google.golang.org/grpc/codes"
)

// store is CRI's containerd. Talos keeps its own images, the kubelet's and the
// installer's among them, in a namespace apart from the pods'.
func store(system bool) *common.ContainerdInstance {
	instance := &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: common.ContainerdNamespace_NS_CRI}
	if system {
		instance.Namespace = common.ContainerdNamespace_NS_SYSTEM
	}
	return instance
}

// PullLegacy pulls an image on a Talos before 1.13.
func (c *Conn) PullLegacy(ctx context.Context, image string, system bool) error {
	return c.client.ImagePull(ctx, store(system).GetNamespace(), image) //nolint:staticcheck,nolintlint // Talos 1.12 has no other.
}

// Pull pulls an image.
func (c *Conn) Pull(ctx context.Context, image string, system bool) error {
	stream, err := c.client.ImageClient.Pull(ctx, &machineapi.ImageServicePullRequest{Containerd: store(system), ImageRef: image})
	for err == nil {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// UpgradeLegacy asks a Talos before 1.13 to install an image and reboot. It answers
// before the installer runs. force skips its own check of etcd.
func (c *Conn) UpgradeLegacy(ctx context.Context, image string, force bool) error {
	withImage, withForce := client.WithUpgradeImage(image), client.WithUpgradeForce(force)
	_, err := c.client.UpgradeWithOptions(ctx, withImage, withForce) //nolint:staticcheck,nolintlint // Talos 1.12 has no other.
	return err
}

// InstallerError is an installer that ran and failed.
type InstallerError struct {
	ExitCode int32
	// Output is the last that it said.
	Output string
}

func (e *InstallerError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the installer exited with %d: %s", e.ExitCode, e.Output), ": ")
}

// Upgrade writes a pulled image to the disk, for the next boot. Talos checks nothing
// first, and ends the stream with OK whatever the installer's exit code.
func (c *Conn) Upgrade(ctx context.Context, image string) error {
	stream, err := c.client.LifecycleClient.Upgrade(ctx, &machineapi.LifecycleServiceUpgradeRequest{
		Containerd: store(true), Source: &machineapi.InstallArtifactsSource{ImageName: image},
	})
	said := ""
	for err == nil {
		var reply *machineapi.LifecycleServiceUpgradeResponse
		reply, err = stream.Recv()
		switch progress := reply.GetProgress().GetResponse().(type) {
		case *machineapi.LifecycleServiceInstallProgress_Message:
			if line := strings.TrimSpace(progress.Message); line != "" {
				said = line
			}
		case *machineapi.LifecycleServiceInstallProgress_ExitCode:
			if progress.ExitCode != 0 {
				return &InstallerError{ExitCode: progress.ExitCode, Output: said}
			}
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the installer ended without an exit code")
	}
	return err
}

// Installing reports whether an installer is running. Talos has no call for that, but it
// takes the installer's lock before it refuses a request without an image.
func (c *Conn) Installing(ctx context.Context) (bool, error) {
	err := c.Upgrade(ctx, "")
	if Code(err) == codes.InvalidArgument {
		return false, nil
	} else if Code(err) == codes.FailedPrecondition && strings.Contains(err.Error(), "in progress") {
		return true, nil
	}
	return false, err
}

// SequenceError follows the machine's events until the named sequence fails, and returns
// why. It returns "" once the stream ends.
func (c *Conn) SequenceError(ctx context.Context, name string) string {
	stream, err := c.client.Events(ctx)
	for err == nil {
		var raw *machineapi.Event
		if raw, err = stream.Recv(); err != nil {
			break
		}
		var sequence machineapi.SequenceEvent
		isSequence := strings.HasSuffix(raw.GetData().GetTypeUrl(), ".SequenceEvent") &&
			proto.Unmarshal(raw.GetData().GetValue(), &sequence) == nil
		if isSequence && sequence.GetSequence() == name && sequence.GetError() != nil {
			return strings.Join(strings.Fields(sequence.GetError().GetMessage()), " ")
		}
	}
	return ""
}
