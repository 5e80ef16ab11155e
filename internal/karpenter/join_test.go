package karpenter

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

func TestAServerThatDoesNotJoinIsExplained(t *testing.T) {
	server := func(change func(*labcloud.Server)) func(*world) {
		return func(w *world) { w.api.EditServer(w.only().ID, change) }
	}
	for says, change := range map[string]func(*world){
		`cannot reach "https://127.0.0.1:6443"`: func(*world) {},
		"no cloud controller":                   func(w *world) { w.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}) },
		"has joined as Node fixed": func(w *world) {
			w.add(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "fixed"},
				Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: w.only().IPv4.String()}}},
			})
		},
		"no longer exists":               func(w *world) { w.api.RemoveServer(w.only().ID) },
		`reports it as "off"`:            server(func(s *labcloud.Server) { s.Status = "off" }),
		"not attached to network":        server(func(s *labcloud.Server) { s.Networks = nil }),
		"no default route":               server(func(s *labcloud.Server) { s.IPv4 = labcloud.Server{}.IPv4 }),
		"does not accept the join token": func(w *world) { w.tokens = nil },
		"has no user data":               edit(func(s *classSpec) { s.UserDataSecretRef = nil }),
		"its state is unknown": func(w *world) {
			w.api.Outage()
			w.restart()
		},
	} {
		inWorld(t, says, func(w *world) {
			w.check()
			claim := w.node("a")
			change(w)
			result := must((&JoinWatcher{w.Provider}).Reconcile(w.Context(), claim))
			w.equal("too early", w.said(hcloudv1.EventNotJoining), "")
			time.Sleep(result.RequeueAfter)
			w.check()
			must((&JoinWatcher{w.Provider}).Reconcile(w.Context(), claim))
			w.mentions(w.said(hcloudv1.EventNotJoining), says)

			w.events = nil
			claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
			must((&JoinWatcher{w.Provider}).Reconcile(w.Context(), claim))
			w.equal("once it has joined", w.said(hcloudv1.EventNotJoining), "")
		})
	}
}
