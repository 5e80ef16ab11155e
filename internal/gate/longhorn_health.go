package gate

import (
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// LonghornHealth names the volumes that lack replicas now. busy are the Nodes that a run has out of service.
func LonghornHealth(longhorn facts.Longhorn, busy []string) finding.List {
	var lost, degraded shortVolumes
	for _, volume := range longhorn.Volumes {
		switch {
		case volume.Robustness == "faulted":
			lost.add(volume, "is faulted")
		case volume.Robustness != "degraded" || replicasOn(volume, busy...) > 0 && hasReplicas(longhorn, volume, busy...):
		case !isWhole(longhorn, volume):
			degraded.add(volume, "has %d of %d replicas healthy", len(servingNodes(longhorn, volume)), volume.Wanted)
		}
	}
	findings := lost.report("these Longhorn volumes have no healthy replica")
	for i := range findings {
		findings[i].Fix = "bring back a node that has a replica; failing that, restore the volume from a backup"
	}
	for _, f := range degraded.report("these Longhorn volumes lack replicas") {
		f.Severity = finding.Warning
		findings.Add(f)
	}
	return findings
}
