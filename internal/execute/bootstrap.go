package execute

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
)

// bootstrapPatience is how long a bootstrap that was sent may leave no trace
// before it is sent again. Talos pulls the etcd image first.
const bootstrapPatience = 2 * time.Minute

func (o *operation) bootstrap(ctx context.Context) error {
	var sent time.Time
	return o.await(ctx, func(ctx context.Context) (string, error) {
		if !sent.IsZero() && time.Since(sent) < bootstrapPatience {
			if o.Observer.Machine(ctx, o.spec).Etcd.Running {
				return "", nil
			}
			return "etcd to start", nil
		}
		if err := o.bootstrapGate(ctx); err != nil {
			return "", err
		}
		return o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			if m.Etcd.Running {
				return "", nil
			}
			pending := "etcd to start"
			err := o.change(ctx, m, "bootstrap etcd", func(ctx context.Context) error {
				switch err := conn.Bootstrap(ctx); talos.Code(err) {
				case codes.OK, codes.AlreadyExists:
					sent = time.Now()
				case codes.FailedPrecondition:
					pending = "Talos to allow the bootstrap (" + talos.Reason(err) + ")"
				default:
					return err
				}
				return nil
			})
			return pending, err
		})
	})
}
