package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

var removedMember = regexp.MustCompile(`permanently removed from the cluster|rejected .* by removed member`)

func (e *exam) etcd() {
	if len(e.members) == 0 {
		e.quorum()
		return
	}
	before := len(e.findings)
	alarmed := e.alarms()
	for _, member := range e.members {
		e.member(member)
	}
	for _, p := range e.planes {
		if p.Settled() && !p.explained && (!alarmed || !p.Etcd.Running) {
			e.plane(p)
		}
	}
	if voters := len(e.voters()); voters%2 == 0 && len(e.findings) == before &&
		!slices.ContainsFunc(e.planes, func(p *patient) bool { return p.explained }) {
		e.findings.Add(finding.EvenControlPlanes.Warnf("etcd survives no more failures with %d members than with %d", voters, voters-1).
			Fixf("add a control plane to the file, then talward apply"))
	}
}

func (e *exam) voters() []facts.Member {
	return slices.DeleteFunc(slices.Clone(e.members), func(m facts.Member) bool { return m.Learner })
}

// named reports whether a member has the node's hostname.
func (p *patient) named(member facts.Member) bool {
	return sameHost(member.Name, p.Name) || sameHost(member.Name, p.NodeName)
}

func (e *exam) findPlane(matches func(*patient) bool) *patient {
	if i := slices.IndexFunc(e.planes, matches); i >= 0 {
		return e.planes[i]
	}
	return nil
}

func (e *exam) memberState(p *patient) string {
	service, known := p.service("etcd")
	switch {
	case p.keepsData():
		return "in maintenance mode, with its data partition still there"
	case p.Access == facts.Maintenance:
		return "blank"
	case p.Access != facts.Configured:
		return string(p.Access)
	case !p.Settled():
		return p.Stage
	case p.etcdData() == facts.No && len(e.members) == 0:
		return "etcd has no data"
	case !p.Etcd.Running && known:
		return "etcd " + e.condition(p, service)
	}
	return e.quote(p.Etcd.Problem)
}

func (e *exam) alarms() bool {
	var alarms []facts.Alarm
	var asked *patient
	var defrags []string
	for _, p := range e.planes {
		if len(p.Alarms) > 0 && (asked == nil || p.EtcdSize > asked.EtcdSize) {
			alarms, asked = p.Alarms, p
		}
		if p.Etcd.Running {
			defrags = append(defrags, p.talosctl()+" etcd defrag")
		}
	}
	if asked == nil {
		return false
	}
	disarm := asked.talosctl() + " etcd alarm disarm"
	if slices.ContainsFunc(alarms, func(a facts.Alarm) bool { return a.Kind == "NOSPACE" }) {
		e.findings.Add(finding.EtcdAlarm.Errorf("etcd is past its quota (NOSPACE) and refuses writes: "+
			"on %s the database has %s, of which %s is in use\n"+
			"If most of it is in use, raise quota-backend-bytes in cluster.etcd.extraArgs too.",
			asked.Name, humanize.IBytes(asked.EtcdSize), humanize.IBytes(asked.EtcdInUse)).
			Fixf("%s\n%s", strings.Join(defrags, "\n"), disarm))
	}
	for _, alarm := range alarms {
		if alarm.Kind == "NOSPACE" {
			continue
		}
		f := finding.EtcdAlarm.Errorf("etcd refuses writes, because member %016x has raised %s", alarm.Member, alarm.Kind).Fixf("%s", disarm)
		if p := e.findPlane(func(p *patient) bool { return p.Etcd.MemberID == alarm.Member }); p != nil {
			f.Message += " on " + p.Name
			f.Fix = e.wipe(p) + "\n" + disarm
		}
		e.findings.Add(f)
	}
	e.outage = e.outage || !e.Facts.Kubernetes.Reachable
	return true
}

// member looks for the machine behind an entry of the list.
func (e *exam) member(member facts.Member) {
	if e.findPlane(func(p *patient) bool { return p.Etcd.MemberID == member.ID }) != nil {
		return
	}
	p := e.findPlane(func(p *patient) bool { return p.named(member) })
	id := gate.MemberID(member)
	label := fmt.Sprintf("etcd member %s (%s)", id, cmp.Or(e.quote(member.Name), "never started"))
	weight := fmt.Sprintf("and still counts as one of its %d voters", len(e.voters()))
	if member.Learner {
		weight = "and as a learner keeps any other control plane from joining"
	}
	switch {
	case p != nil && (p.Entry.Open() || len(p.Misplaced) > 0):
	case p != nil && p.Access == facts.Maintenance:
		e.report(p, finding.StaleMember.Errorf("the machine is blank, in maintenance mode, but %s was left behind, %s", label, weight).
			Fixf("talward apply %s to have it rejoin, or talward remove %[1]s", p.Name))
	case p != nil && p.Etcd.MemberID == 0:
		// It may well be the member of a node that cannot say so.
	case p == nil && e.hasReadyStray(member):
	case member.Name == "" && e.findPlane(e.joining) != nil:
	case p != nil:
		// To talward remove, this member would stand for the node that has its name.
		e.findings.Add(finding.StaleMember.Errorf("%s is left from an earlier life of that node, %s", label, weight).
			Fixf("%s etcd remove-member %s", p.talosctl(), id))
	default:
		e.findings.Add(finding.StaleMember.Errorf("%s is on no machine of the file, %s", label, weight).Fixf("talward remove %s", id))
	}
}

func (e *exam) hasReadyStray(member facts.Member) bool {
	for name, node := range e.Facts.Kubernetes.Nodes {
		if node.Ready && sameHost(member.Name, name) {
			return true
		}
	}
	return false
}

// joining reports whether a control plane's etcd is on its way up.
func (e *exam) joining(p *patient) bool {
	service, _ := p.service("etcd")
	return p.Settled() && (p.Etcd.Running && e.justBooted(p) &&
		e.age(p, p.Programs["etcd"].Since) < grace && lastLine(p.Logs["etcd"], removedMember) == "" ||
		!p.Etcd.Running && e.starting(p, service))
}

// plane looks for a control plane's member in the list.
func (e *exam) plane(p *patient) {
	service, _ := p.service("etcd")
	listed := slices.ContainsFunc(e.members, func(m facts.Member) bool {
		return m.ID == p.Etcd.MemberID || p.Etcd.MemberID == 0 && p.named(m)
	})
	later := "give it two minutes, then talward doctor " + p.Name
	switch {
	case p.Etcd.Healthy() && listed:
		return
	case p.Etcd.Healthy():
		e.report(p, finding.EtcdNotMember.Errorf("it runs an etcd cluster of its own, apart from that of %s", memberNames(e.members)).
			Fixf("take a snapshot of each with talosctl etcd snapshot, decide which to keep, and wipe the other's control planes"))
	case p.Etcd.Learner && e.age(p, p.Programs["etcd"].Since) < grace:
		e.report(p, finding.EtcdLearner.Warnf("its etcd member is a learner that is catching up").Fixf("%s", later))
	case p.Etcd.Learner:
		e.report(p, finding.EtcdLearner.Errorf("its etcd member is still a learner after %s, "+
			"so it does not vote, and no other control plane can join%s",
			span(e.age(p, p.Programs["etcd"].Since)), e.logged(lastLine(p.Logs["etcd"], complaint))).
			Fixf("let it reach port 2380 of the other control planes; "+
				"Talos gives up promoting it after ten minutes, and then: talward repair %s", p.Name))
	case e.joining(p):
		e.report(p, finding.EtcdMemberDown.Warnf("its etcd is starting").Fixf("%s", later))
	case listed:
		e.down(p)
	case service.State == "Preparing":
		e.report(p, finding.EtcdNotMember.Errorf("it has not joined etcd: the service %s", e.condition(p, service)).
			Fixf("let it reach ports 2379 and 2380 of the other control planes, then talward reboot %s", p.Name))
	case service.State == "Failed":
		// Talos tries to join for half an hour, and again only after a boot.
		e.report(p, finding.EtcdNotMember.Errorf("it has not joined etcd, and no longer tries: the service %s", e.condition(p, service)).
			Fixf("talward reboot %s", p.Name))
	default:
		e.report(p, finding.EtcdNotMember.Errorf("its member was removed from etcd, which has %s; it cannot rejoin with its old data",
			memberNames(e.members)).
			Fixf("talward repair %s", p.Name))
	}
	p.explained = true
}

func (e *exam) down(p *patient) {
	f := finding.EtcdMemberDown.Errorf("%s", e.memberState(p)).Fixf("%s", e.wipe(p))
	if p.Etcd.Running {
		f.Message += e.logged(lastLine(p.Logs["etcd"], complaint))
		f.Fix = "check that it reaches port 2380 of the other control planes; to start it afresh, " + f.Fix
	}
	e.cause(p, f)
}

func memberNames(members []facts.Member) string {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = cmp.Or(member.Name, gate.MemberID(member))
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
