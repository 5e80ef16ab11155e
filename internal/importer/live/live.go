package live

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/sops"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// Read finds a cluster's nodes, and describes them so that the first plan is empty.
func Read(ctx context.Context, options Options, redactor *machineconfig.Redactor) (*importer.Project, error) {
	s := &scanner{Options: options, redactor: redactor}
	machines, bundle, findings, err := s.discover(ctx)
	if err != nil {
		return nil, err
	}
	plane := machines[slices.IndexFunc(machines, func(m *machine) bool { return m.config.IsControlPlane() })].config
	kubernetes, err := version.OfImage(cmp.Or(plane.Get("cluster.apiServer.image").Text(), plane.Get("machine.kubelet.image").Text()))
	if err != nil {
		return nil, finding.NotImported.Errorf("the config does not say which Kubernetes the cluster runs").
			Fixf("pin it first, with talosctl upgrade-k8s --to the version that it runs")
	}
	p := &importer.Project{
		From: "the running cluster", Bundle: bundle, Redactor: redactor, Findings: findings, Kubernetes: yamlfile.String(kubernetes.String()),
		Name:     yamlfile.String(plane.Get("cluster.clusterName").Text()),
		Endpoint: yamlfile.String(plane.Get("cluster.controlPlane.endpoint").Text()),
	}
	var seal *sops.Keys
	if len(options.Age) > 0 {
		seal = &sops.Keys{Age: options.Age}
	}
	text, err := bundle.Marshal()
	if err != nil {
		return nil, err
	}
	p.Files = []importer.File{{Path: secrets.DefaultFile, Text: text, Private: true, Seal: seal}}
	p.Secrets = yamlfile.String(secrets.DefaultFile)

	oldest := version.Newest
	for _, m := range machines {
		p.Nodes, oldest = append(p.Nodes, describe(p, m)), min(oldest, m.TalosVersion.Minor)
	}
	amendments, err := chooseContract(ctx, p, oldest)
	if err != nil {
		return nil, err
	}
	for _, n := range p.Nodes {
		amendments[n] = separateInstaller(n, amendments[n])
	}
	return p, factor(p, amendments, seal)
}

// describe sets those of talward's own fields that the machine's config has a value for.
func describe(p *importer.Project, m *machine) *importer.Node {
	config := m.config
	n := &importer.Node{
		Name: cmp.Or(config.Get("machine.network.hostname").Text(), m.NodeName,
			strings.NewReplacer(".", "-", ":", "-").Replace("node-"+m.Address)),
		Address: yamlfile.String(m.Address), ControlPlane: config.IsControlPlane(), Want: config,
	}
	if m.Persistent.Bytes != nil && !slices.Equal(m.Persistent.Bytes, m.Active.Bytes) {
		p.Findings.Add(finding.StagedConfig.Warnf("the node has a staged or tried config; the import is of the one that it runs now").On(n.Name))
	}
	n.Set(yamlfile.String(m.TalosVersion.String()), "talos", "version")
	if withheld := describeImage(n, m); withheld {
		p.Findings.Add(finding.NotImported.Notef("the node's schematic has a value that may be secret, so the cluster file has only its id").
			On(n.Name))
	}

	if selector := config.Get("machine.install.diskSelector"); selector.Exists() && len(selector.Node.Content) > 0 {
		n.Set(selector.Node, "install", "disk")
	} else if disk := config.Get("machine.install.disk"); strings.HasPrefix(disk.Text(), "/dev/") {
		n.Set(disk.Node, "install", "disk")
	}
	for key, value := range config.Get("machine.nodeLabels").Entries() {
		// The generator writes this one itself.
		if metadata.IsPlain(key) && (key != "node.kubernetes.io/exclude-from-external-load-balancers" || !n.ControlPlane) {
			n.Set(yamlfile.String(value.Text()), "labels", key)
		}
	}
	for key, value := range config.Get("machine.nodeAnnotations").Entries() {
		if !mayBeSecret(value, p.Redactor) {
			n.Set(yamlfile.String(value.Text()), "annotations", key)
		}
	}
	p.Findings.Add(describeNode(n, m)...)
	return n
}

// describeImage records what the node runs, which its config may not name: an
// upgrade does not change machine.install.image. withheld says that the schematic has a secret.
func describeImage(n *importer.Node, m *machine) (withheld bool) {
	name := schematic.NameOf(m.config.Get("machine.install.image").Text())
	configured, fromFactory := schematic.ParseFactoryImage(name)
	target, known := schematic.TargetOf(name)
	platform := cmp.Or(m.RunsOn(), target.Platform)
	// A machine that came from a cloud's disk image has never run the installer that its config names.
	fits := !known || target.Platform == platform && (target.SecureBoot || !m.SecureBoot)
	customised := m.Schematic != "" && m.Schematic != schematic.EmptyID
	if name != "" && fits && !customised && (!fromFactory || m.Schematic == "") {
		n.SetInstaller(name)
		n.SetFactory("", platform, false)
		return false
	}
	n.SetFactory(configured.Registry, platform, configured.SecureBoot || m.SecureBoot)
	plain := n.Settings
	document, err := yamlfile.ParseOne("", []byte(m.SchematicText))
	if withheld = err == nil && importer.HasSecret(document); err == nil && !withheld && !n.SetSchematic("", document).HasErrors() {
		if installer, err := n.Installer(m.TalosVersion.String()); err == nil && installer.Schematic == m.Schematic {
			return false
		}
	}
	n.Settings = plain
	n.SetSchematicID(m.Schematic)
	return withheld
}

// chooseContract takes the contract whose generated configs are nearest to the
// nodes', and returns what each node has beyond them.
func chooseContract(ctx context.Context, p *importer.Project, newest version.Minor) (map[*importer.Node][]machineconfig.Amendment, error) {
	var best map[*importer.Node][]machineconfig.Amendment
	var contract version.Minor
	fewest := 0
	for p.Contract = newest; p.Contract >= version.OldestContract; p.Contract-- {
		start, err := p.Unpatched(ctx)
		if err != nil {
			return nil, err
		}
		amendments, count := map[*importer.Node][]machineconfig.Amendment{}, 0
		for _, n := range p.Nodes {
			amendments[n] = machineconfig.Between(start[n], n.Want)
			count += len(amendments[n])
		}
		if best == nil || count < fewest {
			best, contract, fewest = amendments, p.Contract, count
		}
	}
	if p.Contract = contract; best == nil {
		return nil, finding.NotImported.Errorf("a node runs Talos %s, and talward renders configs from %s on", newest, version.OldestContract)
	}
	return best, nil
}

// separateInstaller takes the installer image out of a document that is carried
// over whole, as Talos 1.14's is. Left there, it would outlast every change of
// talos.version. It stays, by itself, only if the node's fields give another.
func separateInstaller(n *importer.Node, amendments []machineconfig.Amendment) []machineconfig.Amendment {
	image := n.Want.Get("machine.install.image")
	i := slices.IndexFunc(amendments, func(a machineconfig.Amendment) bool {
		return image.Exists() && a.ID == image.Document.ID && len(a.Keys) == 0
	})
	if i < 0 {
		return amendments
	}
	keys := image.Path.Keys()
	amendments[i].Value.Node = yamlfile.With(amendments[i].Value.Node, keys[0], nil)
	if own, err := n.Installer(yamlfile.Text(yamlfile.Get(n.Settings, "talos", "version"))); err == nil && own.Reference == image.Text() {
		return amendments
	}
	return append(amendments, machineconfig.Amendment{ID: image.Document.ID, Keys: keys, Value: image})
}

// factor makes patches of what all nodes have, what a pool's have, and the rest.
func factor(p *importer.Project, left map[*importer.Node][]machineconfig.Amendment, seal *sops.Keys) error {
	scopes := append([][]*importer.Node{p.Nodes}, p.Pools()...)
	for _, n := range p.Nodes {
		scopes = append(scopes, []*importer.Node{n})
	}
	var library importer.Library
	for _, nodes := range scopes {
		topics, byTopic := takeCommon(p, nodes, left)
		for _, topic := range topics {
			first, second := machineconfig.Assemble(byTopic[topic])
			for i, documents := range [][]*yaml.Node{first, second} {
				if len(documents) == 0 {
					continue
				}
				patch, err := newPatch(p, topic, i == 0, documents, seal)
				if err != nil {
					return err
				}
				use, err := library.Use(patch, patch.Text, finding.Source{File: "the config of " + nodes[0].Name})
				if err != nil {
					return err
				}
				for _, n := range nodes {
					n.Patches = append(n.Patches, use)
				}
			}
		}
	}
	return nil
}

// takeCommon takes the amendments that all the nodes share out of left. It returns their topics, sorted, and the amendments of each.
func takeCommon(
	p *importer.Project, nodes []*importer.Node, left map[*importer.Node][]machineconfig.Amendment,
) ([]string, map[string][]machineconfig.Amendment) {
	counts := map[string]int{}
	for _, n := range nodes {
		for _, a := range left[n] {
			counts[a.Key()]++
		}
	}
	isCommon := func(a machineconfig.Amendment) bool { return counts[a.Key()] == len(nodes) }
	byTopic := map[string][]machineconfig.Amendment{}
	var topics []string
	for _, a := range left[nodes[0]] {
		if topic := topicOf(a, p.Redactor); isCommon(a) {
			if byTopic[topic] = append(byTopic[topic], a); len(byTopic[topic]) == 1 {
				topics = append(topics, topic)
			}
		}
	}
	for _, n := range nodes {
		left[n] = slices.DeleteFunc(left[n], isCommon)
	}
	slices.Sort(topics)
	return topics, byTopic
}

const (
	secretTopic    = "credentials"
	installerTopic = "installer-image"
)

func newPatch(p *importer.Project, topic string, clears bool, documents []*yaml.Node, seal *sops.Keys) (importer.Patch, error) {
	text, err := importer.Marshal(documents...)
	patch := importer.Patch{Topic: topic, File: importer.File{Text: text}}
	switch {
	case clears:
		patch.Topic += "-cleared"
		patch.Text = append([]byte("# A patch appends to lists, so what the next one replaces is removed here first.\n"), text...)
	case topic == secretTopic:
		if patch.Private, patch.Seal = true, seal; seal == nil {
			p.Findings.Add(finding.NotImported.Warnf("values that may be secret are in patches named %s.yaml, which Git ignores", secretTopic).
				Fixf("encrypt them with sops and take them out of .gitignore, or import with --age"))
		}
	case topic == installerTopic:
		patch.Text = append([]byte("# The config names another installer than the node runs. This keeps the first plan empty;\n"+
			"# delete it, so that a reinstall gives the version and image of the cluster file.\n"), text...)
		p.Findings.Add(finding.NotImported.Warnf("some configs name another installer image than their node runs, and %s.yaml pins that",
			installerTopic).
			Fixf("delete those patches: the change has no effect on a running node"))
	}
	return patch, err
}

// mayBeSecret judges a value of a node's config, which does not say what was once encrypted.
// A variable can be anything, so each one counts.
func mayBeSecret(leaf machineconfig.Value, redactor *machineconfig.Redactor) bool {
	keys := leaf.Path.Keys()
	isVariable := leaf.Text() != "" && slices.ContainsFunc(keys[:max(len(keys)-1, 0)], func(key string) bool {
		return key == "env" || key == "variables"
	})
	return isVariable || redactor.Hides(leaf) || importer.LooksSecret(leaf.Text(), keys...)
}

// topicOf says which file an amendment goes in.
func topicOf(a machineconfig.Amendment, redactor *machineconfig.Redactor) string {
	for leaf := range a.Value.Leaves() {
		if mayBeSecret(leaf, redactor) {
			return secretTopic
		}
	}
	name := a.ID.Kind + "." + strings.Join(a.Keys, ".")
	switch {
	case name == "v1alpha1.machine.install.image" || name == "UnattendedInstallConfig.installer.image":
		return installerTopic
	case strings.HasPrefix(name, "v1alpha1.cluster") || strings.HasPrefix(name, "Kube") && !strings.HasPrefix(name, "KubeSpan"):
		return "kubernetes"
	case strings.Contains(a.ID.Kind, "Volume"):
		return "volumes"
	case machineconfig.IsNetwork(a.ID, a.Keys):
		return "network"
	}
	return "machine"
}
