package capi_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/lab/management"
	"github.com/talward/talward/internal/lab/testenv"
)

func TestARealAPIServerAcceptsEveryPair(t *testing.T) {
	t.Parallel()
	cluster := management.Start(t)
	create := func(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		return cluster.Client.Resource(resource).Namespace(object.GetNamespace()).
			Create(t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict, DryRun: []string{metav1.DryRunAll}})
	}
	everything := []string{
		"min: 0, max: 4", "min: 3", "example.com/os.raw.xz'", "example.com/os.raw.xz', storageClass: fast", "https://example", "docker://example",
	}
	for system, text := range systems {
		for platform, block := range platforms {
			full := project{
				system: text, platform: block,
				pool: awkward + "\n    maxUnavailable: 10%\n    annotations: {node.cluster.x-k8s.io/a: null}", edits: everything,
			}
			if block == kubeVirt {
				full.edits = append(slices.Clone(everything), "disk: 40Gi", "disk: 40Gi, arch: arm64, gpus: [nvidia.com/L40S, nvidia.com/L40S]")
			}
			for _, p := range []project{{system: text, platform: block}, full} {
				for _, object := range written(t, p.render(t)) {
					if _, err := create(object); err != nil {
						t.Errorf("%s on %s: %s: %v", system, platform, object.GetKind(), err)
					}
				}
			}
		}
	}

	stray := project{system: talos, platform: proxmox, api: "patches: {ProxmoxMachineTemplate: {spec: {template: {spec: {numCore: 1}}}}}"}
	if _, err := create(written(t, stray.render(t))[1]); err == nil || !strings.Contains(err.Error(), "numCore") {
		t.Errorf("the server is not strict: %v", err)
	}
}

func TestKubeadmAcceptsTheJoinConfiguration(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "kubeadm")
	dir := t.TempDir()
	validate := func(api string, join map[string]any) (string, error) {
		join = maps.Clone(join)
		join["apiVersion"], join["kind"] = "kubeadm.k8s.io/"+api, "JoinConfiguration"
		// Without these kubeadm would look at this machine.
		must(t, unstructured.SetNestedField(join, "worker", "nodeRegistration", "name"))
		must(t, unstructured.SetNestedField(join, "unix://"+filepath.Join(dir, "cri.sock"), "nodeRegistration", "criSocket"))
		text, err := json.Marshal(join)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "join.yaml"), text, 0o600))
		joinFile := filepath.Join(dir, "join.yaml")
		output, err := exec.CommandContext(t.Context(), "kubeadm", "config", "validate", "--config", joinFile).CombinedOutput()
		return string(output), err
	}
	for _, c := range []struct{ system, kubernetes, api string }{
		{cloudConfig, "v1.34.3", "v1beta4"}, {cloudConfig, "v1.30.9", "v1beta3"}, {kubeadm, "v1.34.3", "v1beta4"},
	} {
		join := joinOf(t, project{system: c.system, platform: proxmox, pool: awkward, edits: []string{"v1.34.3", c.kubernetes}}.render(t))
		pinned := map[string]any{"bootstrapToken": map[string]any{
			"apiServerEndpoint": "192.0.2.10:6443", "token": token, "caCertHashes": []any{caHash},
		}}
		if c.system == kubeadm {
			// Cluster API adds this for each Machine.
			join["discovery"] = pinned
		} else if !reflect.DeepEqual(join["discovery"], pinned) {
			t.Errorf("discovery is %v", join["discovery"])
		}
		if output, err := validate(c.api, join); err != nil {
			t.Errorf("%s, %s: %v\n%s", c.system, c.api, err, output)
		}
		if _, err := validate(map[string]string{"v1beta3": "v1beta4", "v1beta4": "v1beta3"}[c.api], join); err == nil {
			t.Errorf("kubeadm takes the arguments of %s in the other format too, so it proves nothing", c.api)
		}
	}
}

// The steps are the bootstrap provider's, on Talos's own generator and patcher.
func TestTalosAppliesThePatches(t *testing.T) {
	t.Parallel()
	pool := project{
		system: talos, platform: proxmox, edits: []string{"version: v1.13.9, contract: v1.13", "version: v1.14.0, contract: v1.14"},
		pool: awkward + "\n    annotations: {note: null}\n    data: {mtu: 9000}\n    patches: [patches]",
		files: map[string]string{
			"patches/1.yaml": "machine: {certSANs: [a, b], env: {V: 1.10}}\n---\n" +
				"{apiVersion: v1alpha1, kind: TimeSyncConfig, ntp: {servers: [ntp.example]}}",
			"patches/2.yaml":     "[{op: remove, path: /machine/certSANs/0}, {op: replace, path: /machine/features/kubePrism/port, value: 7446}]",
			"patches/3.yaml":     "{apiVersion: v1alpha1, kind: ResolverConfig, $patch: delete}\n---\ncluster: {discovery: {$patch: delete}}",
			"patches/4.yaml.tpl": "machine: {env: {FROM: {{ .Pool.Name }}-{{ .Data.mtu }}}}",
		},
	}.render(t)
	contract, err := config.ParseContractFromVersion(at(pool.Objects[0].Object, "spec template spec talosVersion").(string))
	must(t, err)
	if contract.Minor != 13 {
		t.Fatalf("the provider cannot generate %s", contract)
	}
	input, err := generate.NewInput("prod", "https://192.0.2.10:6443", "1.34.3", generate.WithVersionContract(contract))
	must(t, err)
	base, err := input.Config(machine.TypeWorker)
	must(t, err)
	text, err := base.Bytes()
	must(t, err)
	var patches []configpatcher.Patch
	for _, text := range strategicPatches(pool) {
		patch, err := configpatcher.LoadPatch([]byte(text))
		must(t, err)
		patches = append(patches, patch)
	}
	output, err := configpatcher.Apply(configpatcher.WithBytes(text), patches)
	must(t, err)
	patched, err := output.Config()
	must(t, err)

	got := patched.RawV1Alpha1()
	taints, err := json.Marshal(got.MachineConfig.MachineKubelet.KubeletExtraConfig.Object["registerWithTaints"])
	must(t, err)
	for what, pair := range map[string][2]any{
		"labels":           {got.MachineConfig.MachineNodeLabels, bootstrapLabels},
		"annotations":      {got.MachineConfig.MachineNodeAnnotations, map[string]string{"note": "null"}},
		"taints":           {string(taints), wantedTaints},
		"env":              {got.MachineConfig.Env(), map[string]string{"V": "1.10", "FROM": "p-9000"}},
		"certSANs":         {got.MachineConfig.MachineCertSANs, []string{"b"}},
		"KubePrism":        {patched.Machine().Features().KubePrism().Port(), 7446},
		"discovery":        {patched.Cluster().Discovery().Enabled(), false},
		"time servers":     {patched.NetworkTimeSyncConfig().Servers(), []string{"ntp.example"}},
		"cloud controller": {patched.Cluster().ExternalCloudProvider().Enabled(), true},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, want %v", what, pair[0], pair[1])
		}
	}
}
