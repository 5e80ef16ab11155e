package lab

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/talward/talward/internal/lab/controlplane"
)

// machineService is Talos's MachineService for one boot.
type machineService struct {
	machineapi.UnimplementedMachineServiceServer
	*boot
}

func (s *machineService) Version(ctx context.Context, _ *emptypb.Empty) (*machineapi.VersionResponse, error) {
	platform, mode := s.platform()
	version := &machineapi.Version{
		Version:  &machineapi.VersionInfo{Tag: s.release.version.String(), Sha: "lab", Os: "linux", Arch: s.architecture()},
		Platform: &machineapi.PlatformInfo{Name: platform, Mode: mode},
	}
	if !callerOf(ctx).maintenance {
		version.Features = &machineapi.FeaturesInfo{Rbac: true}
	}
	return &machineapi.VersionResponse{Messages: []*machineapi.Version{version}}, nil
}

func (s *machineService) Hostname(context.Context, *emptypb.Empty) (*machineapi.HostnameResponse, error) {
	return &machineapi.HostnameResponse{Messages: []*machineapi.Hostname{{Hostname: under(s.lab, s.hostname)}}}, nil
}

func (s *machineService) ServiceList(context.Context, *emptypb.Empty) (*machineapi.ServiceListResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	list := &machineapi.ServiceList{}
	for _, name := range slices.Sorted(maps.Keys(s.services)) {
		service := s.services[name]
		health := &machineapi.ServiceHealth{
			Healthy:    service.healthy,
			Unknown:    service.state != running && !service.crashing || !hasHealthCheck(name),
			LastChange: timestamppb.New(service.changed),
		}
		if !health.Healthy && !health.Unknown {
			health.LastMessage = healthFailures[name]
		}
		list.Services = append(list.Services, &machineapi.ServiceInfo{
			Id: name, State: service.state, Health: health, Events: proto.CloneOf(&machineapi.ServiceEvents{Events: service.events}),
		})
	}
	return &machineapi.ServiceListResponse{Messages: []*machineapi.ServiceList{list}}, nil
}

func (s *machineService) ServiceRestart(
	_ context.Context, request *machineapi.ServiceRestartRequest,
) (*machineapi.ServiceRestartResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	switch name := request.GetId(); {
	case s.services[name] == nil:
		return nil, fmt.Errorf("service %q not defined", name)
	case strings.HasPrefix(name, "ext-"):
		if s.services[name].state == running {
			s.restartService(name)
		}
	case name != "kubelet":
		return nil, fmt.Errorf("service %q doesn't support restart operation via API", name)
	case s.kubelet != nil && s.up():
		s.startKubelet(s.kubelet.from)
	}
	return &machineapi.ServiceRestartResponse{
		Messages: []*machineapi.ServiceRestart{{Resp: fmt.Sprintf("Service %q restarted", request.GetId())}},
	}, nil
}

func (s *machineService) Reboot(_ context.Context, request *machineapi.RebootRequest) (*machineapi.RebootResponse, error) {
	actor, reboot := uuid.NewString(), s.restartSequence
	if request.GetMode() == machineapi.RebootRequest_DEFAULT {
		reboot = s.rebootSequence
	}
	s.lab.locked(func() { s.request(reboot(actor)) })
	return &machineapi.RebootResponse{Messages: []*machineapi.Reboot{{ActorId: actor}}}, nil
}

func (s *machineService) Shutdown(context.Context, *machineapi.ShutdownRequest) (*machineapi.ShutdownResponse, error) {
	actor := uuid.NewString()
	s.lab.locked(func() { s.request(s.shutdownSequence(actor)) })
	return &machineapi.ShutdownResponse{Messages: []*machineapi.Shutdown{{ActorId: actor}}}, nil
}

func (b *boot) requireControlPlane(call string) error {
	if under(b.lab, func() bool { return b.active.complete() && b.active.controlPlane }) {
		return nil
	}
	return status.Errorf(codes.Unimplemented, "%s is only available on control plane nodes", call)
}

func (s *machineService) Kubeconfig(_ *emptypb.Empty, stream machineapi.MachineService_KubeconfigServer) error {
	if err := s.requireControlPlane("kubeconfig"); err != nil {
		return err
	}
	active := under(s.lab, func() *machineConfig { return s.active })
	admin, err := controlplane.Admin("", active.kubeCA)
	if err != nil {
		return err
	}
	admin.Host = active.endpoint
	text, err := controlplane.Kubeconfig(active.clusterName, admin)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	if err = files.WriteHeader(&tar.Header{Name: "kubeconfig", Size: int64(len(text)), Mode: 0o600}); err == nil {
		_, err = files.Write(text)
	}
	if err = errors.Join(err, files.Close(), zipped.Close()); err != nil {
		return err
	}
	return stream.Send(&common.Data{Bytes: archive.Bytes()})
}
