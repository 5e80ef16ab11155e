package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/nodeconfig/userdata"
)

const cloudPool = `  cloud:
    talos: {version: v1.12.6}
    maxUnavailable: 2
    roles: [batch]
    labels: {tier: cloud}
    taints: [dedicated=cloud:NoSchedule]
    tuning: {hugePages: [{size: 2Mi, total: 256Mi}]}
    patches: [{machine: {kubelet: {extraConfig: {kubeReserved: {cpu: 200m, memory: 600Mi}}}}}]
    hetzner:
      locations: [fsn1, nbg1]
      networkID: 12
      firewallIDs: [34]
      architectures: [amd64, arm64]
      imageSelector: {snapshot: first}
      disruption: {consolidate: WhenEmpty, consolidateAfter: 0s}
`

// TestKarpenter takes one pool through its life, with Karpenter's real controllers
// under the chart's rights. Karpenter waits a lot, so the cases overlap where they can.
func TestKarpenter(t *testing.T) {
	testenv.Require(t, "helm")
	w := newWorld(t, shape{controlPlanes: 1, morePools: cloudPool})
	w.talward(0, "apply", "--yes", "--pool", "control")
	c := newCloud(w)
	c.talward(0, "apply", "--yes")
	strangers := c.addStrangers()
	kill := c.start("ACTION_POLL_INTERVAL=500ms", "USER_DATA_INTERVAL=2s", "SWEEP_INTERVAL=1s",
		"ORPHAN_GRACE_PERIOD=2s", "JOIN_WARNING_AFTER=5s", "BATCH_IDLE_DURATION=300ms", "BATCH_MAX_DURATION=2s")

	first := c.pendingPodsGetTheCheapestServers()
	c.probesAndMetricsAnswer()
	token := c.rotateToken()
	spare := c.soldOutFallsThrough()
	c.rotationIsNoDrift(token, append(first, spare))
	c.undeploy("spare")

	c.onlyTheOrphanIsSwept(strangers)
	c.aServerThatDoesNotJoinIsExplained()
	c.await("Karpenter to give the empty node up", func() bool {
		var claim karpv1.NodeClaim
		return !c.exists(spare.Name, &claim) || claim.DeletionTimestamp != nil
	})
	c.aNewImageReplaces(first)
	c.await("the empty node to go", func() bool { return c.isGone(spare.Name) })

	c.aCrashInCreateLeavesOneServer(kill)
	c.fiftyNodesAreCheap()
	c.nothingLeaks()
}

func (c *cloud) pendingPodsGetTheCheapestServers() []worker {
	c.await("the pool to be ready", func() bool {
		var pool karpv1.NodePool
		return c.exists("cloud", &pool) && pool.StatusConditions().Root().IsTrue()
	})
	c.deploy("intel", 1, "amd64", "3")
	c.deploy("arm", 1, "arm64", "1")
	intel, arm := c.workerOf("intel"), c.workerOf("arm")
	c.equal("the server for 3 CPUs", []string{intel.Type.Name, intel.Image.Architecture, intel.node.Status.NodeInfo.Architecture},
		[]string{"cx33", hcloud.X86, "amd64"})
	c.equal("the server for arm64", []string{arm.Type.Name, arm.Image.Architecture, arm.node.Status.NodeInfo.Architecture},
		[]string{"cax11", hcloud.ARM, "arm64"})

	for _, w := range []worker{intel, arm} {
		c.equal("the network and the firewalls", fmt.Sprint(w.Networks[0].Network, w.Firewalls), "12 [34]")
		c.equal("the taints", w.node.Spec.Taints, []corev1.Taint{{Key: "dedicated", Value: "cloud", Effect: corev1.TaintEffectNoSchedule}})
		for key, want := range map[string]string{
			"tier": "cloud", "node-role.kubernetes.io/batch": "", karpv1.NodePoolLabelKey: "cloud",
			corev1.LabelInstanceTypeStable: w.Type.Name, corev1.LabelTopologyRegion: w.Location, hcloudv1.LabelCSILocation: w.Location,
		} {
			if got, set := w.node.Labels[key]; !set || got != want || w.claim.Labels[key] != want {
				c.Errorf("the label %s should be %q; the Node has %v and the claim %v", key, want, w.node.Labels, w.claim.Labels)
			}
		}
		for _, name := range []corev1.ResourceName{"cpu", "memory", "ephemeral-storage", "pods", "hugepages-2Mi"} {
			promised, has := w.claim.Status.Allocatable[name], w.node.Status.Allocatable[name]
			if has.Cmp(promised) < 0 || promised.AsApproximateFloat64() < 0.85*has.AsApproximateFloat64() || has.IsZero() {
				c.Errorf("%s: the claim promised %s of %s, and the Node has %s", w.Type.Name, &promised, name, &has)
			}
		}
	}
	c.equal("the Nodes that registered open to any pod", c.events("UnregisteredTaintMissing"), []corev1.Event(nil))
	c.talward(0, "plan")
	return []worker{intel, arm}
}

func (c *cloud) probesAndMetricsAnswer() {
	ports := map[string]int32{}
	for _, port := range c.container.Ports {
		ports[port.Name] = port.ContainerPort
	}
	for _, probe := range []*corev1.HTTPGetAction{c.container.LivenessProbe.HTTPGet, c.container.ReadinessProbe.HTTPGet} {
		c.equal(probe.Path, c.fetch(fmt.Sprint(ports[probe.Port.StrVal], probe.Path)), "ok")
	}
	metrics := c.fetch(fmt.Sprint(ports["metrics"], "/metrics"))
	for _, name := range []string{"karpenter_nodeclaims_created_total", "hcloud_api_requests_total"} {
		c.equal("whether the metrics have "+name, strings.Contains(metrics, "\n"+name+"{"), true)
	}
}

func (c *cloud) events(reason string) (found []corev1.Event) {
	var events corev1.EventList
	c.must(c.kube.List(c.Context(), &events, client.MatchingFields{"reason": reason}))
	return append(found, events.Items...)
}

func (c *cloud) rotateToken() string {
	const token = "rotate.0123456789abcdef"
	bundle, err := os.ReadFile(c.path("secrets.yaml"))
	c.must(err)
	old := c.workerConfig().Token()
	testenv.WriteFiles(c, c.dir, map[string]string{"secrets.yaml": strings.Replace(string(bundle), old, token, 1)})
	c.secrets = append(c.secrets, token[7:], old[7:])
	if plan := c.talward(cli.ExitChanges, "plan", "--accept", "identity-change"); strings.Contains(plan.String(), "replaces") {
		c.Errorf("the plan for another token says that it replaces servers:\n%s", plan)
	}
	c.talward(0, "apply", "--yes", "--accept", "identity-change")
	return token
}

func (c *cloud) userData() []byte {
	var secret corev1.Secret
	c.must(c.kube.Get(c.Context(), client.ObjectKey{Namespace: "kube-system", Name: "talward-pool-cloud"}, &secret))
	return secret.Data["userData"]
}

func (c *cloud) workerConfig() *userdata.Config { return c.parse(c.userData()) }

func (c *cloud) parse(data []byte) *userdata.Config {
	plain, err := userdata.Decode(data)
	c.must(err)
	config, err := userdata.Parse(plain)
	c.must(err)
	return config
}

func (c *cloud) soldOutFallsThrough() worker {
	c.do("sell-out", "cx33")
	c.deploy("spare", 1, "amd64", "3")
	spare := c.workerOf("spare")
	c.equal("the next cheapest server", spare.Type.Name, "cx43")
	c.do("restock", "cx33")
	return spare
}

// rotationIsNoDrift needs no waiting: the last worker shows that the provider has read the new token.
func (c *cloud) rotationIsNoDrift(token string, workers []worker) {
	last := workers[len(workers)-1]
	if c.parse([]byte(last.UserData)).Token() != token {
		c.Error("a server that was made after the rotation has the old token")
	}
	claims := c.claims()
	c.equal("the claims", len(claims), len(workers))
	for _, claim := range claims {
		c.equal("the fingerprint on "+claim.Name,
			claim.Annotations[hcloudv1.AnnotationUserDataHash], last.claim.Annotations[hcloudv1.AnnotationUserDataHash])
		c.equal("the drift of "+claim.Name, claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted), false)
	}
}

// addStrangers makes an orphan, and returns the servers that are not the cluster's.
// One of those has the pool's config with a token that the cluster does not know.
func (c *cloud) addStrangers() (strangers []hcloud.Server) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err := zip.Write(bytes.ReplaceAll(c.userData(), []byte(c.workerConfig().Token()), []byte("strang.0000000000000000")))
	c.must(err)
	c.must(zip.Close())
	images := c.hetzner.Images()
	snapshot := images[slices.IndexFunc(images, func(i hcloud.Image) bool { return i.Talos != "" && i.Architecture == hcloud.X86 })]

	of := func(cluster string) map[string]string {
		return map[string]string{
			hcloudv1.ServerLabelManagedBy: hcloudv1.ManagedBy, hcloudv1.ServerLabelCluster: cluster, hcloudv1.ServerLabelNodeClaim: "lost",
		}
	}
	namesake := of("lab")
	namesake[hcloudv1.ServerLabelClusterID] = "another"
	for _, order := range []hcloud.Order{
		{Name: "by-hand", Image: snapshot.ID, UserData: base64.StdEncoding.EncodeToString(packed.Bytes())},
		{Name: "other-cluster", Labels: of("other")},
		{Name: "namesake", Labels: namesake},
		{Name: "orphan", Labels: of("lab")},
	} {
		server, err := c.hetzner.AddServer(order)
		c.must(err)
		strangers = append(strangers, server)
	}
	return strangers[:3]
}

func (c *cloud) onlyTheOrphanIsSwept(strangers []hcloud.Server) {
	c.await("the orphan to be swept", func() bool { return c.server("orphan") == nil })
	for _, stranger := range strangers {
		c.equal("the server "+stranger.Name, c.server(stranger.Name), &stranger)
	}

	c.await("the server with the unknown token to be turned away", func() bool {
		log, _ := c.try("talosctl", "--nodes", strangers[0].IPv4.String(), "logs", "kubelet")
		return strings.Contains(log, "Unauthorized")
	})
	c.equal("whether it has a Node", c.exists("by-hand", &corev1.Node{}), false)
	c.do("power-off", "by-hand")
}

func (c *cloud) aServerThatDoesNotJoinIsExplained() {
	c.do("isolate-next-server", "any")
	// Only arm64 keeps the pod off the node that is being emptied.
	c.deploy("stuck", 1, "arm64", "3")
	var claim karpv1.NodeClaim
	c.await("the Event about the server that does not join", func() bool {
		return slices.ContainsFunc(c.events(hcloudv1.EventNotJoining), func(e corev1.Event) bool {
			return c.exists(e.InvolvedObject.Name, &claim) && claim.Labels[corev1.LabelInstanceTypeStable] == "cax21" &&
				strings.Contains(e.Message, `cannot reach "https://`+c.subnet+`10:6443"`)
		})
	})
	c.run(c.Context(), "doctor").says("error[trustd-unreachable] "+claim.Name, "let it reach https://"+c.subnet+"10:6443", "The provider says")
	c.undeploy("stuck")
	c.must(c.kube.Delete(c.Context(), &claim))
	c.await("the server to go with its claim", func() bool { return c.isGone(claim.Name) })
}

func (c *cloud) aNewImageReplaces(old []worker) {
	c.replace("talos: {version: v1.12.6}", "talos: {version: v1.12.7}")
	c.run(c.Context(), "plan").says("warning[pool-image-differs]", "run Talos v1.12.6, and the file names v1.12.7")
	c.replace("snapshot: first", "snapshot: second")
	c.do("upload-snapshots", "cloud")
	c.talward(cli.ExitChanges, "plan").says("replaces 2 servers")
	c.talward(0, "apply", "--yes")
	for i, app := range []string{"intel", "arm"} {
		c.await("the old server of "+app+" to go", func() bool { return c.isGone(old[i].Name) })
		w := c.workerOf(app)
		c.equal("the replacement", []string{w.Image.Labels["snapshot"], w.Image.Architecture, w.node.Status.NodeInfo.OSImage},
			[]string{"second", old[i].Image.Architecture, "Talos (v1.12.7)"})
		c.await("its schematic", func() bool {
			return c.exists(w.Name, &w.node) && w.node.Annotations["extensions.talos.dev/schematic"] == w.Image.Schematic
		})
	}
	if plan := c.talward(0, "plan"); strings.Contains(plan.String(), "pool-image-differs") {
		c.Errorf("the plan still warns:\n%s", plan)
	}
}

// aCrashInCreateLeavesOneServer leaves the provider running with its default settings.
func (c *cloud) aCrashInCreateLeavesOneServer(kill func()) {
	before := c.hetzner.Counts().Created
	lift := c.hetzner.Inject(hcloud.Fault{Route: "POST /servers", When: hcloud.After, Hang: true})
	c.deploy("crash", 1, "amd64", "1")
	c.await("the order", func() bool { return c.hetzner.Counts().Created > before })
	kill()
	lift()
	servers := c.hetzner.Servers()
	made := servers[len(servers)-1]
	var claim karpv1.NodeClaim
	if !c.exists(made.Name, &claim) || claim.Status.ProviderID != "" {
		c.Fatalf("the claim of %s should exist and not know its server: %+v", made.Name, claim.Status)
	}

	// The dead process still holds the lease.
	c.start("DISABLE_LEADER_ELECTION=true")
	w := c.workerOf("crash")
	c.equal("the pod's server", []any{w.ID, w.Type.Name}, []any{made.ID, "cx23"})
	c.equal("the servers made", c.hetzner.Counts().Created, before+1)
}

func (c *cloud) fiftyNodesAreCheap() {
	const nodes = 50
	before := c.hetzner.Counts()
	c.deploy("many", nodes, "amd64", "1")
	c.await("fifty pods to run", func() bool { return len(c.running("many")) == nodes })
	after := c.hetzner.Counts()
	c.Logf("%d nodes cost %d requests", nodes, after.Requests-before.Requests)
	if after.Requests-before.Requests > 10*nodes || after.RateLimited > 0 {
		c.Errorf("that is too many: from %+v to %+v", before, after)
	}
	c.equal("the servers made", after.Created-before.Created, nodes)

	grouped := 0
	for _, group := range c.hetzner.PlacementGroups() {
		grouped += len(group.Servers)
	}
	claims := len(c.claims())
	c.equal("the servers in placement groups, and all but the three strangers",
		[]int{grouped, len(c.hetzner.Servers()) - 3}, []int{claims, claims})
}

func (c *cloud) nothingLeaks() {
	log := c.output.String()
	for what, text := range map[string]string{
		"the provider's log": log,
		"the cluster": c.kubectl("get", "hcloudnodeclasses,nodepools,nodeclaims,nodes,events,deployments",
			"--all-namespaces", "-o", "json"),
	} {
		for i, secret := range c.secrets {
			if strings.Contains(text, secret) {
				c.Errorf("secret %d is in %s", i, what)
			}
		}
	}
	for line := range strings.Lines(log) {
		if strings.Contains(line, "is forbidden") || strings.Contains(line, "panic") {
			c.Errorf("the provider logged: %s", line)
		}
	}
}
