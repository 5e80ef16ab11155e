package repair

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

func codeOf(findings finding.List) finding.Code {
	if len(findings) == 0 {
		return ""
	}
	return findings[0].Code
}

func TestARepairKeepsToItsNode(t *testing.T) {
	node := func(uid types.UID, box string, age time.Duration) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{UID: uid, CreationTimestamp: ago(age)},
			Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{SystemUUID: box}},
		}
	}
	seen := binding{NodeUID: "a", SystemUUID: "box"}
	for name, test := range map[string]struct {
		bound binding
		node  *corev1.Node
		want  finding.Code
	}{
		"first sight":                       {binding{}, node("a", "box", time.Hour), ""},
		"the same":                          {seen, node("a", "box", time.Hour), ""},
		"no such Node":                      {binding{}, nil, finding.InvalidValue},
		"replaced with nobody looking":      {binding{}, node("b", "new", time.Second), finding.WrongMachine},
		"registered anew":                   {seen, node("b", "box", time.Hour), finding.WrongMachine},
		"another machine under the Node":    {seen, node("a", "new", time.Hour), finding.WrongMachine},
		"deleted once the machine is known": {binding{Partition: "old"}, nil, ""},
	} {
		err := test.bound.toNode(&v1alpha1.NodeRepair{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: ago(time.Minute)}}, test.node)
		if got := codeOf(finding.From(err, finding.Failed)); got != test.want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARepairKeepsToItsPartition(t *testing.T) {
	machine := func(box, partition string) facts.Machine {
		return facts.Machine{
			Access: facts.Configured, Identity: facts.Identity{UUID: box},
			Volumes: map[string]facts.Provisioned{ephemeral: {Location: "/dev/sda6", PartitionUUID: partition}},
		}
	}
	open := func(partition string) journal.Entry {
		return journal.Entry{Operation: journal.Repair, UUID: "box", Touched: true, Wipe: map[string]string{ephemeral: partition}}
	}
	bound, away := binding{UUID: "box", Partition: "old"}, facts.Machine{Access: facts.Unreachable}
	for name, test := range map[string]struct {
		bound     binding
		m         facts.Machine
		entry     journal.Entry
		again     bool
		partition string
		wiped     bool
		refusal   finding.Code
	}{
		"first sight":                      {m: machine("box", "old"), partition: "old"},
		"no answer":                        {m: away},
		"wiped, and the journal is closed": {bound: bound, m: machine("box", "new"), partition: "old", wiped: true},
		"away proves nothing":              {bound: bound, m: away, partition: "old"},
		"the command line has wiped":       {m: machine("box", "new"), entry: open("old"), partition: "old", wiped: true},
		"the command line is wiping":       {m: away, entry: open("old"), partition: "old"},
		"again":                            {m: machine("box", "new"), entry: open("old"), again: true, partition: "new"},
		"an entry of another machine":      {m: machine("other", "new"), entry: open("old"), partition: "new"},
		"replaced": {
			bound: bound, m: machine("other", "new"), partition: "old", wiped: true, refusal: finding.WrongMachine,
		},
	} {
		b := test.bound
		err := b.toMachine(test.m, test.entry, test.again)
		if codeOf(finding.From(err, finding.Failed)) != test.refusal || b.Partition != test.partition || b.wiped(test.m) != test.wiped {
			t.Errorf("%s: bound to %q, wiped is %t, and the error %v", name, b.Partition, b.wiped(test.m), err)
		}
	}
	for partition, want := range map[string]bool{"old": true, "new": false} {
		if got := bound.permits(&plan.Node{Steps: []plan.Step{plan.StepWipe}, Entry: open(partition)}); got != want {
			t.Errorf("a wipe of the %s partition is permitted: %t", partition, got)
		}
	}
}

func TestTheControllerKeepsItsAPIServer(t *testing.T) {
	plane := func(name, address string, serves bool) facts.Machine {
		return facts.Machine{Name: name, Address: address, ControlPlane: true, ServesAPI: serves, Etcd: facts.Etcd{Running: true}}
	}
	cp1 := plane("cp1", "192.0.2.1", true)
	for name, test := range map[string]struct {
		machines []facts.Machine
		endpoint string
		refused  bool
	}{
		"a worker":              {[]facts.Machine{{Name: "cp1"}}, "", false},
		"one of two":            {[]facts.Machine{cp1, plane("cp2", "", true)}, "https://192.0.2.10:6443", false},
		"ports out of reach":    {[]facts.Machine{plane("cp1", "192.0.2.1", false), plane("cp2", "", false)}, "https://192.0.2.10:6443", false},
		"the only one":          {[]facts.Machine{cp1}, "", true},
		"the only one to serve": {[]facts.Machine{cp1, plane("cp2", "", false)}, "", true},
		"the endpoint":          {[]facts.Machine{cp1, plane("cp2", "", true)}, "https://192.0.2.1:6443", true},
	} {
		findings := keepsAPI(&facts.Cluster{Machines: test.machines}, "cp1", test.endpoint)
		if findings.HasErrors() != test.refused || test.refused && findings[0].Fix != "talward repair cp1" {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}

func TestAMachineThatHasJustBootedIsLeftAlone(t *testing.T) {
	// A kubelet that keeps crashing is always young.
	m := facts.Machine{Programs: map[string]facts.Program{
		"apid": {Since: ago(time.Hour).Time}, "kubelet": {Since: noon}, "kube-scheduler": {},
	}}
	for least, want := range map[time.Duration]finding.Code{time.Hour: "", 2 * time.Hour: finding.RecentlyBooted} {
		if got := codeOf(upFor(m, least, noon)); got != want {
			t.Errorf("with minUptime %s: %q", least, got)
		}
	}
}

func TestTermsAreCheckedAsOnTheCommandLine(t *testing.T) {
	gate := func(expression string) v1alpha1.RepairTerms {
		return v1alpha1.RepairTerms{Gates: v1alpha1.RepairGates{Conditions: []v1alpha1.RepairGateCondition{
			{APIVersion: "v1", Kind: "Pod", Expression: expression},
		}}}
	}
	for name, test := range map[string]struct {
		given v1alpha1.RepairTerms
		want  finding.Code
	}{
		"none":              {v1alpha1.RepairTerms{}, ""},
		"data loss":         {v1alpha1.RepairTerms{Accept: []string{"local-data"}}, ""},
		"never acceptable":  {v1alpha1.RepairTerms{Accept: []string{"last-etcd-copy"}}, finding.InvalidValue},
		"risks the API":     {v1alpha1.RepairTerms{Accept: []string{"etcd-quorum"}}, finding.ControllerStranded},
		"a gate":            {gate(`object.metadata.name < "b" && true`), ""},
		"a gate that is no": {gate("object.("), finding.InvalidValue},
	} {
		if _, findings := parseTerms(test.given); codeOf(findings) != test.want {
			t.Errorf("%s: %v", name, findings)
		}
	}
}
