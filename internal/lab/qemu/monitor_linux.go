package qemu

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"time"
)

// monitor speaks QMP to one run of QEMU.
type monitor struct {
	socket  *os.File
	replies *json.Decoder
}

// newMonitor also returns QEMU's end of the connection.
func newMonitor() (*monitor, *os.File, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	socket := os.NewFile(uintptr(ends[0]), "monitor")
	return &monitor{socket, json.NewDecoder(socket)}, os.NewFile(uintptr(ends[1]), "monitor"), nil
}

type request struct {
	Execute   string   `json:"execute"`
	Arguments ejection `json:"arguments,omitzero"`
}

type ejection struct {
	Device string `json:"device"`
	Force  bool   `json:"force"`
}

func (m *monitor) call(r request) error {
	_ = m.socket.SetDeadline(time.Now().Add(time.Minute))
	err := json.NewEncoder(m.socket).Encode(r)
	for err == nil {
		// The greeting and events have neither field.
		var reply struct {
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		if err = m.replies.Decode(&reply); reply.Error != nil {
			return fmt.Errorf("%s: %s", r.Execute, reply.Error.Desc)
		} else if reply.Return != nil {
			return nil
		}
	}
	return fmt.Errorf("%s: %w", r.Execute, err)
}
