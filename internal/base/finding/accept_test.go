package finding

import (
	"fmt"
	"strings"
	"testing"
)

func TestAcceptedCountsForTheRightNodes(t *testing.T) {
	for name, c := range map[string]struct {
		accepted Accepted
		named    []string
		finding  Finding
		want     bool
	}{
		"any node":                  {Accepted{{Code: EtcdQuorum}}, nil, EtcdQuorum.Errorf("").On("cp1"), true},
		"its node":                  {Accepted{{EtcdQuorum, "cp1"}}, nil, EtcdQuorum.Errorf("").On("cp1"), true},
		"another node":              {Accepted{{EtcdQuorum, "cp2"}}, nil, EtcdQuorum.Errorf("").On("cp1"), false},
		"the cluster":               {Accepted{{EtcdQuorum, "cp1"}}, nil, EtcdQuorum.Errorf(""), false},
		"data, with no name":        {Accepted{{Code: DiskNotEmpty}}, nil, DiskNotEmpty.Errorf("").On("w1"), false},
		"data, by argument":         {Accepted{{Code: DiskNotEmpty}}, []string{"w1"}, DiskNotEmpty.Errorf("").On("w1"), true},
		"data, after the code":      {Accepted{{DiskNotEmpty, "w1"}}, nil, DiskNotEmpty.Errorf("").On("w1"), true},
		"data, for one of two":      {Accepted{{DiskNotEmpty, "w1"}}, []string{"w1", "w2"}, DiskNotEmpty.Errorf("").On("w2"), false},
		"what cannot be, on a node": {Accepted{{Locked, "w1"}}, nil, Locked.Errorf("").On("w1"), false},
	} {
		if got := c.accepted.Within(c.named).Apply(List{c.finding})[0].Accepted; got != c.want {
			t.Errorf("%s: accepted is %v", name, got)
		}
	}
}

func TestOnlyAdviceIsSilenced(t *testing.T) {
	both := GPUToleration.Warnf("").On("w1")
	both.Nodes = []string{"w1", "w2"}
	for name, c := range map[string]struct {
		accepted Accepted
		finding  Finding
		want     string
	}{
		"advice":                     {Accepted{{Code: GPUToleration}}, both, "[]"},
		"advice, on one node":        {Accepted{{GPUToleration, "w1"}}, both, "[warning [w2]]"},
		"the cluster's, on one node": {Accepted{{Shadowed, "w1"}}, Shadowed.Notef(""), "[note []]"},
		"an error with such a code":  {Accepted{{Code: Shadowed}}, Shadowed.Errorf(""), "[error []]"},
		"a hazard's warning":         {Accepted{{Code: HugePages}}, HugePages.Warnf(""), "[]"},
		"an accepted hazard":         {Accepted{{Code: HugePages}}, HugePages.Errorf(""), "[warning []]"},
		"what depends on the day":    {Accepted{{Code: LocalData}}, LocalData.Notef(""), "[note []]"},
	} {
		var got []string
		for _, f := range c.accepted.Silence(c.accepted.Apply(List{c.finding})) {
			got = append(got, fmt.Sprint(f.Severity, " ", f.AllNodes()))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestFindingsThatDifferInWhatIsCutStayApart(t *testing.T) {
	lost := func(last string) Finding {
		return LocalData.Notef("lost: %s", FewOf(strings.Fields("a b c d e f "+last)))
	}
	merged := List{lost("g").On("w1"), lost("h").On("w2")}.Merged()
	if len(merged) != 2 || merged[1].Message != "lost: a, b, c, d, e and 2 more" || merged[1].Whole().Message != "lost: a, b, c, d, e, f, h" {
		t.Errorf("got %#v", merged)
	}
}
