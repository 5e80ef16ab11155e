package talos

import (
	"context"
	"errors"
	"io"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc"
)

// download reads a stream of bytes. The library's reader ends without an error when
// the call times out or is cancelled, so that a part would pass for the whole.
type download struct {
	stream grpc.ServerStreamingClient[common.Data]
	cancel context.CancelFunc
	unread []byte
	err    error
}

func startDownload[Request any](ctx context.Context, request Request,
	call func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[common.Data], error),
) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := call(ctx, request)
	if err != nil {
		cancel()
		return nil, err
	}
	return &download{stream: stream, cancel: cancel}, nil
}

func (d *download) Read(buffer []byte) (int, error) {
	for len(d.unread) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		var data *common.Data
		data, d.err = d.stream.Recv()
		d.unread = data.GetBytes()
		if problem := data.GetMetadata().GetError(); problem != "" {
			d.err = errors.New(problem)
		}
	}
	n := copy(buffer, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *download) Close() error {
	d.cancel()
	return nil
}

func (c *Conn) openFile(ctx context.Context, path string) (io.ReadCloser, error) {
	return startDownload(ctx, &machineapi.ReadRequest{Path: path}, c.client.MachineClient.Read)
}
