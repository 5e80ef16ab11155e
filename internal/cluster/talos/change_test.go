package talos

import (
	"context"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// refusingServer turns the first request away.
type refusingServer struct {
	machineapi.MachineServiceClient
	refusal  string
	requests int
}

func (s *refusingServer) ApplyConfiguration(
	context.Context, *machineapi.ApplyConfigurationRequest, ...grpc.CallOption,
) (*machineapi.ApplyConfigurationResponse, error) {
	if s.requests++; s.requests == 1 {
		return nil, status.Error(codes.FailedPrecondition, s.refusal)
	}
	return &machineapi.ApplyConfigurationResponse{}, nil
}

func TestAConfigIsSentAgainOnlyWhenTalosWasBusy(t *testing.T) {
	for refusal, again := range map[string]bool{
		"another apply configuration is already in progress":      true,
		"configuration was already applied and node is rebooting": false,
	} {
		server := &refusingServer{refusal: refusal}
		err := (&Conn{client: &client.Client{MachineClient: server}}).Apply(t.Context(), nil)
		if (err == nil) != again || (server.requests == 2) != again {
			t.Errorf("%s: got %v after %d requests", refusal, err, server.requests)
		}
	}
}
