package ceph

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

const (
	// missedPolls make a status frozen.
	missedPolls = 3
	// slowPoll is how long one poll may take, however short the interval.
	slowPoll = 15 * time.Second
)

// vital checks mean that redundancy or room is short. A mute does not hide them,
// and no fix suggests allowing them.
var vital = []string{
	"MON_DOWN", "OSD_DOWN", "OSD_HOST_DOWN", "PG_DEGRADED", "PG_AVAILABILITY", "PG_DAMAGED", "OBJECT_UNFOUND",
	"OSD_FULL", "OSD_BACKFILLFULL", "POOL_FULL", "POOL_BACKFILLFULL", "PG_BACKFILL_FULL", "PG_RECOVERY_FULL",
}

// echoes are the checks that a daemon leaves in the status for a poll after it is back.
var echoes = regexp.MustCompile(`^(MON_DOWN|MGR_DOWN|OSD_([A-Z]+_)?DOWN|OSD_FLAGS|PG_DEGRADED|PG_AVAILABILITY|` +
	`OBJECT_MISPLACED|TOO_FEW_OSDS|MON_DISK_(LOW|CRIT)|error)$`)

// health requires a status that is fresh, newer than the daemons, and good.
func (c cluster) health(file spec.CephGate) (findings finding.List) {
	if findings = c.freshness(); findings.Has(finding.CephStale) {
		return findings
	}
	outdated := len(findings) > 0
	var lines, allowable []string
	for _, check := range c.Status.Checks {
		isVital, isWarning := slices.Contains(vital, check.Code), check.Severity == "HEALTH_WARN"
		switch {
		case isWarning && slices.Contains(spec.Values(file.AllowWarnings), check.Code):
		// Ceph lists a muted check, and leaves it out of the health.
		case !isVital && (check.Muted || c.Status.Health == "HEALTH_OK"):
		case outdated && echoes.MatchString(check.Code):
		case c.explains(check):
		default:
			lines = append(lines, "\n"+check.Code+": "+check.Message)
			if isWarning && !isVital && !echoes.MatchString(check.Code) {
				allowable = append(allowable, check.Code)
			}
		}
	}
	if len(lines) == 0 && (c.Status.Health == "HEALTH_OK" || len(c.Status.Checks) > 0 || outdated) {
		return findings
	}
	unhealthy := finding.CephUnhealthy.Errorf("%s is %s%s", c, cmp.Or(c.Status.Health, "of unknown health"), strings.Join(lines, "")).
		Fixf("wait for Ceph to recover, or see what it needs:\n%s", c.toolbox("health detail"))
	if len(allowable) > 0 {
		unhealthy.Source = file.Source
		unhealthy.Fix += fmt.Sprintf("\nor, if you have judged it harmless, say so in the cluster file:\ngates: {ceph: {allowWarnings: [%s]}}",
			strings.Join(append(spec.Values(file.AllowWarnings), allowable...), ", "))
	}
	return append(findings, unhealthy)
}

// freshness compares the cluster's times with each other. The workstation's clock
// is used only if the API server did not tell its own.
func (c cluster) freshness() finding.List {
	status, operator := c.Status, c.seen.Ceph.Operator
	now := cmp.Or(c.seen.Ceph.Now, c.seen.Taken)
	interval := cmp.Or(status.Interval, time.Minute)
	limit := max(missedPolls*interval, slowPoll)
	var changed time.Time
	for _, d := range slices.Concat(c.Mons, c.OSDs) {
		if !c.isDown(d) && d.Since.After(changed) {
			changed = d.Since
		}
	}
	stale := func(format string, args ...any) finding.Finding {
		return finding.CephStale.Errorf("the status of %s %s", c, fmt.Sprintf(format, args...)).Fixf("%s", c.wakeOperator())
	}
	pending := func(event string) finding.List {
		return finding.List{finding.CephPending.Errorf("the status of %s was taken before %s; Rook polls every %s", c, event, interval).
			Fixf("wait for the next poll")}
	}
	switch age := now.Sub(status.Checked); {
	case status.Disabled:
		return finding.List{stale("is not refreshed: its health check is disabled").Fixf("%s%s",
			c.kubectl("patch cephcluster "+c.Name+` --type merge -p '{"spec":{"healthCheck":{"daemonHealth":{"status":{"disabled":false}}}}}'`),
			c.inGit())}
	case status.Checked.IsZero():
		return finding.List{stale("has never been taken")}
	case age > limit && operator.Ready && now.Sub(operator.Since).Abs() < limit:
		// A drain moves the operator, and it polls again once it has started.
		return pending("the operator started")
	case age > limit:
		return finding.List{stale("is %s old, and Rook should refresh it every %s", age.Round(time.Second), interval)}
	case -age > limit || changed.Sub(now) > limit:
		return finding.List{stale("cannot be dated: it, or a pod of Ceph's, has a time %s in the future",
			max(-age, changed.Sub(now)).Round(time.Second)).
			Fixf("set the clocks of the nodes right")}
	case !status.Checked.After(changed):
		return pending("the last of its mons and OSDs became ready")
	}
	return nil
}

func (c cluster) wakeOperator() string {
	operator := c.seen.Ceph.Operator
	kubectl := "kubectl -n " + shell.Word(cmp.Or(operator.ID, c.Namespace))
	if node, exists := c.seen.Kubernetes.Nodes[operator.Node]; exists && !node.Ready {
		return "the operator is on " + operator.Node + ", which is not Ready; move it:\n" +
			kubectl + " delete pod -l app=rook-ceph-operator --wait=false"
	}
	return "see that Rook's operator runs, and what it says:\n" + kubectl + " logs deployment/rook-ceph-operator --tail 50"
}

// explains reports whether the absent daemons account for all of a failing check.
func (c cluster) explains(check facts.CephCheck) bool {
	mons, osds := filter(c.Mons, c.isAbsent), filter(c.OSDs, c.isAbsent)
	switch check.Code {
	case "MON_DOWN":
		return atMost(check, len(mons))
	case "OSD_DOWN":
		return atMost(check, len(osds))
	case "PG_DEGRADED", "OBJECT_MISPLACED":
		return len(osds) > 0
	case "OSD_FLAGS":
		// Rook sets noout on the domain of a cordoned node.
		return c.Budgets.NoOut && c.isAbsentFrom(c.Budgets.Draining) && atMost(check, 1)
	case "PG_AVAILABILITY":
		return len(osds) > 0 && slices.ContainsFunc(c.Pools, func(pool facts.CephPool) bool {
			return c.copiesLeft(pool, c.isAbsent) < pool.MinSize
		})
	case "MON_DISK_LOW", "MON_DISK_CRIT":
		return c.curesMonDisks(check)
	case "MGR_DOWN":
		return c.displaced(c.Mgrs)
	case "MDS_INSUFFICIENT_STANDBY", "FS_DEGRADED", "FS_WITH_FAILED_MDS":
		return c.displaced(c.MDSs)
	}
	for _, kind := range bucketTypes {
		if check.Code == "OSD_"+strings.ToUpper(kind)+"_DOWN" {
			others := buckets(filter(c.OSDs, func(d daemon) bool { return !c.isAbsent(d) }), kind)
			return atMost(check, len(filter(buckets(osds, kind), func(name string) bool { return !slices.Contains(others, name) })))
		}
	}
	return false
}

var leadingCount = regexp.MustCompile(`^\d+`)

// atMost reads the count in a message such as "2 osds down". Ceph can have marked
// a daemon down whose pod is ready, and only this shows it.
func atMost(check facts.CephCheck, expected int) bool {
	count, _ := strconv.Atoi(leadingCount.FindString(check.Message))
	return expected > 0 && count <= expected
}

var monsNamed = regexp.MustCompile(`^mons? (\S+) (?:is|are) `)

// curesMonDisks reports whether "mons a,b are low on available space" is only
// about the node that is to be repaired.
func (c cluster) curesMonDisks(check facts.CephCheck) bool {
	match := monsNamed.FindStringSubmatch(check.Message)
	return match != nil && !slices.ContainsFunc(strings.Split(match[1], ","), func(id string) bool {
		return !slices.ContainsFunc(c.Mons, func(d daemon) bool {
			return d.ID == id && c.goes(d) && (c.target.Down || c.isDown(d) || c.losesStore(d))
		})
	})
}

// displaced reports whether a pod that may run anywhere is down with its node, or
// has been drained and was not running elsewhere by the last poll.
func (c cluster) displaced(pods []daemon) bool {
	drained := slices.ContainsFunc(slices.Concat(c.Mons, c.OSDs), c.isAbsent)
	return slices.ContainsFunc(pods, func(d daemon) bool {
		return c.isAbsent(d) || drained && (d.Node == "" || !c.Status.Checked.After(d.Since))
	})
}
