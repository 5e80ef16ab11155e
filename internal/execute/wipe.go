package execute

import (
	"context"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// wipe asks until the machine is seen to act on it. The request goes over the
// connection that has just shown the old partitions, so none is wiped twice.
func (o *operation) wipe(ctx context.Context) error {
	o.announce("wiping " + strings.Join(o.node.Wipes, ", "))
	accepted := false
	return o.await(ctx, func(ctx context.Context) (string, error) {
		answered := false
		pending, err := o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			answered = true
			if o.entry.ResetSent && (!m.Settled() || o.reset && m.BootID != o.entry.BootID) {
				return "", nil
			}
			if pending := gate.Answering(m); pending != "" {
				return pending, nil
			}
			left, known := gate.Unwiped(m, o.entry.Wipe)
			if !known {
				return "Talos to find its partitions", nil
			} else if gate.Wiped(m, o.entry.Wipe) {
				return "", nil
			}
			request, err := o.request(m, left)
			if err != nil {
				return "", err
			}
			// A member that left deletes its data, and joins anew if the machine then reboots.
			if o.risk.LeavesEtcd && m.Etcd.Healthy() && m.BootID == o.node.Seen.BootID {
				return "the member that has left to stop", nil
			} else if o.risk.LeavesEtcd && m.BootID != o.node.Seen.BootID {
				return "", finding.Refuse(finding.ConfigChanged.Errorf("the machine has rebooted since the plan was made, " +
					"and may have joined etcd again").
					Fixf("run the same command again"))
			}
			sentBefore, resetBefore := o.entry.ResetSent, o.reset
			o.entry.ResetSent, o.entry.BootID, o.reset = true, m.BootID, true
			err = o.act(ctx, m, "reset", func(ctx context.Context) error {
				err := conn.Reset(ctx, request)
				accepted = err == nil
				return err
			})
			if err != nil {
				o.entry.ResetSent, o.reset = sentBefore, resetBefore
			}
			return "Talos to take the request", err
		})
		if accepted || o.reset && !answered && o.node.Loss.Leaves {
			return "", err
		}
		return pending, err
	})
}

// request names the data disks as the kernel numbers them now.
func (o *operation) request(m facts.Machine, left []string) (talos.Wipe, error) {
	request := talos.Wipe{SystemDisk: o.node.WipesSystemDisk}
	if !request.SystemDisk {
		request.Volumes = slices.DeleteFunc(slices.Clone(o.node.Loss.Volumes), func(volume string) bool { return !slices.Contains(left, volume) })
	}
	for _, planned := range o.node.DataDisks {
		same := slices.DeleteFunc(slices.Clone(m.Disks), func(d facts.Disk) bool {
			return !disk.Same(d, planned) || m.BootID == o.node.Seen.BootID && d.Path != planned.Path
		})
		if len(same) != 1 {
			return request, finding.Refuse(finding.WipeFailed.Errorf("the disk %s cannot be told from the others any more. The machine has:%s",
				disk.Describe(planned), disk.List(m.Disks)).Fixf("run the same command again"))
		}
		request.Disks = append(request.Disks, same[0].Path)
	}
	return request, nil
}

// awaitWipe proves the wipe by the partitions' ids.
func (o *operation) awaitWipe(ctx context.Context) error {
	return o.watch(ctx, func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		left, known := gate.Unwiped(m, o.entry.Wipe)
		switch {
		case m.Access == facts.Maintenance:
			return "", finding.NodeUnhealthy.Errorf("the machine came back in maintenance mode").
				Fixf("check that it boots from its disk and not from the installation media; if its config is gone: talward apply %s", m.Name)
		case o.reset && m.BootID == o.entry.BootID:
			return "the machine to go down", nil
		case !known:
			return strings.TrimSuffix("Talos to make the partitions anew: "+m.Volumes["EPHEMERAL"].Problem, ": "), nil
		case !gate.Wiped(m, o.entry.Wipe):
			return "", o.notWiped(left)
		}
		o.expected = m
		return gate.Answering(m), nil
	})
}

func (o *operation) notWiped(left []string) error {
	return finding.WipeFailed.Errorf("the machine has rebooted, but still has its old %s: Talos's reset failed after it had answered OK",
		strings.Join(left, " and ")).
		Fixf("run the same command again; the machine's console shows why a reset fails")
}
