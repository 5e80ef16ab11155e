package gate

import (
	"testing"

	"github.com/talward/talward/internal/model/facts"
)

func TestDeparture(t *testing.T) {
	// The first control plane leaves.
	for states, want := range map[string]string{
		"hhh": "", "ohh": "", "shh": "", "hh": "", "lhh": "", "hhhho": "", "ohhho": "",
		"hho": "etcd-quorum", "hhs": "etcd-quorum", "hhb": "etcd-quorum", "hhx": "etcd-quorum",
		"hhhoo": "etcd-quorum", "oso": "etcd-quorum", "sss": "etcd-quorum",
		"h": "last-etcd-copy", "s": "last-etcd-copy", "hl": "last-etcd-copy", "soo": "last-etcd-copy", "hs": "last-etcd-copy",
	} {
		if got := codes(Departure(planes(states), "cp1")); got != want {
			t.Errorf("%s: got %q, want %q", states, got, want)
		}
	}
}

func TestAMemberThatAnotherMachineRunsIsNeverRemoved(t *testing.T) {
	cluster := planes("ohh")
	// The machine that the file calls cp2 runs the member named cp1.
	cluster.Machines[1].Etcd.MemberID = 1
	if own := MembersOf(cluster, "cp1"); len(own) > 0 || codes(Departure(cluster, "cp1")) != "wrong-machine" {
		t.Errorf("cp1 has the members %v, and the findings %v", own, Departure(cluster, "cp1"))
	}
}

func TestOnlyNewPartitionsProveAWipe(t *testing.T) {
	machine := func(ephemeral, images string) facts.Machine {
		return facts.Machine{Volumes: map[string]facts.Provisioned{
			"EPHEMERAL": {Location: "/dev/sda4", PartitionUUID: ephemeral},
			"CRI":       {Location: "/dev/sda5", PartitionUUID: images}, "LOG": {Type: "directory"},
		}}
	}
	before := Partitions(machine("a", "b"), "EPHEMERAL", "CRI", "LOG")
	for ids, want := range map[[2]string]bool{{"a", "b"}: false, {"c", "b"}: false, {"c", ""}: false, {"c", "d"}: true} {
		if got := Wiped(machine(ids[0], ids[1]), before); got != want {
			t.Errorf("%v: wiped is %v", ids, got)
		}
	}
}

func TestANewFilesystemInTheOldPartitionProvesAWipe(t *testing.T) {
	machine := func(filesystem string) facts.Machine {
		return facts.Machine{
			Volumes: map[string]facts.Provisioned{"EPHEMERAL": {Location: "/dev/sda4", PartitionUUID: "part"}},
			Disks:   []facts.Disk{{Contents: []facts.Volume{{Path: "/dev/sda4", UUID: filesystem}}}},
		}
	}
	before := Partitions(machine("old"), "EPHEMERAL")
	for filesystem, want := range map[string][2]bool{"old": {false, true}, "": {false, false}, "new": {true, true}} {
		if _, known := Unwiped(machine(filesystem), before); [2]bool{Wiped(machine(filesystem), before), known} != want {
			t.Errorf("with the filesystem %q, wiped and known are not %v", filesystem, want)
		}
	}
	// The first journals name only the partition.
	if left, known := Unwiped(machine("old"), map[string]string{"EPHEMERAL": "part"}); !known || len(left) != 1 {
		t.Errorf("a partition without its filesystem's id: %v, %v", left, known)
	}
}
