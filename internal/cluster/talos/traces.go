package talos

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"

	"github.com/talward/talward/internal/model/facts"
)

// ReadTraces looks for signs that a configured machine has been in a cluster.
// What it cannot read stays unknown.
func (c *Conn) ReadTraces(ctx context.Context, m *facts.Machine) {
	// Until /var is mounted, every folder in it looks empty.
	volume, err := safe.StateGetByID[*block.VolumeStatus](ctx, c.client.COSI, constants.EphemeralPartitionLabel)
	if err != nil || volume.TypedSpec().Phase != block.VolumePhaseReady {
		return
	}
	reply, err := c.client.ServiceList(ctx)
	if err != nil {
		return
	}
	states := map[string]string{}
	for _, message := range reply.GetMessages() {
		for _, service := range message.GetServices() {
			states[service.GetId()] = service.GetState()
		}
	}
	// A service's own volumes are mounted only once it is past waiting.
	mounted := func(service string) bool {
		return states[service] != "" && states[service] != "Initialized" && states[service] != "Starting" && states[service] != "Waiting"
	}
	if mounted("etcd") {
		m.Traces.EtcdData, m.Traces.EtcdFailed = c.holds(ctx, constants.EtcdDataPath, "*"), states["etcd"] == "Failed"
	}
	members, err := safe.StateListAll[*cluster.Member](ctx, c.client.COSI)
	if err != nil {
		return
	}
	for member := range members.All() {
		if member.TypedSpec().MachineType.IsControlPlane() {
			m.Traces.ControlPlanes = append(m.Traces.ControlPlanes, member.TypedSpec().Hostname)
		}
	}
	if mounted("kubelet") {
		m.Traces.Joined = c.holds(ctx, constants.KubeletPKIDir, "kubelet-client-current.pem")
	}
}

// HoldsMon reports whether Rook's usual folder has the data of a Ceph mon.
func (c *Conn) HoldsMon(ctx context.Context) facts.Answer {
	return c.holds(ctx, "/var/lib/rook", "mon-*")
}

// HoldsData reports whether there is anything but folders at or below a path.
func (c *Conn) HoldsData(ctx context.Context, name string) facts.Answer {
	return c.finds(ctx, &machineapi.ListRequest{Root: name, Recurse: true}, func(file *machineapi.FileInfo) bool { return !file.GetIsDir() })
}

// holds reports whether a folder has a file whose name matches a pattern.
func (c *Conn) holds(ctx context.Context, folder, pattern string) facts.Answer {
	return c.finds(ctx, &machineapi.ListRequest{Root: folder}, func(file *machineapi.FileInfo) bool {
		matches, _ := path.Match(pattern, path.Base(file.GetRelativeName()))
		return matches && file.GetRelativeName() != "."
	})
}

// finds ends the listing at the first file that is wanted.
func (c *Conn) finds(ctx context.Context, request *machineapi.ListRequest, wanted func(*machineapi.FileInfo) bool) facts.Answer {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.client.LS(ctx, request)
	for err == nil {
		var file *machineapi.FileInfo
		switch file, err = stream.Recv(); {
		case err != nil:
		case file.GetError() != "":
			// This is about one file, which may have gone while the others were listed.
			return facts.Unknown
		case wanted(file):
			return facts.Yes
		}
	}
	if errors.Is(err, io.EOF) || strings.Contains(err.Error(), "no such file or directory") {
		return facts.No
	}
	return facts.Unknown
}
