package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

const label = v1alpha1.ProfileLabelPrefix + "a"

// wanting asks for 512 pages.
func wanting(mode string) []v1alpha1.NodeProfile {
	return []v1alpha1.NodeProfile{{
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a", Generation: 1}, Status: v1alpha1.NodeProfileStatus{ObservedGeneration: 1},
		Spec: v1alpha1.NodeProfileSpec{Mode: mode, HugePages: []v1alpha1.HugePages{{Size: "2Mi", Count: new(int32(512))}}},
	}}
}

// having returns w1, w2 and so on, with these numbers of pages.
func having(pages ...int64) (nodes []nodeprofile.Node) {
	for i, count := range pages {
		nodes = append(nodes, nodeprofile.Node{
			Name: fmt.Sprint("w", i+1), Address: fmt.Sprint("192.0.2.", i%256), OSImage: "Talos (v1.12.6)", Labels: map[string]string{},
			Capacity: map[uint64]uint64{2 << 20: uint64(count) * 2 << 20},
			Report: &v1alpha1.NodeReportStatus{Time: metav1.NewTime(now), ValidSeconds: 3600, Kubelet: &v1alpha1.KubeletSettings{},
				NUMANodes: []v1alpha1.NUMANode{
					{CPUs: "0-7", MemoryBytes: 32 << 30, HugePages: map[string]int64{"2Mi": count}},
				}},
		})
	}
	return nodes
}

func TestAStatusStaysSmallAndStill(t *testing.T) {
	pages := make([]int64, 1000)
	for i := range pages {
		pages[i] = int64(i % 100 * (i % 2))
	}
	resources, nodes := wanting(""), having(pages...)
	first := judge(resources, nodes, now)[0].status()
	text, _ := json.Marshal(first)
	if f := first.Findings[0]; len(text) > 32<<10 || first.Nodes != 1000 || len(f.Nodes)+int(f.MoreNodes) != 500 {
		t.Errorf("the status has %d bytes: %s", len(text), text)
	}
	// As the API server would store it.
	if err := json.Unmarshal(text, &resources[0].Status); err != nil {
		t.Fatal(err)
	}
	if second := judge(resources, nodes, now.Add(time.Minute))[0].status(); !reflect.DeepEqual(resources[0].Status, second) {
		t.Errorf("the status changes by itself:\n%+v\n%+v", resources[0].Status, second)
	}
}

func TestMarks(t *testing.T) {
	for name, c := range map[string]struct {
		pages  int64
		marked bool
		after  time.Duration
		edit   func(*v1alpha1.NodeProfile, *nodeprofile.Node)
		want   string
	}{
		"met":                    {pages: 512, want: "set"},
		"marked already":         {pages: 512, marked: true},
		"short":                  {pages: 8, marked: true, want: "removed"},
		"a dead agent":           {pages: 512, after: 2 * time.Hour},
		"a dead agent, marked":   {pages: 512, after: 2 * time.Hour, marked: true},
		"a dead agent and short": {pages: 8, after: 2 * time.Hour, marked: true, want: "removed"},
		"rebooted": {pages: 512, marked: true, edit: func(_ *v1alpha1.NodeProfile, n *nodeprofile.Node) {
			n.BootID = "next"
		}, want: "removed"},
		"a silent kubelet": {pages: 512, marked: true, edit: func(p *v1alpha1.NodeProfile, n *nodeprofile.Node) {
			p.Spec.ReservedCPUs, n.Report.Kubelet = "0", nil
		}},
		"other CPUs, unseen": {pages: 512, marked: true, edit: func(p *v1alpha1.NodeProfile, n *nodeprofile.Node) {
			p.Spec.ReservedCPUs, p.Generation, n.Report.Kubelet = "0", 2, nil
		}, want: "removed"},
		"a typo": {pages: 512, marked: true, edit: func(p *v1alpha1.NodeProfile, _ *nodeprofile.Node) { p.Spec.ReservedCPUs = "0-" }},
		"deleted": {pages: 512, marked: true, edit: func(p *v1alpha1.NodeProfile, _ *nodeprofile.Node) {
			p.DeletionTimestamp = &metav1.Time{}
		}, want: "removed"},
		"no longer selected": {pages: 512, marked: true, want: "removed", edit: func(p *v1alpha1.NodeProfile, _ *nodeprofile.Node) {
			p.Spec.NodeSelector.MatchLabels = map[string]string{"a": "b"}
		}},
	} {
		resources, nodes := wanting(""), having(c.pages)
		if nodes[0].Labels["other"] = "x"; c.marked {
			nodes[0].Labels[label] = markValue
		}
		if c.edit != nil {
			c.edit(&resources[0], &nodes[0])
		}
		want := map[string]map[string]*string{"set": {label: new(markValue)}, "removed": {label: nil}}[c.want]
		if got := markEdits(judge(resources, nodes, now.Add(c.after)), nodes)["w1"]; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got edits of %v, want %q", name, slices.Collect(maps.Keys(got)), c.want)
		}
	}
}

func TestWhichNodeIsChangedNext(t *testing.T) {
	failed := func(code finding.Code, unfinished bool) outcome {
		return outcome{findings: finding.List{code.Errorf("no")}, unfinished: unfinished}
	}
	for name, c := range map[string]struct {
		first outcome
		after time.Duration
		edit  func(*v1alpha1.NodeProfile, []nodeprofile.Node)
		want  string
	}{
		"done, and not reported yet": {want: "w2"},
		"refused before any change":  {first: failed(finding.NodeUnreachable, false), want: "w2"},
		"broken by the change":       {first: failed(finding.NodeUnhealthy, true)},
		"broken, a while ago":        {first: failed(finding.NodeUnhealthy, true), after: firstRetry, want: "w1"},
		"broken, and edited since": {first: failed(finding.NodeUnhealthy, true), edit: func(p *v1alpha1.NodeProfile, _ []nodeprofile.Node) {
			p.Generation++
		}, want: "w1"},
		"broken, and its agent too": {first: failed(finding.NodeUnhealthy, true), edit: func(_ *v1alpha1.NodeProfile, n []nodeprofile.Node) {
			n[0].Report = nil
		}},
		"broken, and deselected": {first: failed(finding.NodeUnhealthy, true), want: "w2",
			edit: func(p *v1alpha1.NodeProfile, n []nodeprofile.Node) {
				n[1].Labels["a"], p.Spec.NodeSelector.MatchLabels = "b", n[1].Labels
			}},
		"fragmented": {first: failed(finding.HugePagesShort, true), want: "w2"},
		"fragmented, and drained": {first: failed(finding.HugePagesShort, true), edit: func(_ *v1alpha1.NodeProfile, n []nodeprofile.Node) {
			n[0].Cordoned = true
		}},
		"left by another process": {after: firstRetry, edit: func(p *v1alpha1.NodeProfile, _ []nodeprofile.Node) {
			p.Status.Unfinished = []string{"w3"}
		}, want: "w3"},
		"Preprovisioned meanwhile": {
			first: failed(finding.NodeUnhealthy, true), after: firstRetry,
			edit: func(p *v1alpha1.NodeProfile, _ []nodeprofile.Node) { p.Spec.Mode = "" },
		},
		"somebody else has the lock": {first: failed(finding.Locked, false)},
		"somebody else had the lock": {first: failed(finding.Locked, false), after: rest, want: "w1"},
		"refused, a while ago":       {first: failed(finding.NodeUnreachable, false), after: lastRetry, want: "w2"},
	} {
		resources, nodes, changes := wanting("Managed"), having(0, 0, 512), newChanger(nil, nil)
		start := func(at time.Time, noAccess ...finding.Finding) (j job) {
			if changes.steer(judge(resources, nodes, at), noAccess, at); len(changes.jobs) > 0 {
				j = <-changes.jobs
			}
			return j
		}
		if start(now, finding.TalosAccess.Errorf("none")).node.Name != "" {
			t.Fatal("a job starts without credentials")
		}
		first := start(now)
		if first.node.Name != "w1" || start(now).node.Name != "" {
			t.Fatal("the first job is not w1's alone")
		}
		if changes.record(first, c.first, now); c.edit != nil {
			resources = []v1alpha1.NodeProfile{*resources[0].DeepCopy()}
			c.edit(&resources[0], nodes)
		}
		if got := start(now.Add(c.after)).node.Name; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// anHourOf has each job end at once as given, and returns how often each node was tried.
func anHourOf(result outcome, pages ...int64) (tries map[string]int, last *judged) {
	nodes, changes := having(pages...), newChanger(nil, nil)
	tries = map[string]int{}
	for at := now; at.Before(now.Add(time.Hour)); {
		profiles := judge(wanting("Managed"), nodes, at)
		if next := changes.steer(profiles, nil, at); len(changes.jobs) == 0 {
			at, last = at.Add(next), profiles[0]
			continue
		}
		j := <-changes.jobs
		tries[j.node.Name]++
		changes.record(j, result, at)
	}
	return tries, last
}

func TestARefusalOfEveryNodeIsNoHotLoop(t *testing.T) {
	tries, _ := anHourOf(outcome{findings: finding.List{finding.NodeUnreachable.Errorf("no")}}, make([]int64, 40)...)
	counts := slices.Collect(maps.Values(tries))
	if len(tries) != 40 || slices.Max(counts)-slices.Min(counts) > 1 || slices.Max(counts) > 10 {
		t.Errorf("the tries are %v", tries)
	}
}

func TestABlockedDrainIsNotRepeatedSoon(t *testing.T) {
	if tries, _ := anHourOf(outcome{findings: finding.List{finding.DrainBlocked.Errorf("no")}}, 0); tries["w1"] != 1 {
		t.Errorf("the node was drained %d times", tries["w1"])
	}
}

func TestAChangeThatIsAlwaysUndoneIsNotFoughtOver(t *testing.T) {
	tries, last := anHourOf(outcome{changed: true}, 0)
	if status := last.status(); tries["w1"] != mostChanges || status.Findings[0].Code != string(finding.ProfileReverted) {
		t.Errorf("%d changes, and then %+v", tries["w1"], status)
	}
}

func TestADeletedProfileNamesWhatItLeavesHalfChanged(t *testing.T) {
	resources, changes := wanting("Managed"), newChanger(nil, nil)
	resources[0].Status.Unfinished = []string{"w1", "w2"}
	changes.steer(judge(resources, having(0, 0), now), nil, now)
	if left := changes.abandonedBy(&resources[0]); !slices.Equal(left, []string{"w2"}) {
		t.Errorf("while w1 is being changed, it leaves %v", left)
	}
	const want = `kubectl uncordon w2 && ` +
		`kubectl --namespace kube-system patch configmap talward-journal --type merge --patch '{"data":{"w2":null}}'`
	if fix := leftUnfinished("w2").Fix; !strings.HasSuffix(fix, want) {
		t.Errorf("the fix is %s", fix)
	}
}
