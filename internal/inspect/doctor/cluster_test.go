package doctor

import (
	"testing"
	"time"

	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

var lostQuorum = all(on("cp2", off), on("cp3", off), leaderless)

var leaderless = all(on("cp1", func(p *patient) {
	p.Etcd, p.ServesAPI = facts.Etcd{Running: true, MemberID: 0xa1, Problem: "etcd has no leader"}, false
}), kubernetesDown)

func hasData(p *patient) { p.Traces.EtcdData = facts.Yes }

// listing changes the member list that every member gives.
func listing(change func([]facts.Member) []facts.Member) func(*ward) {
	return func(w *ward) {
		for i := range w.Facts.Machines {
			if etcd := &w.Facts.Machines[i].Etcd; len(etcd.Members) > 0 {
				etcd.Members = change(etcd.Members)
			}
		}
	}
}

func TestEtcd(t *testing.T) {
	extra := func(member facts.Member) func(*ward) {
		return listing(func(m []facts.Member) []facts.Member { return append(m, member) })
	}
	withoutCP3 := listing(func(m []facts.Member) []facts.Member { return m[:2] })
	learner := func(since time.Duration) func(*ward) {
		return all(on("cp3", func(p *patient) {
			p.Etcd = facts.Etcd{Running: true, Learner: true, MemberID: 0xa3, Problem: "learner"}
			p.Programs["etcd"] = facts.Program{Since: now.Add(-since)}
		}), withoutCP3, extra(facts.Member{ID: 0xa3, Name: "cp3", Learner: true}))
	}
	alarm := func(kind string) func(*patient) {
		return func(p *patient) {
			p.Alarms, p.EtcdSize, p.EtcdInUse, p.Etcd.Problem = []facts.Alarm{{Member: 0xa2, Kind: kind}}, 2*gib, gib/2, "etcd reports an alarm"
		}
	}
	run(t, []diagnosis{
		{
			name: "no quorum", breaks: lostQuorum, want: "error node-unreachable cp2, error node-unreachable cp3, error etcd-no-quorum",
			says:  []string{"cp1: etcd has no leader\ncp2: unreachable", "bring back etcd on cp2 or cp3"},
			omits: []string{"talward remove", "talward repair"},
		},
		{
			name: "two are wiped", breaks: all(on("cp2", blank), on("cp3", blank), leaderless),
			want: "error node-not-installed cp2+cp3, error etcd-no-quorum",
			says: []string{"the quorum cannot come back", "talward etcd restore etcd.snapshot"}, omits: []string{"talward apply"},
		},
		{name: "one is off", breaks: on("cp3", off), want: "error node-unreachable cp3"},
		{
			name: "one is blank", breaks: on("cp3", blank),
			want: "error stale-member cp3", says: []string{"member 00000000000000a3 (cp3)", "talward apply cp3"},
		},
		{
			name: "on no machine", breaks: extra(facts.Member{ID: 0xbeef, Name: "old"}),
			want: "error stale-member", says: []string{"4 voters", "fix: talward remove 000000000000beef"},
		},
		{
			name: "twice under one name", breaks: extra(facts.Member{ID: 0xbeef, Name: "cp2"}),
			want: "error stale-member", says: []string{"etcd remove-member 000000000000beef"},
		},
		{
			name: "never started", breaks: extra(facts.Member{ID: 0xbeef, Learner: true}),
			want: "error stale-member", says: []string{"never started"},
		},
		{
			name: "a working member that the file lacks", controlPlanes: 2,
			breaks: all(extra(facts.Member{ID: 0xbeef, Name: "cp9"}), func(w *ward) { w.Facts.Kubernetes.Nodes["cp9"] = facts.Node{Ready: true} }),
			want:   "warning not-in-file cp9",
		},
		{name: "a new learner", breaks: learner(10 * time.Second), want: "warning etcd-learner cp3"},
		{name: "an old learner", breaks: learner(time.Hour), want: "error etcd-learner cp3", says: []string{"after 60 minutes"}},
		{
			name: "removed", breaks: all(on("cp3", service("etcd", "Waiting", "Error running etcd")), withoutCP3),
			want: "error etcd-not-member cp3", says: []string{"removed", "fix: talward repair cp3"},
		},
		{
			name: "cannot join", breaks: all(on("cp3", service("etcd", "Preparing", "Running pre state")), withoutCP3),
			want: "error etcd-not-member cp3", says: []string{"2380"},
		},
		{
			name: "has given up joining", breaks: all(on("cp3", service("etcd", "Failed", "Failed to run pre stage")), withoutCP3),
			want: "error etcd-not-member cp3", says: []string{"no longer tries", "fix: talward reboot cp3"}, omits: []string{"repair"},
		},
		{
			name: "broken",
			breaks: on("cp3", service("etcd", "Waiting", "Error running etcd"),
				logs("etcd", `{"level":"fatal","msg":"cannot start","error":"wal: crc mismatch"}`)),
			want: "error etcd-member-down cp3", says: []string{"Log: cannot start: wal: crc mismatch\n", "talward repair cp3"},
		},
		{
			name: "past its quota", breaks: all(on("cp1", alarm("NOSPACE")), on("cp2", alarm("NOSPACE"))),
			want: "error etcd-alarm",
			says: []string{"2.0 GiB, of which 512 MiB", "192.0.2.13 etcd defrag\ntalosctl --nodes 192.0.2.11 etcd alarm disarm"},
		},
		{name: "corrupt", breaks: on("cp1", alarm("CORRUPT")), want: "error etcd-alarm", says: []string{"talward repair cp2"}},
		{name: "an even count", controlPlanes: 4, breaks: all(), want: "warning even-control-planes"},
		{
			name: "never bootstrapped", controlPlanes: 1, breaks: all(on("cp1", service("etcd", "Preparing", "")), kubernetesDown),
			want: "error no-cluster",
		},
		{
			name: "Kubernetes alone is down", controlPlanes: 1, breaks: all(on("cp1", func(p *patient) { p.ServesAPI = false }), kubernetesDown),
			want: "error kubernetes-unreachable", says: []string{"etcd works"},
		},
	})
}

func TestJoin(t *testing.T) {
	const noise = `E0301 controller failed NodeApplyController: error getting node: nodes "w1" not found`
	logging := func(line string) func(*ward) { return on("w1", unregistered, logs("kubelet", line, noise)) }
	joins := func(change func(*Join)) func(*patient) {
		return func(p *patient) {
			change(&p.Join)
			p.Drifted = true
		}
	}
	noTokens := func(w *ward) { w.Vitals.Kubernetes.Tokens = map[string]bool{} }
	endpointDown := func(w *ward) { w.Vitals.Kubernetes.Endpoint.Problem = "connection refused" }
	noCNI := func(p *patient) { p.kube.Ready, p.kube.LacksCNI = false, true }
	run(t, []diagnosis{
		{
			name: "another token", breaks: on("w1", unregistered, joins(func(j *Join) { j.Token = "other" })),
			want: "error token-rejected w1", says: []string{"fix: talward apply w1"},
		},
		{
			name: "the Secret is gone", controlPlanes: 1, breaks: all(on("w1", unregistered), noTokens),
			want: "error token-rejected w1, warning token-rejected cp1+w2", says: []string{"get manifest"},
		},
		{name: "another CA", breaks: on("w1", unregistered, joins(func(j *Join) { j.CA = "other" })), want: "error wrong-ca w1"},
		{
			name: "another endpoint", breaks: on("w1", unregistered, joins(func(j *Join) { j.Endpoint = "https://old:6443" })),
			want: "error endpoint-unreachable w1", says: []string{"https://old:6443", "talward apply w1 --accept identity-change"},
		},
		{
			name: "no route", breaks: logging(`Post "https://192.0.2.10:6443/apis": dial tcp 192.0.2.10:6443: i/o timeout`),
			want: "error endpoint-unreachable w1", says: []string{"i/o timeout"},
		},
		{name: "rejected", breaks: logging("cannot create certificate signing request: Unauthorized"), want: "error token-rejected w1"},
		{name: "untrusted", breaks: logging("tls: x509: certificate signed by unknown authority"), want: "error wrong-ca w1"},
		{name: "out of date", breaks: logging("x509: certificate has expired or is not yet valid"), want: "error clock-wrong w1"},
		{
			name: "noise is no cause", breaks: logging("I0301 starting"),
			want: "error node-unhealthy w1", omits: []string{"NodeApplyController", "not found"},
		},
		{
			name: "a dead endpoint", breaks: all(on("w1", unregistered), endpointDown),
			want: "error endpoint-unreachable w1, warning endpoint-unreachable",
		},
		{
			name: "no CNI", controlPlanes: 1, breaks: all(on("cp1", noCNI), on("w1", noCNI), on("w2", noCNI)),
			want: "error no-cni cp1+w1+w2", says: []string{"install one"},
		},
		{name: "no CNI here", breaks: on("w1", noCNI), want: "error no-cni w1", says: []string{"spec.nodeName=w1"}},
		{
			name:   "the kubelet's own reason",
			breaks: on("w1", logs("kubelet", "Unauthorized"), func(p *patient) { p.kube.Ready, p.kube.Reason = false, "PLEG is not healthy" }),
			want:   "error node-unhealthy w1", says: []string{"PLEG"},
		},
		{name: "meant not to register", breaks: on("w1", unregistered, func(p *patient) { p.Unregistered = true })},
	})
}

func TestLeftovers(t *testing.T) {
	cordon := func(p *patient) { p.kube.Cordoned = true }
	ours := func(p *patient) { p.kube.OurCordon = true }
	open := func(operation journal.Operation) func(*patient) {
		return func(p *patient) { p.Entry = journal.Entry{Operation: operation, Started: now.Add(-3 * time.Hour)} }
	}
	stray := func(node facts.Node) func(*ward) {
		return func(w *ward) { w.Facts.Kubernetes.Nodes["old"] = node }
	}
	due := func(p *patient) { p.Due = true }
	run(t, []diagnosis{
		{
			name: "our cordon", breaks: on("w1", cordon, ours),
			want: "warning left-cordoned w1", says: []string{"talward cordoned", "fix: kubectl uncordon w1"},
		},
		{
			name: "Talos's", breaks: on("w1", cordon, func(p *patient) { p.conditions.TalosCordon = true }),
			want: "warning left-cordoned w1", says: []string{"Talos cordoned"},
		},
		{
			name: "someone's", breaks: on("w1", cordon, func(p *patient) { p.conditions.CordonedBy = "kured" }),
			want: "warning left-cordoned w1", says: []string{"with kured"},
		},
		{
			name: "an open reboot", breaks: on("w1", cordon, ours, open(journal.Reboot)),
			want: "warning operation-open w1", says: []string{"3 hours ago", "fix: talward reboot w1"},
		},
		{
			name: "an open upgrade", breaks: on("w1", open(journal.Upgrade)),
			want: "warning operation-open w1", says: []string{"fix: talward apply w1"},
		},
		{
			name: "an open install", breaks: on("w1", off, open(journal.Install)),
			want: "error operation-open w1", says: []string{"fix: talward apply w1"},
		},
		{
			name: "a reboot that stopped between nodes", breaks: all(on("w1", due), on("w2", due)),
			want: "warning operation-open w1+w2", says: []string{"fix: talward reboot w1 w2"},
		},
		{
			name: "the same, when asked about one", breaks: all(on("w1", due), on("w2", due), asking("w2")),
			want: "warning operation-open w2", says: []string{"fix: talward reboot w1 w2"},
		},
		{
			name: "one that stopped in a node", breaks: all(on("w1", due, open(journal.Reboot)), on("w2", due)),
			want: "warning operation-open w1, warning operation-open w2", says: []string{"fix: talward reboot w1", "fix: talward reboot w2"},
			omits: []string{"w1 w2"},
		},
		{name: "staged", breaks: on("w1", func(p *patient) { p.Pending = plan.PendingStaged }), want: "warning staged-config w1"},
		{name: "tried", breaks: on("w1", func(p *patient) { p.Pending = plan.PendingTry }), want: "warning unconfirmed-try w1"},
		{name: "a stray", breaks: stray(facts.Node{}), want: "warning not-in-file old", says: []string{"fix: talward remove old"}},
		{
			name:   "an open removal of a node that the file has dropped",
			breaks: all(stray(facts.Node{}), func(w *ward) { w.Orphans = []journal.Entry{{Node: "old", Operation: journal.Remove}} }),
			want:   "warning operation-open", says: []string{"fix: talward remove old"},
		},
		{name: "another manager's", breaks: stray(facts.Node{Owner: facts.Owner{Manager: "Karpenter"}})},
		{name: "a stray, when asked about one node", breaks: all(stray(facts.Node{}), asking("w1"))},
	})
}
