package talhelper

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
)

// The keys that take more than one value.
var (
	listKeys = strings.Fields(`additionalApiServerCertSans additionalMachineCertSans clusterPodNets clusterSvcNets
		inlineManifests patches nodes
		machineDisks machineFiles nameservers certSANs kernelModules networkInterfaces extraManifests extensionServices volumes userVolumes`)
	mapKeys = strings.Fields(`cniConfig imageFactory nodeLabels nodeAnnotations nodeTaints schematic imageSchematic machineSpec ingressFirewall
		installDiskSelector`)
)

// wrongShapes reports the values that talhelper cannot decode, and that the import
// would take for absent. groups are this block's further keys that take a mapping.
func (r *reader) wrongShapes(block *yaml.Node, known []string, groups ...string) (findings finding.List) {
	for key, value := range yamlfile.Entries(block) {
		kind, name := yaml.ScalarNode, "a single value"
		if slices.Contains(listKeys, key.Value) {
			kind, name = yaml.SequenceNode, "a list"
		} else if slices.Contains(mapKeys, key.Value) || slices.Contains(groups, key.Value) {
			kind, name = yaml.MappingNode, "a mapping"
		}
		if slices.Contains(known, key.Value) && !yamlfile.IsNull(value) && value.Kind != kind {
			findings.Add(finding.InvalidValue.Errorf("%s must be %s", key.Value, name).At(r.at(key)))
		}
	}
	return findings
}
