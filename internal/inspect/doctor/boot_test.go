package doctor

import (
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
)

func TestANodeThatRunsFromTheBootMedium(t *testing.T) {
	fromMedium := func(p *patient) {
		p.SystemDisk, p.Disks = "/dev/sda", []facts.Disk{
			{Path: "/dev/sda", Contents: []facts.Volume{{PartitionLabel: "EFI"}, {PartitionLabel: "META"}}},
		}
		p.Cmdline = "talos.platform=metal"
	}
	full := func(p *patient) { p.Filesystems[0].Available = 0 }
	installing := func(p *patient) { p.Entry = journal.Entry{Operation: journal.Install, Started: now} }
	run(t, []diagnosis{
		{
			name: "has one fix", breaks: on("w1", fromMedium, full, installing), want: "error not-booted-from-disk w1",
			says: []string{"talward replace w1 --same-machine"}, omits: []string{"talward apply", "talward repair"},
		},
		{name: "is examined like any other if the file accepts that", want: "error disk-pressure w1, warning not-booted-from-disk w1",
			breaks: func(w *ward) {
				w.Accepted = finding.Accepted{{Code: finding.NotBootedFromDisk}}
				on("w1", fromMedium, full)(w)
			}},
	})
}
