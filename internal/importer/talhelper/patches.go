package talhelper

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// addPatches gives a node its patches in talhelper's order: the fields, the group's
// and the node's patches, the top-level ones, and last the extra manifests.
func (r *reader) addPatches(ctx context.Context, n *node, start *machineconfig.Config) error {
	if r.flag(n.entry, "ignoreHostname") {
		patch := importer.KeepHostname(r.project.Contract)
		if err := r.use(n, patch, string(patch.Text), r.at(n.entry)); err != nil {
			return err
		}
	}
	fields, err := r.generate(ctx, n)
	if err != nil {
		return err
	}
	for _, g := range fields {
		if err := r.addGenerated(n, g); err != nil {
			return err
		}
	}
	if r.project.Findings.HasErrors() {
		return nil
	}
	if err := r.addTemplatedMetadata(ctx, n, start); err != nil {
		return err
	}
	for stage, entries := range []*yaml.Node{n.get("patches"), yamlfile.Get(r.root, "patches"), n.get("extraManifests")} {
		evaluate := r.evaluator(ctx, n, start)
		for _, entry := range yamlfile.Items(entries) {
			if err := r.addEntry(ctx, n, entry, stage == 2, evaluate); err != nil {
				return err
			}
			n.Patches[len(n.Patches)-1].Own = slices.Contains(n.ownPatches, entry)
		}
	}
	return nil
}

// use adds a patch whose text has marks in it.
func (r *reader) use(n *node, patch importer.Patch, marked string, source finding.Source) error {
	resolved := r.env.resolve(marked)
	// An encrypted patch has its values written in.
	if patch.Seal != nil && slices.ContainsFunc(r.env.in(marked), func(v *variable) bool { return v.name == "" }) {
		r.frozen(source)
	}
	switch {
	case patch.Text != nil:
	case patch.Seal != nil || resolved == marked:
		patch.Text = []byte(resolved)
	case patch.Path != "":
		patch.Path, patch.Text = patch.Path+".tpl", []byte(r.env.template(marked))
	default:
		patch.Topic, patch.Text = patch.Topic+".yaml.tpl", []byte(r.env.template(marked))
	}
	if patch.Seal != nil && patch.Path == "" {
		patch.Topic += ".sops.yaml"
	}
	if patch.Seal == nil && r.guards.Covers(source.File, patch.Text) {
		r.project.KeepPrivate(&patch, source.File)
	}
	use, err := r.library.Use(patch, []byte(resolved), source)
	n.Patches = append(n.Patches, use)
	return err
}

func (r *reader) addGenerated(n *node, g generated) error {
	for i, document := range g.documents {
		g.documents[i] = yamlfile.Clone(document, func(node *yaml.Node) {
			// A variable may stand for a number, and a comment that has lost its place is noise.
			if node.FootComment = ""; node.Style == 0 && mark.MatchString(node.Value) {
				node.Tag = ""
			}
		})
	}
	text, err := importer.Marshal(g.documents...)
	if err != nil {
		return err
	}
	patch := importer.Patch{Topic: g.topic, File: importer.File{Seal: g.seal}}
	if g.guarded != "" && g.seal == nil {
		r.project.KeepPrivate(&patch, g.guarded)
	}
	err = r.use(n, patch, string(text), finding.Source{File: r.file})
	if problem, ok := errors.AsType[finding.Finding](err); ok {
		return problem.At(r.at(n.entry)).On(n.Name)
	}
	n.Patches[len(n.Patches)-1].Own = g.topic == "network" || g.topic == "hostname"
	return err
}

// evaluator fills templates in as talhelper does: over the node's v1alpha1 config
// as it stands before the patches that follow.
func (r *reader) evaluator(ctx context.Context, n *node, start *machineconfig.Config) func(string, finding.Source) (string, error) {
	earlier := n.Patches
	return func(text string, source finding.Source) (string, error) {
		if !strings.Contains(text, "{{") {
			return text, nil
		}
		config, err := importer.Apply(start, earlier)
		if err != nil {
			return "", err
		}
		legacy, err := config.Document(machineconfig.Legacy).Bytes()
		if err != nil {
			return "", err
		}
		provider, err := configloader.NewFromBytes(legacy)
		if err != nil {
			return "", finding.TemplateFailed.Errorf("the config that this template reads is not valid").At(source)
		}
		output, secret, err := r.project.Evaluate(ctx, source, text, provider.RawV1Alpha1())
		if secret && r.project.Redactor.Values.Scrub(text) == text {
			return "", finding.NotImported.Errorf("this template puts a secret into a patch, which would then be in clear").At(source).
				Fixf("take the value from a variable in talenv.sops.yaml instead")
		}
		if err != nil {
			return "", err
		}
		output, whole := r.follow(ctx, n, text, output, provider.RawV1Alpha1(), r.configSpelling(n))
		if !whole {
			r.frozen(source)
		}
		return output, nil
	}
}

func (r *reader) addTemplatedMetadata(ctx context.Context, n *node, start *machineconfig.Config) error {
	evaluate := r.evaluator(ctx, n, start)
	var document *yaml.Node
	for section, entries := range yamlfile.Entries(n.late) {
		values := yamlfile.Map()
		for key, value := range yamlfile.Entries(entries) {
			text, err := evaluate(value.Value, r.at(value))
			if err != nil {
				return err
			}
			entry := yamlfile.String(text)
			result := r.env.resolve(text)
			if strings.ContainsAny(result, "\"\\\n") && slices.ContainsFunc(r.env.in(text), func(v *variable) bool { return v.name == "" }) {
				// Between quotes, that result would be read as something else.
				entry = yamlfile.String(result)
				r.frozen(r.at(value))
			} else if result != text {
				// Without quotes, true would be no text.
				entry.Style = yaml.DoubleQuotedStyle
			}
			values = yamlfile.With(values, key.Value, entry)
		}
		document = put(document, "machine."+section.Value, values)
	}
	if document == nil {
		return nil
	}
	return r.addGenerated(n, generated{topic: "derived-labels", documents: []*yaml.Node{document}})
}

// path returns the file that a value names with an @.
func (r *reader) path(value *yaml.Node) (string, bool) {
	name, isFile := strings.CutPrefix(r.text(value), "@")
	if name = strings.TrimSpace(name); !filepath.IsAbs(name) {
		name = filepath.Join(r.dir, name)
	}
	return name, isFile
}

func (r *reader) addEntry(
	ctx context.Context, n *node, entry *yaml.Node, isManifest bool, evaluate func(string, finding.Source) (string, error),
) error {
	if entry.Kind != yaml.ScalarNode {
		return finding.InvalidValue.Errorf("talhelper takes a patch as a string").At(r.at(entry)).Fixf("put |- before it")
	}
	name, isFile := r.path(entry)
	if !isFile && !isManifest && (entry.Value == "" || strings.ContainsAny(entry.Value, "\n [{")) {
		text, err := evaluate(entry.Value, r.at(entry))
		if err != nil {
			return err
		}
		source, topic := r.at(entry), topicOf(r.env.resolve(text))
		if comments := strings.TrimSpace(entry.HeadComment + "\n" + entry.LineComment); comments != "" {
			text = comments + "\n" + text
			source.Line -= strings.Count(comments, "\n") + 1
		}
		return r.use(n, importer.Patch{Topic: topic}, importer.Terminate(text), source)
	}

	file, err := r.read(ctx, name)
	if problem, ok := errors.AsType[finding.Finding](err); ok && problem.Source.Line == 0 {
		return problem.At(r.at(entry))
	} else if err != nil {
		return err
	}
	text, err := evaluate(file.AsSaved(), finding.Source{File: name, Line: 1})
	if err == nil && !isManifest {
		text, err = r.env.substituteText(name, text)
	}
	if err != nil {
		return err
	}
	patch := importer.Patch{File: importer.File{Path: strings.TrimSuffix(importer.Relocate(r.dir, name), ".tpl")}}
	if text = importer.Terminate(text); text == string(file.Text) {
		patch.File = importer.Copy(file, patch.Path)
	} else if file.Encrypted {
		patch.Seal = &file.Keys
	}
	if path.Ext(patch.Path) == "" {
		patch.Path += ".yaml"
	}
	return r.use(n, patch, text, finding.Source{File: name})
}

// Where words meet in a name such as kubernetesTalosAPIAccess. Neither certSANs nor
// DHCPv4 has a word after its acronym.
var (
	capital = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	acronym = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
)

// topicOf names a patch after what it is about.
func topicOf(text string) string {
	var words []string
	documents, _ := yamlfile.Parse("", []byte(text))
	for _, document := range documents {
		for _, op := range yamlfile.Items(document) {
			if parts := strings.Split(yamlfile.Text(yamlfile.Get(op, "path")), "/"); len(parts) > 2 {
				words = append(words, parts[2])
			}
		}
		if kind := yamlfile.Text(yamlfile.Get(document, "kind")); kind != "" {
			words = append(words, strings.TrimSuffix(kind, "Config"))
			continue
		}
		for section, body := range yamlfile.Entries(document) {
			if len(body.Content) > 4 {
				words = append(words, section.Value)
				continue
			}
			for key, value := range yamlfile.Entries(body) {
				if key.Value == "features" && len(value.Content) == 2 {
					key = value.Content[0]
				}
				words = append(words, key.Value)
			}
		}
	}
	words = slices.Compact(words)
	topic := strings.Join(words[:min(len(words), 2)], "-")
	topic = strings.ToLower(acronym.ReplaceAllString(capital.ReplaceAllString(topic, "$1-$2"), "$1-$2"))
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(topic, "-"), "-"), "patch")
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// reencode is what talhelper does to a file's content before it substitutes
// variables: it reads it as YAML and writes it again without comments.
func reencode(file yamlfile.File) (string, error) {
	var output bytes.Buffer
	decoder, encoder := yaml.NewDecoder(strings.NewReader(file.AsSaved())), yaml.NewEncoder(&output)
	encoder.SetIndent(2)
	var strip func(*yaml.Node)
	strip = func(node *yaml.Node) {
		node.HeadComment, node.LineComment, node.FootComment = "", "", ""
		for _, child := range node.Content {
			strip(child)
		}
	}
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return output.String(), nil
		}
		if strip(&document); err != nil || encoder.Encode(&document) != nil {
			return "", finding.Syntax.Errorf("talhelper reads this file as YAML to substitute variables, and it is not YAML").
				At(finding.Source{File: file.Path}).Fixf("set skipEnvsubst: true beside its name")
		}
	}
}
