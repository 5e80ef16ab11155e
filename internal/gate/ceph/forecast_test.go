package ceph

import (
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

func TestForecast(t *testing.T) {
	three := func(w *world) { w.replace(); delete(w.seen.Kubernetes.Nodes, "w1") }
	play(t, func(w *world) finding.List { return Forecast(w.seen, w.target) }, []scene{
		{"a repair deletes no Node", func(w *world) { w.wipe(); delete(w.seen.Kubernetes.Nodes, "w1") }, "", nil},
		{"a Node to spare", (*world).replace, "", nil},
		{"any Node counts", func(w *world) { w.replace(); w.seen.Kubernetes.Nodes["w1"] = facts.Node{Cordoned: true} }, "", nil},
		{
			"none to spare", three, "stall(warning)",
			[]string{"cannot start 3 mons on 2 node(s)", "until the node is back", "Do not lower mon.count", "!Flux"},
		},
		{"deleted already", func(w *world) { three(w); delete(w.seen.Kubernetes.Nodes, "n1") }, "stall(warning)", []string{"on 2 node(s)"}},
		{"several mons on a node", func(w *world) { three(w); w.MonNodes = 0 }, "", nil},
		{"Flux", func(w *world) {
			three(w)
			w.seen.Ceph.Kustomizations = []facts.Kustomization{
				{Name: "apps/web", DependsOn: []string{"apps/db"}},
				{Name: "apps/db", DependsOn: []string{"flux/ceph", "apps/web"}},
				{Name: "flux/ceph", Checks: []string{"storage/main"}, DependsOn: []string{"flux/operator"}},
				{Name: "flux/operator"},
				{Name: "flux/other", Checks: []string{"other/main"}},
				{Name: "apps/paused", Suspended: true, DependsOn: []string{"flux/ceph"}},
				{Name: "apps/behind", DependsOn: []string{"apps/paused"}},
			}
		}, "stall(warning)", []string{
			"flux/ceph, which checks the CephCluster\napps/db, which depends on flux/ceph\napps/web, which depends on apps/db\n",
			"!flux/operator", "!flux/other", "!paused", "!behind",
		}},
		{"Flux is unreadable", func(w *world) { three(w); w.seen.Ceph.FluxProblem = "403" }, "stall(warning)", []string{"cannot be read (403)"}},
		{
			"for good", func(w *world) { w.aim("n2"); w.remove() }, "purge(warning)",
			[]string{`"remove","path":"/spec/storage/nodes/1"`, "ceph osd purge 1 ", "ceph osd crush rm n2"},
		},
		{"for good, without an OSD", func(w *world) { w.aim("w1"); w.remove() }, "", nil},
	})
}
