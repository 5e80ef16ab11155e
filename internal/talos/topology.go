package talos

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"k8s.io/utils/cpuset"

	"github.com/talward/talward/internal/snapshot"
)

// readText returns "" for a file that is not there.
func (c *Conn) readText(ctx context.Context, path string) (string, error) {
	text, err := c.readSmall(ctx, path)
	if Code(err) == codes.NotFound {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

var memTotal = regexp.MustCompile(`MemTotal:\s+(\d+) kB`)

// ReadTopology reads the NUMA nodes and their huge pages, and the siblings of some CPUs.
func (c *Conn) ReadTopology(ctx context.Context, cpus []int) (host snapshot.Topology, err error) {
	host = snapshot.Topology{NUMANodes: map[int]snapshot.NUMANode{}, Pages: map[snapshot.PagePool]snapshot.Pages{}, Siblings: map[int]string{}}
	read := func(format string, args ...any) (text string) {
		if err == nil {
			text, err = c.readText(ctx, "/sys/devices/system/"+fmt.Sprintf(format, args...))
		}
		return text
	}
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 10, 64)
		return n
	}
	// Talos writes a status once the kernel has answered, so the pools read after it are final.
	written := map[snapshot.PagePool]uint64{}
	parameters, err := safe.StateListAll[*runtime.KernelParamStatus](ctx, c.client.COSI)
	for parameter := range parameters.All() {
		if pool, isPool := snapshot.PagePoolOf(strings.TrimPrefix(parameter.Metadata().ID(), "sys.")); isPool {
			written[pool] = number(strings.TrimSpace(parameter.TypedSpec().Current))
		}
	}

	online, _ := cpuset.Parse(read("node/online"))
	for _, id := range online.List() {
		node := snapshot.NUMANode{CPUs: read("node/node%d/cpulist", id)}
		if match := memTotal.FindStringSubmatch(read("node/node%d/meminfo", id)); match != nil {
			node.Memory = number(match[1]) << 10
		}
		host.NUMANodes[id] = node
		for _, size := range snapshot.PageSizes {
			pool, folder := snapshot.PagePool{NUMANode: id, Size: size}, fmt.Sprintf("node/node%d/hugepages/hugepages-%dkB", id, size>>10)
			if total := read("%s/nr_hugepages", folder); total != "" {
				count, sized := written[pool]
				host.Pages[pool] = snapshot.Pages{Total: number(total), Free: number(read("%s/free_hugepages", folder)), Sized: sized, Written: count}
			}
		}
	}
	for _, cpu := range cpus {
		host.Siblings[cpu] = read("cpu/cpu%d/topology/thread_siblings_list", cpu)
	}
	if err == nil && online.IsEmpty() {
		err = errors.New("the kernel shows no NUMA nodes")
	}
	return host, err
}
