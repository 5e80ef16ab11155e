package repair

import (
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/run/live"
)

func TestWaitingForTheLockReadsNoNodes(t *testing.T) {
	dir := t.TempDir()
	held := flock.New(filepath.Join(dir, "lock"))
	if err := held.Lock(); err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	// It has no client to read with.
	a := &attempt{
		cluster: &cluster{Options: Options{Access: live.Access{Dir: dir}}},
		repair:  &v1alpha1.NodeRepair{}, begun: true, bound: binding{Partition: "old"},
	}
	a.repair.Status.Findings = []v1alpha1.Finding{{Code: string(finding.Locked)}}
	if _, err := a.advance(t.Context()); !finding.From(err, finding.Failed).Has(finding.Locked) {
		t.Errorf("got %v", err)
	}
}

func TestAGateThatMayNotReadNamesTheChartsValue(t *testing.T) {
	denied := finding.ConditionUnmet.Errorf(`the condition's StatefulSet cannot be read: statefulsets.apps is forbidden: ` +
		`User "u" cannot list resource "statefulsets" in API group "apps" at the cluster scope`)
	got := withChartFix(finding.List{denied, finding.ConditionUnmet.Errorf("false").Fixf("wait")})
	if got[0].Fix != `add to the chart's repair.gateResources: {apiGroups: ["apps"], resources: ["statefulsets"]}` || got[1].Fix != "wait" {
		t.Errorf("got %+v", got)
	}
}
