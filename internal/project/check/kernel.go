package check

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// parameter is a sysctl or a sysfs key.
type parameter struct {
	machineconfig.Value
	key string
	// file is its path below /proc/sys or /sys.
	file string
}

// parameterFile turns a key into a path as Talos does: where a dot comes first,
// dots and slashes swap.
func parameterFile(key string) string {
	if i := strings.IndexAny(key, "./"); i >= 0 && key[i] == '.' {
		key = strings.NewReplacer(".", "/", "/", ".").Replace(key)
	}
	return strings.TrimPrefix(path.Clean(key), "/")
}

// parameters returns the entries that count, and reports those that lose to another.
func (c *checker) parameters(s Subject, setting string) (list []parameter) {
	for _, section := range s.Config.All(setting) {
		for key, value := range section.Entries() {
			p := parameter{value, key, parameterFile(key)}
			if i := slices.IndexFunc(list, func(other parameter) bool { return other.file == p.file }); i < 0 {
				list = append(list, p)
			} else if list[i].Text() != p.Text() {
				c.report(s, value, finding.Shadowed.Warnf("%s is also set by %s, and only one of the two values takes effect",
					value.Field(), list[i].Field()).
					Fixf("set it in one place"))
			}
		}
	}
	return list
}

var hugePagePool = regexp.MustCompile(`^(?:devices/system/node/(node\d+)|kernel/mm)/hugepages/hugepages-(\d+)kB/nr_hugepages$`)

// kubeletSysctls are the values that the kubelet demands, since Talos runs it with protectKernelDefaults.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// sysctlRoots are the folders of /proc/sys.
var sysctlRoots = []string{"abi", "crypto", "debug", "dev", "fs", "fscache", "kernel", "net", "sunrpc", "user", "vm", "xen"}

func (c *checker) kernelParameters(s Subject) {
	type pool struct {
		parameter
		numaNode, size string
	}
	var pools []pool
	for _, p := range c.parameters(s, "machine.sysctls") {
		if want, fixed := kubeletSysctls[p.file]; fixed && strings.TrimSpace(p.Text()) != want {
			c.report(s, p.Value, finding.KubeletInvalid.Errorf("the kubelet insists on %s being %s, and would not start again", p.key, want).
				Fixf("take it out"))
		}
		if top, below, _ := strings.Cut(p.file, "/"); !slices.Contains(sysctlRoots, top) || top == "net" && strings.HasPrefix(below, "inet") {
			c.report(s, p.Value, finding.Shadowed.Warnf("Linux has no /proc/sys/%s, so Talos fails to set %s again and again", p.file, p.key).
				Fixf("take it out, or write the Linux name of the setting; a key below /sys goes in machine.sysfs"))
		}
		if p.file == "vm/nr_hugepages" {
			pools = append(pools, pool{parameter: p, size: defaultHugePage(s)})
		}
	}
	for _, p := range c.parameters(s, "machine.sysfs") {
		switch match := hugePagePool.FindStringSubmatch(p.file); {
		case strings.HasPrefix(p.file, "sys/"):
			c.report(s, p.Value, finding.Shadowed.Warnf("Talos would write %s to /sys/%s, which does not exist", p.key, p.file).
				Fixf("leave sys out of the key"))
		case match != nil:
			pools = append(pools, pool{p, match[1], match[2]})
		case path.Base(p.file) == "nr_hugepages":
			c.report(s, p.Value, finding.HugePages.Errorf("the kernel has no file for %s, so the node would get no huge pages", p.key).
				Fixf("write it as devices.system.node.node0.hugepages.hugepages-2048kB.nr_hugepages; 1 GiB pages are hugepages-1048576kB"))
		}
	}
	for _, p := range pools {
		if _, err := strconv.ParseUint(strings.TrimSpace(p.Text()), 10, 64); err != nil {
			c.report(s, p.Value, finding.HugePages.Errorf("%s is a count of pages, and the kernel would refuse %q", p.key, c.plain(p.Value)).
				Fixf("divide the size by the size of a page"))
		}
		other := slices.IndexFunc(pools, func(other pool) bool { return other.size == p.size && other.key != p.key })
		if p.numaNode == "" && other >= 0 {
			c.report(s, p.Value,
				finding.HugePages.Warnf("%s and %s size the same huge pages, so Talos resizes the pool twice whenever any kernel parameter changes",
					p.key, pools[other].key).
					Fixf("keep one form: the keys for each NUMA node, or the one for the machine"))
		}
	}
}

// defaultHugePage returns the size in kB of the pages that vm.nr_hugepages counts.
func defaultHugePage(s Subject) string {
	setsGigabytePages := func(arg string) bool { return strings.EqualFold(strings.TrimSuffix(arg, "B"), "default_hugepagesz=1G") }
	if slices.ContainsFunc(kernelArgs(s), setsGigabytePages) {
		return "1048576"
	}
	return "2048"
}

func kernelArgs(s Subject) (args []string) {
	for _, arg := range s.Image.KernelArgs {
		args = append(args, arg.Value)
	}
	for _, arg := range s.Config.Get("machine.install.extraKernelArgs").Items() {
		args = append(args, arg.Text())
	}
	return args
}
