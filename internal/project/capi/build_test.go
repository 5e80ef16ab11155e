package capi_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/project/manifest"
)

// What becomes of awkward.
var bootstrapLabels = map[string]string{
	"null": "null", "on": "on", "1.0": "1.0", "n": "1_000", "d": "2001-01-01", "o": "0o7", "e": "1e3", "empty": "",
}

const wantedTaints = `[{"effect":"NoExecute","key":"1.0"},{"effect":"NoSchedule","key":"null","value":"on"}]`

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

// readByBoth parses a document as YAML 1.1 and as 1.2, and insists that they agree.
func readByBoth(t *testing.T, text string) (fields map[string]any) {
	t.Helper()
	var modern map[string]any
	must(t, kubeyaml.Unmarshal([]byte(text), &fields))
	must(t, yaml.Unmarshal([]byte(text), &modern))
	if asJSON(t, fields) != asJSON(t, modern) {
		t.Errorf("YAML 1.1 reads %v, and 1.2 %v, in\n%s", fields, modern, text)
	}
	return fields
}

func TestLabelsAndTaintsGoWhereTheyAreApplied(t *testing.T) {
	for name, system := range systems {
		t.Run(name, func(t *testing.T) {
			pool := project{system: system, platform: kubeVirt, pool: awkward}.render(t)
			public, _, err := manifest.Streams(pool.Objects)
			must(t, err)
			for document := range strings.SplitSeq(string(public), "\n---\n") {
				readByBoth(t, document)
			}
			objects := written(t, pool)
			if asJSON(t, objects) != asJSON(t, pool.Objects) {
				t.Errorf("the files differ from the objects:\n%s", public)
			}
			expect := func(what string, got any, want string) {
				t.Helper()
				if text := asJSON(t, got); text != want {
					t.Errorf("%s: got %s, want %s", what, text, want)
				}
			}
			if system == talos {
				patch := readByBoth(t, strategicPatches(pool)[0])
				expect("labels", at(patch, "machine nodeLabels"), asJSON(t, bootstrapLabels))
				expect("taints", at(patch, "machine kubelet extraConfig registerWithTaints"), wantedTaints)
			} else {
				expect("registration", at(joinOf(t, pool), "nodeRegistration"),
					`{"kubeletExtraArgs":[{"name":"node-labels","value":"1.0=1.0,d=2001-01-01,e=1e3,empty=,n=1_000,null=null,o=0o7,on=on"}],`+
						`"taints":`+wantedTaints+"}")
			}
			if system == cloudConfig {
				readByBoth(t, at(readByBoth(t, cloudConfigOf(t, pool)), "cluster config").(string))
				if strings.Contains(string(public), token[7:]) || !strings.HasPrefix(cloudConfigOf(t, pool), "#cloud-config\n") {
					t.Error("the token is in the public manifest, or the cloud-config lacks its header")
				}
			}

			deployment := objects[2]
			expect("in place", at(deployment.Object, "spec template metadata labels"),
				`{"cluster.x-k8s.io/cluster-name":"prod","cluster.x-k8s.io/deployment-name":"prod-p",`+
					`"node-role.kubernetes.io/gpu":"","node.cluster.x-k8s.io/y":"yes"}`)
			expect("announced labels", deployment.GetAnnotations()[capacity+"labels"],
				`"1.0=1.0,d=2001-01-01,e=1e3,empty=,n=1_000,node-role.kubernetes.io/gpu=,node.cluster.x-k8s.io/y=yes,null=null,o=0o7,on=on"`)
			expect("announced taints", deployment.GetAnnotations()[capacity+"taints"], `"1.0:NoExecute,null=on:NoSchedule"`)
			references := asJSON(t, at(deployment.Object, "spec template spec"))
			checkLabelsAndReferences(t, objects, references)
		})
	}
}

// checkLabelsAndReferences checks that every object has talward's labels, and that references names both templates.
func checkLabelsAndReferences(t *testing.T, objects []*unstructured.Unstructured, references string) {
	t.Helper()
	for i, object := range objects {
		labels := object.GetLabels()
		if labels[manifest.ManagedByLabel] != "talward" || labels[manifest.ClusterLabel] != "prod" || labels[manifest.PoolLabel] != "p" {
			t.Errorf("the %s has the labels %v", object.GetKind(), labels)
		}
		if i < 2 && !strings.Contains(references, `"`+object.GetName()+`"`) {
			t.Errorf("nothing refers to %s in %s", object.GetName(), references)
		}
	}
}

const capacity = "capacity.cluster-autoscaler.kubernetes.io/"

func TestCapacityIsWhatPodsCanHave(t *testing.T) {
	kubelet := func(settings string) string { return "patches: [{machine: {kubelet: " + settings + "}}]" }
	plain := map[string]string{"cpu": "3950m", "memory": "7708Mi", "ephemeral-disk": "36608Mi"}
	for name, c := range map[string]struct {
		project
		want map[string]string
	}{
		"Talos":  {project{system: talos}, nil},
		"Kairos": {project{system: kubeadm}, map[string]string{"cpu": "4", "memory": "8092Mi", "ephemeral-disk": "36Gi"}},
		"kubeReserved adds": {
			project{system: talos, pool: kubelet("{extraConfig: {kubeReserved: {cpu: 200m, memory: 1Gi}, maxPods: 200}}")},
			map[string]string{"cpu": "3750m", "memory": "6684Mi", "maxPods": "200"},
		},
		"systemReserved and evictionHard replace": {
			project{system: talos, pool: kubelet("{extraConfig: {systemReserved: {memory: 1Gi}, evictionHard: {memory.available: 25%}}}")},
			map[string]string{"cpu": "4", "memory": "5Gi", "ephemeral-disk": "40Gi"},
		},
		"reserved CPUs": {project{system: talos, pool: kubelet("{extraConfig: {reservedSystemCPUs: '0,1'}}")}, map[string]string{"cpu": "2"}},
		"a flag wins": {
			project{system: talos, pool: kubelet("{extraConfig: {kubeReserved: {cpu: '1'}}, extraArgs: {kube-reserved: cpu=500m}}")},
			map[string]string{"cpu": "3450m"},
		},
		"labels and taints of patches": {
			project{system: talos, pool: "taints: [a:NoSchedule]\n" +
				"    patches: [{machine: {nodeLabels: {b: c}, kubelet: {extraConfig: {registerWithTaints: [{key: d, effect: NoExecute}]}}}}]"},
			map[string]string{"labels": "b=c", "taints": "a:NoSchedule,d:NoExecute"},
		},
		"kubeadm's flags": {
			project{system: kubeadm, pool: "labels: {a: b}",
				api: "patches: {KubeadmConfigTemplate: {spec: {template: {spec: {joinConfiguration: {nodeRegistration: " +
					"{kubeletExtraArgs: [{name: max-pods, value: 64}, {name: eviction-hard, value: memory.available<1Gi}]}}}}}}}"},
			map[string]string{"cpu": "4", "memory": "7Gi", "ephemeral-disk": "40Gi", "maxPods": "64", "labels": "a=b"},
		},
		"GPUs on ARM": {
			project{system: talos, edits: []string{"disk: 40Gi", "disk: 40Gi, arch: arm64, gpus: [nvidia.com/L40S, nvidia.com/A10]"}},
			map[string]string{"gpu-type": "nvidia.com/gpu", "gpu-count": "2", "labels": "kubernetes.io/arch=arm64"},
		},
	} {
		c.platform = kubeVirt
		want, got := maps.Clone(plain), map[string]string{}
		maps.Copy(want, c.want)
		for key, value := range c.render(t).Objects[2].GetAnnotations() {
			if short, ok := strings.CutPrefix(key, capacity); ok {
				got[short] = value
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlyAFixedCountIsWritten(t *testing.T) {
	for replicas, want := range map[string]string{
		"{min: 0, max: 4}": "0 4 <nil>", "{max: 2}": "0 2 <nil>", "{min: 3}": "3 3 3", "{min: 0, max: 0}": "0 0 0", "{}": "1 1 1",
	} {
		object := project{system: talos, platform: proxmox, edits: []string{"{min: 0, max: 4}", replicas}}.render(t).Objects[2]
		const size = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
		least, most := object.GetAnnotations()[size+"min-size"], object.GetAnnotations()[size+"max-size"]
		if got := fmt.Sprintln(least, most, at(object.Object, "spec replicas")); got != want+"\n" {
			t.Errorf("%s gives %s", replicas, got)
		}
	}
}

func TestPatchesMergeIntoTheObjects(t *testing.T) {
	const vm = "spec template spec virtualMachineTemplate spec "
	pool := project{system: kubeadm, platform: kubeVirt, api: `context: mgmt
      kubeconfig: kube/config
      namespace: tenants
      cluster: hosted
      patches:
        MachineHealthCheck:
          {spec: {remediation: null, checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 60}]}}}
        MachineDeployment: {metadata: {labels: {a: null, b: 1.0, c: true}}}
        KubevirtMachineTemplate:
          spec:
            template:
              spec:
                virtualMachineTemplate:
                  spec:
                    dataVolumeTemplates: [{metadata: {name: root}, spec: {source: {http: {$patch: delete}, pvc: {name: golden}}}}]
                    template:
                      spec:
                        volumes: [{name: root, $patch: delete}, {name: scratch, emptyDisk: {capacity: 1Gi}}]
                        domain: {devices: {disks: [{name: root, bootOrder: 1}, {name: scratch}]}}`}.render(t)
	for _, c := range []struct {
		object     int
		path, want string
	}{
		{1, vm + "dataVolumeTemplates",
			`[{"metadata":{"name":"root"},"spec":{"source":{"pvc":{"name":"golden"}},"storage":{"resources":{"requests":{"storage":"40Gi"}}}}}]`},
		{1, vm + "template spec volumes", `[{"emptyDisk":{"capacity":"1Gi"},"name":"scratch"}]`},
		{1, vm + "template spec domain devices disks", `[{"bootOrder":1,"disk":{"bus":"virtio"},"name":"root"},{"name":"scratch"}]`},
		{2, "metadata labels", `{"a":"null","app.kubernetes.io/managed-by":"talward","b":"1.0","c":"true",` +
			`"cluster.x-k8s.io/cluster-name":"hosted","talward.dev/cluster":"prod","talward.dev/pool":"p"}`},
		{2, "metadata name", `"hosted-p"`},
		{3, "metadata namespace", `"tenants"`},
		{3, "spec remediation", "null"},
		{3, "spec checks",
			`{"nodeStartupTimeoutSeconds":1200,"unhealthyNodeConditions":[{"status":"False","timeoutSeconds":60,"type":"Ready"}]}`},
	} {
		// DeepCopy panics on a value that a client could not send.
		if got := asJSON(t, at(pool.Objects[c.object].DeepCopy().Object, c.path)); got != c.want {
			t.Errorf("%s is %s", c.path, got)
		}
	}
	want := filepath.Join(filepath.Dir(pool.Source.File), "kube", "config")
	if pool.Context != "mgmt" || pool.Kubeconfig != want || pool.Namespace != "tenants" {
		t.Errorf("the management cluster is %s in %s, namespace %s", pool.Context, pool.Kubeconfig, pool.Namespace)
	}
}

func TestTheCloudConfigTakesMore(t *testing.T) {
	for _, config := range []string{
		"{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: v, value: 2}]}}}",
		"'joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: v, value: 2}]}}'",
	} {
		pool := project{system: cloudConfig, platform: kubeVirt, pool: "labels: {a: b}", edits: []string{
			"token: token,", "token: token, cloudConfig: {users: [{name: kairos}], cluster: {config: " + config + "}},",
			"192.0.2.10:6443", "[2001:db8::10]",
		}}.render(t)
		fields := readByBoth(t, cloudConfigOf(t, pool))
		got := []any{fields["users"], at(fields, "cluster control_plane_host"), at(joinOf(t, pool), "nodeRegistration kubeletExtraArgs")}
		const wanted = `[[{"name":"kairos"}],"[2001:db8::10]:443",[{"name":"node-labels","value":"a=b"},{"name":"v","value":"2"}]]`
		if text := asJSON(t, got); text != wanted {
			t.Errorf("with %s: %s", config, text)
		}
	}
}

func TestKairosSkipsWhatIsForTalos(t *testing.T) {
	plain := project{system: kubeadm, platform: proxmox, pool: "labels: {a: b}"}.render(t)
	desired, findings := project{system: kubeadm, platform: proxmox, edits: []string{
		"version: v1.13.9, ", "",
		"pools:", "labels: {a: b}\nannotations: {c: d}\npatches: [absent.yaml]\nimage: {extensions: [siderolabs/zfs]}\npools:",
	}}.load(t)
	if len(findings) > 0 || !reflect.DeepEqual(desired.Pools[0].Objects, plain.Objects) {
		t.Errorf("findings: %v; objects: %v", findings, desired.Pools)
	}
}

func TestMistakesHaveALine(t *testing.T) {
	edit := func(system, platform string, edits ...string) project {
		return project{system: system, platform: platform, edits: edits}
	}
	setting := func(system, text string) project { return project{system: system, platform: proxmox, pool: text} }
	api := func(system, text string) project { return project{system: system, platform: proxmox, api: text} }
	file := func(name, text string) project {
		return project{system: talos, platform: proxmox, pool: "patches: [" + name + "]", files: map[string]string{name: text}}
	}
	const arguments = "patches: {KubeadmConfigTemplate: {spec: {template: {spec: {joinConfiguration: {nodeRegistration: "
	for _, c := range []struct {
		project
		code    finding.Code
		line    int
		message string
	}{
		{edit(talos, ""), finding.MissingValue, 10, "where its machines run"},
		{api(talos, kubeVirt), finding.InvalidValue, 14, "only one of"},
		{edit(talos, proxmox, "  p:", "  ../p:"), finding.InvalidValue, 8, "pool name"},
		{edit(talos, proxmox, "  p:", "  "+strings.Repeat("p", 60)+":"), finding.InvalidValue, 8, "65 characters"},
		{edit(talos, proxmox, "name: prod", "name: Prod"), finding.InvalidValue, 10, "Cluster object"},
		{api(talos, "namespace: A"), finding.InvalidValue, 11, "namespace"},
		{edit(talos, proxmox, "min: 0", "min: 5"), finding.InvalidValue, 12, "above"},
		{edit(talos, proxmox, "cpus: 4, ", ""), finding.MissingValue, 13, "cpus"},
		{edit(talos, proxmox, "8Gi", "8GB"), finding.InvalidValue, 13, "must be a size"},
		{edit(talos, proxmox, "8Gi", "1e999999999"), finding.InvalidValue, 13, "must be a size"},
		{edit(talos, proxmox, "8Gi", "8G"), finding.InvalidValue, 13, "multiple of 8Mi"},
		{edit(talos, proxmox, "40Gi", "4Gi"), finding.InvalidValue, 13, "from 5Gi"},
		{edit(talos, proxmox, "40Gi", "40Gi, gpus: [nvidia.com/L40S]"), finding.InvalidValue, 13, "cannot attach"},
		{edit(talos, kubeVirt, "40Gi", "40Gi, gpus: [nvidia.com/L40S, amd.com/MI300]"), finding.InvalidValue, 13, "two vendors"},
		{edit(talos, kubeVirt, "https://example", "https://me:hush@example"), finding.InvalidValue, 14, "credentials"},
		{setting(talos, "patches: [{machine: {kubelet: {extraConfig: {kubeReserved: {memory: 8Gi}}}}}]"), finding.PoolTooSmall, 13,
			"8Gi of memory"},

		{setting(kubeadm, "labels: {topology.kubernetes.io/zone: a}"), finding.LabelRefused, 9, "cloud controller"},
		{setting(kubeadm, "taints: [a:NoSchedule, a=b:NoSchedule]"), finding.Duplicate, 9, "already set"},
		{setting(kubeadm, "labels: {"+manyLabels(20)+"}"), finding.InvalidValue, 8, "room for 1024"},
		{setting(kubeadm, "patches: [{machine: {}}]"), finding.InvalidValue, 9, "patches are for Talos"},
		{setting(kubeadm, "annotations: {a: b}"), finding.PoolSettingUnused, 9, "cannot annotate"},
		{setting(talos, "image: {extensions: [siderolabs/zfs]}"), finding.PoolSettingUnused, 9, "finished disk image"},

		{edit(cloudConfig, proxmox, "token: token, ", ""), finding.MissingValue, 16, "kairos.token"},
		{edit(cloudConfig, proxmox, ", caCertHashes: ['"+caHash+"']", ""), finding.MissingValue, 16, "caCertHashes"},
		{edit(cloudConfig, proxmox, "sha256:00", "sha256:"), finding.InvalidValue, 16, "64 hexadecimal"},
		{edit(cloudConfig, proxmox, "bootstrap: cloud-config, ", ""), finding.InvalidValue, 16, "no effect"},
		{edit(cloudConfig, proxmox, "token: token", "token: absent"), finding.FileUnreadable, 16, "absent"},
		{edit(cloudConfig, proxmox, "token: token", "token: cluster.yaml"), finding.JoinTokenInvalid, 16, "not a bootstrap token"},
		{edit(cloudConfig, proxmox, "token: token", "token: "+token), finding.JoinTokenInvalid, 16, "must name a file"},
		{edit(cloudConfig, proxmox, "token: token", "token: token, cloudConfig: {cluster: null}"), finding.PatchInvalid, 16, "may not change"},
		{
			edit(cloudConfig, proxmox, "token: token", "token: token, cloudConfig: {cluster: {config: "+
				"{joinConfiguration: {discovery: {bootstrapToken: {unsafeSkipCAVerification: true}}}}}}"),
			finding.PatchInvalid, 16, "discovery",
		},

		{api(talos, "patches: {MachineDeploymnt: {}}"), finding.UnknownKey, 11, "did you mean"},
		{api(talos, "patches: {KubeadmConfigTemplate: {}}"), finding.InvalidValue, 11, "has no KubeadmConfigTemplate"},
		{api(talos, "patches: {MachineDeployment: {replicas: 1}}"), finding.UnknownKey, 11, "replicas"},
		{api(talos, "patches: {MachineDeployment: {spec: {replicas: 1}}}"), finding.PatchInvalid, 11, "spec.replicas"},
		{api(talos, "patches: {MachineDeployment: {metadata: [a]}}"), finding.PatchInvalid, 11, "metadata.name"},
		{api(talos, "patches: {MachineHealthCheck: {metadata: {labels: {talward.dev/pool: q}}}}"), finding.PatchInvalid, 11, "talward.dev/pool"},
		{api(talos, "patches: {ProxmoxMachineTemplate: {spec: null}}"), finding.PatchInvalid, 11, "must be a mapping"},
		{api(talos, "patches: {ProxmoxMachineTemplate: {spec: {$patch: replace}}}"), finding.PatchInvalid, 11, "only directive"},
		{api(talos, "patches: {TalosConfigTemplate: {spec: {template: {spec: {strategicPatches: [a]}}}}}"), finding.PatchInvalid, 11,
			"strategicPatches"},
		{api(kubeadm, arguments+"{kubeletExtraArgs: [{name: node-labels, value: a=b}]}}}}}}}"), finding.PatchInvalid, 11, "node-labels"},
		{api(kubeadm, arguments+"{kubeletExtraArgs: {v: 2}}}}}}}}"), finding.PatchInvalid, 11, "must be a list"},
		{api(kubeadm, arguments+"{taints: []}}}}}}}"), finding.PatchInvalid, 11, "taints"},

		{
			project{system: talos, platform: proxmox, pool: "taints: [a:NoSchedule]",
				edits: []string{"pools:", "patches: [{machine: {kubelet: {extraArgs: {register-with-taints: 'b:NoSchedule'}}}}]\npools:"}},
			finding.PatchInvalid, 10, "never get the taint a:NoSchedule",
		},
		{edit(talos, "kubevirt: {}"), finding.MissingValue, 14, "needs image"},
		{file("p.yaml", "machine:\n  nodeTaints: {a: NoSchedule}"), finding.WorkerTaint, 2, "in pool p"},
		{file("p.yaml", "apiVersion: v1alpha1\nkind: HostnameConfig\nauto: 'off'\nhostname: w"), finding.Duplicate, 4, "the name w"},
		{file("p.yaml", "apiVersion: v1alpha1\nkind: LinkConfig\nname: eth0\naddresses: [{address: 192.0.2.5/24}]"), finding.AddressTwice, 4,
			"192.0.2.5"},
		{file("p.yaml", "machine:\n  type: controlplane"), finding.ConfigInvalid, 2, "Talos rejects"},
		{file("p.yaml", "machine:\n  sysctl: {}"), finding.UnknownKey, 2, "did you mean sysctls"},
		{file("p.yaml", "- {op: copy, from: /machine/token, path: /machine/install/disk}"), finding.PatchInvalid, 1, "copies a secret"},
		{file("p.tpl", "machine:\n  env: {A: '{{ .Node.Name }}'}"), finding.TemplateFailed, 2, "share one config"},
		{
			project{system: talos, platform: proxmox, pool: "patches: [{apiVersion: v1alpha1, kind: SysctlConfig, params: {a.b: c}}]",
				edits: []string{"v1.13.9", "v1.14.0"}},
			finding.NeedsNewerTalos, 9, "bootstrap provider",
		},
	} {
		desired, findings := c.load(t)
		found := false
		for _, f := range findings {
			found = found || f.Code == c.code && f.Source.Line == c.line && strings.Contains(f.Message, c.message)
		}
		if !found || strings.Contains(findings.Error(), token) || strings.Contains(findings.Error(), "hush") {
			t.Errorf("want %s on line %d with %q and no secret, got %s", c.code, c.line, c.message, asJSON(t, findings))
		}
		isHazard := strings.Contains(findings.Error(), "in pool p, ")
		if desired != nil && len(desired.Pools) > 0 && findings.HasErrors() && !isHazard {
			t.Errorf("the pool is rendered in spite of %v", findings)
		}
	}
}

func TestAPatchedRoleIsAnnounced(t *testing.T) {
	deployment := project{
		system: kubeadm, platform: proxmox, pool: "roles: [a, b]",
		api: "patches: {MachineDeployment: {spec: {template: {metadata: {labels: " +
			"{node-role.kubernetes.io/b: {$patch: delete}, node-role.kubernetes.io/c: '', unsynced: x}}}}}}",
	}.render(t).Objects[2]
	got := deployment.GetAnnotations()["capacity.cluster-autoscaler.kubernetes.io/labels"]
	if got != "node-role.kubernetes.io/a=,node-role.kubernetes.io/c=" {
		t.Errorf("got %q", got)
	}
}

func manyLabels(count int) (text string) {
	for i := range count {
		text += fmt.Sprintf("label-%d: %s, ", i, strings.Repeat("v", 60))
	}
	return text
}
