package repair

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/controller/report"
)

const policyKind = "NodeRepairPolicy"

// policies has one worker, so that two policies cannot each start a repair on the same situation.
type policies struct{ *cluster }

func addPolicy(m manager.Manager, c *cluster) error {
	r := &policies{c}
	all := handler.EnqueueRequestsFromMapFunc(r.all)
	return builder.ControllerManagedBy(m).
		For(&v1alpha1.NodeRepairPolicy{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.NodeRepair{}, all).
		Watches(&corev1.Node{}, all, builder.WithPredicates(predicate.Funcs{UpdateFunc: nodeChanged})).
		Complete(r)
}

func (r *policies) all(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
	var list v1alpha1.NodeRepairPolicyList
	// The cache fails only while the controller stops.
	_ = r.client.List(ctx, &list)
	for _, policy := range list.Items {
		requests = append(requests, reconcile.Request{NamespacedName: types.NamespacedName{Name: policy.Name}})
	}
	return requests
}

// nodeChanged passes over heartbeats.
func nodeChanged(e ctrlevent.UpdateEvent) bool {
	old, now := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
	for _, illness := range []v1alpha1.Illness{v1alpha1.IllnessDiskPressure, v1alpha1.IllnessNotReady} {
		before, _ := onset(old, illness)
		if after, _ := onset(now, illness); !before.Equal(after) {
			return true
		}
	}
	return old.Spec.Unschedulable != now.Spec.Unschedulable || !maps.Equal(old.Labels, now.Labels)
}

// policyOf returns the UID of the policy that made a NodeRepair, or "".
func policyOf(repair *v1alpha1.NodeRepair) types.UID {
	if owner := metav1.GetControllerOfNoCopy(repair); owner != nil && owner.Kind == policyKind {
		return owner.UID
	}
	return ""
}

// Reconcile carries out what decide says.
func (r *policies) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	policy := &v1alpha1.NodeRepairPolicy{}
	if err := r.fresh.Get(ctx, request.NamespacedName, policy); err != nil || policy.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !r.Enabled {
		off := r.disabled()
		return reconcile.Result{}, r.show(ctx, policy, decision{state: v1alpha1.PolicyInvalid, message: off.Message, findings: finding.List{off}})
	}
	f, err := r.gather(ctx, policy)
	if err != nil {
		unread := decision{
			state: v1alpha1.PolicyInvalid, message: "the earlier repairs cannot be read: " + err.Error(),
			findings: finding.From(err, finding.Failed),
		}
		return reconcile.Result{RequeueAfter: pollEvery}, r.show(ctx, policy, unread)
	}
	d := decide(f)
	for _, repair := range d.drop {
		// One that has begun since it was read is judged again.
		unchanged := client.Preconditions{UID: &repair.UID, ResourceVersion: &repair.ResourceVersion}
		if err := r.client.Delete(ctx, repair, unchanged); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	if d.repair != nil {
		if err := r.client.Create(ctx, repairFor(policy, d.repair)); err != nil {
			return reconcile.Result{}, err
		}
	}
	// Nothing watches the Secret or the journal.
	result := reconcile.Result{RequeueAfter: tendEvery}
	if len(d.ill) > 0 || len(f.noAccess) > 0 {
		result.RequeueAfter = 6 * pollEvery
	}
	if !d.again.IsZero() {
		result.RequeueAfter = min(result.RequeueAfter, max(time.Until(d.again), time.Millisecond))
	}
	return result, r.show(ctx, policy, d)
}

func (r *policies) gather(ctx context.Context, policy *v1alpha1.NodeRepairPolicy) (f situation, err error) {
	var nodes corev1.NodeList
	if err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return f, err
	}
	// The cache may lack the one that was created a moment ago.
	var repairs v1alpha1.NodeRepairList
	if err := r.fresh.List(ctx, &repairs); err != nil {
		return f, err
	}
	f = situation{now: time.Now(), policy: policy, nodes: nodes.Items, repairs: repairs.Items}
	_, err = r.Access.Talos(ctx)
	f.noAccess = finding.From(err, finding.TalosAccess)
	if f.records, err = r.records(ctx); err == nil {
		f.journal, err = r.journal(ctx)
	}
	return f, err
}

func repairFor(policy *v1alpha1.NodeRepairPolicy, p *patient) *v1alpha1.NodeRepair {
	repair := &v1alpha1.NodeRepair{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: strings.TrimRight(fmt.Sprintf("%.50s", p.node.Name), ".-") + "-",
			Annotations:  map[string]string{attemptAnnotation: strconv.Itoa(p.attempts + 1)},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: policyKind, Name: policy.Name, UID: policy.UID, Controller: new(true),
			}},
		},
		Spec: v1alpha1.NodeRepairSpec{NodeName: p.node.Name, RepairTerms: policy.Spec.RepairTerms},
	}
	if p.trigger.Type == v1alpha1.IllnessNotReady {
		// A machine that was off is still not Ready for a while after it boots.
		repair.Spec.MinUptime = &p.trigger.For
	}
	return repair
}

// show writes the status, and an Event when it says something new.
func (r *policies) show(ctx context.Context, policy *v1alpha1.NodeRepairPolicy, d decision) error {
	old := policy.Status.DeepCopy()
	status := v1alpha1.NodeRepairPolicyStatus{
		ObservedGeneration: policy.Generation, State: d.state, Message: report.Text(d.message), Findings: report.Findings(d.findings),
		SelectedNodes: int32(d.selected), IllNodes: int32(d.unhealthy), Conditions: policy.Status.Conditions,
	}
	for _, p := range d.ill[:min(len(d.ill), report.MaxNodes)] {
		status.Nodes = append(status.Nodes, v1alpha1.IllNode{
			Name: p.node.Name, Condition: p.trigger.Type, Since: metav1.NewTime(p.since), Message: report.Text(p.why),
		})
	}
	stands := d.state == v1alpha1.PolicyInvalid || d.state == v1alpha1.PolicyPaused
	healthy := d.unhealthy == 0 &&
		d.state != v1alpha1.PolicyInvalid && d.state != v1alpha1.PolicyRepairing && d.state != v1alpha1.PolicyBlocked
	active := !stands && d.state != v1alpha1.PolicySuspended
	setCondition(&status.Conditions, policy, v1alpha1.PolicyActive, active, string(d.state), status.Message)
	setCondition(&status.Conditions, policy, v1alpha1.PolicyNodesHealthy, healthy, string(d.state), status.Message)
	if equality.Semantic.DeepEqual(*old, status) {
		return nil
	}
	if status.Message != old.Message {
		kind := corev1.EventTypeNormal
		if stands || d.state == v1alpha1.PolicyBlocked {
			kind = corev1.EventTypeWarning
		}
		r.Events.Record(ctx, policy, kind, string(d.state), status.Message)
	}
	return client.IgnoreNotFound(replaceStatus(ctx, r.client, policy, status))
}
