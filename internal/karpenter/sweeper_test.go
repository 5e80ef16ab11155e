package karpenter

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

func (w *world) sweepFor(sweeper *Sweeper, length time.Duration) {
	w.Helper()
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(w.settings.Sweep) {
		w.ok(sweeper.Sweep(w.Context()))
	}
}

func (w *world) orphan(name string, labels map[string]string) string {
	w.Helper()
	claim := w.inherit(name, labcloud.Order{Labels: labels})
	w.ok(w.Kube.Delete(w.Context(), claim))
	return claim.Status.ProviderID
}

func TestSweep(t *testing.T) {
	inWorld(t, "takes only orphans, after the grace period", func(w *world) {
		w.inherit("claimed", labcloud.Order{})
		w.orphan("orphan", nil)
		w.orphan("launching", nil)
		w.claim("launching")
		for name, labels := range strangers {
			w.orphan(name, labels)
		}
		sweeper := NewSweeper(w.Provider)
		w.sweepFor(sweeper, w.settings.OrphanGrace)
		w.equal("servers within the grace period", len(w.names()), 6)
		w.sweepFor(sweeper, time.Hour)
		w.equal("servers", slices.Sorted(slices.Values(w.names())), "[claimed launching not-karpenters of-a-namesake of-another-cluster]")
	})
	inWorld(t, "spares a namesake that runs the other provider", func(w *world) {
		w.network = w.api.AddNetwork(labcloud.Network{})
		w.orphan("theirs", nil)
		w.orphan("ours", map[string]string{hcloudv1.ServerLabelClusterID: w.ClusterID})
		w.sweepFor(NewSweeper(w.Provider), time.Hour)
		w.equal("servers", w.names(), "[theirs]")
	})
	inWorld(t, "does not trust a cache that has fallen behind", func(w *world) {
		w.inherit("a", labcloud.Order{})
		w.Kube = fake.NewClientBuilder().Build()
		w.sweepFor(NewSweeper(w.Provider), time.Hour)
		w.only()
	})
	inWorld(t, "does not wait for a Node that takes no pods", func(w *world) {
		w.add(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "a"},
			Spec:       corev1.NodeSpec{ProviderID: w.orphan("a", nil), Taints: []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}},
		})
		w.sweepFor(NewSweeper(w.Provider), time.Hour)
		w.equal("servers", w.names(), "[]")
	})
	inWorld(t, "has a Node drained first, also one that was never registered", func(w *world) {
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}},
			Spec:       corev1.NodeSpec{ProviderID: w.orphan("a", nil)},
		}
		w.add(node)
		sweeper := NewSweeper(w.Provider)
		draining := func() bool {
			w.sweepFor(sweeper, time.Hour)
			w.only()
			w.ok(w.Kube.Get(w.Context(), client.ObjectKeyFromObject(node), node))
			return !node.DeletionTimestamp.IsZero()
		}
		w.equal("draining against its annotation", draining(), false)
		node.Annotations = nil
		w.ok(w.Kube.Update(w.Context(), node))
		w.equal("draining", draining(), true)
		w.equal("what Karpenter drains by", []any{node.Finalizers, nodeutils.IsManaged(node, w.Provider)},
			[]any{[]string{karpv1.TerminationFinalizer}, true})
		node.Finalizers = nil
		w.ok(w.Kube.Update(w.Context(), node))
		w.sweepFor(sweeper, w.settings.Sweep)
		w.equal("servers", w.names(), "[]")
	})
}

func TestTheServerOfAnAbandonedClaimGoesAtOnce(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){"in the same run": func(*world) {}, "after a restart": (*world).restart} {
		inWorld(t, name, func(w *world) {
			w.check()
			w.api.Inject(labcloud.Fault{Route: createRoute, When: labcloud.After, Hang: true})
			claim := w.claim("a")
			w.equal("the outcome", outcome(w.launch(claim)), "HetznerUnavailable")
			meanwhile(w)
			settle := func() {
				must(NewSweeper(w.Provider).Abandoned(w.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)}))
				time.Sleep(time.Minute)
			}
			settle()
			w.only()
			w.ok(w.Kube.Delete(w.Context(), claim))
			settle()
			w.equal("servers", w.names(), "[]")
		})
	}
}
