package lab

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/cosi-project/runtime/pkg/state/registry"
	talosmachine "github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// served are the resource types that a lab machine has.
var served = []meta.ResourceWithRD{
	&block.Disk{}, &block.DiscoveredVolume{}, &block.SystemDisk{}, &block.VolumeStatus{}, &cluster.Member{}, &config.MachineConfig{},
	&etcd.Member{}, &hardware.SystemInformation{}, &k8s.KubeletSpec{}, &k8s.Nodename{}, &k8s.StaticPodStatus{},
	&network.AddressStatus{}, &network.HostnameStatus{}, &network.LinkStatus{}, &network.ResolverStatus{}, &network.RouteStatus{},
	&network.TimeServerStatus{}, &runtime.ExtensionStatus{}, &runtime.KernelParamStatus{},
	&runtime.MachineStatus{}, &runtime.PlatformMetadata{}, &runtime.SecurityState{}, &runtime.Version{}, &v1alpha1.Service{},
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
func readOnly(resources state.State) state.CoreState {
	return state.Filter(resources, func(ctx context.Context, access state.Access) error {
		if !access.Verb.Readonly() {
			return status.Error(codes.PermissionDenied, "write access is not allowed")
		}
		definition, err := safe.StateGet[*meta.ResourceDefinition](ctx, resources,
			resource.NewMetadata(meta.NamespaceName, meta.ResourceDefinitionType, strings.ToLower(access.ResourceType), resource.VersionUndefined))
		if err != nil {
			return status.Errorf(codes.PermissionDenied, "resource type %q is not supported", access.ResourceType)
		}
		if definition.TypedSpec().Sensitivity == meta.Sensitive && !callerOf(ctx).has(roleAdmin) {
			return errNotAuthorized
		}
		if _, err := resources.Get(ctx, resource.NewMetadata(meta.NamespaceName, meta.NamespaceType, access.ResourceNamespace, resource.VersionUndefined)); err != nil {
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

func (b *boot) remove(r resource.Resource) {
	_ = b.resources.Destroy(context.Background(), r.Metadata())
}

func (b *boot) publishHardware() {
	version := runtime.NewVersion()
	*version.TypedSpec() = runtime.VersionSpec{Name: "Talos", Version: b.release.version.String()}
	b.publish(version)

	system := hardware.NewSystemInformation(hardware.SystemInformationID)
	*system.TypedSpec() = hardware.SystemInformationSpec{Manufacturer: "talward", ProductName: "lab", UUID: b.hardware.UUID, SerialNumber: b.hardware.Serial}
	b.publish(system)

	platform := runtime.NewPlatformMetadataSpec(runtime.NamespaceName, runtime.PlatformMetadataID)
	platform.TypedSpec().Platform = "metal"
	b.publish(platform)
	b.publish(runtime.NewSecurityStateSpec(runtime.NamespaceName))

	for i, link := range b.hardware.Links {
		mac, _ := net.ParseMAC(link.MAC)
		port := network.NewLinkStatus(network.NamespaceName, link.Name)
		*port.TypedSpec() = network.LinkStatusSpec{
			Index: uint32(i + 2), Type: nethelpers.LinkEther, MTU: 1500, LinkState: i == 0, OperationalState: nethelpers.OperStateDown,
			HardwareAddr: nethelpers.HardwareAddr(mac), PermanentAddr: nethelpers.HardwareAddr(mac),
		}
		if i == 0 {
			port.TypedSpec().OperationalState = nethelpers.OperStateUp
		}
		b.publish(port)
	}
	if installed := b.systemDisk(); installed != nil && installed.schematic != "" {
		extension := runtime.NewExtensionStatus(runtime.NamespaceName, "0")
		extension.TypedSpec().Metadata.Name, extension.TypedSpec().Metadata.Version = "schematic", installed.schematic
		b.publish(extension)
	}
	b.publishVolumes(false)
}

func (b *boot) diskResource(d *drive) *block.Disk {
	name := b.deviceName(d)
	disk := block.NewDisk(block.NamespaceName, name)
	*disk.TypedSpec() = block.DiskSpec{
		DevPath: "/dev/" + name, Model: d.Model, Serial: d.Serial, Transport: d.Transport, Rotational: d.Rotational, SectorSize: 512, IOSize: 512,
	}
	disk.TypedSpec().SetSize(uint64(d.Size))
	if d.Serial != "" {
		disk.TypedSpec().Symlinks = []string{fmt.Sprintf("/dev/disk/by-id/%s-%s_%s", d.Transport, strings.ReplaceAll(d.Model, " ", "_"), d.Serial)}
	}
	return disk
}

var filesystems = map[string]string{"EFI": "vfat", "META": "talosmeta", "STATE": "xfs", "EPHEMERAL": "xfs"}

// publishVolumes shows the disks. EPHEMERAL has a status only once it is mounted.
func (b *boot) publishVolumes(mounted bool) {
	for _, d := range b.disks {
		disk := b.diskResource(d)
		b.publish(disk)
		id, path := disk.Metadata().ID(), disk.TypedSpec().DevPath
		whole := block.NewDiscoveredVolume(block.NamespaceName, id)
		*whole.TypedSpec() = block.DiscoveredVolumeSpec{DevPath: path, Type: "disk", Name: d.Holds}
		whole.TypedSpec().SetSize(uint64(d.Size))
		if len(d.partitions) > 0 {
			whole.TypedSpec().Name = "gpt"
		}
		b.publish(whole)
		if d == b.systemDisk() {
			system := block.NewSystemDisk(block.NamespaceName, block.SystemDiskID)
			*system.TypedSpec() = block.SystemDiskSpec{DiskID: id, DevPath: path}
			b.publish(system)
		}

		for i, p := range d.partitions {
			name := b.partitionName(d, i)
			part := block.NewDiscoveredVolume(block.NamespaceName, name)
			*part.TypedSpec() = block.DiscoveredVolumeSpec{
				DevPath: "/dev/" + name, Type: "partition", Parent: id, ParentDevPath: path, Name: filesystems[p.label],
				PartitionLabel: p.label, PartitionUUID: p.uuid, PartitionIndex: uint(i + 1),
			}
			b.publish(part)
			if p.label == "META" || p.label == "STATE" || p.label == "EPHEMERAL" && mounted {
				volume := block.NewVolumeStatus(block.NamespaceName, p.label)
				*volume.TypedSpec() = block.VolumeStatusSpec{
					Phase: block.VolumePhaseReady, Type: block.VolumeTypePartition, Location: "/dev/" + name, ParentLocation: path, PartitionUUID: p.uuid,
				}
				b.publish(volume)
			}
		}
	}
}

func (b *boot) addressResource(address netip.Addr) *network.AddressStatus {
	prefix, link := netip.PrefixFrom(address, 24), b.hardware.Links[0].Name
	resource := network.NewAddressStatus(network.NamespaceName, link+"/"+prefix.String())
	*resource.TypedSpec() = network.AddressStatusSpec{Address: prefix, LinkName: link, Family: nethelpers.FamilyInet4, Scope: nethelpers.ScopeGlobal}
	return resource
}

// publishMembers is cluster discovery: the machines that are up with the same cluster id.
func (b *boot) publishMembers() {
	var peers []*boot
	for _, m := range b.lab.machines {
		if m.boot.up() && m.boot.effective.complete() && m.boot.effective.clusterID == b.effective.clusterID {
			peers = append(peers, m.boot)
		}
	}
	if slices.Equal(peers, b.peers) {
		return
	}
	for _, peer := range b.peers {
		b.remove(cluster.NewMember(cluster.NamespaceName, peer.hostname()))
	}
	b.peers = peers
	for _, peer := range peers {
		member := cluster.NewMember(cluster.NamespaceName, peer.hostname())
		*member.TypedSpec() = cluster.MemberSpec{
			NodeID: peer.hardware.UUID, Hostname: peer.hostname(), Addresses: peer.addresses(), MachineType: talosmachine.TypeWorker,
			OperatingSystem: peer.osImage(),
		}
		if peer.effective.controlPlane {
			member.TypedSpec().MachineType = talosmachine.TypeControlPlane
		}
		b.publish(member)
	}
}
