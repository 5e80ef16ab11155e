package doctor

import (
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

func underWay(w *ward) {
	w.Running = &journal.Run{Holder: "laptop pid 7 (abc-def)", User: "ada", Command: "talward reboot w1", Began: now.Add(-time.Minute)}
}

func rebooting(p *patient) {
	p.Entry = journal.Entry{Operation: journal.Reboot, Started: now, Updated: now}
}

func TestALiveRun(t *testing.T) {
	run(t, []diagnosis{
		{
			name: "between nodes", breaks: underWay,
			want: "warning locked", says: []string{"ada on laptop pid 7 has been running `talward reboot w1` for 1m0s"},
		},
		{
			name: "its node is down", breaks: all(underWay, on("w1", off, rebooting)), want: "warning locked, note operation-open w1",
			says:  []string{"its reboot is under way, in the run of ada on laptop pid 7, and the Talos API does not answer"},
			omits: []string{"replace"},
		},
		{
			name: "its cordon", breaks: all(underWay, on("w1", func(p *patient) { p.kube.Cordoned, p.kube.OurCordon = true, true })),
			want: "warning locked",
		},
		{
			name: "a machine waits its turn", breaks: all(underWay, on("w2", blank)),
			want: "error node-not-installed w2, warning locked", says: []string{"fix: wait for the run"},
		},
		{
			name: "another node is", breaks: all(underWay, on("w1", rebooting), on("w2", off)),
			want: "error node-unreachable w2, warning locked, note operation-open w1",
		},
		{
			name:   "an earlier run's node",
			breaks: all(underWay, on("w2", off, rebooting, func(p *patient) { p.Entry.Updated = now.Add(-time.Hour) })),
			want:   "error operation-open w2, warning locked",
		},
	})
}

func TestStorage(t *testing.T) {
	ceph := func(health string, codes ...string) func(*ward) {
		return func(w *ward) {
			c := facts.CephCluster{Namespace: "rook", Name: "main", Status: facts.CephStatus{Health: health, Checked: now.Add(-time.Second)}}
			for _, code := range codes {
				c.Status.Checks = append(c.Status.Checks, facts.CephCheck{Code: code, Severity: health, Message: "1 of them"})
			}
			for i, node := range []string{"w1", "w2", "cp1"} {
				c.Mons = append(c.Mons, facts.CephDaemon{ID: string(rune('a' + i)), Node: node, Ready: true})
				c.OSDs = append(c.OSDs, facts.CephDaemon{ID: string(rune('0' + i)), Node: node, Ready: true})
			}
			w.Facts.Ceph.Clusters = []facts.CephCluster{c}
		}
	}
	frozen := func(w *ward) { w.Facts.Ceph.Clusters[0].Status.Checked = now.Add(-time.Hour) }
	longhorn := func(robustness string, healthyOn ...string) func(*ward) {
		return func(w *ward) {
			volume := facts.LonghornVolume{Namespace: "longhorn", Claim: "db/data", Attached: true, Robustness: robustness, Wanted: 2}
			for _, node := range healthyOn {
				volume.Replicas = append(volume.Replicas, facts.Replica{Node: node, Healthy: true})
			}
			node := facts.LonghornNode{Ready: true, Disks: []facts.LonghornDisk{{Ready: true}}}
			w.Facts.Longhorn = facts.Longhorn{Volumes: []facts.LonghornVolume{volume}, Nodes: map[string]facts.LonghornNode{"w1": node, "w2": node}}
		}
	}
	run(t, []diagnosis{
		{name: "healthy", breaks: all(ceph("HEALTH_OK"), longhorn("healthy", "w1", "w2"))},
		{
			name: "an error", breaks: ceph("HEALTH_ERR", "OSD_FULL"),
			want: "error ceph-unhealthy", says: []string{"rook/main is HEALTH_ERR\nOSD_FULL: 1 of them", "ceph health detail"},
		},
		{name: "a warning", breaks: ceph("HEALTH_WARN", "RECENT_CRASH"), want: "warning ceph-unhealthy"},
		{name: "one that stops volumes", breaks: ceph("HEALTH_WARN", "PG_AVAILABILITY"), want: "error ceph-unhealthy"},
		{
			name:   "one that the file allows",
			breaks: all(ceph("HEALTH_WARN", "RECENT_CRASH"), func(w *ward) { w.CephGate.AllowWarnings = []spec.Text{{Value: "RECENT_CRASH"}} }),
		},
		{
			name: "a frozen status", breaks: all(ceph("HEALTH_WARN", "OSD_NEARFULL"), frozen),
			want: "warning ceph-stale", says: []string{"last showed HEALTH_WARN: OSD_NEARFULL"},
		},
		{
			name: "before Ceph has noticed", breaks: all(ceph("HEALTH_OK"), on("w1", off)),
			want: "error node-unreachable w1, warning ceph-daemon-down", says: []string{"osd.0 on w1"},
		},
		{
			name: "no quorum of mons", breaks: all(ceph("HEALTH_OK"), on("w1", off), on("w2", off), asking("cp1")),
			want: "error ceph-daemon-down", says: []string{"all its volumes have stopped"},
		},
		{
			name:   "what a live run accounts for",
			breaks: all(ceph("HEALTH_WARN", "MON_DOWN", "OSD_DOWN", "PG_DEGRADED"), underWay, on("w1", off, rebooting)),
			want:   "warning locked, note operation-open w1",
		},
		{
			name: "unread", breaks: func(w *ward) { w.Facts.Ceph.Problem = "forbidden" },
			want: "warning not-checked", says: []string{"Rook's objects: forbidden"},
		},
		{name: "a degraded volume", breaks: longhorn("degraded", "w1"), want: "warning longhorn-unhealthy", says: []string{"db/data has 1 of 2"}},
		{name: "a faulted one", breaks: longhorn("faulted"), want: "error longhorn-unhealthy"},
		{name: "a detached one", breaks: longhorn("unknown")},
	})
}

func TestAddresses(t *testing.T) {
	occupiedBy := func(name string) func(*patient) {
		return func(p *patient) {
			p.Machine.NodeName, p.Misplaced = name, finding.List{finding.WrongMachine.Errorf("the machine is %s", name).Fixf("correct the address")}
		}
	}
	run(t, []diagnosis{
		{
			name: "no fix hits the wrong machine", breaks: all(on("w1", occupiedBy("w2"), filled("/var", 99)), on("w2", occupiedBy("w1"))),
			want: "error wrong-machine w1, error wrong-machine w2", omits: []string{"repair"},
		},
		{
			name: "a member whose address another has taken",
			breaks: all(on("cp2", occupiedBy("cp3"), func(p *patient) { p.Etcd.MemberID = 0xa3 }),
				on("cp3", func(p *patient) { p.Home = "192.0.2.99" })),
			want: "error wrong-machine cp2, warning node-unreachable cp3", says: []string{"set address: 192.0.2.13"}, omits: []string{"remove"},
		},
	})
}

func TestEndpoint(t *testing.T) {
	moved := func(w *ward) {
		w.Join.Endpoint = "https://new.example:6443"
		for i := range w.Nodes {
			w.Nodes[i].Drifted = true
		}
	}
	shows := func(fault facts.TLSFault) func(*ward) {
		return func(w *ward) { w.Vitals.Kubernetes.Endpoint = facts.Endpoint{Problem: "why", Fault: fault} }
	}
	fails := func(fault facts.TLSFault) func(*ward) {
		return all(kubernetesDown, func(w *ward) { w.Facts.Kubernetes.Fault = fault })
	}
	const apply = "talward apply --accept identity-change"
	run(t, []diagnosis{
		{name: "changed, and works", breaks: moved},
		{
			name: "changed", breaks: all(moved, shows(facts.OtherName)),
			want: "warning endpoint-unreachable", says: []string{"cp1 has https://192.0.2.10:6443", apply}, omits: []string{"CA"},
		},
		{
			name: "changed to nowhere", breaks: all(moved, shows("")),
			want: "warning endpoint-unreachable", says: []string{"see that it leads to the control planes, then " + apply},
		},
		{
			name: "which is not why a node fails", breaks: all(moved, shows(""), on("w1", unregistered)),
			want: "error node-unhealthy w1, warning endpoint-unreachable",
		},
		{
			name: "another server is there", breaks: shows(facts.OtherCA),
			want: "warning endpoint-unreachable", says: []string{"nothing in between that ends TLS"},
		},
		{name: "another CA", breaks: fails(facts.OtherCA), want: "error wrong-ca", omits: []string{"route"}},
		{
			name: "a rotated CA", breaks: all(on("cp1", func(p *patient) { p.Join.CA = "new" }), fails(facts.OtherCA)),
			want: "error wrong-ca", says: []string{"put the new one in the secrets"},
		},
		{name: "another name", breaks: fails(facts.OtherName), want: "error endpoint-unreachable"},
		{name: "out of date", breaks: fails(facts.OutOfDate), want: "error certificate-expiry"},
		{name: "not TLS", breaks: fails(facts.NotTLS), want: "error endpoint-unreachable", says: []string{"port 6443"}},
		{name: "talward is refused", breaks: fails(facts.ClientRefused), want: "error kubernetes-unreachable", says: []string{"clock"}},
		{
			name: "a kubelet that is ahead of the control planes",
			breaks: all(moved, on("w1", unregistered, logs("kubelet", "x509: certificate is valid for 10.96.0.1, not new.example"),
				func(p *patient) { p.Join.Endpoint, p.Drifted = "https://new.example:6443", false })),
			want: "error endpoint-unreachable w1", says: []string{apply},
		},
	})
}

func TestWhatCameWithTalos114(t *testing.T) {
	unsynced := func(p *patient) { p.Unmet["time"], p.PlainNTP = "time is not synced", "add the patch" }
	nts := func(p *patient) { p.NTS = true }
	run(t, []diagnosis{
		{name: "plain NTP", breaks: on("w1", unsynced), want: "error clock-wrong w1", omits: []string{"4460"}},
		{
			name: "NTS", breaks: on("w1", unsynced, nts),
			want: "error clock-wrong w1", says: []string{"TCP port 4460", "add the patch"}, omits: []string{"answers plain NTP"},
		},
		{
			name: "NTS alone fails", breaks: on("w1", unsynced, nts, func(p *patient) { p.Clock.Server = "ntp" }),
			want: "error clock-wrong w1", says: []string{"ntp answers plain NTP"},
		},
		{name: "NTS works", breaks: on("w1", nts)},
		{
			name: "a failed install", breaks: on("w1", unregistered, func(p *patient) {
				p.Install, p.Services = facts.Install{Failed: true, Error: "image not found"}, p.Services[:1]
			}),
			want: "error failed w1", says: []string{"Talos says: image not found"},
		},
	})
}
