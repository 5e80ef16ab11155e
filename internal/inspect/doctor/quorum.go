package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// damagedData is what etcd logs as it gives up on its files.
var damagedData = regexp.MustCompile(`crc mismatch|failed to read WAL|failed to recover v3 backend|` +
	`failed to find database snapshot|freepages: failed|invalid database`)

// prospect is what a control plane can do for a quorum.
type prospect int

const (
	// runs is a member that is up, and says that it has no leader.
	runs prospect = iota
	// mayReturn is one whose data is, or may be, still there.
	mayReturn
	// gone is one whose data is known to be wiped or damaged.
	gone
)

func (p *patient) etcdData() facts.Answer {
	if data := gate.EtcdData(p.Machine); data != facts.Unknown {
		return data
	}
	return p.EtcdData
}

// keepsData reports whether a machine in maintenance mode has only lost its config.
func (p *patient) keepsData() bool {
	return p.Access == facts.Maintenance && p.SystemDisk != "" &&
		slices.ContainsFunc(p.Disks, func(d facts.Disk) bool { return d.HasPartition("EPHEMERAL") || d.HasPartition("ETCD") })
}

func (p *patient) prospect() prospect {
	switch {
	case len(p.Misplaced) > 0 && !p.Etcd.Running, p.keepsData():
		return mayReturn
	case p.Etcd.Running && p.Etcd.MemberID != 0 && p.Etcd.Leader == 0:
		return runs
	case p.Etcd.Running:
		// It may be only starting, or slow to answer.
		return mayReturn
	case p.Access == facts.Maintenance, p.etcdData() == facts.No, lastLine(p.Logs["etcd"], damagedData) != "":
		return gone
	}
	return mayReturn
}

func (e *exam) planesThat(wanted prospect) []*patient {
	return slices.DeleteFunc(slices.Clone(e.planes), func(p *patient) bool { return p.prospect() != wanted })
}

// hasExisted reports whether any machine shows that there has been a cluster.
func (e *exam) hasExisted() bool {
	return slices.ContainsFunc(e.Facts.Machines, func(m facts.Machine) bool { return m.Traces.Joined == facts.Yes }) ||
		e.findPlane(func(p *patient) bool { return p.etcdData() == facts.Yes || p.Entry.Backup != nil }) != nil
}

// lacksQuorum reports whether a cluster has been there, and shows no working etcd now.
func (e *exam) lacksQuorum() bool {
	return len(e.members) == 0 && !e.Facts.Kubernetes.Reachable && e.hasExisted()
}

// beyondReturn reports whether too few control planes are left with data to make a quorum.
func (e *exam) beyondReturn() bool { return 2*len(e.planesThat(gone)) >= len(e.planes) }

// quorum is for when no member gives the list.
func (e *exam) quorum() {
	if e.Facts.Kubernetes.Reachable {
		// There is a quorum, among members that cannot be asked.
		for _, p := range e.planes {
			if p.Settled() && !p.explained {
				e.down(p)
			}
		}
		return
	}
	e.outage = e.outage || len(e.planes) > 0
	anySettled := e.findPlane(func(p *patient) bool { return p.Settled() }) != nil
	switch {
	case !anySettled && (!e.hasExisted() || e.findPlane(func(p *patient) bool { return p.Access == facts.Maintenance }) == nil):
		// What is said of each machine is all that is known.
	case !e.hasExisted() && e.findPlane(func(p *patient) bool { return !p.Answers() }) == nil:
		f := finding.NoCluster.Errorf("etcd has never been started, so there is no cluster yet").Fixf("talward apply")
		if e.findings.Has(finding.NotBootedFromDisk) {
			f.Fix = "once the control plane boots from its disk: " + f.Fix
		}
		e.findings.Add(e.unlessUnderWay(f))
	default:
		f := finding.EtcdNoQuorum.Errorf("etcd has no quorum, so Kubernetes is down; pods that run keep running")
		for _, p := range e.planes {
			f.Message += "\n" + p.Name + ": " + strings.ReplaceAll(e.memberState(p), "\n", "\n  ")
		}
		e.findings.Add(e.unlessUnderWay(f.Fixf("%s", e.regainQuorum())))
	}
}

// regainQuorum puts a restore last, since that throws away every member's data.
func (e *exam) regainQuorum() string {
	if p := e.findPlane(func(p *patient) bool { return p.Entry.Backup != nil }); p != nil {
		return p.Entry.Command()
	}
	running, absent, lost := e.planesThat(runs), e.planesThat(mayReturn), e.planesThat(gone)
	needed := len(e.planes)/2 + 1
	var lines []string
	switch {
	case !e.hasExisted():
		return "bring back " + list(absent, "and") + ", to see whether there is a cluster"
	case len(running) >= needed:
		return "let the control planes reach each other on port 2380, and wipe none meanwhile"
	case len(absent) == 0:
		return fmt.Sprintf("the data of %s is gone, so the quorum cannot come back, and only a restore helps:\n%s",
			list(lost, "and"), e.restore())
	case e.beyondReturn():
		// The file may have just grown by the blank ones, and without a quorum nobody lists the members.
		lines = append(lines, fmt.Sprintf("bring back etcd on %s first, for the newest data", list(absent, "and")))
	case needed-len(running) == 1:
		lines = append(lines, "bring back etcd on "+list(absent, "or")+", and wipe no control plane meanwhile")
	default:
		lines = append(lines, fmt.Sprintf("bring back etcd on %d of %s, and wipe no control plane meanwhile",
			needed-len(running), list(absent, "and")))
	}
	for _, p := range absent {
		if p.keepsData() {
			lines = append(lines, fmt.Sprintf("%s needs only its config for that, and this leaves its disk as it is:\n%s", p.Name, reconfigure(p)))
		}
	}
	silent := slices.DeleteFunc(slices.Clone(absent), func(p *patient) bool { return p.Access != facts.Unreachable })
	if e.beyondReturn() {
		then := "\n" + e.restore()
		if len(silent) > 0 {
			then = " talward doctor prints its commands"
		}
		lines = append(lines, fmt.Sprintf("that makes no quorum if %s had joined etcd, and then only a restore helps:%s",
			list(lost, "and"), then))
	}
	if len(silent) > 0 && len(running)+len(absent)-len(silent) < needed {
		lines = append(lines, fmt.Sprintf("only if %s cannot be brought back, and will stay off:\n%s", list(silent, "and"), e.restore()))
	}
	return strings.Join(lines, "\n")
}

// reconfigure gives a machine its config with no etcd to join and no Kubernetes to keep a Lease.
func reconfigure(p *patient) string {
	return fmt.Sprintf("talward apply %s --accept %s --accept %s", shell.Word(p.Name), finding.NoCluster, finding.NoLease)
}

// restore returns the commands, each on a line, with all that the restore will ask to have accepted.
func (e *exam) restore() string {
	accepts, readable, served := "", false, false
	for _, p := range e.planes {
		if p.Settled() && p.etcdData() != facts.No {
			accepts += " --accept " + shell.Word(finding.Grant{Code: finding.LocalData, Node: p.Name}.String())
			readable, served = readable || p.prospect() != gone, served || p.Etcd.Running
		}
	}
	if e.findPlane(func(p *patient) bool { return !p.Answers() }) != nil {
		accepts += " --accept " + string(finding.RestoreUnproven)
	}
	if !readable {
		return "talward etcd restore FILE" + accepts + "\nFILE is your newest snapshot; talward keeps those that it took in .talward/*/snapshots"
	}
	if !served {
		accepts += " --accept " + string(finding.SnapshotUnverified)
	}
	return "talward etcd snapshot etcd.snapshot\ntalward etcd restore etcd.snapshot" + accepts
}

func list(patients []*patient, conjunction string) string {
	names := make([]string, len(patients))
	for i, p := range patients {
		names[i] = p.Name
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
	}
	return strings.Join(names, "")
}
