package talos

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/wait"
)

// PortOpens knocks at a machine's API port, and returns true as soon as a port that was
// shut takes a connection. Otherwise it returns when the context ends.
func PortOpens(ctx context.Context, address string, every time.Duration) bool {
	target, shut := net.JoinHostPort(address, strconv.Itoa(constants.ApidPort)), false
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", target)
		if err == nil {
			_ = conn.Close()
		}
		if err == nil && shut {
			return true
		}
		if shut = err != nil; !wait.Sleep(ctx, every) {
			return false
		}
	}
}
