package journal

import "testing"

func TestACommandCarriesTheChoicesThatItsOperationBeganWith(t *testing.T) {
	disks := []Disk{{Serial: "system"}, {Name: "S 1", Given: "/dev/sdb"}}
	for want, entry := range map[string]Entry{
		"talward apply w1":                                    {Node: "w1", Operation: Install},
		"talward repair w1":                                   {Node: "w1", Operation: Repair},
		"talward remove w1 --wipe-disk 'S 1'":                 {Node: "w1", Operation: Remove, Disks: disks},
		"talward replace w1 --same-machine --wipe-disk 'S 1'": {Node: "w1", Operation: Replace, Disks: disks, SameMachine: true},
		"talward replace --same-machine -- -w":                {Node: "-w", Operation: Replace, SameMachine: true},
		"talward etcd restore 'my backup'":                    {Node: "w1", Operation: Restore, Backup: &Backup{Path: "my backup"}},
	} {
		if got := entry.Command(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
