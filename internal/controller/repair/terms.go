package repair

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/spec"
)

// onlyByHand are the risks that could cost the controller its API server, and with that its journal.
var onlyByHand = []finding.Code{finding.EtcdQuorum, finding.LastAPIServer, finding.KubernetesUnreachable, finding.NoLease}

// terms is RepairTerms, checked as a cluster file and a command line would be.
type terms struct {
	accepted finding.Accepted
	gates    spec.Gates
}

func parseTerms(given v1alpha1.RepairTerms) (t terms, findings finding.List) {
	for _, text := range given.Accept {
		code, err := finding.ParseAccepted(text, finding.ForOneRun)
		switch {
		case err != nil:
			for _, f := range finding.From(err, finding.InvalidValue) {
				findings.Add(f.Fixf("correct spec.accept"))
			}
		case slices.Contains(onlyByHand, code):
			findings.Add(finding.ControllerStranded.Errorf(
				"%s cannot be accepted here, because the controller cannot finish a repair without Kubernetes", code).
				Fixf("take it out of spec.accept, or run talward repair with --accept %s", code))
		default:
			t.accepted = append(t.accepted, finding.Grant{Code: code})
		}
	}
	text, err := json.Marshal(given.Gates)
	if err != nil {
		return t, append(findings, finding.From(err, finding.InvalidValue)...)
	}
	gates, problems := spec.ParseGates("spec.gates", text)
	t.gates = gates
	return t, append(findings, problems...)
}

// withChartFix is for a gate whose objects the controller may not list. The command line never meets that.
func withChartFix(findings finding.List) finding.List {
	findings = slices.Clone(findings)
	for i, f := range findings {
		if match := cannotList.FindStringSubmatch(f.Message); match != nil && f.Code == finding.ConditionUnmet {
			findings[i] = f.Fixf("add to the chart's repair.gateResources: {apiGroups: [%q], resources: [%q]}", match[2], match[1])
		}
	}
	return findings
}

var cannotList = regexp.MustCompile(`cannot list resource "([^"]+)" in API group "([^"]*)"`)

// nextCommand starts a stopped repair again. Like the command line, it offers to accept
// what stopped it if all of that can be accepted.
func nextCommand(repair *v1alpha1.NodeRepair, findings finding.List) string {
	var patch struct {
		Spec struct {
			Accept []string `json:"accept,omitempty"`
			Retry  int32    `json:"retry,omitempty"`
		} `json:"spec"`
	}
	accept := slices.Clone(repair.Spec.Accept)
	for _, f := range findings.Errors() {
		if !f.Code.Acceptable() || slices.Contains(onlyByHand, f.Code) || f.Code == finding.NodeUnreachable {
			accept = nil
			break
		}
		if !slices.Contains(accept, string(f.Code)) {
			accept = append(accept, string(f.Code))
		}
	}
	if len(accept) > len(repair.Spec.Accept) {
		patch.Spec.Accept = accept
	} else {
		patch.Spec.Retry = repair.Spec.Retry + 1
	}
	text, _ := json.Marshal(patch)
	return shell.Command("kubectl", "patch", "noderepair", repair.Name, "--type", "merge", "--patch", string(text))
}
