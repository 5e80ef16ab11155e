package plan

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Karpenter runs on the cluster's own nodes, so its absence must not keep them from being installed.
func TestAWaitingHetznerPoolBlocksOnlyARunThatIsForIt(t *testing.T) {
	for _, c := range []struct {
		all, blocked bool
		nodes        []*Node
	}{
		{all: true, nodes: []*Node{{Name: "cp1"}}},
		{all: true, blocked: true},
		{nodes: []*Node{{Name: "cp1"}}, blocked: true},
	} {
		waiting := &facts.Pool{
			Name: "burst", Karpenter: &facts.KarpenterState{},
			Management: &facts.Management{Problems: finding.List{finding.PoolWaiting.Errorf("no answer")}},
		}
		p := &Plan{Nodes: c.nodes}
		p.AddPools(PoolInput{Pools: []*facts.Pool{waiting}, All: c.all, Redactor: &machineconfig.Redactor{}})
		if p.Blocked() != c.blocked || !p.Findings.Has(finding.PoolWaiting) || p.Pools[0].Action != ActionSkip || p.HasWork() {
			t.Errorf("%+v gives %v and %+v", c, p.Findings, p.Pools[0])
		}
	}
}

func TestAFirewallReplacesOnlyServersWithAPublicAddress(t *testing.T) {
	for _, public := range []bool{true, false} {
		class := func(ids ...any) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: map[string]any{
				"kind": "HCloudNodeClass", "spec": map[string]any{"firewallIDs": ids, "enablePublicIPv4": false, "enablePublicIPv6": public},
			}}
		}
		object := facts.PoolObject{Live: class(int64(1)), Desired: class(int64(1), int64(2)), After: class(int64(1), int64(2))}
		if replaces := driftOf(object, Change{Field: "spec.firewallIDs"}) != nil; replaces != public {
			t.Errorf("public is %t, and replaces is %t", public, replaces)
		}
	}
}

func TestOnlyANarrowerSelectorIsKnownToKeepTheImages(t *testing.T) {
	class := func(generation int, selector string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		err := object.UnmarshalJSON(fmt.Appendf(nil,
			`{"kind": "HCloudNodeClass", "metadata": {"generation": %d}, "spec": {"imageSelector": {"selector": {%s}}},
			"status": {"conditions": [{"type": "ImagesReady", "status": "True", "observedGeneration": 1}],
			"resolvedImages": [{"labels": {"a": "1", "b": "2", "c": "3"}}, {"labels": {"a": "1", "b": "2"}}]}}`, generation, selector))
		if err != nil {
			t.Fatal(err)
		}
		return object
	}
	for _, c := range []struct {
		generation int
		selector   string
		replaces   bool
	}{
		{1, `"a": "1", "b": "2"`, false},
		{2, `"a": "1", "b": "2"`, true},
		{1, `"a": "1", "c": "3"`, true},
		{1, `"b": "2"`, true},
		{1, `"a": "2"`, true},
	} {
		after := class(c.generation, c.selector)
		object := facts.PoolObject{Live: class(c.generation, `"a": "1"`), Desired: after, After: after}
		if replaces := driftOf(object, Change{Field: "spec.imageSelector.selector.b"}) != nil; replaces != c.replaces {
			t.Errorf("%+v: replaces is %t", c, replaces)
		}
	}
}
