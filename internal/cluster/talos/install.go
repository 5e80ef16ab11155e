package talos

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/protoenc"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/talward/talward/internal/model/facts"
)

// unattendedStatus is the spec of Talos 1.14's UnattendedInstallStatus, which the library lacks.
type unattendedStatus struct {
	Image string `protobuf:"1"`
	Phase int    `protobuf:"2"`
	Error string `protobuf:"3"`
}

const unattendedFailed = 4

// readInstall leaves the state empty if it cannot be read, as from an older Talos.
func (c *Conn) readInstall(ctx context.Context) facts.Install {
	const statuses = "UnattendedInstallStatuses.runtime.talos.dev"
	wire, _, err := c.readRaw(ctx, resource.NewMetadata(runtime.NamespaceName, statuses, "unattended-install", resource.VersionUndefined))
	var status unattendedStatus
	if err != nil || protoenc.Unmarshal(wire, &status) != nil {
		return facts.Install{}
	}
	return facts.Install{Error: status.Error, Failed: status.Phase == unattendedFailed}
}
