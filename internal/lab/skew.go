package lab

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/base/version"
)

// KubernetesLedger is how the versions of Kubernetes's components moved.
type KubernetesLedger struct {
	// Changes are in the order in which the components started on their new versions.
	Changes []VersionChange `json:"changes"`
	// SkewBroken counts the times that a component came to break the version skew
	// rules, and OutOfRange those that one started on a Talos that does not support it.
	SkewBroken int `json:"skewBroken"`
	OutOfRange int `json:"outOfRange"`
	// Violations describes each of both.
	Violations []string `json:"violations"`
}

// VersionChange is a component's start on another version than before.
type VersionChange struct {
	Node      string `json:"node"`
	Component string `json:"component"`
	From      string `json:"from"`
	To        string `json:"to"`
}

const (
	apiServer = "kube-apiserver"
	kubeProxy = "kube-proxy"
)

// mayLag is by how many minors each component may be older than the newest API server.
var mayLag = map[string]version.Minor{apiServer: 1, "kube-controller-manager": 1, "kube-scheduler": 1, "kubelet": 3, kubeProxy: 3}

// noteStart records that a component has started from an image.
func (b *boot) noteStart(component, image string) {
	to, err := version.OfImage(image)
	if err != nil || b.lab.unpublished(image) {
		return
	}
	ledger := &b.lab.kubernetes
	if from, ran := b.components[component]; ran && from != to {
		ledger.Changes = append(ledger.Changes, VersionChange{Node: b.name, Component: component, From: from.String(), To: to.String()})
		if component == apiServer && to.Minor > from.Minor+1 {
			ledger.violate(&ledger.SkewBroken, "%s: %s skipped a minor from %s to %s", b.name, component, from, to)
		}
	}
	b.components[component] = to
	if component != kubeProxy && (to.Minor < b.release.oldestKubernetes || to.Minor > b.release.newestKubernetes) {
		ledger.violate(&ledger.OutOfRange, "%s: %s %s ran on Talos %s", b.name, component, to, b.release.version)
	}
	b.lab.judgeSkew()
}

func (k *KubernetesLedger) violate(count *int, format string, args ...any) {
	*count++
	k.Violations = append(k.Violations, fmt.Sprintf(format, args...))
}

// judgeSkew counts a component once for as long as it stays out of line. A machine
// that reboots counts with what it ran, and one that is off does not count.
func (l *Lab) judgeSkew() {
	on := slices.DeleteFunc(slices.Clone(l.machines), func(m *machine) bool { return m.boot == nil })
	var servers []version.Minor
	for _, m := range on {
		if v, runs := m.components[apiServer]; runs {
			servers = append(servers, v.Minor)
		}
	}
	if len(servers) == 0 {
		return
	}
	oldest, newest := slices.Min(servers), slices.Max(servers)
	skewed := map[[2]string]bool{}
	for _, m := range on {
		for _, component := range slices.Sorted(maps.Keys(m.components)) {
			v, key := m.components[component], [2]string{m.name, component}
			skewed[key] = component != apiServer && v.Minor > oldest || v.Minor < newest-mayLag[component]
			if skewed[key] && !l.skewed[key] {
				l.kubernetes.violate(&l.kubernetes.SkewBroken, "%s: %s %s ran with API servers from %s to %s", m.name, component, v, oldest, newest)
			}
		}
	}
	l.skewed = skewed
}

func (h kubeletHost) Started(pod *corev1.Pod) {
	if pod.Labels["k8s-app"] == kubeProxy {
		h.lab.locked(func() { h.noteStart(kubeProxy, pod.Spec.Containers[0].Image) })
	}
}
