package userdata

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

var testSecrets = sync.OnceValues(func() (*secrets.Bundle, error) { return secrets.Generate(version.Library) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// generated returns a config with the patches. In them, KUBELET, FLAGS and TAINTS start the
// kubelet's config, its flags and the node's taints in the contract's layout.
func generated(contract version.Minor, controlPlane bool, patches ...string) []byte {
	config := must(machineconfig.Generate(machineconfig.Base{
		Name: "test", Endpoint: "https://127.0.0.1:6443", Contract: contract, Kubernetes: version.Version{Minor: 34},
		Secrets: must(testSecrets()).Bundle, ControlPlane: controlPlane,
	}))
	const document = "apiVersion: v1alpha1\nkind: "
	layout := strings.NewReplacer(
		"KUBELET", "machine:\n kubelet:\n  extraConfig:",
		"FLAGS", "machine:\n kubelet:\n  extraArgs:",
		"TAINTS", "machine:\n nodeTaints:",
	)
	if contract > version.Library {
		layout = strings.NewReplacer(
			"KUBELET", document+"KubeletConfig\nconfig:",
			"FLAGS", document+"KubeletConfig\nextraArgs:",
			"TAINTS", document+"KubeNodeConfig\ntaints:",
		)
	}
	for _, patch := range patches {
		config = must(config.Apply(must(machineconfig.ParsePatch("patch", []byte(layout.Replace(patch)), func(line int) int { return line }))))
	}
	return must(config.Bytes())
}

func inBothLayouts(t *testing.T, name string, test func(*testing.T, version.Minor)) {
	t.Helper()
	for _, contract := range []version.Minor{13, 14} {
		t.Run(name+" "+contract.String(), func(t *testing.T) { test(t, contract) })
	}
}

func zip(text []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	must(writer.Write(text))
	must(0, writer.Close())
	return out.Bytes()
}

func quotesNoSecret(t *testing.T, findings finding.List) {
	t.Helper()
	for _, f := range findings {
		for _, secret := range append(must(testSecrets()).Values(), "hunter2") {
			if secret != "" && strings.Contains(f.Message+f.Fix, secret) {
				t.Errorf("a secret is quoted in %q, %q", f.Message, f.Fix)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	text := generated(13, false)
	encode := func(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, data) }
	wrapped := append(bytes.Join(slices.Collect(slices.Chunk(encode(text), 76)), []byte("\n")), '\n')
	for name, raw := range map[string][]byte{
		"plain": text, "base64": encode(text), "wrapped": wrapped, "gzip": zip(text), "both": encode(zip(text)),
	} {
		if got, err := Decode(raw); err != nil || !bytes.Equal(got, text) {
			t.Errorf("%s gives %d bytes and %v", name, len(got), err)
		}
	}
	for says, raw := range map[string][]byte{
		"empty": []byte(" \n"), "cut short": zip(text)[:200], "larger than": zip(make([]byte, maxDecoded+1)),
	} {
		if _, err := Decode(raw); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestParseSaysWhatIsWrongAndQuotesNoSecret(t *testing.T) {
	token := must(testSecrets()).Secrets.BootstrapToken
	for _, c := range []struct{ text, says string }{
		{"#cloud-config\nruncmd: [echo hunter2]\n", "no machine section"},
		{token, "not a mapping"},
		{"machine:\n  token: *hunter2\n", "not valid YAML at line 2"},
		{"machine:\n  hunter2: a\n  hunter2: b\n", "not valid YAML at line 3"},
		{"machine:\n  install:\n    wipe: hunter2\n", "machine.install.wipe"},
		{"machine:\n  ca: " + token + "\n", "machine.ca"},
		{"machine: {type: worker}\n---\nmachine: {token: hunter2}\n", "two v1alpha1 documents"},
		{"machine: \x00\x01", "the user data is not"},
	} {
		_, err := Parse([]byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%q gives %v, want %q", c.text, err, c.says)
		}
		quotesNoSecret(t, finding.From(err, finding.Failed))
	}
}

func TestCheck(t *testing.T) {
	own, other := must(testSecrets()), must(secrets.Generate(version.Library))
	noise := make([]byte, Limit)
	must(rand.Read(noise))
	for name, c := range map[string]struct {
		controlPlane bool
		patch        string
		cluster      Cluster
		want         finding.Code
	}{
		"good":          {cluster: Cluster{CA: own.Certs.K8s.Crt}},
		"rotating CA":   {cluster: Cluster{CA: slices.Concat(other.Certs.K8s.Crt, own.Certs.K8s.Crt)}},
		"control plane": {controlPlane: true, want: finding.UserDataControlPlane},
		"other CA":      {cluster: Cluster{CA: other.Certs.K8s.Crt}, want: finding.UserDataWrongCA},
		"unknown token": {cluster: Cluster{TokenRejected: true}, want: finding.UserDataToken},
		"bad token":     {patch: "cluster: {token: hunter2}", want: finding.UserDataToken},
		"hostname":      {patch: "{apiVersion: v1alpha1, kind: HostnameConfig, auto: 'off', hostname: one}", want: finding.UserDataHostname},
		"override":      {patch: "FLAGS {hostname-override: one}", want: finding.UserDataHostname},
		"provider id":   {patch: "KUBELET {providerID: 'hcloud://1'}", want: finding.UserDataHostname},
		"Talos refuses": {
			patch: "machine: {ca: {key: " + base64.StdEncoding.EncodeToString(own.Certs.OS.Key) + "}}", want: finding.ConfigInvalid,
		},
		"secret as key": {patch: "cluster: {" + own.Secrets.BootstrapToken + ": a}", want: finding.UnknownKey},
		"kubelet":       {patch: "KUBELET {maxPod: 3}", want: finding.KubeletInvalid},
		"too large": {
			patch: "machine: {files: [{op: create, path: /var/a, content: '" + base64.StdEncoding.EncodeToString(noise) + "'}]}",
			want:  finding.UserDataTooLarge,
		},
	} {
		inBothLayouts(t, name, func(t *testing.T, contract version.Minor) {
			findings := must(Parse(generated(contract, c.controlPlane, c.patch))).Check(c.cluster)
			if errs := findings.Errors(); c.want == "" && len(errs) > 0 || c.want != "" && (len(errs) == 0 || errs[0].Code != c.want) {
				t.Errorf("got %v, want %q", findings, c.want)
			}
			quotesNoSecret(t, findings)
		})
	}
	if findings := must(Parse(generated(14, false))).Check(Cluster{Talos: 13}); !findings.Has(finding.NeedsNewerTalos) {
		t.Errorf("the documents of 1.14 on Talos 1.13 give %v", findings)
	}
}

func TestAmend(t *testing.T) {
	const unknown = "apiVersion: v1alpha1\nkind: FutureConfig\nname: a\nsetting:\n    - \"007\"\n"
	pool := []corev1.Taint{{Key: "pool", Value: "new", Effect: "NoSchedule"}, {Key: "startup", Effect: "NoExecute"}}
	const added = "pool=new:NoSchedule startup:NoExecute karpenter.sh/unregistered:NoExecute"
	for name, c := range map[string]struct {
		patches []string
		want    string
	}{
		"plain": {nil, added},
		"listed already": {
			[]string{"KUBELET {registerWithTaints: [{key: own, effect: NoSchedule}, {key: pool, value: old, effect: NoSchedule}, " +
				"{key: karpenter.sh/unregistered, effect: NoExecute}]}"},
			"own:NoSchedule " + added,
		},
		"flags": {
			[]string{"KUBELET {registerWithTaints: [{key: lost, effect: NoSchedule}]}",
				"FLAGS {register-with-taints: 'own=a:NoSchedule', cloud-provider: ''}"},
			"own=a:NoSchedule " + added,
		},
		"node taints": {[]string{"TAINTS {startup: NoExecute, karpenter.sh/unregistered: NoExecute}"}, added},
		"turned off":  {[]string{"cluster: {externalCloudProvider: {enabled: false}}"}, added},
		"large":       {[]string{"machine: {files: [{op: create, path: /var/a, content: " + strings.Repeat("text", Limit/2) + "}]}"}, added},
	} {
		inBothLayouts(t, name, func(t *testing.T, contract version.Minor) {
			before := must(Parse(append(generated(contract, false, c.patches...), "---\n"+unknown...)))
			packed := must(before.Amend(pool))
			text := must(Decode([]byte(packed)))
			if len(packed) > Limit || (packed != string(text)) != (name == "large") || !strings.HasSuffix(string(text), unknown) {
				t.Errorf("%d bytes, which decode to %d and end in %q", len(packed), len(text), text[len(text)-len(unknown):])
			}
			after := must(Parse(text))
			var taints []string
			for _, taint := range kubelet.Effective(after.kubelet(contract)).RegisterWithTaints {
				taints = append(taints, taint.ToString())
			}
			if got := strings.Join(taints, " "); got != c.want {
				t.Errorf("registers with %s, want %s", got, c.want)
			}
			if !after.config.Get("cluster.externalCloudProvider.enabled").Bool() || after.flag("cloud-provider").Exists() ||
				after.config.Get("machine.nodeTaints").Exists() {
				t.Error("the cloud provider is not external, or Talos would put a taint back")
			}
			if errs := after.Check(Cluster{Talos: contract}).Errors(); len(errs) > 0 {
				t.Errorf("the result has errors: %v", errs)
			}
			if after.Token() != before.Token() || must(after.Amend(pool)) != packed {
				t.Error("the token is lost, or amending twice differs from amending once")
			}
		})
	}
}

func TestFingerprint(t *testing.T) {
	inBothLayouts(t, "", func(t *testing.T, contract version.Minor) {
		of := func(patches ...string) string {
			return must(Parse(generated(contract, false, patches...))).Fingerprint()
		}
		documents := strings.Split(string(generated(contract, false)), "\n---\n")
		slices.Reverse(documents)
		reformatted := "# A comment\n" + strings.ReplaceAll(strings.Join(documents, "\n---\n"), "type: worker", `type:   "worker"`)
		if of() != must(Parse([]byte(reformatted))).Fingerprint() ||
			of() != of("{machine: {token: abcdef.0123456789abcdef}, cluster: {token: fedcba.0123456789abcdef}}") {
			t.Error("formatting, order or a token counts")
		}
		seen := map[string]bool{of(): true}
		for _, patch := range []string{
			"KUBELET {maxPods: 50}", "KUBELET {maxPods: 51}", "machine: {sysctls: {a: ''}}", "{apiVersion: v1alpha1, kind: FutureConfig}",
			"machine: {files: [{op: create, path: /var/a, content: a}]}", "machine: {files: [{op: create, path: /var/a, content: b}]}",
		} {
			if seen[of(patch)] || !Drifted(of(), of(patch)) {
				t.Errorf("%s does not count", patch)
			}
			seen[of(patch)] = true
		}
		if Drifted("", of()) || Drifted("v0-00", of()) || Drifted(of(), of()) {
			t.Error("drift without a fingerprint that compares")
		}
	})
	// A change of this value, as by a newer Talos library, would replace every server: raise FingerprintVersion with it.
	const fixed = "version: v1alpha1\nmachine: {type: worker, kubelet: {image: kubelet:v1.34.0}, install: {disk: /dev/sda}}\n" +
		"cluster: {controlPlane: {endpoint: 'https://a:6443'}}\n"
	if got := must(Parse([]byte(fixed))).Fingerprint(); got != "v1-1f5c468a4ed26a9470d623145ee03a30" {
		t.Errorf("the fingerprint is %s", got)
	}
}

func TestReserved(t *testing.T) {
	show := func(list corev1.ResourceList) (text []string) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			text = append(text, fmt.Sprintf("%s=%s", name, new(list[name])))
		}
		return text
	}
	capacity := corev1.ResourceList{"memory": resource.MustParse("4000Mi"), "ephemeral-storage": resource.MustParse("40Gi")}
	const talos, eviction = "[cpu=50m ephemeral-storage=256Mi memory=384Mi]", "[ephemeral-storage=4Gi memory=100Mi]"
	for _, c := range []struct{ patch, want string }{
		{"", talos + " [] " + eviction + " [] 110"},
		{"KUBELET {systemReserved: {memory: 1Gi}, kubeReserved: {cpu: 100m}, maxPods: 50}", "[memory=1Gi] [cpu=100m] " + eviction + " [] 50"},
		{"KUBELET {reservedSystemCPUs: '0-1', kubeReserved: {cpu: 100m}, podsPerCore: 10}",
			"[cpu=2 ephemeral-storage=256Mi memory=384Mi] [] " + eviction + " [] 40"},
		{"KUBELET {evictionHard: {memory.available: 5%}}", talos + " [] [memory=200Mi] [] 110"},
		{"KUBELET {evictionHard: {memory.available: 100%}, mergeDefaultEvictionSettings: true}", talos + " [] [ephemeral-storage=4Gi] [] 110"},
		{"FLAGS {system-reserved: 'cpu=1', max-pods: '20', eviction-hard: 'memory.available<1Gi'}", "[cpu=1] [] [memory=1Gi] [] 20"},
		{
			"machine: {sysctls: {vm.nr_hugepages: '256'}, sysfs: {devices.system.node.node0.hugepages.hugepages-1048576kB.nr_hugepages: '2'}}",
			talos + " [] " + eviction + " [hugepages-1Gi=2Gi hugepages-2Mi=512Mi] 110",
		},
	} {
		inBothLayouts(t, c.patch, func(t *testing.T, contract version.Minor) {
			r := must(Parse(generated(contract, false, c.patch))).Reserved()
			if got := fmt.Sprint(show(r.System), show(r.Kube), show(r.Eviction(capacity)), show(r.HugePages), r.Pods(4)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}
