package gate

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

func TestTheMachineSaysWhetherAHostPathHoldsData(t *testing.T) {
	for name, c := range map[string]struct {
		path   string
		filled facts.Answer
		dead   bool
		want   string
	}{
		"it has files":         {path: "/var/shop", filled: facts.Yes, want: "error[local-data] w1"},
		"it has none":          {path: "/var/shop", filled: facts.No},
		"the listing fails":    {path: "/var/shop", want: "which Talos does not list"},
		"on a disk that stays": {path: "/var/mnt/disk/shop", filled: facts.Yes},
		"logs":                 {path: "/var/log/pods", filled: facts.Yes},
		"all of /var":          {path: "/var", filled: facts.Yes},
		"the machine is dead":  {path: "/var/shop", dead: true, want: "warning[host-path-data] w1"},
	} {
		for kind, claims := range map[string]facts.Claims{
			"a claim":      {Unplaced: []facts.Claim{{Name: "shop/data", Path: c.path}}},
			"a Deployment": {Wandering: []facts.HostPath{{Pod: "Deployment shop/minio", Path: c.path}}},
		} {
			t.Run(name+" of "+kind, func(t *testing.T) {
				seen, target := claimed(), dataNode(lossOfVar)
				seen.Claims, seen.Claims.Node, seen.Claims.Filled = claims, "w1", map[string]facts.Answer{c.path: c.filled}
				if c.dead {
					target.Machine, target.Loss = facts.Machine{Access: facts.Unreachable}, Loss{Leaves: true}
				}
				findings, emptied := LocalData(seen, target)
				// Its pod may be running on newer data elsewhere, so nobody is told to delete the claim.
				if len(emptied) > 0 || (len(findings) == 0) != (c.want == "") {
					t.Fatalf("got %v and %v", findings, emptied)
				} else if c.want != "" {
					wantText(t, findings, c.want, c.path)
				}
			})
		}
	}
}

func TestAVolumeIsDataWhereverItIs(t *testing.T) {
	for name, c := range map[string]struct {
		claims facts.Claims
		path   string
		want   finding.Code
	}{
		"among the logs": {
			facts.Claims{Unplaced: []facts.Claim{{Name: "a/loki", Path: "/var/log/loki"}}}, "/var/log/loki", finding.LocalData,
		},
		"among the CNI's files": {
			facts.Claims{Unplaced: []facts.Claim{{Name: "a/db", Path: "/var/lib/cni/pv"}}}, "/var/lib/cni/pv", finding.LocalData,
		},
		"waiting for a claim":    {facts.Claims{Volumes: []facts.Claim{{Volume: "kept", Path: "/var/kept"}}}, "/var/kept", finding.LocalData},
		"the same, and unplaced": {facts.Claims{Unplaced: []facts.Claim{{Volume: "kept", Path: "/var/kept"}}}, "/var/kept", finding.LocalData},
		"the system's own":       {facts.Claims{Unplaced: []facts.Claim{{Name: "a/certs", Path: "/etc/ssl"}}}, "/etc/ssl", ""},
	} {
		for filled, want := range map[facts.Answer]finding.Code{facts.Yes: c.want, facts.No: ""} {
			seen := claimed()
			seen.Claims, seen.Claims.Node, seen.Claims.Filled = c.claims, "w1", map[string]facts.Answer{c.path: filled}
			if got, _ := LocalData(seen, dataNode(lossOfVar)); onlyError(got) != want || want == "" && len(got) > 0 {
				t.Errorf("%s, filled %v: got %v", name, filled, got)
			}
		}
	}
}

func TestNoHookDestroysDisksThatMayHoldData(t *testing.T) {
	seen, target := claimed(), dataNode(Loss{Leaves: true, Destroyed: true})
	seen.Claims = facts.Claims{Node: "w1", Unplaced: []facts.Claim{{Name: "shop/data", Path: "/var/shop"}}}
	target.Machine = facts.Machine{Access: facts.Unreachable}
	findings, _ := LocalData(seen, target)
	wantText(t, findings, "error[local-data] w1", "afterRemove", "/var/shop")
	seen.Claims = facts.Claims{Node: "w1", Wandering: []facts.HostPath{{Pod: "Deployment shop/minio", Path: "/var/shop", Elsewhere: true}}}
	if findings, _ := LocalData(seen, target); len(findings) > 0 {
		t.Errorf("for a workload that cannot run there, got %v", findings)
	}
}

func TestASpareKeyCountsOnceItIsOnTheDisk(t *testing.T) {
	m := facts.Machine{Volumes: map[string]facts.Provisioned{
		"u-enrolled": {LockedToState: true, Keys: []string{"static", "tpm"}}, "u-opened": {},
		"u-pending": {LockedToState: true, Keys: []string{"tpm"}},
	}}
	m.Volumes["u-alike"] = m.Volumes["u-pending"]
	both := []machineconfig.Key{{Kind: "tpm", Locked: true}, {Kind: "static"}}
	keys := map[string][]machineconfig.Key{
		"u-enrolled": both, "u-opened": both, "u-pending": both, "u-none": both[:1], "u-alike": {both[0], {Kind: "tpm"}},
	}
	if got := LockedToState(m, keys); !slices.Equal(got, []string{"u-alike", "u-none", "u-pending"}) {
		t.Errorf("%v are locked", got)
	}
}

func TestAVolumeThatIsLockedToStateGoesWithIt(t *testing.T) {
	loss := Loss{Leaves: true, Volumes: []string{"STATE", "EPHEMERAL"}, Locked: []string{"u-disk", "u-missing"}}
	findings, _ := LocalData(claimed(), dataNode(loss))
	wantText(t, findings, "error[local-data] w1", "lockToState", "u-disk (0 B on /dev/sdb)")
	if fate := dataNode(loss).fate("/var/mnt/disk/pg"); fate != "" {
		t.Errorf("a claim on it is said to be one%s", fate)
	}
	loss.Disks = []facts.Disk{{Path: "/dev/sdb"}}
	if findings, _ := LocalData(claimed(), dataNode(loss)); len(findings) > 0 {
		t.Errorf("with its disk named for the wipe, got %v", findings)
	}
}

func TestVolumesOnASystemDiskThatIsWipedWholeAreNamed(t *testing.T) {
	wantText(t, OnWipedDisk(dataNode(Loss{}).Machine, []facts.Disk{{Path: "/dev/sda"}}), "error[local-data] w1",
		"r-raw (0 B on /dev/sda7)", "u-part")
	contents := []facts.Volume{
		{Path: "/dev/sdc"}, {Path: "/dev/sdc1", PartitionLabel: "META"}, {Path: "/dev/sdc2", PartitionLabel: "u-dropped"},
	}
	got := OnWipedDisk(facts.Machine{}, []facts.Disk{{Path: "/dev/sdc", Contents: contents}})
	if len(got) != 1 || !strings.HasSuffix(got[0].Message, ":\n  u-dropped (0 B on /dev/sdc2)") {
		t.Errorf("with a partition that the config lacks, got %v", got)
	}
	if got := OnWipedDisk(dataNode(Loss{}).Machine, nil); len(got) > 0 {
		t.Errorf("with no such disk, got %v", got)
	}
}

func TestAVolumeIsNotUnmountedFromUnderItsUsers(t *testing.T) {
	folders := Mounted(dataNode(Loss{}).Machine, []string{"/var/mnt/disk", "/var/mnt/missing"})
	if !slices.Equal(folders, []string{"/var/mnt/disk"}) {
		t.Fatalf("%v count as mounted", folders)
	}
	replica := facts.Longhorn{Volumes: []facts.LonghornVolume{{Name: "v", Replicas: []facts.Replica{{Node: "w1", Path: "/var/mnt/disk"}}}}}
	for name, c := range map[string]struct {
		claims   facts.Claims
		longhorn facts.Longhorn
		want     finding.Code
	}{
		"a claim": {
			claims: facts.Claims{Volumes: []facts.Claim{{Name: "db/pg", Path: "/var/mnt/disk/pg"}}}, want: finding.LocalData,
		},
		"a pod": {
			claims: facts.Claims{HostPaths: []facts.HostPath{{Pod: "db/pg", Path: "/var/mnt/disk"}}}, want: finding.LocalData,
		},
		"a reader": {
			claims: facts.Claims{ReadOnly: []facts.HostPath{{Pod: "db/pg", Path: "/var/mnt/disk"}}}, want: finding.LocalData,
		},
		"a claim whose pod is away": {
			claims: facts.Claims{Unplaced: []facts.Claim{{Name: "db/pg", Path: "/var/mnt/disk"}}}, want: finding.LocalData,
		},
		"one that has no file here": {claims: facts.Claims{
			Unplaced: []facts.Claim{{Name: "db/pg", Path: "/var/mnt/disk"}}, Filled: map[string]facts.Answer{"/var/mnt/disk": facts.No},
		}},
		"a replica":      {facts.Claims{Node: "w1"}, replica, finding.LocalData},
		"unknown":        {claims: facts.Claims{Problem: "forbidden"}, want: finding.LocalData},
		"another node's": {claims: facts.Claims{Node: "w2"}, longhorn: replica},
		"another folder": {claims: facts.Claims{Volumes: []facts.Claim{{Name: "db/pg", Path: "/var/mnt/disk2"}}}},
	} {
		if got := Unmount(c.claims, c.longhorn, folders); onlyError(got) != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
