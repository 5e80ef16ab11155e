package profile

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/controller/report"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
)

// The reasons of the condition Ready.
const (
	reasonMet      = "Met"
	reasonInvalid  = "Invalid"
	reasonNoNodes  = "NoNodes"
	reasonChanging = "Changing"
	reasonConflict = "Conflict"
	reasonNoAccess = "NoTalosAccess"
	reasonUnmet    = "Unmet"
	reasonUnknown  = "Unknown"
)

func (p *judged) count(state nodeprofile.State) (n int) {
	for _, v := range p.verdicts {
		if v.State == state {
			n++
		}
	}
	return n
}

// status depends on no clock, so it is rewritten only when something has changed.
func (p *judged) status() v1alpha1.NodeProfileStatus {
	findings := slices.Concat(p.Findings, p.problems, nodeprofile.Findings(p.verdicts, report.MaxNodes))
	status := v1alpha1.NodeProfileStatus{
		ObservedGeneration: p.resource.Generation, Mode: p.Mode(), Nodes: int32(len(p.verdicts)), Met: int32(p.count(nodeprofile.Met)),
		Unfinished: p.unfinished, Findings: report.Findings(findings), Conditions: slices.Clone(p.resource.Status.Conditions),
	}
	ready := metav1.Condition{
		Type: v1alpha1.ProfileReady, Status: metav1.ConditionFalse, ObservedGeneration: p.resource.Generation,
		Message: fmt.Sprintf("%d of %d nodes meet the profile", status.Met, status.Nodes),
	}
	switch {
	case p.Findings.HasErrors():
		ready.Reason, ready.Message = reasonInvalid, "the profile is not valid"
	case p.progress != "":
		ready.Reason, ready.Message = reasonChanging, ready.Message+"; "+p.progress
	case status.Nodes == 0:
		ready.Reason, ready.Message = reasonNoNodes, "the nodeSelector picks no node"
	case findings.Errors().Has(finding.ProfileConflict):
		ready.Reason = reasonConflict
	case findings.Errors().Has(finding.TalosAccess):
		ready.Reason = reasonNoAccess
	case p.count(nodeprofile.Unmet) > 0 || len(p.unfinished) > 0 || p.problems.HasErrors():
		ready.Reason = reasonUnmet
	case status.Met < status.Nodes:
		ready.Status, ready.Reason = metav1.ConditionUnknown, reasonUnknown
	default:
		ready.Status, ready.Reason = metav1.ConditionTrue, reasonMet
	}
	if len(p.unfinished) > 0 && p.progress == "" {
		ready.Message += "; the change of " + strings.Join(p.unfinished[:min(len(p.unfinished), report.MaxNodes)], ", ") + " is unfinished"
	}
	if first := findings.Errors(); len(first) > 0 && p.progress == "" {
		headline, _, _ := strings.Cut(first[0].Message, "\n")
		ready.Message += ": " + headline
	}
	ready.Message = report.Text(ready.Message)
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

func readyOf(status v1alpha1.NodeProfileStatus) metav1.Condition {
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ProfileReady); ready != nil {
		return *ready
	}
	return metav1.Condition{}
}
