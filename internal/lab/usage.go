package lab

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/protobuf/types/known/emptypb"
)

// bulk returns the sizes of the files that take up room under /var. They have no contents.
func (b *boot) bulk() map[string]uint64 {
	if b.services["kubelet"] == nil {
		return nil
	}
	const (
		layers = imagesPath + "/io.containerd.snapshotter.v1.overlayfs/snapshots"
		mb     = humanize.MByte
	)
	sizes := map[string]uint64{
		imagesPath + "/io.containerd.content.v1.content/blobs/sha256/5f70bf18":                                310 * mb,
		imagesPath + "/io.containerd.metadata.v1.bolt/meta.db":                                                2 * mb,
		layers + "/1/fs/usr/local/bin/kubelet":                                                                280 * mb,
		layers + "/2/fs/usr/local/bin/kube-proxy":                                                             90 * mb,
		kubeletPath + "/pods/6b1d7c52-93e4-4f0a-8a55-0c2f7e1d9b34/volumes/kubernetes.io~empty-dir/cache/data": 12 * mb,
		logPath + "/pods/kube-system_kube-proxy-x7k2p_6b1d7c52-93e4-4f0a-8a55-0c2f7e1d9b34/kube-proxy/0.log":  9 * mb,
	}
	if b.active.controlPlane {
		sizes[logPath+"/audit/kube/kube-apiserver.log"] = 64 * mb
	}
	if b.hasEtcdData() {
		sizes[constants.EtcdDataPath+"/member/snap/db"] = 24 * mb
		sizes[constants.EtcdDataPath+"/member/wal/0000000000000000-0000000000000000.wal"] = 64 * mb
	}
	for _, v := range b.mounted() {
		if p := v.partition; p.isFull() {
			name := p.filledBy + "/data.bin"
			if p.filledBy == imagesPath {
				name = layers + "/3/fs/data.bin"
			}
			sizes[name] = b.available(p, sizes)
		}
	}
	return sizes
}

// available leaves out what XFS keeps for itself.
func (b *boot) available(p *partition, sizes map[string]uint64) uint64 {
	used := p.size / 50
	for name, size := range sizes {
		if b.holder(name) == p {
			used += size
		}
	}
	return p.size - min(used, p.size)
}

func (s *machineService) Mounts(context.Context, *emptypb.Empty) (*machineapi.MountsResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	memory := uint64(s.hardware.Memory)
	stats := []*machineapi.MountStat{
		// The root is a read-only image, and so always looks full.
		{Filesystem: "/dev/loop0", MountedOn: "/", Size: rootSize},
		{Filesystem: "proc", MountedOn: "/proc"},
		{Filesystem: "tmpfs", MountedOn: "/run", Size: memory / 2, Available: memory / 200 * 99},
	}
	mounts, sizes := s.mounted(), s.bulk()
	// STATE is mounted only while Talos writes to it.
	delete(mounts, constants.StateMountPoint)
	for _, folder := range slices.Sorted(maps.Keys(mounts)) {
		v := mounts[folder]
		size := uint64(v.drive.Size)
		stat := &machineapi.MountStat{Filesystem: "/dev/" + s.deviceName(v.drive), MountedOn: folder, Size: size, Available: size - size/50}
		if p := v.partition; p != nil {
			stat.Filesystem, stat.Size, stat.Available = "/dev/"+s.partitionName(v.drive, p), p.size, s.available(p, sizes)
		}
		stats = append(stats, stat)
	}
	return &machineapi.MountsResponse{Messages: []*machineapi.Mounts{{Stats: stats}}}, nil
}

// DiskUsage sends each folder after what is in it, and crosses into other filesystems.
// Like Talos's, it ends with the first path that exists.
func (s *machineService) DiskUsage(request *machineapi.DiskUsageRequest, stream machineapi.MachineService_DiskUsageServer) error {
	files, sizes := under(s.lab, s.files), under(s.lab, s.bulk)
	for _, root := range request.GetPaths() {
		root = path.Join("/", root)
		_, isFile := files[root]
		if _, isFolder := children(files, root); !isFile && !isFolder {
			missing := &machineapi.DiskUsageInfo{Name: root, RelativeName: root, Error: fmt.Sprintf("lstat %s: no such file or directory", root)}
			if err := stream.Send(missing); err != nil {
				return err
			}
			continue
		}
		var found []*machineapi.DiskUsageInfo
		var walk func(name string, depth int32) int64
		walk = func(name string, depth int32) int64 {
			size := int64(max(sizes[name], uint64(len(files[name]))))
			entries, isFolder := children(files, name)
			for _, entry := range slices.Sorted(maps.Keys(entries)) {
				size += walk(path.Join(name, entry), depth+1)
			}
			deepest, threshold := request.GetRecursionDepth(), request.GetThreshold()
			if (deepest <= 0 || depth < deepest) && (isFolder || request.GetAll()) && size >= threshold && (threshold >= 0 || size <= -threshold) {
				found = append(found, &machineapi.DiskUsageInfo{Name: name, RelativeName: path.Join(".", strings.TrimPrefix(name, root)), Size: size})
			}
			return size
		}
		walk(root, 0)
		for _, info := range found {
			if err := stream.Send(info); err != nil {
				return err
			}
		}
		break
	}
	return nil
}
