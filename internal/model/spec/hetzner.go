package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
)

// HetznerPool is a pool of Hetzner servers, with everything that it inherits.
type HetznerPool struct {
	Hetzner
	Name string
	// Source is the line of the pool's name.
	Source         finding.Source
	MaxUnavailable Text
	// Archs are the architectures, sorted and with the default.
	Archs []string
	// Worker stands for any server of the pool. Its image is the one for Hetzner Cloud.
	Worker *Node
	// Findings count only where the pool is rendered, as those of a ClusterAPIPool do.
	Findings finding.List
}

// hetznerPlatform is Talos's name for Hetzner Cloud.
const hetznerPlatform = "hcloud"

func hetznerPool(c *Cluster, name Text, pool Pool, inherited Settings) *HetznerPool {
	d := &decoder{file: c.Path}
	p := &HetznerPool{
		Hetzner: pool.Hetzner, Name: name.Value, Source: name.Source, MaxUnavailable: pool.MaxUnavailable,
		Archs: slices.Compact(slices.Sorted(slices.Values(Values(pool.Hetzner.Architectures)))), Worker: anyWorker(c, name, &pool, inherited),
	}
	if len(p.Archs) == 0 {
		p.Archs = []string{"amd64"}
	}
	if len(validation.IsValidLabelValue(c.Name.Value)) > 0 {
		d.invalid(c.Name.Source, "name %q goes into a label on the objects of Hetzner pools, "+
			"and must be at most 63 letters, digits, dashes, dots and underscores", c.Name.Value)
	}
	d.hetznerPlace(p)
	d.serverTypes(p)
	d.hetznerLabels("imageSelector", p.ImageSelector)
	d.hetznerLabels("serverLabels", p.ServerLabels)
	d.limits(p)
	d.disruption(p.Disruption)
	d.settings(Settings{Taints: p.StartupTaints})
	d.snapshotImage(p, pool.Settings)
	d.resolved(c, p.Worker)
	p.Findings = d.findings
	return p
}

var (
	locationPattern   = regexp.MustCompile(`^[a-z]+[0-9]*$`)
	serverTypePattern = regexp.MustCompile(`^[a-z]+[0-9]+$`)
	familyPattern     = regexp.MustCompile(`^[a-z]+$`)
	// durationPattern is Karpenter's, with few enough digits for Go to parse it.
	durationPattern = regexp.MustCompile(`^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$`)
	limitPattern    = regexp.MustCompile(`^[0-9]{1,15}(\.[0-9]{1,6})?([KMGTP]i|[mkMGTP])?$`)

	// Hetzner opens more, so another name is only a warning.
	knownLocations = []string{"ash", "fsn1", "hel1", "hil", "nbg1", "sin"}
)

func (d *decoder) hetznerPlace(p *HetznerPool) {
	missing := func(key, fix string) {
		d.findings.Add(finding.MissingValue.Errorf("pool %s needs hetzner.%s", p.Name, key).At(p.Hetzner.Source).Fixf("%s", fix))
	}
	if len(p.Locations) == 0 {
		missing("locations", "add them, such as locations: [fsn1, nbg1]")
	}
	for _, location := range p.Locations {
		if !locationPattern.MatchString(location.Value) {
			d.invalid(location.Source, "%q is not a location such as fsn1, in lower case and without a datacenter", location.Value)
		} else if !slices.Contains(knownLocations, location.Value) {
			d.findings.Add(finding.InvalidValue.Warnf("talward knows no location %s%s",
				location.Value, suggest.Hint(location.Value, knownLocations)).
				At(location.Source).Fixf("compare it with: hcloud location list"))
		}
	}
	if !p.NetworkID.IsSet() {
		missing("networkID", "add the id that this shows: hcloud network list")
	}
	for _, id := range slices.Concat([]Int{p.NetworkID}, p.FirewallIDs, p.SSHKeyIDs) {
		if id.IsSet() && id.Value == 0 {
			d.invalid(id.Source, "0 is not the id of anything at Hetzner")
		}
	}
	if len(p.ImageSelector) == 0 {
		release := cmp.Or(p.Worker.Talos.Version.Value, "v1.13.9")
		missing("imageSelector", "label the snapshot, and add those labels, such as imageSelector: {talos: "+release+"}")
	}
	isOff := func(b Bool) bool { return b.IsSet() && !b.Value }
	if len(p.FirewallIDs) > 0 && isOff(p.PublicIPv4) && isOff(p.PublicIPv6) {
		d.findings.Add(finding.InvalidValue.Errorf("Hetzner's firewalls act only on the public interface, "+
			"and the servers of pool %s have none", p.Name).
			At(p.FirewallIDs[0].Source).Fixf("take firewallIDs out, and use Talos's ingress firewall"))
	}
}

func (d *decoder) serverTypes(p *HetznerPool) {
	if len(p.ServerTypes) > 0 && len(p.ServerFamilies) > 0 {
		d.invalid(p.ServerFamilies[0].Source, "pool %s may have only one of serverTypes and serverFamilies", p.Name)
	}
	check := func(names []Text, pattern *regexp.Regexp, want string) {
		for _, name := range names {
			arch := map[string]string{"cax": "arm64", "cx": "amd64", "cpx": "amd64", "ccx": "amd64"}[strings.TrimRight(name.Value, "0123456789")]
			if !pattern.MatchString(name.Value) {
				d.invalid(name.Source, "%q is not %s", name.Value, want)
			} else if arch != "" && !slices.Contains(p.Archs, arch) {
				d.findings.Add(finding.InvalidValue.Errorf("%s servers are %s, and pool %s uses only %s", name.Value, arch, p.Name, p.Archs[0]).
					At(name.Source).Fixf("list %s under hetzner.architectures, and upload a snapshot for it", arch))
			}
		}
	}
	check(p.ServerTypes, serverTypePattern, "a server type such as cpx32")
	check(p.ServerFamilies, familyPattern, "a server family such as cpx")
}

func (d *decoder) hetznerLabels(key string, labels Map[Text]) {
	for _, label := range labels {
		switch name := label.Key.Value; {
		case len(validation.IsQualifiedName(name))+len(validation.IsValidLabelValue(label.Value.Value)) > 0:
			d.invalid(label.Key.Source, "hetzner.%s: %q and its value must each be "+
				"at most 63 letters, digits, dashes, dots and underscores, as in Kubernetes", key, name)
		case key == "serverLabels" && (strings.HasPrefix(name, "hetzner.cloud/") || strings.HasPrefix(name, "karpenter.sh/")):
			d.invalid(label.Key.Source, "the server label %s has a prefix that Hetzner or Karpenter keeps for itself", name)
		}
	}
}

func (d *decoder) limits(p *HetznerPool) {
	resources := []string{"cpu", "memory", "nodes", "pods", "ephemeral-storage", "hugepages-2Mi", "hugepages-1Gi"}
	for _, limit := range p.Limits {
		// Karpenter takes any name, and a misspelt one then limits nothing.
		if name := limit.Key.Value; !slices.Contains(resources, name) {
			d.invalid(limit.Key.Source, "a server has no resource %q, so this would limit nothing%s", name, suggest.Hint(name, resources))
		} else if !limitPattern.MatchString(limit.Value.Value) {
			d.invalid(limit.Key.Source, "limits.%s is %q, and must be a quantity such as 64 or 256Gi", name, limit.Value.Value)
		}
	}
	if p.Weight.IsSet() && (p.Weight.Value < 1 || p.Weight.Value > 100) {
		d.invalid(p.Weight.Source, "hetzner.weight is %d, and must be from 1 to 100", p.Weight.Value)
	}
}

func (d *decoder) disruption(given Disruption) {
	check := func(key string, text Text, orNever string) {
		if text.IsSet() && (text.Value == "" || !durationPattern.MatchString(text.Value)) && (orNever == "" || text.Value != "Never") {
			d.invalid(text.Source, "disruption.%s is %q, and must be a time such as 30m or 720h%s", key, text.Value, orNever)
		}
	}
	check("consolidateAfter", given.ConsolidateAfter, ", or Never")
	check("expireAfter", given.ExpireAfter, ", or Never")
	check("terminationGracePeriod", given.TerminationGracePeriod, "")
	if age, err := time.ParseDuration(given.ExpireAfter.Value); err == nil && age < time.Hour {
		d.findings.Add(finding.InvalidValue.Warnf("servers are replaced after %s, "+
			"and Hetzner bills each for a whole hour", given.ExpireAfter.Value).
			At(given.ExpireAfter.Source).Fixf("raise expireAfter, or take it out"))
	}
}

// snapshotImage makes the worker's image the one to upload. What the pool only inherits, and
// a cloud server cannot have, is skipped in silence.
func (d *decoder) snapshotImage(p *HetznerPool, own Settings) {
	unused := func(block Block, what string) {
		if block.IsSet() {
			d.findings.Add(finding.PoolSettingUnused.Warnf("the servers of pool %s boot a snapshot of the %s disk image, "+
				"so %s has no effect", p.Name, hetznerPlatform, what).
				At(block.Source).Fixf("take it out"))
		}
	}
	unused(own.Install.Block, "install")
	unused(own.Image.Overlay.Block, "image.overlay")
	unused(own.Image.Installer.Block, "image.installer")
	if own.Image.SecureBoot.Value {
		unused(own.Image.SecureBoot.Block, "image.secureBoot")
	}
	if own.Image.Platform.Value != hetznerPlatform {
		unused(own.Image.Platform.Block, "image.platform")
	}
	image := &p.Worker.Image
	image.Platform, image.Overlay, image.Installer, image.SecureBoot = Text{p.Block, hetznerPlatform}, Overlay{}, Text{}, Bool{}
}
