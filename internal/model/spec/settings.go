package spec

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
)

// RolePrefix turns a role into its label.
const RolePrefix = "node-role.kubernetes.io/"

var (
	schematicPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	sizePattern      = regexp.MustCompile(`^\s*(>=|<=|==|>|<)?\s*(.*?)\s*$`)
	registryPattern  = regexp.MustCompile(`^[A-Za-z0-9.\[\]:-]+(/[a-z0-9._-]+)*$`)
	platformPattern  = regexp.MustCompile(`^[a-zA-Z0-9-]+$`)
)

// layer checks the settings of a pool or a node.
func (d *decoder) layer(s Settings) {
	if s.Talos.Contract.IsSet() {
		d.invalid(s.Talos.Contract.Source, "talos.contract belongs at the top of the file: a cluster has one")
	}
	d.settings(s)
}

// settings checks one layer by itself.
func (d *decoder) settings(s Settings) {
	d.version("talos.version", s.Talos.Version)
	d.image(s.Image)
	d.disk("install.disk", s.Install.Disk)
	d.disk("install.ephemeral", s.Install.Ephemeral)

	syntax := func(what string, text Text, problems []string) {
		if len(problems) > 0 {
			reason, _, _ := strings.Cut(problems[0], " (e.g.")
			d.invalid(text.Source, "%s %q is not valid: %s", what, text.Value, reason)
		}
	}
	for _, role := range s.Roles {
		syntax("role", role, validation.IsQualifiedName(RolePrefix+role.Value))
	}
	for _, label := range s.Labels {
		syntax("label key", label.Key, validation.IsQualifiedName(label.Key.Value))
		syntax("label value", label.Value, validation.IsValidLabelValue(label.Value.Value))
	}
	for _, annotation := range s.Annotations {
		syntax("annotation key", annotation.Key, validation.IsQualifiedName(strings.ToLower(annotation.Key.Value)))
	}
	for _, taint := range s.Taints {
		syntax("taint key", taint.Key, validation.IsQualifiedName(taint.Key.Value))
		syntax("taint value", taint.Value, validation.IsValidLabelValue(taint.Value.Value))
	}
	for _, pages := range s.Tuning.HugePages {
		if pages.Total.IsSet() == pages.Count.IsSet() {
			d.invalid(pages.Source, "hugePages needs either total or count")
		}
	}
}

func (d *decoder) image(image Image) {
	match := func(key string, text Text, pattern *regexp.Regexp, want string) {
		if text.IsSet() && !pattern.MatchString(text.Value) {
			d.invalid(text.Source, "image.%s is %q, and must be %s", key, text.Value, want)
		}
	}
	match("schematic", image.Schematic, schematicPattern, "an id of 64 hexadecimal digits")
	match("factory", image.Factory, registryPattern, "a registry such as factory.talos.dev, without a scheme")
	match("installer", image.Installer, registryPattern, "an image name without a tag or digest")
	match("platform", image.Platform, platformPattern, "a Talos platform such as metal")
	// The value is not quoted, since it may hold a password.
	switch address, err := url.Parse(image.FactoryURL.Value); {
	case !image.FactoryURL.IsSet():
	case err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" ||
		strings.ContainsAny(image.FactoryURL.Value, "?# "):
		d.invalid(image.FactoryURL.Source, "image.factoryURL must be an address such as https://factory.example.com, without a query")
	case address.User != nil:
		d.findings.Add(finding.InvalidValue.Errorf("image.factoryURL has credentials, which would be printed").At(image.FactoryURL.Source).
			Fixf("put them in the environment, as TALWARD_FACTORY_USERNAME and TALWARD_FACTORY_PASSWORD"))
	}
	for _, meta := range image.Meta {
		if meta.Key.Value > 255 {
			d.invalid(meta.Key.Source, "a META key is at most 255")
		}
	}
}

func (d *decoder) disk(key string, disk Disk) {
	switch {
	case !disk.IsSet():
	case disk.Path.IsSet():
		if !strings.HasPrefix(disk.Path.Value, "/dev/") {
			d.invalid(disk.Path.Source, "%s is %q, and must be a path under /dev or a selector such as {serial: ...}", key, disk.Path.Value)
		}
	case len(disk.Selector()) == 0:
		d.invalid(disk.Source, "%s selects nothing, which Talos takes to mean any disk", key)
	case disk.Size.IsSet():
		if _, _, err := disk.SizeCondition(); err != nil {
			d.invalid(disk.Size.Source, "%s.size: %v", key, err)
		}
	}
}

// Selector returns the conditions that are set, by their keys in Talos's
// install.diskSelector.
func (k *Disk) Selector() Map[Text] {
	var conditions Map[Text]
	for _, condition := range []struct {
		key  string
		text Text
	}{
		{"size", k.Size}, {"uuid", k.UUID}, {"wwid", k.WWID}, {"model", k.Model},
		{"serial", k.Serial}, {"modalias", k.Modalias}, {"type", k.Type}, {"busPath", k.BusPath},
	} {
		if condition.text.Value != "" {
			conditions = append(conditions, Entry[Text]{Text{condition.text.Block, condition.key}, condition.text})
		}
	}
	return conditions
}

// SizeCondition returns the comparison in Size.
func (k *Disk) SizeCondition() (operator string, bytes uint64, err error) {
	if match := sizePattern.FindStringSubmatch(k.Size.Value); match != nil {
		if bytes, err = humanize.ParseBytes(match[2]); err == nil {
			if match[1] == "" {
				return "==", bytes, nil
			}
			return match[1], bytes, nil
		}
	}
	return "", 0, fmt.Errorf("%q is not a size such as 128GB or a comparison such as \"< 200GB\"", k.Size.Value)
}

// Customised reports whether the image describes a schematic of its own.
func (i Image) Customised() bool {
	return len(i.Extensions)+len(i.KernelArgs)+len(i.Meta) > 0 || i.Overlay.IsSet() || i.Bootloader.IsSet() || i.WellKnownCAs.Value
}

// resolved checks what shows only once a node's layers are together.
func (d *decoder) resolved(c *Cluster, node *Node) {
	report := func(f finding.Finding) { d.findings.Add(f.On(node.Name)) }

	talos := node.Talos.Version
	node.TalosVersion, _ = version.Parse(talos.Value)
	switch {
	case !talos.IsSet():
		report(finding.MissingValue.Errorf("talos.version is not set for the node, its pool or the cluster").At(c.Source))
	case node.TalosVersion.IsZero():
	case node.TalosVersion.Minor < c.Contract:
		report(finding.NeedsNewerTalos.Errorf("Talos %s cannot read configs of the later contract %s", node.TalosVersion, c.Contract).
			At(talos.Source).Fixf("raise talos.version, or set talos.contract to %s", node.TalosVersion.Minor))
	case node.TalosVersion.Minor > version.Newest:
		report(finding.TalosVersionUnseen.Warnf("talward knows Talos up to %s, and treats %s like it", version.Newest, node.TalosVersion).
			At(talos.Source))
	}

	for _, given := range []Text{node.Image.Schematic, node.Image.Installer} {
		if given.IsSet() && node.Image.Customised() {
			report(finding.InvalidValue.Errorf("this names a finished image, so the node's extensions, kernelArgs and overlay would be lost").
				At(given.Source).Fixf("describe the image in one way or the other"))
		}
	}

	type identity struct{ key, effect string }
	seen := map[identity]finding.Source{}
	for _, taint := range node.Taints {
		id := identity{taint.Key.Value, taint.Effect.Value}
		if first, repeated := seen[id]; repeated {
			report(finding.Duplicate.Errorf("taint %s:%s is already set on line %d", id.key, id.effect, first.Line).At(taint.Source))
		}
		seen[id] = taint.Source
	}
}

// String returns the disk as the file would have it on one line.
func (k *Disk) String() string {
	if k.Path.IsSet() {
		return k.Path.Value
	}
	var conditions []string
	for _, condition := range k.Selector() {
		conditions = append(conditions, fmt.Sprintf("%s: %q", condition.Key.Value, condition.Value.Value))
	}
	return "{" + strings.Join(conditions, ", ") + "}"
}
