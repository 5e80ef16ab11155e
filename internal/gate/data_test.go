package gate

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

var (
	lossOfVar  = Loss{Volumes: []string{"EPHEMERAL"}}
	lossOfNode = Loss{Leaves: true}
)

func lossOfDisk(name string) Loss { return Loss{Disks: []facts.Disk{{Path: "/dev/" + name}}} }

// dataNode is w1, with volumes as Talos reports them: the system on sda, user
// volumes on sdb and on a RAID over sdd and sde, and nothing on sdc.
func dataNode(loss Loss) Target {
	partition := func(location, disk, parent, mount string) facts.Provisioned {
		return facts.Provisioned{Type: "partition", Phase: "ready", Location: location, Disk: disk, Parent: parent, MountPath: mount}
	}
	folder := func(kind, parent, mount string) facts.Provisioned {
		return facts.Provisioned{Type: kind, Phase: "ready", Parent: parent, MountPath: mount}
	}
	return Target{Name: "w1", NodeName: "w1", Loss: loss, Machine: facts.Machine{
		Name: "w1", Address: "192.0.2.1", Access: facts.Configured,
		Disks: []facts.Disk{
			{Path: "/dev/sda"}, {Path: "/dev/sdb"}, {Path: "/dev/md0", Beneath: []string{"sdd", "sde"}},
			{Path: "/dev/sdc", Symlinks: []string{"/dev/disk/by-id/c"}, Contents: []facts.Volume{{Path: "/dev/sdc1"}}},
		},
		Volumes: map[string]facts.Provisioned{
			"META":      partition("/dev/sda2", "/dev/sda", "", ""),
			"EPHEMERAL": partition("/dev/sda4", "/dev/sda", "", "/var"),
			"/opt":      folder("overlay", "EPHEMERAL", "/opt"),
			"/var/lib":  folder("directory", "EPHEMERAL", "lib"),
			"/var/mnt":  folder("directory", "EPHEMERAL", "mnt"),
			"KUBELET":   partition("/dev/sda5", "/dev/sda", "/var/lib", "kubelet"),
			"u-dir":     folder("directory", "/var/mnt", "dir"),
			"u-part":    partition("/dev/sda6", "/dev/sda", "/var/mnt", "part"),
			"r-raw":     partition("/dev/sda7", "/dev/sda", "", ""),
			"u-disk":    {Type: "disk", Phase: "ready", Location: "/dev/sdb", Disk: "/dev/sdb", Parent: "/var/mnt", MountPath: "disk"},
			"u-raid":    partition("/dev/md0p1", "/dev/md0", "/var/mnt", "raid"),
			"u-missing": {Type: "partition", Phase: "failed", Parent: "/var/mnt", MountPath: "missing"},
			"x-share":   folder("external", "/var/mnt", "share"),
		},
	}}
}

func claimed(claims ...facts.Claim) *facts.Cluster {
	return &facts.Cluster{Kubernetes: facts.Kubernetes{Reachable: true}, Claims: facts.Claims{Node: "w1", Volumes: claims}}
}

// wantText fails unless the findings' messages and fixes hold every part.
func wantText(t *testing.T, findings finding.List, parts ...string) {
	t.Helper()
	var text string
	for _, f := range findings {
		text += string(f.Severity) + "[" + string(f.Code) + "] " + f.Node + ": " + f.Message + "\nfix: " + f.Fix + "\n"
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestWhichLossTakesAClaim(t *testing.T) {
	losses := []struct {
		name string
		loss Loss
	}{
		{"reboot", Loss{}}, {"var", lossOfVar}, {"kubelet", Loss{Volumes: []string{"KUBELET"}}},
		{"sda", lossOfDisk("sda")}, {"sdb", lossOfDisk("sdb")}, {"sdc", lossOfDisk("sdc")}, {"sdd", lossOfDisk("sdd")}, {"node", lossOfNode},
	}
	for where, want := range map[string]string{
		"/var/openebs/local/pvc-1":      "var sda node",
		"/opt/local-path-provisioner/x": "var sda node",
		"/mnt/through-a-kubelet-mount":  "var sda node",
		"/var/mnt/dir/x":                "var sda node",
		"/var/mnt/missing/x":            "var sda node",
		"/var/mnt/part/x":               "sda node",
		"/var/mnt/part":                 "sda node",
		"/var/mnt/partly":               "var sda node",
		"/var/mnt/part/../x":            "var sda node",
		"/var/mnt/disk/x":               "sdb node",
		"/var/mnt/raid/x":               "sdd node",
		"/var/mnt/share/x":              "node",
		"/var/mnt":                      "var sda sdb sdd node",
		"/var/lib/kubelet/x":            "kubelet sda node",
		"/run/x":                        "node",
		"/dev/sdc":                      "sdc node",
		"/dev/sdc1":                     "sdc node",
		"/dev/disk/by-id/c":             "sdc node",
		"/dev/disk/by-id/c-part1":       "sdc node",
		"/dev/disk/by-partlabel/r-raw":  "sda node",
		"/dev/mapper/unknown":           "sda sdb sdc sdd node",
		"topolvm.io":                    "sda sdb sdc sdd node",
		"hostpath.csi.k8s.io":           "var kubelet sda sdb sdc sdd node",
	} {
		claim := facts.Claim{Name: "db/data", Provisioner: where}
		if where[0] == '/' {
			claim.Path = where
		}
		var got []string
		for _, l := range losses {
			findings, claims := LocalData(claimed(claim), dataNode(l.loss))
			if findings.HasErrors() != slices.Equal(claims, []string{"db/data"}) {
				t.Errorf("%s, %s: %v beside claims %v", where, l.name, findings, claims)
			}
			if findings.HasErrors() {
				got = append(got, l.name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s is lost with %v, want %s", where, got, want)
		}
	}
}

func TestAClaimIsLostWhenItsVolumeIsUnknown(t *testing.T) {
	for name, volumes := range map[string]map[string]facts.Provisioned{
		"silent machine": nil,
		"no EPHEMERAL":   {"STATE": {Type: "partition", Phase: "ready", MountPath: "/system/state"}},
		"loop": {
			"a": {Type: "directory", Phase: "ready", Parent: "b", MountPath: "/var"},
			"b": {Type: "directory", Phase: "ready", Parent: "a", MountPath: "b"},
		},
	} {
		target := dataNode(lossOfVar)
		target.Machine.Volumes = volumes
		if _, claims := LocalData(claimed(facts.Claim{Name: "db/data", Path: "/var/mnt/disk"}), target); len(claims) != 1 {
			t.Errorf("%s: the claim is taken to survive", name)
		}
	}
}

func TestLocalDataNamesEachClaimAndHowToSaveIt(t *testing.T) {
	seen := replicated(2, "hf")
	seen.Claims.Volumes = []facts.Claim{
		{Name: "db/data", Volume: "pv-1", Size: 10 << 30, Path: "/var/openebs/it's", Provisioner: "openebs.io/local"},
		{Name: "db/data", Volume: "pv-0", Size: 1 << 30, Path: "/var/old", Released: true},
		{Name: "db/safe", Volume: "pv-2", Path: "/var/mnt/disk/safe"},
	}
	findings, claims := LocalData(seen, dataNode(lossOfVar))
	if codes(findings) != "local-data" || strings.Join(claims, " ") != "db/data pv:pv-0 longhorn:app/files" {
		t.Fatalf("got %v and %v", findings, claims)
	}
	wantText(t, findings, "error[local-data] w1", "db/data (10 GiB at /var/openebs/it's, openebs.io/local)",
		"db/data (1.0 GiB at /var/old, made by hand, released and kept as volume pv-0)",
		"app/files (2.0 GiB at /var/lib/longhorn/, the last Longhorn replica, last backup: never)",
		`talosctl --nodes 192.0.2.1 copy '/var/openebs/it'\''s' - > pv-1.tar.gz`, `"evictionRequested":true`, "--accept local-data")

	wantText(t, finding.List{EmptiedClaims("w1", append(claims, "longhorn:bare"), false)}, "warning[claims-emptied] w1",
		"are now empty: db/data, released volume pv-0, app/files, Longhorn volume bare", "stay Bound",
		"kubectl --namespace db delete pvc data", "kubectl delete pv pv-0",
		"delete pvc files --wait=false  # or restore", "delete bare in Longhorn")
	wantText(t, finding.List{EmptiedClaims("w1", claims, true)}, "left with the node", "Pending")

	dead := Target{Name: "w1", Loss: lossOfNode}
	findings, _ = LocalData(seen, dead)
	wantText(t, findings, "with w1 the cluster loses", "restore db/safe from a backup")
}

func TestUnknownClaimsShutTheGate(t *testing.T) {
	for want, spoil := range map[string]func(*facts.Cluster){
		"Kubernetes does not answer (refused)": func(c *facts.Cluster) { c.Kubernetes = facts.Kubernetes{Problem: "refused"} },
		"known: forbidden":                     func(c *facts.Cluster) { c.Claims.Problem = "forbidden" },
		"they were not read":                   func(c *facts.Cluster) { c.Claims = facts.Claims{} },
		"not read":                             func(c *facts.Cluster) { c.Claims.Node = "w2" },
		"known: slow":                          func(c *facts.Cluster) { c.Longhorn.Problem = "slow" },
		"/var/x, made by hand)\n  perhaps Longhorn volumes too": func(c *facts.Cluster) {
			c.Longhorn.Problem, c.Claims.Volumes = "slow", []facts.Claim{{Name: "a/b", Path: "/var/x"}}
		},
	} {
		seen := claimed()
		spoil(seen)
		findings, _ := LocalData(seen, dataNode(lossOfVar))
		if codes(findings.Errors()) != "local-data" {
			t.Errorf("%s: got %v", want, findings)
		}
		wantText(t, findings, want)
		if findings, _ := LocalData(seen, dataNode(Loss{})); len(findings) > 0 {
			t.Errorf("%s: a reboot got %v", want, findings)
		}
	}
}

func TestFoldersWithoutAClaimGetOneNote(t *testing.T) {
	seen := claimed(facts.Claim{Volume: "spare", Path: "/var/spare"})
	for _, folder := range []string{
		"/", "/var", "/var/lib", "/opt/cni/bin", "/etc/cni/net.d", "/var/log/pods",
		"/var/lib/kubelet/plugins/x", "/run/flannel", "/var/run/cilium",
		"/sys/fs/bpf", "/dev", "/var/lib/rook/mon-a", "/var/mnt/disk/x", "/var/lib/app", "/var/lib/app", "/var/logbook",
	} {
		seen.Claims.HostPaths = append(seen.Claims.HostPaths, facts.HostPath{Pod: "a/p", Path: folder})
	}
	seen.Claims.Filled = map[string]facts.Answer{"/var/spare": facts.No}
	findings, claims := LocalData(seen, dataNode(lossOfVar))
	const want = "these belong to no claim, and are lost: /var/lib/app (pod a/p), /var/logbook (pod a/p)"
	if len(claims) > 0 || findings.Error() != want || findings[0].Severity != finding.Note {
		t.Errorf("got %v and %v", findings, claims)
	}
}

func TestClaimAt(t *testing.T) {
	claims := facts.Claims{Volumes: []facts.Claim{
		{Name: "a/outer", Path: "/var/data"}, {Name: "a/inner", Path: "/var/data/in"}, {Name: "a/opt", Path: "/opt/local/x"},
		{Name: "a/1", Path: "/var/ebs/1"}, {Name: "a/2", Path: "/var/ebs/2"}, {Name: "a/csi"}, {Path: "/var/spare"},
	}}
	for name, want := range map[string]string{
		"/var/data/": "a/outer", "/var/data/x": "a/outer", "/var/data/in/x": "a/inner", "/var/database": "", "/var/spare": "",
		"/var/ebs": "a/1, a/2", "/var": "a/outer, a/inner, a/1, a/2", "/var/system/overlays/opt-diff/local/x/db": "a/opt",
	} {
		if got := ClaimAt(claims, name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAnOSDsClaimIsLeftToCephsGate(t *testing.T) {
	seen := claimed(facts.Claim{Name: "ceph/set1", Path: "/dev/sdc"}, facts.Claim{Name: "db/data", Path: "/dev/sdc1"})
	seen.Ceph.Clusters = []facts.CephCluster{{Pools: []facts.CephPool{{Size: 3}}, OSDs: []facts.CephDaemon{{Node: "w1", Claim: "ceph/set1"}}}}
	for want, loss := range map[string]Loss{"db/data": lossOfNode, "ceph/set1 db/data": lossOfDisk("sdc")} {
		if _, claims := LocalData(seen, dataNode(loss)); strings.Join(claims, " ") != want {
			t.Errorf("%+v loses %v", loss, claims)
		}
	}
}

func TestARemovalCallsOnlyWhatItWipesLost(t *testing.T) {
	seen := claimed(facts.Claim{Name: "db/kept", Path: "/var/mnt/disk/db"}, facts.Claim{Name: "db/gone", Path: "/var/db"})
	seen.Claims.HostPaths = []facts.HostPath{{Path: "/var/mnt/disk/cache", Pod: "a/kept"}, {Path: "/var/cache", Pod: "a/gone"}}
	removal := Loss{Leaves: true, Volumes: []string{"STATE", "EPHEMERAL"}}
	findings, _ := LocalData(seen, dataNode(removal))
	wantText(t, findings,
		"are lost: /var/cache (pod a/gone)\n", "leave the cluster unwiped: /var/mnt/disk/cache (pod a/kept)\n",
		"/var/mnt/disk/db, made by hand), which is not wiped", "/var/db, made by hand)\n")

	removal.Disks = lossOfDisk("sdb").Disks
	findings, _ = LocalData(seen, dataNode(removal))
	wantText(t, findings, "are lost: /var/mnt/disk/cache (pod a/kept), /var/cache (pod a/gone)\n", "/var/mnt/disk/db, made by hand)\n")
}
