package talos

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestAReasonNamesNoSocketInsideTalos(t *testing.T) {
	const dialing = `connection error: desc = "transport: Error while dialing: `
	const inTransit = "Talos is shutting down or starting, and "
	for message, want := range map[string]string{
		dialing + `dial unix /system/run/machined/machine.sock: connect: no such file or directory"`: inTransit + "its machined does not run",
		dialing + `dial unix /system/run/machined/machine.sock: connect: connection refused"`:        inTransit + "its machined does not run",
		dialing + `dial unix:///run/containerd/containerd.sock: timeout"`:                            inTransit + "its containerd does not run",
		dialing + `dial tcp 192.0.2.1:50000: connect: connection refused"`:                           "connection refused",
	} {
		if got := Reason(status.Error(codes.Unavailable, message)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", message, got, want)
		}
	}
}
