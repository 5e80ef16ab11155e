// Package spec reads cluster.yaml. Every value keeps the line that set it, and
// the cluster, pool and node layers are resolved into one Settings for each node.
//
// The types below are the file format. Their yaml tags name the keys, and their
// doc tags are the descriptions in the JSON Schema.
package spec

import (
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
)

// The header of a cluster file.
const (
	APIVersion = "talward.dev/v1alpha1"
	Kind       = "Cluster"
)

// File is cluster.yaml as it is written.
type File struct {
	Block
	APIVersion Text       `yaml:"apiVersion" required:"true" enum:"talward.dev/v1alpha1" doc:"The version of this file's format."`
	Kind       Text       `yaml:"kind" required:"true" enum:"Cluster" doc:"Always Cluster."`
	Name       Text       `yaml:"name" required:"true" doc:"The cluster's name."`
	Endpoint   Text       `yaml:"endpoint" required:"true" doc:"The URL of the Kubernetes API, such as https://192.0.2.10:6443."`
	Secrets    Secrets    `yaml:"secrets" doc:"The secrets bundle: a plain or SOPS file (default secrets.yaml), or a command that prints it."`
	Kubernetes Kubernetes `yaml:"kubernetes" required:"true" doc:"Kubernetes settings."`
	Gates      Gates      `yaml:"gates" doc:"Conditions that must hold before a node is disrupted."`
	Hooks      Hooks      `yaml:"hooks" doc:"Programs to run around operations."`
	Accept     []Text     `yaml:"accept" doc:"Finding codes that are accepted for good."`
	Pools      Map[Pool]  `yaml:"pools" required:"true" doc:"Groups of like nodes, by name."`
	Settings
}

// Settings are what the cluster, a pool or a node may each set.
type Settings struct {
	Talos       Talos     `yaml:"talos" doc:"The Talos version."`
	Image       Image     `yaml:"image" doc:"What goes into the installer image."`
	Install     Install   `yaml:"install" doc:"Where Talos is installed."`
	Roles       []Text    `yaml:"roles" doc:"Each becomes the label node-role.kubernetes.io/ROLE. Layers add up."`
	Labels      Map[Text] `yaml:"labels" doc:"Node labels. Layers merge by key."`
	Annotations Map[Text] `yaml:"annotations" doc:"Node annotations. Layers merge by key."`
	Taints      []Taint   `yaml:"taints" doc:"Node taints, as key=value:Effect or as a mapping. Layers add up."`
	Tuning      Tuning    `yaml:"tuning" doc:"Huge pages and CPU topology."`
	Data        Data      `yaml:"data" doc:"Values for .tpl patches: a mapping, a YAML or SOPS file, or a list of both. Layers merge by key."`
	Patches     []Patch   `yaml:"patches" doc:"Talos patches: files, folders, globs or inline documents. Layers add up."`
}

// Secrets says where the secrets bundle comes from.
type Secrets struct {
	Block
	Path    Text
	Command []Text `yaml:"command" required:"true" doc:"A program and its arguments, run without a shell in the cluster file's folder."`
}

// Talos pins the operating system and the config format.
type Talos struct {
	Block
	Version  Text `yaml:"version" doc:"The Talos release to install, such as v1.13.9."`
	Contract Text `yaml:"contract" doc:"The release whose config defaults apply, such as v1.13. Cluster level only. Never changes by itself."`
}

// Kubernetes pins Kubernetes.
type Kubernetes struct {
	Block
	Version Text `yaml:"version" required:"true" doc:"The Kubernetes release, such as v1.35.4."`
}

// Image describes the installer image.
type Image struct {
	Block
	Extensions   []Text      `yaml:"extensions" doc:"Official system extensions, such as siderolabs/intel-ucode. Layers add up."`
	KernelArgs   []Text      `yaml:"kernelArgs" doc:"Extra kernel arguments. Layers add up."`
	Overlay      Overlay     `yaml:"overlay" doc:"The overlay for a single-board computer."`
	Meta         []MetaValue `yaml:"meta" doc:"Initial values for the META partition."`
	Bootloader   Text        `yaml:"bootloader" enum:"dual-boot,sd-boot,grub" doc:"The bootloader of disk images."`
	SecureBoot   Bool        `yaml:"secureBoot" doc:"Use the Secure Boot installer."`
	WellKnownCAs Bool        `yaml:"wellKnownCertificates" doc:"Enrol the well-known UEFI certificates too."`
	Platform     Text        `yaml:"platform" doc:"The Talos platform. Default: metal."`
	Factory      Text        `yaml:"factory" doc:"The Image Factory's registry. Default: factory.talos.dev."`
	FactoryURL   Text        `yaml:"factoryURL" doc:"The address of the factory's API, if factory is a mirror or registry in front of it."`
	FactoryOwner Text        `yaml:"factoryOwner" doc:"The user of a factory that asks for credentials. It is part of the schematic's id."`
	Schematic    Text        `yaml:"schematic" doc:"The id of an existing schematic, in place of extensions, kernelArgs and overlay."`
	Installer    Text        `yaml:"installer" doc:"An installer image without a tag, in place of the factory's. talos.version is its tag."`
}

// Overlay is an Image Factory overlay.
type Overlay struct {
	Block
	Name    Text `yaml:"name" required:"true" doc:"Such as rpi_generic."`
	Image   Text `yaml:"image" required:"true" doc:"Such as siderolabs/sbc-raspberrypi."`
	Options Raw  `yaml:"options" doc:"Options for the overlay."`
}

// MetaValue is one entry of the META partition.
type MetaValue struct {
	Block
	Key   Int  `yaml:"key" required:"true" doc:"The META key, 0 to 255."`
	Value Text `yaml:"value" required:"true" doc:"Its value."`
}

// Install says where Talos goes.
type Install struct {
	Block
	Address   Text `yaml:"address" doc:"Where the machine answers in maintenance mode, if not at its address."`
	Disk      Disk `yaml:"disk" doc:"The system disk: a device path or a selector. A narrower layer replaces it whole."`
	Ephemeral Disk `yaml:"ephemeral" doc:"A disk of its own for /var."`
}

// Disk names a disk by path, or selects it as Talos does.
type Disk struct {
	Block
	Path     Text
	Serial   Text `yaml:"serial" doc:"The serial number; * is a wildcard."`
	Model    Text `yaml:"model" doc:"The model; * is a wildcard."`
	WWID     Text `yaml:"wwid" doc:"The world-wide id; * is a wildcard."`
	UUID     Text `yaml:"uuid" doc:"The disk's UUID; * is a wildcard."`
	Modalias Text `yaml:"modalias" doc:"The kernel's modalias; * is a wildcard."`
	BusPath  Text `yaml:"busPath" doc:"The bus path; * is a wildcard."`
	Size     Text `yaml:"size" doc:"A size or a comparison, such as '< 200GB'."`
	Type     Text `yaml:"type" enum:"ssd,hdd,nvme,sd" doc:"ssd means any disk that does not rotate, NVMe included."`
}

// Taint is a Kubernetes taint.
type Taint struct {
	Block
	Key    Text `yaml:"key" required:"true" doc:"The taint's key."`
	Value  Text `yaml:"value" doc:"Its value."`
	Effect Text `yaml:"effect" required:"true" enum:"NoSchedule,PreferNoSchedule,NoExecute" doc:"Its effect."`
}

// Tuning is memory and CPU layout.
type Tuning struct {
	Block
	HugePages    []HugePages `yaml:"hugePages" doc:"Huge page pools."`
	ReservedCPUs Text        `yaml:"reservedCPUs" doc:"CPUs for the system, such as 0,1. topologyPolicy then defaults to single-numa-node."`
	IsolatedCPUs Text        `yaml:"isolatedCPUs" doc:"CPUs kept from the kernel's scheduler, such as 4-15."`

	CPUManagerPolicy Text `yaml:"cpuManagerPolicy" enum:"none,static" doc:"With reservedCPUs the default is static."`

	TopologyPolicy Text `yaml:"topologyPolicy" enum:"none,best-effort,restricted,single-numa-node" doc:"For the default, see reservedCPUs."`
	TopologyScope  Text `yaml:"topologyScope" enum:"container,pod" doc:"With reservedCPUs the default is pod."`
}

// HugePages is one pool of huge pages.
type HugePages struct {
	Block
	Size      Text  `yaml:"size" required:"true" enum:"2Mi,1Gi" doc:"The page size."`
	Total     Text  `yaml:"total" doc:"The memory over all the NUMA nodes, such as 6Gi."`
	Count     Int   `yaml:"count" doc:"The pages on each NUMA node, in place of total."`
	NUMANodes []Int `yaml:"numaNodes" doc:"Default: [0]."`
}

// Data is a list of sources of template values, narrowest last.
type Data []DataSource

// DataSource is a file or an inline mapping.
type DataSource struct {
	Path   Text
	Inline *yaml.Node
}

// Patch is one entry of patches: a path, or an inline patch.
type Patch struct {
	Source finding.Source
	Path   string
	// Inline is a document or a list of RFC 6902 operations.
	Inline *yaml.Node
	// Text is a patch that is written as a block of text. Its first line is
	// the one after Source.
	Text string
}

// Gates are the user's conditions for disrupting a node.
type Gates struct {
	Block
	Ceph       CephGate    `yaml:"ceph" doc:"Rook-Ceph's health."`
	Conditions []Condition `yaml:"conditions" doc:"Your own conditions on Kubernetes objects."`
}

// Condition must hold for every object that it matches, and match at least one.
type Condition struct {
	Block
	APIVersion Text `yaml:"apiVersion" required:"true" doc:"The objects' group and version, such as apps/v1."`
	Kind       Text `yaml:"kind" required:"true" doc:"The objects' kind, such as StatefulSet."`
	Namespace  Text `yaml:"namespace" doc:"Where to look. Default: every namespace."`
	Name       Text `yaml:"name" doc:"The object's name."`
	Selector   Text `yaml:"selector" doc:"A label selector, such as app=db, in place of a name."`
	Expression Text `yaml:"expression" required:"true" doc:"CEL over object and node that must be true."`
	Message    Text `yaml:"message" doc:"What to say while it is false."`
}

// CephGate tunes the Rook-Ceph gate.
type CephGate struct {
	Block
	AllowWarnings []Text `yaml:"allowWarnings" doc:"Health warnings that do not shut the gate."`
}

// Hooks are argument lists, run without a shell.
type Hooks struct {
	Block
	BeforeDisrupt []Text `yaml:"beforeDisrupt" doc:"Runs before a node is disrupted."`
	AfterDisrupt  []Text `yaml:"afterDisrupt" doc:"Runs once that operation is over."`
	AfterRemove   []Text `yaml:"afterRemove" doc:"Runs once a node is removed."`
}

// Pool is a group of like nodes with one supply of machines.
type Pool struct {
	Block
	ControlPlane   Bool           `yaml:"controlPlane" doc:"Whether the nodes run etcd and the Kubernetes control plane."`
	MaxUnavailable Text           `yaml:"maxUnavailable" doc:"How many workers change at once: a count or a percentage. Default: 1."`
	Nodes          Map[NodeEntry] `yaml:"nodes" doc:"Machines that you own, by hostname."`
	ClusterAPI     ClusterAPI     `yaml:"clusterAPI" doc:"Machines from Cluster API."`
	Hetzner        Hetzner        `yaml:"hetzner" doc:"Machines from Hetzner Cloud, through Karpenter."`
	Settings
}

// NodeEntry is a node as it is written.
type NodeEntry struct {
	Block
	Address Text    `yaml:"address" required:"true" doc:"The IP address or DNS name at which the Talos API answers."`
	Machine Machine `yaml:"machine" doc:"Which box this is. talward writes to no other."`
	Settings
}

// Machine identifies a box. Every value that is given must match.
type Machine struct {
	Block
	UUID   Text `yaml:"uuid" doc:"The SMBIOS UUID."`
	Serial Text `yaml:"serial" doc:"The SMBIOS serial number."`
	MAC    Text `yaml:"mac" doc:"The hardware address of any of its network ports."`
}
