package recording

import (
	"regexp"
	"slices"
	"strings"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	timeapi "github.com/siderolabs/talos/pkg/machinery/api/time"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

const (
	bootID = "/proc/sys/kernel/random/boot_id"
	node0  = "/sys/devices/system/node/node0/"

	bootParameters = "/sys/kernel/boot_params/data"
	efiVariables   = "/sys/firmware/efi/efivars"
	systemdVendor  = "-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
)

// bootEntry is the name of one of the firmware's boot entries.
var bootEntry = regexp.MustCompile(`^Boot[0-9A-Fa-f]{4}-`)

// probes is all that a machine is asked, in order. A file that holds a secret must never be here.
var probes = []probe{
	list(&runtime.MachineStatus{}),
	list(&block.Device{}),
	list(&block.DiscoveredVolume{}),
	list(&block.Disk{}),
	list(&block.MountStatus{}),
	list(&block.SystemDisk{}),
	list(&block.VolumeStatus{}),
	list(&cluster.Identity{}),
	list(&cluster.Member{}),
	list(&config.MachineConfig{}),
	list(&hardware.SystemInformation{}),
	// Talos does not mark these as sensitive, though one holds the bootstrap token.
	list(&k8s.Manifest{}).withoutSpecs(),
	list(&k8s.Nodename{}),
	list(&k8s.StaticPodStatus{}),
	list(&network.AddressSpec{}).in(network.ConfigNamespaceName),
	list(&network.AddressStatus{}),
	list(&network.HostnameSpec{}).in(network.ConfigNamespaceName),
	list(&network.LinkStatus{}),
	list(&network.NodeAddress{}),
	list(&network.PlatformConfig{}),
	list(&network.ResolverStatus{}),
	list(&network.RouteStatus{}),
	list(&network.TimeServerStatus{}),
	list(&runtime.BootedEntry{}),
	list(&runtime.Diagnostic{}),
	list(&runtime.ExtensionStatus{}),
	list(&runtime.KernelCmdline{}),
	list(&runtime.KernelParamStatus{}),
	list(&runtime.MetaKey{}),
	list(&runtime.PlatformMetadata{}),
	list(&runtime.SecurityState{}),
	list(&runtime.Version{}),
	list(&v1alpha1.Service{}),

	call(machineapi.MachineService_Version_FullMethodName, &emptypb.Empty{}),
	call(machineapi.MachineService_ServiceList_FullMethodName, &emptypb.Empty{}),
	call(machineapi.MachineService_Memory_FullMethodName, &emptypb.Empty{}),
	call(machineapi.MachineService_Mounts_FullMethodName, &emptypb.Empty{}),
	call(machineapi.MachineService_SystemStat_FullMethodName, &emptypb.Empty{}),
	call(machineapi.MachineService_DiskUsage_FullMethodName, &machineapi.DiskUsageRequest{Paths: []string{"/var/log"}, RecursionDepth: 1}),
	call(machineapi.MachineService_Events_FullMethodName, &machineapi.EventsRequest{TailEvents: -1}),
	call(timeapi.TimeService_Time_FullMethodName, &emptypb.Empty{}),
	call(machineapi.MachineService_EtcdStatus_FullMethodName, &emptypb.Empty{}),
	call(machineapi.MachineService_EtcdMemberList_FullMethodName, &machineapi.EtcdMemberListRequest{QueryLocal: true}),
	call(machineapi.MachineService_EtcdAlarmList_FullMethodName, &emptypb.Empty{}),

	file(bootID),
	file("/proc/uptime"),
	file("/sys/devices/system/node/online"),
	file("/sys/devices/system/cpu/online"),
	file(node0 + "meminfo"),
	file(node0 + "cpulist"),
	file("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list"),
	file(node0 + "hugepages/hugepages-2048kB/nr_hugepages"),
	file(node0 + "hugepages/hugepages-2048kB/free_hugepages"),
	file(node0 + "hugepages/hugepages-1048576kB/nr_hugepages"),
	file(node0 + "hugepages/hugepages-1048576kB/free_hugepages"),
	file(bootParameters),
	file("/sys/firmware/fdt"),
	file(efiVariables + "/LoaderDevicePartUUID" + systemdVendor),
	file(efiVariables + "/LoaderEntryDefault" + systemdVendor),
	file("/no/such/file"),
	file("/var"),
	folder(constants.EtcdDataPath),
	folder(constants.KubeletPKIDir),
	folder("/var/lib/rook"),
	folder(efiVariables).withFiles(bootEntry),

	refusal("Get a missing id", cosiapi.State_Get_FullMethodName,
		&cosiapi.GetRequest{Namespace: block.NamespaceName, Type: block.DiskType, Id: "nosuch"}),
	refusal("Get an unknown type", cosiapi.State_Get_FullMethodName,
		&cosiapi.GetRequest{Namespace: runtime.NamespaceName, Type: "NoSuches.runtime.talos.dev", Id: "nosuch"}),
	refusal("Lifecycle.Upgrade without an image", machineapi.LifecycleService_Upgrade_FullMethodName,
		&machineapi.LifecycleServiceUpgradeRequest{Containerd: systemImages, Source: &machineapi.InstallArtifactsSource{}}),
	refusal("Logs of an unknown service", machineapi.MachineService_Logs_FullMethodName,
		&machineapi.LogsRequest{Namespace: constants.SystemContainerdNamespace, Id: "nosuch"}),
	refusal("ServiceRestart of an unknown service", machineapi.MachineService_ServiceRestart_FullMethodName,
		&machineapi.ServiceRestartRequest{Id: "nosuch"}),
	refusal("MetaWrite of too large a key", machineapi.MachineService_MetaWrite_FullMethodName, &machineapi.MetaWriteRequest{Key: 256}),
	refusal("MetaDelete of too large a key", machineapi.MachineService_MetaDelete_FullMethodName, &machineapi.MetaDeleteRequest{Key: 256}),
	refusal("BlockDeviceWipe of an unknown device", storage.StorageService_BlockDeviceWipe_FullMethodName,
		&storage.BlockDeviceWipeRequest{Devices: []*storage.BlockDeviceWipeDescriptor{{Device: "nosuch"}}}),
	dryRun("an unknown key", "version: v1alpha1\nmachine:\n  nosuch: 1\n"),
	dryRun("an unknown kind", "apiVersion: v1alpha1\nkind: NoSuch\n"),
	dryRun("an empty body", ""),
	refusal("Bootstrap", machineapi.MachineService_Bootstrap_FullMethodName, &machineapi.BootstrapRequest{}).onlyIf(cannotBootstrap),
	refusal("EtcdRemoveMemberByID of an unknown member", machineapi.MachineService_EtcdRemoveMemberByID_FullMethodName,
		&machineapi.EtcdRemoveMemberByIDRequest{MemberId: unknownMember}).onlyIf(cannotRemove),
	refusal("EtcdForfeitLeadership", machineapi.MachineService_EtcdForfeitLeadership_FullMethodName,
		&machineapi.EtcdForfeitLeadershipRequest{}).onlyIf(cannotForfeit),
	refusal("Image.Pull of a tag that the registry lacks", machineapi.ImageService_Pull_FullMethodName,
		&machineapi.ImageServicePullRequest{Containerd: systemImages, ImageRef: "registry.test/installer:v0.0.0"}),
}

var systemImages = &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: common.ContainerdNamespace_NS_SYSTEM}

// form says how an answer is kept.
type form int

const (
	asResources form = iota
	asReplies
	asFile
	asFolder
	asRefusal
)

// probe is one request.
type probe struct {
	// name is its key among the refusals, and key that of its answer.
	name, key string
	form      form
	method    string
	request   proto.Message
	// kind and secret are for a list of resources.
	kind   meta.ResourceWithRD
	secret bool
	// files matches the names in a folder that are read too.
	files *regexp.Regexp
	// harmless, if set, judges by the earlier answers whether the request is sure to be refused.
	harmless func(*Recording) bool
}

func list(kind meta.ResourceWithRD) probe {
	definition := kind.ResourceDefinition()
	plural, _, _ := strings.Cut(definition.Type, ".")
	return probe{
		name: "List " + definition.Type, key: strings.ToLower(plural), form: asResources, kind: kind,
		secret: definition.Sensitivity == meta.Sensitive,
		method: cosiapi.State_List_FullMethodName, request: &cosiapi.ListRequest{Namespace: definition.DefaultNamespace, Type: definition.Type},
	}
}

func (p probe) in(namespace resource.Namespace) probe {
	p.request = &cosiapi.ListRequest{Namespace: namespace, Type: p.kind.ResourceDefinition().Type}
	return p
}

func (p probe) withoutSpecs() probe {
	p.secret = true
	return p
}

func call(method string, request proto.Message) probe {
	name := method[strings.LastIndex(method, "/")+1:]
	return probe{name: name, key: name, form: asReplies, method: method, request: request}
}

func file(path string) probe {
	return probe{
		name: "Read " + path, key: path, form: asFile,
		method: machineapi.MachineService_Read_FullMethodName, request: &machineapi.ReadRequest{Path: path},
	}
}

func folder(path string) probe {
	return probe{
		name: "List " + path, key: path, form: asFolder,
		method: machineapi.MachineService_List_FullMethodName, request: &machineapi.ListRequest{Root: path},
	}
}

func (p probe) withFiles(names *regexp.Regexp) probe {
	p.files = names
	return p
}

// probes goes through the table, and after a folder through those of its files that are read.
func (r *Recording) probes(yield func(probe) bool) {
	for _, p := range probes {
		if !yield(p) {
			return
		}
		for _, name := range r.Folders[p.key] {
			if p.files != nil && p.files.MatchString(name) && !yield(file(p.key+"/"+name)) {
				return
			}
		}
	}
}

func refusal(name, method string, request proto.Message) probe {
	return probe{name: name, form: asRefusal, method: method, request: request}
}

// dryRun is in try mode, since a request in any other would disarm a pending rollback.
func dryRun(with, body string) probe {
	return refusal("ApplyConfiguration TRY dry run with "+with, machineapi.MachineService_ApplyConfiguration_FullMethodName,
		&machineapi.ApplyConfigurationRequest{Data: []byte(body), Mode: machineapi.ApplyConfigurationRequest_TRY, DryRun: true})
}

func (p probe) onlyIf(harmless func(*Recording) bool) probe {
	p.harmless = harmless
	return p
}

const unknownMember = 1

// noControlPlane holds for a worker and in maintenance mode.
func noControlPlane(r *Recording) bool { return r.Refusals["EtcdStatus"].Code == codes.Unimplemented }

func (r *Recording) members() (ids []uint64) {
	for _, reply := range r.Replies["EtcdMemberList"] {
		for _, message := range reply.(*machineapi.EtcdMemberListResponse).GetMessages() {
			for _, member := range message.GetMembers() {
				ids = append(ids, member.GetId())
			}
		}
	}
	return ids
}

func cannotBootstrap(r *Recording) bool {
	return noControlPlane(r) || len(r.members()) > 0 && slices.Contains(r.Folders[constants.EtcdDataPath], "member")
}

func cannotRemove(r *Recording) bool {
	return noControlPlane(r) || len(r.members()) > 0 && !slices.Contains(r.members(), unknownMember)
}

func cannotForfeit(r *Recording) bool { return noControlPlane(r) || len(r.members()) == 1 }
