package rook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const canaryLabel = "mon_canary"

func (s *objects) monCount() int { return cmp.Or(s.cluster.Spec.Mon.Count, 3) }

// stall returns why Rook will not reconcile the cluster, or "". It counts Node
// objects, whatever state they are in.
func (s *objects) stall() string {
	if s.cluster.Spec.Mon.AllowMultiplePerNode || len(s.nodes) >= s.monCount() {
		return ""
	}
	return fmt.Sprintf("failed to perform validation before cluster creation: "+
		"cannot start %d mons on %d node(s) when allowMultiplePerNode is false",
		s.monCount(), len(s.nodes))
}

// monName counts a to z, then aa.
func monName(index int) string {
	letter := string(rune('a' + index%26))
	if index < 26 {
		return letter
	}
	return monName(index/26-1) + letter
}

func (s *objects) monDeployment(m daemon) *appsv1.Deployment {
	deployment := s.deployment(monApp, "mon", m, map[string]string{"mon_cluster": namespace, "mon_daemon": "true"})
	mount(deployment, "ceph-daemon-data", "/var/lib/rook/mon-"+m.id+"/data", "/var/lib/ceph/mon/ceph-"+m.id)
	return deployment
}

// reconcileMons adds, fails over or removes one mon at a time.
func (o *Operator) reconcileMons(ctx context.Context, seen *objects, stalled bool) (err error) {
	o.change(func(c *ceph) {
		for i := range c.mons {
			if m := &c.mons[i]; c.quorum && !m.up && named(seen.nodes, m.node) == nil {
				m.failing = true
			}
		}
	})
	c := o.state()
	kept := slices.DeleteFunc(slices.Clone(c.mons), func(m mon) bool { return m.failing })
	for _, m := range c.mons {
		if old := named(seen.deployments, monApp+"-"+m.id); m.failing && old != nil && *old.Spec.Replicas > 0 {
			_, scaleErr := o.client.AppsV1().Deployments(namespace).
				Patch(ctx, old.Name, types.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{})
			err = errors.Join(err, scaleErr)
		} else if !m.failing && !stalled {
			err = errors.Join(err, o.ensure(ctx, seen, seen.monDeployment(m.daemon)))
		}
	}
	if canary := monApp + "-" + monName(o.monsNamed) + "-canary"; len(kept) >= seen.monCount() && named(seen.deployments, canary) != nil {
		err = errors.Join(err, o.deleteDeployment(ctx, canary))
	}
	failing := slices.IndexFunc(c.mons, func(m mon) bool { return m.failing })
	switch starting := slices.ContainsFunc(kept, func(m mon) bool { return !m.joined }); {
	case starting, !c.quorum && len(c.mons) > 0:
	case failing >= 0 && len(c.mons) > seen.monCount():
		err = errors.Join(err, o.removeMon(ctx, c.mons[failing].id))
	case len(kept) < seen.monCount() && (failing >= 0 || !stalled):
		err = errors.Join(err, o.placeMon(ctx, seen, kept))
	case len(kept) > max(seen.monCount(), 2) && len(c.down) == 0:
		err = errors.Join(err, o.removeMon(ctx, kept[len(kept)-1].id))
	}
	return errors.Join(err, o.saveEndpoints(ctx, seen))
}

// placeMon lets the scheduler choose a node for a canary, and pins the next mon
// there. With no node to spare the canary stays Pending.
func (o *Operator) placeMon(ctx context.Context, seen *objects, others []mon) error {
	next := mon{daemon: daemon{id: monName(o.monsNamed)}, endpoint: fmt.Sprintf("10.96.%d.%d:6789", 1+o.monsNamed/250, 1+o.monsNamed%250)}
	canary := seen.deployment(monApp, "mon", next.daemon, map[string]string{"mon_cluster": namespace, canaryLabel: "true"})
	canary.Name += "-canary"
	for i := range seen.pods {
		pod := &seen.pods[i]
		node := named(seen.nodes, pod.Spec.NodeName)
		if pod.Labels[canaryLabel] == "" || pod.Labels["mon"] != next.id || node == nil {
			continue
		}
		if err := o.deleteDeployment(ctx, canary.Name); err != nil {
			return err
		}
		if next.node = node.Name; len(node.Status.Addresses) > 0 {
			next.address = node.Status.Addresses[0].Address
		}
		o.monsNamed++
		o.change(func(c *ceph) { c.mons = append(c.mons, next) })
		return o.ensure(ctx, seen, seen.monDeployment(next.daemon))
	}
	pod := &canary.Spec.Template.Spec
	if pod.NodeSelector = nil; len(others) > 0 && !seen.cluster.Spec.Mon.AllowMultiplePerNode {
		elsewhere := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn}
		for _, m := range others {
			elsewhere.Values = append(elsewhere.Values, m.node)
		}
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{elsewhere}}},
		}}}
	}
	return o.ensure(ctx, seen, canary)
}

func (o *Operator) removeMon(ctx context.Context, id string) error {
	if err := o.deleteDeployment(ctx, monApp+"-"+id); err != nil {
		return err
	}
	o.change(func(c *ceph) { c.mons = slices.DeleteFunc(c.mons, func(m mon) bool { return m.id == id }) })
	return nil
}

func (o *Operator) saveEndpoints(ctx context.Context, seen *objects) error {
	const name = "rook-ceph-mon-endpoints"
	type place struct{ Name, Hostname, Address string }
	c, places := o.state(), map[string]place{}
	var endpoints []string
	for _, m := range c.mons {
		endpoints, places[m.id] = append(endpoints, m.id+"="+m.endpoint), place{m.node, m.node, m.address}
	}
	mapping, err := json.Marshal(map[string]map[string]place{"node": places})
	if err != nil {
		return err
	}
	_, out := c.monsByQuorum()
	data := map[string]string{
		"data": strings.Join(endpoints, ","), "mapping": string(mapping),
		"maxMonId": strconv.Itoa(o.monsNamed - 1), "outOfQuorum": strings.Join(out, ","),
	}
	// Rook learns who is out of quorum by asking the quorum.
	if old := named(seen.configMaps, name); old != nil && !c.quorum {
		data["outOfQuorum"] = old.Data["outOfQuorum"]
	}
	return o.saveConfigMap(ctx, seen, name, data)
}
