package recording

import (
	"path/filepath"
	"testing"

	"github.com/talward/talward/internal/model/facts"
)

func TestTalwardReadsWhereRealMachinesBootedFrom(t *testing.T) {
	const yes, no = facts.Yes, facts.No
	for boot, want := range map[string]struct{ fromDisk, kexec, finished facts.Answer }{
		"kexec":    {yes, yes, facts.Unknown},
		"firmware": {yes, no, facts.Unknown},
		"medium":   {no, no, no},
	} {
		t.Run(boot, func(t *testing.T) {
			m := observed(t, check(Load(filepath.Join("testdata", "boots", boot)))(t))
			same(t, "booted from its disk", m.BootedFromDisk(), want.fromDisk)
			same(t, "by kexec", m.Boot.Kexec, want.kexec)
			same(t, "has Talos's boot entry", m.Boot.Entry, want.finished)
		})
	}
}
