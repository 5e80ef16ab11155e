package repair

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
)

const (
	// attemptAnnotation counts a policy's NodeRepairs for one spell of a node's illness.
	attemptAnnotation = "talward.dev/attempt"
	// A node whose repair was refused waits twice as long each time, between these two.
	leastRetry, mostRetry = time.Minute, 6 * time.Hour
)

// situation is all that a policy decides on. The API server has filled in the policy's defaults.
type situation struct {
	now     time.Time
	policy  *v1alpha1.NodeRepairPolicy
	nodes   []corev1.Node
	repairs []v1alpha1.NodeRepair
	records map[string]record
	journal map[string]journal.Entry
	// noAccess says why the controller has no Talos credentials.
	noAccess finding.List
}

// decision is what a policy is to do and say.
type decision struct {
	state    v1alpha1.PolicyState
	message  string
	findings finding.List

	selected, unhealthy int
	ill                 []*patient
	// repair is the node to create a NodeRepair for, if any, and drop the policy's NodeRepairs to delete first.
	repair *patient
	drop   []*v1alpha1.NodeRepair
	// again is when the decision changes by time alone, or zero.
	again time.Time
}

// patient is a node that has one of the policy's conditions.
type patient struct {
	node    *corev1.Node
	trigger v1alpha1.RepairTrigger
	since   time.Time
	// due is when its repair may be created, or zero if that takes a person. why says what for.
	due time.Time
	why string
	// attempts counts the NodeRepairs that have stopped short in this spell, the last of them at tried.
	attempts int
	tried    time.Time
}

// decide is a policy's whole logic.
func decide(f situation) decision {
	var d decision
	spec := f.policy.Spec
	_, d.findings = parseTerms(spec.RepairTerms)
	d.findings.Add(f.noAccess...)
	selector, err := metav1.LabelSelectorAsSelector(&spec.NodeSelector)
	if err != nil {
		selector = labels.Nothing()
		d.findings.Add(finding.InvalidValue.Errorf("nodeSelector: %v", err).Fixf("correct spec.nodeSelector"))
	}
	for i := range f.nodes {
		if node := &f.nodes[i]; selector.Matches(labels.Set(node.Labels)) {
			d.examine(f, node)
		}
	}
	// Those that were tried go last, so that a refusal holds up no other node.
	slices.SortFunc(d.ill, func(a, b *patient) int {
		return cmp.Or(a.tried.Compare(b.tried), a.since.Compare(b.since), cmp.Compare(a.node.Name, b.node.Name))
	})

	limit, _ := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnhealthy, d.selected, false)
	switch limit = max(limit, 1); {
	case d.findings.HasErrors():
		d.say(v1alpha1.PolicyInvalid, "%s", d.findings.Errors()[0].Message)
	case spec.Suspend:
		d.say(v1alpha1.PolicySuspended, "spec.suspend is set")
	case d.unhealthy > limit:
		d.say(v1alpha1.PolicyPaused, "%d of %d nodes are ill or not Ready, and maxUnhealthy allows %d: a wipe is no cure for what so many have",
			d.unhealthy, d.selected, limit)
	}
	if other := d.tidy(f); d.state == "" {
		d.choose(f, other)
	}
	return d
}

func (d *decision) say(state v1alpha1.PolicyState, format string, args ...any) {
	d.state, d.message = state, fmt.Sprintf(format, args...)
}

func (d *decision) patient(node string) *patient {
	if i := slices.IndexFunc(d.ill, func(p *patient) bool { return p.node.Name == node }); i >= 0 {
		return d.ill[i]
	}
	return nil
}

// onset returns since when a Node has had an illness, if it has.
func onset(node *corev1.Node, illness v1alpha1.Illness) (since time.Time, ill bool) {
	for _, c := range node.Status.Conditions {
		if illness == v1alpha1.IllnessNotReady && c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue ||
			illness == v1alpha1.IllnessDiskPressure && c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue {
			return latest(c.LastTransitionTime.Time, node.CreationTimestamp.Time), true
		}
	}
	return time.Time{}, false
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// examine counts a selected node, and finds out when its repair is due.
func (d *decision) examine(f situation, node *corev1.Node) {
	d.selected++
	var p *patient
	for _, trigger := range f.policy.Spec.Conditions {
		if since, ill := onset(node, trigger.Type); ill && (p == nil || since.Add(trigger.For.Duration).Before(p.due)) {
			p = &patient{node: node, trigger: trigger, since: since, due: since.Add(trigger.For.Duration)}
		}
	}
	if _, notReady := onset(node, v1alpha1.IllnessNotReady); notReady || p != nil {
		d.unhealthy++
	}
	if p == nil {
		return
	}
	d.ill = append(d.ill, p)
	p.why = fmt.Sprintf("%s must last until %s", p.trigger.Type, stamp(p.due))
	p.backOff(f)

	var repaired time.Time
	for _, r := range f.records {
		if r.Node == node.Name && r.Machine.SystemUUID == node.Status.NodeInfo.SystemUUID {
			repaired = latest(repaired, r.Time)
		}
	}
	switch window := f.policy.Spec.RelapseWindow.Duration; {
	case node.DeletionTimestamp != nil:
		p.due, p.why = time.Time{}, "its Node is being deleted"
	case node.Spec.Unschedulable && !kube.IsOurCordon(node):
		p.due, p.why = time.Time{}, "somebody has cordoned it, and may be working on it"
	// This goes by when the illness began, so that waiting does not turn it into a slow loop.
	case p.since.Before(repaired.Add(window)):
		p.due, p.why = time.Time{}, fmt.Sprintf("its repair at %s did not hold for %s, so a wipe is not the cure; see talward doctor %s",
			stamp(repaired), window, node.Name)
	}
}

// backOff puts off a node whose repair has stopped short, unless the policy's terms have changed since.
func (p *patient) backOff(f situation) {
	for i := range f.repairs {
		r := &f.repairs[i]
		if policyOf(r) != f.policy.UID || r.Spec.NodeName != p.node.Name || r.Status.Phase == v1alpha1.RepairSucceeded ||
			r.Status.FinishedAt == nil || r.Status.FinishedAt.Time.Before(p.since) {
			continue
		}
		attempts, _ := strconv.Atoi(r.Annotations[attemptAnnotation])
		p.attempts, p.tried = max(attempts, 1), r.Status.FinishedAt.Time
		if !equality.Semantic.DeepEqual(r.Spec.RepairTerms, f.policy.Spec.RepairTerms) {
			continue
		}
		pause := max(leastRetry, f.policy.Spec.CoolDown.Duration)
		for ; attempts > 1 && pause < mostRetry; attempts-- {
			pause = min(2*pause, mostRetry)
		}
		p.due = latest(p.due, p.tried.Add(pause))
		p.why = fmt.Sprintf("NodeRepair %s is %s (%s), and the next is due at %s", r.Name, r.Status.Phase, r.Status.Message, stamp(p.due))
	}
}

// tidy drops the policy's NodeRepairs that are no longer wanted. It returns one that
// keeps any other from starting, whoever made it.
func (d *decision) tidy(f situation) (active *v1alpha1.NodeRepair) {
	for i := range f.repairs {
		r := &f.repairs[i]
		own, begun, p := policyOf(r) == f.policy.UID, controllerutil.ContainsFinalizer(r, finalizer), d.patient(r.Spec.NodeName)
		switch {
		case begun:
			if active = r; own && r.DeletionTimestamp == nil && !hasEnded(r.Status.Phase) && f.onlyDrains(r) && d.callsOff(r, p) {
				d.drop = append(d.drop, r)
			}
		case r.DeletionTimestamp != nil:
		case isStopped(r) || r.Status.Phase == v1alpha1.RepairSucceeded:
			if own && !slices.ContainsFunc(f.nodes, func(node corev1.Node) bool { return node.Name == r.Spec.NodeName }) {
				d.drop = append(d.drop, r)
			}
		// One that waits for the lock must not wipe a node that has recovered meanwhile.
		case own && (d.state != "" || p == nil || p.due.IsZero()):
			d.drop = append(d.drop, r)
		default:
			active = cmp.Or(active, r)
		}
	}
	return active
}

// onlyDrains reports whether deleting a repair that has begun would still take it back.
func (f situation) onlyDrains(r *v1alpha1.NodeRepair) bool {
	bound := (*binding)(r.Status.Machine)
	return bound != nil && bound.owns(f.journal[bound.Hostname]) && !f.journal[bound.Hostname].Touched
}

// callsOff reports whether a repair that has begun is no longer wanted. A full disk is not
// taken for cured, since the drain itself frees it until the pods are back.
func (d *decision) callsOff(r *v1alpha1.NodeRepair, p *patient) bool {
	forNotReady := r.Spec.MinUptime != nil
	return d.state == v1alpha1.PolicySuspended || forNotReady && p == nil
}

func (d *decision) choose(f situation, active *v1alpha1.NodeRepair) {
	var next *patient
	for _, p := range d.ill {
		switch {
		case p.due.IsZero():
		case !p.due.After(f.now):
			next, p.why = cmp.Or(next, p), "it waits for its turn"
		case d.again.IsZero() || p.due.Before(d.again):
			d.again = p.due
		}
	}
	if active != nil {
		state := v1alpha1.PolicyWaiting
		if hasEnded(active.Status.Phase) {
			state = v1alpha1.PolicyBlocked
		} else if policyOf(active) == f.policy.UID {
			state = v1alpha1.PolicyRepairing
		}
		d.say(state, "NodeRepair %s of %s is not over", active.Name, active.Spec.NodeName)
		if p := d.patient(active.Spec.NodeName); p != nil {
			p.why = d.message
		}
		if len(d.ill) > 0 || policyOf(active) == f.policy.UID {
			return
		}
	}
	if next == nil {
		d.idle()
		return
	}
	for _, name := range slices.Sorted(maps.Keys(f.journal)) {
		if entry := f.journal[name]; entry.Open() && (entry.Disrupts || entry.Operation == journal.Restore) {
			d.say(v1alpha1.PolicyWaiting, "the journal has an unfinished %s of %s, and one node goes at a time; talward status shows it",
				entry.Operation, name)
			return
		}
	}
	if rested := f.lastEnd().Add(f.policy.Spec.CoolDown.Duration); rested.After(f.now) {
		d.again = rested
		d.say(v1alpha1.PolicyWaiting, "%s is next, after the cool-down ends at %s", next.node.Name, stamp(rested))
		return
	}

	d.repair = next
	d.say(v1alpha1.PolicyRepairing, "%s has had %s since %s", next.node.Name, next.trigger.Type, stamp(next.since))
	next.why = "its repair is starting"
	for i := range f.repairs {
		if r := &f.repairs[i]; policyOf(r) == f.policy.UID && r.Spec.NodeName == next.node.Name && !slices.Contains(d.drop, r) {
			d.drop = append(d.drop, r)
		}
	}
}

// idle says why no repair is due.
func (d *decision) idle() {
	waits := slices.IndexFunc(d.ill, func(p *patient) bool { return !p.due.IsZero() && p.attempts == 0 })
	switch {
	case len(d.ill) == 0:
		d.say(v1alpha1.PolicyHealthy, "none of the %d selected nodes needs a repair", d.selected)
	case waits >= 0:
		d.say(v1alpha1.PolicyWaiting, "%s: %s", d.ill[waits].node.Name, d.ill[waits].why)
	default:
		d.say(v1alpha1.PolicyBlocked, "%s: %s", d.ill[0].node.Name, d.ill[0].why)
	}
}

// lastEnd is when a NodeRepair last had a node out of service. One that was refused at once had none.
func (f situation) lastEnd() (end time.Time) {
	for _, r := range f.records {
		end = latest(end, r.Time)
	}
	for _, r := range f.repairs {
		if r.Status.StartedAt != nil && r.Status.FinishedAt != nil {
			end = latest(end, r.Status.FinishedAt.Time)
		}
	}
	return end
}
