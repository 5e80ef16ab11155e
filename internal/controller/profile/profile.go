// Package profile reconciles NodeProfiles. Profiles overlap, and a node's verdict depends on
// all that select it, so there is one reconciliation for the whole cluster.
package profile

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/controller/access"
	"github.com/talward/talward/internal/controller/report"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
	"github.com/talward/talward/internal/run/live"
)

const (
	// idle is the longest pause between two looks. Reports age without any event.
	idle = time.Minute
	// accessRetry is the pause while credentials are missing. The Secret cannot be watched
	// without the right to list others.
	accessRetry = 3 * time.Second
)

type reconciler struct {
	client  client.Client
	talos   *access.Source
	events  *report.Events
	changes *changer
	// measured names the profiles that have metrics.
	measured []string
}

// judged is a profile with its verdicts.
type judged struct {
	*nodeprofile.Profile
	resource *v1alpha1.NodeProfile
	verdicts []nodeprofile.Verdict
	// problems are the controller's own, and progress says what it is doing for the profile.
	problems finding.List
	progress string
	// unfinished is what the status is to list.
	unfinished []string
}

// Reconcile judges every node, marks it, starts the next change, and writes each status.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var resources v1alpha1.NodeProfileList
	if err := r.client.List(ctx, &resources); err != nil {
		return reconcile.Result{}, err
	}
	now := time.Now()
	nodes, next, err := r.readNodes(ctx, now)
	if err != nil {
		return reconcile.Result{}, err
	}
	profiles := judge(resources.Items, nodes, now)
	failures := []error{r.mark(ctx, profiles, nodes)}
	next = min(next, r.changes.steer(profiles, r.access(ctx, profiles), now))
	if slices.ContainsFunc(profiles, func(p *judged) bool { return p.problems.Has(finding.TalosAccess) }) && r.talos.Enabled() {
		next = min(next, accessRetry)
	}
	for _, p := range profiles {
		// After a conflict the cache is about to change.
		if err := r.publish(ctx, p); apierrors.IsConflict(err) {
			next = min(next, time.Second)
		} else {
			failures = append(failures, client.IgnoreNotFound(err))
		}
	}
	r.measure(profiles)
	if err := errors.Join(failures...); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(next, settle)}, nil
}

// readNodes also returns how soon a report expires, and deletes the reports of Nodes that are gone.
func (r *reconciler) readNodes(ctx context.Context, now time.Time) (nodes []nodeprofile.Node, next time.Duration, _ error) {
	var list corev1.NodeList
	var reports v1alpha1.NodeReportList
	// Nothing below writes to them, and Nodes are large.
	if err := errors.Join(
		r.client.List(ctx, &list, client.UnsafeDisableDeepCopy),
		r.client.List(ctx, &reports, client.UnsafeDisableDeepCopy),
	); err != nil {
		return nil, 0, err
	}
	next = idle
	byName := map[string]*v1alpha1.NodeReport{}
	for i, item := range reports.Items {
		if byName[item.Name] = &reports.Items[i]; nodeprofile.Current(&item.Status, now) {
			next = min(next, nodeprofile.Expiry(&item.Status).Sub(now))
		}
	}
	for i := range list.Items {
		node := nodeprofile.NodeOf(&list.Items[i])
		if item := byName[node.Name]; item != nil {
			node.Report = &item.Status
			delete(byName, node.Name)
		}
		nodes = append(nodes, node)
	}
	for _, orphan := range byName {
		if !nodeprofile.Current(&orphan.Status, now) {
			// The next look tries again.
			_ = r.client.Delete(ctx, orphan.DeepCopy())
		}
	}
	slices.SortFunc(nodes, func(a, b nodeprofile.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, next, nil
}

func judge(resources []v1alpha1.NodeProfile, nodes []nodeprofile.Node, now time.Time) (profiles []*judged) {
	slices.SortFunc(resources, func(a, b v1alpha1.NodeProfile) int { return cmp.Compare(a.Name, b.Name) })
	var all []*nodeprofile.Profile
	for i := range resources {
		if resource := &resources[i]; resource.DeletionTimestamp == nil {
			p := nodeprofile.Read(resource)
			all, profiles = append(all, p), append(profiles, &judged{Profile: p, resource: resource})
		}
	}
	for _, p := range profiles {
		for _, node := range nodes {
			if p.Selects(node.Labels) {
				p.verdicts = append(p.verdicts, p.Judge(node, all, now))
			}
		}
	}
	return profiles
}

// access returns why Managed profiles cannot be acted on.
func (r *reconciler) access(ctx context.Context, profiles []*judged) finding.List {
	if !slices.ContainsFunc(profiles, func(p *judged) bool { return p.Managed }) {
		return nil
	}
	_, err := r.talos.Credentials(ctx)
	return finding.From(err, finding.TalosAccess)
}

// publish writes a status that has changed, and an Event for whatever is new in it.
func (r *reconciler) publish(ctx context.Context, p *judged) error {
	before, updated := p.resource.Status, p.resource.DeepCopy()
	if updated.Status = p.status(); reflect.DeepEqual(before, updated.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, updated); err != nil {
		return err
	}
	for _, f := range updated.Status.Findings {
		if !slices.ContainsFunc(before.Findings, func(old v1alpha1.Finding) bool { return covers(old, f) }) {
			r.events.Finding(ctx, updated, f)
		}
	}
	for _, node := range before.Unfinished {
		if !slices.Contains(updated.Status.Unfinished, node) {
			r.events.Finding(ctx, updated, leftUnfinished(node))
		}
	}
	if ready := readyOf(updated.Status); ready.Reason == reasonMet && readyOf(before).Reason != reasonMet {
		r.events.Record(ctx, updated, corev1.EventTypeNormal, "profile-met", ready.Message)
	}
	return nil
}

// leftUnfinished is for a node that the controller will not come back to. While the journal has
// its entry, it may hold up every repair by a policy.
func leftUnfinished(node string) v1alpha1.Finding {
	f := finding.OperationOpen.Warnf("the profile no longer manages the node, and its change is left unfinished").On(node).
		Fixf("talward apply %s; or without a cluster file, once the node is well: %s && %s",
			node, shell.Command("kubectl", "uncordon", node), live.ForgetCommand(node))
	return report.Findings(finding.List{f})[0]
}

// covers reports whether a finding has nothing to add to an older one. A group that shrinks is no news.
func covers(old, f v1alpha1.Finding) bool {
	known := append([]string{old.Node}, old.Nodes...)
	isNew := func(node string) bool { return !slices.Contains(known, node) }
	return old.Code == f.Code && old.Severity == f.Severity && old.Message == f.Message && old.Fix == f.Fix &&
		(f.MoreNodes < old.MoreNodes || !isNew(f.Node) && !slices.ContainsFunc(f.Nodes, isNew))
}
