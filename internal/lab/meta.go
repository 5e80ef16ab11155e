package lab

import (
	"context"
	"math"

	"github.com/cosi-project/runtime/pkg/resource"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// metaRoom is what META holds of all its keys together.
const metaRoom = 256<<10 - 40

// metaKeys returns what META holds, by the id of each key's resource. Without that partition a write is lost.
func (b *boot) metaKeys() map[string]string {
	_, meta := b.find("META")
	if meta == nil {
		return map[string]string{}
	} else if meta.files == nil {
		meta.files = map[string]string{}
	}
	return meta.files
}

func (b *boot) publishMeta() {
	var keys []resource.Resource
	for id, value := range b.metaKeys() {
		key := runtime.NewMetaKey(runtime.NamespaceName, id)
		key.TypedSpec().Value = value
		keys = append(keys, key)
	}
	b.publishOnly(&runtime.MetaKey{}, "", keys)
}

func metaID(key uint32) (string, error) {
	if key > math.MaxUint8 {
		return "", status.Error(codes.InvalidArgument, "key must be a uint8")
	}
	return runtime.MetaKeyTagToID(uint8(key)), nil
}

func (s *machineService) MetaWrite(_ context.Context, request *machineapi.MetaWriteRequest) (*machineapi.MetaWriteResponse, error) {
	id, err := metaID(request.GetKey())
	if err != nil {
		return nil, err
	} else if len(request.GetValue()) > metaRoom {
		return nil, status.Error(codes.ResourceExhausted, "meta write failed")
	}
	s.lab.locked(func() { s.metaKeys()[id] = string(request.GetValue()) })
	return &machineapi.MetaWriteResponse{Messages: []*machineapi.MetaWrite{{}}}, nil
}

func (s *machineService) MetaDelete(_ context.Context, request *machineapi.MetaDeleteRequest) (*machineapi.MetaDeleteResponse, error) {
	id, err := metaID(request.GetKey())
	if err != nil {
		return nil, err
	}
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	if _, found := s.metaKeys()[id]; !found {
		return nil, status.Error(codes.NotFound, "meta key not found")
	}
	delete(s.metaKeys(), id)
	return &machineapi.MetaDeleteResponse{Messages: []*machineapi.MetaDelete{{}}}, nil
}
