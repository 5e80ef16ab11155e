package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

func TestWhichNodesAPoolLoses(t *testing.T) {
	roll, shrink := []string{"v1.34.3", "v1.35.0"}, []string{"replicas: 3", "replicas: 2"}
	for name, test := range map[string]struct {
		after, first []string
		want         string
	}{
		"no change":         {want: "{[] 0}"},
		"a label":           {after: []string{"tier: a", "tier: b"}, want: "{[] 0}"},
		"more":              {after: []string{"replicas: 3", "replicas: 4"}, want: "{[] 0}"},
		"a roll":            {after: roll, want: "{[a b c] 3}"},
		"one without Node":  {after: roll, first: []string{"nodeRef: {name: a}", ""}, want: "{[b c] 2}"},
		"another pool's":    {after: roll, first: []string{"prod-gpu", "prod-cpu"}, want: "{[b c] 2}"},
		"fewer":             {after: shrink, want: "{[a b c] 1}"},
		"fewer, one marked": {after: shrink, first: []string{"annotations: {}", "annotations: {" + deleteFirst + `: ""}`}, want: "{[a] 1}"},
		"fewer already":     {after: shrink, first: []string{"annotations: {}", `deletionTimestamp: "2026-01-01T00:00:00Z"`}, want: "{[] 0}"},
	} {
		seen, edits := settledPool(t), test.first
		seen.Objects[1].After = object(t, testDeployment, test.after...)
		for _, node := range []string{"a", "b", "c"} {
			text := fmt.Sprintf("{kind: Machine, metadata: {labels: {%s: prod-gpu}, annotations: {}}, status: {nodeRef: {name: %s}}}",
				deploymentLabel, node)
			seen.Management.Machines, edits = append(seen.Management.Machines, object(t, text, edits...)), nil
		}
		p, read := planPool(seen), false
		p.Findings = p.JudgePools(nil, func(*Pool) facts.PoolNodes { read = true; return facts.PoolNodes{} })
		if got := fmt.Sprint(p.Pools[0].Going); got != test.want || read != (got != "{[] 0}") || len(p.Findings) > 0 {
			t.Errorf("%s: got %s, want %s; read: %t; findings: %v", name, got, test.want, read, p.Findings)
		}
	}
}

func TestWhatAPoolsMachinesTakeWithThem(t *testing.T) {
	empty := []facts.Claims{{Node: "a"}, {Node: "b"}}
	claim := facts.PoolNodes{Claims: []facts.Claims{{Node: "a", Volumes: []facts.Claim{{Name: "db/data", Size: 1 << 30, Path: "/var/db"}}}}}
	pods := facts.PoolNodes{Tenants: facts.Tenants{Unmanaged: map[string][]string{"b": {"ci/job"}, "other": {"ci/safe"}}}}
	replicas := func(nodes ...string) facts.PoolNodes {
		longhorn := facts.Longhorn{Volumes: []facts.LonghornVolume{{Name: "v", Claim: "db/wal"}}, Nodes: map[string]facts.LonghornNode{}}
		for _, node := range nodes {
			longhorn.Nodes[node] = facts.LonghornNode{Ready: true, Disks: []facts.LonghornDisk{{Ready: true}}}
			longhorn.Volumes[0].Replicas = append(longhorn.Volumes[0].Replicas, facts.Replica{Node: node, Healthy: true, Written: true})
		}
		return facts.PoolNodes{Claims: empty, Longhorn: longhorn}
	}
	for name, test := range map[string]struct {
		seen     facts.PoolNodes
		spared   int
		accepted finding.Accepted
		code     finding.Code
		says     string
	}{
		"a claim": {seen: claim, code: finding.LocalData, says: "db/data (1.0 GiB at /var/db, made by hand) on a"},
		"a pod's folder": {
			seen: facts.PoolNodes{Claims: []facts.Claims{{Node: "a", Wandering: []facts.HostPath{{Pod: "pod db/pg", Path: "/var/db"}}}}},
			code: finding.LocalData, says: "/var/db (pod db/pg)",
		},
		"one of a workload that runs elsewhere": {
			seen: facts.PoolNodes{
				Claims: []facts.Claims{{Node: "a", Wandering: []facts.HostPath{{Pod: "Deployment db/pg", Path: "/var/db", Elsewhere: true}}}},
			},
		},
		"accepted":              {seen: claim, accepted: finding.Accepted{{Code: finding.LocalData, Node: "gpu"}}},
		"accepted for no pool":  {seen: claim, accepted: finding.Accepted{{Code: finding.LocalData}}, code: finding.LocalData},
		"unread":                {seen: facts.PoolNodes{Problem: "denied"}, code: finding.LocalData, says: "pool gpu is not known: denied"},
		"a pod":                 {seen: pods, code: finding.UnmanagedPods, says: "back: ci/job"},
		"an accepted pod":       {seen: pods, accepted: finding.Accepted{{Code: finding.UnmanagedPods, Node: "gpu"}}},
		"every replica":         {seen: replicas("a", "b"), code: finding.LocalData, says: "last backup: never) on a"},
		"a replica elsewhere":   {seen: replicas("a", "other")},
		"one of two replicas":   {seen: replicas("a", "b"), spared: 1},
		"maybe the one replica": {seen: replicas("b"), spared: 1, code: finding.LocalData, says: "last backup: never) on b"},
	} {
		p := &Plan{Pools: []*Pool{{Name: "gpu", Going: gate.Going{Nodes: []string{"a", "b"}, Count: 2 - test.spared}}}}
		p.Findings = p.JudgePools(test.accepted, func(*Pool) facts.PoolNodes { return test.seen })
		refusals := p.Findings.Errors()
		isRight := func(f finding.Finding) bool {
			return f.Code == test.code && f.Node == "gpu" && strings.HasSuffix(f.Message, test.says)
		}
		if test.code == "" && len(refusals) > 0 || test.code != "" && (len(refusals) != 1 || !slices.ContainsFunc(refusals, isRight)) {
			t.Errorf("%s: got %v", name, p.Findings)
		}
	}
}
