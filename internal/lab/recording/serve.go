package recording

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"path"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	configpb "github.com/siderolabs/talos/pkg/machinery/api/resource/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/talward/talward/internal/lab/pki"
)

// Unrecorded is in the message of the error for a request that the recording has no answer to.
// Its code is Internal, which no client takes for "there is none" or "this Talos is older".
const Unrecorded = "the recording has no answer"

// Secrets stand in for what a recording leaves out. A machine in maintenance mode needs none.
type Secrets struct {
	// CA signs the server's certificate, and must have signed the client's.
	CA pki.Pair
	// Config is the body of each recorded MachineConfig. Without it they cannot be read.
	Config []byte
}

type server struct {
	*Recording
	config []byte
}

// Serve answers on port 50000 of a loopback address until stop is called.
func (r *Recording) Serve(ctx context.Context, address string, secrets Secrets) (stop func(), err error) {
	host, err := netip.ParseAddr(address)
	if err != nil || !host.IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", address)
	}
	security := &tls.Config{MinVersion: tls.VersionTLS13}
	if r.Stage() != runtime.MachineStageMaintenance {
		security.ClientAuth, security.ClientCAs = tls.RequireAndVerifyClientCert, secrets.CA.Pool()
	} else if secrets.CA, err = pki.Throwaway(); err != nil {
		return nil, err
	}
	own, err := secrets.CA.Issue(pki.Subject{Name: "recording", Hosts: []string{address}})
	if err != nil {
		return nil, err
	}
	if security.Certificates, err = own.TLS(); err != nil {
		return nil, err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(host, constants.ApidPort).String())
	if err != nil {
		return nil, err
	}
	api := grpc.NewServer(grpc.Creds(credentials.NewTLS(security)), grpc.UnknownServiceHandler(server{r, secrets.Config}.handle))
	go func() { _ = api.Serve(socket) }()
	return api.Stop, nil
}

func (s server) handle(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	request, _, err := messages(method)
	if err != nil {
		return err
	}
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	replies, err := s.answer(method, request)
	for _, reply := range replies {
		if err := stream.SendMsg(reply); err != nil {
			return err
		}
	}
	return err
}

// covers reports whether the answer to a probe is also that to a request.
func (p probe) covers(method string, request proto.Message) bool {
	own, isList := p.request.(*cosiapi.ListRequest)
	switch request := request.(type) {
	case *cosiapi.ListRequest:
		return isList && own.GetType() == request.GetType() && own.GetNamespace() == request.GetNamespace() &&
			proto.Size(request.GetOptions()) == 0
	case *cosiapi.GetRequest:
		if isList {
			return own.GetType() == request.GetType() && own.GetNamespace() == request.GetNamespace()
		}
	}
	return method == p.method && proto.Equal(request, p.request)
}

func (s server) answer(method string, request proto.Message) (replies []proto.Message, err error) {
	for p := range s.probes {
		if !p.covers(method, request) {
			continue
		}
		if refused, ok := s.Refusals[p.name]; ok {
			return nil, status.Error(refused.Code, refused.Message)
		} else if items, ok := s.Resources[p.key]; ok && p.form == asResources {
			return s.resources(items, request)
		} else if replies, ok := s.Replies[p.key]; ok && p.form == asReplies {
			return replies, nil
		} else if content, ok := s.Files[p.key]; ok && p.form == asFile {
			return []proto.Message{&common.Data{Bytes: []byte(content)}}, nil
		} else if names, ok := s.Folders[p.key]; ok && p.form == asFolder {
			for _, name := range names {
				replies = append(replies, &machineapi.FileInfo{Name: path.Join(p.key, name), RelativeName: name})
			}
			return replies, nil
		}
	}
	if list(&block.Device{}).covers(method, request) {
		return s.resources(s.impliedDevices(), request)
	}
	subject := ""
	switch request := request.(type) {
	case *machineapi.ReadRequest:
		subject = " of " + request.GetPath()
	case interface{ GetType() string }:
		subject = " of " + request.GetType()
	}
	return nil, status.Errorf(codes.Internal, "%s to %s%s", Unrecorded, path.Base(method), subject)
}

// impliedDevices stands in for the kernel's list in a recording that lacks it. Talos makes its
// discovered volumes from that list, and on blank and GPT disks there is one for each device.
func (r *Recording) impliedDevices() (devices []resource.Resource) {
	for _, volume := range All[*block.DiscoveredVolume](r) {
		device := block.NewDevice(block.NamespaceName, volume.Metadata().ID())
		*device.TypedSpec() = block.DeviceSpec{Type: volume.TypedSpec().Type, Parent: volume.TypedSpec().Parent}
		devices = append(devices, device)
	}
	return devices
}

// resources answers a List, or a Get from the list.
func (s server) resources(items []resource.Resource, request proto.Message) (replies []proto.Message, err error) {
	get, isGet := request.(*cosiapi.GetRequest)
	for _, item := range items {
		if isGet && item.Metadata().ID() != get.GetId() {
			continue
		}
		wire, err := s.encode(item)
		if err != nil {
			return nil, err
		}
		if isGet {
			return []proto.Message{&cosiapi.GetResponse{Resource: wire}}, nil
		}
		replies = append(replies, &cosiapi.ListResponse{Resource: wire})
	}
	if isGet {
		return nil, status.Errorf(codes.NotFound, "resource %s doesn't exist",
			resource.NewMetadata(get.GetNamespace(), get.GetType(), get.GetId(), resource.VersionUndefined))
	}
	return replies, nil
}

func (s server) encode(item resource.Resource) (*cosiapi.Resource, error) {
	raw, err := protobuf.FromResource(item)
	if err != nil {
		return nil, err
	}
	wire, err := raw.Marshal()
	switch {
	case err != nil || !resource.IsTombstone(item):
	case item.Metadata().Type() == config.MachineConfigType && s.config != nil:
		wire.Spec.ProtoSpec, err = proto.Marshal(&configpb.MachineConfigSpec{YamlMarshalled: s.config})
	default:
		err = status.Errorf(codes.Internal, "%s with the spec of %s", Unrecorded, item.Metadata().Type())
	}
	return wire, err
}
