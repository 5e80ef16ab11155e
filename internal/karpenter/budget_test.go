package karpenter

import (
	"fmt"
	"sync"
	"testing"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

func (w *world) groups() (groups []string) {
	for _, group := range w.api.PlacementGroups() {
		groups = append(groups, fmt.Sprint(group.Name, ":", len(group.Servers)))
	}
	return groups
}

func TestFiftyOrdersAtOnce(t *testing.T) {
	inWorld(t, "fill their groups exactly, within the budget", func(w *world) {
		w.edit(func(s *hcloudv1.HCloudNodeClassSpec) {
			s.FirewallIDs, s.SSHKeyIDs = []int64{w.api.AddFirewall(0), w.api.AddFirewall(0)}, []int64{w.api.AddSSHKey(0)}
		})
		spent := func(what string, limit int, work func()) {
			before := w.api.Counts().Requests
			work()
			cost := w.api.Counts().Requests - before
			if w.Logf("%s: %d requests", what, cost); cost > limit {
				w.Errorf("%s cost %d requests, more than %d: %v", what, cost, limit, w.api.Counts().ByRoute)
			}
		}
		var claims []*karpv1.NodeClaim
		var running sync.WaitGroup
		spent("scaling up", 10*50, func() {
			w.check()
			for i := range 50 {
				claim := w.claim(fmt.Sprint("n", i))
				claims = append(claims, claim)
				running.Go(func() { w.equal("the outcome", outcome(w.launch(claim)), "launched") })
			}
			running.Wait()
		})
		w.equal("orders", w.api.Counts().ByRoute[createRoute], 50)
		w.equal("the groups", w.groups(), "[karpenter-test-default:10 karpenter-test-default-2:10 karpenter-test-default-3:10 "+
			"karpenter-test-default-4:10 karpenter-test-default-5:10]")

		spent("scaling down", 10*50, func() {
			for _, claim := range claims {
				running.Go(func() { w.terminate(claim) })
			}
			running.Wait()
			w.ok(NewSweeper(w.Provider).Sweep(w.Context()))
		})
		w.equal("what is left", append(w.names(), w.groups()...), "[]")
	})
}

func TestPlacementGroups(t *testing.T) {
	inWorld(t, "the other provider's is filled, by whomever, and is kept", func(w *world) {
		w.check()
		group := w.api.AddPlacementGroup("karpenter-test-default", nil)
		w.api.AddPlacementGroup("karpenter-test-default-2", map[string]string{
			hcloudv1.ServerLabelManagedBy: "karpenter", hcloudv1.ServerLabelCluster: "test-default",
		})
		claims := []*karpv1.NodeClaim{w.node("a")}
		for i := range 9 {
			claims = append(claims, w.inherit(fmt.Sprint("old", i), labcloud.Order{PlacementGroup: group}))
		}
		claims = append(claims, w.node("b"))
		w.equal("the groups", w.groups(), "[karpenter-test-default:10 karpenter-test-default-2:0 karpenter-test-default-3:1]")
		for _, claim := range claims {
			w.terminate(claim)
		}
		w.ok(NewSweeper(w.Provider).Sweep(w.Context()))
		w.equal("the groups", w.groups(), "[karpenter-test-default:0 karpenter-test-default-2:0]")
	})
	inWorld(t, "one whose creation was not answered is used", func(w *world) {
		w.check()
		w.api.Inject(labcloud.Fault{Route: "POST /placement_groups", When: labcloud.After})
		claim := w.claim("a")
		w.equal("the outcome", outcome(w.launch(claim)), "HetznerUnavailable")
		w.ok(w.launch(claim))
		w.equal("the groups", w.groups(), "[karpenter-test-default:1]")
	})
}

func TestRequestsYieldToTheRateLimit(t *testing.T) {
	inWorld(t, "pauses grow while others use it all", func(w *world) {
		for range 600 {
			w.api.SetRemaining(0)
			if _, err := w.List(w.Context()); err == nil {
				w.Fatal("the list came from nowhere")
			}
			time.Sleep(time.Second)
		}
		if sent := w.api.Counts().Requests; sent > 15 {
			w.Errorf("%d requests in ten minutes", sent)
		}
		time.Sleep(time.Minute)
		must(w.List(w.Context()))
	})
	inWorld(t, "caches are not refreshed from the last tenth", func(w *world) {
		w.check()
		time.Sleep(w.settings.Refresh)
		w.api.SetRemaining(100)
		must(w.List(w.Context()))
		before := w.api.Counts().Requests
		w.check()
		w.equal("requests", w.api.Counts().Requests-before, 0)
		w.node("a")
	})
}
