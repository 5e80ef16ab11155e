package gate

import (
	"encoding/pem"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

func onlyError(findings finding.List) finding.Code {
	return append(findings.Errors(), finding.Finding{})[0].Code
}

func TestRestore(t *testing.T) {
	for _, c := range []struct {
		states          string
		led, kubernetes bool
		want            finding.Code
	}{
		{"hhh", true, false, finding.EtcdAlive},
		{"hoo", true, false, finding.EtcdAlive},
		{"hxx", true, true, finding.EtcdAlive},
		{"o", false, true, finding.EtcdAlive},
		{"sso", false, false, finding.RestoreUnproven},
		{"ssr", false, false, finding.RestoreUnproven},
		{"sss", false, false, ""},
		{"h", true, true, finding.RebuildSoleMember},
	} {
		cluster := planes(c.states)
		cluster.Kubernetes.Reachable = c.kubernetes
		for i := range cluster.Machines {
			if !c.led {
				cluster.Machines[i].Etcd.Leader = 0
			}
		}
		if got := onlyError(Restore(cluster)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestBackup(t *testing.T) {
	ca := func(name string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(name)}))
	}
	for name, c := range map[string]struct {
		file facts.Backup
		want finding.Code
	}{
		"ours":          {facts.Backup{Keys: 1, CA: ca("ours")}, ""},
		"in a rotation": {facts.Backup{Keys: 1, CA: ca("old") + ca("ours")}, ""},
		"encrypted":     {facts.Backup{Keys: 1}, ""},
		"another's":     {facts.Backup{Keys: 1, CA: ca("other")}, finding.SnapshotForeign},
		"raw":           {facts.Backup{Keys: 1, CA: ca("ours"), Raw: true}, finding.SnapshotUnverified},
		"empty":         {facts.Backup{}, finding.SnapshotDamaged},
	} {
		if got := onlyError(Backup(&c.file, []byte(ca("ours")))); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestRejoin(t *testing.T) {
	for name, c := range map[string]struct {
		traces facts.Traces
		saved  []byte
		reboot bool
		want   finding.Code
	}{
		"still trying":     {traces: facts.Traces{EtcdData: facts.No}},
		"given up":         {traces: facts.Traces{EtcdData: facts.No, EtcdFailed: true}, reboot: true},
		"failed with data": {traces: facts.Traces{EtcdData: facts.Yes, EtcdFailed: true}},
		"a staged config":  {facts.Traces{EtcdData: facts.No, EtcdFailed: true}, []byte("other"), true, finding.StagedConfig},
	} {
		reboot, refusal := Rejoin(facts.Machine{Traces: c.traces, Persistent: facts.Config{Bytes: c.saved}})
		if reboot != c.reboot || onlyError(refusal) != c.want {
			t.Errorf("%s: got %v and %v", name, reboot, refusal)
		}
	}
}
