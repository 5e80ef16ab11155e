package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/talward/talward/internal/base/finding"
)

const (
	// noticeableSkew leaves room for a workstation that keeps time loosely.
	noticeableSkew = 30 * time.Second
	// harmfulSkew is how far Kubernetes backdates the certificates that it signs.
	harmfulSkew = 5 * time.Minute
)

func (e *exam) clock(p *patient) {
	clock, reference := p.Clock, "this workstation"
	off := clock.Ahead
	if clock.Server != "" {
		off, reference = clock.AheadOfServer, "its time server "+clock.Server
		if own := clock.AheadOfServer - clock.Ahead; own.Abs() >= noticeableSkew && !e.reportedOwnClock() {
			e.findings.Add(finding.ClockWrong.Warnf("this workstation's clock is %s that of %s", offset(own), clock.Server).
				Fixf("set this workstation's clock"))
		}
	}
	fix := fmt.Sprintf("let the node reach its time servers on UDP port 123; %s get timeservers names them", p.talosctl())
	if p.NTS {
		fix = fmt.Sprintf("let the node reach its time servers on TCP port 4460 and UDP port 123, "+
			"with nothing in between that answers NTP itself; %s get timeservers names them\n"+
			"or, for plain NTP, %s; then talward apply %s", p.talosctl(), p.PlainNTP, p.Name)
	}
	_, unsynced := p.Unmet["time"]
	switch {
	// Talos's call for the time uses plain NTP, whatever the node syncs by.
	case unsynced && p.NTS && clock.Server != "" && off.Abs() < harmfulSkew:
		e.cause(p, finding.ClockWrong.Errorf("its clock is not in sync, and etcd and the kubelet wait for that\n"+
			"%s answers plain NTP, but this node syncs by NTS and has no fallback.", e.quote(clock.Server)).Fixf("%s", fix))
	case off.Abs() >= harmfulSkew:
		e.cause(p, finding.ClockWrong.Errorf("its clock is %s %s, so certificates look out of date to it or to others", offset(off), reference).
			Fixf("%s", fix))
	case unsynced:
		e.cause(p, finding.ClockWrong.Errorf("its clock is not in sync, and etcd and the kubelet wait for that").Fixf("%s", fix))
	case off.Abs() >= noticeableSkew:
		e.report(p, finding.ClockWrong.Warnf("its clock is %s %s", offset(off), reference).Fixf("%s", fix))
	}
}

func (e *exam) reportedOwnClock() bool {
	return slices.ContainsFunc(e.findings, func(f finding.Finding) bool { return f.Code == finding.ClockWrong && f.Node == "" })
}

func offset(ahead time.Duration) string {
	if ahead < 0 {
		return span(-ahead) + " behind"
	}
	return span(ahead) + " ahead of"
}

// span rounds to the largest unit of which there are at least two.
func span(d time.Duration) string {
	unit, name := time.Second, "seconds"
	switch {
	case d >= 2*day:
		unit, name = day, "days"
	case d >= 2*time.Hour:
		unit, name = time.Hour, "hours"
	case d >= 2*time.Minute:
		unit, name = time.Minute, "minutes"
	}
	return fmt.Sprintf("%d %s", d.Round(unit)/unit, name)
}

const day = 24 * time.Hour
