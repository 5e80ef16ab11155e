package talos

import (
	"context"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/model/facts"
)

// markKey is talward's key in META, which outlasts a wipe of EPHEMERAL. Talos numbers its own
// keys upwards from 6, and the three that it sets aside for users may be in use.
const markKey = 0x74

// ReadMark reads what WriteMark has left.
func (c *Conn) ReadMark(ctx context.Context, m *facts.Machine) {
	key, err := safe.StateGetByID[*runtime.MetaKey](ctx, c.client.COSI, runtime.MetaKeyTagToID(markKey))
	if err == nil {
		m.Traces.Mark = key.TypedSpec().Value
	} else if ignoreNotFound(err) != nil {
		m.Traces.MarkProblem = Reason(err)
	}
}

// WriteMark stores a text on the machine's system disk.
func (c *Conn) WriteMark(ctx context.Context, text string) error {
	return c.client.MetaWrite(ctx, markKey, []byte(text))
}

// DeleteMark succeeds if there is none.
func (c *Conn) DeleteMark(ctx context.Context) error {
	if err := c.client.MetaDelete(ctx, markKey); Code(err) != codes.NotFound {
		return err
	}
	return nil
}
