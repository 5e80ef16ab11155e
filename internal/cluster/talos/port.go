package talos

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/base/wait"
)

// Port is a machine's API port, as the knocks at it have found it.
type Port struct {
	Address string
	shut    bool
}

// Opens knocks, and returns true as soon as a port that was shut takes a connection, even
// if an earlier call found it so. Otherwise it returns when the context ends.
func (p *Port) Opens(ctx context.Context, every time.Duration) bool {
	target := net.JoinHostPort(p.Address, strconv.Itoa(constants.ApidPort))
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", target)
		if err == nil {
			_ = conn.Close()
		}
		if err == nil && p.shut {
			return true
		}
		if p.shut = err != nil; !wait.Sleep(ctx, every) {
			return false
		}
	}
}
