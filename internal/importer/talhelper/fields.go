package talhelper

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// This file turns what it can of a node into talward's own fields. What it takes,
// it removes from the entry, and the rest becomes patches.

func (r *reader) setDisk(n *node) {
	if selector := n.get("installDiskSelector"); yamlfile.IsMap(selector) {
		nested := yamlfile.Nest(selector, "machine", "install", "diskSelector")
		for key, value := range yamlfile.Entries(r.withoutStrays(nested, "machine", "install", "diskSelector")) {
			if r.text(value) != "" {
				n.Set(r.field(asTalhelperReads(value), "disk"), "install", "disk", key.Value)
			}
		}
	} else if strings.HasPrefix(r.text(n.get("installDisk")), "/dev/") {
		n.Set(r.field(n.get("installDisk"), "disk"), "install", "disk")
		n.entry = yamlfile.With(n.entry, "installDisk", nil)
	}
}

// asTalhelperReads gives a scalar as a string. talhelper reads the whole file into
// Go values and writes it again first, so 1.0 has become 1 by then.
func asTalhelperReads(node *yaml.Node) *yaml.Node {
	var value any
	if tag := node.ShortTag(); tag != "!!int" && tag != "!!float" && tag != "!!null" || node.Decode(&value) != nil {
		return node
	}
	text := yamlfile.String("")
	if text.Line, text.LineComment = node.Line, node.LineComment; value != nil {
		text.Value = fmt.Sprint(value)
	}
	return text
}

func (r *reader) setMetadata(n *node) {
	for _, section := range [][2]string{{"nodeLabels", "labels"}, {"nodeAnnotations", "annotations"}} {
		if !yamlfile.IsMap(n.get(section[0])) {
			continue
		}
		left := yamlfile.Map()
		for key, value := range yamlfile.Entries(n.get(section[0])) {
			value = asTalhelperReads(value)
			role, isRole := strings.CutPrefix(key.Value, spec.RolePrefix)
			switch {
			case strings.Contains(value.Value, "{{"):
				n.late = yamlfile.With(n.late, section[0], yamlfile.With(yamlfile.Get(n.late, section[0]), key.Value, value))
			case mark.MatchString(key.Value) || r.env.isSecret(value.Value, key.Value):
				left = yamlfile.With(left, key.Value, value)
			case section[1] == "annotations" || metadata.IsPlain(key.Value):
				n.Set(r.field(value, section[1]), section[1], key.Value)
			case isRole && n.ControlPlane && value.Value == "":
				roles := yamlfile.List(append(yamlfile.Items(yamlfile.Get(n.Settings, "roles")), yamlfile.String(role))...)
				roles.Style = yaml.FlowStyle
				n.Set(roles, "roles")
			default:
				left = yamlfile.With(left, key.Value, value)
			}
		}
		n.entry = yamlfile.With(n.entry, section[0], left)
	}
}

func (r *reader) setImage(ctx context.Context, n *node) error {
	if image := n.get("imageSchematic"); !yamlfile.IsNull(image) {
		r.report(finding.NotImported.Warnf("imageSchematic describes boot media, which talward does not build").At(r.at(image)))
	}
	if url := r.text(n.get("talosImageURL")); url != "" {
		if r.env.isSecret(n.get("talosImageURL").Value, "installer") {
			n.Set(r.field(n.get("talosImageURL"), "installer"), "image", "installer")
		} else {
			n.SetInstaller(url)
		}
		return nil
	}

	factory := yamlfile.Get(r.root, "imageFactory")
	registry, platform := r.text(factory, "registryURL"), r.text(n.get("machineSpec", "mode"))
	secureBoot := r.flag(n.entry, "machineSpec", "secureboot")
	if registry != "" {
		r.field(yamlfile.Get(factory, "registryURL"), "factory")
	}
	n.SetFactory(registry, platform, secureBoot)
	if described := n.get("schematic"); described != nil {
		r.report(n.SetSchematic(r.file, described)...)
		for key, value := range yamlfile.Entries(yamlfile.Get(n.Settings, "image")) {
			n.Set(r.field(value, key.Value), "image", key.Value)
		}
	}
	pattern := yamlfile.Get(factory, "installerURLTmpl")
	if r.text(pattern) == "" {
		return nil
	}

	// A name of the user's own making may be the usual one all the same.
	installer, err := n.Installer(r.talos.Value)
	if err != nil {
		return err
	}
	// The marks stay in, since the result goes into a patch.
	registry = yamlfile.Text(yamlfile.Get(factory, "registryURL"))
	scope := struct {
		RegistryURL, ID, Version, Mode string
		Secureboot                     bool
	}{cmp.Or(registry, schematic.DefaultFactory), installer.Schematic, r.talos.Value, cmp.Or(platform, schematic.DefaultPlatform), secureBoot}
	own, _, err := r.project.Evaluate(ctx, r.at(pattern), pattern.Value, scope)
	if err != nil || r.env.resolve(own) == installer.Reference {
		return err
	}
	// The registry and the platform stay as they are: it is the version and the schematic that move on.
	own, _ = r.follow(ctx, n, pattern.Value, own, scope, installerURLSpelling)
	n.entry = yamlfile.With(n.entry, "installImage", yamlfile.String(own))
	how := "a template patch makes them from talos.version and image"
	literal := mark.ReplaceAllString(own, "")
	if strings.Contains(literal, installer.Schematic) || strings.Contains(literal, strings.TrimPrefix(r.talos.Value, "v")) {
		how = "a patch pins them"
	}
	r.report(finding.NotImported.Warnf("installerURLTmpl gives image names of another form than talward's, so %s", how).At(r.at(pattern)).
		Fixf("once the usual names work with your factory, delete the installer-image patches"))
	return nil
}
