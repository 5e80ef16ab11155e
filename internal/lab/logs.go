package lab

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/base/wait"
)

// serviceLog is the last lines that a service has printed in this boot. It has a
// lock of its own, because etcd logs while the lab's is held.
type serviceLog struct {
	mu      sync.Mutex
	lines   []string
	dropped int
}

const logLines = 1000

// Write takes one line.
func (l *serviceLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines = append(l.lines, string(line)); len(l.lines) > logLines {
		l.lines, l.dropped = l.lines[1:], l.dropped+1
	}
	return len(line), nil
}

// from returns the lines that are left from a position on, and the position after them.
func (l *serviceLog) from(position int) (lines []string, next int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines[max(position-l.dropped, 0):]), l.dropped + len(l.lines)
}

func (s *machineService) Logs(request *machineapi.LogsRequest, stream machineapi.MachineService_LogsServer) error {
	name := request.GetId()
	if name != "kubelet" && request.GetNamespace() != constants.SystemContainerdNamespace {
		return fmt.Errorf("container %q not found", name)
	}
	log := cmp.Or(map[string]*serviceLog{"kubelet": &s.kubeletLog, "etcd": &s.etcdLog}[name], &serviceLog{})
	lines, next := log.from(0)
	// A log exists from the service's first start.
	started := func() bool { return s.services[name].isHealthy() || !hasHealthCheck(name) && s.services[name] != nil }
	if len(lines) == 0 && !under(s.lab, started) {
		return fmt.Errorf("log %q was not registered", name)
	}
	if tail := int(request.GetTailLines()); tail >= 0 {
		lines = lines[max(len(lines)-tail, 0):]
	}
	for ; ; lines, next = log.from(next) {
		if len(lines) > 0 {
			if err := stream.Send(&common.Data{Bytes: []byte(strings.Join(lines, ""))}); err != nil {
				return err
			}
		}
		if !request.GetFollow() || !wait.Sleep(stream.Context(), controllerTick) {
			return nil
		}
	}
}

// logKubelet prints in the JSON format that Talos sets, where only an error has no verbosity.
func (b *boot) logKubelet(caller, message, failure string) {
	rest := `"v":0`
	if failure != "" {
		rest = fmt.Sprintf(`"err":%q`, failure)
	}
	_, _ = fmt.Fprintf(&b.kubeletLog, `{"ts":%.3f,"caller":%q,"msg":%q,%s}`+"\n", float64(b.now().UnixMicro())/1000, caller, message, rest)
}

func (b *boot) logKubeletStart(run *kubeletRun, corrupt bool) {
	if run.crashed && !corrupt {
		_, _ = fmt.Fprintf(&b.kubeletLog, `E%s       5 run.go:72] "command failed" err="failed to parse kubelet flag: unknown flag: --%s"`+"\n",
			b.now().UTC().Format("0102 15:04:05.000000"), crashFlag)
		return
	}
	b.logKubelet("app/server.go:529", "Kubelet version", "")
	if corrupt {
		b.logKubelet("kubelet/kubelet.go:1688", "Failed to start ContainerManager",
			`start cpu manager error: could not restore state from checkpoint: checkpoint is corrupted, please drain this node and `+
				`delete the CPU manager checkpoint file "/var/lib/kubelet/cpu_manager_state" before restarting Kubelet`)
		return
	}
	b.logKubelet("app/server.go:1262", "Started kubelet", "")
	b.logConditions()
}

// logConditions prints what a running kubelet says about the machine's troubles.
func (b *boot) logConditions() {
	found := b.conditions()
	for _, pressure := range found.Pressures {
		resource := map[corev1.NodeConditionType]string{
			corev1.NodeDiskPressure: "ephemeral-storage", corev1.NodeMemoryPressure: "memory", corev1.NodePIDPressure: "pids",
		}[pressure]
		_, _ = fmt.Fprintf(&b.kubeletLog,
			`{"ts":%d,"caller":"eviction/eviction_manager.go:376","msg":"Eviction manager: attempting to reclaim","v":0,"resourceName":%q}`+"\n",
			b.now().UnixMilli(), resource)
		if pressure == corev1.NodeDiskPressure {
			b.logKubelet("kubelet/kubelet.go:1607", "Image garbage collection failed multiple times in a row",
				fmt.Sprintf("Failed to garbage collect required amount of images. Attempted to free %d bytes, but only found 0 bytes eligible to free.",
					b.holder(imagesPath).size/5))
		}
		b.logKubelet("eviction/eviction_manager.go:441", "Eviction manager: unable to evict any pods from the node", "")
	}
	if found.PodsStuck {
		b.logKubelet("kubelet/pod_workers.go:1324", "Error syncing pod, skipping",
			`failed to "KillContainer" for "app" with KillContainerError: "rpc error: code = DeadlineExceeded desc = context deadline exceeded"`)
	}
	if !found.HasCNI && !b.effective.installsCNI {
		b.logKubelet("kubelet/kubelet.go:3011", "Container runtime network not ready",
			"NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized")
	}
}

var dialFailure = regexp.MustCompile(`dial tcp .*`)

// asKubeletSees puts the address that Talos gives the kubelet in place of the lab's
// private one. KubePrism takes a connection that it cannot pass on, and closes it.
func (b *boot) asKubeletSees(err error) string {
	text, server := err.Error(), strings.TrimPrefix(b.effective.endpoint, "https://")
	if b.effective.kubePrism {
		text, server = dialFailure.ReplaceAllString(text, "EOF"), "127.0.0.1:7445"
	}
	return strings.ReplaceAll(text, b.lab.apiServer, server)
}

func (b *boot) logEtcd(level, caller, message string, failure error) {
	rest := ""
	if failure != nil {
		rest = fmt.Sprintf(`,"error":%q`, failure)
	}
	_, _ = fmt.Fprintf(&b.etcdLog, `{"level":%q,"ts":%q,"caller":%q,"msg":%q%s}`+"\n",
		level, b.now().UTC().Format(time.RFC3339Nano), caller, message, rest)
}

// logEtcdExit prints the last words of a member that cannot run.
func (b *boot) logEtcdExit(err error) {
	switch {
	case errors.Is(err, errEtcdRemoved):
		b.logEtcd("warn", "etcdserver/server.go:848", "server error", err)
		b.logEtcd("warn", "etcdserver/server.go:849", "data-dir used by this member must be removed", nil)
	case errors.Is(err, errEtcdCorrupt):
		b.logEtcd("fatal", "etcdserver/bootstrap.go:644", "failed to read WAL, cannot be repaired", err)
	default:
		b.logEtcd("fatal", "etcdmain/etcd.go:183", "discovery failed", err)
	}
}
