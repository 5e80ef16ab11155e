package finding

import "testing"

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
