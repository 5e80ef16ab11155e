package talos

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/talward/talward/internal/testenv"
)

func TestAPortThatStaysAsItIsIsNoSign(t *testing.T) {
	subnet := testenv.Subnet(t)
	open, err := new(net.ListenConfig).Listen(t.Context(), "tcp", subnet+"1:50000")
	if err != nil {
		t.Fatal(err)
	}
	defer open.Close()
	for _, address := range []string{subnet + "1", subnet + "2"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if PortOpens(ctx, address, 10*time.Millisecond) || ctx.Err() == nil {
			t.Errorf("%s was taken for a port that has opened", address)
		}
		cancel()
	}
}
