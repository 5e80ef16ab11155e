package karpenter_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/garbagecollection"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/karpenter"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

// TestFiftyNodesStayWithinTheBudget runs the provider with its default settings for two
// simulated hours, under every loop that calls it while nothing happens. The second hour
// is there because Karpenter starts to check a claim's type only then.
func TestFiftyNodesStayWithinTheBudget(t *testing.T) {
	const nodes = 50
	karpenter.Register()
	kube := fake.NewClientBuilder().WithStatusSubresource(&karpenter.HCloudNodeClass{}, &karpv1.NodeClaim{}).Build()
	// This controller starts a goroutine that never ends, so it cannot be made in the bubble.
	var later struct{ cloudprovider.CloudProvider }
	drift := disruption.NewController(clock.RealClock{}, kube, &later)

	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel((&options.Options{}).ToContext(t.Context()))
		var loops sync.WaitGroup
		defer loops.Wait()
		defer stop()
		check := func(err error) {
			if err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
		loop := func(round func() time.Duration) {
			loops.Go(func() {
				for pause := round(); pause > 0 && wait.Sleep(ctx, pause); pause = round() {
					continue
				}
				if ctx.Err() == nil {
					t.Error("a loop has stopped")
				}
			})
		}

		api := labcloud.New(labcloud.Options{CreateTakes: 30 * time.Second})
		api.AddImage(labcloud.Image{Description: "talos"})
		api.AddImage(labcloud.Image{Description: "talos", Architecture: labcloud.ARM})
		settings, err := karpenter.ReadSettings(func(name string) string {
			return map[string]string{"HCLOUD_TOKEN": api.Token(), "HCLOUD_ENDPOINT": "http://127.0.0.1/v1", "CLUSTER_NAME": "lab"}[name]
		})
		check(err)
		provider := karpenter.New(settings, karpenter.Surroundings{
			Kube: kube, Live: kube, Recorder: noEvents{t}, Clock: clock.RealClock{}, ClusterID: "id", Transport: api.Transport(),
		})
		later.CloudProvider = provider

		class := &karpenter.HCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: "cloud", Generation: 1}, Spec: hcloudv1.HCloudNodeClassSpec{
			Locations: []string{"fsn1", "nbg1"}, ImageSelector: hcloudv1.ImageSelector{Family: hcloudv1.FamilyTalos},
			NetworkID: api.AddNetwork(labcloud.Network{}), FirewallIDs: []int64{api.AddFirewall(0)}, SSHKeyIDs: []int64{api.AddSSHKey(0)},
		}}
		ref := &karpv1.NodeClassReference{Group: hcloudv1.Group, Kind: hcloudv1.Kind, Name: class.Name}
		pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}}
		pool.Spec.Template.Spec.NodeClassRef = ref
		check(kube.Create(ctx, class))
		check(kube.Create(ctx, pool))

		loop(func() time.Duration {
			check(kube.Get(ctx, client.ObjectKeyFromObject(class), class))
			result, err := (&karpenter.ClassController{Provider: provider}).Reconcile(ctx, class)
			check(err)
			return result.RequeueAfter
		})
		sweeper := karpenter.NewSweeper(provider)
		loop(func() time.Duration {
			check(sweeper.Sweep(ctx))
			return settings.Sweep
		})
		// This stands for the disruption controller, which asks for the types every ten seconds.
		loop(func() time.Duration {
			_, err := provider.GetInstanceTypes(ctx, pool)
			check(err)
			return 10 * time.Second
		})
		time.Sleep(17 * time.Second)
		collector := garbagecollection.NewController(clock.RealClock{}, kube, provider)
		loop(func() time.Duration {
			result, err := collector.Reconcile(ctx)
			check(err)
			return result.RequeueAfter
		})

		// Servers that start apart share the fewest polls, and their checks for drift never coincide.
		before := api.Counts()
		for i := range nodes {
			name := fmt.Sprint("cloud-", i)
			claim := &karpv1.NodeClaim{
				ObjectMeta: metav1.ObjectMeta{
					Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now(), Labels: map[string]string{karpv1.NodePoolLabelKey: pool.Name},
				},
				Spec: karpv1.NodeClaimSpec{NodeClassRef: ref},
			}
			check(kube.Create(ctx, claim))
			loop(func() time.Duration {
				if claim.Status.ProviderID == "" {
					check(launchClaim(ctx, kube, provider, claim))
				}
				result, err := drift.Reconcile(ctx, claim)
				if check(err); claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted) {
					t.Errorf("%s has drifted: %v", name, claim.Status.Conditions)
				}
				return result.RequeueAfter
			})
			time.Sleep(7 * time.Second)
		}
		time.Sleep(time.Minute)

		for _, period := range []struct {
			name   string
			length time.Duration
			budget int
		}{{"scaling up", 0, 10 * nodes}, {"the first idle hour", time.Hour, 299}, {"the second", time.Hour, 299}} {
			time.Sleep(period.length)
			after := api.Counts()
			used := after.Requests - before.Requests
			t.Logf("%s took %d requests", period.name, used)
			if used > period.budget || len(api.Servers()) != nodes {
				t.Errorf("the budget is %d for %d servers, and there are %d; the counts went from %v to %v",
					period.budget, nodes, len(api.Servers()), before, after)
			}
			before = after
		}
	})
}

// launchClaim does what Karpenter's lifecycle controller does for a server that joins.
func launchClaim(ctx context.Context, kube client.Client, provider cloudprovider.CloudProvider, claim *karpv1.NodeClaim) error {
	made, err := provider.Create(ctx, claim)
	if err != nil {
		return err
	}
	status := lifecycle.PopulateNodeClaimDetails(claim, made).Status
	if err := kube.Update(ctx, claim); err != nil {
		return err
	}
	claim.Status = status
	for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
		claim.StatusConditions().SetTrue(condition)
	}
	return kube.Status().Update(ctx, claim)
}

// noEvents fails the test at any Event.
type noEvents struct{ t *testing.T }

func (r noEvents) Publish(all ...events.Event) {
	for _, event := range all {
		r.t.Errorf("%s: %s", event.Reason, event.Message)
	}
}
