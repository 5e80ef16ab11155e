package execute

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// isOld reports whether what answers is the machine that is being removed.
func (o *operation) isOld(m facts.Machine) bool {
	return m.Answers() && m.Identity.Same(facts.Identity{UUID: o.entry.UUID, MACs: o.entry.MACs})
}

// awaitReset waits for maintenance mode. Silence proves nothing: a server may spend minutes
// in its firmware, and then come up with the config that a failed reset has left it.
func (o *operation) awaitReset(ctx context.Context) error {
	silent := finding.NotWiped.Errorf("the machine took the reset and has not answered since, so no wipe is proven").
		Fixf("once it answers, run the same command again. In maintenance mode it has only the address that DHCP gives it: "+
			"talward discover finds that, and the node's install.address names it. If it stays off, pass --accept %s", finding.NotWiped)
	// There is nothing left on the node to protect.
	o.eviction = nil
	var m facts.Machine
	err := o.await(ctx, func(ctx context.Context) (string, error) {
		switch m = o.Observer.Machine(ctx, o.spec); {
		case !o.isOld(m) && (o.isTakenOver(m) || o.node.Accepted.Has(finding.NotWiped)):
			return "", nil
		case !o.isOld(m):
			return "the machine to come back in maintenance mode", nil
		case m.Access == facts.Maintenance:
			return "", nil
		case !m.Settled() || m.BootID == o.entry.BootID:
			return "the machine to go down", nil
		}
		switch left, known := gate.Unwiped(m, map[string]string{"STATE": o.entry.Wipe["STATE"]}); {
		case !known:
			return "Talos to find its partitions", nil
		case len(left) == 0:
			return "", finding.ConfigChanged.Errorf("the machine was wiped, but has got a config again, "+
				"as from its platform's user data or the kernel argument talos.config").
				Fixf("power it off, and run the same command with --accept %s", finding.NotWiped)
		}
		// If it dies now, it is a dead machine with its disk as it was.
		o.entry.ResetSent = false
		return "", o.notWiped([]string{"config"})
	})
	if o.isOld(m) || err != nil && !wait.TimedOut(err) {
		return err
	}
	if o.unseen, o.addressTaken = true, o.isTakenOver(m); o.addressTaken {
		silent = finding.NotWiped.Errorf("the machine took the reset, and another has its address now, so no wipe is proven").
			Fixf("make sure that it is off or wiped, since with its config it would rejoin; then pass --accept %s", finding.NotWiped)
	}
	return o.refuseUnlessAccepted(silent)
}

func (o *operation) isTakenOver(m facts.Machine) bool {
	return m.Answers() && m.Address == o.spec.Address && !o.isOld(m)
}

// finishWipe holds every disk against what was asked for, and wipes what the reset has left.
// Talos ends a reset at the first task that fails, and reboots as if it had not.
func (o *operation) finishWipe(ctx context.Context) error {
	if o.unseen {
		return nil
	}
	var refused error
	err := o.await(ctx, func(ctx context.Context) (pending string, err error) {
		err = o.Observer.Visit(ctx, o.spec, func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
			if !o.isOld(m) || m.Access != facts.Maintenance {
				pending = "the machine to answer in maintenance mode"
				return nil
			}
			o.entry.Disks = o.entry.DisksToWipe(m)
			for i := range o.entry.Disks {
				if pending, refused = o.finishDisk(ctx, m, conn, &o.entry.Disks[i]); pending != "" || refused != nil {
					break
				}
				o.entry.Disks[i].Goal = journal.Reached
			}
			return refused
		})
		return pending, err
	})
	if err == nil {
		// A hook may destroy the machine next.
		return o.record(ctx)
	} else if finding.IsRefusal(err) || refused == nil && !wait.TimedOut(err) {
		return err
	}
	// Talos activates LVM volume groups in maintenance mode too, and only a reset wipes a disk that is held so.
	return o.refuseUnlessAccepted(finding.NotWiped.Errorf("the config is gone, but not every wipe is done: %v", err).
		Fixf("run the same command again. Only a reset wipes a disk that is in use, as by LVM: talward apply %s, and then this command. "+
			"Or wipe it by other means, and pass --accept %s", o.node.Name, finding.NotWiped))
}

// finishDisk wipes one device at most, and then has the caller look again.
func (o *operation) finishDisk(ctx context.Context, m facts.Machine, conn *talos.Conn, wanted *journal.Disk) (pending string, _ error) {
	d, found := wanted.On(m)
	if wanted.Goal == journal.Reached {
		return "", nil
	} else if !found || len(d.Contents) == 0 {
		return "Talos to find the disk with the serial " + cmp.Or(d.Serial, "none"), nil
	}
	device, what := d.Path, disk.Describe(d)
	switch remains := o.entry.Remains(d); wanted.Goal {
	case journal.LosesPartitions:
		// Maintenance mode proves that STATE has no config, and Talos keeps hold of that partition.
		if remains = slices.DeleteFunc(remains, func(v facts.Volume) bool { return v.PartitionLabel == "STATE" }); len(remains) == 0 {
			return "", nil
		}
		device, what = remains[0].Path, remains[0].PartitionLabel
	case journal.LosesSignatures:
		if disk.IsBlank(d) {
			return "", nil
		}
	}
	pending = "Talos to show " + what + " as wiped"
	if slices.Contains(o.wiped, what) {
		return pending, nil
	}
	if err := o.commit(ctx); err != nil {
		return "", err
	}
	o.announce("wiping " + what + " in maintenance mode")
	if err := conn.WipeDevice(ctx, strings.TrimPrefix(device, "/dev/"), device != d.Path); talos.Unanswered(err) {
		return pending, nil
	} else if err != nil {
		return "", rejected("wipe "+what, err)
	}
	if o.wiped = append(o.wiped, what); wanted.Goal == journal.GetsWiped {
		wanted.Goal = journal.LosesSignatures
	}
	return pending, o.record(ctx)
}
