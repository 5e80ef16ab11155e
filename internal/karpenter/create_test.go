package karpenter

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

const createRoute = "POST /servers"

func (w *world) reprice(serverType, location string, offer labcloud.Offer) {
	types := labcloud.DefaultTypes()
	types[slices.IndexFunc(types, func(t labcloud.ServerType) bool { return t.Name == serverType })].Offers[location] = offer
	w.api.SetTypes(types...)
}

func TestCreateOrdersTheCheapestThatCanBeHad(t *testing.T) {
	for name, c := range map[string]struct {
		setUp        func(*world)
		requirements []requirement
		memory       string
		want         string
		orders       int
	}{
		"not the retired one": {want: "cx23 fsn1", orders: 1},
		"an architecture":     {requirements: []requirement{in(corev1.LabelArchStable, "arm64")}, want: "cax11 fsn1", orders: 1},
		"a zone":              {requirements: []requirement{in(corev1.LabelTopologyZone, "nbg1")}, want: "cx23 nbg1", orders: 1},
		"a volume's location": {requirements: []requirement{in(hcloudv1.LabelCSILocation, "nbg1")}, want: "cx23 nbg1", orders: 1},
		"dedicated cores":     {requirements: []requirement{in(hcloudv1.LabelCPUType, "dedicated")}, want: "ccx13 fsn1", orders: 1},
		"a label of the pool's own": {
			requirements: []requirement{in("team", "a"), in(hcloudv1.LabelServerFamily, "cpx")},
			want:         "cpx22 fsn1", orders: 1,
		},
		"more than is allocatable": {memory: "3400Mi", want: "cx33 fsn1", orders: 1},
		"a cheaper location": {
			setUp: func(w *world) { w.reprice("cx23", "nbg1", labcloud.Offer{Hourly: 0.005}) },
			want:  "cx23 nbg1", orders: 1,
		},
		"no price is no bargain": {setUp: func(w *world) { w.reprice("cpx42", "fsn1", labcloud.Offer{}) }, want: "cx23 fsn1", orders: 1},
		"listed as sold out":     {setUp: func(w *world) { w.api.SetStock("cx23", labcloud.SoldOut, "fsn1") }, want: "cx23 nbg1", orders: 1},
		"sold out when ordered":  {setUp: func(w *world) { w.api.SetStock("cx23", labcloud.SoldOutUnlisted) }, want: "cax11 fsn1", orders: 3},
		"no host, said by the action": {setUp: func(w *world) {
			w.api.Inject(labcloud.Fault{Route: createRoute, When: labcloud.InAction, Code: "placement_error"})
		}, want: "cx23 nbg1", orders: 2},
		"a failed server that stays": {setUp: func(w *world) {
			w.api.Inject(labcloud.Fault{Route: createRoute, When: labcloud.InAction, Code: "resource_unavailable", KeepServer: true})
		}, want: "cx23 nbg1", orders: 2},
		"an image too large for the disk": {setUp: func(w *world) {
			w.api.AddImage(labcloud.Image{Description: "Talos v1.13.9", DiskGB: 80})
		}, requirements: []requirement{in(corev1.LabelArchStable, "amd64")}, want: "cx33 fsn1", orders: 1},
		"a location outside the network": {setUp: func(w *world) {
			w.reprice("cpx22", "ash", labcloud.Offer{Hourly: 0.001})
			w.edit(func(s *hcloudv1.HCloudNodeClassSpec) { s.Locations = []string{"ash", "hel1"} })
		}, want: "cx23 hel1", orders: 1},
		"around the quota for dedicated cores": {setUp: func(w *world) {
			w.api.SetQuota(labcloud.Quota{DedicatedCores: -1})
		}, requirements: []requirement{in(corev1.LabelInstanceTypeStable, "ccx13", "cpx42")}, want: "cpx42 fsn1", orders: 2},
	} {
		inWorld(t, name, func(w *world) {
			if c.setUp != nil {
				c.setUp(w)
			}
			w.check()
			claim := w.claim("a", c.requirements...)
			if c.memory != "" {
				claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(c.memory)}
			}
			w.ok(w.launch(claim))
			server := w.only()
			w.equal("the server", server.Type.Name+" "+server.Location, c.want)
			w.equal("the claim", claim.Labels[corev1.LabelInstanceTypeStable]+" "+claim.Labels[corev1.LabelTopologyZone], c.want)
			w.equal("the image's architecture", server.Image.Architecture, server.Type.Architecture)
			w.equal("orders", w.api.Counts().ByRoute[createRoute], c.orders)
		})
	}
}

func TestCreateMakesTheServerThatTheClassDescribes(t *testing.T) {
	inWorld(t, "talos", func(w *world) {
		w.env["ZONE_STYLE"] = "datacenter"
		w.restart()
		w.setUserData(base64.StdEncoding.EncodeToString([]byte(worker)))
		w.edit(func(s *hcloudv1.HCloudNodeClassSpec) {
			s.FirewallIDs, s.SSHKeyIDs = []int64{w.api.AddFirewall(71)}, []int64{w.api.AddSSHKey(72)}
			s.Labels = map[string]string{"env": "test", hcloudv1.ServerLabelCluster: "other"}
		})
		hash := w.check().Status.UserDataHash
		claim := w.claim("a", in(corev1.LabelTopologyZone, "nbg1-dc3"))
		claim.Spec.Taints = []corev1.Taint{{Key: "example.com/batch", Effect: corev1.TaintEffectNoSchedule}}
		claim.Spec.StartupTaints = []corev1.Taint{{Key: "example.com/starting", Effect: corev1.TaintEffectNoExecute}}
		w.ok(w.launch(claim))
		server := w.only()
		w.equal("its labels", server.Labels, map[string]string{
			"env": "test", "karpenter.sh/managed-by": "karpenter", "karpenter.sh/cluster": "test", "karpenter.sh/nodeclaim": "a",
			"karpenter.sh/nodepool": "default", "talward.dev/cluster-id": "uid", "talward.dev/user-data-hash": hash,
		})
		w.equal("its name, firewalls and keys", []any{server.Name, server.Firewalls, server.SSHKeys}, "[a [71] [72]]")
		for _, part := range []string{
			"karpenter.sh/unregistered", "example.com/batch", "example.com/starting", "externalCloudProvider", ours.Secrets.BootstrapToken,
		} {
			if !strings.Contains(server.UserData, part) {
				w.Errorf("the user data lacks %s", part)
			}
		}
		w.equal("the claim's labels", claim.Labels, map[string]string{
			"node.kubernetes.io/instance-type": "cx23", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
			"topology.kubernetes.io/zone": "nbg1-dc3", "topology.kubernetes.io/region": "nbg1", "csi.hetzner.cloud/location": "nbg1",
			"karpenter.sh/capacity-type": "on-demand", "karpenter.sh/nodepool": "default",
			"karpenter.hetzner.cloud/cpu-type": "shared", "karpenter.hetzner.cloud/server-family": "cx",
		})
		w.equal("its ids", []string{claim.Status.ProviderID, claim.Status.ImageID}, fmt.Sprintf("[hcloud://%d %d]", server.ID, w.x86))
		w.equal("its addresses", claim.Annotations[hcloudv1.AnnotationAddresses], fmt.Sprint(server.Networks[0].Address, ",", server.IPv4))
		w.equal("drift", must(w.IsDrifted(w.Context(), claim)), "")
	})
	inWorld(t, "ubuntu on a private network", func(w *world) {
		const script = "#cloud-config\nhostname: fixed\n"
		w.setUserData(base64.StdEncoding.EncodeToString([]byte(script)))
		w.edit(func(s *hcloudv1.HCloudNodeClassSpec) {
			s.ImageSelector, s.FirewallIDs = hcloudv1.ImageSelector{Family: hcloudv1.FamilyUbuntu, Version: "24.04"}, []int64{w.api.AddFirewall(0)}
			s.EnablePublicIPv4, s.EnablePublicIPv6, s.PlacementGroupStrategy = new(false), new(false), hcloudv1.PlacementNone
		})
		w.check()
		claim, server := w.node("a"), w.only()
		w.equal("the server",
			[]any{server.UserData, server.Image.Name, server.IPv4.IsValid(), server.IPv6, server.PlacementGroup},
			[]any{script, "ubuntu-24.04", false, false, 0})
		w.equal("drift", must(w.IsDrifted(w.Context(), claim)), "")
	})
}

func TestCreateSaysWhyNotAndDoesNotAskAgainAtOnce(t *testing.T) {
	refuse := func(code, message string) func(*world) {
		return func(w *world) {
			w.api.Inject(labcloud.Fault{Route: createRoute, Code: code, Message: message, Times: labcloud.Always})
		}
	}
	for name, c := range map[string]struct {
		setUp      func(*world)
		want, says string
		orders     int
	}{
		"sold out everywhere": {
			func(w *world) { w.api.SetStock("cx23", labcloud.SoldOutUnlisted) },
			"no capacity", "cx23 in fsn1, cx23 in nbg1", 2,
		},
		"a quota":           {func(w *world) { w.api.SetQuota(labcloud.Quota{Servers: -1}) }, "QuotaExceeded", "server_limit", 1},
		"a read-only token": {refuse("token_readonly", "the token is read-only"), "OrderRefused", "token_readonly", 1},
		"an echo": {
			refuse("invalid_input", "bad line: token: "+ours.Secrets.BootstrapToken), "OrderRefused", "bad line: token: (redacted)", 1,
		},
		"the whole echo":   {refuse("invalid_input", "invalid user_data "+worker), "OrderRefused", "refused the user data", 1},
		"a rate limit":     {func(w *world) { w.api.SetRemaining(0) }, "HetznerUnavailable", "rate_limit_exceeded", 0},
		"a token gone bad": {func(w *world) { w.tokens = nil }, "class not ready", "does not accept the join token", 0},
		"new user data": {func(w *world) {
			w.setUserData(talosConfig(ours, false, "machine: {sysctls: {vm.swappiness: '1'}}"))
		}, "NodeClassUnchecked", "just changed", 0},
		"a new pool without an image": {func(w *world) {
			w.limitPool(in(corev1.LabelArchStable, "amd64"))
			w.api.RemoveImage(w.arm)
			w.later()
			w.add(newPool("any"))
		}, "class not ready", "NodePool any may use arm64", 0},
		"an edit that is not checked yet": {func(w *world) {
			w.edit(func(s *hcloudv1.HCloudNodeClassSpec) { s.NetworkID++ })
		}, "NodeClassUnchecked", "not been checked", 0},
		"a class on its way out": {func(w *world) { w.ok(w.Kube.Delete(w.Context(), w.stored())) }, "class not ready", "being deleted", 0},
	} {
		inWorld(t, name, func(w *world) {
			w.check()
			c.setUp(w)
			err := w.launch(w.claim("a", in(corev1.LabelInstanceTypeStable, "cx23")))
			w.equal("the outcome", outcome(err), c.want)
			w.mentions(err, c.says)
			requests := w.api.Counts().Requests
			w.equal("the next outcome", outcome(w.launch(w.claim("b", in(corev1.LabelInstanceTypeStable, "cx23")))), c.want)
			w.equal("further requests", w.api.Counts().Requests-requests, 0)
			w.equal("orders", w.api.Counts().ByRoute[createRoute], c.orders)
			w.equal("servers", w.names(), "[]")
		})
	}
}

func TestARefusalEnds(t *testing.T) {
	inWorld(t, "stock comes back", func(w *world) {
		w.check()
		w.api.SetStock("cx23", labcloud.SoldOutUnlisted)
		w.node("a")
		w.api.SetStock("cx23", labcloud.InStock)
		w.equal("soon after", w.node("b").Labels[corev1.LabelInstanceTypeStable], "cax11")
		w.later()
		w.equal("later", w.node("c").Labels[corev1.LabelInstanceTypeStable], "cx23")
	})
	inWorld(t, "a deletion frees the quota", func(w *world) {
		w.check()
		w.api.SetQuota(labcloud.Quota{Servers: 1})
		first, second := w.node("a"), w.claim("b")
		w.equal("the outcome", outcome(w.launch(second)), "QuotaExceeded")
		w.mentions(w.said("QuotaExceeded"), "quota is used up")
		w.terminate(first)
		w.ok(w.launch(second))
	})
}

func TestAPoolThatIsRefusedRests(t *testing.T) {
	for name, end := range map[string]func(*world, *karpv1.NodeClaim){
		"for a while":         func(w *world, _ *karpv1.NodeClaim) { time.Sleep(w.settings.SoldOutFor) },
		"until a server goes": (*world).terminate,
		"until an edit":       func(w *world, _ *karpv1.NodeClaim) { w.edit(func(*classSpec) {}) },
	} {
		inWorld(t, name, func(w *world) {
			w.check()
			w.api.SetQuota(labcloud.Quota{Servers: 1})
			first, second := w.node("a"), w.claim("b")
			offered := func() int { return len(w.instanceType("cx23").Offerings.Available()) }
			w.equal("the outcome", outcome(w.launch(second)), "QuotaExceeded")
			w.equal("offerings", offered(), 2)
			time.Sleep(giveUpAfter)
			err := w.launch(second)
			w.equal("the outcome after a minute", outcome(err), "no capacity")
			w.mentions(err, "quota is used up")
			w.mentions(w.said("QuotaExceeded"), "the pool orders nothing for 5m0s")
			w.equal("offerings at rest", offered(), 0)
			end(w, first)
			w.equal("offerings afterwards", offered(), 2)
		})
	}
}

func TestAnInterruptedCreateLeavesOneServer(t *testing.T) {
	for name, c := range map[string]struct {
		fault   labcloud.Fault
		kill    time.Duration
		created int
	}{
		"refused":                 {fault: labcloud.Fault{Code: "conflict"}, created: 1},
		"made, and then an error": {fault: labcloud.Fault{When: labcloud.After, Code: "timeout"}, created: 1},
		"made, and no answer":     {fault: labcloud.Fault{When: labcloud.After, Hang: true}, created: 1},
		"killed before an answer": {fault: labcloud.Fault{When: labcloud.After, Hang: true}, kill: time.Second, created: 1},
		"killed while it starts":  {fault: labcloud.Fault{Route: "GET /actions"}, kill: 7 * time.Second, created: 1},
		"a failed action":         {fault: labcloud.Fault{When: labcloud.InAction, Code: "action_failed", KeepServer: true}, created: 2},
	} {
		inWorld(t, name, func(w *world) {
			w.check()
			// With this quota, Hetzner answers a second order without a word about the name.
			w.api.SetQuota(labcloud.Quota{Servers: 1})
			if c.fault.Route == "" {
				c.fault.Route = createRoute
			}
			w.api.Inject(c.fault)
			claim := w.claim("a")
			if c.kill > 0 {
				ctx, cancel := context.WithTimeout(w.Context(), c.kill)
				defer cancel()
				_, _ = w.Create(ctx, claim)
				w.restart()
			} else {
				w.equal("the first outcome", outcome(w.launch(claim)), "HetznerUnavailable")
			}
			w.ok(w.launch(claim))
			w.equal("the provider id", claim.Status.ProviderID, fmt.Sprint("hcloud://", w.only().ID))
			w.equal("its status", w.only().Status, "running")
			w.equal("servers ever made", w.api.Counts().Created, c.created)
			w.equal("drift", must(w.IsDrifted(w.Context(), claim)), "")
		})
	}
}

func TestATakenName(t *testing.T) {
	labels := func(cluster string) map[string]string {
		return map[string]string{
			hcloudv1.ServerLabelManagedBy: "karpenter", hcloudv1.ServerLabelCluster: cluster,
			hcloudv1.ServerLabelNodeClaim: "a", karpv1.NodePoolLabelKey: "default",
		}
	}
	for cluster, want := range map[string]string{"test": "launched", "other": "OrderRefused"} {
		inWorld(t, cluster, func(w *world) {
			w.check()
			must(w.List(w.Context()))
			must(w.api.AddServer(labcloud.Order{Name: "a", Labels: labels(cluster)}))
			w.equal("the outcome", outcome(w.launch(w.claim("a"))), want)
			w.equal("the labels", w.only().Labels, labels(cluster))
		})
	}
}

func TestServersThatKeepFailingToStartRestThePool(t *testing.T) {
	inWorld(t, "until one starts", func(w *world) {
		w.check()
		fault := labcloud.Fault{Route: createRoute, When: labcloud.InAction, Code: "action_failed", KeepServer: true, Times: labcloud.Always}
		lift := w.api.Inject(fault)
		claim := w.claim("a")
		for _, want := range []string{"HetznerUnavailable", "HetznerUnavailable", "class not ready"} {
			w.equal("the outcome", outcome(w.launch(claim)), want)
		}
		w.mentions(w.said("OrderRefused"), "3 servers in a row have failed to start")
		w.equal("servers, and whether the pool rests", []any{w.names(), w.resting("default", w.stored())}, "[[] true]")
		lift()
		w.later()
		w.node("b")
		w.api.Inject(fault)
		w.equal("the outcome of a later failure", outcome(w.launch(w.claim("c"))), "HetznerUnavailable")
	})
}
