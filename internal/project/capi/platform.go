package capi

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/model/spec"
)

// NeedsCloudController reports whether the kubelet must leave its Node to a cloud
// controller. Cluster API finds a Machine's Node by its provider id. The KubeVirt
// provider sets that itself, and on Proxmox only the cloud controller does.
func NeedsCloudController(pool *spec.ClusterAPIPool) bool { return pool.Proxmox.IsSet() }

func (b *builder) machineTemplate() *unstructured.Unstructured {
	var object *unstructured.Unstructured
	if b.Pool.Proxmox.IsSet() {
		object = b.object("infrastructure.cluster.x-k8s.io/v1alpha2", "ProxmoxMachineTemplate", templateOf(proxmoxMachineOf(b.Pool)))
		b.patchObject(object, b.Pool.Patches.ProxmoxMachineTemplate)
	} else {
		object = b.object("infrastructure.cluster.x-k8s.io/v1alpha1", "KubevirtMachineTemplate", templateOf(kubeVirtMachineOf(b.Pool)))
		b.patchObject(object, b.Pool.Patches.KubevirtMachineTemplate)
	}
	b.nameAfter(object, object.Object["spec"])
	return object
}

type proxmoxMachine struct {
	SourceNode string `json:"sourceNode"`
	TemplateID int    `json:"templateID"`
	Full       bool   `json:"full"`
	NumSockets int    `json:"numSockets"`
	NumCores   int    `json:"numCores"`
	MemoryMiB  int64  `json:"memoryMiB"`
	Checks     struct {
		SkipCloudInitStatus bool `json:"skipCloudInitStatus"`
		SkipQemuGuestAgent  bool `json:"skipQemuGuestAgent"`
	} `json:"checks"`
	Disks struct {
		BootVolume struct {
			Disk   string `json:"disk"`
			SizeGB int64  `json:"sizeGb"`
		} `json:"bootVolume"`
	} `json:"disks"`
	Network struct {
		Devices []proxmoxDevice `json:"networkDevices"`
	} `json:"network"`
}

type proxmoxDevice struct {
	Name   string `json:"name"`
	Bridge string `json:"bridge"`
}

func proxmoxMachineOf(pool *spec.ClusterAPIPool) proxmoxMachine {
	m := proxmoxMachine{
		SourceNode: pool.Proxmox.SourceNode.Value, TemplateID: pool.Proxmox.TemplateID.Value, Full: true,
		NumSockets: 1, NumCores: pool.Machine.CPUs.Value, MemoryMiB: pool.Memory.Value() >> 20,
	}
	// Neither system has cloud-init, and a machine whose image lacks the agent would never be ready.
	m.Checks.SkipCloudInitStatus, m.Checks.SkipQemuGuestAgent = true, true
	m.Disks.BootVolume.Disk, m.Disks.BootVolume.SizeGB = "scsi0", pool.Disk.Value()>>30
	m.Network.Devices = []proxmoxDevice{{Name: "net0", Bridge: pool.Proxmox.Bridge.Value}}
	return m
}

type kubeVirtMachine struct {
	BootstrapCheck struct {
		Strategy string `json:"checkStrategy"`
	} `json:"virtualMachineBootstrapCheck"`
	VirtualMachine struct {
		Spec struct {
			RunStrategy string       `json:"runStrategy"`
			DataVolumes []dataVolume `json:"dataVolumeTemplates"`
			Template    struct {
				Spec instance `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	} `json:"virtualMachineTemplate"`
}

type dataVolume struct {
	Metadata objectMeta `json:"metadata"`
	Spec     struct {
		Source struct {
			HTTP     *imageSource `json:"http,omitempty"`
			Registry *imageSource `json:"registry,omitempty"`
		} `json:"source"`
		Storage struct {
			Class     string `json:"storageClassName,omitempty"`
			Resources struct {
				Requests struct {
					Storage string `json:"storage"`
				} `json:"requests"`
			} `json:"resources"`
		} `json:"storage"`
	} `json:"spec"`
}

type imageSource struct {
	URL string `json:"url"`
}

type instance struct {
	Architecture     string   `json:"architecture,omitempty"`
	EvictionStrategy string   `json:"evictionStrategy"`
	Volumes          []volume `json:"volumes"`
	Domain           struct {
		CPU struct {
			Cores int `json:"cores"`
		} `json:"cpu"`
		Memory struct {
			Guest string `json:"guest"`
		} `json:"memory"`
		Devices struct {
			Disks []disk `json:"disks"`
			GPUs  []gpu  `json:"gpus,omitempty"`
		} `json:"devices"`
	} `json:"domain"`
}

type volume struct {
	Name       string     `json:"name"`
	DataVolume objectMeta `json:"dataVolume"`
}

type disk struct {
	Name string `json:"name"`
	Disk struct {
		Bus string `json:"bus"`
	} `json:"disk"`
}

type gpu struct {
	Name       string `json:"name"`
	DeviceName string `json:"deviceName"`
}

func kubeVirtMachineOf(pool *spec.ClusterAPIPool) (m kubeVirtMachine) {
	const root = "root"
	data := dataVolume{Metadata: objectMeta{Name: root}}
	if image := (&imageSource{URL: pool.KubeVirt.Image.Value}); strings.HasPrefix(image.URL, "docker:") {
		data.Spec.Source.Registry = image
	} else {
		data.Spec.Source.HTTP = image
	}
	data.Spec.Storage.Class, data.Spec.Storage.Resources.Requests.Storage = pool.KubeVirt.StorageClass.Value, pool.Disk.String()

	// With External, Cluster API drains the Node before its host evicts the machine.
	guest := instance{EvictionStrategy: "External", Volumes: []volume{{Name: root, DataVolume: objectMeta{Name: root}}}}
	if arch := pool.Machine.Arch.Value; arch != "amd64" {
		guest.Architecture = arch
	}
	guest.Domain.CPU.Cores, guest.Domain.Memory.Guest = pool.Machine.CPUs.Value, pool.Memory.String()
	devices := &guest.Domain.Devices
	devices.Disks = []disk{{Name: root}}
	devices.Disks[0].Disk.Bus = "virtio"
	for i, name := range slices.Sorted(slices.Values(spec.Values(pool.Machine.GPUs))) {
		devices.GPUs = append(devices.GPUs, gpu{Name: fmt.Sprintf("gpu%d", i+1), DeviceName: name})
	}

	// The default check logs in by SSH.
	m.BootstrapCheck.Strategy = "none"
	vm := &m.VirtualMachine.Spec
	vm.RunStrategy, vm.DataVolumes, vm.Template.Spec = "Always", []dataVolume{data}, guest
	return m
}
