package lab

import (
	"context"
	"net"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/pki"
)

// Interceptor stands between a client and a call that a machine serves. It
// may carry the call out or not, and its error replaces the reply.
type Interceptor func(node, method string, call func() error) error

// Intercept sets the interceptor, or with nil removes it. It sees every unary call,
// and the streams that do something and then end.
func (l *Lab) Intercept(interceptor Interceptor) {
	l.locked(func() { l.intercept = interceptor })
}

// finiteStreams can have their replies held back. A watch or a log never ends.
var finiteStreams = []string{"Upgrade", "Pull", "EtcdSnapshot", "EtcdRecover"}

// intercepted runs a call, and sends its replies once the interceptor has let them through.
func (b *boot) intercepted(c call, run func(send func(proto.Message) error) error, send func(proto.Message) error) error {
	if under(b.lab, func() bool { return b.machinedGone }) {
		return errMachinedGone
	}
	intercept := under(b.lab, func() Interceptor { return b.lab.intercept })
	streams := c.descriptor.IsStreamingServer() || c.descriptor.IsStreamingClient()
	if intercept == nil || streams && !slices.Contains(finiteStreams, c.method) {
		return run(send)
	}
	var replies []proto.Message
	err := intercept(b.name, c.method, func() error {
		return run(func(reply proto.Message) error {
			replies = append(replies, proto.Clone(reply))
			return nil
		})
	})
	if err != nil {
		return err
	}
	if len(replies) == 0 && !c.descriptor.IsStreamingServer() {
		// The interceptor answered OK for a call that it did not make.
		return send(newMessage(c.descriptor.Output()))
	}
	for _, reply := range replies {
		if err := send(reply); err != nil {
			return err
		}
	}
	return nil
}

// InterceptKubernetes puts an interceptor in front of the API servers, for every
// connection from outside the machines that is made from now on.
func (l *Lab) InterceptKubernetes(interceptor controlplane.Interceptor) error {
	socket, err := listen(net.JoinHostPort(l.endpoint.Addr().String(), "0"))
	if err != nil {
		return err
	}
	tap := &controlplane.Tap{APIServer: l.apiServer, Intercept: interceptor, Identity: func() (pki.Pair, []string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.kubeCA, l.certificateHosts()
	}}
	l.running.Go(func() { tap.Serve(l.ctx, socket) })
	l.locked(func() { l.apiFront = socket.Addr().String() })
	return nil
}

// Settle returns once every machine has come as far as it can by itself.
func (l *Lab) Settle(ctx context.Context) error {
	if err := l.settle(ctx); err != nil {
		return err
	}
	return l.awaitKubernetes(ctx)
}
