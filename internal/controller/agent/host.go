package agent

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/cluster/sysfs"
	"github.com/talward/talward/internal/model/facts"
)

// readHost leaves out free pages, which change with every pod and would keep the report busy.
func readHost(sys fs.FS, report *v1alpha1.NodeReportStatus) error {
	read := func(path string) (string, error) {
		text, err := fs.ReadFile(sys, path)
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
		return strings.TrimSpace(string(text)), err
	}
	// The first pass finds the CPUs whose siblings the second reads.
	host, err := sysfs.Topology(read, nil)
	if err != nil {
		return err
	}
	cpus := host.CPUs().List()
	if host, err = sysfs.Topology(read, cpus); err != nil {
		return err
	}
	if report.IsolatedCPUs, err = read("devices/system/cpu/isolated"); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(host.NUMANodes)) {
		node := v1alpha1.NUMANode{
			ID: int32(id), CPUs: host.NUMANodes[id].CPUs, MemoryBytes: int64(host.NUMANodes[id].Memory), HugePages: map[string]int64{},
		}
		for pool, pages := range host.Pages {
			if pool.NUMANode == id {
				node.HugePages[facts.PageSize(pool.Size)] = int64(pages.Total)
			}
		}
		report.NUMANodes = append(report.NUMANodes, node)
	}
	for _, cpu := range cpus {
		if core := host.Siblings[cpu]; strings.ContainsAny(core, ",-") && !slices.Contains(report.Cores, core) {
			report.Cores = append(report.Cores, core)
		}
	}
	return nil
}
