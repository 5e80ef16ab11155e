package karpenter

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/karpenter/hetzner"
)

func (p *Provider) checkNetwork(ctx context.Context, class *HCloudNodeClass, maxAge time.Duration) verdict {
	id := class.Spec.NetworkID
	network, err := p.cloud.Network(ctx, id, maxAge)
	if err != nil {
		return unchecked("NetworkCheckFailed", err)
	} else if network == nil {
		return failed("NetworkNotFound", "the Hetzner project has no network %d", id)
	}
	zones, err := p.cloud.NetworkZones(ctx)
	if err != nil {
		return unchecked("NetworkCheckFailed", err)
	}
	var usable, problems []string
	for _, location := range class.Spec.Locations {
		zone, exists := zones[location]
		switch {
		case !exists:
			problems = append(problems, fmt.Sprintf("Hetzner has no location %q, only %s",
				location, strings.Join(slices.Sorted(maps.Keys(zones)), ", ")))
		case !slices.ContainsFunc(network.Subnets, func(s hcloud.NetworkSubnet) bool {
			return s.NetworkZone == zone && s.Type != hcloud.NetworkSubnetTypeVSwitch
		}):
			problems = append(problems, fmt.Sprintf("%s is in network zone %s, where network %d has no subnet", location, zone, id))
		default:
			usable = append(usable, location)
		}
	}
	if class.Status.Locations = usable; len(usable) == 0 {
		return failed("NoUsableLocation", "%s", strings.Join(problems, "; "))
	} else if len(problems) > 0 {
		return passed("SomeLocationsUnusable", "only %s can be used: %s", strings.Join(usable, ", "), strings.Join(problems, "; "))
	}
	return passed("NetworkFound", "network %d reaches %s", id, strings.Join(usable, ", "))
}

func (p *Provider) checkResources(ctx context.Context, class *HCloudNodeClass, maxAge time.Duration) verdict {
	spec := &class.Spec
	if problem := labelProblem(spec.Labels); problem != "" {
		return failed("LabelInvalid", "labels: %s", problem)
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		if strings.HasPrefix(key, "hetzner.cloud/") {
			return failed("LabelInvalid", "labels: %q has a prefix that Hetzner keeps for itself", key)
		}
	}
	if missing, err := p.cloud.MissingFirewalls(ctx, spec.FirewallIDs, maxAge); err != nil {
		return unchecked("FirewallCheckFailed", err)
	} else if len(missing) > 0 {
		return failed("FirewallNotFound", "the Hetzner project has no firewall %s", strings.Trim(fmt.Sprint(missing), "[]"))
	}
	if missing, err := p.cloud.MissingSSHKeys(ctx, spec.SSHKeyIDs, maxAge); err != nil {
		return unchecked("SSHKeyCheckFailed", err)
	} else if len(missing) > 0 {
		return failed("SSHKeyNotFound", "the Hetzner project has no SSH key %s", strings.Trim(fmt.Sprint(missing), "[]"))
	}
	if len(spec.FirewallIDs) > 0 && !spec.PublicIPv4() && !spec.PublicIPv6() {
		return passed("FirewallsUnused", "the firewalls are left out: they act on the public interface, and these servers have none")
	}
	return passed("ResourcesFound", "all firewalls (%d) and SSH keys (%d) exist", len(spec.FirewallIDs), len(spec.SSHKeyIDs))
}

// labelProblem says what Hetzner would refuse. Its rules are those of Kubernetes.
func labelProblem(all map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(all[key])...); len(problems) > 0 {
			return fmt.Sprintf("%q: %q is not a valid label: %s", key, all[key], problems[0])
		}
	}
	return ""
}

const imageResolutionFailed = "ImageResolutionFailed"

func (p *Provider) checkImages(ctx context.Context, class *HCloudNodeClass, pools []karpv1.NodePool, maxAge time.Duration) verdict {
	if problem := labelProblem(class.Spec.ImageSelector.Selector); problem != "" {
		return failed(imageResolutionFailed, "imageSelector.selector: %s", problem)
	}
	images, err := p.cloud.Images(ctx, class.Spec.ImageSelector, maxAge)
	if err != nil {
		return unchecked("ImageCheckFailed", err)
	}
	class.Status.ResolvedImages = nil
	for _, architecture := range []hcloud.Architecture{hcloud.ArchitectureX86, hcloud.ArchitectureARM} {
		if image := images[architecture]; image != nil {
			class.Status.ResolvedImages = append(class.Status.ResolvedImages, hcloudv1.ResolvedImage{
				Architecture: string(architecture), ImageID: image.ID, Description: image.Description, Labels: maps.Clone(image.Labels),
				DiskSize: int64(math.Ceil(float64(image.DiskSize))),
			})
		}
	}
	return p.coverage(ctx, class, pools)
}

// coverage judges whether the class's images serve every architecture that one of its pools may use.
func (p *Provider) coverage(ctx context.Context, class *HCloudNodeClass, pools []karpv1.NodePool) verdict {
	offerings, err := p.offerings(ctx, class)
	if err != nil {
		return unchecked("ImageCheckFailed", err)
	}
	var found, problems []string
	for _, architecture := range []hcloud.Architecture{hcloud.ArchitectureX86, hcloud.ArchitectureARM} {
		name := fmt.Sprintf("%s (%s)", architectures[architecture], architecture)
		image, resolved := class.image(string(architecture))
		if resolved {
			found = append(found, fmt.Sprintf("%s has image %d", name, image.ImageID))
		}
		for _, pool := range pools {
			switch disk := p.largestDisk(&pool, architecture, offerings); {
			case disk == 0:
			case !resolved:
				problems = append(problems, fmt.Sprintf("NodePool %s may use %s, for which there is no %s: "+
					"add one, or limit the pool's kubernetes.io/arch",
					pool.Name, name, sought(class)))
			case disk < image.DiskSize:
				problems = append(problems, fmt.Sprintf("image %d for %s needs a disk of %d GB, "+
					"and the server types of NodePool %s have at most %d: "+
					"make the snapshot on a smaller server",
					image.ImageID, name, image.DiskSize, pool.Name, disk))
			}
		}
	}
	if len(problems) > 0 {
		return failed(imageResolutionFailed, "%s", strings.Join(problems, "; "))
	} else if len(found) == 0 {
		return failed(imageResolutionFailed, "there is no %s, for amd64 (x86) or for arm64 (arm)", sought(class))
	}
	return passed("ImagesResolved", "%s", strings.Join(found, ", "))
}

// largestDisk looks among the server types of one architecture that a pool may use. It is 0 if there are none.
func (p *Provider) largestDisk(pool *karpv1.NodePool, architecture hcloud.Architecture, offerings []hetzner.Offering) (disk int64) {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	requirements.Add(scheduling.NewLabelRequirements(pool.Spec.Template.Labels).Values()...)
	for _, offering := range offerings {
		if offering.Type.Architecture == architecture && p.allows(requirements, offering) {
			disk = max(disk, int64(offering.Type.Disk))
		}
	}
	return disk
}

// sought describes the image that a class asks for.
func sought(class *HCloudNodeClass) string {
	selector := class.Spec.ImageSelector
	text := "Talos snapshot"
	if selector.Family == hcloudv1.FamilyUbuntu {
		text = "Ubuntu image"
	}
	if selector.Version != "" {
		text += fmt.Sprintf(" of version %q", selector.Version)
	}
	if len(selector.Selector) > 0 {
		text += " with the labels " + labels.Set(selector.Selector).String()
	}
	return text
}
