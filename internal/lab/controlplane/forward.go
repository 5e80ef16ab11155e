package controlplane

import (
	"context"
	"io"
	"net"
	"sync"
)

// Backend returns where a new connection goes and a context whose end cuts it.
// An empty address refuses the connection.
type Backend func() (address string, alive context.Context)

// Forward passes connections on until the context ends.
func Forward(ctx context.Context, listener net.Listener, backend Backend) {
	var open sync.WaitGroup
	defer open.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		front, err := listener.Accept()
		if err != nil {
			return
		}
		open.Go(func() {
			defer front.Close()
			address, alive := backend()
			if address == "" {
				return
			}
			back, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return
			}
			cut := func() { _, _ = front.Close(), back.Close() }
			defer context.AfterFunc(ctx, cut)()
			defer context.AfterFunc(alive, cut)()
			open.Go(func() {
				defer cut()
				_, _ = io.Copy(back, front)
			})
			defer cut()
			_, _ = io.Copy(front, back)
		})
	}
}
