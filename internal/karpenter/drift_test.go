package karpenter

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

func TestDrift(t *testing.T) {
	upload := func(image labcloud.Image) func(*world) { return func(w *world) { w.api.AddImage(image) } }
	for name, c := range map[string]struct {
		change func(*world)
		want   cloudprovider.DriftReason
	}{
		"nothing":                     {func(*world) {}, ""},
		"a restart":                   {(*world).restart, ""},
		"a new image":                 {upload(labcloud.Image{Description: "Talos v1.13.10"}), ImageDrift},
		"a new image for arm":         {upload(labcloud.Image{Description: "Talos v1.13.10", Architecture: labcloud.ARM}), ""},
		"an upload under way":         {upload(labcloud.Image{Description: "Talos v1.13.10", Status: "creating"}), ""},
		"an old release, uploaded":    {upload(labcloud.Image{Description: "Talos v1.12.6"}), ""},
		"a selector for the same one": {edit(func(s *classSpec) { s.ImageSelector.Version = "v1.13" }), ""},
		"new user data":               {patched("machine: {sysctls: {vm.swappiness: '1'}}"), UserDataDrift},
		"rotated tokens": {func(w *world) {
			w.tokens = []string{theirs.Secrets.BootstrapToken}
			toTheirs := strings.NewReplacer(ours.Secrets.BootstrapToken, theirs.Secrets.BootstrapToken,
				ours.TrustdInfo.Token, theirs.TrustdInfo.Token)
			w.setUserData(toTheirs.Replace(worker))
			w.equal("Ready", w.check().holds(hcloudv1.ConditionReady), true)
		}, ""},
		"user data that cannot work": {func(w *world) { w.setUserData(talosConfig(theirs, false)) }, ""},
		"another network": {func(w *world) {
			w.edit(func(s *classSpec) { s.NetworkID = w.api.AddNetwork(labcloud.Network{}) })
		}, NetworkDrift},
		"a mistyped network": {edit(func(s *classSpec) { s.NetworkID = 404 }), ""},
		"one more firewall": {func(w *world) {
			w.edit(func(s *classSpec) { s.FirewallIDs = append(s.FirewallIDs, w.api.AddFirewall(0)) })
		}, FirewallDrift},
		"a firewall taken off": {func(w *world) {
			w.api.EditServer(w.only().ID, func(s *labcloud.Server) { s.Firewalls = nil })
		}, FirewallDrift},
		"a firewall less": {edit(func(s *classSpec) { s.FirewallIDs = nil }), ""},
		"a rescaled server": {func(w *world) {
			w.api.EditServer(w.only().ID, func(s *labcloud.Server) { s.Type.Name = "cx33" })
		}, ServerTypeDrift},
		"its location dropped":     {edit(func(s *classSpec) { s.Locations = []string{"nbg1"} }), LocationDrift},
		"a label":                  {edit(func(s *classSpec) { s.Labels = map[string]string{"a": ""} }), LabelsDrift},
		"no public IPv4":           {edit(func(s *classSpec) { s.EnablePublicIPv4 = new(false) }), PublicIPDrift},
		"a key that Talos ignores": {func(w *world) { w.edit(func(s *classSpec) { s.SSHKeyIDs = []int64{w.api.AddSSHKey(0)} }) }, ""},
	} {
		for origin, start := range map[string]func(*world) *karpv1.NodeClaim{
			"ours": func(w *world) *karpv1.NodeClaim { return w.node("a") },
			// Its image and its user data are not the class's, which the other provider never noticed.
			"taken over": func(w *world) *karpv1.NodeClaim {
				claim := w.inherit("a", labcloud.Order{Image: w.api.AddImage(labcloud.Image{Description: "Talos v1.9.5"}), Firewalls: []int64{71}})
				w.equal("drift before the takeover", must(w.IsDrifted(w.Context(), claim)), "")
				must((&TakeoverController{w.Provider}).Reconcile(w.Context(), claim))
				return claim
			},
		} {
			inWorld(t, name+", "+origin, func(w *world) {
				w.edit(func(s *classSpec) { s.FirewallIDs = []int64{w.api.AddFirewall(71)} })
				w.check()
				claim := start(w)
				c.change(w)
				w.later()
				must((&TakeoverController{w.Provider}).Reconcile(w.Context(), claim))
				w.equal("drift", must(w.IsDrifted(w.Context(), claim)), c.want)
			})
		}
	}
}

func TestAServerThatIsTakenOverMeetsAPoolsRequirements(t *testing.T) {
	inWorld(t, "of its place and its system", func(w *world) {
		w.check()
		claim := w.inherit("a", labcloud.Order{Location: "nbg1"})
		must((&TakeoverController{w.Provider}).Reconcile(w.Context(), claim))
		for _, r := range []requirement{
			in(corev1.LabelTopologyRegion, "nbg1"), in(hcloudv1.LabelCSILocation, "nbg1"), in(corev1.LabelOSStable, "linux"),
		} {
			w.ok(scheduling.NewLabelRequirements(claim.Labels).Compatible(scheduling.NewNodeSelectorRequirementsWithMinValues(r)))
		}
	})
}

func TestAFingerprintOfAnotherVersionIsReplaced(t *testing.T) {
	inWorld(t, "without drift", func(w *world) {
		hash := w.check().Status.UserDataHash
		claim := w.node("a")
		claim.Annotations[hcloudv1.AnnotationUserDataHash] = "v0-1234"
		w.equal("drift", must(w.IsDrifted(w.Context(), claim)), "")
		must((&TakeoverController{w.Provider}).Reconcile(w.Context(), claim))
		w.equal("the fingerprint", claim.Annotations[hcloudv1.AnnotationUserDataHash], hash)
	})
}

func TestAScriptsJoinTokenIsNotDrift(t *testing.T) {
	for _, c := range []struct {
		before, after string
		same          bool
	}{
		{"kubeadm join --token abcdef.0123456789abcdef", "kubeadm join --token ghijkl.fedcba9876543210", true},
		{"K3S_TOKEN='one' sh -", "K3S_TOKEN='two' sh -", true},
		{"server: a\ntoken: one\n", "server: a\ntoken: two\n", true},
		{"server: a\ntoken: one\n", "server: b\ntoken: one\n", false},
	} {
		if same := scriptHash([]byte(c.before)) == scriptHash([]byte(c.after)); same != c.same {
			t.Errorf("%q and %q: the same is %t", c.before, c.after, same)
		}
	}
}

func TestOmnisJoinConfigIsPassedOn(t *testing.T) {
	const join = "apiVersion: v1alpha1\nkind: SideroLinkConfig\napiUrl: https://127.0.0.1:8090?jointoken=one&grpc_tunnel=false\n" +
		"---\napiVersion: v1alpha1\nkind: EventSinkConfig\nendpoint: '[::1]:8091'\n"
	inWorld(t, "and only its token is not drift", func(w *world) {
		w.setUserData(join)
		// A change of this value would replace every server: raise FingerprintVersion with it.
		w.equal("the fingerprint", w.check().Status.UserDataHash, "v1-942709b2404d75be6d519427778bcc84")
		claim := w.node("a")
		w.equal("what was sent", w.only().UserData, join)
		for old, want := range map[string]cloudprovider.DriftReason{"one": "", "false": UserDataDrift} {
			w.setUserData(strings.Replace(join, old, "true", 1))
			w.equal("Ready", w.check().holds(hcloudv1.ConditionReady), true)
			w.equal("drift", must(w.IsDrifted(w.Context(), claim)), want)
		}
	})
}
