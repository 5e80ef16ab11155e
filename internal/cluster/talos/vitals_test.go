package talos

import (
	"reflect"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"

	"github.com/talward/talward/internal/model/facts"
)

func TestOtherFilesystemsAreNotCounted(t *testing.T) {
	const volume = "/var/lib/kubelet/pods/1/volumes/nfs"
	var mounts []*machineapi.MountStat
	for _, mount := range [][2]string{
		{"tmpfs", "/run"}, {"/dev/sda6", "/var"}, {"/dev/sda6", "/var/lib/kubelet"}, {"/dev/sda7", "/var/lib/containerd"},
		{"/dev/sdb1", "/var/mnt/data"}, {"nas:/export", volume},
	} {
		mounts = append(mounts, &machineapi.MountStat{Filesystem: mount[0], MountedOn: mount[1], Size: 100})
	}
	found, inside := filesystems(mounts)
	want := []facts.Filesystem{{Path: "/var", Size: 100}, {Path: "/var/lib/containerd", Size: 100}, {Path: "/var/mnt/data", Size: 100}}
	if !reflect.DeepEqual(found, want) {
		t.Errorf("the filesystems are %v", found)
	}

	walk := []facts.Folder{
		{Path: "/var/lib/containerd/layers", Size: 40}, {Path: "/var/lib/containerd", Size: 40},
		{Path: volume + "/films", Size: 900}, {Path: volume, Size: 900}, {Path: "/var/lib/kubelet", Size: 930}, {Path: "/var", Size: 990},
	}
	largest := []facts.Folder{{Path: "/var/lib/kubelet", Size: 30}, {Path: "/var", Size: 50}}
	if got := ownFolders("/var", walk, inside); !reflect.DeepEqual(got, largest) {
		t.Errorf("/var has %v", got)
	}
	if got := ownFolders("/var/lib/containerd", walk[:2], inside); !reflect.DeepEqual(got, walk[:2]) {
		t.Errorf("the separate volume has %v", got)
	}
}
