package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/sops"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
	"github.com/talward/talward/internal/project/scaffold"
)

// Unpatched returns each node's config with talward's own fields and no patch.
func (p *Project) Unpatched(ctx context.Context) (map[*Node]*machineconfig.Config, error) {
	pools := groupPools(p.Nodes)
	text, err := p.clusterFile(pools, nil, func(*Node) []*Patch { return nil }, nil)
	if err != nil {
		return nil, err
	}
	cluster, findings := spec.Parse("", text)
	if cluster == nil {
		// The lines are those of a file that was never written.
		for i := range findings {
			findings[i].Source = finding.Source{}
			findings[i].Message = "the project cannot be imported: " + lineNumber.ReplaceAllString(findings[i].Message, "")
		}
		return nil, findings
	}
	bundle := p.Bundle
	if bundle == nil {
		// These only show whether two orders of patches agree, and are then forgotten.
		if bundle, err = secrets.Generate(p.Contract); err != nil {
			return nil, err
		}
	}
	for _, node := range cluster.Nodes {
		node.Data = nil
	}
	desired, findings := render.Render(ctx, cluster, bundle, p.Redactor)
	configs := map[*Node]*machineconfig.Config{}
	for _, n := range p.Nodes {
		rendered := desired.Node(n.Name)
		if rendered == nil {
			return nil, findings.Errors()
		}
		configs[n] = rendered.Config
	}
	return configs, nil
}

var lineNumber = regexp.MustCompile(` on line \d+`)

// Write creates the project with the given cluster file, and returns the paths that
// it wrote. It writes everything or nothing, and never overwrites.
func (p *Project) Write(ctx context.Context, file string) ([]string, error) {
	if p.Findings.HasErrors() {
		return nil, p.Findings
	}
	if len(p.Nodes) == 0 {
		return nil, append(p.Findings, finding.MissingValue.Errorf("the source has no nodes"))
	}
	start, err := p.Unpatched(ctx)
	if err != nil {
		return nil, err
	}
	l := &lifter{start: start, want: map[*Node]*machineconfig.Config{}, order: map[*Node][]Use{}, lifted: map[*Node]int{}}
	for _, n := range p.Nodes {
		if l.want[n], err = Apply(start[n], n.Patches); err != nil {
			return nil, finding.From(err, finding.PatchInvalid).On(n.Name)
		}
		l.order[n] = n.Patches
	}
	pools := groupPools(p.Nodes)
	shared := l.lift(p.Nodes)
	for _, pool := range pools {
		pool.patches = l.lift(pool.nodes)
	}
	patches := p.placePatches()
	own := func(n *Node) (left []*Patch) {
		for _, use := range l.order[n][l.lifted[n]:] {
			left = append(left, use.Patch)
		}
		return left
	}
	text, err := p.clusterFile(pools, shared, own, patches)
	if err != nil {
		return nil, err
	}
	if len(p.SealedKeys) > 0 {
		if text, err = sops.Encrypt(ctx, text, p.Seal, p.SealedKeys...); err != nil {
			return nil, fmt.Errorf("encrypting the cluster file's values: %w", err)
		}
	}

	files := append([]File{{Path: filepath.Base(file), Text: text, Private: p.Private}}, p.Files...)
	for _, patch := range patches {
		files = append(files, patch.File)
	}
	written, err := store(ctx, filepath.Dir(file), files)
	if err == nil && p.Bundle != nil {
		p.verify(ctx, file, l.want)
	}
	return written, err
}

func store(ctx context.Context, dir string, files []File) ([]string, error) {
	var stored []safefile.File
	var private []string
	for _, file := range files {
		if file.Seal != nil {
			var err error
			if file.Text, err = sops.Encrypt(ctx, file.Text, *file.Seal); err != nil {
				return nil, fmt.Errorf("encrypting %s: %w", file.Path, err)
			}
			file.Private = false
		}
		if stored = append(stored, file.stored()); file.Private {
			private = append(private, file.Path)
		}
	}
	return scaffold.Write(ctx, dir, stored, private)
}

// verify renders what was written, as every later command will, and compares.
func (p *Project) verify(ctx context.Context, file string, want map[*Node]*machineconfig.Config) {
	report := func(problems finding.List) {
		for _, problem := range problems.Errors() {
			problem.Severity, problem.Message = finding.Warning, "the imported project does not render yet: "+problem.Message
			p.Findings.Add(problem)
		}
	}
	cluster, findings := spec.Load(ctx, file)
	if cluster == nil {
		report(findings)
		return
	}
	bundle, err := secrets.Load(ctx, cluster)
	if err != nil {
		report(finding.From(err, finding.SecretsInvalid))
		return
	}
	desired, findings := render.Render(ctx, cluster, bundle, p.Redactor)
	report(findings)
	for _, n := range p.Nodes {
		rendered := desired.Node(n.Name)
		// Patches that move a section to the other layout take talward's fields along.
		if rendered == nil || n.Want == nil && len(rendered.Config.Documents()) != len(want[n].Documents()) {
			continue
		}
		for _, d := range machineconfig.Diff(cmp.Or(n.Want, want[n]), rendered.Config) {
			if d.Old.Exists() || n.Want != nil || d.New.Source().File != cluster.Path {
				p.Findings.Add(finding.NotImported.Warnf("%s comes out differently than in the source", d.Value().Field()).
					On(n.Name).At(d.New.Source()).Fixf("talward explain %s", n.Name))
			}
		}
	}
}

// text is short for a string in a tree.
var text = yamlfile.String

// The order of a layer's keys in the cluster file.
var keyOrder = []string{
	"address", "controlPlane", "talos", "image", "install", "roles", "labels", "annotations", "taints", "data", "patches", "nodes",
}

func (p *Project) clusterFile(pools []*pool, shared []*Patch, own func(*Node) []*Patch, all []*Patch) ([]byte, error) {
	layer := func(settings *yaml.Node, patches []*Patch, extra ...*yaml.Node) *yaml.Node {
		for i := 0; i < len(extra); i += 2 {
			settings = yamlfile.With(settings, extra[i].Value, extra[i+1])
		}
		list := yamlfile.List()
		for _, name := range references(patches, all, p.Files) {
			list.Content = append(list.Content, text(name))
		}
		ordered := yamlfile.Map()
		for _, key := range keyOrder {
			if value := yamlfile.Get(yamlfile.With(settings, "patches", list), key); !isEmpty(value) {
				ordered = yamlfile.With(ordered, key, value)
			}
		}
		return ordered
	}

	poolSettings, poolNodes := make([]*yaml.Node, len(pools)), make([]*yaml.Node, len(pools))
	for i, pool := range pools {
		var settings []*yaml.Node
		for _, n := range pool.nodes {
			settings = append(settings, n.Settings)
		}
		poolSettings[i], settings = hoist(settings, 0)
		poolSettings[i] = hoistData(poolSettings[i], settings)
		poolNodes[i] = yamlfile.Map()
		for j, n := range pool.nodes {
			name, entry := text(n.Name), layer(settings[j], own(n), text("address"), n.Address)
			if name.HeadComment = n.Comment; len(entry.Content) == 2 && n.Address.LineComment == "" {
				entry.Style = yaml.FlowStyle
			}
			poolNodes[i].Content = append(poolNodes[i].Content, name, entry)
		}
	}
	top, poolSettings := hoist(poolSettings, 0)
	poolMap := yamlfile.Map()
	for i, pool := range pools {
		extra := []*yaml.Node{text("nodes"), poolNodes[i]}
		if pool.nodes[0].ControlPlane {
			extra = append(extra, text("controlPlane"), True())
		}
		poolMap = yamlfile.With(poolMap, pool.name, layer(poolSettings[i], pool.patches, extra...))
	}

	contract := text(p.Contract.String())
	contract.LineComment = "# pins the config defaults: leave it when you raise the version"
	top = layer(yamlfile.Set(top, contract, "talos", "contract"), shared, text("data"), p.Data)
	head := yamlfile.Map(text("apiVersion"), text(spec.APIVersion), text("kind"), text(spec.Kind),
		text("name"), p.Name, text("endpoint"), p.Endpoint)
	head = yamlfile.With(head, "secrets", p.Secrets)
	head = yamlfile.With(head, "talos", yamlfile.Get(top, "talos"))
	head = yamlfile.With(head, "kubernetes", yamlfile.Nest(p.Kubernetes, "version"))

	var problems []error
	blocks := [][]byte{}
	for _, block := range []*yaml.Node{head, yamlfile.With(top, "talos", nil), yamlfile.Nest(poolMap, "pools")} {
		if !isEmpty(block) {
			part, err := Marshal(block)
			blocks, problems = append(blocks, part), append(problems, err)
		}
	}
	return slices.Concat([]byte("# Imported from "+p.From+".\n"), bytes.Join(blocks, []byte("\n"))), errors.Join(problems...)
}
