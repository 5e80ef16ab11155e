package recording

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

const (
	// patience is for one request. Talos waits for etcd and for a registry as long as its caller does.
	patience = 20 * time.Second
	// quiet ends the stream of events, which Talos never ends.
	quiet = 500 * time.Millisecond
)

// Record asks the machine at an address every probe, and changes nothing on it. The config must
// have the role os:admin; nil is for maintenance mode. A request that gets no answer in time is left out.
func Record(ctx context.Context, address string, config *clientconfig.Config) (*Recording, error) {
	trust := client.WithTLSConfig(&tls.Config{InsecureSkipVerify: true}) //nolint:gosec // Maintenance mode has no CA to check against.
	if config != nil {
		trust = client.WithConfig(config)
	}
	api, err := client.New(ctx, trust, client.WithEndpoints(net.JoinHostPort(address, strconv.Itoa(constants.ApidPort))))
	if err != nil {
		return nil, err
	}
	defer api.Close()

	r := blank()
	for p := range r.probes {
		// A machine that is on its way may soon take what it would refuse now, and its etcd keeps a caller waiting.
		atRest := r.Stage() == runtime.MachineStageRunning || r.Stage() == runtime.MachineStageMaintenance
		if !atRest && (p.form == asRefusal || strings.HasPrefix(p.name, "Etcd")) || p.harmless != nil && !p.harmless(r) {
			continue
		}
		replies, err := p.ask(ctx, api.Conn())
		refused := status.Convert(err)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && len(r.Resources) == 0, refused.Code() == codes.Unavailable && !isThere(ctx, api.Conn()):
			return nil, fmt.Errorf("%s: %s: %w", address, p.name, err)
		case refused.Code() == codes.DeadlineExceeded:
		case err != nil || p.form == asRefusal:
			r.Refusals[p.name] = Refusal{Code: refused.Code(), Message: refused.Message()}
		default:
			if err := r.keep(p, replies); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", address, p.name, err)
			}
		}
	}
	return r, nil
}

// isThere tells a machine that passes on etcd's Unavailable from one that has gone away.
func isThere(ctx context.Context, conn grpc.ClientConnInterface) bool {
	_, err := probes[0].ask(ctx, conn)
	return err == nil
}

// messages returns an empty request and an empty reply of a gRPC method.
func messages(method string) (request, reply proto.Message, err error) {
	dotted := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(dotted))
	descriptor, isMethod := found.(protoreflect.MethodDescriptor)
	if err != nil || !isMethod {
		return nil, nil, status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	input, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.Input().FullName())
	if err != nil {
		return nil, nil, err
	}
	output, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.Output().FullName())
	if err != nil {
		return nil, nil, err
	}
	return input.New().Interface(), output.New().Interface(), nil
}

// ask treats every call as a stream, which on the wire a unary one is too.
func (p probe) ask(ctx context.Context, conn grpc.ClientConnInterface) (replies []proto.Message, err error) {
	_, empty, err := messages(p.method)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, p.method)
	if err != nil {
		return nil, err
	}
	// The reason for a failure to send comes as the reply.
	_ = stream.SendMsg(p.request)
	_ = stream.CloseSend()
	endless := p.method == machineapi.MachineService_Events_FullMethodName
	silence := time.AfterFunc(patience+time.Second, cancel)
	defer silence.Stop()
	for {
		reply := proto.Clone(empty)
		if err := stream.RecvMsg(reply); errors.Is(err, io.EOF) || endless && status.Code(err) == codes.Canceled {
			return replies, nil
		} else if err != nil {
			return nil, err
		}
		if replies = append(replies, reply); endless {
			silence.Reset(quiet)
		}
	}
}

func (r *Recording) keep(p probe, replies []proto.Message) error {
	switch p.form {
	case asResources:
		r.Resources[p.key] = nil
		for _, reply := range replies {
			item, err := p.decode(reply.(*cosiapi.ListResponse).GetResource())
			if err != nil {
				return err
			}
			r.Resources[p.key] = append(r.Resources[p.key], item)
		}
	case asFile:
		content := ""
		for _, reply := range replies {
			content += string(reply.(*common.Data).GetBytes())
		}
		r.Files[p.key] = publicFile(p.key, content)
	case asFolder:
		r.Folders[p.key] = []string{}
		for _, reply := range replies {
			r.Folders[p.key] = append(r.Folders[p.key], reply.(*machineapi.FileInfo).GetRelativeName())
		}
	default:
		r.Replies[p.key] = publicReplies(replies)
	}
	return nil
}

func (p probe) decode(wire *cosiapi.Resource) (resource.Resource, error) {
	raw, err := protobuf.Unmarshal(wire)
	if err != nil {
		return nil, err
	}
	if p.secret {
		return withoutSpec(*raw.Metadata()), nil
	}
	item, err := protobuf.UnmarshalResource(raw)
	if err == nil {
		mask(item)
	}
	return item, err
}

func withoutSpec(metadata resource.Metadata) resource.Resource {
	item := resource.NewTombstone(metadata)
	*item.Metadata() = metadata
	return item
}
