package lab

import (
	"context"
	"errors"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// containerd returns an instance's images. The system's are in memory, and CRI's on the disk.
func (b *boot) containerd(instance *common.ContainerdInstance) (imageStore, error) {
	b.lab.mu.Lock()
	defer b.lab.mu.Unlock()
	namespace, p := instance.GetNamespace(), b.holder("/var/lib/containerd")
	switch system := instance.GetDriver() == common.ContainerDriver_CONTAINERD; {
	case namespace != common.ContainerdNamespace_NS_CRI && namespace != common.ContainerdNamespace_NS_SYSTEM:
		return nil, status.Errorf(codes.InvalidArgument, "invalid containerd namespace %s", namespace)
	case system && namespace == common.ContainerdNamespace_NS_CRI:
		return nil, status.Error(codes.InvalidArgument, "cannot use CRI namespace with containerd driver")
	case system:
		return b.systemImages, nil
	case p == nil || b.services["cri"] == nil:
		return nil, status.Error(codes.Unavailable, "error connecting to containerd: context deadline exceeded")
	}
	if p.images == nil {
		p.images = imageStore{}
	}
	return p.images, nil
}

func (b *boot) pullInto(ctx context.Context, instance *common.ContainerdInstance, reference string) (image, error) {
	store, err := b.containerd(instance)
	if err != nil {
		return image{}, err
	}
	pulled, err := b.pull(ctx, store, instance.GetNamespace().String(), reference)
	if errors.Is(err, errNoImage) {
		err = status.Errorf(codes.NotFound, "error pulling image: 1 error(s) occurred:\n\t%s", err)
	}
	return pulled, err
}

func (s *machineService) ImagePull(ctx context.Context, request *machineapi.ImagePullRequest) (*machineapi.ImagePullResponse, error) {
	instance := &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: request.GetNamespace()}
	if _, err := s.pullInto(ctx, instance, request.GetReference()); err != nil {
		return nil, err
	}
	return &machineapi.ImagePullResponse{Messages: []*machineapi.ImagePull{{}}}, nil
}

type imageService struct {
	machineapi.UnimplementedImageServiceServer
	*boot
}

// Pull ends with the image's name, which has the digest in place of the tag.
func (s *imageService) Pull(request *machineapi.ImageServicePullRequest, stream machineapi.ImageService_PullServer) error {
	pulled, err := s.pullInto(stream.Context(), request.GetContainerd(), request.GetImageRef())
	if err != nil {
		return err
	}
	if err := stream.Send(&machineapi.ImageServicePullResponse{Response: &machineapi.ImageServicePullResponse_PullProgress{
		PullProgress: &machineapi.ImageServicePullProgress{
			LayerId: "lab", Progress: &machineapi.ImageServicePullLayerProgress{Status: machineapi.ImageServicePullLayerProgress_EXTRACT_COMPLETE},
		},
	}}); err != nil {
		return err
	}
	return stream.Send(&machineapi.ImageServicePullResponse{Response: &machineapi.ImageServicePullResponse_Name{Name: pulled.pinned}})
}
