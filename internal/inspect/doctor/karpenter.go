package doctor

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hetznerv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/hetznerpool"
	"github.com/talward/talward/internal/project/manifest"
)

// Karpenter is what was read of Karpenter, cut down to what the user asked about.
type Karpenter struct {
	facts.KarpenterState
	// Pools are the file's Hetzner pools that were asked about.
	Pools []*spec.HetznerPool
	// Joins are from the configs that the unjoined servers run.
	Joins map[string]Join
}

// Asked picks the pools and the servers that are named, with their classes, or with no names everything.
func Asked(k *facts.KarpenterState, cluster *spec.Cluster, servers, pools []string) *Karpenter {
	asked := &Karpenter{KarpenterState: *k, Pools: cluster.SelectPools(servers, pools).HetznerPools}
	if len(servers)+len(pools) == 0 {
		return asked
	}
	used := map[string]bool{}
	asked.Claims = slices.DeleteFunc(slices.Clone(k.Claims), func(claim facts.NodeClaim) bool {
		keep := slices.Contains(servers, claim.Name) || slices.Contains(pools, claim.Labels[facts.NodePoolLabel])
		used[claim.Class] = used[claim.Class] || keep
		return !keep
	})
	asked.NodePools = slices.DeleteFunc(slices.Clone(k.NodePools), func(pool facts.KarpenterObject) bool {
		keep := slices.Contains(pools, pool.Name)
		used[pool.Class] = used[pool.Class] || keep
		return !keep
	})
	asked.Classes = slices.DeleteFunc(slices.Clone(k.Classes), func(class facts.KarpenterObject) bool { return !used[class.Name] })
	return asked
}

const providerLog = "read the log of a pod from: kubectl get pods --all-namespaces --selector app.kubernetes.io/name=talward-karpenter"

// karpenter covers Hetzner pools: first what stops all servers, then each one.
func (e *exam) karpenter() {
	k := e.Karpenter
	switch {
	case k == nil:
		return
	case k.Problem != "":
		e.findings.Add(finding.NotChecked.Warnf("could not read Karpenter's objects: %s", e.quote(k.Problem)).
			Fixf("talward doctor --timeout 30s"))
		return
	}
	for _, pool := range k.Pools {
		if k.Missing != "" {
			e.findings.Add(finding.CRDMissing.Warnf("pool %s has no servers, because the cluster does not serve %s: Karpenter is not installed",
				pool.Name, k.Missing).
				At(pool.Source).Fixf("talward plan --pool %s says what to install", pool.Name))
		} else if facts.Named(k.NodePools, pool.Name) == nil {
			e.findings.Add(finding.NodeClassNotReady.Warnf("pool %s has no NodePool in the cluster", pool.Name).At(pool.Source).
				Fixf("talward apply --pool %s", pool.Name))
		}
	}
	for _, class := range k.Classes {
		e.class(class)
	}
	for _, pool := range k.NodePools {
		e.nodePool(pool)
	}
	for _, claim := range k.Claims {
		e.server(claim)
	}
}

// pool returns the file's pool that made an object, or nil.
func (e *exam) pool(object facts.KarpenterObject) *spec.HetznerPool {
	owns := func(pool *spec.HetznerPool) bool { return pool.Name == object.Labels[manifest.PoolLabel] }
	if i := slices.IndexFunc(e.Karpenter.Pools, owns); i >= 0 {
		return e.Karpenter.Pools[i]
	}
	return nil
}

func (e *exam) class(class facts.KarpenterObject) {
	if class.Deleting || class.Is(hetznerv1.ConditionReady) {
		return
	}
	pool, known := e.pool(class), len(e.findings)
	report := func(f finding.Finding) {
		if pool != nil {
			f.Source = pool.Source
		}
		e.findings.Add(f)
	}
	for _, kind := range []string{
		hetznerv1.ConditionUserDataReady, hetznerv1.ConditionImagesReady, hetznerv1.ConditionNetworkReady, hetznerv1.ConditionResourcesReady,
	} {
		if condition := class.Condition(kind); condition.Status != metav1.ConditionTrue && condition.Message != "" {
			f := finding.NodeClassNotReady.Errorf("HCloudNodeClass %s gives no servers, because %s is %s: %s",
				class.Name, kind, condition.Status, e.quote(condition.Message))
			report(f.Fixf("%s", classFix(class, condition, pool)))
		}
	}
	if len(e.findings) > known {
		return
	}
	age := max(e.Facts.Taken.Sub(class.Created), 0)
	f := finding.NodeClassNotReady.Errorf("HCloudNodeClass %s gives no servers: no provider has judged it in the %s since it was made",
		class.Name, span(age))
	if age < grace {
		f.Severity = finding.Warning
	}
	report(f.Fixf("see that talward-karpenter runs; %s", providerLog))
}

// classFix speaks of the cluster file for a class that one of its pools made.
func classFix(class facts.KarpenterObject, condition metav1.Condition, pool *spec.HetznerPool) string {
	switch {
	case condition.Status == metav1.ConditionUnknown && condition.Type != hetznerv1.ConditionUserDataReady:
		return "check the provider's token, and its way to Hetzner's API; " + providerLog
	case pool == nil && condition.Type == hetznerv1.ConditionUserDataReady:
		return "correct the user data, and see that its Secret is under the value userDataSecrets of the talward-karpenter chart"
	case pool == nil:
		return "kubectl edit hcloudnodeclass " + shell.Word(class.Name)
	}
	apply := "talward apply --pool " + pool.Name
	switch condition.Type {
	case hetznerv1.ConditionUserDataReady:
		return hetznerpool.ChartValue(pool.Name) + "\nif it is listed, write the Secret again: " + apply
	case hetznerv1.ConditionImagesReady:
		return "upload what talward image --pool " + pool.Name + " shows as snapshots, with the labels of hetzner.imageSelector"
	case hetznerv1.ConditionNetworkReady:
		return "correct hetzner.networkID or hetzner.locations, or give the network a subnet there; then " + apply
	}
	return "correct hetzner.firewallIDs or hetzner.sshKeyIDs, then " + apply
}

func (e *exam) nodePool(pool facts.KarpenterObject) {
	fix := "kubectl edit nodepool " + shell.Word(pool.Name)
	if own := e.pool(pool); own != nil {
		fix = "talward apply --pool " + own.Name
	}
	switch valid := pool.Condition("ValidationSucceeded"); {
	case pool.Deleting || pool.Class == "":
	case facts.Named(e.Karpenter.Classes, pool.Class) == nil:
		e.findings.Add(finding.NodeClassNotReady.Errorf("NodePool %s gives no servers, because there is no HCloudNodeClass %s",
			pool.Name, e.quote(pool.Class)).
			Fixf("%s", fix))
	case valid.Status == metav1.ConditionFalse:
		e.findings.Add(finding.NodeClassNotReady.Errorf("Karpenter rejects NodePool %s: %s", pool.Name, e.quote(valid.Message)).
			Fixf("correct that: %s", fix))
	}
}
