package karpenter

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

type classSpec = hcloudv1.HCloudNodeClassSpec

func edit(change func(*classSpec)) func(*world) { return func(w *world) { w.edit(change) } }

func patched(patch string) func(*world) {
	return func(w *world) { w.setUserData(talosConfig(ours, false, patch)) }
}

func noise(length int) (text string) {
	for len(text) < length {
		text += rand.Text()
	}
	return text
}

func TestConditions(t *testing.T) {
	noARM := func(requirements ...requirement) func(*world) {
		return func(w *world) {
			w.api.RemoveImage(w.arm)
			w.limitPool(requirements...)
		}
	}
	forbid := func(name string) func(*world) { return func(w *world) { w.forbidden = []string{name} } }
	for name, c := range map[string]struct {
		setUp      func(*world)
		want, says string
	}{
		"all is well":              {func(*world) {}, "Ready True Ready", "can be ordered"},
		"no arm image":             {noARM(), "ImagesReady False ImageResolutionFailed", "NodePool default may use arm64 (arm)"},
		"a pool limited to amd64":  {noARM(in(corev1.LabelArchStable, "amd64")), "ImagesReady True ImagesResolved", "amd64 (x86) has image"},
		"a pool limited by family": {noARM(in(hcloudv1.LabelServerFamily, "cx", "ccx")), "ImagesReady True ImagesResolved", ""},
		"v1.1 is not v1.13": {
			edit(func(s *classSpec) { s.ImageSelector.Version = "v1.1" }),
			"ImagesReady False ImageResolutionFailed", `no Talos snapshot of version "v1.1"`,
		},
		"a selector with a comma": {
			edit(func(s *classSpec) { s.ImageSelector.Selector = map[string]string{"a": "b,c"} }),
			"ImagesReady False ImageResolutionFailed", "not a valid label",
		},
		"an image that fits no disk": {
			func(w *world) { w.api.AddImage(labcloud.Image{Description: "Talos v1.13.9", DiskGB: 5000}) },
			"ImagesReady False ImageResolutionFailed", "needs a disk of 5000 GB",
		},
		"no network": {edit(func(s *classSpec) { s.NetworkID = 404 }), "NetworkReady False NetworkNotFound", "no network 404"},
		"another network zone": {
			edit(func(s *classSpec) { s.Locations = []string{"ash"} }),
			"NetworkReady False NoUsableLocation", "ash is in network zone us-east",
		},
		"one location mistyped": {
			edit(func(s *classSpec) { s.Locations = []string{"fsn1", "nbg"} }),
			"NetworkReady True SomeLocationsUnusable", `no location "nbg"`,
		},
		"no firewall": {
			edit(func(s *classSpec) { s.FirewallIDs = []int64{404} }),
			"ResourcesReady False FirewallNotFound", "no firewall 404",
		},
		"no SSH key": {
			edit(func(s *classSpec) { s.SSHKeyIDs = []int64{404} }),
			"ResourcesReady False SSHKeyNotFound", "no SSH key 404",
		},
		"a label of Hetzner's": {
			edit(func(s *classSpec) { s.Labels = map[string]string{"hetzner.cloud/a": "b"} }),
			"ResourcesReady False LabelInvalid", "hetzner.cloud/a",
		},
		"no Secret": {
			edit(func(s *classSpec) { s.UserDataSecretRef.Name = "other" }),
			"UserDataReady False UserDataSecretNotFound", "kube-system/other",
		},
		"no key": {
			edit(func(s *classSpec) { s.UserDataSecretRef.Key = "other" }),
			"UserDataReady False UserDataKeyMissing", `"other"`,
		},
		"a Secret not in the chart": {
			forbid("worker"), "UserDataReady False UserDataSecretForbidden", "{namespace: kube-system, name: worker} to userDataSecrets",
		},
		"the Secret wins": {
			edit(func(s *classSpec) { s.UserData = "nonsense" }),
			"UserDataReady True WorkerConfig", "accepts its token",
		},
		"broken YAML": {
			func(w *world) { w.setUserData("machine:\n  token: *" + ours.TrustdInfo.Token) },
			"UserDataReady False UserDataInvalid", "line 2",
		},
		"a control plane": {
			func(w *world) { w.setUserData(talosConfig(ours, true)) },
			"UserDataReady False ControlPlaneConfig", "control",
		},
		"another cluster":             {func(w *world) { w.setUserData(talosConfig(theirs, false)) }, "UserDataReady False WrongClusterCA", "CA"},
		"an unknown or expired token": {func(w *world) { w.tokens = nil }, "UserDataReady False TokenRejected", ours.Secrets.BootstrapToken[:6]},
		"no right to review tokens":   {forbid("tokenreviews"), "UserDataReady True PartlyChecked", "token was not checked"},
		"no right to read the CA":     {forbid("kube-root-ca.crt"), "UserDataReady True PartlyChecked", "CA was not checked"},
		"a fixed hostname": {func(w *world) {
			w.setUserData(talosConfig(ours, false, "apiVersion: v1alpha1\nkind: HostnameConfig\nauto: off\nhostname: fixed"))
		}, "UserDataReady False FixedHostname", "hostname"},
		"more than fits": {patched("machine: {env: {A: " + noise(60<<10) + "}}"), "UserDataReady False UserDataTooLarge", "32768"},
		"ubuntu is not checked": {edit(func(s *classSpec) {
			s.ImageSelector.Family, s.UserDataSecretRef, s.UserData = hcloudv1.FamilyUbuntu, nil, "#!/bin/sh"
		}), "UserDataReady True PassedThrough", ""},
		"a script for Talos": {
			func(w *world) { w.setUserData("#cloud-config\nruncmd: [a]") },
			"UserDataReady False UserDataInvalid", "no machine section",
		},
		"a Kubernetes object": {
			func(w *world) { w.setUserData("{apiVersion: v1, kind: Secret}") },
			"UserDataReady False UserDataInvalid", "no machine section",
		},
		"a revoked API token": {func(w *world) {
			w.check()
			w.api.Inject(labcloud.Fault{Code: "unauthorized", Message: "unable to authenticate", Times: labcloud.Always})
			time.Sleep(w.settings.Refresh)
		}, "NetworkReady Unknown NetworkCheckFailed", "unauthorized"},
		"an outage before any answer": {func(w *world) { w.api.Outage() }, "ImagesReady Unknown ImageCheckFailed", "listing images"},
	} {
		inWorld(t, name, func(w *world) {
			c.setUp(w)
			class, want := w.check(), strings.Fields(c.want)
			got, ready := class.condition(want[0]), class.StatusConditions().Root()
			w.equal(got.Message, []any{got.Type, got.Status, got.Reason}, want)
			w.mentions(got.Message, c.says)
			w.equal("Ready", ready.Status, got.Status)
			if !ready.IsTrue() {
				w.mentions(ready.Message, c.says)
				if w.launch(w.claim("a")) == nil || w.api.Counts().Created > 0 {
					w.Error("a server was created")
				}
			}
		})
	}
}

func TestTheStatusOutlastsAnOutage(t *testing.T) {
	inWorld(t, "and a restart", func(w *world) {
		w.edit(func(s *classSpec) { s.FirewallIDs = []int64{w.api.AddFirewall(0)} })
		before := w.check()
		claim := w.node("a")
		end := w.api.Outage()
		w.equal("the version", w.later().ResourceVersion, before.ResourceVersion)
		w.equal("drift", must(w.IsDrifted(w.Context(), claim)), "")
		w.equal("there are types", len(must(w.GetInstanceTypes(w.Context(), newPool("default")))) > 0, true)
		w.restart()
		w.equal("the version after a restart", w.later().ResourceVersion, before.ResourceVersion)
		end()
		w.api.RemoveNetwork(w.network)
		w.equal("Ready afterwards", w.later().holds(hcloudv1.ConditionReady), false)
	})
}

func TestAnUploadIsNoticedSoonWhileItIsMissed(t *testing.T) {
	inWorld(t, "within a minute", func(w *world) {
		w.api.RemoveImage(w.arm)
		w.check()
		w.api.AddImage(labcloud.Image{Description: "talos", Architecture: labcloud.ARM, Labels: map[string]string{"a": "b"}})
		time.Sleep(time.Minute)
		w.equal("Ready", w.check().holds(hcloudv1.ConditionReady), true)
		w.equal("its labels", w.stored().Status.ResolvedImages[1].Labels, "map[a:b]")
	})
}

func TestAClassWaitsForItsClaims(t *testing.T) {
	inWorld(t, "and then goes", func(w *world) {
		w.check()
		claim := w.node("a")
		w.ok(w.Kube.Delete(w.Context(), w.stored()))
		w.equal("finalizers", w.check().Finalizers, []string{hcloudv1.Finalizer})
		w.mentions(w.said("WaitingOnNodeClaims"), "1 left")
		w.terminate(claim)
		must((&ClassController{w.Provider}).Reconcile(w.Context(), w.stored()))
		w.equal("gone", apierrors.IsNotFound(w.Kube.Get(w.Context(), client.ObjectKey{Name: "default"}, &HCloudNodeClass{})), true)
	})
}

func TestTheOtherProvidersStatus(t *testing.T) {
	// Its CRD, which Helm leaves in place, drops the fields that it does not know.
	prune := func(w *world) {
		class := w.stored()
		class.Status.Locations, class.Status.UserDataHash, class.Status.Reserved = nil, "", nil
		w.ok(w.Kube.Status().Update(w.Context(), class))
	}
	inWorld(t, "is enough to keep this one's in", func(w *world) {
		w.check()
		prune(w)
		w.equal("memory", w.node("a").Status.Allocatable.Memory(), "3304Mi")
	})
	inWorld(t, "is not believed", func(w *world) {
		w.check()
		prune(w)
		w.restart()
		w.equal("the outcome", outcome(w.launch(w.claim("a"))), "NodeClassUnchecked")
	})
}
