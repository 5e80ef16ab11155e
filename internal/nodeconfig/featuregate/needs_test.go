package featuregate

import "testing"

func TestTheDefaultsMeetEveryNeed(t *testing.T) {
	if len(needs()) == 0 {
		t.Fatal("the table is empty")
	}
	for release := Oldest; release <= Newest; release++ {
		if unmet := UnmetNeeds(nil, release); unmet != nil {
			t.Errorf("%s: %v", release, unmet)
		}
	}
	for _, n := range needs() {
		if stateOf(n.gate, n.last).state == gone || stateOf(n.needed, n.last).state == gone {
			t.Errorf("%v names a gate that the release does not have", n)
		}
	}
}
