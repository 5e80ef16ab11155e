package spec

import (
	"cmp"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/talward/talward/internal/base/finding"
)

// ClusterAPIPool is a pool of Cluster API machines, with everything that it inherits.
type ClusterAPIPool struct {
	ClusterAPI
	Name string
	// Source is the line of the pool's name.
	Source finding.Source
	// ClusterName is the name of the Cluster object.
	ClusterName    string
	MaxUnavailable Text
	Min, Max       int
	Memory, Disk   resource.Quantity
	// Worker stands for any machine of the pool. It has neither a name nor an address.
	Worker *Node
	// Findings are what is wrong with this pool alone. They count only where it is
	// rendered, so that they never keep anyone from a node or from another pool.
	Findings finding.List
}

// DeploymentName is the name of the pool's MachineDeployment.
func (p *ClusterAPIPool) DeploymentName() string { return p.ClusterName + "-" + p.Name }

// IsKairos reports whether the machines run Kairos, and not Talos.
func (c ClusterAPI) IsKairos() bool { return c.OS.Value == "kairos" }

// UsesCloudConfig reports whether the machines join by Kairos's own cluster block.
func (c ClusterAPI) UsesCloudConfig() bool {
	return c.IsKairos() && c.Kairos.Bootstrap.Value == "cloud-config"
}

// OnlyClusterAPI reports whether Cluster API supplies every pool, so that nothing
// needs the Talos secrets.
func (c *Cluster) OnlyClusterAPI() bool { return len(c.ClusterAPIPools) == len(c.Pools) }

func clusterAPIPool(c *Cluster, name Text, pool Pool, inherited Settings) *ClusterAPIPool {
	d, api := &decoder{file: c.Path}, pool.ClusterAPI
	p := &ClusterAPIPool{
		ClusterAPI: api, Name: name.Value, Source: name.Source, MaxUnavailable: pool.MaxUnavailable,
		ClusterName: cmp.Or(api.Cluster.Value, c.Name.Value),
		Worker:      anyWorker(c, name, &pool, inherited),
	}
	d.objectNames(c, p)
	d.replicas(p)
	d.machineShape(p)
	d.platform(p)
	d.kairos(p)
	d.objectPatches(p)
	d.unused(p, pool.Settings)
	if !p.IsKairos() {
		d.resolved(c, p.Worker)
	}
	p.Findings = d.findings
	return p
}

func (d *decoder) objectNames(c *Cluster, p *ClusterAPIPool) {
	const labelValue = "at most 63 letters, digits, dashes, dots and underscores"
	switch {
	case len(validation.IsValidLabelValue(c.Name.Value)) > 0:
		d.invalid(c.Name.Source, "name %q goes into a label on the objects of Cluster API pools, and must be %s", c.Name.Value, labelValue)
	case len(validation.IsDNS1123Subdomain(p.ClusterName)) > 0:
		d.findings.Add(finding.InvalidValue.Errorf("%q cannot be the name of a Cluster object", p.ClusterName).
			At(cmp.Or(p.Cluster.Source, p.ClusterAPI.Source)).
			Fixf("set clusterAPI.cluster to that name: lower-case letters, digits, dashes and dots"))
	case len(p.DeploymentName()) > validation.LabelValueMaxLength:
		d.findings.Add(finding.InvalidValue.Errorf("the MachineDeployment's name %s has %d characters, and Cluster API allows %d",
			p.DeploymentName(), len(p.DeploymentName()), validation.LabelValueMaxLength).At(p.Source).Fixf("shorten the pool's name"))
	}
	if p.Namespace.IsSet() && len(validation.IsDNS1123Label(p.Namespace.Value)) > 0 {
		d.invalid(p.Namespace.Source, "clusterAPI.namespace %q must be at most 63 lower-case letters, digits and dashes", p.Namespace.Value)
	}
	for _, other := range c.ClusterAPIPools {
		if other.DeploymentName() == p.DeploymentName() && other.Namespace.Value == p.Namespace.Value && other.Context.Value == p.Context.Value {
			d.findings.Add(finding.Duplicate.Errorf("pools %s and %s would share the MachineDeployment %s", other.Name, p.Name, p.DeploymentName()).
				At(p.Source).Fixf("rename one of them"))
		}
	}
}

func (d *decoder) replicas(p *ClusterAPIPool) {
	replicas := p.Replicas
	p.Min, p.Max = replicas.Min.Value, replicas.Max.Value
	switch {
	case !replicas.Min.IsSet() && !replicas.Max.IsSet():
		p.Min, p.Max = 1, 1
	case !replicas.Max.IsSet():
		p.Max = p.Min
	case p.Min > p.Max:
		d.invalid(replicas.Source, "replicas.min is %d, above replicas.max of %d", p.Min, p.Max)
	}
	if p.Max > math.MaxInt32 {
		d.invalid(replicas.Source, "replicas is at most %d", math.MaxInt32)
	}
}

// A quantity with an exponent can take minutes to parse, so the form is narrowed first.
var quantityPattern = regexp.MustCompile(`^[0-9]{1,15}(\.[0-9]{1,6})?([KMGT]i|[kMGT])?$`)

func (d *decoder) machineShape(p *ClusterAPIPool) {
	const mostCPUs = 8192
	machine := p.Machine
	missing := func(key, example string) {
		d.findings.Add(finding.MissingValue.Errorf("pool %s needs clusterAPI.machine.%s", p.Name, key).
			At(cmp.Or(machine.Source, p.ClusterAPI.Source)).Fixf("add it, such as %s: %s", key, example))
	}
	size := func(key string, text Text, example string) resource.Quantity {
		if !text.IsSet() {
			missing(key, example)
			return resource.Quantity{}
		}
		if quantityPattern.MatchString(text.Value) {
			if parsed, err := resource.ParseQuantity(text.Value); err == nil && parsed.CmpInt64(1<<29) >= 0 && parsed.CmpInt64(1<<50) <= 0 {
				// One spelling for each size, since it goes into a template's hash.
				return *resource.NewQuantity(parsed.Value(), resource.BinarySI)
			}
		}
		d.invalid(text.Source, "machine.%s is %q, and must be a size from 512Mi to 1024Ti, such as %s", key, text.Value, example)
		return resource.Quantity{}
	}
	if !machine.CPUs.IsSet() {
		missing("cpus", "4")
	} else if machine.CPUs.Value < 1 || machine.CPUs.Value > mostCPUs {
		d.invalid(machine.CPUs.Source, "machine.cpus is %d, and must be from 1 to %d", machine.CPUs.Value, mostCPUs)
	}
	p.Memory, p.Disk = size("memory", machine.Memory, "8Gi"), size("disk", machine.Disk, "40Gi")

	for _, gpu := range machine.GPUs {
		vendor, _, found := strings.Cut(gpu.Value, "/")
		if !found || len(validation.IsQualifiedName(gpu.Value)) > 0 {
			d.invalid(gpu.Source, "GPU %q is not a device name such as nvidia.com/L40S", gpu.Value)
		} else if !strings.HasPrefix(machine.GPUs[0].Value, vendor+"/") {
			d.invalid(gpu.Source, "GPUs %s and %s are of two vendors, and the autoscaler knows one kind for each pool",
				machine.GPUs[0].Value, gpu.Value)
		}
	}
}

func (d *decoder) platform(p *ClusterAPIPool) {
	switch {
	case p.KubeVirt.IsSet() && p.Proxmox.IsSet():
		d.invalid(p.Proxmox.Source, "pool %s may have only one of kubevirt and proxmox", p.Name)
	case p.KubeVirt.IsSet():
		d.kubeVirt(p.KubeVirt)
	case p.Proxmox.IsSet():
		d.proxmox(p)
	default:
		d.findings.Add(finding.MissingValue.Errorf("pool %s does not say where its machines run", p.Name).At(p.ClusterAPI.Source).
			Fixf("add kubevirt: {image: URL}, or proxmox: {sourceNode: HOST, templateID: ID, bridge: BRIDGE}"))
	}
}

func (d *decoder) kubeVirt(k KubeVirt) {
	switch image, err := url.Parse(k.Image.Value); {
	case !k.Image.IsSet():
		d.findings.Add(finding.MissingValue.Errorf("clusterAPI.kubevirt needs image").At(k.Source).
			Fixf("add image: URL, for the disk that the machines boot"))
	case err != nil || image.Host == "" || !slices.Contains([]string{"http", "https", "docker"}, image.Scheme):
		d.invalid(k.Image.Source, "kubevirt.image must be a URL that starts with https://, http:// or docker://")
	case image.User != nil:
		d.findings.Add(finding.InvalidValue.Errorf("kubevirt.image has credentials, which would be in the manifest").At(k.Image.Source).
			Fixf("take them out, and give the data volume's source a secretRef under clusterAPI.patches"))
	}
	if k.StorageClass.IsSet() && len(validation.IsDNS1123Subdomain(k.StorageClass.Value)) > 0 {
		d.invalid(k.StorageClass.Source, "kubevirt.storageClass %q is not the name of a storage class", k.StorageClass.Value)
	}
}

func (d *decoder) proxmox(p *ClusterAPIPool) {
	if given := p.Proxmox; given.SourceNode.Value == "" || given.Bridge.Value == "" || !given.TemplateID.IsSet() {
		d.findings.Add(finding.MissingValue.Errorf("clusterAPI.proxmox needs sourceNode, templateID and bridge").At(given.Source).
			Fixf("write proxmox: {sourceNode: HOST, templateID: ID, bridge: BRIDGE}"))
	} else if id := given.TemplateID; id.Value < 100 || id.Value > 999_999_999 {
		d.invalid(id.Source, "proxmox.templateID is %d, and Proxmox's ids go from 100 to 999999999", id.Value)
	}
	if p.Memory.Value()%(8<<20) != 0 {
		d.invalid(p.Machine.Memory.Source, "machine.memory is %s, and Proxmox takes a multiple of 8Mi", p.Machine.Memory.Value)
	}
	if disk := p.Disk.Value(); disk != 0 && (disk%(1<<30) != 0 || disk < 5<<30) {
		d.invalid(p.Machine.Disk.Source, "machine.disk is %s, and Proxmox takes whole Gi from 5Gi", p.Machine.Disk.Value)
	}
	if gpus := p.Machine.GPUs; len(gpus) > 0 {
		d.findings.Add(finding.InvalidValue.Errorf("Cluster API's Proxmox provider cannot attach a GPU").At(gpus[0].Source).
			Fixf("map the GPU in the VM template, " +
				"and announce it with the autoscaler's gpu-type and gpu-count annotations under clusterAPI.patches.MachineDeployment"))
	}
}

var caHashPattern = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

func (d *decoder) kairos(p *ClusterAPIPool) {
	k := p.Kairos
	switch {
	case !k.IsSet():
		return
	case !p.IsKairos():
		d.findings.Add(finding.InvalidValue.Errorf("pool %s runs Talos, and has a kairos block", p.Name).At(k.Source).
			Fixf("set os: kairos, or take the block out"))
		return
	case !p.UsesCloudConfig():
		if k.Token.IsSet() || len(k.CACertHashes) > 0 || k.CloudConfig.IsSet() {
			d.findings.Add(finding.InvalidValue.Errorf("token, caCertHashes and cloudConfig have no effect with a KubeadmConfigTemplate").
				At(k.Source).Fixf("set kairos.bootstrap: cloud-config, or take them out"))
		}
		return
	}
	if k.Token.Path.Value == "" && len(k.Token.Command) == 0 {
		d.findings.Add(finding.MissingValue.Errorf("pool %s needs kairos.token: "+
			"a file with a bootstrap token, or a command that prints one", p.Name).
			At(k.Source).Fixf("save what \"kubeadm token create\" prints to a file, and add token: FILE"))
	}
	if len(k.CACertHashes) == 0 {
		d.findings.Add(finding.MissingValue.Errorf("pool %s needs kairos.caCertHashes, "+
			"by which a machine knows that it joins the right cluster", p.Name).At(k.Source).
			Fixf("add caCertHashes: [\"sha256:HEX\"], with what this prints: " +
				"openssl x509 -in ca.crt -noout -pubkey | openssl pkey -pubin -outform der | sha256sum"))
	}
	for _, hash := range k.CACertHashes {
		if !caHashPattern.MatchString(hash.Value) {
			d.invalid(hash.Source, "an entry of kairos.caCertHashes must be sha256: and 64 hexadecimal digits")
		}
	}
}

func (d *decoder) objectPatches(p *ClusterAPIPool) {
	absent := func(kind string, patch Raw, present bool) {
		if patch.IsSet() && !present {
			d.invalid(patch.Source, "pool %s has no %s to patch", p.Name, kind)
		}
	}
	absent("TalosConfigTemplate", p.Patches.TalosConfigTemplate, !p.IsKairos())
	absent("KubeadmConfigTemplate", p.Patches.KubeadmConfigTemplate, p.IsKairos() && !p.UsesCloudConfig())
	absent("KubevirtMachineTemplate", p.Patches.KubevirtMachineTemplate, p.KubeVirt.IsSet())
	absent("ProxmoxMachineTemplate", p.Patches.ProxmoxMachineTemplate, p.Proxmox.IsSet())
}

// unused reports what the pool itself sets in vain. What it only inherits is skipped in silence.
func (d *decoder) unused(p *ClusterAPIPool, own Settings) {
	for _, block := range []Block{own.Image.Block, own.Install.Block} {
		if block.IsSet() {
			d.findings.Add(finding.PoolSettingUnused.Warnf("the machines of pool %s boot a finished disk image, "+
				"so image and install have no effect", p.Name).
				At(block.Source).Fixf("build that into the image that kubevirt.image or proxmox.templateID names"))
		}
	}
	if !p.IsKairos() {
		return
	}
	if len(own.Patches) > 0 {
		d.findings.Add(finding.InvalidValue.Errorf("pool %s runs Kairos, and patches are for Talos", p.Name).At(own.Patches[0].Source).
			Fixf("use clusterAPI.patches or clusterAPI.kairos.cloudConfig"))
	}
	if own.Talos.IsSet() {
		d.findings.Add(finding.PoolSettingUnused.Warnf("pool %s runs Kairos, so talos has no effect", p.Name).
			At(own.Talos.Source).Fixf("take it out"))
	}
}
