package journal

import "testing"

func TestARecordIsNotChangedByItsWriter(t *testing.T) {
	j, err := Load(t.Context(), t.TempDir(), nil, false)
	must(t, err)
	entry := Entry{Node: "w1", Operation: Upgrade, Upgrade: &Installation{Image: "installer"}}
	must(t, j.Write(entry))
	entry.Upgrade.BootID = "boot"
	if got := *j.Entries()["w1"].Upgrade; got != (Installation{Image: "installer"}) {
		t.Errorf("the journal has %+v, which nobody wrote", got)
	}
}
