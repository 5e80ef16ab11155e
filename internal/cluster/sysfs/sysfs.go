// Package sysfs reads a machine's NUMA nodes, huge pages and cores from the kernel's
// files, whether through the Talos API or on the machine itself.
package sysfs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"

	"github.com/talward/talward/internal/model/facts"
)

// Reader returns the text of a file, given by its path below /sys. For a file that is not there it returns "".
type Reader func(path string) (string, error)

var memTotal = regexp.MustCompile(`MemTotal:\s+(\d+) kB`)

// Topology reads the NUMA nodes and their huge pages, and the siblings of some CPUs.
func Topology(file Reader, cpus []int) (host facts.Topology, err error) {
	host = facts.Topology{NUMANodes: map[int]facts.NUMANode{}, Pages: map[facts.PagePool]facts.Pages{}, Siblings: map[int]string{}}
	read := func(format string, args ...any) (text string) {
		if err == nil {
			text, err = file("devices/system/" + fmt.Sprintf(format, args...))
		}
		return strings.TrimSpace(text)
	}
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 10, 64)
		return n
	}
	online, _ := cpuset.Parse(read("node/online"))
	for _, id := range online.List() {
		node := facts.NUMANode{CPUs: read("node/node%d/cpulist", id)}
		if match := memTotal.FindStringSubmatch(read("node/node%d/meminfo", id)); match != nil {
			node.Memory = number(match[1]) << 10
		}
		host.NUMANodes[id] = node
		for _, size := range facts.PageSizes {
			folder := fmt.Sprintf("node/node%d/hugepages/hugepages-%dkB", id, size>>10)
			if total := read("%s/nr_hugepages", folder); total != "" {
				host.Pages[facts.PagePool{NUMANode: id, Size: size}] = facts.Pages{
					Total: number(total), Free: number(read("%s/free_hugepages", folder)),
				}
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
