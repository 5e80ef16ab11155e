package recording

import (
	"path/filepath"
	"testing"

	"github.com/talward/talward/internal/snapshot"
)

func TestTalwardReadsWhereRealMachinesBootedFrom(t *testing.T) {
	const yes, no = snapshot.Yes, snapshot.No
	for boot, want := range map[string]struct{ fromDisk, kexec, finished snapshot.Answer }{
		"kexec":    {yes, yes, snapshot.Unknown},
		"firmware": {yes, no, snapshot.Unknown},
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
