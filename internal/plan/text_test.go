package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

func fixOf(t *testing.T, findings finding.List, code finding.Code) string {
	t.Helper()
	i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Code == code })
	if i < 0 {
		t.Fatalf("no %s among: %v", code, findings)
	}
	return findings[i].Fix
}

// A node can write its own annotations, and anyone with a pod its paths.
func TestNamesFromTheClusterAreOneArgumentOfAFix(t *testing.T) {
	desired := renderRepairFile(t)
	for _, odd := range testenv.OddTexts() {
		s := changingScene(desired, desired)
		s.Facts.Kubernetes.Nodes[odd] = facts.Node{}
		fixes := []string{fixOf(t, plan.Apply(s.Input).Findings, finding.NotInFile)}

		s.Nodes, s.Named = []*spec.Node{desired.Node("w1").Node}, []string{"w1"}
		s.Facts.Kubernetes.Nodes["w1"] = facts.Node{Ready: true, Owner: facts.Owner{Manager: facts.ClusterAPI, Namespace: odd, Name: odd}}
		s.Facts.Claims = facts.Claims{Node: "w1", Volumes: []facts.Claim{{Name: "a/b", Volume: "v", Path: "/var/x/x" + odd}}}
		s.Facts.Ceph.Clusters = []facts.CephCluster{{Namespace: odd, Name: odd, OSDs: []facts.CephDaemon{
			{ID: odd, Deployment: odd, Node: "w1", Ready: true, Location: map[string]string{"host": odd}},
		}}}
		removal := plan.Removal{}.Remove(s.Input).Findings
		// Prose follows the first line of this one.
		saving, _, _ := strings.Cut(fixOf(t, removal, finding.LocalData), "\nThen")
		fixes = append(fixes, fixOf(t, removal, finding.OtherManager), saving, fixOf(t, removal, finding.CephPurge))

		arguments := testenv.Arguments(t, "bash", strings.Join(fixes, "\n"))
		// The stray has one, its owner two, the claim one, and the commands for the OSD eight.
		if got := len(slices.DeleteFunc(slices.Clone(arguments), func(a string) bool { return a != odd && a != "/var/x/x"+odd })); got != 12 {
			t.Errorf("%q arrives %d times: %q", odd, got, arguments)
		}
	}
}
