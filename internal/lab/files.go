package lab

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func (b *boot) hasEtcdData() bool {
	entries, _ := os.ReadDir(b.etcdDir)
	return len(entries) > 0
}

// files returns the machine's file system. A path that ends in a slash is an
// empty folder.
func (b *boot) files() map[string]string {
	files := map[string]string{
		"/proc/sys/kernel/random/boot_id": b.id + "\n",
		"/proc/sys/kernel/pid_max":        fmt.Sprintln(pidMax),
		"/proc/loadavg":                   fmt.Sprintf("0.42 0.38 0.31 2/%d 9001\n", b.threads()),
		"/proc/uptime":                    fmt.Sprintf("%.2f 0.00\n", time.Since(b.started).Seconds()),
		"/proc/cmdline":                   b.cmdline() + "\n",
		"/etc/hostname":                   b.hostname() + "\n",
		"/etc/os-release": fmt.Sprintf("NAME=\"Talos\"\nID=talos\nVERSION_ID=%s\nPRETTY_NAME=%q\n",
			b.release.version, b.osImage()),
		"/sys/devices/system/node/online":  kernelRange(0, b.hardware.NUMANodes-1),
		"/sys/devices/system/cpu/online":   kernelRange(0, b.hardware.CPUs-1),
		"/sys/devices/system/cpu/isolated": isolatedCPUs(b.booted.cmdline()) + "\n",
		"/var/":                            "",
	}
	maps.Copy(files, b.firmwareFiles())
	perNode := b.hardware.CPUs / b.hardware.NUMANodes
	for node := range b.hardware.NUMANodes {
		files[fmt.Sprintf("/sys/devices/system/node/node%d/cpulist", node)] = kernelRange(node*perNode, (node+1)*perNode-1)
		memory := uint64(b.hardware.Memory) / uint64(b.hardware.NUMANodes) >> 10
		files[fmt.Sprintf("/sys/devices/system/node/node%d/meminfo", node)] = fmt.Sprintf("Node %d MemTotal: %14d kB\n", node, memory)
	}
	for cpu := range b.hardware.CPUs {
		siblings := kernelRange(cpu&^1, min(cpu|1, b.hardware.CPUs-1))
		files[fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)] = siblings
	}
	for _, pool := range b.pools() {
		count := strconv.FormatUint(b.memory.pages[pool], 10) + "\n"
		files["/sys/"+pool.folder()+"/nr_hugepages"], files["/sys/"+pool.folder()+"/free_hugepages"] = count, count
	}
	for key, value := range b.sysctls() {
		if path, exists := b.stack.sysctlPath(key); exists {
			files[path] = value + "\n"
		}
	}
	for _, v := range b.mounted() {
		if v.partition != nil {
			maps.Copy(files, v.partition.files)
		}
	}
	if p := b.holder(kubeletPath); p != nil && b.services["kubelet"] != nil {
		files[constants.KubeletPKIDir+"/kubelet.crt"], files[constants.KubeletPKIDir+"/kubelet.key"] = "", ""
		if p.kubelet.Certificate != nil {
			// The current one is a link to a file that is named after a time.
			for _, name := range []string{"current", b.started.UTC().Format("2006-01-02-15-04-05")} {
				files[constants.KubeletPKIDir+"/kubelet-client-"+name+".pem"] = string(p.kubelet.Certificate) + string(p.kubelet.Key)
			}
		}
		if b.active.controlPlane {
			files[constants.EtcdDataPath+"/"] = ""
		}
		for name := range b.bulk() {
			files[name] = ""
		}
	}
	return files
}

// kernelRange writes one number without a dash, as the kernel does.
func kernelRange(first, last int) string {
	if first == last {
		return fmt.Sprintln(first)
	}
	return fmt.Sprintf("%d-%d\n", first, last)
}

// children returns what is directly in a folder, and whether each is a folder.
func children(files map[string]string, folder string) (entries map[string]bool, exists bool) {
	entries = map[string]bool{}
	for name := range files {
		if rest, inside := strings.CutPrefix(name, strings.TrimSuffix(folder, "/")+"/"); inside {
			exists = true
			if first, _, deeper := strings.Cut(rest, "/"); first != "" {
				entries[first] = deeper
			}
		}
	}
	return entries, exists
}

func (s *machineService) Read(request *machineapi.ReadRequest, stream machineapi.MachineService_ReadServer) error {
	files, name := under(s.lab, s.files), path.Clean(request.GetPath())
	if name == constants.EtcdDataPath+etcdDatabase {
		return s.sendEtcdDatabase(func(chunk []byte) error { return stream.Send(&common.Data{Bytes: chunk}) })
	}
	if content, ok := files[name]; ok {
		return stream.Send(&common.Data{Bytes: []byte(content)})
	}
	if _, isFolder := children(files, name); isFolder {
		return errors.New("path must be a regular file")
	}
	return status.Errorf(codes.NotFound, "stat %s: no such file or directory", name)
}

func (s *machineService) List(request *machineapi.ListRequest, stream machineapi.MachineService_ListServer) error {
	files, root := under(s.lab, s.files), path.Join("/", request.GetRoot())
	if content, isFile := files[root]; isFile {
		return stream.Send(&machineapi.FileInfo{Name: root, RelativeName: path.Base(root), Size: int64(len(content))})
	}
	if _, exists := children(files, root); !exists {
		return fmt.Errorf("lstat %s: no such file or directory", root)
	}
	var send func(relative string, isDir bool) error
	send = func(relative string, isDir bool) error {
		full := path.Join(root, relative)
		err := stream.Send(&machineapi.FileInfo{Name: full, RelativeName: relative, IsDir: isDir, Size: int64(len(files[full]))})
		depth := strings.Count(relative, "/") + 1
		if err != nil || relative != "." && (!request.GetRecurse() || depth == int(request.GetRecursionDepth())) {
			return err
		}
		entries, _ := children(files, full)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if err := send(path.Join(relative, name), entries[name]); err != nil {
				return err
			}
		}
		return nil
	}
	return send(".", true)
}

func (h kubeletHost) Write(folder string) {
	h.lab.locked(func() {
		if p := h.holder(path.Clean(folder)); p != nil {
			if p.files == nil {
				p.files = map[string]string{}
			}
			p.files[path.Join(folder, "data")] = "written by a pod\n"
		}
	})
}
