package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/spec"
	"github.com/talward/talward/internal/testenv"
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
		s.Snapshot.Kubernetes.Nodes[odd] = snapshot.Node{}
		fixes := []string{fixOf(t, plan.Apply(s.Input).Findings, finding.NotInFile)}

		s.Nodes, s.Named = []*spec.Node{desired.Node("w1").Node}, []string{"w1"}
		s.Snapshot.Kubernetes.Nodes["w1"] = snapshot.Node{Ready: true, Owner: snapshot.Owner{Manager: snapshot.ClusterAPI, Namespace: odd, Name: odd}}
		s.Snapshot.Claims = snapshot.Claims{Node: "w1", Volumes: []snapshot.Claim{{Name: "a/b", Volume: "v", Path: "/var/x/x" + odd}}}
		s.Snapshot.Ceph.Clusters = []snapshot.CephCluster{{Namespace: odd, Name: odd, OSDs: []snapshot.CephDaemon{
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
