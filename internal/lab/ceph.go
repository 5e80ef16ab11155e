package lab

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/rook"
)

const bluestore = "bluestore"

// installRook returns once Ceph is healthy.
func installRook(ctx context.Context, m *machine) error {
	l := m.lab
	var (
		client          kubernetes.Interface
		disks           map[string]string
		onControlPlanes bool
	)
	err := under(l, func() (err error) {
		if l.rook != nil {
			return errors.New("the cluster has Rook already")
		}
		if client = l.admin(); client == nil || !l.cniInstalled {
			return errors.New("it needs Kubernetes with a CNI; install the cluster first")
		}
		disks, onControlPlanes, err = l.disksForRook()
		return err
	})
	if err != nil {
		return err
	}
	if err := rook.Install(ctx, client, disks, onControlPlanes); err != nil {
		return err
	}
	operator := under(l, func() *rook.Operator {
		if l.rook == nil {
			operator := rook.New(client, cephMachines{l}, l.log)
			l.rook = operator
			l.running.Go(func() { operator.Run(l.ctx) })
		}
		return l.rook
	})
	return wait.Until(ctx, settleTimeout, nil, func(context.Context) (string, error) { return operator.Unsettled(), nil })
}

// disksForRook returns the first blank disk, by id, of each worker, or of each
// node if fewer than three workers have one.
func (l *Lab) disksForRook() (disks map[string]string, onControlPlanes bool, err error) {
	all, ofWorkers := map[string]string{}, map[string]string{}
	for _, m := range l.machines {
		if !m.boot.runsPods() {
			continue
		}
		for _, disk := range m.boot.cephHost().Disks {
			ids := slices.DeleteFunc(disk.Links, func(link string) bool { return !strings.Contains(link, "/by-id/") })
			// The link with the WWID sorts last, and another machine's disk does not have it.
			if name := m.boot.nodeName(); disk.Blank && len(ids) > 0 {
				if all[name] = ids[len(ids)-1]; !m.boot.effective.controlPlane {
					ofWorkers[name] = all[name]
				}
				break
			}
		}
	}
	switch {
	case len(all) == 0:
		return nil, false, errors.New("no running node has a blank disk")
	case len(ofWorkers) >= 3:
		return ofWorkers, false, nil
	}
	return all, true, nil
}

func purgeOSD(ctx context.Context, m *machine) error {
	operator := under(m.lab, func() *rook.Operator { return m.lab.rook })
	if operator == nil {
		return errors.New("the cluster has no Rook; install-rook adds it")
	}
	return operator.Purge(ctx, under(m.lab, func() string { return m.osdHost }))
}

// cephLedger is nil without Rook.
func (l *Lab) cephLedger() *rook.Ledger {
	if l.rook == nil {
		return nil
	}
	return new(l.rook.Ledger())
}

// runsPods holds from the kubelet's first sight of its Node in this boot.
// Containers outlive a kubelet that restarts.
func (b *boot) runsPods() bool { return b.up() && b.node != nil && b.inCluster() }

func (b *boot) cephHost() rook.Host {
	host := rook.Host{Boot: b.id}
	if _, p := b.find("EPHEMERAL"); p != nil {
		host.Var = p.uuid + p.id
	}
	for _, d := range b.disksByName() {
		status := b.diskResource(d).TypedSpec()
		disk := rook.Disk{Path: status.DevPath, Links: status.Symlinks, Size: status.Size, Rotational: d.Rotational, Blank: d.isBlank()}
		if d.signature == bluestore {
			disk.OSD = d.id
		}
		host.Disks = append(host.Disks, disk)
	}
	return host
}

func (h kubeletHost) Crashes(pod *corev1.Pod) bool {
	h.lab.mu.Lock()
	defer h.lab.mu.Unlock()
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return h.lab.unreleased(c.Image) }) ||
		h.lab.rook != nil && rook.Crashes(pod, h.cephHost())
}

// cephMachines is the machines as Ceph's daemons see them.
type cephMachines struct{ *Lab }

func (l cephMachines) Running() map[string]rook.Host {
	l.mu.Lock()
	defer l.mu.Unlock()
	hosts := map[string]rook.Host{}
	for _, m := range l.machines {
		if m.boot.runsPods() {
			hosts[m.boot.nodeName()] = m.boot.cephHost()
		}
	}
	return hosts
}

func (l cephMachines) Format(node, path string) (id string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.machines {
		if d, _ := m.device(strings.TrimPrefix(path, "/dev/")); m.boot.runsPods() && m.boot.nodeName() == node && d != nil && d.isBlank() {
			d.filesystem, m.osdHost = newFilesystem(bluestore, ""), node
			m.boot.publishDisks()
			return d.id, true
		}
	}
	return "", false
}
