package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/lab/management"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/plan"
)

const hostedCluster = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: lab
endpoint: https://127.0.0.1:1
talos: {version: v1.12.6, contract: v1.12}
kubernetes: {version: v1.34.3}
pools:
`

const gpuPool = `  gpu:
    roles: [gpu]
    labels: {team: ml}
    clusterAPI:
      kubeconfig: kubeconfig
      namespace: fleet
      replicas: {min: 2, max: 2}
      machine: {cpus: 8, memory: 32Gi, disk: 100Gi}
      kubevirt: {image: "https://example.com/talos.raw.xz"}
`

var batchPool = `  batch:
    clusterAPI:
      kubeconfig: kubeconfig
      namespace: fleet
      os: kairos
      kairos: {bootstrap: cloud-config, token: token, caCertHashes: ["sha256:` + strings.Repeat("0", 64) + `"]}
      replicas: {min: 0, max: 10}
      machine: {cpus: 4, memory: 8Gi, disk: 40Gi}
      proxmox: {sourceNode: pve1, templateID: 9000, bridge: vmbr0}
`

// meddler does something just when a plan's last line is printed.
type meddler struct {
	strings.Builder
	meddle func()
}

func (m *meddler) Write(text []byte) (int, error) {
	if strings.HasPrefix(string(text), "Plan: ") {
		m.meddle()
	}
	return m.Builder.Write(text)
}

// No controller runs in the management cluster, so the test plays them and the autoscaler.
func TestClusterAPIPools(t *testing.T) {
	testenv.Shared(t, "reference/crds")
	mixed := newWorld(t, shape{controlPlanes: 1, workers: 1})
	kubeconfig, err := os.ReadFile(management.Start(t).Kubeconfig)
	mixed.must(err)
	// This folder has no Talos secrets.
	w := &world{T: t, dir: t.TempDir(), secrets: []string{"0123456789abcdef", "fedcba9876543210", "I2Nsb3VkLWNvbmZpZw"}}
	testenv.WriteFiles(t, w.dir, map[string]string{
		"cluster.yaml": hostedCluster + gpuPool + batchPool, "kubeconfig": string(kubeconfig), "token": "abcdef.0123456789abcdef\n",
	})

	kubectl := func(args ...string) string { return w.kubectl(append([]string{"-n", "fleet"}, args...)...) }
	create := func(text string) {
		testenv.WriteFiles(t, w.dir, map[string]string{"object.yaml": "---\n" + text})
		kubectl("create", "-f", "object.yaml")
	}
	gpu := func(path string) string {
		return kubectl("get", "machinedeployment", "lab-gpu", "-o", "jsonpath={"+path+"}")
	}
	versions := func() string {
		return kubectl("get",
			"machinedeployments,machinehealthchecks,talosconfigtemplates,kubevirtmachinetemplates,proxmoxmachinetemplates,secrets",
			"-o", "jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}")
	}
	refused := func(code finding.Code, args ...string) output {
		t.Helper()
		before := versions()
		o := w.talward(cli.ExitRefused, append([]string{"apply", "--yes"}, args...)...).says("error[" + string(code) + "]")
		w.equal("the objects after a refusal", versions(), before)
		return o
	}
	settle := func() {
		t.Helper()
		w.talward(0, "apply", "--yes")
		w.talward(0, "plan").says("Nothing to do: 2 pools up to date.")
	}

	t.Log("the wrong place, too few rights, and a bad object")
	kubectl("create", "namespace", "fleet")
	refused(finding.ClusterNotManaged).says(management.Context + " (the current one) has no Cluster named lab")
	create("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: lab}}")
	w.replace("namespace: fleet", "namespace: fleet\n      context: admin@managements")
	refused(finding.ManagementContext).says(management.Context)
	w.replace("admin@managements", management.Context)
	testenv.WriteFiles(t, w.dir, map[string]string{"guest": strings.Replace(string(kubeconfig), "  user:\n", "  user:\n    as: guest\n", 1)})
	w.replace("kubeconfig: kubeconfig", "kubeconfig: guest")
	refused(finding.ManagementDenied).says("allowed to list clusters.cluster.x-k8s.io in namespace fleet")
	w.replace("kubeconfig: guest", "kubeconfig: kubeconfig")
	const misspelt = "os: kairos\n      patches: {MachineHealthCheck: {spec: {chekcs: {a: b}}}}"
	w.replace("os: kairos", misspelt)
	refused(finding.PoolRejected).says("chekcs")
	w.replace(misspelt, "os: kairos")

	t.Log("creating")
	w.talward(cli.ExitChanges, "plan").
		says("pool gpu: create, with 2 machines", "the current one, since the file names none", "2 pools to create")
	w.equal("the pools of --pool", len(w.plan(cli.ExitChanges, "--pool", "batch").Pools), 1)
	w.equal("the objects after a plan", versions(), "")
	settle()
	kubectl("patch", "machinedeployment", "lab-gpu", "--type=merge", "-p", `{"metadata": {"labels": {"owner": "finance"},
		"annotations": {"machinedeployment.clusters.x-k8s.io/revision": "1"}}, "spec": {"deletion": {"order": "Oldest"}}}`)
	kubectl("patch", "machinedeployment", "lab-gpu", "--subresource=status", "--type=merge",
		"-p", `{"status": {"phase": "ScalingUp", "readyReplicas": 1, "upToDateReplicas": 2}}`)
	w.talward(0, "plan")
	w.equal("the status", strings.Fields(w.talward(0, "status", "--pool", "gpu").stdout)[9:],
		[]string{"gpu", management.Context, "fleet", "ScalingUp", "2", "1", "2"})

	t.Log("in place, and from fixed to autoscaled")
	first := gpu(".spec.template.spec.bootstrap.configRef.name")
	w.replace("roles: [gpu]", "roles: [ml]")
	w.replace("{min: 2, max: 2}", "{min: 1, max: 6}")
	testenv.WriteFiles(t, w.dir, map[string]string{"token": "abcdef.fedcba9876543210\n"})
	w.talward(cli.ExitChanges, "plan").says("pool gpu: in place\n", "pool batch: in place\n", "data.value: (redacted) -> (redacted)")
	settle()
	labels := gpu(".spec.template.metadata.labels")
	if strings.Contains(labels, "io/gpu") || !strings.Contains(labels, "node-role.kubernetes.io/ml") {
		t.Fatalf("the machines' labels are %s", labels)
	}
	w.equal("others' fields and the count", gpu(".metadata.labels.owner}{.spec.deletion.order}{.spec.replicas"), "financeOldest2")
	kubectl("scale", "machinedeployment", "lab-gpu", "--replicas=5")
	w.talward(0, "plan")

	t.Log("rolling and pruning")
	create(fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, metadata: {name: old},
  spec: {replicas: 5, template: {spec: {bootstrap: {configRef: {kind: TalosConfigTemplate, name: %s}}}}}}`, first))
	w.replace("team: ml", "team: ai")
	w.replace("cpus: 4", "cpus: 6")
	w.talward(cli.ExitChanges, "plan").says("pool gpu: rolls 5 machines", "machine.nodeLabels.team: ml -> ai", "pool batch: rolls 0 machines")
	w.talward(cli.ExitChanges, "plan", "-o", "markdown").says("+ machine.nodeLabels.team: ai  # rolls 5 machines")
	w.equal("the machines that roll", w.plan(cli.ExitChanges).Pools[0].Rolls, int64(5))

	t.Log("data on a machine that rolls, with the management cluster as its own workload cluster")
	create(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine,
  metadata: {name: one, labels: {cluster.x-k8s.io/cluster-name: lab, cluster.x-k8s.io/deployment-name: lab-gpu}},
  spec: {clusterName: lab, bootstrap: {dataSecretName: one},
    infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: KubevirtMachine, name: one}}}`)
	kubectl("patch", "machine", "one", "--subresource=status", "--type=merge", "-p", `{"status": {"nodeRef": {"name": "gpu-1"}}}`)
	refused(finding.LocalData).says("fleet/lab-kubeconfig")
	kubectl("create", "secret", "generic", "lab-kubeconfig", "--from-file=value=kubeconfig")
	w.meddled(cli.ExitRefused, afterPlan, func() {
		create(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: db, annotations: {local.path.provisioner/selected-node: gpu-1}},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/db}, claimRef: {namespace: db, name: data}}}`)
	}, "apply", "--yes").says("error[local-data] gpu", "db/data", "--accept local-data=gpu")
	w.talward(0, "apply", "--dry-run", "--accept", "local-data=gpu")
	kubectl("delete", "machine/one", "secret/lab-kubeconfig")

	t.Log("a pool that changes after the plan")
	stdout := &meddler{meddle: func() { kubectl("label", "machinedeployment", "lab-batch", "meddled=yes") }}
	code := cli.Run(t.Context(), []string{"apply", "--yes", "-f", w.path("cluster.yaml")}, nil, stdout, io.Discard)
	output{w: w, stdout: stdout.String()}.says("error[pool-changed]", "Refused: pool batch. Not started: pool gpu.")
	w.equal("the exit code once a pool has changed", code, cli.ExitRefused)
	w.equal("the other pool's template then", gpu(".spec.template.spec.bootstrap.configRef.name"), first)
	settle()
	w.equal("the autoscaler's count", gpu(".spec.replicas"), "5")
	w.equal("the templates of a pool at zero", len(strings.Fields(kubectl("get", "proxmoxmachinetemplates", "-o", "name"))), 1)
	kubectl("get", "talosconfigtemplate", first)
	kubectl("patch", "machineset", "old", "--type=merge", "-p", `{"spec": {"replicas": 0}}`)
	w.talward(cli.ExitChanges, "plan").says("TalosConfigTemplate " + first + ": delete")
	settle()
	w.equal("the old template", kubectl("get", "talosconfigtemplate", first, "--ignore-not-found"), "")

	t.Log("back to fixed, against Helm")
	w.replace("{min: 1, max: 6}", "{min: 3, max: 3}")
	kubectl("annotate", "machinedeployment", "lab-gpu", "meta.helm.sh/release-name=workers")
	refused(finding.PoolForeign).says("Helm's release workers", "scales from 5 to 3 machines")
	w.talward(0, "apply", "--yes", "--accept", string(finding.PoolForeign))
	if annotations := gpu(".metadata.annotations"); gpu(".spec.replicas") != "3" || !strings.Contains(annotations, `max-size":"3"`) {
		t.Fatalf("the pool is at %s, with %s", gpu(".spec.replicas"), annotations)
	}
	kubectl("annotate", "machinedeployment", "lab-gpu", "meta.helm.sh/release-name-")

	t.Log("beside nodes, and without the batch pool")
	testenv.WriteFiles(t, mixed.dir, map[string]string{"hub": string(kubeconfig)})
	mixed.replace("  workers:\n", strings.Replace(gpuPool, "kubeconfig: kubeconfig", "kubeconfig: hub", 1)+"  workers:\n")
	mixed.equal("the pools when a node is named", len(mixed.plan(cli.ExitChanges, "cp1").Pools), 0)
	var report struct {
		plan.Plan
		Results []execute.Result
	}
	mixed.must(json.Unmarshal([]byte(mixed.talward(0, "apply", "--yes", "-o", "json").stdout), &report))
	mixed.equal("the last result", report.Results[2:], []execute.Result{{Pool: "gpu", Outcome: execute.Done}})
	mixed.isWhole()
	mixed.talward(0, "plan").says("2 nodes and 1 pool up to date", "warning[pool-not-in-file]")
	kubectl("get", "machinedeployment", "lab-batch")
	stray := report.Findings[slices.IndexFunc(report.Findings, func(f finding.Finding) bool { return f.Code == finding.PoolNotInFile })]
	_, fix, _ := strings.Cut(stray.Fix, ": kubectl ")
	w.kubectl(strings.Fields(fix)...)
	if left := versions(); strings.Contains(left, "batch") || !strings.Contains(left, "lab-gpu@") {
		t.Fatalf("the fix left %s", left)
	}

	kubectl("delete", "crd", "kubevirtmachinetemplates.infrastructure.cluster.x-k8s.io")
	w.eventually("the kind to go", func() bool { return strings.Contains(w.run(t.Context(), "plan").stdout, "error[crd-missing]") })
}
