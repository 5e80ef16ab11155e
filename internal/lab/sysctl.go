package lab

import (
	"maps"
	"regexp"
	"slices"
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

// defaultSysctls are those that Talos sets in every boot, with a config or without.
var defaultSysctls = strings.Fields(
	`dev.tty.ldisc_autoload=0 dev.tty.legacy_tiocsti=0 fs.aio-max-nr=1048576 fs.inotify.max_user_instances=8192
	fs.protected_fifos=2 fs.protected_hardlinks=1 fs.protected_regular=2 fs.protected_symlinks=1 fs.suid_dumpable=0
	kernel.dmesg_restrict=1 kernel.kptr_restrict=2 kernel.panic=10 kernel.perf_event_paranoid=3 kernel.pid_max=262144
	kernel.randomize_va_space=2 kernel.unprivileged_bpf_disabled=1 kernel.yama.ptrace_scope=2
	net.bridge.bridge-nf-call-ip6tables=1 net.bridge.bridge-nf-call-iptables=1 net.core.bpf_jit_harden=2
	net.ipv4.icmp_echo_ignore_broadcasts=1 net.ipv4.icmp_ignore_bogus_error_responses=1 net.ipv4.ip_forward=1
	net.ipv4.ip_local_reserved_ports=50000,50001 net.ipv4.tcp_keepalive_intvl=60 net.ipv4.tcp_keepalive_time=600
	net.ipv6.conf.default.accept_ra=2 net.ipv6.conf.default.forwarding=1
	user.max_user_namespaces=0 vm.overcommit_memory=1 vm.unprivileged_userfaultfd=0`)

// kernelSysctls are what the kernel has before Talos writes anything, where that is not 0.
var kernelSysctls = map[string]string{
	"dev.tty.ldisc_autoload": "1", "fs.aio-max-nr": "65536", "fs.inotify.max_user_instances": "128", "fs.inotify.max_user_watches": "18744",
	"fs.protected_hardlinks": "1", "fs.protected_symlinks": "1", "kernel.ctrl-alt-del": "1", "kernel.dmesg_restrict": "1",
	"kernel.perf_event_paranoid": "3", "kernel.pid_max": "32768", "kernel.randomize_va_space": "2", "kernel.unprivileged_bpf_disabled": "2",
	"net.bridge.bridge-nf-call-ip6tables": "1", "net.bridge.bridge-nf-call-iptables": "1", "net.ipv4.icmp_echo_ignore_broadcasts": "1",
	"net.ipv4.icmp_ignore_bogus_error_responses": "1", "net.ipv4.ip_local_reserved_ports": "", "net.ipv4.tcp_keepalive_intvl": "75",
	"net.ipv4.tcp_keepalive_time": "7200", "net.ipv6.conf.default.accept_ra": "1", "user.max_user_namespaces": "11028",
}

// sysctls returns Talos's own, with the config's over them.
func (b *boot) sysctls() map[string]string {
	values := map[string]string{}
	for _, setting := range slices.Concat(defaultSysctls, b.release.moreSysctls) {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	if b.effective != nil {
		maps.Copy(values, b.effective.sysctls)
	}
	return values
}

// writeSysctls passes over a key that cannot be written. Talos keeps trying it, and
// holds nothing up for it.
func (b *boot) writeSysctls() {
	var statuses []resource.Resource
	for key, value := range b.sysctls() {
		if _, exists := b.stack.sysctlPath(key); exists {
			status := runtime.NewKernelParamStatus(runtime.NamespaceName, sysctlPrefix+key)
			*status.TypedSpec() = runtime.KernelParamStatusSpec{Current: value, Default: "0"}
			if before, known := kernelSysctls[key]; known {
				status.TypedSpec().Default = before
			}
			statuses = append(statuses, status)
		}
	}
	b.publishOnly(&runtime.KernelParamStatus{}, sysctlPrefix, statuses)
}
