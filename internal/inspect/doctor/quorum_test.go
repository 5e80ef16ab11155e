package doctor

import (
	"testing"

	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
)

func TestWhenALostQuorumNeedsARestore(t *testing.T) {
	joined := on("w1", func(p *patient) { p.Traces.Joined = facts.Yes })
	emptied := func(p *patient) {
		service("etcd", "Preparing", "Running pre state")(p)
		p.EtcdData = facts.No
	}
	corrupt := func(p *patient) {
		service("etcd", "Waiting", "Error running etcd")(p)
		logs("etcd", `{"level":"fatal","msg":"failed to read WAL, cannot be repaired","error":"walpb: crc mismatch"}`)(p)
		p.EtcdData = facts.Yes
	}
	cutOff := func(p *patient) {
		p.Etcd = facts.Etcd{Running: true, MemberID: p.Etcd.MemberID, Problem: "etcd has no leader"}
	}
	unconfigured := func(p *patient) {
		blank(p)
		p.SystemDisk, p.Disks = "/dev/sda", []facts.Disk{{Contents: []facts.Volume{{PartitionLabel: "EPHEMERAL"}}}}
	}
	const certain = "the quorum cannot come back"
	const fromCP1 = "talward etcd snapshot etcd.snapshot\ntalward etcd restore etcd.snapshot --accept local-data=cp1"
	run(t, []diagnosis{
		{
			name: "two are off", breaks: lostQuorum, want: "error node-unreachable cp2, error node-unreachable cp3, error etcd-no-quorum",
			says: []string{
				"fix: bring back etcd on cp2 or cp3",
				"only if cp2 and cp3 cannot be brought back, and will stay off:\n" + fromCP1 + " --accept restore-unproven\n",
			},
			omits: []string{certain},
		},
		{
			name: "all are off", breaks: all(on("cp1", off), on("cp2", off), on("cp3", off), joined, kubernetesDown),
			want: "error node-unreachable cp1, error node-unreachable cp2, error node-unreachable cp3", omits: []string{"restore"},
		},
		{
			name: "they cannot reach each other", breaks: all(on("cp2", cutOff), on("cp3", cutOff), leaderless),
			want: "error etcd-no-quorum", says: []string{"port 2380"}, omits: []string{"restore"},
		},
		{
			name:   "two have only stopped",
			breaks: all(on("cp2", service("etcd", "Failed", "x"), hasData), on("cp3", service("etcd", "Failed", "x")), leaderless),
			want:   "error etcd-no-quorum", omits: []string{"restore"},
		},
		{
			name: "two were installed again", breaks: all(on("cp2", emptied), on("cp3", emptied), leaderless),
			want: "error etcd-no-quorum", says: []string{"cp2: etcd has no data", "the data of cp2 and cp3 is gone", fromCP1 + "\n"},
			omits: []string{"bring back"},
		},
		{
			name: "two are corrupt", breaks: all(on("cp2", corrupt), on("cp3", corrupt), leaderless),
			want: "error etcd-no-quorum", says: []string{certain, fromCP1 + " --accept local-data=cp2 --accept local-data=cp3\n"},
		},
		{
			name: "one of two is blank", controlPlanes: 2, breaks: all(on("cp2", blank), leaderless),
			want: "error node-not-installed cp2, error etcd-no-quorum", says: []string{certain}, omits: []string{"talward apply"},
		},
		{
			name: "the only one is blank", controlPlanes: 1, breaks: all(on("cp1", blank), joined, kubernetesDown),
			want: "error node-not-installed cp1, error etcd-no-quorum", says: []string{certain, "talward etcd restore FILE\n"},
			omits: []string{"talward apply", "etcd snapshot"},
		},
		{
			name: "the only one is corrupt", controlPlanes: 1, breaks: all(on("cp1", corrupt), kubernetesDown),
			want: "error etcd-no-quorum", says: []string{"talward etcd restore FILE --accept local-data=cp1\n"},
		},
		{
			name: "the last copy is off", breaks: all(on("cp1", off), on("cp2", blank), on("cp3", blank), joined, kubernetesDown),
			want: "error node-unreachable cp1, error node-not-installed cp2+cp3, error etcd-no-quorum",
			says: []string{"bring back etcd on cp1 first", "no quorum if cp2 and cp3 had joined etcd"}, omits: []string{certain},
		},
		{
			name: "the first of a new cluster is slow to answer",
			breaks: all(on("cp1", func(p *patient) { p.Etcd = facts.Etcd{Running: true, Problem: "timeout"} }),
				on("cp2", blank), on("cp3", blank), kubernetesDown),
			want: "error node-not-installed cp2+cp3, error etcd-no-quorum",
			says: []string{"if cp2 and cp3 had joined etcd, and then only a restore helps:\n" + fromCP1}, omits: []string{certain},
		},
		{
			name: "one of five is not enough", controlPlanes: 5,
			breaks: all(on("cp2", off), on("cp3", off), on("cp4", off), on("cp5", blank), leaderless, asking("w1")),
			want: "error node-unreachable cp2, error node-unreachable cp3, error node-unreachable cp4, " +
				"error node-not-installed cp5, error etcd-no-quorum",
			says: []string{"bring back etcd on 2 of cp2, cp3 and cp4", "once etcd has quorum again, talward apply cp5"},
		},
		{
			name: "one has lost only its config", breaks: all(on("cp2", unconfigured), on("cp3", blank), leaderless),
			want: "error node-not-installed cp2, error node-not-installed cp3, error etcd-no-quorum",
			says: []string{"cp2 needs only its config"}, omits: []string{"restore"},
		},
		{
			name: "a restore is open", controlPlanes: 1,
			breaks: all(on("cp1", emptied, func(p *patient) {
				p.Entry = journal.Entry{Operation: journal.Restore, Backup: &journal.Backup{Path: "last.db"}}
			}), kubernetesDown),
			want: "error etcd-no-quorum, warning operation-open cp1", says: []string{"fix: talward etcd restore last.db"}, omits: []string{"FILE"},
		},
		{
			name: "a new cluster with a worker that is off", controlPlanes: 1, breaks: all(on("cp1", emptied), on("w1", off), kubernetesDown),
			want: "error no-cluster, error node-unreachable w1", omits: []string{"restore"},
		},
	})
}
