package importer

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// True is the YAML value.
func True() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"} }

// SetFactory sets where a node's installer comes from, leaving out the defaults.
func (n *Node) SetFactory(registry, platform string, secureBoot bool) {
	if registry != "" && registry != schematic.DefaultFactory {
		n.Set(yamlfile.String(registry), "image", "factory")
	}
	if platform != "" && platform != schematic.DefaultPlatform {
		n.Set(yamlfile.String(platform), "image", "platform")
	}
	if secureBoot {
		n.Set(True(), "image", "secureBoot")
	}
}

// SetSchematicID names an existing schematic.
func (n *Node) SetSchematicID(id string) {
	if id != "" && id != schematic.EmptyID {
		n.Set(yamlfile.String(id), "image", "schematic")
	}
}

// SetInstaller sets the fields that give an image name that has no tag.
func (n *Node) SetInstaller(name string) {
	if image, ok := schematic.ParseFactoryImage(name); ok && image.Platform != "" {
		n.SetFactory(image.Registry, image.Platform, image.SecureBoot)
		n.SetSchematicID(image.ID)
	} else {
		n.Set(yamlfile.String(name), "image", "installer")
	}
}

// Where each part of a schematic goes in image.
var schematicFields = [][2]string{
	{"customization.systemExtensions.officialExtensions", "extensions"},
	{"customization.extraKernelArgs", "kernelArgs"},
	{"overlay", "overlay"},
	{"customization.meta", "meta"},
	{"customization.bootloader", "bootloader"},
	{"customization.secureboot.includeWellKnownCertificates", "wellKnownCertificates"},
}

// The parts that count towards a schematic's id and that image cannot express.
var otherSchematicFields = []string{
	"owner", "customization.embeddedMachineConfiguration", "customization.diskImage", "customization.secureboot.enrollKeys",
}

// SetSchematic sets the image fields from an Image Factory schematic.
func (n *Node) SetSchematic(file string, document *yaml.Node) (findings finding.List) {
	known := slices.Clone(otherSchematicFields)
	for _, field := range schematicFields {
		known = append(known, field[0])
		value := yamlfile.Get(document, strings.Split(field[0], ".")...)
		if len(yamlfile.Items(value)) > 0 || yamlfile.IsMap(value) && len(value.Content) > 0 ||
			yamlfile.Text(value) != "" && value.Value != "false" {
			n.Set(value, "image", field[1])
		}
	}
	var visit func(prefix string, node *yaml.Node)
	visit = func(prefix string, node *yaml.Node) {
		for key, value := range yamlfile.Entries(node) {
			path, source := prefix+key.Value, finding.Source{File: file, Line: key.Line}
			switch {
			case slices.Contains(otherSchematicFields, path) && !yamlfile.IsNull(value):
				findings.Add(finding.NotImported.Errorf("image has no field for the schematic's %s, so its id would change", path).
					At(source).Fixf("register the schematic, and name it by its id in the source"))
			case slices.Contains(known, path):
			case slices.ContainsFunc(known, func(field string) bool { return strings.HasPrefix(field, path+".") }):
				visit(path+".", value)
			default:
				findings.Add(finding.NotImported.Warnf("a schematic has no %s, so it never had any effect%s", path, suggest.Hint(path, known)).
					At(source))
			}
		}
	}
	visit("", document)
	return findings
}

// Installer returns the image that a node's fields give so far.
func (n *Node) Installer(talos string) (schematic.Installer, error) {
	parsed, err := version.Parse(talos)
	if err != nil {
		return schematic.Installer{}, err
	}
	image, findings := spec.ParseImage(yamlfile.Get(n.Settings, "image"))
	if findings.HasErrors() {
		return schematic.Installer{}, findings
	}
	return schematic.InstallerFor(image, parsed)
}
