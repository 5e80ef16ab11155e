package spec

// ClusterAPI is a MachineDeployment.
type ClusterAPI struct {
	Block
	Context    Text          `yaml:"context" doc:"The kubeconfig context of the management cluster."`
	Kubeconfig Text          `yaml:"kubeconfig" doc:"The kubeconfig file that has the context. Default: as for kubectl."`
	Namespace  Text          `yaml:"namespace" doc:"The namespace of the Cluster object. Default: default."`
	Cluster    Text          `yaml:"cluster" doc:"The name of the Cluster object. Default: this file's name."`
	OS         Text          `yaml:"os" enum:"talos,kairos" doc:"Default: talos."`
	Kairos     Kairos        `yaml:"kairos" doc:"How Kairos machines join."`
	Replicas   Replicas      `yaml:"replicas" doc:"The autoscaler's range. Default: one machine."`
	Machine    MachineShape  `yaml:"machine" doc:"The size of each machine."`
	KubeVirt   KubeVirt      `yaml:"kubevirt" doc:"Run the machines on KubeVirt."`
	Proxmox    Proxmox       `yaml:"proxmox" doc:"Run the machines on Proxmox."`
	Patches    ObjectPatches `yaml:"patches" doc:"Changes to the generated objects, by kind."`
}

// Replicas is a range of machine counts.
type Replicas struct {
	Block
	Min Int `yaml:"min" doc:"The fewest machines. Default: 0."`
	Max Int `yaml:"max" doc:"The most machines. Default: min, which makes the count fixed."`
}

// MachineShape is the size of a virtual machine.
type MachineShape struct {
	Block
	CPUs   Int    `yaml:"cpus" doc:"Virtual CPUs."`
	Memory Text   `yaml:"memory" doc:"Such as 32Gi."`
	Disk   Text   `yaml:"disk" doc:"Such as 100Gi."`
	GPUs   []Text `yaml:"gpus" doc:"A KubeVirt device name for each GPU, such as nvidia.com/L40S."`
	Arch   Text   `yaml:"arch" enum:"amd64,arm64" doc:"The CPU architecture. Default: amd64."`
}

// KubeVirt holds the settings for that platform.
type KubeVirt struct {
	Block
	Image        Text `yaml:"image" doc:"The URL of the disk image: http, https, or docker for a container disk."`
	StorageClass Text `yaml:"storageClass" doc:"The storage class of the machines' disks."`
}

// Proxmox holds the settings for that platform.
type Proxmox struct {
	Block
	SourceNode Text `yaml:"sourceNode" doc:"The host that has the template."`
	TemplateID Int  `yaml:"templateID" doc:"The template's VM id."`
	Bridge     Text `yaml:"bridge" doc:"The network bridge."`
}

// Kairos says how Kairos machines join.
type Kairos struct {
	Block
	Bootstrap Text `yaml:"bootstrap" enum:"kubeadm,cloud-config" doc:"Join by KubeadmConfigTemplate (the default) or Kairos's cluster block."`

	Token        JoinToken `yaml:"token" doc:"For cloud-config, the bootstrap token: a plain or SOPS file, or a command that prints it."`
	CACertHashes []Text    `yaml:"caCertHashes" doc:"For cloud-config, the cluster CA's public key as sha256:HEX."`
	CloudConfig  Raw       `yaml:"cloudConfig" doc:"For cloud-config, more to merge into it, such as users or stages."`
}

// JoinToken says where a bootstrap token comes from.
type JoinToken struct {
	Block
	Path    Text
	Command []Text `yaml:"command" required:"true" doc:"A program and its arguments, run without a shell in the cluster file's folder."`
}

func (t *JoinToken) expand(_ *decoder, text Text) { t.Path = text }

// ObjectPatches are merged into the objects of a Cluster API pool.
type ObjectPatches struct {
	Block
	MachineDeployment       Raw `yaml:"MachineDeployment" doc:"Merged into the MachineDeployment."`
	MachineHealthCheck      Raw `yaml:"MachineHealthCheck" doc:"Merged into the MachineHealthCheck."`
	TalosConfigTemplate     Raw `yaml:"TalosConfigTemplate" doc:"Merged into that template. A change to its spec rolls the pool."`
	KubeadmConfigTemplate   Raw `yaml:"KubeadmConfigTemplate" doc:"Merged into that template. A change to its spec rolls the pool."`
	KubevirtMachineTemplate Raw `yaml:"KubevirtMachineTemplate" doc:"Merged into that template. A change to its spec rolls the pool."`
	ProxmoxMachineTemplate  Raw `yaml:"ProxmoxMachineTemplate" doc:"Merged into that template. A change to its spec rolls the pool."`
}
