package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// unlikeArrays compares logical volumes and RAID arrays with their documents.
func unlikeArrays(config *machineconfig.Config, have facts.Arrays) (findings finding.List) {
	const anew = "or copy its data to a new one under another name"
	for _, volume := range config.OfKind("LVMLogicalVolumeConfig") {
		name, wanted := volume.Get("provisioning", "volumeGroup").Text()+"/"+volume.Document.ID.Name, volume.Get("type")
		layout := strings.Split(have.Layouts[name], ",")
		if kind := layout[len(layout)-1]; kind != "" && !slices.Contains(layout, cmp.Or(wanted.Text(), "linear")) {
			findings.Add(finding.NoEffect.Warnf("the logical volume %s is %s, and Talos does not convert one", name, kind).
				At(cmp.Or(wanted.Source(), volume.Source())).Fixf("set type: %s, %s", kind, anew))
		}
	}
	for _, array := range config.OfKind("RAIDArrayConfig") {
		name, wanted := array.Document.ID.Name, array.Get("metadata")
		if made := have.Metadata[name]; made != "" && wanted.Exists() && made != wanted.Text() {
			findings.Add(finding.NoEffect.Warnf("the array %s has metadata %s, and Talos reads that setting only when it makes one", name, made).
				At(wanted.Source()).Fixf("set metadata: %q, %s", made, anew))
		}
	}
	for _, what := range slices.Sorted(maps.Keys(have.Problems)) {
		findings.Add(finding.NoEffect.Warnf("Talos does not make %s as the node's config has it: %s", what, have.Problems[what]).
			Fixf("correct its document, and apply"))
	}
	return findings
}
