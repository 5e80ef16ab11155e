package qemu

import (
	"context"
	"encoding/binary"
	"net"
	"time"
)

// serveTime answers SNTP with the host's clock. Talos starts neither etcd nor the kubelet
// until its time is in sync.
func (n *Network) serveTime(ctx context.Context) error {
	return n.do(func() error {
		socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp4", Gateway+":123")
		if err != nil {
			return err
		}
		n.listeners = append(n.listeners, socket)
		go func() {
			request := make([]byte, ntpSize)
			for {
				size, client, err := socket.ReadFrom(request)
				if err != nil {
					return
				}
				if size == ntpSize {
					_, _ = socket.WriteTo(ntpReply(request, time.Now()), client)
				}
			}
		}()
		return nil
	})
}

const (
	ntpSize = 48
	// ntpEpoch is the seconds from 1900 to 1970.
	ntpEpoch = 2208988800
)

// ntpReply is that of a primary server, as in RFC 4330.
func ntpReply(request []byte, now time.Time) []byte {
	const versionBits, serverMode, stratum, microsecond = 0x38, 4, 1, 0xec
	stamp := uint64(now.Unix()+ntpEpoch)<<32 | uint64(now.Nanosecond())<<32/1e9
	reply := []byte{request[0]&versionBits | serverMode, stratum, request[2], microsecond, 12: 'L', 'O', 'C', 'L'}
	reply = binary.BigEndian.AppendUint64(reply, stamp) // reference
	reply = append(reply, request[40:48]...)            // originate
	reply = binary.BigEndian.AppendUint64(reply, stamp) // receive
	return binary.BigEndian.AppendUint64(reply, stamp)  // transmit
}
