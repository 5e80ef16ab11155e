package talos

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/talward/talward/internal/lab/testenv"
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
		if (&Port{Address: address}).Opens(ctx, 10*time.Millisecond) || ctx.Err() == nil {
			t.Errorf("%s was taken for a port that has opened", address)
		}
		cancel()
	}
}

func TestAPortThatOpensBetweenTwoCallsIsASign(t *testing.T) {
	port := &Port{Address: testenv.Subnet(t) + "1"}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if port.Opens(ctx, 10*time.Millisecond) {
		t.Fatal("a shut port has opened")
	}
	open, err := new(net.ListenConfig).Listen(t.Context(), "tcp", port.Address+":50000")
	if err != nil {
		t.Fatal(err)
	}
	defer open.Close()
	ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if !port.Opens(ctx, 10*time.Millisecond) {
		t.Error("the opening was missed")
	}
}
