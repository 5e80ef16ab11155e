package talhelper

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

func TestPatchesAreNamedForTheirContent(t *testing.T) {
	for text, want := range map[string]string{
		"machine: {features: {kubernetesTalosAPIAccess: {enabled: true}}}": "kubernetes-talos-api-access",
		"machine: {certSANs: [a]}":                                  "cert-sans",
		"{apiVersion: v1alpha1, kind: DHCPv4Config}":                "dhcpv4",
		"{apiVersion: v1alpha1, kind: VLANConfig}":                  "vlan",
		"[{op: remove, path: /cluster/apiServer/admissionControl}]": "api-server",
		"{}": "patch",
	} {
		if got := topicOf(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

const seed = `clusterName: ${NAME}
endpoint: https://192.0.2.10:6443
talosVersion: v1.13.9
kubernetesVersion: v1.35.4
patches: ["machine: {env: {A: '$$${NAME:-x}'}}"]
controlPlane: {certSANs: [a], schematic: {customization: {extraKernelArgs: [a]}}}
nodes:
  - hostname: c1
    ipAddress: 192.0.2.10
    controlPlane: true
    installDiskSelector: {size: 4GB}
    certSANs: [b]
    nodeLabels: {a: "{{ .MachineConfig.MachineType }}"}
    userVolumes: [{name: v}]
    networkInterfaces:
      - {deviceSelector: {driver: e1000}, dhcp: true, vlans: [{vlanId: 2, addresses: [192.0.2.1]}]}
      - {interface: bond0, bond: {mode: 802.3ad, interfaces: [eth1]}}
`

// importAny returns a check that wants a project or an error from any talconfig and
// talenv, and no variable's mark in what is written.
func importAny(tb testing.TB) func(t *testing.T, config, env string) {
	bundle, err := secrets.Generate(version.Library)
	if err != nil {
		tb.Fatal(err)
	}
	text, err := bundle.Marshal()
	if err != nil {
		tb.Fatal(err)
	}
	return func(t *testing.T, config, env string) {
		if strings.Contains(config+env, "@") || mark.MatchString(config+env) {
			t.Skip("it would read files outside the test's folder, or spells a mark itself")
		}
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, map[string]string{"talconfig.yaml": config, "talenv.yaml": env, "talsecret.yaml": string(text)})
		project, err := Read(t.Context(), dir, &machineconfig.Redactor{})
		if err != nil {
			return
		}
		written, _ := project.Write(t.Context(), filepath.Join(dir, "new", "cluster.yaml"))
		for _, path := range written {
			if content, err := os.ReadFile(path); err != nil || mark.Match(content) {
				t.Errorf("%s: %v\n%s", path, err, content)
			}
		}
	}
}

// A fuzzer's mutations seldom change the shape of a value.
func TestAnyKeyMayHaveAnyShape(t *testing.T) {
	check := importAny(t)
	for _, value := range []string{"", "[]", "[~]", "[[]]", "{}", "{a: b}", "${NAME}"} {
		for _, key := range topKeys {
			check(t, "<<:\n  "+strings.ReplaceAll(seed, "\n", "\n  ")+"\n"+key+": "+value, "NAME: demo\n")
		}
		for _, key := range nodeKeys {
			check(t, strings.Replace(seed, "    "+key+":", "    x-"+key+":", 1)+"    "+key+": "+value, "NAME: demo\n")
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add(seed, "NAME: demo\n")
	f.Add(seed, "---\nexport NAME=\"a b\"\n- x\n")
	f.Fuzz(importAny(f))
}

func TestSecretVariablesStayOutOfPublicFiles(t *testing.T) {
	bundle, err := secrets.Generate(version.Library)
	if err != nil {
		t.Fatal(err)
	}
	text, err := bundle.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	for config, private := range map[string]bool{
		strings.Replace(seed, "extraKernelArgs: [a]", `extraKernelArgs: ["jointoken=${JOIN}"]`, 1): true,
		strings.Replace(seed, "extraKernelArgs: [a]", `extraKernelArgs: ["a=${MY_TOKEN}"]`, 1):     true,
		seed + "    nodeAnnotations: {example.com/password: '${JOIN}'}\n":                          false,
	} {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, map[string]string{
			"talconfig.yaml": config, "talenv.yaml": "NAME: demo\nJOIN: planted\nMY_TOKEN: planted\n", "talsecret.yaml": string(text),
		})
		project, err := Read(t.Context(), dir, &machineconfig.Redactor{})
		if err != nil {
			t.Fatal(err)
		}
		written, err := project.Write(t.Context(), filepath.Join(dir, "new", "cluster.yaml"))
		if err != nil || project.Private != private {
			t.Fatalf("private is %v: %v\n%s", project.Private, err, config)
		}
		for _, path := range written {
			content, _ := os.ReadFile(path)
			if info, err := os.Stat(path); err != nil || strings.Contains(string(content), "planted") && info.Mode().Perm() != 0o600 {
				t.Errorf("%s: %v\n%s", path, err, content)
			}
		}
	}
}
