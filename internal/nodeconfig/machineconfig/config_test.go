package machineconfig

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/testenv"
)

func TestGeneratedConfigsEqualTaloss(t *testing.T) {
	bundle, _ := testSecrets()
	saved, _ := bundle.Marshal()
	values, _ := yamlfile.ParseOne("", saved)
	for _, contract := range []version.Minor{13, 14} {
		for role, controlPlane := range map[string]bool{"controlplane": true, "worker": false} {
			reference, err := os.ReadFile(testenv.Shared(t, fmt.Sprintf("reference/generated/%s-%s.yaml", contract, role)))
			if err != nil {
				t.Fatal(err)
			}
			placeholder := regexp.MustCompile(`<secret (\S+)( as PEM)?>`)
			filled := placeholder.ReplaceAllStringFunc(strings.ReplaceAll(string(reference), "v1.28.0", "v1.34.0"), func(found string) string {
				match := placeholder.FindStringSubmatch(found)
				value := yamlfile.Get(values, strings.Split(match[1], ".")...).Value
				if pem, _ := base64.StdEncoding.DecodeString(value); match[2] != "" {
					value = string(pem)
				}
				return strconv.Quote(value)
			})
			want, _ := yamlfile.Parse("", []byte(filled))
			got, _ := yamlfile.Parse("", []byte(text(t, base(t, contract, controlPlane))))
			if len(got) != len(want) {
				t.Fatalf("%s %s has %d documents, not %d", contract, role, len(got), len(want))
			}
			for i := range want {
				if !yamlfile.Equal(got[i], want[i]) {
					t.Errorf("%s %s: document %d is\n%s\nand should be\n%s", contract, role, i, show(got[i]), show(want[i]))
				}
			}
		}
	}
}

func TestWhatTalosWouldRejectIsNamedWithItsLine(t *testing.T) {
	const doc = "apiVersion: v1alpha1\nkind: "
	for name, c := range map[string]struct {
		contract, talos version.Minor
		patch           string
		code            finding.Code
		line            int
		says            string
	}{
		"misspelt key":  {12, 12, "machine:\n  sysctl:\n    a: hunter2\n", finding.UnknownKey, 2, "did you mean sysctls?"},
		"key in a list": {12, 12, "machine:\n  files:\n    - path: /var/a\n      contnt: hunter2\n", finding.UnknownKey, 4, "content"},
		"wrong type": {
			12, 12, "machine:\n  install:\n    disk: /dev/a\n    wipe: hunter2\n", finding.PatchInvalid, 4, "machine.install.wipe",
		},
		"absent path":     {12, 12, "machine:\n  sysctls:\n    a:\n      $patch: delete\n", finding.PatchInvalid, 3, "cannot be deleted"},
		"other directive": {12, 12, "machine:\n  env:\n    $patch: replace\n", finding.PatchInvalid, 3, "only $patch: delete"},
		"RFC 6902 path": {
			12, 12, "- {op: add, path: /debug, value: true}\n- {op: remove, path: /machine/nope}\n", finding.PatchInvalid, 2, "/machine/nope",
		},
		"RFC 6902 key": {
			12, 12, "- {op: add, path: /debug, value: true}\n- {op: add, path: /machine/sysctl, value: {}}\n", finding.UnknownKey, 2, "sysctls",
		},
		"invalid value":     {12, 12, "machine:\n  certSANs: [a]\n  nodeLabels:\n    ok: a\n    \"b d\": a\n", finding.ConfigInvalid, 5, "b d"},
		"null item":         {12, 12, "machine:\n  network:\n    interfaces: [null]\n", finding.PatchInvalid, 3, "is empty"},
		"misspelt kind":     {12, 12, doc + "LinkConfg\nname: a\n", finding.PatchInvalid, 2, "LinkConfig"},
		"Kubernetes object": {12, 12, "apiVersion: v1\nkind: Secret\n", finding.PatchInvalid, 1, "not a Talos document"},
		"newer kind":        {12, 12, doc + "EnvironmentConfig\nvariables: {a: b}\n", finding.NeedsNewerTalos, 1, "v1.13"},
		"newer field":       {12, 13, doc + "ResolverConfig\nhostDNS: {enabled: true}\n", finding.NeedsNewerTalos, 3, "v1.14"},
		"list argument":     {12, 12, "machine:\n  kubelet:\n    extraArgs:\n      v: [a, b]\n", finding.NeedsNewerTalos, 4, "list"},
		"Kubernetes range":  {12, 12, "machine:\n  kubelet:\n    image: k:v1.37.0\n", finding.KubernetesRange, 3, "v1.30 to v1.35"},
		"second hostname":   {12, 12, "machine:\n  network:\n    hostname: a\n", finding.ReplacedField, 3, "HostnameConfig"},
		"old kubelet field": {
			14, 14, "machine:\n  kubelet:\n    extraConfig: {maxPods: 1}\n",
			finding.ReplacedField, 3, "kind: KubeletConfig\nconfig:\n    maxPods: 1",
		},
		"old scheduling": {14, 14, "cluster:\n  allowSchedulingOnControlPlanes: true\n", finding.ReplacedField, 2, "$patch: delete"},
		"LVM selector": {
			14, 14, doc + "LVMVolumeGroupConfig\nname: a\nprovisioning: {volumeSelector: {match: '!system_disk'}}\n",
			finding.PatchInvalid, 4, "on volume and disk",
		},
		"new beside old": {13, 14, doc + "KubeletConfig\nconfig: {}\n", finding.ReplacedField, 1, "kubelet:\n        $patch: delete"},
		"1.14 key":       {14, 14, doc + "KubeletConfig\nextraArg: {}\n", finding.UnknownKey, 3, "extraArgs"},
		"1.14 type":      {14, 14, doc + "KubePrismConfig\nport: many\n", finding.PatchInvalid, 3, "whole number"},
		"CNI alone": {
			14, 14, "cluster:\n  network:\n    cni: {name: none}\n", finding.ReplacedField, 3, "KubeFlannelCNIConfig\n$patch: delete",
		},
		"empty section": {14, 14, "cluster:\n  network: {}\n", finding.ReplacedField, 2, "cluster.network stands"},
		"discovery off": {14, 14, "cluster:\n  discovery:\n    enabled: false\n", finding.ReplacedField, 3, "name: default\n$patch: delete"},
		"discovery on":  {14, 14, "cluster:\n  discovery:\n    enabled: true\n", finding.ReplacedField, 3, "turns it on"},
		"KubePrism off": {
			14, 14, "machine:\n  features:\n    kubePrism: {enabled: false}\n", finding.ReplacedField, 3, "KubePrismConfig\n$patch: delete",
		},
		"no such switch": {14, 14, doc + "KubePrismConfig\nenabled: false\n", finding.UnknownKey, 3, "KubePrismConfig\n$patch: delete"},
		"old nameservers": {
			14, 14, "machine:\n  network:\n    nameservers: [192.0.2.1]\n", finding.ReplacedField, 3, "nameservers:\n    - address: 192.0.2.1",
		},
		"old time servers": {
			12, 12, "machine:\n  time:\n    servers: [a]\n---\n" + doc + "TimeSyncConfig\nbootTimeout: 1m\n",
			finding.ReplacedField, 3, "ntp:\n    servers:\n        - a",
		},
		"old time switch": {
			12, 12, "machine:\n  time:\n    disabled: true\n---\n" + doc + "TimeSyncConfig\nbootTimeout: 1m\n",
			finding.ReplacedField, 3, "enabled: false",
		},
		"old KubeSpan": {
			13, 13, "machine:\n  network:\n    kubespan: {mtu: 1400}\n---\n" + doc + "KubeSpanConfig\nenabled: true\n",
			finding.ReplacedField, 3, "KubeSpanConfig\nmtu: 1400",
		},
		"stable hostname": {
			11, 12, doc + "HostnameConfig\nhostname: a\n", finding.ReplacedField, 1, "stableHostname:\n            $patch: delete",
		},
		"early ETCD volume": {13, 13, doc + "VolumeConfig\nname: ETCD\n", finding.ConfigInvalid, 1, "from Talos 1.14"},
		"ETCD volume sizes": {
			14, 14, doc + "VolumeConfig\nname: ETCD\nprovisioning: {minSize: 2GiB, maxSize: 1GiB}\n",
			finding.ConfigInvalid, 4, "VolumeConfig/ETCD: min size",
		},
		"1.14 value": {14, 14, doc + "KubeletConfig\nconfig:\n  port: 1\n", finding.ConfigInvalid, 4, "can't be overridden"},
	} {
		config, err := patched(base(t, c.contract, false), c.patch)
		findings := finding.From(err, "")
		if err == nil {
			findings = config.Validate(Target{Talos: LastKnown(c.talos)}, &Redactor{}).Errors()
		}
		if len(findings) != 1 {
			t.Errorf("%s: got %+v", name, findings)
			continue
		}
		f := findings[0]
		if f.Code != c.code || f.Source != (finding.Source{File: "1.yaml", Line: c.line}) ||
			!strings.Contains(f.Message+f.Fix, c.says) || strings.Contains(f.Message+f.Fix, "hunter2") {
			t.Errorf("%s: got %s at %s: %s; fix: %s", name, f.Code, f.Source, f.Message, f.Fix)
		}
	}
	for contract := version.OldestContract; contract <= version.Newest; contract++ {
		for _, controlPlane := range []bool{true, false} {
			if findings := base(t, contract, controlPlane).Validate(Target{Talos: LastKnown(max(contract, 12))}, &Redactor{}); len(findings) > 0 {
				t.Errorf("the base of %s: %v", contract, findings)
			}
		}
	}
}

func TestDiffAndEffect(t *testing.T) {
	const doc = "{apiVersion: v1alpha1, kind: "
	for _, c := range []struct {
		talos    version.Minor
		from, to string
		want     string
	}{
		{12, "machine: {env: {}, certSANs: []}", "", ""},
		{12, "machine: {certSANs: [a, c]}", "machine: {certSANs: [a, b, c]}", "machine.certSANs[1] ->b cutoff"},
		{12, "machine: {env: {A: a}}", "machine: {env: {A: b}}", "machine.env.A a->b reboot"},
		{12, "", "machine: {udev: {rules: [r]}}", "machine.udev.rules[0] ->r reboot"},
		{14, "", "machine: {udev: {rules: [r]}}", "machine.udev.rules[0] ->r"},
		{14, "", "machine: {files: [{path: /var/a}]}", "machine.files[0].path ->/var/a reboot"},
		{14, "", doc + "KubeletConfig, config: {maxPods: 9}}", "KubeletConfig.config.maxPods ->9 kubelet"},
		{14, "", doc + "KubeAPIServerConfig, extraArgs: {v: \"2\"}}", "KubeAPIServerConfig.extraArgs.v ->2 kube-apiserver"},
		{13, "", doc + "EnvironmentConfig, variables: {A: a}}", "EnvironmentConfig.variables.A ->a reboot"},
		{12, `machine: {kubelet: {extraConfig: {maxPods: "9"}}}`, "machine: {kubelet: {extraConfig: {maxPods: 9}}}",
			"machine.kubelet.extraConfig.maxPods 9->9 kubelet"},
		{12, "machine: {install: {disk: /dev/a}}", "", "machine.install.disk /dev/a-> reinstall"},
		{12, "", doc + "DHCPv4Config, name: eth0}", "DHCPv4Config/eth0 -> cutoff"},
		{12, "", doc + "Layer2VIPConfig, name: 192.0.2.1, link: eth0}", "Layer2VIPConfig/192.0.2.1.link ->eth0 cutoff"},
		{14, "", doc + "SysctlConfig, params: {net/ipv6/conf/all/disable_ipv6: '1'}}",
			"SysctlConfig.params.net/ipv6/conf/all/disable_ipv6 ->1 cutoff"},
		{12, "machine: {sysctls: {net.ipv4.conf.all.rp_filter: '2'}}", "", "machine.sysctls.net.ipv4.conf.all.rp_filter 2-> cutoff"},
		{12, "", doc + "VolumeConfig, name: EPHEMERAL, provisioning: {maxSize: 9GiB}}",
			"VolumeConfig/EPHEMERAL.provisioning.maxSize ->9GiB reinstall"},
	} {
		start := base(t, c.talos, true)
		from, to := mustPatch(t, start, c.from), mustPatch(t, start, c.to)
		var got []string
		for _, d := range Diff(from, to) {
			if d.Old.Text() == "" && d.New.Text() == "" && len(d.Value().Path) > 0 || strings.HasSuffix(d.Value().Field(), "permissions") {
				continue
			}
			effect := to.EffectOf(from, d, c.talos)
			words := append([]string{d.Value().Field(), d.Old.Text() + "->" + d.New.Text()}, effect.Restarts...)
			for word, set := range map[string]bool{"reboot": effect.Reboot, "reinstall": effect.Reinstall, "cutoff": effect.CanCutOff} {
				if set {
					words = append(words, word)
				}
			}
			got = append(got, strings.Join(words, " "))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%q to %q: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

func TestAnEmptyListMakesTalosInsistOnAReboot(t *testing.T) {
	desired := base(t, 12, false)
	live, err := Parse([]byte(strings.Replace(text(t, desired), "machine:\n", "machine:\n    files: []\n", 1)))
	if err != nil {
		t.Fatal(err)
	}
	if len(Diff(live, desired)) > 0 || !RefusesImmediate(live, desired, 12) ||
		RefusesImmediate(live, desired, 14) || RefusesImmediate(desired, desired, 12) {
		t.Error("only Talos's own comparison should see the empty list")
	}
}

func TestSecretsAreHiddenWhereverTheyStand(t *testing.T) {
	bundle, _ := testSecrets()
	const doc = "\n---\napiVersion: v1alpha1\nkind: "
	planted := `machine:
  env: {DB_PASSWORD: PLANTED, https_proxy: "http://me:PLANTED@proxy", SHOWN: visible}
  files: [{path: /var/a, content: PLANTED}]
  pods: [{spec: {containers: [{env: [{name: a, value: PLANTED}], args: [--token=PLANTED]}]}}]
  registries: {config: {r: {auth: {password: PLANTED, auth: PLANTED, identityToken: PLANTED}}}}
  systemDiskEncryption: {state: {keys: [{static: {passphrase: PLANTED}}]}}
cluster:
  inlineManifests: [{name: a, contents: PLANTED}]
  extraManifestHeaders: {X: PLANTED}` +
		doc + "WireguardConfig\nname: wg\nprivateKey: PLANTED\npeers: [{presharedKey: PLANTED}]" +
		doc + "SideroLinkConfig\napiUrl: https://a/?jointoken=PLANTED" +
		doc + "ExtensionServiceConfig\nname: a\nenvironment: [A=PLANTED]\nconfigFiles: [{mountPath: /a, content: PLANTED}]" +
		doc + "KubeInlineManifestConfig\nname: a\nmanifest: PLANTED" +
		doc + "FutureConfig\napiKey: PLANTED"
	// Each is different, so that none is hidden only because another one is.
	count := 0
	planted = regexp.MustCompile("PLANTED").ReplaceAllStringFunc(planted, func(string) string {
		count++
		return fmt.Sprint("PLANTED", count, "x")
	})
	for _, contract := range []version.Minor{12, 14} {
		var redactor Redactor
		var shown strings.Builder
		for _, document := range mustPatch(t, base(t, contract, true), planted).Documents() {
			for leaf := range document.Root().Leaves() {
				shown.WriteString(redactor.Show(leaf) + "\n")
			}
			shown.WriteString(show(redactor.Tree(document.Root())))
		}
		for _, secret := range append(bundle.Values(), "PLANTED", "BEGIN") {
			if secret != "" && strings.Contains(shown.String(), secret) {
				t.Errorf("contract %s shows %.20s", contract, secret)
			}
		}
		if !strings.Contains(shown.String(), "visible") {
			t.Error("a harmless value is hidden")
		}
	}
}
