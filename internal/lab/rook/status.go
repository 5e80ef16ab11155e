package rook

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	phaseReady       = "Ready"
	phaseProgressing = "Progressing"

	healthOK   = "HEALTH_OK"
	healthWarn = "HEALTH_WARN"
	healthErr  = "HEALTH_ERR"

	pgCount = 32
)

// reconcileStatus writes the phase when it changes, and Ceph's health only once in each interval.
func (o *Operator) reconcileStatus(ctx context.Context, seen *objects, stall string) error {
	c, status := o.state(), seen.cluster.Status
	switch {
	case stall != "":
		status.set(phaseProgressing, corev1.ConditionFalse, "ClusterProgressing", "Error", stall)
	case len(c.osds) == 0 && len(c.mons) < seen.monCount(), !c.quorum && status.Phase != phaseReady:
		status.set(phaseProgressing, corev1.ConditionTrue, "ClusterProgressing", "Creating", "Configuring Ceph Mons")
	default:
		status.set(phaseReady, corev1.ConditionTrue, "ClusterCreated", "Created", "Cluster created successfully")
		status.ObservedGeneration = seen.cluster.Metadata.Generation
	}

	poll := seen.cluster.Spec.HealthCheck.DaemonHealth.Status
	interval, err := time.ParseDuration(poll.Interval)
	if err != nil {
		interval = time.Minute
	}
	polled := o.polled
	if !poll.Disabled && len(c.osds) > 0 && time.Since(polled) >= interval {
		state := named(seen.configMaps, stateMap)
		polled = time.Now()
		status.Ceph = c.status(status.Ceph, state != nil && state.Data[nooutKey] == "true", polled)
		status.Ceph.FSID = o.fsid
	}
	if reflect.DeepEqual(status, seen.cluster.Status) {
		return nil
	}
	value, err := json.Marshal(status)
	if err != nil {
		return err
	}
	err = o.client.Discovery().RESTClient().Patch(types.JSONPatchType).AbsPath(clusterPath, "status").Param("fieldValidation", "Strict").
		Body(fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, value)).Do(ctx).Error()
	if err == nil {
		o.polled = polled
	}
	return err
}

// set writes a condition. An old Ready stays beside it, as it does in Rook.
func (s *clusterStatus) set(phase string, value corev1.ConditionStatus, reason, state, message string) {
	if s.Phase == phase && s.Message == message {
		return
	}
	now := metav1.Now()
	s.Phase, s.State, s.Message = phase, state, message
	s.Conditions = slices.DeleteFunc(slices.Clone(s.Conditions), func(c condition) bool { return c.Type != phaseReady || phase == phaseReady })
	s.Conditions = append(s.Conditions, condition{
		Type: phase, Status: value, Reason: reason, Message: message, LastHeartbeatTime: now, LastTransitionTime: now,
	})
}

func (c *ceph) status(old *cephStatus, noout bool, now time.Time) *cephStatus {
	status := &cephStatus{Health: healthOK, Details: c.checks(noout), LastChecked: now.UTC().Format(time.RFC3339)}
	if !c.quorum {
		status.Health, status.Details = healthErr, map[string]check{"error": {"Urgent", "failed to get status. . timed out: exit status 1"}}
	} else if len(status.Details) > 0 {
		status.Health = healthWarn
	}
	if old != nil {
		if status.PreviousHealth, status.LastChanged = old.PreviousHealth, old.LastChanged; old.Health != status.Health {
			status.PreviousHealth, status.LastChanged = old.Health, status.LastChecked
		}
	}
	for _, d := range c.osds {
		if !d.out {
			status.Capacity.BytesTotal += d.disk.Size
		}
	}
	status.Capacity.BytesUsed = status.Capacity.BytesTotal / 10
	status.Capacity.BytesAvailable = status.Capacity.BytesTotal - status.Capacity.BytesUsed
	return status
}

func (c *ceph) checks(noout bool) map[string]check {
	checks := map[string]check{}
	warn := func(code, format string, args ...any) { checks[code] = check{healthWarn, fmt.Sprintf(format, args...)} }
	if in, out := c.monsByQuorum(); len(out) > 0 {
		warn("MON_DOWN", "%d/%d mons down, quorum %s", len(out), len(in)+len(out), strings.Join(in, ","))
	}
	down, serving := c.downOSDs(), c.servingNodes()
	if len(down) > 0 {
		warn("OSD_DOWN", "%d osds down", len(down))
	}
	var hosts []string
	down = slices.DeleteFunc(down, func(d osd) bool { return slices.Contains(serving, d.node) })
	for _, d := range down {
		hosts = with(hosts, d.node)
	}
	if len(hosts) == 1 {
		warn("OSD_HOST_DOWN", "1 host (%d osds) down", len(down))
	} else if len(hosts) > 1 {
		warn("OSD_HOST_DOWN", "%d hosts (%d osds) down", len(hosts), len(down))
	}
	if noout {
		warn("OSD_FLAGS", "1 OSDs or CRUSH {nodes, device-classes} have {NOUP,NODOWN,NOIN,NOOUT} flags set")
	}
	if !c.clean {
		warn("PG_DEGRADED", "Degraded data redundancy: %d pgs degraded", pgCount)
	}
	if minSize := c.copies - c.copies/2; min(len(serving), c.copies-len(hosts)) < minSize {
		warn("PG_AVAILABILITY", "Reduced data availability: %d pgs inactive", pgCount)
	}
	return checks
}
