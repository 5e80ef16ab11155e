package talos

import (
	"context"
	"io"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type fileServer struct {
	machineapi.MachineServiceClient
	grpc.ClientStream
	chunks []*common.Data
	end    error
}

func (s *fileServer) Read(context.Context, *machineapi.ReadRequest, ...grpc.CallOption) (grpc.ServerStreamingClient[common.Data], error) {
	return s, nil
}

func (s *fileServer) Recv() (*common.Data, error) {
	if len(s.chunks) == 0 {
		return nil, s.end
	}
	next := s.chunks[0]
	s.chunks = s.chunks[1:]
	return next, nil
}

func TestAFileThatIsCutShortIsAnError(t *testing.T) {
	chunks := []*common.Data{{Bytes: []byte("10")}, {}, {Bytes: []byte("24\n")}}
	for name, c := range map[string]struct {
		server fileServer
		want   string
		fails  bool
	}{
		"whole":     {server: fileServer{chunks: chunks, end: io.EOF}, want: "1024"},
		"absent":    {server: fileServer{end: status.Error(codes.NotFound, "")}},
		"late":      {server: fileServer{end: status.Error(codes.DeadlineExceeded, "")}, fails: true},
		"cancelled": {server: fileServer{chunks: chunks[:1], end: status.Error(codes.Canceled, "")}, fails: true},
		"relayed":   {server: fileServer{chunks: []*common.Data{{Metadata: &common.Metadata{Error: "no route"}}}, end: io.EOF}, fails: true},
	} {
		got, err := (&Conn{client: &client.Client{MachineClient: &c.server}}).readText(t.Context(), "/file")
		if (err != nil) != c.fails || err == nil && got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
