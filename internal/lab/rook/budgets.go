package rook

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	stateMap    = "rook-ceph-pdbstatemap"
	drainingKey = "draining-failure-domain"
	sinceKey    = "draining-failure-domain-duration"
	nooutKey    = "set-no-out"
)

// reconcileBudgets lets one failure domain go at a time. As in Rook, an OSD is
// down when its Deployment says so, and nothing changes while Ceph does not answer.
func (o *Operator) reconcileBudgets(ctx context.Context, seen *objects) (err error) {
	c := o.state()
	if !seen.cluster.Spec.DisruptionManagement.ManagePodBudgets || !c.quorum {
		return nil
	}
	var domains, downOSDs, downDomains, drained []string
	for i := range seen.deployments {
		deployment := &seen.deployments[i]
		if deployment.Labels["app"] != osdApp {
			continue
		}
		domain := deployment.Labels[hostLabel]
		if domains = with(domains, domain); deployment.Status.ReadyReplicas > 0 {
			continue
		}
		downOSDs, downDomains = with(downOSDs, deployment.Labels["osd"]), with(downDomains, domain)
		if node := named(seen.nodes, deployment.Labels["failure-domain"]); node == nil || node.Spec.Unschedulable {
			drained = with(drained, domain)
		}
	}

	state := map[string]string{drainingKey: "", nooutKey: ""}
	if old := named(seen.configMaps, stateMap); old != nil && !c.clean {
		maps.Copy(state, old.Data)
	}
	if !c.clean && len(downOSDs) > 0 && state[drainingKey] == "" {
		state[drainingKey], state[sinceKey] = downDomains[0], time.Now().UTC().Format(time.RFC3339)
		if len(drained) > 0 {
			state[drainingKey], state[nooutKey] = drained[0], "true"
		}
	}

	wanted := map[string]policyv1.PodDisruptionBudgetSpec{}
	if state[drainingKey] == "" {
		selector := []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{osdApp}}}
		// Just after an eviction the PGs only look clean, so Rook excludes nothing yet.
		if len(downOSDs) > 0 && len(c.downOSDs()) == 0 && len(drained) == 0 {
			selector = append(selector, metav1.LabelSelectorRequirement{Key: "osd", Operator: metav1.LabelSelectorOpNotIn, Values: downOSDs})
		}
		wanted[osdApp] = budget(1, metav1.LabelSelector{MatchExpressions: selector})
	}
	for _, domain := range domains {
		if state[drainingKey] != "" && domain != state[drainingKey] {
			wanted[osdApp+"-host-"+domain] = budget(0, metav1.LabelSelector{MatchLabels: map[string]string{hostLabel: domain}})
		}
	}
	if _, out := c.monsByQuorum(); seen.monCount() >= 3 {
		spare := min((seen.monCount()-1)/2, 2)
		wanted[monApp+"-pdb"] = budget(max(spare-len(out), 0), metav1.LabelSelector{MatchLabels: map[string]string{"app": monApp}})
	}
	return errors.Join(o.saveBudgets(ctx, seen, wanted), o.saveConfigMap(ctx, seen, stateMap, state))
}

func budget(unavailable int, selector metav1.LabelSelector) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(int32(unavailable))), Selector: &selector}
}

// saveBudgets makes the new budgets before it deletes the old, so no OSD is ever without one.
func (o *Operator) saveBudgets(ctx context.Context, seen *objects, wanted map[string]policyv1.PodDisruptionBudgetSpec) (err error) {
	budgets := o.client.PolicyV1().PodDisruptionBudgets(namespace)
	for name, spec := range wanted {
		if old := named(seen.budgets, name); old == nil {
			_, err = budgets.Create(ctx, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec,
			}, metav1.CreateOptions{})
		} else if !equality.Semantic.DeepEqual(old.Spec, spec) {
			old.Spec = spec
			_, err = budgets.Update(ctx, old, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
	}
	for i := range seen.budgets {
		name := seen.budgets[i].Name
		if _, keep := wanted[name]; !keep && strings.HasPrefix(name, osdApp) {
			err = errors.Join(err, unlessGone(budgets.Delete(ctx, name, metav1.DeleteOptions{})))
		}
	}
	return err
}
