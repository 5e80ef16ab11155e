package lab

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/kubelet"
)

// faults are those that a reboot ends. The others are in a partition's contents.
type faults struct {
	podsStuck, memoryExhausted, pidsExhausted bool
	clockSkew                                 time.Duration
}

// conditions returns what the kubelet finds. It watches the filesystems of its own folder and of the images.
func (b *boot) conditions() kubelet.Conditions {
	found := kubelet.Conditions{HasCNI: b.lab.cniInstalled, PodsStuck: b.podsStuck}
	if b.holder(kubeletPath).isFull() || b.holder(imagesPath).isFull() {
		found.Pressures = append(found.Pressures, corev1.NodeDiskPressure)
	}
	if b.memoryExhausted {
		found.Pressures = append(found.Pressures, corev1.NodeMemoryPressure)
	}
	if b.pidsExhausted {
		found.Pressures = append(found.Pressures, corev1.NodePIDPressure)
	}
	return found
}

var errNotBooted = errors.New("the machine has not booted with a config yet")

// fault changes a machine whose services have started, and waits until Kubernetes has heard of any pressure.
func fault(change func(*boot) error) func(context.Context, *machine) error {
	return func(ctx context.Context, m *machine) error {
		err := m.whileOn(func(b *boot) error {
			if b.services["kubelet"] == nil || !b.up() {
				return errNotBooted
			}
			err := change(b)
			if b.kubelet != nil && !b.kubelet.crashed {
				b.logConditions()
			}
			return err
		})
		if err != nil {
			return err
		}
		return m.lab.await(ctx, func() string {
			b := m.boot
			if !b.up() || b.node == nil || b.kubelet.crashed || !b.inCluster() || !m.lab.takesWrites() {
				return ""
			}
			for _, pressure := range b.conditions().Pressures {
				reported := func(c corev1.NodeCondition) bool { return c.Type == pressure && c.Status == corev1.ConditionTrue }
				if !slices.ContainsFunc(b.node.Status.Conditions, reported) {
					return "the kubelet to report " + string(pressure)
				}
			}
			return ""
		})
	}
}

// untilNextBoot is a fault that cannot fail.
func untilNextBoot(change func(*boot)) func(context.Context, *machine) error {
	return fault(func(b *boot) error {
		change(b)
		return nil
	})
}

func fillDisk(ctx context.Context, m *machine) error {
	folders, err := m.volumeFolders(ctx)
	if err != nil {
		return err
	}
	return fault(func(b *boot) error {
		folders = slices.DeleteFunc(folders, func(folder string) bool { return b.holder(folder) != b.holder(kubeletPath) })
		folder := append(folders, imagesPath)[0]
		b.holder(folder).filledBy = folder
		return nil
	})(ctx, m)
}

// volumeFolders returns the folders of the machine's local and hostPath PersistentVolumes, if Kubernetes is there to say.
func (m *machine) volumeFolders(ctx context.Context) (folders []string, _ error) {
	var host *machineConfig
	var node string
	m.lab.locked(func() {
		if m.boot.up() && m.boot.effective.complete() && m.lab.apiReady && m.lab.hasQuorum() {
			host, node = m.lab.serving().members[0].effective, m.boot.nodeName()
		}
	})
	if host == nil {
		return nil, nil
	}
	admin, err := controlplane.Admin(m.lab.apiServer, host.kubeCA)
	if err != nil {
		return nil, err
	}
	client := kubernetes.NewForConfigOrDie(admin).CoreV1()
	volumes, err := client.PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := client.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, err
	}
	for i := range volumes.Items {
		switch spec := &volumes.Items[i].Spec; {
		case !pinnedTo(spec, node) && !usedBy(spec, pods.Items):
		case spec.Local != nil:
			folders = append(folders, path.Clean(spec.Local.Path))
		case spec.HostPath != nil:
			folders = append(folders, path.Clean(spec.HostPath.Path))
		}
	}
	return folders, nil
}

func pinnedTo(volume *corev1.PersistentVolumeSpec, node string) bool {
	if volume.NodeAffinity == nil || volume.NodeAffinity.Required == nil {
		return false
	}
	return slices.ContainsFunc(volume.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, node)
		})
	})
}

func usedBy(volume *corev1.PersistentVolumeSpec, pods []corev1.Pod) bool {
	claim := volume.ClaimRef
	return claim != nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.Namespace == claim.Namespace && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		})
	})
}

func killKubelet(b *boot) error {
	b.holder(kubeletPath).kubeletCorrupt = true
	if b.kubelet != nil {
		b.startKubelet(b.kubelet.from)
	}
	return nil
}

func breakEtcd(ctx context.Context, m *machine) error {
	err := m.whileOn(func(b *boot) error {
		if !b.hasEtcdData() {
			return errors.New("the machine has no etcd data")
		}
		b.holder(constants.EtcdDataPath).etcdFault = errEtcdCorrupt
		return nil
	})
	if err != nil {
		return err
	}
	return m.lab.await(ctx, func() string {
		if m.boot != nil && m.boot.member != nil {
			return "etcd to fail"
		}
		return ""
	})
}

func outwaitJoin(b *boot) error {
	if s := b.services["etcd"]; s == nil || s.state != preparing || b.hasEtcdData() {
		return errors.New("the machine is not waiting to join etcd")
	}
	b.setService("etcd", failed, false)
	return nil
}

// fillEtcd raises the alarm as a member does that has outgrown its quota.
func fillEtcd(ctx context.Context, m *machine) error {
	var full *member
	err := m.whileOn(func(b *boot) error {
		if full = b.member; full == nil {
			return errors.New("etcd is not running on the machine")
		}
		return nil
	})
	if err == nil {
		_, err = full.Server.Alarm(ctx, &etcdserverpb.AlarmRequest{
			Action: etcdserverpb.AlarmRequest_ACTIVATE, MemberID: full.id(), Alarm: etcdserverpb.AlarmType_NOSPACE,
		})
	}
	return err
}

// takesWrites reports whether a change to a Kubernetes object would be stored.
func (l *Lab) takesWrites() bool {
	return l.hasQuorum() && !l.kubernetesStopped && l.endpointServed() &&
		!slices.ContainsFunc(l.serving().members, func(b *boot) bool { return b.etcdAlarmed })
}

func switchKubernetes(on bool) func(context.Context, *machine) error {
	return func(ctx context.Context, m *machine) error {
		l := m.lab
		l.locked(func() { l.kubernetesStopped = !on })
		err := l.await(ctx, func() string {
			if on && !l.hasQuorum() || l.apiReady == l.endpointServed() {
				return ""
			}
			return "the API server"
		})
		if err != nil {
			return err
		}
		return l.settle(ctx)
	}
}

// A slow machine takes slowFactor times as long for everything in its timings, and slowCall to start on each call.
const (
	slowFactor = 5
	slowCall   = 50 * time.Millisecond
)

func (m *machine) timings() Timings {
	t := m.hardware.Timings
	if m.slow.Load() {
		return Timings{
			Boot: slowFactor * t.Boot, Install: slowFactor * t.Install,
			Shutdown: slowFactor * t.Shutdown, Controllers: slowFactor * t.Controllers,
		}
	}
	return t
}

func setHidden(hidden bool) func(context.Context, *machine) error {
	return func(_ context.Context, m *machine) error {
		m.hidden.Store(hidden)
		return nil
	}
}

func setSlow(slow bool) func(context.Context, *machine) error {
	return func(_ context.Context, m *machine) error {
		m.slow.Store(slow)
		return nil
	}
}
