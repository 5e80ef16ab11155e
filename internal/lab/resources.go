package lab

import (
	"context"
	"reflect"
	"strconv"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/cosi-project/runtime/pkg/state/registry"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/time"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// served are the resource types that a lab machine has.
var served = []meta.ResourceWithRD{
	&block.Device{}, &block.Disk{}, &block.DiscoveredVolume{}, &block.SystemDisk{}, &block.VolumeStatus{},
	&cluster.Member{}, &config.MachineConfig{},
	&etcd.Member{}, &hardware.SystemInformation{}, &k8s.KubeletSpec{}, &k8s.Nodename{}, &k8s.StaticPodStatus{},
	&network.AddressStatus{}, &network.HostnameStatus{}, &network.LinkStatus{}, &network.ResolverStatus{}, &network.RouteStatus{},
	&network.TimeServerStatus{}, &runtime.ExtensionStatus{}, &runtime.KernelParamStatus{},
	&runtime.MachineStatus{}, &runtime.PlatformMetadata{}, &runtime.SecurityState{}, &runtime.Version{}, &v1alpha1.Service{},
	&network.AddressSpec{}, &network.PlatformConfig{}, &network.HostnameSpec{}, &network.NodeAddress{}, &cluster.Identity{},
	&runtime.Diagnostic{}, &runtime.KernelCmdline{}, &runtime.MetaKey{}, &k8s.Manifest{}, &time.Status{},
}

// must is for the in-memory store, which fails only on a mistake in the lab.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func newResources() state.State {
	ctx := context.Background()
	build := inmem.NewStateWithOptions(inmem.WithHistoryInitialCapacity(8), inmem.WithHistoryGap(2))
	resources := state.WrapCore(namespaced.NewState(func(name resource.Namespace) state.CoreState { return build(name) }))
	definitions, namespaces := registry.NewResourceRegistry(resources), registry.NewNamespaceRegistry(resources)
	must(definitions.RegisterDefault(ctx))
	must(namespaces.RegisterDefault(ctx))
	must(namespaces.Register(ctx, network.ConfigNamespaceName, ""))
	seen := map[string]bool{}
	for _, kind := range served {
		must(definitions.Register(ctx, kind))
		if name := kind.ResourceDefinition().DefaultNamespace; !seen[name] {
			seen[name] = true
			must(namespaces.Register(ctx, name, ""))
		}
	}
	return resources
}

// readOnly is Talos's access policy for resources.
func (b *boot) readOnly() state.CoreState {
	resources := b.resources
	return state.Filter(resources, func(ctx context.Context, access state.Access) error {
		if !access.Verb.Readonly() {
			return status.Error(codes.PermissionDenied, "write access is not allowed")
		}
		switch access.ResourceType {
		case cluster.MemberType:
			b.lab.locked(b.publishMembers)
		case runtime.MetaKeyType:
			b.lab.locked(b.publishMeta)
		}
		definition, err := safe.StateGet[*meta.ResourceDefinition](ctx, resources,
			resource.NewMetadata(meta.NamespaceName, meta.ResourceDefinitionType, strings.ToLower(access.ResourceType), resource.VersionUndefined))
		if err != nil {
			return status.Errorf(codes.PermissionDenied, "resource type %q is not supported", access.ResourceType)
		}
		if definition.TypedSpec().Sensitivity == meta.Sensitive && !callerOf(ctx).has(roleAdmin) {
			return errNotAuthorized
		}
		namespace := resource.NewMetadata(meta.NamespaceName, meta.NamespaceType, access.ResourceNamespace, resource.VersionUndefined)
		if _, err := resources.Get(ctx, namespace); err != nil {
			return status.Errorf(codes.PermissionDenied, "namespace %q is not supported", access.ResourceNamespace)
		}
		return nil
	})
}

// publish creates or replaces a resource.
func (b *boot) publish(r resource.Resource) {
	ctx := context.Background()
	old, err := b.resources.Get(ctx, r.Metadata())
	if err != nil {
		must(b.resources.Create(ctx, r))
		return
	}
	r.Metadata().SetVersion(old.Metadata().Version())
	r.Metadata().SetCreated(old.Metadata().Created())
	must(b.resources.Update(ctx, r))
}

// publishOnly makes these the only resources of their kind whose ids have the
// prefix, and leaves those alone that have not changed.
func (b *boot) publishOnly(kind meta.ResourceWithRD, prefix string, wanted []resource.Resource) {
	b.publishOnlyIn(kind.ResourceDefinition().DefaultNamespace, kind, prefix, wanted)
}

func (b *boot) publishOnlyIn(namespace resource.Namespace, kind meta.ResourceWithRD, prefix string, wanted []resource.Resource) {
	list, err := b.resources.List(context.Background(),
		resource.NewMetadata(namespace, kind.ResourceDefinition().Type, "", resource.VersionUndefined))
	must(err)
	missing := map[resource.ID]resource.Resource{}
	for _, r := range wanted {
		missing[r.Metadata().ID()] = r
	}
	for _, old := range list.Items {
		id := old.Metadata().ID()
		if r := missing[id]; r == nil && strings.HasPrefix(id, prefix) {
			b.remove(old)
		} else if r != nil && reflect.DeepEqual(r.Spec(), old.Spec()) {
			delete(missing, id)
		}
	}
	for _, r := range missing {
		b.publish(r)
	}
}

func (b *boot) remove(r resource.Resource) {
	_ = b.resources.Destroy(context.Background(), r.Metadata())
}

func (b *boot) publishHardware() {
	system := hardware.NewSystemInformation(hardware.SystemInformationID)
	*system.TypedSpec() = hardware.SystemInformationSpec{
		Manufacturer: "talward", ProductName: "lab", Version: "1", UUID: b.hardware.UUID, SerialNumber: b.hardware.Serial,
	}
	b.publish(system)

	platform := runtime.NewPlatformMetadataSpec(runtime.NamespaceName, runtime.PlatformMetadataID)
	if platform.TypedSpec().Platform, _ = b.platform(); b.server != nil {
		metadata, id := platform.TypedSpec(), strconv.FormatInt(b.server.ID, 10)
		metadata.Hostname, metadata.Region, metadata.InstanceID, metadata.ProviderID = b.server.Name, b.server.Location, id, "hcloud://"+id
	}
	b.publish(platform)
	b.publishPlatformNetwork(platform.TypedSpec())

	b.publishNetwork()
	b.publishDisks()
}
