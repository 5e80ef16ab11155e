package lab

import (
	"regexp"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/kernel"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
)

const sysctlPrefix = kernel.Sysctl + "."

var perInterface = regexp.MustCompile(`^/proc/sys/net/(?:ipv4|ipv6|mpls)/(?:conf|neigh)/([^/]+)/(.+)$`)

// sysctlPath returns a key's file, and whether the kernel has it. Only a link's own
// name has a folder, and a dot in that name is lost in a key written with dots.
func (s *stack) sysctlPath(key string) (path string, exists bool) {
	path = (&kernel.Param{Key: sysctlPrefix + key}).Path()
	match := perInterface.FindStringSubmatch(path)
	if match == nil {
		return path, true
	}
	name, l := match[1], s.find(match[1])
	return path, !strings.Contains(match[2], "/") && (name == "all" || name == "default" || l != nil && l.name == name)
}

// writeSysctls passes over a key that cannot be written. Talos keeps trying it, and
// holds nothing up for it.
func (b *boot) writeSysctls() {
	var statuses []resource.Resource
	for key, value := range b.effective.sysctls {
		if _, exists := b.stack.sysctlPath(key); exists {
			status := runtime.NewKernelParamStatus(runtime.NamespaceName, sysctlPrefix+key)
			*status.TypedSpec() = runtime.KernelParamStatusSpec{Current: value, Default: "0"}
			statuses = append(statuses, status)
		}
	}
	b.publishOnly(&runtime.KernelParamStatus{}, sysctlPrefix, statuses)
}
