package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	karpenterapis "sigs.k8s.io/karpenter/pkg/apis"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab/management"
	"github.com/talward/talward/internal/lab/pki"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/userdata"
	"github.com/talward/talward/internal/plan"
)

const burstPool = `  burst:
    roles: [burst]
    labels: {team: a}
    annotations: {example.com/note: "007"}
    taints: ["burst=yes:NoSchedule", "node.cilium.io/agent-not-ready:NoExecute"]
    maxUnavailable: 20%
    patches: [{machine: {sysctls: {vm.max_map_count: "1"},
      registries: {config: {example.com: {auth: {username: a, password: hunter2hunter2}}}}}}]
    hetzner:
      locations: [fsn1, nbg1]
      networkID: 1
      architectures: [amd64, arm64]
      serverFamilies: [cpx, cax]
      imageSelector: {talos: v1.12.6}
      firewallIDs: [7, 8]
      sshKeyIDs: [9]
      serverLabels: {owner: a}
      limits: {cpu: 64, memory: 0.5Ti, nodes: 10}
      weight: 10
      disruption: {consolidateAfter: 1h30m, expireAfter: 720h, terminationGracePeriod: 1h}
`

// Only an API server runs, with the real CRDs, so the test plays Karpenter.
func TestHetznerPoolObjects(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "kubectl")
	w := &world{T: t, dir: t.TempDir()}
	bundle, err := secrets.Generate(version.Library)
	w.must(err)
	saved, err := bundle.Marshal()
	w.must(err)
	inBundle := slices.DeleteFunc(bundle.Values(), func(value string) bool { return value == "" })
	w.secrets = slices.Concat(inBundle, []string{"hunter2", "swordfish", "dmVyc2lvbjog"})
	server := management.Bare(t, pki.Pair{Certificate: bundle.Certs.K8s.Crt, Key: bundle.Certs.K8s.Key})
	kubeconfig, err := os.ReadFile(server.Kubeconfig)
	w.must(err)
	head := strings.Replace(hostedCluster, "https://127.0.0.1:1", server.Config.Host, 1)
	testenv.WriteFiles(t, w.dir, map[string]string{
		"cluster.yaml": head + burstPool, "secrets.yaml": string(saved), "kubeconfig": string(kubeconfig),
	})

	create := func(text string) {
		testenv.WriteFiles(t, w.dir, map[string]string{"object.yaml": "---\n" + text})
		w.kubectl("create", "-f", "object.yaml")
	}
	setStatus := func(object, status string) {
		patch, err := yaml.ToJSON([]byte("status: " + status))
		w.must(err)
		w.kubectl("patch", object, "--subresource=status", "--type=merge", "-p", string(patch))
	}
	condition := func(kind, status, message string) string {
		return fmt.Sprintf("{type: %s, status: %q, reason: Test, message: %q, lastTransitionTime: '2026-01-01T00:00:00Z'}", kind, status, message)
	}
	versions := func() string {
		return w.kubectl("get", "-A", "nodepools,hcloudnodeclasses,secrets",
			"-o", "jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}")
	}
	settle := func(args ...string) output {
		t.Helper()
		o := w.talward(0, append([]string{"apply", "--yes"}, args...)...)
		w.talward(0, "plan").says("Nothing to do: 1 pool up to date.")
		return o
	}

	t.Log("without Karpenter, and over someone else's object")
	w.talward(cli.ExitRefused, "apply", "--yes").
		says("error[crd-missing]", "name: talward-pool-burst} under the value userDataSecrets", "--pool burst")
	class, err := os.ReadFile("../charts/talward-karpenter/crds/karpenter.hetzner.cloud_hcloudnodeclasses.yaml")
	w.must(err)
	crds := [][]byte{class}
	for _, crd := range karpenterapis.CRDs {
		text, err := json.Marshal(crd)
		w.must(err)
		crds = append(crds, text)
	}
	w.must(server.Install(t.Context(), crds...))
	create("{apiVersion: v1, kind: Secret, metadata: {name: talward-pool-burst, namespace: kube-system}, stringData: {userData: swordfish}}")
	before := versions()
	w.talward(cli.ExitRefused, "apply", "--yes").says("error[pool-foreign]: Secret talward-pool-burst exists, and talward did not make it")
	w.replace("weight: 10", "patches: {NodePool: {spec: {wieght: 10}}}")
	w.talward(cli.ExitRefused, "apply", "--yes", "--accept", "pool-foreign").says("error[pool-rejected]", "wieght")
	w.replace("patches: {NodePool: {spec: {wieght: 10}}}", "weight: 10")
	w.equal("the objects after the refusals", versions(), before)

	t.Log("creating")
	settle("--accept", "pool-foreign").says("pool burst: create", "Next:\nnote[pool-secret-access]")
	var secret corev1.Secret
	w.must(json.Unmarshal([]byte(w.kubectl("get", "-n", "kube-system", "secret", "talward-pool-burst", "-o", "json")), &secret))
	config, err := userdata.Parse(secret.Data["userData"])
	w.must(err)
	w.equal("the token, the errors and the annotations",
		[]any{config.Token(), len(config.Check(userdata.Cluster{CA: bundle.Certs.K8s.Crt}).Errors()), len(secret.Annotations)},
		[]any{bundle.Secrets.BootstrapToken, 0, 0})

	t.Log("two servers, of which one has joined with another Talos")
	for name, facts := range map[string][3]string{"burst-a": {"fsn1", "amd64", "cpx"}, "burst-b": {"nbg1", "arm64", "cax"}} {
		create(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %s, annotations: {talward.dev/user-data-hash: %s},
  labels: {karpenter.sh/nodepool: burst, topology.kubernetes.io/region: %s, kubernetes.io/arch: %s,
    karpenter.hetzner.cloud/server-family: %s}},
  spec: {requirements: [], nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: burst}}}`,
			name, config.Fingerprint(), facts[0], facts[1], facts[2]))
	}
	create(`{apiVersion: v1, kind: Node, metadata: {name: burst-a, labels: {karpenter.sh/nodepool: burst},
  annotations: {extensions.talos.dev/schematic: abc}},
  spec: {providerID: "hcloud://1"}, status: {nodeInfo: {osImage: Talos (v1.12.5)}, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Event, metadata: {name: a}, involvedObject: {kind: NodeClaim, name: burst-b},
  reason: NotJoining, message: the network has no route}`)
	setStatus("nodeclaim/burst-a", "{providerID: 'hcloud://1', nodeName: burst-a, conditions: ["+condition("Initialized", "True", "")+"]}")
	setStatus("nodeclaim/burst-b", "{providerID: 'hcloud://2'}")
	setStatus("nodepool/burst", "{conditions: ["+condition("Ready", "True", "")+"]}")
	setStatus("hcloudnodeclass/burst",
		"{conditions: ["+condition("Ready", "False", "ImagesReady=False")+", "+condition("ImagesReady", "False", "no image for arm")+"]}")
	w.talward(0, "plan").
		says("1 of the 2 servers of pool burst run Talos v1.12.5, and the file names v1.12.6",
			"run the schematic abc", "warning[node-class-not-ready]")
	w.equal("the status", strings.Fields(w.talward(0, "status").stdout)[9:16], []string{"burst", "-", "-", "Ready", "2", "1", "2"})
	w.talward(cli.ExitFailure, "doctor").
		says("ImagesReady is False: no image for arm", "error[server-not-joining] burst-b", "The provider says: the network has no route")
	setStatus("hcloudnodeclass/burst", "{conditions: ["+condition("Ready", "True", "")+"]}")
	w.talward(0, "doctor", "burst-a").says("Nothing is wrong with burst-a")
	w.talward(cli.ExitFailure, "doctor", "burst-c").says(`has no node "burst-c"`)

	t.Log("what each change costs")
	for _, c := range []struct{ old, new, says string }{
		{"cpu: 64", "cpu: 32", "pool burst: in place"},
		{"20%", "3", "pool burst: in place"},
		{"[7, 8]", "[8]", "pool burst: in place"},
		{"[7, 8]", "[6, 7, 8]", "pool burst: replaces 2 servers"},
		{"[fsn1, nbg1]", "[fsn1, hel1, nbg1]", "pool burst: in place"},
		{"[fsn1, nbg1]", "[nbg1]", "pool burst: replaces 1 server\n"},
		{"[cpx, cax]", "[cpx, ccx, cax]", "pool burst: in place"},
		{"[cpx, cax]", "[cpx]", "pool burst: replaces 1 server\n"},
		{"team: a", "team: b", "spec.template.metadata.labels.team: a -> b  [replaces 2 servers]"},
		{"talos: v1.12.6", "talos: v1.12.7", "pool burst: replaces 2 servers"},
		{"hunter2hunter2", "swordfish", "auth.password: (redacted) -> (redacted)  [replaces 2 servers]"},
		{"{machine: {sysctls:", "{cluster: {token: abcdef.swordfish0123456}, machine: {sysctls:",
			"cluster.token: (redacted) -> (redacted)  [in place]"},
	} {
		testenv.WriteFiles(t, w.dir, map[string]string{"changed.yaml": head + strings.Replace(burstPool, c.old, c.new, 1)})
		w.talward(cli.ExitChanges, "plan", "-f", w.path("changed.yaml")).says(c.says)
	}
	w.replace("v1.34.3", "v1.35.0")
	w.talward(cli.ExitRefused, "plan").says("error[kubernetes-upgrade]", "ahead of the API server's")
	w.replace("v1.35.0", "v1.34.3")
	w.replace(`count: "1"`, `count: "2"`)
	w.talward(cli.ExitChanges, "plan", "-o", "markdown").says(`+ machine.sysctls.vm.max_map_count: "2"  # replaces 2 servers`)
	pool := w.plan(cli.ExitChanges, "--pool", "burst").Pools[0]
	w.equal("the JSON", []any{pool.Supply, pool.Action, pool.Rolls}, []any{plan.Hetzner, plan.ActionRoll, int64(2)})
	w.kubectl("label", "nodepool", "burst", "kustomize.toolkit.fluxcd.io/name=infra")
	w.talward(cli.ExitRefused, "apply", "--yes").says("NodePool burst is managed by Flux's Kustomization infra")
	w.kubectl("label", "nodepool", "burst", "kustomize.toolkit.fluxcd.io/name-")
	settle().says("Karpenter makes and removes the machines in its own time")

	t.Log("a pool that has left the file")
	w.replace("  burst:", "  other:")
	w.talward(0, "apply", "--yes").says("warning[pool-not-in-file]", "still there with servers: 2")
	findings := w.plan(0).Findings
	notInFile := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Code == finding.PoolNotInFile })
	_, fix, _ := strings.Cut(findings[notInFile].Fix, ": ")
	w.program("sh", "-c", fix)
	if left := versions(); strings.Contains(left, "burst") || strings.Count(left, "other@") != 3 {
		t.Fatalf("the fix left %s", left)
	}
}
