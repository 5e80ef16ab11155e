package talos

import (
	"bytes"
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/protoenc"

	"github.com/talward/talward/internal/model/facts"
)

// These are parts of the specs of Talos 1.14's storage resources, which the library lacks.
type (
	logicalVolumeStatus struct {
		FullName string `protobuf:"4"`
		Layout   string `protobuf:"7"`
	}
	lvmValidationError struct {
		Group   string `protobuf:"1"`
		Message string `protobuf:"2"`
	}
	arrayStatus struct {
		Error    string `protobuf:"4"`
		Metadata string `protobuf:"9"`
	}
)

// readArrays asks only a machine whose config has LVM or RAID. What cannot be read stays empty.
func (c *Conn) readArrays(ctx context.Context, config []byte) (a facts.Arrays) {
	if !bytes.Contains(config, []byte("LVMVolumeGroupConfig")) && !bytes.Contains(config, []byte("LVMLogicalVolumeConfig")) &&
		!bytes.Contains(config, []byte("RAIDArrayConfig")) {
		return a
	}
	a = facts.Arrays{Layouts: map[string]string{}, Metadata: map[string]string{}, Problems: map[string]string{}}
	for _, volume := range listStorage[logicalVolumeStatus](ctx, c, "LVMLogicalVolumeStatuses") {
		a.Layouts[volume.FullName] = volume.Layout
	}
	for id, refusal := range listStorage[lvmValidationError](ctx, c, "LVMValidationErrors") {
		a.Problems["LVM's "+id] = refusal.Message
	}
	for id, array := range listStorage[arrayStatus](ctx, c, "MDArrayStatuses") {
		if a.Metadata[id] = array.Metadata; array.Error != "" {
			a.Problems["the array "+id] = array.Error
		}
	}
	return a
}

func listStorage[Spec any](ctx context.Context, c *Conn, kind string) map[resource.ID]Spec {
	list, _ := c.client.COSI.List(ctx, resource.NewMetadata("storage", kind+".storage.talos.dev", "", resource.VersionUndefined),
		state.WithListUnmarshalOptions(state.WithSkipProtobufUnmarshal()))
	specs := map[resource.ID]Spec{}
	for _, item := range list.Items {
		var spec Spec
		if wire, err := rawSpec(item); err == nil && protoenc.Unmarshal(wire, &spec) == nil {
			specs[item.Metadata().ID()] = spec
		}
	}
	return specs
}
