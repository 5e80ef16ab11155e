// Package topf reads a topf project.
package topf

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/render"
)

var (
	imageKeys = strings.Fields("talosVersion schematicId factory platform secureboot data")
	topKeys   = append(strings.Fields("clusterName clusterEndpoint kubernetesVersion patchesDir secretsPath "+
		"secretsProvider nodesProvider nodes"), imageKeys...)
	nodeKeys = append(strings.Fields("host ip role"), imageKeys...)
)

type reader struct {
	dir     string
	config  yamlfile.File
	root    *yaml.Node
	library importer.Library
	guards  importer.Guards
	files   map[string]yamlfile.File
	project *importer.Project
}

// Read reads the project in a folder, or the one whose topf.yaml is named.
func Read(ctx context.Context, path string, redactor *machineconfig.Redactor) (*importer.Project, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		path = filepath.Join(path, "topf.yaml")
	}
	r := &reader{dir: filepath.Dir(path), files: map[string]yamlfile.File{}, project: &importer.Project{From: "topf", Redactor: redactor}}
	r.guards.Main = path
	var err error
	if r.config, err = r.read(ctx, path); err != nil {
		return nil, err
	}
	if r.root, err = yamlfile.ParseOne(path, r.config.Text); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{r.readCluster, r.loadSecrets, r.readNodes} {
		if err := step(ctx); err != nil {
			return nil, append(r.project.Findings, finding.From(err, finding.Failed)...)
		}
	}
	return r.project, nil
}

func (r *reader) report(findings ...finding.Finding) { r.project.Findings.Add(findings...) }

func (r *reader) at(node *yaml.Node) finding.Source {
	return finding.Source{File: r.config.Path, Line: cmp.Or(node, &yaml.Node{Line: 1}).Line}
}

func text(node *yaml.Node, key string) string { return yamlfile.Text(yamlfile.Get(node, key)) }

func (r *reader) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

func (r *reader) read(ctx context.Context, path string) (yamlfile.File, error) {
	if file, ok := r.files[path]; ok {
		return file, nil
	}
	file, err := yamlfile.Read(ctx, path)
	if err != nil {
		return file, err
	}
	switch isTemplate := filepath.Ext(path) == ".tpl"; {
	case isTemplate && file.Encrypted:
		return file, finding.NotImported.Errorf("topf does not decrypt a template, and an import would write this one in clear").
			At(finding.Source{File: path}).Fixf("move its secret values to data in an encrypted topf.yaml")
	case isTemplate:
		file.Text = []byte(importer.TerminateTemplate(file.AsSaved()))
	default:
		file.Text = []byte(importer.Terminate(file.AsSaved()))
	}
	r.files[path] = file
	r.guards.Inspect(ctx, file)
	r.project.Redactor.Values.Add(file.Secrets...)
	number := 0
	for line := range strings.Lines(string(file.Text)) {
		if number++; valsReference.MatchString(line) && filepath.Ext(path) != ".tpl" {
			r.report(finding.NotImported.Errorf("topf looks this value up with vals, and talward does not").
				At(finding.Source{File: path, Line: number}).
				Fixf("put the value in the file and encrypt that with sops, or use talward import live"))
		}
	}
	return file, nil
}

// field returns a value for the cluster file, which stays encrypted if it was.
func (r *reader) field(node *yaml.Node, key string) *yaml.Node {
	if node == nil {
		return nil
	}
	if r.guards.Has(r.config.Path) && importer.HasSecret(node) {
		r.project.KeepClusterFilePrivate(key, r.at(node))
	}
	return yamlfile.Clone(node, func(n *yaml.Node) {
		if slices.Contains(r.config.Secrets, n.Value) && n.Value != "" && !slices.Contains(r.project.SealedKeys, key) {
			r.project.SealedKeys, r.project.Seal = append(r.project.SealedKeys, key), r.config.Keys
		}
	})
}

func (r *reader) version(owner *yaml.Node, name string) (*yaml.Node, version.Version, error) {
	if text(owner, name) == "" {
		owner = r.root
	}
	key, node := yamlfile.Entry(owner, name)
	parsed, err := version.Parse(node.Value)
	if err != nil {
		return nil, parsed, finding.InvalidValue.Errorf("%v", err).At(r.at(node))
	}
	r.field(node, "version")
	return importer.Version(parsed, key, node), parsed, nil
}

func (r *reader) readCluster(context.Context) (err error) {
	for _, key := range []string{"clusterName", "clusterEndpoint", "kubernetesVersion", "talosVersion"} {
		if text(r.root, key) == "" {
			return finding.MissingValue.Errorf("topf.yaml has no %s", key).At(r.at(r.root)).Fixf("add the one that the cluster has")
		}
	}
	r.report(importer.Strays(r.config.Path, r.root, topKeys, nil)...)
	if provider := yamlfile.Get(r.root, "nodesProvider"); yamlfile.Text(provider) != "" {
		r.report(finding.NotImported.Warnf("an import runs no program, so the nodes from nodesProvider are missing").At(r.at(provider)).
			Fixf("add its output to nodes in topf.yaml, and import again"))
	}
	p := r.project
	p.Name, p.Endpoint = r.field(yamlfile.Get(r.root, "clusterName"), "name"), r.field(yamlfile.Get(r.root, "clusterEndpoint"), "endpoint")
	p.Data = r.field(yamlfile.Get(r.root, "data"), "data")
	if p.Kubernetes, _, err = r.version(r.root, "kubernetesVersion"); err != nil {
		return err
	}
	_, talos, err := r.version(r.root, "talosVersion")
	p.Contract = min(talos.Minor, version.Newest)
	return err
}

func (r *reader) loadSecrets(ctx context.Context) error {
	if provider := yamlfile.Get(r.root, "secretsProvider"); yamlfile.Text(provider) != "" {
		command := yamlfile.List(provider, yamlfile.String("secrets"), yamlfile.String("get"), r.project.Name)
		command.Style = yaml.FlowStyle
		r.project.Secrets = yamlfile.Nest(command, "command")
		r.report(finding.NotImported.Warnf("the import has not run secretsProvider, so it has not rendered the result; " +
			"later commands run it for the secrets").
			At(r.at(provider)).Fixf("make sure that secrets.command finds the program from the new folder, then run talward check"))
		return nil
	}
	path := r.resolve(cmp.Or(text(r.root, "secretsPath"), secrets.DefaultFile))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return finding.SecretsMissing.Errorf("there is no %s, and new secrets would make a different cluster", path).
			At(r.at(yamlfile.Get(r.root, "secretsPath"))).Fixf("recover them from the running cluster instead: talward import live")
	}
	source, err := r.read(ctx, path)
	if err != nil {
		return err
	}
	file := importer.Copy(source, "secrets.sops.yaml")
	if !source.Encrypted {
		file.Path, file.Private = secrets.DefaultFile, true
	}
	r.project.Files, r.project.Secrets = append(r.project.Files, file), yamlfile.String(file.Path)
	r.project.Bundle, err = secrets.Parse(path, source.Text)
	return err
}

// node is an entry of nodes, with what its templates see in each tool.
type node struct {
	*importer.Node
	entry *yaml.Node
	old   oldScope
	scope render.Scope
}

func (r *reader) readNodes(ctx context.Context) error {
	var nodes []*node
	for _, entry := range yamlfile.Items(yamlfile.Get(r.root, "nodes")) {
		n, err := r.readNode(ctx, entry)
		if err != nil {
			return err
		}
		nodes, r.project.Nodes = append(nodes, n), append(r.project.Nodes, n.Node)
	}
	if len(nodes) == 0 || r.project.Findings.HasErrors() {
		return nil
	}
	return r.addPatches(ctx, nodes)
}

func (r *reader) readNode(ctx context.Context, entry *yaml.Node) (*node, error) {
	r.report(importer.Strays(r.config.Path, entry, nodeKeys, nil)...)
	host, role := text(entry, "host"), text(entry, "role")
	if host == "" || role != "control-plane" && role != "worker" {
		return nil, finding.InvalidValue.Errorf("a node needs a host, and a role of control-plane or worker").At(r.at(entry))
	}
	if slices.Contains(r.config.Secrets, host) {
		return nil, finding.NotImported.Errorf("a node's name is a key of the cluster file, so it cannot stay encrypted").At(r.at(entry)).
			Fixf("leave host unencrypted in topf.yaml")
	}
	// topf reaches a node that has no ip by its name.
	address := r.field(cmp.Or(yamlfile.Get(entry, "ip"), yamlfile.Get(entry, "host")), "address")
	n := &node{
		Node:  &importer.Node{Name: host, Address: address, ControlPlane: role == "control-plane", Comment: entry.HeadComment},
		entry: entry,
	}
	setting := func(key string) *yaml.Node {
		if text(entry, key) != "" {
			return yamlfile.Get(entry, key)
		}
		return yamlfile.Get(r.root, key)
	}
	talos, _, err := r.version(entry, "talosVersion")
	if err != nil {
		return nil, err
	}
	n.Set(talos, "talos", "version")
	if data := yamlfile.Get(entry, "data"); data != nil {
		n.Set(r.field(data, "data"), "data")
	}
	r.field(setting("factory"), "factory")
	r.field(setting("platform"), "platform")
	r.field(setting("schematicId"), "schematic")
	n.SetFactory(yamlfile.Text(setting("factory")), yamlfile.Text(setting("platform")),
		text(entry, "secureboot") == "true" || text(r.root, "secureboot") == "true")
	n.old = r.oldScopeOf(entry, cmp.Or(yamlfile.Text(setting("schematicId")), schematic.EmptyID))
	if err := r.setSchematic(ctx, n); err != nil {
		return nil, err
	}
	installer, err := n.Installer(talos.Value)
	n.old.SchematicID, n.scope = installer.Schematic, r.scopeOf(n, installer)
	return n, err
}

func (r *reader) setSchematic(ctx context.Context, n *node) error {
	name, isFile := strings.CutPrefix(n.old.SchematicID, "@")
	if !isFile {
		n.SetSchematicID(name)
		return nil
	}
	file, err := r.read(ctx, r.resolve(name))
	if err != nil {
		return err
	}
	if file.Encrypted {
		r.project.SealedKeys, r.project.Seal = append(r.project.SealedKeys, "image"), file.Keys
	}
	content := string(file.Text)
	if filepath.Ext(name) == ".tpl" {
		var secret bool
		if content, secret, err = r.project.Evaluate(ctx, finding.Source{File: file.Path}, content, n.old); err != nil {
			return err
		} else if secret && r.config.Encrypted && !slices.Contains(r.project.SealedKeys, "image") {
			r.project.SealedKeys, r.project.Seal = append(r.project.SealedKeys, "image"), r.config.Keys
		}
	}
	document, err := yamlfile.ParseOne(file.Path, []byte(content))
	if err == nil && r.guards.Has(file.Path) && importer.HasSecret(document) {
		r.project.KeepClusterFilePrivate("image", finding.Source{File: file.Path})
	}
	r.report(n.SetSchematic(file.Path, document)...)
	return err
}
