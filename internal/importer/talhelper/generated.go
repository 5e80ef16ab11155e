package talhelper

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/sops"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// generated is a patch that says what some of the talconfig's fields said.
type generated struct {
	topic     string
	documents []*yaml.Node
	seal      *sops.Keys
	// guarded names an included file that has to stay private.
	guarded string
}

func isGiven(node *yaml.Node) bool {
	return !yamlfile.IsNull(node) && (len(node.Content) > 0 || node.Value != "")
}

// put sets a dotted path in a document, if there is a value.
func put(document *yaml.Node, path string, value *yaml.Node) *yaml.Node {
	if !isGiven(value) {
		return document
	}
	return yamlfile.Set(document, value, strings.Split(path, ".")...)
}

func header(kind string, name *yaml.Node) *yaml.Node {
	return put(machineconfig.ID{Kind: kind}.Header(), "name", name)
}

// pick copies the given keys, each written as old or old:new.
func pick(to, from *yaml.Node, keys string) *yaml.Node {
	for key := range strings.FieldsSeq(keys) {
		old, renamed, _ := strings.Cut(key, ":")
		if renamed == "" {
			renamed = old
		}
		to = put(to, renamed, yamlfile.Get(from, strings.Split(old, ".")...))
	}
	return to
}

// The names that Linux has for a bond's options, where they are not near Talos's.
var linuxNames = map[string]string{"slaves": "interfaces", "members": "interfaces", "xmit_hash_policy": "xmitHashPolicy"}

// withoutStrays drops what talhelper's lenient decoder drops, and says so. It
// returns the value at keys.
func (r *reader) withoutStrays(document *yaml.Node, keys ...string) *yaml.Node {
	clean, strays := machineconfig.WithoutStrays(document)
	for _, stray := range strays {
		hint := suggest.Hint(stray.Key.Value, stray.Keys)
		if meant := linuxNames[stray.Key.Value]; slices.Contains(stray.Keys, meant) {
			hint = "; did you mean " + meant + "?"
		}
		f := finding.UnknownKey.Warnf("Talos has no key %q here, and talhelper dropped it without a word%s", stray.Key.Value, hint).
			At(r.at(stray.Key))
		// A bond that lost an option is not the bond that its author had in mind.
		if slices.Contains(stray.Keys, "lacpRate") {
			f.Severity = finding.Error
		}
		r.report(f.Fixf("correct it in the talconfig, or remove it to keep the configs as they are, and import again"))
	}
	return yamlfile.Get(clean, keys...)
}

// generate returns the patches for the fields that talward has none of its own for.
func (r *reader) generate(ctx context.Context, n *node) ([]generated, error) {
	var all []generated
	add := func(topic string, documents ...*yaml.Node) {
		if documents = slices.DeleteFunc(documents, func(d *yaml.Node) bool { return d == nil }); len(documents) > 0 {
			for i, document := range documents {
				documents[i] = r.withoutStrays(document)
			}
			all = append(all, generated{topic: topic, documents: documents})
		}
	}
	add("cluster-network", pick(nil, r.root,
		"domain:cluster.network.dnsDomain clusterPodNets:cluster.network.podSubnets "+
			"clusterSvcNets:cluster.network.serviceSubnets cniConfig:cluster.network.cni"))
	add("cert-sans", put(nil, "machine.certSANs",
		yamlfile.List(slices.Concat(yamlfile.Items(yamlfile.Get(r.root, "additionalMachineCertSans")), yamlfile.Items(n.get("certSANs")))...)))
	if n.ControlPlane {
		add("api-server-sans", pick(nil, r.root, "additionalApiServerCertSans:cluster.apiServer.certSANs"))
		if r.flag(r.root, "allowSchedulingOnMasters") || r.flag(r.root, "allowSchedulingOnControlPlanes") {
			add("allow-scheduling", put(nil, "cluster.allowSchedulingOnControlPlanes", importer.True()))
		}
		// In talhelper a node's labels replace the generated one.
		if n.get("nodeLabels") != nil && yamlfile.Get(n.Settings, "labels", constants.LabelExcludeFromExternalLB) == nil {
			add("load-balancer-label", machineconfig.Deletion(machineconfig.Legacy, "machine", "nodeLabels", constants.LabelExcludeFromExternalLB))
		}
	}
	install := pick(nil, n.entry, "installDisk:machine.install.disk")
	if !r.project.Contract.Has(version.NetworkDocuments) && !r.flag(n.entry, "machineSpec", "useUKI") {
		install = pick(install, n.entry, "schematic.customization.extraKernelArgs:machine.install.extraKernelArgs")
	}
	add("install", install)
	add("installer-image", pick(nil, n.entry, "installImage:machine.install.image"))
	add("labels", pick(nil, n.entry, "nodeLabels:machine.nodeLabels nodeAnnotations:machine.nodeAnnotations"))
	add("taints", pick(nil, n.entry, "nodeTaints:machine.nodeTaints"))
	add("disks", pick(nil, n.entry, "machineDisks:machine.disks"))
	add("kernel-modules", pick(nil, n.entry, "kernelModules:machine.kernel.modules"))

	for _, list := range []struct {
		topic, path, key string
		items            *yaml.Node
	}{
		{"files", "machine.files", "content", n.get("machineFiles")},
		{"inline-manifests", "cluster.inlineManifests", "contents", yamlfile.Get(r.root, "inlineManifests")},
	} {
		items, seal, guarded, err := r.withContents(ctx, list.items, list.key)
		if err != nil {
			return nil, err
		}
		if add(list.topic, put(nil, list.path, items)); seal != nil || guarded != "" {
			all[len(all)-1].seal, all[len(all)-1].guarded = seal, guarded
		}
	}

	add("hostname", r.hostname(n))
	add("dns", r.resolver(n))
	add("network", r.network(n)...)
	if firewall := n.get("ingressFirewall"); !yamlfile.IsNull(firewall) {
		action := put(header("NetworkDefaultActionConfig", nil), "ingress", yamlfile.String("accept"))
		action = put(action, "ingress", yamlfile.Get(firewall, "defaultAction"))
		firewallRules := r.documents("NetworkRuleConfig", yamlfile.Get(firewall, "rules"), "portSelector ingress")
		add("firewall", append([]*yaml.Node{action}, firewallRules...)...)
	}
	add("extension-services", r.documents("ExtensionServiceConfig", n.get("extensionServices"), "configFiles environment")...)
	add("volumes", slices.Concat(
		r.documents("VolumeConfig", n.get("volumes"), "provisioning encryption"),
		r.documents("UserVolumeConfig", n.get("userVolumes"), "volumeType provisioning filesystem encryption"))...)
	return all, nil
}

// documents makes one of a kind from each item, with the keys that talhelper passes on.
func (r *reader) documents(kind string, items *yaml.Node, keys string) (documents []*yaml.Node) {
	for _, item := range yamlfile.Items(items) {
		r.report(importer.Strays(r.file, item, strings.Fields("name "+keys), nil)...)
		document := pick(header(kind, yamlfile.Get(item, "name")), item, keys)
		document.HeadComment = item.HeadComment
		documents = append(documents, document)
	}
	return documents
}

func (r *reader) hostname(n *node) *yaml.Node {
	switch {
	case n.hostname == nil || r.flag(n.entry, "ignoreHostname"):
		return nil
	case !r.project.Contract.Has(version.NetworkDocuments):
		return put(nil, "machine.network.hostname", n.hostname)
	}
	return put(header("HostnameConfig", nil), "hostname", n.hostname)
}

func (r *reader) resolver(n *node) *yaml.Node {
	disable := r.flag(n.entry, "disableSearchDomain")
	if !r.project.Contract.Has(version.NetworkDocuments) {
		document := pick(nil, n.entry, "nameservers:machine.network.nameservers")
		if disable {
			document = put(document, "machine.network.disableSearchDomain", importer.True())
		}
		return document
	}
	servers := yamlfile.List()
	for _, server := range yamlfile.Items(n.get("nameservers")) {
		if isGiven(server) {
			servers.Content = append(servers.Content, put(nil, "address", server))
		}
	}
	if !disable && !isGiven(servers) {
		return nil
	}
	flag := importer.True()
	if !disable {
		flag.Value = "false"
	}
	return put(put(header("ResolverConfig", nil), "nameservers", servers), "searchDomains.disableDefault", flag)
}

// withContents reads the files that items name with an @. It returns the keys to
// encrypt the result for, if any of those files was encrypted, and one that is guarded.
func (r *reader) withContents(ctx context.Context, items *yaml.Node, key string) (_ *yaml.Node, seal *sops.Keys, guarded string, _ error) {
	filled := yamlfile.List()
	for _, item := range yamlfile.Items(items) {
		if path, isFile := r.path(yamlfile.Get(item, key)); isFile {
			file, err := r.read(ctx, path)
			if err != nil {
				return nil, nil, "", err
			}
			if file.Encrypted {
				seal = &file.Keys
			} else if r.guards.Has(path) {
				guarded = path
			}
			// The node has the file byte for byte, line ends and all.
			text := string(file.Raw)
			if !utf8.ValidString(text) {
				text = file.AsSaved()
			}
			if !r.flag(item, "skipEnvsubst") {
				if text, err = reencode(file); err == nil {
					text, err = r.env.substitute(text, finding.Source{File: path})
				}
				if err != nil {
					return nil, nil, "", err
				}
			}
			item = yamlfile.With(item, key, yamlfile.String(text))
		}
		filled.Content = append(filled.Content, yamlfile.With(item, "skipEnvsubst", nil))
	}
	return filled, seal, guarded, nil
}
