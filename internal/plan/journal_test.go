package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
)

// These entries are as the first release wrote them, so they must never be edited.
func TestEntriesOfTheFirstReleasePlanToTheirEnd(t *testing.T) {
	const (
		head    = `{"version":1,"node":"w1","started":"2026-01-02T03:00:00Z","updated":"2026-01-02T03:04:00Z","uuid":"w1",`
		install = `"operation":"install","bootID":"earlier","mayLackCNI":true,"touched":true}`
		try     = `"operation":"apply","bootID":"boot","touched":true,"restarts":{"kubelet":"1"},` +
			`"try":"CONFIG","tryUntil":"2026-01-02T03:06:00Z"}`
		due      = `"operation":"reboot","bootID":"boot","touched":true,"failed":true}`
		rebooted = `"operation":"reboot","bootID":"earlier","touched":true}`
		done     = `"operation":"reboot","bootID":"earlier","touched":true,"doneIn":"SERIES"}`

		end    = "await-healthy uncordon close"
		reboot = "disruption-gate open cordon drain disruption-gate reboot await-reboot " + end
	)
	desired := renderRepairFile(t)
	hashes := strings.NewReplacer("CONFIG", machineconfig.Hash(desired.Node("w1").Bytes),
		"SERIES", machineconfig.Hash([]byte("cp1 cp2 cp3 w1")))
	for name, test := range map[string]struct {
		entry   string
		command func(plan.Input) *plan.Plan
		blank   bool
		want    string
	}{
		"an install that has not begun":    {install, plan.Apply, true, "join-gate open install await-install verify-boot " + end},
		"an install that has booted":       {install, plan.Apply, false, "open verify-boot " + end},
		"a try":                            {try, plan.Apply, false, "open confirm await-restarts " + end},
		"a reboot that is due":             {due, plan.Reboot, false, reboot},
		"a reboot that is due, by apply":   {due, plan.Apply, false, reboot},
		"a reboot that happened":           {rebooted, plan.Reboot, false, "open " + end},
		"a reboot that happened, by apply": {rebooted, plan.Apply, false, "open " + end},
		"a reboot of a series":             {done, plan.Reboot, false, ""},
		"a reboot of a series, by apply":   {done, plan.Apply, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			text := []byte(head + hashes.Replace(test.entry))
			var entry journal.Entry
			if err := json.Unmarshal(text, &entry); err != nil {
				t.Fatal(err)
			}
			again, err := json.Marshal(entry)
			if err != nil || len(again) != len(text) {
				t.Errorf("the entry does not open whole: %s, %v", again, err)
			}
			s := newScene(desired)
			s.Journal["w1"], s.Nodes, s.Facts.Taken = entry, desired.Cluster.Nodes, entry.Updated.Add(time.Minute)
			if test.blank {
				s.blank("w1", "w1")
			}
			s.listMembers()
			p := test.command(s.Input)
			if got := strings.Trim(fmt.Sprint(p.Node("w1").Steps), "[]"); got != test.want || p.Blocked() {
				t.Errorf("got %q, want %q\n%v", got, test.want, p.Findings)
			}
		})
	}
}
