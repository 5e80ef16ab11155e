package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

// Every planted value has "hush" in it, so that a part of one is found too. GEN counts its changes.
const (
	// These are secret by their field, in a file that is not encrypted.
	openPatch = `machine:
  env: {https_proxy: "http://me:hush/proxy-GEN@127.0.0.1:1", http_proxy: "me:hush-bare-GEN@127.0.0.1:1", API_TOKEN: "hush \"quoted\" GEN"}
---
{apiVersion: v1alpha1, kind: RegistryAuthConfig, name: example.com, username: me, password: hush-registry-GEN}
---
{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0}
---
{apiVersion: v1alpha1, kind: WireguardConfig, name: wg0, privateKey: hushGENAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=}
---
apiVersion: v1alpha1
kind: VolumeConfig
name: EPHEMERAL
encryption: {provider: luks2, keys: [{slot: 0, static: {passphrase: hush-disk}}, {slot: 1, static: {passphrase: hush-disk-GEN}}]}
---
apiVersion: v1alpha1
kind: ExtensionServiceConfig
name: agent
environment: [TS_AUTHKEY=hush-extension-GEN]
configFiles: [{mountPath: /etc/agent, content: hush-extension-file-GEN}]
`
	legacyPatch = `machine:
  files: [{path: /var/x, op: create, content: "user: me\npin: hush-file-GEN\n"}]
cluster:
  inlineManifests: [{name: a,
    contents: "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: default}\nstringData: {a: hush-manifest-GEN}"}]
`
	documentsPatch = `{apiVersion: v1alpha1, kind: EtcFileConfig, name: x.conf, contents: "user: me\npin: hush-file-GEN\n"}
---
{apiVersion: v1alpha1, kind: KubeInlineManifestConfig, name: a,
  manifest: "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: hush-manifest-GEN}"}
`
	// These have harmless names, and are secret because they are encrypted.
	sealedPatch   = "machine: {env: {FROM_PATCH: hush-patch-GEN}}\n"
	sealedKubelet = "machine: {env: {FROM_PATCH: hush-patch-GEN}, " +
		"kubelet: {extraConfig: {staticPodURLHeader: {X-Signature: [hush-header-GEN]}}}}\n"
	sealedData     = "word: hush-data-GEN\n"
	sealedTemplate = "machine:\n  env:\n    FROM_TEMPLATE: hush-template-GEN-{{ .Node.Name }}\n"
	dataTemplate   = "machine:\n  env:\n    FROM_DATA: is-{{ .Data.word }}\n    ENCODED: {{ .Data.word | b64enc }}\n" +
		"    BASIC: {{ printf \"abc%s\" .Data.word | b64enc }}\n    LOUD: {{ upper .Data.word }}\n    OPEN: {{ .Node.Name }}-open-GEN\n"
	sealedTop = "data: [data.yaml]\n" +
		"patches: [open.yaml, layout.yaml, sealed.yaml, sealed.tpl, data.tpl, {machine: {env: {FROM_FILE: hush-cluster-GEN}}}]"
)

// quotable is what a node or a program could quote of the config that cp1 has.
var quotable = []string{
	"http://me:hush/proxy-GEN@127.0.0.1:1", "me:hush-bare-GEN@127.0.0.1:1", `hush "quoted" GEN`, "hush-registry-GEN", "hush-disk-GEN",
	"hushGENAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=", "hush-extension-GEN", "hush-extension-file-GEN", "user: me\npin: hush-file-GEN\n",
	"hush-patch-GEN", "hush-data-GEN", "hush-template-GEN-cp1", "hush-cluster-GEN", "HUSH-DATA-GEN",
}

var formats = []string{"text", "json", "markdown"}

// planted is a world that runs talward as a process, so that nothing written past the views is missed.
type planted struct {
	*world
	env             []string
	recipient, temp string
	generation      int
}

func (w *planted) fill(text string) string {
	return strings.ReplaceAll(text, "GEN", fmt.Sprint(w.generation))
}

func (w *planted) put(name, text string) {
	testenv.WriteFiles(w, w.dir, map[string]string{name: w.fill(text)})
}

func (w *planted) seal(name string, args ...string) {
	w.program("sops", slices.Concat([]string{"encrypt", "--age", w.recipient, "--in-place"}, args, []string{name})...)
}

// plant writes the project with new values.
func (w *planted) plant(layout string) {
	w.generation++
	for name, text := range map[string]string{"open.yaml": openPatch, "layout.yaml": layout, "data.tpl": dataTemplate} {
		w.put(name, text)
	}
	sealed := sealedPatch
	if layout == legacyPatch {
		sealed = sealedKubelet
	}
	for name, text := range map[string]string{"sealed.yaml": sealed, "data.yaml": sealedData, "sealed.tpl": sealedTemplate} {
		w.put(name, text)
		w.seal(name)
	}
	w.save(w.fill(sealedTop), layout == documentsPatch)
	w.seal("cluster.yaml", "--encrypted-regex", "^FROM_FILE$")
}

func (w *planted) save(top string, documents bool) {
	w.top = top
	if w.write(); !documents {
		w.replace("contract: v1.14", "contract: v1.13")
	}
}

func (w *planted) exec(want int, args ...string) output {
	w.Helper()
	if slices.Contains(args, "--yes") {
		if args = append(args, "--verbose"); !slices.Contains(args, "--timeout") {
			args = append(args, "--timeout", "3m")
		}
	}
	var stdout, stderr strings.Builder
	command := exec.CommandContext(w.Context(), os.Args[0], args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = w.dir, w.env, &stdout, &stderr
	_ = command.Run()
	o := output{w.world, command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	w.keepsSecrets(fmt.Sprint("the output of talward ", args), o.String())
	if o.code != want {
		w.Fatalf("talward %s exited with %d, not %d:\n%s", strings.Join(args, " "), o.code, want, o)
	}
	if slices.Contains(args, "json") && !json.Valid([]byte(o.stdout)) {
		w.Fatalf("talward %s printed no JSON:\n%s", strings.Join(args, " "), o)
	}
	return o
}

// inEachFormat returns the output as text.
func (w *planted) inEachFormat(want int, args ...string) (text output) {
	w.Helper()
	for _, format := range slices.Backward(formats) {
		text = w.exec(want, append(slices.Clone(args), "-o", format)...)
	}
	return text
}

func TestPlantedSecretsReachNoOutput(t *testing.T) {
	testenv.Require(t, "sops", "git")
	// The worker's second port is for a try that fails.
	withIsland := func(subnet string) lab.Machines {
		return lab.Machines{
			Networks: map[string]lab.Network{"island": {Subnet: subnet + "128/26", DHCP: true, Isolated: true}},
			Machines: map[string]lab.Hardware{"w1": {Links: []lab.Link{
				{Name: "eth0", Network: "default"}, {Name: "eth1", Network: "island", Lease: subnet + "150"},
			}}},
		}
	}
	w := &planted{temp: t.TempDir(), world: newWorld(t, shape{controlPlanes: 1, workers: 1, talos: "v1.14.0", wired: withIsland})}
	identity, recipient, err := testenv.AgeKey()
	w.must(err)
	w.recipient, w.env = recipient, append(os.Environ(), asTalward+"=1", "SOPS_AGE_KEY="+identity, "TMPDIR="+w.temp, "HOME="+w.dir)
	for _, value := range w.bundle.Values() {
		// A key may also show as one line of its PEM form.
		if lines := strings.Split(value, "\n"); len(lines) > 3 {
			w.secrets = append(w.secrets, lines[2])
		}
	}
	w.secrets = append(w.secrets, "hush", "HUSH", base64.StdEncoding.EncodeToString([]byte("hush-d")))

	w.program("git", "init", "-q")
	// The test itself has written these.
	w.put(".git/info/exclude", "/lab\n/talosconfig\n/kubeconfig\n/*.yaml\n/*.tpl\n/said\n/token\n")
	w.brokenFiles()
	w.joinData()

	var sawEntry atomic.Bool
	var refusal atomic.Pointer[string]
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "ApplyConfiguration" || method == "Reboot" || method == "Reset" {
			records := w.records()
			w.keepsSecrets("the journal or an object in Kubernetes, at a call of "+method, records)
			// Only the ConfigMap has its entries as quoted JSON.
			sawEntry.CompareAndSwap(false, strings.Contains(records, `\"operation\":`) && strings.Contains(records, `"operation": `))
		}
		if text := refusal.Load(); text != nil && method == "ApplyConfiguration" {
			return status.Error(codes.InvalidArgument, *text)
		}
		return call()
	})

	w.plant(legacyPatch)
	w.exec(0, "discover", w.address("cp1"), "-o", "json")
	w.exec(0, "apply", "--yes")
	if config := w.activeConfig("cp1"); strings.Count(config, "hush") != 16 {
		t.Fatalf("cp1 has %d of the planted values", strings.Count(config, "hush"))
	}
	w.inEachFormat(0, "explain", "cp1").says("FROM_FILE: (redacted)", "passphrase: (redacted)")
	w.exec(0, "render", "-o", "markdown")

	// Each value changes, and one is only on a node.
	w.talosctl("cp1", "patch", "mc",
		"-p", "{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: byhand, environment: [A=hush-by-hand]}",
		"-p", "machine: {env: {BY_HAND: hush-by-hand}}")
	w.plant(legacyPatch)
	w.inEachFormat(cli.ExitChanges, "plan").says("password: (redacted) -> (redacted)", "BY_HAND: (redacted)", "privateKey",
		"LOUD: (redacted) -> (redacted)", "OPEN: cp1-open-1 -> cp1-open-2")
	w.exec(0, "status", "-o", "json")

	quoted := w.fill(fmt.Sprintf("%q, %s, and %s", quotable, quotable, w.bundle.TrustdInfo.Token))
	refusal.Store(&quoted)
	w.exec(cli.ExitFailure, "apply", "cp1", "--yes", "-o", "json").says("Talos refused", "(redacted)")
	refusal.Store(nil)
	w.exec(0, "apply", "--yes", "-o", "markdown")

	// A hook's lines are shown.
	w.put("said", fmt.Sprintf("%q\n%s", quotable, strings.Join(w.bundle.Values(), "\n")))
	w.save(w.fill(sealedTop)+"\nhooks: {beforeDisrupt: [cat, said, absent]}", false)
	w.seal("cluster.yaml", "--encrypted-regex", "^FROM_FILE$")
	w.exec(cli.ExitRefused, "reboot", "cp1", "--yes").says(`beforeDisrupt: ["(redacted)"`, "error[hook-failed]")
	w.exec(0, "repair", "w1", "--yes", "--accept", "hook-failed", "-o", "json")
	w.exec(0, "replace", "w1", "--dry-run", "-o", "markdown")
	w.exec(0, "remove", "w1", "--dry-run")
	w.exec(0, "doctor", "-o", "markdown")
	w.exec(0, "image", "-o", "json")
	w.exec(0, "etcd", "snapshot", "saved", "-o", "json")
	w.exec(cli.ExitRefused, "etcd", "restore", "saved", "--dry-run")
	w.equal("what Git would stage", w.program("git", "status", "--porcelain"), "")
	w.exec(0, "import", "live", "--talosconfig", "talosconfig", "--out", "imported")

	// A try fails, with an encrypted value in what is tried.
	w.put("try.yaml", "{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0, $patch: delete}\n---\n"+
		"{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth1}\n---\n"+
		"{apiVersion: v1alpha1, kind: TimeSyncConfig, ntp: {servers: [hush.invalid]}}\n")
	w.seal("try.yaml", "--encrypted-regex", "^servers$")
	w.workerPool = "patches: [try.yaml]"
	w.save(w.fill(sealedTop), false)
	w.seal("cluster.yaml", "--encrypted-regex", "^FROM_FILE$")
	w.exec(cli.ExitFailure, "apply", "w1", "--yes", "--timeout", "12s", "--accept", "address-not-held").says("error[try-rolled-back] w1")
	w.workerPool = ""

	// The values move to the other layout.
	w.plant(documentsPatch)
	w.exec(0, "explain", "cp1", "-o", "json").says("EtcFileConfig", "KubeInlineManifestConfig")
	w.exec(cli.ExitChanges, "plan").says("EtcFileConfig", "machine.files")

	// A value in clear takes the place of an encrypted one, and then all are taken out.
	w.save("patches: [sealed.tpl, {machine: {env: {FROM_PATCH: public}}}]", false)
	w.exec(cli.ExitRefused, "plan").says("FROM_PATCH: (redacted) -> public")
	w.save("", false)
	w.inEachFormat(cli.ExitRefused, "plan").says("FROM_DATA: (redacted)", "X-Signature[0]: (redacted)", "error[identity-change]")

	w.equal("whether both journals were read during an operation", sawEntry.Load(), true)
	for _, pattern := range []string{
		filepath.Join(w.temp, "*"), w.path(".talward-*"), w.path("*/.talward-*"), w.path(".talward/*/.talward-*"),
	} {
		left, _ := filepath.Glob(pattern)
		w.equal("the temporary files", left, []string(nil))
	}
}

// brokenFiles makes a mistake on a secret's own line.
func (w *planted) brokenFiles() {
	const registry = "apiVersion: v1alpha1\nkind: RegistryAuthConfig\nname: example.com\n"
	const address = "machine:\n  network:\n    interfaces:\n      - interface: eth0\n        addresses:\n          - "
	for i, c := range []struct{ file, text, says string }{
		{"open.yaml", registry + "password: \"hush-unclosed\n", "not valid YAML"},
		{"open.yaml", registry + "password: *hush-alias\n", "not valid YAML"},
		{"open.yaml", registry + "password: hush: colon\n", "not valid YAML"},
		{"open.yaml", registry + "password: [hush-list]\n", "open.yaml"},
		{"open.yaml", registry + "pasword: hush-misspelt\n", "pasword"},
		{"open.yaml", "machine: {ca: {key: hush-not-base64}}", "open.yaml"},
		{"open.yaml", "machine: {files: [{path: /var/x, op: create, permissions: {content: hush-misplaced}}]}", "open.yaml"},
		{"open.yaml", "{apiVersion: v1alpha1, kind: WireguardConfig, name: wg0, privateKey: hush-short}", "config-invalid"},
		{"open.yaml", "{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: a, environment: hush-no-list}", "open.yaml"},
		{"open.yaml", "[{op: test, path: /machine/token, value: hush-tested}]", "open.yaml"},
		{"open.yaml", "machine: {files: [{content: hush-absent, $patch: delete}]}", "open.yaml"},
		{"sealed.yaml", address + `"hush \"address\""`, "config-invalid"},
		{"sealed.yaml", "{apiVersion: v1alpha1, kind: LinkConfig, name: eth0, addresses: [{address: hush-prefix}]}", "sealed.yaml"},
		{"sealed.tpl", address + "hush-{{ .Node.Name }}\n", "config-invalid"},
		{"sealed.tpl", "apiVersion: v1alpha1\nkind: LinkConfig\nname: eth0\naddresses:\n  - address: hush-{{ .Node.Name }}\n", "sealed.tpl"},
		{"sealed.tpl", "machine:\n  env:\n    A: a{{hush}}b\n", "template-failed"},
	} {
		w.put(c.file, c.text)
		if strings.HasPrefix(c.file, "sealed") {
			w.seal(c.file)
		}
		w.save("patches: ["+c.file+"]", false)
		w.exec(cli.ExitFailure, "check", "-o", formats[i%len(formats)]).says(c.says)
	}

	w.save("", false)
	w.replace("address: "+w.address("w1"), "address: hush address")
	w.seal("cluster.yaml", "--encrypted-regex", "^address$")
	w.exec(cli.ExitFailure, "check").says("is not an IP address")

	bundle, token := w.read("secrets.yaml"), w.bundle.TrustdInfo.Token
	for _, wrong := range []string{`"` + token, "*" + token, "[" + token + "]", token + ": x"} {
		w.put("broken.yaml", strings.Replace(bundle, token, wrong, 1))
		w.save("secrets: broken.yaml", false)
		w.exec(cli.ExitFailure, "check").says("broken.yaml:")
	}
	// This one complains with the bundle in its mouth.
	w.save(`secrets: {command: [sh, -c, "cat secrets.yaml; echo cannot parse $(cat secrets.yaml) >&2; exit 1"]}`, false)
	w.exec(cli.ExitFailure, "check").says("the secrets command sh failed", "cannot parse")
}

// joinData is what the machines of a Kairos and a Hetzner pool boot with.
func (w *planted) joinData() {
	w.put("token", "abcdef.hush0123456789ab\n")
	w.put("open.yaml", openPatch)
	pools := batchPool + "  burst:\n    patches: [open.yaml]\n    hetzner: {locations: [nbg1], networkID: 1, imageSelector: {talos: a}}\n"
	w.morePools = pools
	w.save("", false)
	w.exec(0, "render", "--pool", "batch,burst", "--out", "pools")
	w.keepsSecrets("the pools' objects", w.read("pools/pools/batch.yaml")+w.read("pools/pools/burst.yaml"))
	w.exec(0, "explain", "burst").says("cluster.token: (redacted)")
	for _, wrong := range []string{
		"abcdef.hush0123456789ab", `{command: [sh, -c, "echo expired: $(cat token) >&2; exit 1"]}`, "{command: [cat, open.yaml]}",
	} {
		w.morePools = strings.Replace(pools, "token: token", "token: "+wrong, 1)
		w.save("", false)
		w.exec(cli.ExitFailure, "check").says("join-token-invalid")
	}
	w.morePools = ""
}
