package nodeprofile_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
)

const (
	sixGi    = "hugePages: [{size: 2Mi, total: 6Gi}]"
	reserved = `reservedCPUs: "0,1"`
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func resource(t *testing.T, name, lines string) v1alpha1.NodeProfile {
	t.Helper()
	p := v1alpha1.NodeProfile{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := kubeyaml.UnmarshalStrict([]byte("---\n{"+lines+"}"), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return p
}

func read(t *testing.T, name, lines string) *nodeprofile.Profile {
	t.Helper()
	return nodeprofile.Read(new(resource(t, name, lines)))
}

type change func(*nodeprofile.Node)

// newNode has 16 CPUs and 64 GiB on two NUMA nodes, and no tuning.
func newNode(number int, changes ...change) nodeprofile.Node {
	n := nodeprofile.Node{
		Name: fmt.Sprint("w", number), Address: fmt.Sprint("192.0.2.", number),
		OSImage: "Talos (v1.12.6)", BootID: "boot", Capacity: map[uint64]uint64{},
		Report: &v1alpha1.NodeReportStatus{
			BootID: "boot", Time: metav1.NewTime(now), ValidSeconds: 180,
			Cores: []string{"0-1", "2-3"}, Kubelet: &v1alpha1.KubeletSettings{},
		},
	}
	for id, cpus := range []string{"0-7", "8-15"} {
		n.Report.NUMANodes = append(n.Report.NUMANodes, v1alpha1.NUMANode{
			ID: int32(id), CPUs: cpus, MemoryBytes: 32 << 30, HugePages: map[string]int64{"2Mi": 0, "1Gi": 0},
		})
	}
	for _, apply := range changes {
		apply(&n)
	}
	return n
}

func pools(first, second int64) change {
	return func(n *nodeprofile.Node) {
		n.Report.NUMANodes[0].HugePages["2Mi"], n.Report.NUMANodes[1].HugePages["2Mi"] = first, second
		n.Capacity[2<<20] = uint64(first+second) * 2 << 20
	}
}

func pinned(cpus string) change {
	return func(n *nodeprofile.Node) {
		n.Report.Kubelet = &v1alpha1.KubeletSettings{
			CPUManagerPolicy: "static", ReservedSystemCPUs: cpus, TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "pod",
		}
	}
}

func image(name string) change { return func(n *nodeprofile.Node) { n.OSImage = name } }

func aged(by time.Duration) change {
	return func(n *nodeprofile.Node) { n.Report.Time = metav1.NewTime(now.Add(-by)) }
}

func forbidden(n *nodeprofile.Node) {
	n.Report.Kubelet, n.Report.KubeletProblem, n.Report.KubeletForbids = nil, "HTTP 403", true
}

func TestANodeIsJudged(t *testing.T) {
	const managed = "mode: Managed, "
	uncounted := func(n *nodeprofile.Node) { n.Capacity = nil }
	for name, c := range map[string]struct {
		profile, other string
		node           []change
		// want is the state, its flags and the codes. says comes in that order, and lacks not at all.
		want        string
		says, lacks []string
	}{
		"met":           {profile: sixGi + ", " + reserved, node: []change{pools(1536, 1536), pinned("0-1")}, want: "met"},
		"a larger pool": {profile: managed + sixGi, node: []change{pools(4096, 1536)}, want: "met"},
		"one short, one larger": {
			profile: sixGi, node: []change{pools(4096, 1024)},
			want: "unmet profile-unmet",
			says: []string{"NUMA node 1 has 1024 of the 1536", "talosctl --nodes 192.0.2.1 patch",
				`node1.hugepages.hugepages-2048kB.nr_hugepages: "1536"`},
			lacks: []string{"node0", "drain w1"},
		},
		"rounded up": {
			profile: "hugePages: [{size: 1Gi, total: 3Gi}]", want: "unmet profile-unmet", says: []string{"0 of the 2 1Gi pages"},
		},
		"named NUMA nodes": {profile: "hugePages: [{size: 2Mi, count: 8, numaNodes: [1]}]", node: []change{pools(0, 8)}, want: "met"},
		"a NUMA node of no memory": {
			profile: sixGi, node: []change{pools(3072, 0), func(n *nodeprofile.Node) { n.Report.NUMANodes[1].MemoryBytes = 0 }}, want: "met",
		},
		"no such NUMA node": {
			profile: managed + "hugePages: [{size: 2Mi, count: 8, numaNodes: [2]}]", want: "unmet huge-pages", lacks: []string{"talosctl"},
		},
		"too much with a pool": {
			profile: managed + "hugePages: [{size: 1Gi, count: 20}]", node: []change{pools(8192, 0)},
			want: "unmet huge-pages", says: []string{"36 GiB of the 32 GiB"},
		},
		"pinned memory": {
			profile: managed + sixGi, node: []change{func(n *nodeprofile.Node) { n.Report.Kubelet.MemoryManagerPolicy = "Static" }},
			want: "unmet huge-pages",
		},
		"pinned memory, not advertised": {
			profile: managed + sixGi,
			node:    []change{pools(1536, 1536), uncounted, func(n *nodeprofile.Node) { n.Report.Kubelet.MemoryManagerPolicy = "Static" }},
			want:    "unmet huge-pages",
		},
		"not advertised": {
			profile: sixGi, node: []change{pools(1536, 1536), uncounted},
			want: "unmet hugepages-unadvertised", says: []string{"6.0 GiB", "service kubelet restart"}, lacks: []string{"patch"},
		},
		"managed":         {profile: "mode: MANAGED, " + sixGi, want: "unmet due profile-unmet"},
		"an unknown mode": {profile: "mode: Manage, " + sixGi, want: "unmet invalid-value profile-unmet"},

		"reserved": {
			profile: reserved,
			want:    "unmet profile-unmet",
			says:    []string{"kubectl drain w1", "cpuManagerPolicy: static", "reservedSystemCPUs: 0-1", "kubectl wait", "kubectl uncordon w1"},
			lacks:   []string{"cpuManagerPolicy: none"},
		},
		"another's cordon": {
			profile: reserved, node: []change{func(n *nodeprofile.Node) { n.Cordoned = true }},
			want: "unmet profile-unmet", lacks: []string{"uncordon"},
		},
		"only the scope": {
			profile: "topologyScope: container", node: []change{pinned("0-1")},
			want: "unmet profile-unmet", says: []string{"topologyManagerScope: container"}, lacks: []string{"drain", "cpuManagerPolicy:"},
		},
		"the old checkpoint": {
			profile: reserved, node: []change{pinned("0-3")},
			want: "unmet profile-unmet",
			says: []string{"drain w1", "cpuManagerPolicy: none", "}=none", "cpuManagerPolicy: static", "}=static", "uncordon"},
		},
		"the old checkpoint, with options": {
			profile: reserved, node: []change{pinned("0-3"), func(n *nodeprofile.Node) {
				n.Report.Kubelet.CPUManagerPolicyOptions = map[string]string{"full-pcpus-only": "true"}
			}}, want: "unmet profile-unmet", says: []string{"$patch: delete", "}=none", `full-pcpus-only: "true"`},
		},
		"split cores":  {profile: `reservedCPUs: "0"`, node: []change{pinned("0")}, want: "met cpu-list"},
		"no such CPUs": {profile: managed + `reservedCPUs: "14-17"`, want: "unmet cpu-list", lacks: []string{"talosctl"}},
		"not isolated": {
			profile: managed + `isolatedCPUs: "4-15"`, node: []change{func(n *nodeprofile.Node) { n.Report.IsolatedCPUs = "4-7" }},
			want: "unmet cpus-not-isolated", says: []string{"8-15", "upgrade", "isolcpus=4-15"},
		},
		"isolated": {
			profile: `isolatedCPUs: "4-15"`, node: []change{func(n *nodeprofile.Node) { n.Report.IsolatedCPUs = "2-15" }}, want: "met",
		},

		"Talos 1.14": {
			profile: sixGi + ", " + reserved, node: []change{image("Talos (v1.14.0)")},
			want: "unmet profile-unmet", says: []string{"spec.layout", "kind: SysfsConfig", "kind: KubeletConfig"}, lacks: []string{"machine:"},
		},
		"upgraded to 1.14": {
			profile: "layout: v1alpha1, " + reserved, node: []change{image("Talos (v1.14.0)")},
			want: "unmet profile-unmet", says: []string{"extraConfig"}, lacks: []string{"spec.layout"},
		},
		"a Node's own layout": {
			profile: "layout: v1alpha1, " + reserved, node: []change{func(n *nodeprofile.Node) { n.Layout = "documents" }},
			want: "unmet profile-unmet", says: []string{"kind: KubeletConfig"},
		},
		"another system": {
			profile: managed + sixGi + ", " + reserved, node: []change{image("Ubuntu 24.04")},
			want: "unmet profile-unmet", says: []string{"only verified", "write 1536 to /sys", "cpu_manager_state"}, lacks: []string{"talosctl"},
		},
		"another system, met": {profile: sixGi, node: []change{image("Ubuntu 24.04"), pools(1536, 1536)}, want: "met"},
		"said to be Talos": {
			profile: managed + "os: Talos, " + sixGi, node: []change{image("Acme OS")}, want: "unmet due profile-unmet", says: []string{"talosctl"},
		},
		"said not to be Talos": {profile: managed + "os: Other, " + sixGi, want: "unmet profile-unmet", lacks: []string{"talosctl"}},

		"no report": {
			profile: managed + sixGi, node: []change{func(n *nodeprofile.Node) { n.Report = nil }}, want: "unknown profile-unknown",
		},
		"an earlier boot": {
			profile: sixGi, node: []change{pools(1536, 1536), func(n *nodeprofile.Node) { n.BootID = "next" }}, want: "unknown profile-unknown",
		},
		"a dead agent": {profile: sixGi, node: []change{pools(1536, 1536), aged(time.Hour)}, want: "unknown lapsed profile-unknown"},
		"a dead agent, and short": {
			profile: managed + sixGi, node: []change{aged(time.Hour)}, want: "unknown profile-unknown", lacks: []string{"talosctl"},
		},
		"a report from tomorrow": {
			profile: sixGi, node: []change{pools(1536, 1536), aged(-24 * time.Hour)}, want: "unknown lapsed profile-unknown",
		},
		"no sysfs": {
			profile: managed + sixGi, node: []change{func(n *nodeprofile.Node) { n.Report.HostProblem = "denied" }},
			want: "unknown topology-unread",
		},
		"no configz": {
			profile: managed + reserved, node: []change{forbidden}, want: "unknown lapsed profile-unknown", says: []string{"nodes/configz"},
		},
		"no configz, and short": {
			profile: managed + sixGi + ", " + reserved, node: []change{forbidden},
			want: "unmet profile-unknown profile-unmet", lacks: []string{"extraConfig"},
		},
		"no configz, only pages": {
			profile: managed + sixGi, node: []change{forbidden},
			want: "unmet profile-unknown profile-unmet", says: []string{"nothing is restarted", "talosctl"},
		},
		"no configz, uncounted": {
			profile: managed + sixGi, node: []change{pools(1536, 1536), uncounted, forbidden}, want: "unmet profile-unknown hugepages-unadvertised",
		},
		"no need of configz": {profile: sixGi, node: []change{pools(1536, 1536), forbidden}, want: "met"},

		"a conflict": {
			profile: managed + reserved, other: `reservedCPUs: "0-3"`,
			want: "unmet profile-conflict profile-unmet", says: []string{"CPUs 0-1", "profile other", "CPUs 0-3"}, lacks: []string{"talosctl"},
		},
		"reserved and isolated": {profile: managed + reserved, other: `isolatedCPUs: "1-3"`, want: "unmet profile-conflict profile-unmet"},
		"profiles that agree":   {profile: managed + reserved, other: `reservedCPUs: "0-1", ` + sixGi, want: "unmet due profile-unmet"},
		"two sizes of a pool": {
			profile: managed + sixGi, other: "hugePages: [{size: 2Mi, count: 8}]", want: "unmet due profile-unmet profile-conflict",
		},
		"one for other nodes": {
			profile: managed + reserved, other: `reservedCPUs: "0-3", nodeSelector: {matchLabels: {a: b}}`, want: "unmet due profile-unmet",
		},
	} {
		p := read(t, "this", c.profile)
		v := p.Judge(newNode(1, c.node...), []*nodeprofile.Profile{p, read(t, "other", c.other)}, now)
		got, text := []string{string(v.State)}, ""
		for flag, set := range map[string]bool{"due": v.Due, "lapsed": v.Lapsed} {
			if set {
				got = append(got, flag)
			}
		}
		for _, f := range slices.Concat(p.Findings, nodeprofile.Findings([]nodeprofile.Verdict{v}, 1)) {
			got, text = append(got, string(f.Code)), text+f.Message+"\n"+f.Fix+"\n"
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s:\n%s", name, got, c.want, text)
		}
		rest, found := text, false
		for _, part := range c.says {
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Errorf("%s: %q is missing or out of order:\n%s", name, part, text)
			}
		}
		for _, part := range c.lacks {
			if strings.Contains(text, part) {
				t.Errorf("%s: %q has no place in:\n%s", name, part, text)
			}
		}
	}
}

func TestABadProfileSelectsNothing(t *testing.T) {
	for lines, want := range map[string]string{
		`reservedCPUs: "0-"`:                                             "must be a list of CPUs",
		`isolatedCPUs: "0-99999999999"`:                                  "must be a list of CPUs",
		`reservedCPUs: "0-1", isolatedCPUs: "1-3"`:                       "both reserved",
		"hugePages: [{size: 3Mi, count: 1}]":                             "2Mi or 1Gi",
		"hugePages: [{size: 2Mi}]":                                       "either total or count",
		"hugePages: [{size: 2Mi, total: lots}]":                          "such as 6Gi",
		"hugePages: [{size: 2Mi, count: 1, numaNodes: [-1]}]":            "not the number of a NUMA node",
		"hugePages: [{size: 2Mi, count: 1}, {size: 2Mi, count: 2}]":      "sized twice",
		"nodeSelector: {matchExpressions: [{key: a, operator: Is}]}":     "nodeSelector",
		`nodeSelector: {matchLabels: {profile.talward.dev/bad: "true"}}`: "the controller itself sets",
	} {
		if p := read(t, "bad", lines); p.Selects(nil) || !strings.Contains(p.Findings.Errors().Error(), want) {
			t.Errorf("%s: got %v, want %q", lines, p.Findings, want)
		}
	}
}

func TestNodesThatAreAlikeShareAFinding(t *testing.T) {
	findings := func(lines string) finding.List {
		p := read(t, "this", lines)
		var verdicts []nodeprofile.Verdict
		for i := range 200 {
			verdicts = append(verdicts, p.Judge(newNode(i+1, pools(int64(i%2), 0)), nil, now))
		}
		return nodeprofile.Findings(verdicts, 2)
	}
	for lines, want := range map[string]string{
		sixGi: "--nodes 192.0.2.1,192.0.2.3 patch", sixGi + ", " + reserved: "--nodes 192.0.2.1 patch",
	} {
		got := findings(lines)
		if first := append(got, finding.Finding{})[0]; len(got) != 2 || len(first.Nodes) != 100 || !strings.Contains(first.Fix, want) {
			t.Errorf("%s: %d findings, the first for %d nodes with the fix %s", lines, len(got), len(first.Nodes), cmp.Or(first.Fix, "missing"))
		}
	}
}
