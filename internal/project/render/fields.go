package render

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

// ownFields returns the patches for the cluster file's own fields: one that like
// nodes share, and one with the hostname.
func (r *renderer) ownFields(node *spec.Node, installer schematic.Installer, layout machineconfig.Layout,
	patches []*machineconfig.Patch,
) ([]*machineconfig.Patch, finding.List) {
	shared := machineconfig.NewFields(layout)
	shared.SetInstall(spec.Text{Block: node.Talos.Version.Block, Value: installer.Reference}, node.Install, patches)
	r.setClusterFields(shared, r.bases[node.ControlPlane])
	findings := slices.Concat(setNodeMetadata(shared, node), tuning.Write(shared, node.Tuning))
	if cpus := node.Tuning.IsolatedCPUs; cpus.IsSet() && (node.Image.Schematic.IsSet() || node.Image.Installer.IsSet()) {
		findings.Add(finding.TuningRefused.Warnf("isolatedCPUs are kernel arguments in the image, and this node's image is a finished one, "+
			"so they have no effect").
			At(cpus.Source).Fixf("describe the image with image.extensions, or build isolcpus=%s into it", cpus.Value))
	}

	name := machineconfig.NewFields(layout)
	name.SetHostname(spec.Text{Block: spec.Block{Source: node.Source}, Value: node.Name})

	key := shared.Key()
	sharedPatch, ok := r.fieldPatches.Load(key)
	if !ok {
		patch, err := shared.Patch(r.Cluster.Path)
		if err != nil {
			return nil, finding.From(err, finding.InvalidValue)
		}
		sharedPatch, _ = r.fieldPatches.LoadOrStore(key, patch)
	}
	namePatch, err := name.Patch(r.Cluster.Path)
	if err != nil {
		return nil, finding.From(err, finding.InvalidValue)
	}
	return []*machineconfig.Patch{sharedPatch.(*machineconfig.Patch), namePatch}, findings
}

// setClusterFields writes again what the generator took from the cluster file.
// That gives these values their lines, and carries them along when a patch moves
// their section to the other layout.
func (r *renderer) setClusterFields(fields *machineconfig.Fields, base *machineconfig.Config) {
	repeat := func(from spec.Text, settings ...string) {
		for _, setting := range settings {
			if value := base.Get(setting); value.Exists() {
				fields.Set(setting, machineconfig.Scalar(spec.Text{Block: from.Block, Value: value.Text()}))
			}
		}
	}
	repeat(r.Cluster.Name, "cluster.clusterName")
	repeat(r.Cluster.Endpoint, "cluster.controlPlane.endpoint")
	repeat(r.Cluster.Kubernetes.Version, machineconfig.KubernetesImages...)
	repeat(r.Cluster.Kubernetes.Version, "cluster.proxy.image")
}

// setNodeMetadata writes labels, annotations and taints where the node itself can
// apply them. The others go through the Kubernetes API.
func setNodeMetadata(fields *machineconfig.Fields, node *spec.Node) (findings finding.List) {
	for _, label := range metadata.Labels(node.Settings) {
		if metadata.InConfig(node, label.Key) {
			fields.Set("machine.nodeLabels", machineconfig.Scalar(spec.Text{Block: spec.Block{Source: label.Source}, Value: label.Value}), label.Key)
		}
	}
	for _, annotation := range node.Annotations {
		fields.Set("machine.nodeAnnotations", machineconfig.Scalar(annotation.Value), annotation.Key.Value)
	}

	keys := map[string]bool{}
	for _, taint := range node.Taints {
		switch {
		case !node.ControlPlane:
			fields.Set("machine.kubelet.extraConfig", registration(taint), "registerWithTaints")
		case keys[taint.Key.Value]:
			findings.Add(finding.InvalidValue.Errorf("Talos gives a control plane one taint for each key, and %s has two", taint.Key.Value).
				At(taint.Source))
		default:
			value := taint.Effect
			if taint.Value.Value != "" {
				value.Value = taint.Value.Value + ":" + value.Value
			}
			fields.Set("machine.nodeTaints", machineconfig.Scalar(value), taint.Key.Value)
		}
		keys[taint.Key.Value] = true
	}
	return findings
}

// registration returns a list of one taint, as the kubelet's config has it.
func registration(taint spec.Taint) *yaml.Node {
	item := yamlfile.With(nil, "key", machineconfig.Scalar(taint.Key))
	if taint.Value.Value != "" {
		item = yamlfile.With(item, "value", machineconfig.Scalar(taint.Value))
	}
	list := yamlfile.List(yamlfile.With(item, "effect", machineconfig.Scalar(taint.Effect)))
	list.Line, list.Content[0].Line = taint.Source.Line, taint.Source.Line
	return list
}
