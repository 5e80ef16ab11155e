package doctor

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/manifest"
)

const serverName = "burst-abcde"

// ordered adds a pool with one server, which is the healthy w2 under another name and no longer in the file.
func ordered(changes ...func(*facts.NodeClaim)) func(*ward) {
	return func(w *ward) {
		last := len(w.Nodes) - 1
		w.Facts.Machines[last].Name, w.Facts.Machines[last].NodeName = serverName, serverName
		w.Vitals.Machines[serverName] = w.Vitals.Machines["w2"]
		delete(w.Facts.Kubernetes.Nodes, "w2")
		w.Nodes = w.Nodes[:last]

		object := facts.KarpenterObject{
			Name: "burst", Class: "burst", Created: now.Add(-10 * time.Minute), Conditions: holding("Ready"),
			Labels: map[string]string{manifest.PoolLabel: "burst", facts.NodePoolLabel: "burst"},
		}
		claim := facts.NodeClaim{KarpenterObject: object, ProviderID: "hcloud://1"}
		claim.Name, claim.Conditions = serverName, holding("Launched")
		for _, change := range changes {
			change(&claim)
		}
		w.Karpenter = &Karpenter{
			KarpenterState: facts.KarpenterState{
				Classes: []facts.KarpenterObject{object}, NodePools: []facts.KarpenterObject{object}, Claims: []facts.NodeClaim{claim},
			},
			Pools: []*spec.HetznerPool{{Name: "burst"}}, Joins: map[string]Join{serverName: w.Join},
		}
	}
}

func holding(kinds ...string) (conditions []metav1.Condition) {
	for _, kind := range kinds {
		conditions = append(conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue})
	}
	return conditions
}

func lacking(kind, message string) []metav1.Condition {
	return []metav1.Condition{{Type: kind, Status: metav1.ConditionFalse, Message: message}}
}

func TestKarpenter(t *testing.T) {
	node := func(n facts.Node) func(*ward) {
		return func(w *ward) { w.Facts.Kubernetes.Nodes[serverName] = n }
	}
	machine := func(change func(*facts.Machine, *facts.MachineVitals)) func(*ward) {
		return func(w *ward) {
			vitals := w.Vitals.Machines[serverName]
			change(&w.Facts.Machines[len(w.Facts.Machines)-1], &vitals)
			w.Vitals.Machines[serverName] = vitals
		}
	}
	access := func(access facts.Access, listens bool) func(*ward) {
		return machine(func(m *facts.Machine, v *facts.MachineVitals) {
			*m = facts.Machine{Name: serverName, Address: m.Address, Access: access, Problem: "connection refused"}
			v.KubeletListens = listens
		})
	}
	class := func(conditions []metav1.Condition) func(*ward) {
		return all(ordered(func(c *facts.NodeClaim) { c.Deleting = true }), func(w *ward) { w.Karpenter.Classes[0].Conditions = conditions })
	}
	young := func(c *facts.NodeClaim) { c.Created = now.Add(-time.Minute) }
	const on = " " + serverName
	run(t, []diagnosis{
		{
			name: "joined",
			breaks: all(ordered(func(c *facts.NodeClaim) { c.Conditions = holding("Initialized") }),
				node(facts.Node{Ready: true, ProviderID: "hcloud://1"})),
		},
		{
			name:   "not installed",
			breaks: all(ordered(), func(w *ward) { w.Karpenter.KarpenterState = facts.KarpenterState{Missing: "NodePool"} }),
			want:   "warning crd-missing",
		},
		{
			name: "Secret not allowed", breaks: class(lacking("UserDataReady", "forbidden")),
			want: "error node-class-not-ready", says: []string{"forbidden", "name: talward-pool-burst"},
		},
		{
			name: "no image", breaks: class(lacking("ImagesReady", "no image for arm")),
			want: "error node-class-not-ready", says: []string{"for arm", "talward image --pool burst"},
		},
		{name: "no provider", breaks: class(nil), want: "error node-class-not-ready", says: []string{"no provider has judged it"}},
		{
			name: "no class", breaks: all(class(nil), func(w *ward) { w.Karpenter.Classes = nil }),
			want: "error node-class-not-ready", says: []string{"there is no HCloudNodeClass"},
		},
		{
			name: "quota", breaks: ordered(func(c *facts.NodeClaim) {
				c.ProviderID, c.Conditions = "", lacking("Launched", "the quota of cores is used up")
			}),
			want: "error server-not-launched" + on, says: []string{"quota of cores"},
		},
		{name: "no cloud controller", breaks: all(ordered(), node(facts.Node{Ready: true})), want: "error no-provider-id" + on},
		{
			name: "startup taint", breaks: all(ordered(func(c *facts.NodeClaim) {
				c.Conditions = append(holding("Registered"), lacking("Initialized", "StartupTaint a still exists")...)
			}),
				node(facts.Node{Ready: true, ProviderID: "hcloud://1"})),
			want: "error server-not-joining" + on, says: []string{"StartupTaint a"},
		},
		{
			name: "still booting", breaks: all(ordered(young), access(facts.Unreachable, false)),
			want: "warning server-not-joining" + on, says: []string{"may pass"},
		},
		{
			name: "the provider's Event",
			breaks: all(ordered(young, func(c *facts.NodeClaim) { c.NotJoining = "no route for abcdef.0123456789abcdef" }),
				access(facts.Unreachable, false)),
			want: "error server-not-joining" + on, says: []string{"The provider says: no route", "connection refused"},
			omits: []string{"0123456789abcdef"},
		},
		{name: "no trustd", breaks: all(ordered(), access(facts.Unreachable, true)), want: "error trustd-unreachable" + on},
		{
			name: "metal image", breaks: all(ordered(), access(facts.Maintenance, false)),
			want: "error server-not-joining" + on, says: []string{"maintenance mode"},
		},
		{name: "other secrets", breaks: all(ordered(), access(facts.Foreign, false)), want: "error node-foreign" + on},
		{
			name: "fixed hostname", breaks: all(ordered(), machine(func(m *facts.Machine, _ *facts.MachineVitals) { m.NodeName = "one" })),
			want: "error user-data-hostname" + on,
		},
		{
			name: "wrong CA", breaks: all(ordered(), func(w *ward) { w.Karpenter.Joins[serverName] = Join{CA: "other"} }),
			want: "error wrong-ca" + on, says: []string{"kubectl delete nodeclaim" + on}, omits: []string{"talward apply" + on},
		},
		{
			name: "the kubelet's log", breaks: all(ordered(), machine(func(_ *facts.Machine, v *facts.MachineVitals) {
				v.Logs["kubelet"] = []string{`Post "https://192.0.2.10:6443/api": dial tcp: no route to host`}
			})),
			want: "error endpoint-unreachable" + on, says: []string{"no route to host"},
		},
	})
}
