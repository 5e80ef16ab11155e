package machineconfig

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"pgregory.net/rapid"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/secrets"
)

func TestMain(m *testing.M) {
	// -rapid.seed and -rapid.checks on the command line still win.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var testSecrets = sync.OnceValues(func() (*secrets.Bundle, error) { return secrets.Generate(version.Library) })

func base(t rapid.TB, contract version.Minor, controlPlane bool) *Config {
	t.Helper()
	bundle, err := testSecrets()
	if err != nil {
		t.Fatal(err)
	}
	config, err := Generate(Base{
		Name: "base", Endpoint: "https://base:6443", Contract: contract, Kubernetes: version.Version{Minor: 34},
		Secrets: bundle.Bundle, ControlPlane: controlPlane,
	})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// patched applies each text as a file named by its position: 1.yaml, 2.yaml.
func patched(config *Config, texts ...string) (*Config, error) {
	for i, text := range texts {
		name := fmt.Sprintf("%d.yaml", i+1)
		documents, err := yamlfile.Parse(name, []byte(text))
		if err != nil {
			return nil, err
		}
		patch, err := NewPatch(name, documents)
		if err != nil {
			return nil, err
		}
		if config, err = config.Apply(patch); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func mustPatch(t rapid.TB, config *Config, texts ...string) *Config {
	t.Helper()
	config, err := patched(config, texts...)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func text(t rapid.TB, config *Config) string {
	t.Helper()
	data, err := config.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Every rule of the merge has a line here. K stands for a key, V for a value and N for a number.
var (
	legacyPatches = []string{
		`machine: {sysctls: {K: "V"}}`, `machine: {sysctls: {K: {$patch: delete}}}`, `machine: {env: {K: "V", other: x}}`,
		`machine: {nodeLabels: {K: "V"}}`, `machine: {nodeLabels: {$patch: delete}}`, `machine: {certSANs: [K]}`, `debug: true`, `debug: false`,
		`machine: {install: {disk: /dev/K, wipe: true}}`, `machine: {install: {wipe: false, disk: ""}}`,
		`machine: {kubelet: {extraArgs: {K: "xV"}}}`, `machine: {kubelet: {extraConfig: {K: [N], maxPods: N}}}`,
		`machine: {kubelet: {extraConfig: {K: {nested: N}}}}`, `machine: {features: {kubePrism: {$patch: delete}}}`,
		`machine: {files: [{path: /var/K, op: create, content: "V\n  x\n", permissions: 0o644}]}`,
		`machine: {files: [{path: /var/K, $patch: delete}]}`,
		`machine: {network: {interfaces: [{interface: K, mtu: N, addresses: [192.0.2.N/24], vlans: [{vlanId: N, mtu: N}]}]}}`,
		`machine: {network: {interfaces: [{deviceSelector: {driver: K}, dhcp: true}]}}`,
		`cluster: {network: {podSubnets: [10.N.0.0/16], dnsDomain: K}}`, `cluster: {apiServer: {auditPolicy: {kind: K}}}`,
		`cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {exemptions: {namespaces: [K]}}}]}}`,
		`cluster: {apiServer: {admissionControl: [{name: K, configuration: {n: N}}]}}`,
		`{machine: {sysctls: {K: "V"}, kubelet: {image: {$patch: delete}}}}`,
	}
	documentPatches = []string{
		`{apiVersion: v1alpha1, kind: LinkConfig, name: K, mtu: N, addresses: [{address: 192.0.2.N/24}]}`,
		`{apiVersion: v1alpha1, kind: LinkConfig, name: K, $patch: delete}`,
		`{apiVersion: v1alpha1, kind: HostnameConfig, auto: "off", hostname: K}`,
		`{apiVersion: v1alpha1, kind: HostnameConfig, hostname: {$patch: delete}}`,
		`{apiVersion: v1alpha1, kind: NetworkRuleConfig, name: K, portSelector: {ports: [N], protocol: tcp}, ingress: [{subnet: 10.N.0.0/16}]}`,
		`{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: K, environment: [A=V], configFiles: [{mountPath: /K, content: "xV"}]}`,
	}
	jsonPatches = []string{
		`[{op: add, path: /machine/certSANs/-, value: K}]`,
		`[{op: add, path: /machine/env, value: {K: "V"}}, {op: remove, path: /machine/env/K}]`,
		`[{op: remove, path: /cluster/apiServer/admissionControl}]`, `[{op: replace, path: /machine/sysctls/K, value: "V"}]`,
		`[{"op": "copy", "from": "/cluster/clusterName", "path": "/cluster/network/dnsDomain"}]`,
	}
)

func drawPatch(t *rapid.T, forms []string) string {
	fill := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	return strings.NewReplacer(
		"KubePrism", "KubePrism", "apiVersion", "apiVersion", "certSANs", "certSANs", "Name", "Name", "Network", "Network",
		"K", fill("key", "a", "b", "c.d"), "V", fill("value", "", "1", "on", "x y"), "N", fill("number", "1", "2", "30"),
	).Replace(fill("form", forms...))
}

func talosPatch(config string, patches []string) (result string, err error) {
	defer recoverInto(&err)
	output := configpatcher.WithBytes([]byte(config))
	for _, text := range patches {
		patch, err := configpatcher.LoadPatch([]byte(text))
		if err != nil {
			return "", err
		}
		if output, err = configpatcher.Apply(output, []configpatcher.Patch{patch}); err != nil {
			return "", err
		}
	}
	provider, err := output.Config()
	if err != nil {
		return "", err
	}
	return provider.EncodeString(encoder.WithComments(encoder.CommentsDisabled))
}

func TestPatchingGivesWhatTalossPatcherGives(t *testing.T) {
	agreed := 0
	rapid.Check(t, func(t *rapid.T) {
		// Talos takes RFC 6902 only for the single document of the older contracts.
		single := rapid.Bool().Draw(t, "single document")
		start := base(t, map[bool]version.Minor{true: 11, false: 13}[single], rapid.Bool().Draw(t, "control plane"))
		var patches []string
		for range rapid.IntRange(1, 6).Draw(t, "patches") {
			patch := drawPatch(t, legacyPatches)
			if other := rapid.Bool().Draw(t, "other form"); other && single {
				patch = drawPatch(t, jsonPatches)
			} else if other {
				patch += "\n---\n" + drawPatch(t, documentPatches)
			}
			// Deleting a document that is absent is where talward differs on purpose: Talos panics.
			if before, err := patched(start, patches...); err == nil &&
				strings.Contains(patch, "LinkConfig") && strings.HasSuffix(patch, "delete}") {
				documents, _ := yamlfile.Parse("", []byte(patch))
				if before.Document(idOf(documents[1])) == nil {
					continue
				}
			}
			patches = append(patches, patch)
		}
		want, wantErr := talosPatch(text(t, start), patches)
		got, err := patched(start, patches...)
		switch {
		case (err == nil) != (wantErr == nil):
			t.Fatalf("talward says %v, and Talos %v", err, wantErr)
		case err != nil:
			if source := finding.From(err, "")[0].Source; source.Line == 0 {
				t.Fatalf("%v has no line", err)
			}
		case text(t, got) != want:
			t.Fatalf("talward gives\n%s\nand Talos\n%s", text(t, got), want)
		default:
			agreed++
		}
	})
	if agreed < 100 {
		t.Errorf("only %d cases got as far as a config", agreed)
	}
}

func TestTheMergeForNewerDocumentsFollowsTalossRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := base(t, 13, true)
		for range rapid.IntRange(1, 8).Draw(t, "patches") {
			patch := drawPatch(t, append(legacyPatches[:len(legacyPatches):len(legacyPatches)], documentPatches...))
			trees, _ := yamlfile.Parse("", []byte(patch))
			want, err := patched(config, patch)
			if err != nil || isDelete(trees[0]) {
				continue
			}
			id := idOf(trees[0])
			tree, err := mergeDocument(id, config.Document(id).Tree(), trees[0])
			if err != nil {
				t.Fatal(err)
			}
			got, err := newDocument(tree)
			if err != nil {
				t.Fatal(err)
			}
			for _, d := range Diff(&Config{documents: []*Document{want.Document(id)}}, &Config{documents: []*Document{got}}) {
				t.Fatalf("%s: Talos gives %q, and talward %q", d.Value().Field(), d.Old.Text(), d.New.Text())
			}
			config = want
		}
	})
}

func TestOneNodesPatchLeavesTheSharedConfigAlone(t *testing.T) {
	const patch = `machine:
  nodeAnnotations: {%[1]s: x}
  install: {grubUseUKICmdline: %[2]t}
  features: {imageCache: {localEnabled: %[2]t}}
  registries: {mirrors: {example.com: {endpoints: [https://%[1]s.example.com], skipFallback: %[2]t}}}
`
	const other = "machine: {env: {A: b}}"
	shared := mustPatch(t, base(t, 12, false), fmt.Sprintf(patch, "all", true))
	before := text(t, mustPatch(t, shared, other))
	if own := text(t, mustPatch(t, shared, fmt.Sprintf(patch, "own", false))); !strings.Contains(own, "own: x") {
		t.Fatalf("the node lacks its own patch:\n%s", own)
	}
	if after := text(t, mustPatch(t, shared, other)); after != before {
		t.Errorf("the next node gets\n%s\nin place of\n%s", after, before)
	}
}

func TestPatchesThatTalosTripsOverAreFine(t *testing.T) {
	start := base(t, 12, true)
	for _, patch := range []string{
		"", "---\n", "# nothing\n", "{}", "[]", "{apiVersion: v1alpha1, kind: LinkAliasConfig, name: a, $patch: delete}",
	} {
		if text(t, mustPatch(t, start, patch)) != text(t, start) {
			t.Errorf("%q changes the config", patch)
		}
	}
	got := mustPatch(t, start, "[{op: remove, path: /cluster/apiServer/admissionControl}]")
	if got.Get("cluster.apiServer.admissionControl").Exists() || len(got.Documents()) != 2 {
		t.Errorf("an RFC 6902 patch on several documents gives\n%s", text(t, got))
	}
}

func TestNewerKindsAndFieldsPassThrough(t *testing.T) {
	got := mustPatch(t, base(t, 14, false),
		"{apiVersion: v1alpha1, kind: QuantumConfig, name: q, spin: [up], odd: 007}",
		"{apiVersion: v1alpha1, kind: QuantumConfig, name: q, spin: [down]}\n---\nmachine: {future: {a: 1}, certSANs: [x]}",
		"{apiVersion: v1alpha1, kind: KubeNetworkConfig, podSubnets: [10.1.0.0/16]}\n---\n"+
			"{apiVersion: v1alpha1, kind: ResolverConfig, nameservers: [{address: 192.0.2.1}]}",
		"{apiVersion: v1alpha1, kind: KubePrismConfig, $patch: delete}\n---\n"+
			"{apiVersion: v1alpha1, kind: ResolverConfig, hostDNS: {forwardKubeDNSToHost: {$patch: delete}}}")
	for _, want := range []string{
		"spin:\n    - up\n    - down\nodd: 007\n", "future:\n        a: 1\n", "podSubnets:\n    - 10.1.0.0/16\nserviceSubnets",
		"hostDNS:\n    enabled: true\nnameservers:",
	} {
		if !strings.Contains(text(t, got), want) {
			t.Errorf("the config lacks %q", want)
		}
	}
	again, err := Parse([]byte(text(t, got)))
	if err != nil || len(Diff(got, again)) > 0 || strings.Contains(text(t, got), "KubePrismConfig") {
		t.Errorf("the config does not read back the same: %v", err)
	}
}

func TestEachValueKnowsItsLine(t *testing.T) {
	config := mustPatch(t, base(t, 12, true),
		"machine:\n  sysctls:\n    a: \"1\"\n    b: \"1\"\n  files:\n    - {path: /var/one, op: create}\n    - {path: /var/two, op: create}\n",
		"machine:\n  sysctls:\n    a: \"2\"\n  files:\n    - {path: /var/one, $patch: delete}\n",
		"cluster:\n  apiServer:\n    admissionControl:\n      - name: PodSecurity\n"+
			"        configuration:\n          exemptions:\n            namespaces:\n              - kube-system\n",
		"- op: add\n  path: /machine/certSANs/-\n  value: x\n- op: add\n  path: /machine/env\n  value:\n    A: b\n")
	exempt := config.Get("cluster.apiServer.admissionControl").Items()[0].Get("configuration", "exemptions", "namespaces").Items()
	for _, c := range []struct {
		value Value
		want  string
	}{
		{config.Get("machine.sysctls.a"), "2.yaml:3=2 1.yaml:3=1"},
		{config.Get("machine.sysctls.b"), "1.yaml:4=1"},
		{config.Get("machine.files").Items()[0].Get("path"), "1.yaml:7=/var/two"},
		{exempt[0], "=kube-system"},
		{exempt[1], "3.yaml:8=kube-system"},
		{config.Get("machine.certSANs").Items()[0], "4.yaml:3=x"},
		{config.Get("machine.env.A"), "4.yaml:7=b"},
		{config.Get("machine.type"), "=controlplane"},
	} {
		var got []string
		for _, origin := range c.value.Origins() {
			got = append(got, origin.Source.String()+"="+origin.Value.Text())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.value.Field(), got, c.want)
		}
	}
}

func FuzzPatch(f *testing.F) {
	for _, seeds := range [][]string{legacyPatches, documentPatches, jsonPatches} {
		for _, seed := range seeds {
			f.Add(strings.ReplaceAll(seed, " N", " 1"), true)
		}
	}
	f.Add("{apiVersion: v1alpha1, kind: KubeNodeConfig, labels: {a: {$patch: delete}}, taints: [x]}", false)
	f.Fuzz(func(t *testing.T, patch string, old bool) {
		contract := map[bool]version.Minor{true: 12, false: 14}[old]
		start := base(t, contract, true)
		config, err := patched(start, patch, patch)
		if err != nil {
			if finding.From(err, "")[0].Source.File == "" {
				t.Fatalf("%v names no file", err)
			}
			return
		}
		var redactor Redactor
		_ = config.Validate(Target{Talos: LastKnown(contract)}, &redactor)
		for _, d := range Diff(start, config) {
			if strings.Contains(redactor.Show(d.Value()), "\n") {
				t.Fatalf("%s takes more than a line", d.Value().Field())
			}
			d.Value().Origins()
		}
	})
}
