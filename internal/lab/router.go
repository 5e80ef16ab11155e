package lab

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	cosiserver "github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	timeapi "github.com/siderolabs/talos/pkg/machinery/api/time"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/talward/talward/internal/base/wait"
)

// apid takes every call on one listener, and serves it here or on other nodes.
type apid struct {
	*boot
	maintenance bool
}

// call is one request on its way to a node.
type call struct {
	service, method string
	descriptor      protoreflect.MethodDescriptor
	request         proto.Message
	stream          grpc.ServerStream
}

func newMessage(descriptor protoreflect.MessageDescriptor) proto.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	must(err)
	return kind.New().Interface()
}

func (a *apid) handle(_ any, stream grpc.ServerStream) error {
	name, _ := grpc.MethodFromServerStream(stream)
	c := call{stream: stream}
	c.service, c.method, _ = strings.Cut(strings.TrimPrefix(name, "/"), "/")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(c.service + "." + c.method))
	var ok bool
	if c.descriptor, ok = found.(protoreflect.MethodDescriptor); !ok {
		return status.Errorf(codes.Unimplemented, "unknown method %s", name)
	}
	c.request = newMessage(c.descriptor.Input())
	if err := stream.RecvMsg(c.request); err != nil {
		return err
	}
	ctx := withCaller(stream.Context(), a.maintenance)
	send := func(reply proto.Message) error { return stream.SendMsg(reply) }

	one, many := metadata.ValueFromIncomingContext(ctx, "node"), metadata.ValueFromIncomingContext(ctx, "nodes")
	switch {
	case a.maintenance || len(one)+len(many) == 0:
		return a.serve(ctx, c, send)
	case len(one) > 1:
		return status.Error(codes.InvalidArgument, "node metadata must be single-valued")
	case len(many) == 0:
		return a.forward(ctx, one[0], c, send)
	case len(many) == 1 && !a.forwards():
		return a.forward(ctx, many[0], c, send)
	case strings.HasPrefix(c.service, "cosi."):
		return status.Error(codes.InvalidArgument, "one-2-many proxying is not supported for COSI methods")
	case !a.forwards():
		return errNoForwarding
	}
	return a.fanOut(ctx, many, c, send)
}

var errNoForwarding = status.Error(codes.PermissionDenied, "no request forwarding")

func (a *apid) forwards() bool { return under(a.lab, func() bool { return a.effective.controlPlane }) }

// forward reaches only a configured node of the same cluster.
func (a *apid) forward(ctx context.Context, node string, c call, send func(proto.Message) error) error {
	var target *boot
	var through *listener
	a.lab.locked(func() {
		address, _ := netip.ParseAddr(strings.Trim(node, "[]"))
		for _, m := range a.lab.machines {
			if b := m.boot; b != nil {
				reached := b.clusterAddresses()
				if b == a.boot {
					reached = b.stack.answering()
				} else if !a.inCluster() {
					continue
				}
				if b.hostname() == node && len(reached) > 0 {
					address = reached[0]
				}
				l := b.listeners[address]
				if l != nil && l.certified && slices.Contains(reached, address) && bytes.Equal(l.ca, a.effective.talosCA.Certificate) {
					target, through = b, l
				}
			}
		}
	})
	unavailable := status.Errorf(codes.Unavailable, "connection error: dial tcp %s:%d: connect: connection refused", node, apidPort)
	switch {
	case target == a.boot:
		return a.serve(ctx, c, send)
	case !a.forwards():
		return errNoForwarding
	case target == nil:
		return unavailable
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(through.alive, cancel)()
	if err := target.serve(ctx, c, send); err == nil || through.alive.Err() == nil {
		return err
	}
	return unavailable
}

// fanOut puts each node's failure inside a reply that is itself OK.
func (a *apid) fanOut(ctx context.Context, nodes []string, c call, send func(proto.Message) error) error {
	merged := newMessage(c.descriptor.Output())
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, node := range nodes {
		deliver := func(reply proto.Message, about *common.Metadata) error {
			mu.Lock()
			defer mu.Unlock()
			stamp(reply.ProtoReflect(), about)
			if c.descriptor.IsStreamingServer() {
				return send(reply)
			}
			proto.Merge(merged, reply)
			return nil
		}
		running.Go(func() {
			err := a.forward(ctx, node, c, func(reply proto.Message) error { return deliver(reply, &common.Metadata{Hostname: node}) })
			if err != nil {
				_ = deliver(newMessage(c.descriptor.Output()), &common.Metadata{
					Hostname: node, Error: err.Error(), Status: status.Convert(err).Proto(),
				})
			}
		})
	}
	running.Wait()
	if c.descriptor.IsStreamingServer() {
		return nil
	}
	return send(merged)
}

// stamp sets the metadata of a streamed message, or of the one entry in a reply.
func stamp(message protoreflect.Message, about *common.Metadata) {
	fields := message.Descriptor().Fields()
	if field := fields.ByName("metadata"); field != nil {
		message.Set(field, protoreflect.ValueOfMessage(about.ProtoReflect()))
	} else if field := fields.ByName("messages"); field != nil {
		entries := message.Mutable(field).List()
		if entries.Len() == 0 {
			entries.AppendMutable()
		}
		stamp(entries.Get(0).Message(), about)
	}
}

// serve runs a call on this node.
func (b *boot) serve(ctx context.Context, c call, send func(proto.Message) error) error {
	if err := b.authorize(callerOf(ctx), c.service, c.method); err != nil {
		return err
	}
	var description *grpc.ServiceDesc
	var server any
	switch c.service {
	case machineapi.MachineService_ServiceDesc.ServiceName:
		description, server = &machineapi.MachineService_ServiceDesc, &machineService{boot: b}
	case machineapi.LifecycleService_ServiceDesc.ServiceName:
		description, server = &machineapi.LifecycleService_ServiceDesc, &lifecycleService{boot: b}
	case machineapi.ImageService_ServiceDesc.ServiceName:
		description, server = &machineapi.ImageService_ServiceDesc, &imageService{boot: b}
	case storage.StorageService_ServiceDesc.ServiceName:
		description, server = &storage.StorageService_ServiceDesc, &storageService{boot: b}
	case timeapi.TimeService_ServiceDesc.ServiceName:
		description, server = &timeapi.TimeService_ServiceDesc, &timeService{boot: b}
	case cosiapi.State_ServiceDesc.ServiceName:
		description, server = &cosiapi.State_ServiceDesc, cosiserver.NewState(b.readOnly())
	default:
		return status.Errorf(codes.Unimplemented, "the lab has no service %s", c.service)
	}
	if !b.release.lifecycle &&
		(description == &machineapi.LifecycleService_ServiceDesc || description == &machineapi.ImageService_ServiceDesc) {
		return status.Errorf(codes.Unimplemented, "unknown service %s", c.service)
	}

	if b.slow.Load() && !wait.Sleep(ctx, slowCall) {
		return status.FromContextError(ctx.Err()).Err()
	}
	return b.intercepted(c, func(send func(proto.Message) error) error {
		stream := &replayStream{ServerStream: c.stream, ctx: ctx, request: c.request, send: send}
		if i := slices.IndexFunc(description.Streams, func(s grpc.StreamDesc) bool { return s.StreamName == c.method }); i >= 0 {
			return description.Streams[i].Handler(server, stream)
		}
		method := description.Methods[slices.IndexFunc(description.Methods, func(m grpc.MethodDesc) bool { return m.MethodName == c.method })]
		reply, err := method.Handler(server, ctx, stream.RecvMsg, nil)
		if err != nil {
			return err
		}
		return stream.SendMsg(reply)
	}, send)
}

// replayStream gives a handler the request that the router has read already.
type replayStream struct {
	grpc.ServerStream
	ctx     context.Context
	request proto.Message
	send    func(proto.Message) error
}

func (s *replayStream) Context() context.Context { return s.ctx }

func (s *replayStream) SendMsg(message any) error { return s.send(message.(proto.Message)) }

func (s *replayStream) RecvMsg(message any) error {
	if s.request == nil {
		return s.ServerStream.RecvMsg(message)
	}
	proto.Merge(message.(proto.Message), s.request)
	s.request = nil
	return nil
}
