// Package talhelper reads a talhelper project, as talhelper v3.1 does.
package talhelper

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/sops"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// defaultTalos is what talhelper v3.1.16 takes when the file names no version.
const defaultTalos = "v1.13.8"

var (
	topKeys = strings.Fields(`clusterName endpoint kubernetesVersion talosVersion domain allowSchedulingOnMasters
		allowSchedulingOnControlPlanes
		additionalApiServerCertSans additionalMachineCertSans clusterPodNets clusterSvcNets cniConfig inlineManifests patches imageFactory
		controlPlane worker nodes`)
	// sharedKeys may stand on a node, or in the controlPlane or worker block.
	sharedKeys = strings.Fields(`nodeLabels nodeAnnotations nodeTaints machineDisks machineFiles nameservers disableSearchDomain certSANs
		kernelModules networkInterfaces patches extraManifests talosImageURL schematic imageSchematic noSchematicValidate machineSpec
		ingressFirewall extensionServices volumes userVolumes filenameTmpl`)
	nodeKeys = append(strings.Fields(`hostname ipAddress controlPlane installDisk installDiskSelector ignoreHostname overridePatches
		overrideExtraManifests overrideMachineCertSANs`), sharedKeys...)
)

type reader struct {
	dir, file string
	root      *yaml.Node
	env       environment
	library   importer.Library
	guards    importer.Guards
	files     map[string]yamlfile.File
	project   *importer.Project
	talos     *yaml.Node
	// keys are those of the source's encrypted variables or bundle, if it has any.
	keys *sops.Keys
}

// Read reads the project in a folder, or the one whose talconfig is named.
func Read(ctx context.Context, path string, redactor *machineconfig.Redactor) (*importer.Project, error) {
	r := &reader{dir: path, files: map[string]yamlfile.File{}, project: &importer.Project{From: "talhelper", Redactor: redactor}}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		r.dir, r.file = filepath.Dir(path), path
	} else {
		r.file = cmp.Or(r.last("talconfig.yml", "talconfig.yaml"), filepath.Join(path, "talconfig.yaml"))
	}
	r.guards.Main = r.file
	for _, step := range []func(context.Context) error{r.loadEnvironment, r.loadConfig, r.loadSecrets, r.readCluster, r.readNodes} {
		if err := step(ctx); err != nil {
			return nil, append(r.project.Findings, finding.From(err, finding.Failed)...)
		}
	}
	if rules, err := yamlfile.ReadText(filepath.Join(r.dir, ".sops.yaml")); err == nil {
		r.project.Files = append(r.project.Files, importer.File{Path: ".sops.yaml", Text: rules})
	}
	return r.project, r.writeData()
}

func (r *reader) report(findings ...finding.Finding) { r.project.Findings.Add(findings...) }

func (r *reader) at(node *yaml.Node) finding.Source {
	return finding.Source{File: r.file, Line: node.Line}
}

// last returns the last of the files that exists, or "".
func (r *reader) last(names ...string) string {
	for _, name := range slices.Backward(names) {
		if _, err := os.Stat(filepath.Join(r.dir, name)); err == nil {
			return filepath.Join(r.dir, name)
		}
	}
	return ""
}

func (r *reader) read(ctx context.Context, path string) (yamlfile.File, error) {
	if file, ok := r.files[path]; ok {
		return file, nil
	}
	file, err := yamlfile.Read(ctx, path)
	if err == nil {
		r.files[path] = file
		r.guards.Inspect(ctx, file)
		// A file for key groups has none of these, and nothing can be encrypted anew for it.
		if k := file.Keys; r.keys == nil && len(slices.Concat(k.Age, k.PGP, k.KMS, k.GCPKMS, k.AzureKV, k.Vault)) > 0 {
			r.keys = &file.Keys
		}
		r.project.Redactor.Values.Add(file.Secrets...)
	}
	return file, err
}

// text returns the value at keys with its variables filled in.
func (r *reader) text(node *yaml.Node, keys ...string) string {
	return r.env.resolve(yamlfile.Text(yamlfile.Get(node, keys...)))
}

func (r *reader) flag(node *yaml.Node, keys ...string) bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(r.text(node, keys...)))
}

func (r *reader) loadConfig(ctx context.Context) error {
	file, err := r.read(ctx, r.file)
	if err != nil {
		return err
	}
	if file.Encrypted {
		return finding.NotImported.Errorf("talhelper does not decrypt the talconfig itself, and an import would write its values in clear").
			At(finding.Source{File: r.file}).Fixf("move the secret values to talenv.sops.yaml, and refer to them as ${NAME}")
	}
	documents, err := yamlfile.Parse(r.file, []byte(file.AsSaved()))
	if err != nil {
		return err
	}
	if len(documents) == 0 || !yamlfile.IsMap(documents[0]) {
		return finding.InvalidValue.Errorf("this is not a talconfig").At(finding.Source{File: r.file, Line: 1})
	}
	// A key that only holds an anchor is no mistake. Its value is in the tree twice.
	uses := map[*yaml.Node]int{}
	var count func(*yaml.Node)
	count = func(node *yaml.Node) {
		if uses[node]++; uses[node] == 1 {
			for _, child := range node.Content {
				count(child)
			}
		}
	}
	count(documents[0])
	var anchored func(*yaml.Node) bool
	anchored = func(node *yaml.Node) bool { return uses[node] > 1 || slices.ContainsFunc(node.Content, anchored) }
	r.report(importer.Strays(r.file, documents[0], topKeys, anchored)...)
	wrong := r.wrongShapes(documents[0], topKeys, "controlPlane", "worker")
	for _, group := range []string{"controlPlane", "worker"} {
		r.report(importer.Strays(r.file, yamlfile.Get(documents[0], group), sharedKeys, anchored)...)
		wrong.Add(r.wrongShapes(yamlfile.Get(documents[0], group), sharedKeys)...)
	}
	for _, node := range yamlfile.Items(yamlfile.Get(documents[0], "nodes")) {
		r.report(importer.Strays(r.file, node, nodeKeys, nil)...)
		wrong.Add(r.wrongShapes(node, nodeKeys)...)
	}
	if len(wrong) > 0 {
		return wrong
	}

	r.root = yamlfile.Clone(documents[0], func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && strings.Contains(n.Value, "$") && err == nil {
			n.Value, err = r.env.substitute(n.Value, r.at(n))
		}
	})
	return err
}

func (r *reader) loadSecrets(ctx context.Context) error {
	path := r.last("talsecret.yaml", "talsecret.sops.yaml", "talsecret.yml", "talsecret.sops.yml")
	if path == "" {
		return finding.SecretsMissing.Errorf("there is no talsecret.yaml or talsecret.sops.yaml, and new secrets would make a different cluster").
			At(finding.Source{File: r.dir}).Fixf("recover them from the running cluster instead: talward import live")
	}
	source, err := r.read(ctx, path)
	if err != nil {
		return err
	}
	marked, err := r.env.substituteText(path, string(source.Text))
	if err != nil {
		return err
	}
	file := importer.Copy(source, secrets.DefaultFile)
	if marked != string(source.Text) {
		if file = (importer.File{Text: []byte(r.env.resolve(marked)), Seal: r.env.seal(marked)}); source.Encrypted {
			file.Seal = &source.Keys
		}
	}
	if file.Path, file.Private = secrets.DefaultFile, true; source.Encrypted || file.Seal != nil {
		file.Path, file.Private = "secrets.sops.yaml", false
	}
	r.project.Files, r.project.Secrets = append(r.project.Files, file), yamlfile.String(file.Path)
	if r.project.Bundle, err = secrets.Parse(path, []byte(r.env.resolve(marked))); err != nil {
		return err
	}
	r.project.Redactor.Values.Add(r.project.Bundle.Values()...)
	return nil
}

// field returns a value for the cluster file, which has no templates. What was
// encrypted stays so, by having SOPS encrypt that key of the file. So is a secret variable
// that was in clear, and without SOPS keys the whole file is private instead.
func (r *reader) field(node *yaml.Node, key string) *yaml.Node {
	return yamlfile.Clone(node, func(n *yaml.Node) {
		seal := r.env.seal(n.Value)
		if seal == nil && (r.env.isSecret(n.Value, key) || r.guards.Has(r.file) && importer.LooksSecret(r.env.resolve(n.Value))) {
			if seal = r.keys; seal == nil {
				r.project.KeepClusterFilePrivate(key, r.at(n))
			}
		}
		if seal != nil && !slices.Contains(r.project.SealedKeys, key) {
			r.project.SealedKeys, r.project.Seal = append(r.project.SealedKeys, key), *seal
			r.report(finding.NotImported.Notef("%s uses an encrypted or secret value, so SOPS encrypts that key in the cluster file; "+
				"the rest can be edited as usual", key).At(r.at(n)))
		}
		if n.Kind == yaml.ScalarNode && (n.ShortTag() == "!!str" || mark.MatchString(n.Value)) {
			tidy := yamlfile.String(r.env.resolve(n.Value))
			tidy.HeadComment, tidy.LineComment, tidy.Line = n.HeadComment, n.LineComment, n.Line
			*n = *tidy
		}
	})
}

func (r *reader) readCluster(context.Context) error {
	for _, key := range []string{"clusterName", "endpoint", "kubernetesVersion"} {
		if r.text(r.root, key) == "" {
			return finding.MissingValue.Errorf("the talconfig has no %s, and talhelper would refuse it too", key).At(r.at(r.root)).
				Fixf("add the one that the cluster has")
		}
	}
	p := r.project
	p.Name, p.Endpoint = r.field(yamlfile.Get(r.root, "clusterName"), "name"), r.field(yamlfile.Get(r.root, "endpoint"), "endpoint")
	var err error
	if p.Kubernetes, _, err = r.version("kubernetesVersion", ".Cluster.KubernetesVersion"); err != nil {
		return err
	}
	if r.text(r.root, "talosVersion") == "" {
		r.root = yamlfile.With(r.root, "talosVersion", yamlfile.String(defaultTalos))
		r.report(finding.NotImported.Warnf("the talconfig has no talosVersion, so it depended on talhelper's release; %s is assumed",
			defaultTalos).
			At(r.at(r.root)).Fixf("set talosVersion to what the configs were made for, and import again"))
	}
	var talos version.Version
	if r.talos, talos, err = r.version("talosVersion", ".Node.TalosVersion"); err != nil {
		return err
	}
	if p.Contract = min(talos.Minor, version.KubernetesDocuments.Since()-1); talos.Minor > p.Contract {
		r.report(finding.NotImported.Warnf("what talhelper generates for %s depends on its release, so the contract is %s",
			talos.Minor, p.Contract).
			At(r.at(r.talos)).Fixf("if the first plan is not empty, use talward import live instead"))
	}
	return nil
}

// version reads a version, which a .tpl patch knows as inTemplates.
func (r *reader) version(key, inTemplates string) (*yaml.Node, version.Version, error) {
	name, value := yamlfile.Entry(r.root, key)
	node := r.field(value, "version")
	parsed, err := version.Parse(node.Value)
	if err != nil {
		return nil, parsed, finding.InvalidValue.Errorf("%s: %v", key, err).At(r.at(value))
	}
	r.followVersion(value.Value, parsed.String(), inTemplates)
	return importer.Version(parsed, name, value), parsed, nil
}

// node is an entry of nodes, with its group's block merged in.
type node struct {
	*importer.Node
	entry *yaml.Node
	// hostname is set when the node's key cannot be its hostname.
	hostname *yaml.Node
	// late holds the labels and annotations that are templates.
	late *yaml.Node
	// ownPatches are the entries that do not come from the group.
	ownPatches []*yaml.Node
}

func (n *node) get(keys ...string) *yaml.Node { return yamlfile.Get(n.entry, keys...) }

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
	start, err := r.project.Unpatched(ctx)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if err := r.addPatches(ctx, n, start[n.Node]); err != nil {
			return err
		}
	}
	return nil
}

// merge applies talhelper's rule: a node's value replaces its group's whole, except
// for three lists that are joined.
func (r *reader) merge(entry, group *yaml.Node) *yaml.Node {
	for _, key := range sharedKeys {
		own, shared := yamlfile.Get(entry, key), yamlfile.Get(group, key)
		override := map[string]string{
			"patches": "overridePatches", "extraManifests": "overrideExtraManifests", "certSANs": "overrideMachineCertSANs",
		}[key]
		switch {
		case shared == nil:
		case r.isZero(own):
			entry = yamlfile.With(entry, key, shared)
		case override == "" || r.flag(entry, override):
		case key == "patches":
			entry = yamlfile.With(entry, key, yamlfile.List(slices.Concat(shared.Content, own.Content)...))
		default:
			entry = yamlfile.With(entry, key, yamlfile.List(slices.Concat(own.Content, shared.Content)...))
		}
	}
	return entry
}

// isZero is Go's zero value: false cannot override true, and an empty list can a full one.
func (r *reader) isZero(node *yaml.Node) bool {
	return yamlfile.IsNull(node) || node.Kind == yaml.ScalarNode && (node.Value == "" || r.text(node) == "false")
}

func (r *reader) readNode(ctx context.Context, entry *yaml.Node) (*node, error) {
	for _, key := range []string{"hostname", "ipAddress"} {
		if r.text(entry, key) == "" {
			return nil, finding.MissingValue.Errorf("a node has no %s", key).At(r.at(entry))
		}
	}
	n := &node{Node: &importer.Node{Name: r.text(entry, "hostname"), ControlPlane: r.flag(entry, "controlPlane"), Comment: entry.HeadComment}}
	group := "worker"
	if n.ControlPlane {
		group = "controlPlane"
	}
	n.ownPatches = yamlfile.Items(yamlfile.Get(entry, "patches"))
	n.entry = r.merge(entry, yamlfile.Get(r.root, group))

	if hostname := n.get("hostname"); r.env.seal(hostname.Value) != nil {
		// A key cannot be encrypted.
		n.hostname = hostname
		if n.Name, _, _ = strings.Cut(hostname.Value, "."); r.env.seal(n.Name) != nil {
			n.Name = "node" + strconv.Itoa(len(r.project.Nodes)+1)
		}
		n.Name = r.env.resolve(n.Name)
	}
	address := *n.get("ipAddress")
	first, _, several := strings.Cut(address.Value, ",")
	address.Value = strings.TrimSpace(first)
	if n.Address = r.field(&address, "address"); several {
		r.report(finding.NotImported.Warnf("a node has one address in talward, so all but the first of ipAddress are left out").On(n.Name).
			At(r.at(&address)))
	}
	n.Address.Value, _, _ = strings.Cut(n.Address.Value, ",")
	n.Set(r.talos, "talos", "version")
	r.setDisk(n)
	r.setMetadata(n)
	return n, r.setImage(ctx, n)
}
