package machineconfig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
)

const unattendedInstall = "UnattendedInstallConfig"

// Fields collects the cluster file's own fields into a patch for one layout.
type Fields struct {
	layout    Layout
	documents []*yaml.Node
	err       error
}

// NewFields starts an empty patch.
func NewFields(layout Layout) *Fields { return &Fields{layout: layout} }

// Scalar makes a string that remembers its line.
func Scalar(text spec.Text) *yaml.Node {
	node := yamlfile.String(text.Value)
	node.Line = text.Source.Line
	return node
}

// Set writes a setting, or with keys an entry inside it.
func (f *Fields) Set(setting string, value *yaml.Node, keys ...string) {
	if kind, path, ok := moved(setting); ok && f.layout.uses[kind] {
		f.write(ID{Kind: kind}, value, append(path, keys...)...)
	} else {
		f.write(Legacy, value, append(strings.Split(setting, "."), keys...)...)
	}
}

func (f *Fields) write(id ID, value *yaml.Node, keys ...string) {
	i := slices.IndexFunc(f.documents, func(tree *yaml.Node) bool { return idOf(tree) == id })
	if i < 0 {
		header := yamlfile.Clone(id.Header(), func(n *yaml.Node) { n.Line = value.Line })
		i, f.documents = len(f.documents), append(f.documents, header)
	}
	merged, err := mergeNodes(f.documents[i], yamlfile.Nest(value, keys...), id.Kind)
	if err != nil {
		f.err = err
		return
	}
	f.documents[i] = merged
}

// SetHostname gives the node a static hostname.
func (f *Fields) SetHostname(name spec.Text) {
	f.Set("machine.network.hostname", Scalar(name))
	if f.layout.uses["HostnameConfig"] {
		// The generated document asks for an automatic name, and both is invalid.
		f.write(ID{Kind: "HostnameConfig"}, Scalar(spec.Text{Block: name.Block, Value: "off"}), "auto")
	}
}

// SetInstall writes the installer image and the disks.
func (f *Fields) SetInstall(image spec.Text, install spec.Install, patches []*Patch) {
	disk := install.Disk
	switch {
	case !f.layout.uses[unattendedInstall]:
		f.Set("machine.install.image", Scalar(image))
		if disk.Path.IsSet() {
			f.Set("machine.install.disk", Scalar(disk.Path))
		}
		for _, condition := range disk.Selector() {
			f.Set("machine.install.diskSelector", Scalar(condition.Value), condition.Key.Value)
		}
	// The document is invalid without a disk, and Talos generates none then.
	case disk.IsSet() || mentions(patches, unattendedInstall):
		f.Set("machine.install.image", Scalar(image))
		if disk.IsSet() {
			f.write(ID{Kind: unattendedInstall}, f.expression(disk), "provisioning", "diskSelector", "match")
		}
		// Left out, this document's wipe is true.
		f.Set("machine.install.wipe", &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "false", Line: image.Source.Line})
	}
	if install.Ephemeral.IsSet() {
		f.write(ID{Kind: "VolumeConfig", Name: "EPHEMERAL"}, f.expression(install.Ephemeral), "provisioning", "diskSelector", "match")
	}
}

func mentions(patches []*Patch, kind string) bool {
	return slices.ContainsFunc(patches, func(p *Patch) bool {
		return slices.ContainsFunc(p.edits, func(e *edit) bool { return e.id.Kind == kind })
	})
}

// expression returns the CEL form of a disk.
func (f *Fields) expression(disk spec.Disk) *yaml.Node {
	text := PathExpression(disk.Path.Value)
	if !disk.Path.IsSet() {
		selector := yamlfile.Map()
		for _, condition := range disk.Selector() {
			selector = yamlfile.With(selector, condition.Key.Value, yamlfile.String(condition.Value.Value))
		}
		var err error
		if text, err = selectorExpression(selector); err != nil {
			f.err = err
		}
	}
	return Scalar(spec.Text{Block: disk.Block, Value: text})
}

// PathExpression returns the CEL expression for the disk at a device path or link.
func PathExpression(path string) string {
	if strings.HasPrefix(path, "/dev/disk/") {
		return strconv.Quote(path) + " in disk.symlinks"
	}
	return "disk.dev_path == " + strconv.Quote(path)
}

// selectorExpression translates install.diskSelector the way Talos does.
func selectorExpression(selector *yaml.Node) (string, error) {
	install := v1alpha1.InstallConfig{InstallDiskSelector: &v1alpha1.InstallDiskSelector{}}
	if err := selector.Decode(install.InstallDiskSelector); err != nil {
		return "", fmt.Errorf("disk selector: %w", err)
	}
	expression, err := install.DiskMatchExpression()
	if err != nil {
		return "", fmt.Errorf("disk selector: %w", err)
	}
	return expression.String(), nil
}

// Key is equal for two sets of fields that write the same from the same lines.
func (f *Fields) Key() string {
	var key []byte
	var walk func(*yaml.Node)
	walk = func(node *yaml.Node) {
		key = strconv.AppendInt(strconv.AppendQuote(key, node.Value), int64(node.Line), 10)
		for _, child := range node.Content {
			walk(child)
		}
		key = append(key, ';')
	}
	for _, document := range f.documents {
		walk(document)
	}
	return string(key)
}

// Patch returns the fields as a patch from the given file.
func (f *Fields) Patch(file string) (*Patch, error) {
	if f.err != nil {
		return nil, f.err
	}
	patch, err := NewPatch(file, f.documents)
	if err != nil {
		return nil, err
	}
	for _, e := range patch.edits {
		e.own = true
	}
	return patch, nil
}

// Text returns the fields as a patch for talosctl.
func (f *Fields) Text() (string, error) {
	parts := make([]string, len(f.documents))
	for i, document := range f.documents {
		text, err := yamlfile.Marshal(document)
		if err != nil {
			return "", err
		}
		parts[i] = string(text)
	}
	return strings.Join(parts, "---\n"), f.err
}
