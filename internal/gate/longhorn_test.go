package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// replicated builds one attached volume on w1, w2 ... from a letter for each node's
// replica: h healthy, f failed, r rebuilding, - none, c failed on a changed disk,
// and two that still claim to be healthy: o on a node that is off, w on a wiped disk.
func replicated(wanted int, states string) *facts.Cluster {
	seen := claimed()
	seen.Longhorn.Nodes = map[string]facts.LonghornNode{}
	volume := facts.LonghornVolume{
		Namespace: "lh", Name: "pvc-1", Claim: "app/files", Size: 2 << 30, Attached: true, Wanted: wanted, Robustness: "degraded",
	}
	healthy := 0
	for i, state := range states {
		name, changed := fmt.Sprint("w", i+1), state == 'c' || state == 'w'
		disk := facts.LonghornDisk{
			Name: "default", Path: "/var/lib/longhorn/", UUID: "id-" + name, Ready: !changed,
			Changed: changed, Spec: `{"path":"/var/lib/longhorn/"}`,
		}
		seen.Longhorn.Nodes[name] = facts.LonghornNode{Namespace: "lh", Ready: state != 'o', Disks: []facts.LonghornDisk{disk}}
		replica := facts.Replica{
			Node: name, DiskUUID: disk.UUID, Path: disk.Path,
			Healthy: strings.ContainsRune("how", state), Failed: strings.ContainsRune("fc", state), Written: state != 'r',
		}
		if replica.Healthy {
			healthy++
		}
		if state != '-' {
			volume.Replicas = append(volume.Replicas, replica)
		}
	}
	if healthy >= wanted {
		volume.Robustness = "healthy"
	} else if healthy == 0 {
		volume.Robustness = "faulted"
	}
	seen.Longhorn.Volumes = []facts.LonghornVolume{volume}
	return seen
}

func TestLonghornBeforeAReboot(t *testing.T) {
	const shut, warned = "longhorn-unhealthy", "longhorn-one-replica"
	for _, c := range []struct {
		wanted         int
		states, beside string
		up, down       string
	}{
		{3, "hhh", "", "", ""},
		{3, "hhf", "", shut, shut},
		{3, "hhr", "", shut, shut},
		{3, "hh-", "", shut, shut},
		{3, "hho", "", shut, shut},
		{3, "fhh", "", shut, ""},
		{3, "ohh", "", shut, ""},
		{3, "rhh", "", shut, ""},
		{3, "fhhr", "", shut, ""},
		{2, "fhh", "", "", ""},
		{2, "hf", "", shut, shut},
		{2, "hw", "", shut, shut},
		{2, "-hf", "", "", ""},
		{3, "hhh", "w2", "", ""},
		{3, "hfh", "w2", shut, ""},
		{3, "hhh", "w2 w3", shut, shut},
		{2, "hh-", "w2", shut, shut},
		{1, "h--", "", warned, warned},
		{1, "fh-", "", "", ""},
		{3, "h", "", warned, warned},
		{3, "hh", "", "", ""},
	} {
		for down, want := range map[bool]string{false: c.up, true: c.down} {
			seen, target := replicated(c.wanted, c.states), dataNode(Loss{})
			target.Down, target.Beside = down, strings.Fields(c.beside)
			if got := Longhorn(seen, target); codes(got) != want || got.HasErrors() != (want == shut) {
				t.Errorf("%+v, down %t: got %v", c, down, got)
			}
			seen.Longhorn.Volumes[0].Attached = false
			if got := Longhorn(seen, target); len(got) > 0 {
				t.Errorf("%+v, detached: got %v", c, got)
			}
		}
	}
	wantText(t, Longhorn(replicated(3, "hhf"), dataNode(Loss{})), "w1: Longhorn cannot spare w1",
		"app/files is degraded, with 2 of 3 replicas healthy", "--namespace lh get replicas")
}

func TestLonghornAbsentOrUnreadable(t *testing.T) {
	for _, judge := range []func(*facts.Cluster, Target) finding.List{Longhorn, LonghornRecovered} {
		seen := claimed()
		if got := judge(seen, dataNode(lossOfVar)); len(got) > 0 {
			t.Errorf("without Longhorn: %v", got)
		}
		seen.Longhorn.Problem = "forbidden"
		wantText(t, judge(seen, dataNode(Loss{})), "error[longhorn-unhealthy] w1", "forbidden")
	}
}

func TestTheLastLonghornReplica(t *testing.T) {
	for _, c := range []struct {
		states, beside string
		loss           Loss
		lost           bool
	}{
		{"hh", "", lossOfVar, false},
		{"fh", "", lossOfVar, false},
		{"-f", "", lossOfVar, false},
		{"rr", "", lossOfVar, false},
		{"h-", "", lossOfDisk("sdb"), false},
		{"h-", "", lossOfVar, true},
		{"h-", "", lossOfNode, true},
		{"hf", "", lossOfVar, true},
		{"hr", "", lossOfVar, true},
		{"ho", "", lossOfVar, true},
		{"hw", "", lossOfVar, true},
		{"ff", "", lossOfVar, true},
		{"hh", "w2", lossOfVar, true},
	} {
		seen, target := replicated(2, c.states), dataNode(c.loss)
		seen.Longhorn.Volumes[0].Attached, target.Beside = false, strings.Fields(c.beside)
		if findings, _ := LocalData(seen, target); findings.Has(finding.LocalData) != c.lost {
			t.Errorf("%+v: got %v", c, findings)
		}
	}
}

func TestLonghornRecovered(t *testing.T) {
	const waits, stuck = "longhorn-unhealthy", "longhorn-disk-changed longhorn-unhealthy"
	for _, c := range []struct {
		wanted         int
		states, beside string
		loss           Loss
		want           string
	}{
		{3, "hhh", "", Loss{}, ""},
		{3, "fhh", "", Loss{}, waits},
		{3, "rhh", "", Loss{}, waits},
		{3, "ohh", "", Loss{}, waits},
		{3, "-hh", "", Loss{}, waits},
		{3, "-hhr", "", Loss{}, waits},
		{2, "-hf", "", Loss{}, ""},
		{3, "hfh", "w2", Loss{}, ""},
		{3, "rfh", "w2", Loss{}, waits},
		{3, "hh", "", Loss{}, ""},
		{1, "f-", "", Loss{}, waits},
		{1, "c-", "", lossOfVar, ""},
		{3, "chh", "", lossOfVar, stuck},
		{3, "chhh", "", lossOfVar, ""},
		{3, "chh", "", Loss{Leaves: true, Returns: true}, stuck},
		{3, "fhh", "", lossOfNode, ""},
		{3, "fhh-", "", lossOfNode, waits},
	} {
		target := dataNode(c.loss)
		target.Beside = strings.Fields(c.beside)
		if got := LonghornRecovered(replicated(c.wanted, c.states), target); codes(got) != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestANodeWithoutALonghornDiskAwaitsNoRebuild(t *testing.T) {
	for _, c := range []struct {
		loss Loss
		want string
	}{
		{Loss{}, ""},
		{lossOfVar, "longhorn-unhealthy"},
		{lossOfNode, "longhorn-unhealthy"},
	} {
		seen := replicated(3, "-hh-")
		delete(seen.Longhorn.Nodes, "w1")
		if got := LonghornRecovered(seen, dataNode(c.loss)); codes(got) != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestOnlyAWipedLonghornDiskIsAddedAgain(t *testing.T) {
	const patch = "\n  kubectl --namespace lh patch nodes.longhorn.io w1 --type merge --patch "
	const steps = patch + `'{"spec":{"disks":{"default":{"allowScheduling":false}}}}'` +
		"\n  kubectl --namespace lh delete replicas.longhorn.io --selector longhornnode=w1,longhorndiskuuid=id-w1" +
		patch + `'{"spec":{"disks":{"default":null}}}'` +
		patch + `'{"spec":{"disks":{"default":{"path":"/var/lib/longhorn/"}}}}'`
	wantText(t, Longhorn(replicated(3, "hhh"), dataNode(lossOfVar)), "warning[longhorn-disk-changed]", steps)
	wantText(t, LonghornRecovered(replicated(3, "chh"), dataNode(lossOfVar)), "error[longhorn-disk-changed]", steps)

	for _, loss := range []Loss{lossOfDisk("sdb"), lossOfNode} {
		if got := Longhorn(replicated(3, "hhh"), dataNode(loss)); len(got) > 0 {
			t.Errorf("%+v: got %v", loss, got)
		}
	}
	unmounted := LonghornRecovered(replicated(3, "chh"), dataNode(Loss{}))
	if fix := unmounted[0].Fix; !strings.Contains(fix, "mountstatus") || strings.Contains(fix, "delete") {
		t.Errorf("after a reboot the fix is %q", fix)
	}
}
