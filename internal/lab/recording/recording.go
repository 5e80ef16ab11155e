// Package recording keeps what one Talos machine answered. Record asks a machine, Save and
// Load use a folder, and Serve gives the answers back as a Talos API, so that talward's own
// client can read a machine that is long gone. probes.go lists all that is asked.
package recording

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// Recording is one machine's answers. What has no entry was not asked.
type Recording struct {
	// Resources are COSI lists, by the names of their files. One whose spec is secret is a tombstone.
	Resources map[string][]resource.Resource
	// Replies are a call's messages, by its name. A unary call has one.
	Replies map[string][]proto.Message
	// Files are contents, and Folders the names in each, by path.
	Files   map[string]string
	Folders map[string][]string
	// Refusals are errors, by the name of the probe.
	Refusals map[string]Refusal
}

// Refusal is a gRPC status. Its code is OK if a request that should be refused was not.
type Refusal struct {
	Code    codes.Code
	Message string
}

func blank() *Recording {
	return &Recording{
		Resources: map[string][]resource.Resource{}, Replies: map[string][]proto.Message{},
		Files: map[string]string{}, Folders: map[string][]string{}, Refusals: map[string]Refusal{},
	}
}

// All returns the recorded resources of one Go type.
func All[T resource.Resource](r *Recording) (found []T) {
	for _, list := range r.Resources {
		for _, item := range list {
			if typed, ok := item.(T); ok {
				found = append(found, typed)
			}
		}
	}
	return found
}

// Stage is the stage that the machine was at.
func (r *Recording) Stage() runtime.MachineStage {
	for _, machine := range All[*runtime.MachineStatus](r) {
		return machine.TypedSpec().Stage
	}
	return runtime.MachineStageUnknown
}
