package disk

import (
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/model/facts"
)

// ArrayLink is the stable path of a RAID array that Talos makes. Talos's manual leaves the
// host part out, but mdadm stamps it into the name.
func ArrayLink(name string) string { return "/dev/disk/by-id/md-name-talos:" + name }

// Member is a whole disk or a partition that a RAID array takes.
type Member struct {
	// Disk is the one that it is, or is on.
	Disk   facts.Disk
	Volume facts.Volume
}

// Holds names what making an array would destroy on the member, or "".
func (m Member) Holds() string {
	if m.Volume.Path == m.Disk.Path {
		return Foreign(m.Disk)
	} else if m.Volume.Signature == "" {
		return ""
	}
	return describeVolume(m.Volume)
}

// Members returns what Talos takes for an array with a CEL selector, whatever is on it. It passes
// over the system disk, and over a disk in which it sees partitions, though not over those.
func Members(expression string, disks []facts.Disk, system string) (members []Member, _ error) {
	matches, err := volumeMatcher(expression)
	if err != nil {
		return nil, err
	}
	for _, d := range disks {
		whole := facts.Volume{Path: d.Path, Size: d.Size}
		if i := slices.IndexFunc(d.Contents, func(v facts.Volume) bool { return v.Path == d.Path }); i >= 0 {
			whole = d.Contents[i]
			whole.Size = d.Size
		}
		candidates, bound := slices.DeleteFunc(slices.Clone(d.Contents), func(v facts.Volume) bool { return v.Path == d.Path }), facts.Disk{}
		if len(candidates) == 0 || Overlooked(d) != "" {
			candidates, bound = []facts.Volume{whole}, d
		}
		for _, v := range candidates {
			if ok, err := matches(d, v, bound); err != nil {
				return nil, err
			} else if ok && d.Path != system {
				members = append(members, Member{d, v})
			}
		}
	}
	return members, nil
}

// InArray reports whether a disk is part of a RAID array that the kernel has assembled.
func InArray(d facts.Disk, all []facts.Disk) bool {
	return slices.ContainsFunc(all, func(other facts.Disk) bool {
		return strings.HasPrefix(other.Path, "/dev/md") && slices.Contains(other.Beneath, path.Base(d.Path))
	})
}
