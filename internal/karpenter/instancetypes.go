package karpenter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/karpenter/hetzner"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/userdata"
)

// datacenters are the zones that Hetzner's cloud controller writes. Any other location is its own zone.
var datacenters = map[string]string{
	"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2", "ash": "ash-dc1", "hil": "hil-dc1", "sin": "sin-dc1",
}

func (s ZoneStyle) zone(location string) string {
	if s == ZoneDatacenter {
		return cmp.Or(datacenters[location], location)
	}
	return location
}

var architectures = map[hcloud.Architecture]string{
	hcloud.ArchitectureX86: karpv1.ArchitectureAmd64,
	hcloud.ArchitectureARM: karpv1.ArchitectureArm64,
}

func typeLabels(t *hcloud.ServerType) map[string]string {
	family := t.Name
	if i := strings.IndexFunc(family, unicode.IsDigit); i > 0 {
		family = family[:i]
	}
	return map[string]string{
		corev1.LabelInstanceTypeStable: t.Name,
		corev1.LabelArchStable:         cmp.Or(architectures[t.Architecture], string(t.Architecture)),
		corev1.LabelOSStable:           string(corev1.Linux),
		karpv1.CapacityTypeLabelKey:    karpv1.CapacityTypeOnDemand,
		hcloudv1.LabelCPUType:          string(t.CPUType),
		hcloudv1.LabelServerFamily:     family,
	}
}

func placeLabels(location string, style ZoneStyle) map[string]string {
	return map[string]string{
		corev1.LabelTopologyZone:    style.zone(location),
		corev1.LabelTopologyRegion:  location,
		hcloudv1.LabelCSILocation:   location,
		karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
	}
}

func nodeLabels(t *hcloud.ServerType, location string, style ZoneStyle) map[string]string {
	labels := typeLabels(t)
	maps.Copy(labels, placeLabels(location, style))
	return labels
}

// offerings returns those in the class's locations, cheapest first, priced with the
// class's public address, and orderable only if the class's servers can start on them.
func (p *Provider) offerings(ctx context.Context, class *HCloudNodeClass) ([]hetzner.Offering, error) {
	all, err := p.cloud.Offerings(ctx)
	if err != nil {
		return nil, err
	}
	place := func(o hetzner.Offering) int { return slices.Index(class.Spec.Locations, o.Location) }
	all = slices.DeleteFunc(all, func(o hetzner.Offering) bool { return place(o) < 0 })
	for i, o := range all {
		if class.Spec.PublicIPv4() {
			all[i].Price += o.IPv4Price
		}
		all[i].Orderable = o.Orderable && slices.Contains(class.Status.Locations, o.Location) && p.suits(class, o.Type)
	}
	slices.SortStableFunc(all, func(a, b hetzner.Offering) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(place(a), place(b)))
	})
	return all, nil
}

// suits reports whether the class's image fits a server type, and its reservations leave anything of it.
func (p *Provider) suits(class *HCloudNodeClass, t *hcloud.ServerType) bool {
	image, ok := class.image(string(t.Architecture))
	if !ok || image.DiskSize > int64(t.Disk) || t.Cores < reservations(class).MinCPUs {
		return false
	}
	left := p.size(class, t).Allocatable()
	return left.Memory().Sign() > 0 && left.Cpu().Sign() > 0
}

// GetInstanceTypes returns every server type in the locations of a pool's class.
func (p *Provider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	class, err := p.class(ctx, className(pool))
	if err != nil {
		return nil, fmt.Errorf("reading the pool's HCloudNodeClass: %w", err)
	}
	offerings, err := p.offerings(ctx, class)
	if err != nil {
		return nil, err
	}
	var types []*cloudprovider.InstanceType
	byName := map[string]*cloudprovider.InstanceType{}
	for _, offering := range offerings {
		t := byName[offering.Type.Name]
		if t == nil {
			t = p.size(class, offering.Type)
			t.Requirements = scheduling.NewLabelRequirements(typeLabels(offering.Type))
			t.Requirements.Add(
				scheduling.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn),
				scheduling.NewRequirement(corev1.LabelTopologyRegion, corev1.NodeSelectorOpIn),
			)
			types, byName[t.Name] = append(types, t), t
		}
		offering.Orderable = offering.Orderable && !p.resting(pool.Name, class)
		p.offer(t, offering)
	}
	return types, nil
}

func (p *Provider) offer(t *cloudprovider.InstanceType, offering hetzner.Offering) {
	zone := p.settings.ZoneStyle.zone(offering.Location)
	if offering.Orderable {
		t.Requirements.Get(corev1.LabelTopologyZone).Insert(zone)
		t.Requirements.Get(corev1.LabelTopologyRegion).Insert(offering.Location)
	}
	// A node may have its zone in the other style, from the cloud controller or from before a change
	// of the setting. Karpenter would find no price for it, and would replace it as no longer on offer.
	for _, style := range []ZoneStyle{ZoneLocation, ZoneDatacenter} {
		if current := style == p.settings.ZoneStyle; current || style.zone(offering.Location) != zone {
			t.Offerings = append(t.Offerings, &cloudprovider.Offering{
				Requirements: scheduling.NewLabelRequirements(placeLabels(offering.Location, style)),
				Price:        offering.Price, Available: offering.Orderable && current,
			})
		}
	}
}

// systemPartitions is what a disk loses to the boot, META and STATE partitions, at most.
const systemPartitions = 5e9

// size returns a server type's capacity, and how much of it the class keeps from pods.
func (p *Provider) size(class *HCloudNodeClass, t *hcloud.ServerType) *cloudprovider.InstanceType {
	r := reservations(class)
	kubelet := userdata.Reserved{EvictionHard: r.EvictionHard, MaxPods: r.MaxPods, PodsPerCore: r.PodsPerCore}
	// The kernel keeps a part of the memory that Hetzner advertises.
	mebibytes := int64(float64(t.Memory) * 1024 * (1 - p.settings.MemoryOverheadPercent/100))
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(t.Cores), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(max(int64(t.Disk)*1e9-systemPartitions, 0), resource.DecimalSI),
		corev1.ResourcePods:             *resource.NewQuantity(int64(kubelet.Pods(t.Cores)), resource.DecimalSI),
	}
	// Karpenter takes huge pages off the allocatable memory itself.
	maps.Copy(capacity, r.HugePages)
	return &cloudprovider.InstanceType{Name: t.Name, Capacity: capacity, Overhead: &cloudprovider.InstanceTypeOverhead{
		SystemReserved: r.System, KubeReserved: r.Kube, EvictionThreshold: kubelet.Eviction(capacity),
	}}
}

// talosDefaults are the reservations of a config that sets none.
var talosDefaults = sync.OnceValue(func() *hcloudv1.Reserved { return reservedBy(userdata.Of(&machineconfig.Config{})) })

func reservedBy(config *userdata.Config) *hcloudv1.Reserved {
	r := config.Reserved()
	reserved := &hcloudv1.Reserved{
		System: r.System, Kube: r.Kube, EvictionHard: r.EvictionHard,
		HugePages: r.HugePages, MaxPods: r.MaxPods, PodsPerCore: r.PodsPerCore,
	}
	if !r.CPUs.IsEmpty() {
		reserved.MinCPUs = slices.Max(r.CPUs.List()) + 1
	}
	return reserved
}

// reservations returns the class's. Where there is no config to read, they are Talos's defaults, or for Ubuntu a guess.
func reservations(class *HCloudNodeClass) *hcloudv1.Reserved {
	if class.Status.Reserved != nil {
		return class.Status.Reserved.DeepCopy()
	}
	if class.Spec.ImageSelector.Family == hcloudv1.FamilyTalos {
		return talosDefaults().DeepCopy()
	}
	return &hcloudv1.Reserved{
		Kube:         corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("100Mi")},
		EvictionHard: map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"},
		MaxPods:      110,
	}
}

// allows reports whether requirements admit a node of an offering. Labels that only the pool gives it have no say.
func (p *Provider) allows(requirements scheduling.Requirements, offering hetzner.Offering) bool {
	return requirements.Intersects(scheduling.NewLabelRequirements(nodeLabels(offering.Type, offering.Location, p.settings.ZoneStyle))) == nil
}
