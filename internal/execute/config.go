package execute

import (
	"bytes"
	"context"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// validate spares a node its drain when Talos would not take the config.
func (o *operation) validate(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		switch err := conn.Validate(ctx, o.node.Desired.Bytes); {
		case talos.Unanswered(err):
			return "Talos to validate the config", nil
		case err != nil:
			return "", rejected("take the config", err)
		}
		return "", nil
	})
}

func (o *operation) apply(ctx context.Context) error { return o.save(ctx, o.node.Desired.Bytes) }

func (o *operation) save(ctx context.Context, config []byte) error {
	return o.send(ctx, config, (*talos.Conn).Apply, func(m facts.Machine) bool {
		return bytes.Equal(m.Active.Bytes, config) && bytes.Equal(m.Persistent.Bytes, config)
	})
}

// stage and a reboot work on every Talos, where the REBOOT mode went with 1.14.
func (o *operation) stage(ctx context.Context) error {
	config := o.node.Desired.Bytes
	return o.send(ctx, config, (*talos.Conn).Stage, func(m facts.Machine) bool { return bytes.Equal(m.Persistent.Bytes, config) })
}

// send gives the node a config until it shows that it has it.
func (o *operation) send(
	ctx context.Context, config []byte, call func(*talos.Conn, context.Context, []byte) error, arrived func(facts.Machine) bool,
) error {
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		if arrived(m) {
			o.expected = m
			return "", nil
		}
		return "Talos to store the config", o.change(ctx, m, "take the config", func(ctx context.Context) error {
			return call(conn, ctx, config)
		})
	})
}
