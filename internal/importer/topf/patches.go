package topf

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/render"
)

var (
	valsReference = regexp.MustCompile(`^[^#]*\b(secret)?ref\+\w+://`)
	patchName     = regexp.MustCompile(`\.ya?ml`)
)

// oldScope is what a topf template sees.
type oldScope struct {
	ClusterName, ClusterEndpoint, KubernetesVersion, TalosVersion, SchematicID string

	Data map[string]any
	Node struct {
		Host, Role string
		IP         *netip.Addr
		Data       map[string]any
	}
}

func (r *reader) oldScopeOf(entry *yaml.Node, schematicID string) oldScope {
	scope := oldScope{
		ClusterName: text(r.root, "clusterName"), ClusterEndpoint: text(r.root, "clusterEndpoint"),
		KubernetesVersion: text(r.root, "kubernetesVersion"), TalosVersion: text(r.root, "talosVersion"), SchematicID: schematicID,
	}
	scope.Node.Host, scope.Node.Role = text(entry, "host"), text(entry, "role")
	if ip, err := netip.ParseAddr(text(entry, "ip")); err == nil {
		scope.Node.IP = &ip
	}
	for target, owner := range map[*map[string]any]*yaml.Node{&scope.Data: r.root, &scope.Node.Data: entry} {
		if data := yamlfile.Get(owner, "data"); data != nil {
			_ = data.Decode(target)
		}
	}
	return scope
}

func (r *reader) scopeOf(n *node, installer schematic.Installer) render.Scope {
	return render.Scope{
		Cluster: render.ClusterScope{Name: n.old.ClusterName, Endpoint: n.old.ClusterEndpoint, KubernetesVersion: r.project.Kubernetes.Value},
		Pool:    render.PoolScope{ControlPlane: n.ControlPlane},
		Node: render.NodeScope{
			Name: n.Name, Address: n.Address.Value, TalosVersion: yamlfile.Get(n.Settings, "talos", "version").Value, Schematic: installer.Schematic,
		},
		Data: render.MergeData(render.MergeData(map[string]any{}, yamlfile.Get(r.root, "data")), yamlfile.Get(n.entry, "data")),
	}
}

var (
	action    = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	scopeName = regexp.MustCompile(`(^|[^\w.)])(\$?)` +
		`(\.Node\.(?:Host|IP|Role|Data)|\.Cluster(?:Name|Endpoint)|\.(?:Kubernetes|Talos)Version|\.SchematicID)\b`)
)

// translate spells a template for talward's scope.
func (r *reader) translate(template string) string {
	withoutV := func(name, key string) string {
		if strings.HasPrefix(text(r.root, key), "v") {
			return name
		}
		return `(trimPrefix "v" ` + name + ")"
	}
	names := map[string]string{
		".Node.Host": "$.Node.Name", ".Node.IP": "$.Node.Address", ".Node.Data": "$.Data",
		".Node.Role":   `(ternary "control-plane" "worker" $.Pool.ControlPlane)`,
		".ClusterName": "$.Cluster.Name", ".ClusterEndpoint": "$.Cluster.Endpoint", ".SchematicID": "$.Node.Schematic",
		".KubernetesVersion": withoutV("$.Cluster.KubernetesVersion", "kubernetesVersion"),
		".TalosVersion":      withoutV("$.Node.TalosVersion", "talosVersion"),
	}
	return action.ReplaceAllStringFunc(template, func(inside string) string {
		return scopeName.ReplaceAllStringFunc(inside, func(found string) string {
			match := scopeName.FindStringSubmatch(found)
			return match[1] + strings.ReplaceAll(names[match[3]], "$", match[2])
		})
	})
}

func (r *reader) addPatches(ctx context.Context, nodes []*node) error {
	root := r.resolve(text(r.root, "patchesDir"))
	paths := map[*node][]string{}
	users := map[string][]*node{}
	for _, n := range nodes {
		for _, folder := range []string{"all", n.old.Node.Role, filepath.Join("node", n.Name)} {
			found, err := r.filesIn(filepath.Join(root, folder), 0)
			if err != nil {
				return err
			}
			for _, path := range found {
				paths[n], users[path] = append(paths[n], path), append(users[path], n)
			}
		}
	}
	folders, _ := os.ReadDir(filepath.Join(root, "node"))
	for _, folder := range folders {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return n.Name == folder.Name() }) {
			r.report(finding.NotImported.Warnf("no node has these patches, so they are left out").
				At(finding.Source{File: filepath.Join(root, "node", folder.Name())}))
		}
	}

	translates := map[string]bool{}
	for _, n := range nodes {
		for _, path := range paths[n] {
			if _, known := translates[path]; !known {
				translates[path] = r.translates(ctx, path, users[path])
			}
			if err := r.addPatch(ctx, n, root, path, translates[path]); err != nil {
				return err
			}
		}
	}
	return r.keepHostnames(ctx, nodes)
}

// filesIn follows links, as topf does.
func (r *reader) filesIn(folder string, depth int) (paths []string, _ error) {
	entries, err := os.ReadDir(folder)
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil || depth > 20 {
		return nil, finding.FileUnreadable.Errorf("cannot read the folder, or its links go in a circle").At(finding.Source{File: folder})
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			inner, err := r.filesIn(path, depth+1)
			if err != nil {
				return nil, err
			}
			paths = append(paths, inner...)
		} else if patchName.MatchString(entry.Name()) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// translates reports whether a template in talward's spelling gives every node
// what it got before.
func (r *reader) translates(ctx context.Context, path string, users []*node) bool {
	file, err := r.read(ctx, path)
	return err == nil && filepath.Ext(path) == ".tpl" && !slices.ContainsFunc(users, func(n *node) bool {
		before, _, _ := r.project.Evaluate(ctx, finding.Source{}, string(file.Text), n.old)
		after, _, err := r.project.Evaluate(ctx, finding.Source{}, r.translate(string(file.Text)), n.scope)
		return err != nil || before != after
	})
}

func (r *reader) addPatch(ctx context.Context, n *node, root, path string, translates bool) error {
	file, err := r.read(ctx, path)
	if err != nil {
		return err
	}
	source, result := finding.Source{File: path}, string(file.Text)
	patch := importer.Patch{File: importer.Copy(file, importer.Relocate(root, path))}
	if filepath.Ext(path) == ".tpl" {
		var secret bool
		if result, secret, err = r.project.Evaluate(ctx, source, result, n.old); err != nil {
			return err
		}
		if patch.Text = []byte(r.translate(string(file.Text))); !translates {
			patch = importer.Patch{
				Topic: strings.TrimSuffix(filepath.Base(path), ".tpl"),
				File:  importer.File{Text: []byte(importer.Terminate(result))},
			}
			if secret && r.config.Encrypted {
				patch.Seal = &r.config.Keys
			} else if r.project.Private {
				r.project.KeepPrivate(&patch, r.config.Path)
			}
			r.report(finding.NotImported.Warnf("this template does not translate, so each node has its result instead").At(source))
		}
	}
	if patch.Seal == nil && r.guards.Covers(path, patch.Text) {
		r.project.KeepPrivate(&patch, path)
	}
	use, err := r.library.Use(patch, []byte(result), source)
	use.Own = strings.HasPrefix(importer.Relocate(root, path), "node/")
	n.Patches = append(n.Patches, use)
	return err
}

// keepHostnames leaves a node's name to Talos where no patch sets it: in topf,
// host is only a label.
func (r *reader) keepHostnames(ctx context.Context, nodes []*node) error {
	start, err := r.project.Unpatched(ctx)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		config, err := importer.Apply(start[n.Node], n.Patches)
		if err != nil {
			return finding.From(err, finding.PatchInvalid).On(n.Name)
		}
		// talward's own fields come from a cluster file that has no name yet.
		if hostname := config.Get("machine.network.hostname"); hostname.Exists() && hostname.Source().File == "" {
			patch := importer.KeepHostname(r.project.Contract)
			use, err := r.library.Use(patch, patch.Text, r.at(n.entry))
			if err != nil {
				return err
			}
			n.Patches = append([]importer.Use{use}, n.Patches...)
		}
	}
	return nil
}
