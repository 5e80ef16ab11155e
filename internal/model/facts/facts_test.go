package facts

import (
	"slices"
	"testing"
)

func TestAMachineThatWasNotReadIsUnreachable(t *testing.T) {
	cluster := &Cluster{Machines: []Machine{{Name: "cp1", Access: Maintenance}, {Name: "cp2", Access: Configured}}}
	for name, want := range map[string]Access{"cp1": Maintenance, "cp2": Configured, "w1": Unreachable} {
		if got := cluster.Machine(name); got.Name != name || got.Access != want {
			t.Errorf("%s: got %s, which is %s", name, got.Name, got.Access)
		}
	}
}

func TestStorageThatCannotBeReadMayBeThere(t *testing.T) {
	for name, c := range map[string]struct {
		cluster Cluster
		want    bool
	}{
		"none":            {Cluster{}, false},
		"Ceph":            {Cluster{Ceph: Ceph{Clusters: []CephCluster{{}}}}, true},
		"Longhorn":        {Cluster{Longhorn: Longhorn{Volumes: []LonghornVolume{{}}}}, true},
		"Ceph unread":     {Cluster{Ceph: Ceph{Problem: "forbidden"}}, true},
		"Longhorn unread": {Cluster{Longhorn: Longhorn{Problem: "forbidden"}}, true},
	} {
		if got := c.cluster.HasStorage(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOneBoxHasOneUUIDAndAPortInCommon(t *testing.T) {
	box := Identity{UUID: "u", MACs: []string{"a", "b"}}
	for name, c := range map[string]struct {
		other Identity
		same  bool
	}{
		"with a card replaced":  {Identity{UUID: "u", MACs: []string{"b", "c"}}, true},
		"with its ports unread": {Identity{UUID: "u"}, true},
		"of the same batch":     {Identity{UUID: "u", MACs: []string{"c", "d"}}, false},
		"with its card":         {Identity{UUID: "v", MACs: []string{"a", "b"}}, false},
	} {
		if box.Same(c.other) != c.same || c.other.Same(box) != c.same {
			t.Errorf("%s: want %v both ways", name, c.same)
		}
	}
}

func TestOnlyEvidenceSaysWhereAMachineBootedFrom(t *testing.T) {
	const cmdline = "talos.platform=metal"
	sdBoot := []Volume{{PartitionLabel: "EFI", PartitionUUID: "ab-12"}, {PartitionLabel: "META"}}
	grub := append(slices.Clone(sdBoot), Volume{PartitionLabel: "BOOT"})
	for name, c := range map[string]struct {
		layout  []Volume
		cmdline string
		uki     bool
		boot    Boot
		want    Answer
	}{
		"not installed":          {nil, cmdline, true, Boot{Kexec: Yes}, Unknown},
		"GRUB's first slot":      {grub, "BOOT_IMAGE=/A/vmlinuz", false, Boot{}, Yes},
		"GRUB's second slot":     {grub, "BOOT_IMAGE=/B/vmlinuz", false, Boot{}, Yes},
		"an ISO's GRUB":          {grub, "BOOT_IMAGE=/boot/vmlinuz", false, Boot{Kexec: No, FromPartition: No}, No},
		"kexec":                  {sdBoot, cmdline, false, Boot{Kexec: Yes}, Yes},
		"its own EFI partition":  {sdBoot, cmdline, true, Boot{Kexec: No, FromPartition: Yes, Partition: "AB-12"}, Yes},
		"another EFI partition":  {sdBoot, cmdline, true, Boot{Kexec: No, FromPartition: Yes, Partition: "cd-34"}, No},
		"sd-boot without a UKI":  {sdBoot, cmdline, false, Boot{}, No},
		"GRUB without a UKI":     {grub, cmdline, false, Boot{}, Unknown},
		"kexec unread":           {sdBoot, cmdline, true, Boot{FromPartition: No}, Unknown},
		"the firmware unread":    {sdBoot, cmdline, true, Boot{Kexec: No}, Unknown},
		"no command line to see": {sdBoot, "", false, Boot{Kexec: No, FromPartition: No}, Unknown},
	} {
		m := Machine{
			SystemDisk: "/dev/sdb", Cmdline: c.cmdline, BootedWithUKI: c.uki, Boot: c.boot,
			Disks: []Disk{{Path: "/dev/sda", Contents: grub}, {Path: "/dev/sdb", Contents: c.layout}},
		}
		if got := m.BootedFromDisk(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAMissingUKIShowsAnUnfinishedInstallButOneThatIsThereShowsNothing(t *testing.T) {
	disk := Disk{Path: "/dev/sda", Contents: []Volume{{PartitionLabel: "EFI"}, {PartitionLabel: "META"}}}
	for _, c := range []struct {
		uki         bool
		entry, want Answer
	}{{false, Unknown, No}, {true, Unknown, Unknown}, {false, Yes, Yes}, {true, No, No}} {
		m := Machine{SystemDisk: disk.Path, Disks: []Disk{disk}, Cmdline: "quiet", BootedWithUKI: c.uki, Boot: Boot{Entry: c.entry}}
		if got := m.InstallFinished(); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestVolumesWithoutANodeOrAClaimAreDoubtful(t *testing.T) {
	bound, free, csi := Claim{Name: "a/b", Path: "/var/a"}, Claim{Path: "/var/b"}, Claim{Volume: "csi"}
	anywhere := Claim{Name: "a/c", Path: "/var/c"}
	claims := Claims{Volumes: []Claim{bound, free, csi}, Unplaced: []Claim{anywhere}}
	if got := claims.Doubtful(); !slices.Equal(got, []Claim{anywhere, free}) {
		t.Errorf("got %+v", got)
	}
	if !slices.Equal(claims.Volumes, []Claim{bound, free, csi}) {
		t.Errorf("the volumes have become %+v", claims.Volumes)
	}
}

func TestAnObjectIsTheSameInEveryVersionOfItsAPI(t *testing.T) {
	for _, c := range []struct {
		a, b Ref
		same bool
	}{
		{Ref{"apps/v1", "Deployment", "n", "a"}, Ref{"apps/v1beta1", "Deployment", "n", "a"}, true},
		{Ref{"v1", "Service", "", "a"}, Ref{"v2", "Service", "default", "a"}, true},
		{Ref{"v1", "Service", "", "a"}, Ref{"v1", "Service", "n", "a"}, false},
		{Ref{"v1", "Service", "n", "a"}, Ref{"serving.knative.dev/v1", "Service", "n", "a"}, false},
		{Ref{"v1", "Service", "n", "a"}, Ref{"v1", "Secret", "n", "a"}, false},
		{Ref{"v1", "Service", "n", "a"}, Ref{"v1", "Service", "n", "b"}, false},
	} {
		if c.a.Is(c.b) != c.same || c.b.Is(c.a) != c.same {
			t.Errorf("%#v and %#v: want %v", c.a, c.b, c.same)
		}
	}
}

func TestTheSecretOfATokenIsNamedForItsPublicPart(t *testing.T) {
	if got := TokenSecret("abcdef.0123456789abcdef"); got != "bootstrap-token-abcdef" {
		t.Errorf("got %s", got)
	}
}

func TestAKeyOfSysfsNamesAPoolWithDotsOrSlashes(t *testing.T) {
	for key, want := range map[string]PagePool{
		"devices.system.node.node0.hugepages.hugepages-2048kB.nr_hugepages":     {0, 2 << 20},
		"devices/system/node/node12/hugepages/hugepages-1048576kB/nr_hugepages": {12, 1 << 30},
		"devices.system.node.node0.hugepages.hugepages-2048kB.free_hugepages":   {},
		"kernel.mm.hugepages.hugepages-2048kB.nr_hugepages":                     {},
	} {
		if got, ok := PagePoolOf(key); got != want || ok != (want.Size > 0) {
			t.Errorf("%s: got %+v, %v", key, got, ok)
		}
	}
}

func TestPageSizesAreNamedAsInKubernetes(t *testing.T) {
	for size, want := range map[uint64]string{64 << 10: "64Ki", 2 << 20: "2Mi", 512 << 20: "512Mi", 1 << 30: "1Gi"} {
		if got := PageSize(size); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCPUSettingsHaveOneSpellingWithTheKubeletsDefaults(t *testing.T) {
	static := CPUSettings{"static", "0-1", "restricted", "pod"}
	for name, c := range map[string]struct{ got, want CPUSettings }{
		"nothing set":      {CPUSettings{}.Normal(), CPUSettings{"none", "", "none", "container"}},
		"CPUs in disorder": {CPUSettings{"static", "4,1,0,2", "restricted", "pod"}.Normal(), CPUSettings{"static", "0-2,4", "restricted", "pod"}},
		"one overridden":   {static.With(CPUSettings{Reserved: "3"}), CPUSettings{"static", "3", "restricted", "pod"}},
		"all overridden":   {CPUSettings{"none", "7", "none", "container"}.With(static), static},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", name, c.got, c.want)
		}
	}
}

func TestAUserVolumeIsShortOfRoomLaterThanTheSystems(t *testing.T) {
	for _, c := range []struct {
		path            string
		size, available uint64
		used            int
		short           bool
	}{
		{"/var", 1000, 201, 79, false},
		{"/var", 1000, 200, 80, true},
		{"/var/lib/etcd", 1000, 200, 80, true},
		{"/var/mnt/data", 1000, 101, 89, false},
		{"/var/mnt/data", 1000, 100, 90, true},
		{"/var", 1000, 0, 100, true},
		{"/var", 1000, 2000, 0, false},
		{"/var", 0, 0, 0, false},
	} {
		if f := (Filesystem{Path: c.path, Size: c.size, Available: c.available}); f.Used() != c.used || f.Short() != c.short {
			t.Errorf("%+v: got %d%% and %v", c, f.Used(), f.Short())
		}
	}
}

func TestAPoolsClaimsLeaveOutThoseOnTheirWayOut(t *testing.T) {
	claim := func(name, pool string, deleting bool) NodeClaim {
		return NodeClaim{KarpenterObject: KarpenterObject{Name: name, Labels: map[string]string{NodePoolLabel: pool}, Deleting: deleting}}
	}
	state := &KarpenterState{Claims: []NodeClaim{claim("a", "web", true), claim("b", "db", false), claim("c", "web", false)}}
	for pool, want := range map[string]string{"web": "c", "db": "b"} {
		if got := state.ClaimsOf(pool); len(got) != 1 || got[0].Name != want {
			t.Errorf("%s: got %+v", pool, got)
		}
	}
}

func TestAPrintedKubectlReachesTheManagementCluster(t *testing.T) {
	for kubeconfig, want := range map[string]string{
		"":          "kubectl --context hub -n pools get machines",
		"my config": "kubectl --kubeconfig 'my config' --context hub -n pools get machines",
	} {
		if got := (&Management{Kubeconfig: kubeconfig, Context: "hub", Namespace: "pools"}).Kubectl("get", "machines"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
