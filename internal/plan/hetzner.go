package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hetznerv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/hetznerpool"
	"github.com/talward/talward/internal/project/manifest"
)

// addHetzner plans one Hetzner pool.
func (p *Plan) addHetzner(pool *Pool, in PoolInput) finding.List {
	seen := pool.Seen
	if problems := seen.Management.Problems; len(problems) > 0 {
		// Karpenter runs on the cluster's own nodes, so a run for everything must get through without it.
		if in.All && len(p.Nodes) > 0 {
			return asWarnings(problems)
		}
		return problems
	}
	if len(seen.Problems) > 0 {
		return seen.Problems
	}
	index := slices.IndexFunc(in.Desired.HetznerPools, func(h *hetznerpool.Pool) bool { return h.Name == pool.Name })
	desired := in.Desired.HetznerPools[index]
	pool.compareHetzner(desired, in.Redactor)

	findings := slices.Concat(pool.checkDeleting(), pool.checkClass(), pool.checkImages(desired))
	for _, object := range seen.Objects {
		if object.Live != nil && pool.HasWork() {
			findings.Add(pool.checkManager(object.Live)...)
		}
	}
	// In a run for everything, the control planes are upgraded before the pools.
	if !in.All || len(p.Batches) == 0 {
		findings.Add(pool.checkSkew(desired)...)
	}
	for i, f := range findings {
		findings[i] = f.At(seen.Source)
	}
	return findings
}

func asWarnings(findings finding.List) finding.List {
	findings = slices.Clone(findings)
	for i := range findings {
		findings[i].Severity = finding.Warning
	}
	return findings
}

// checkClass says what keeps Karpenter from using the pool, or will.
func (p *Pool) checkClass() finding.List {
	class := facts.Named(p.Seen.Karpenter.Classes, p.Name)
	if class == nil || slices.ContainsFunc(p.Writes, func(o facts.PoolObject) bool { return o.Live == nil && manifest.IsSecret(o.Desired) }) {
		return finding.List{finding.PoolSecretAccess.Notef("the worker config of pool %s goes into the Secret %s/%s, "+
			"and the provider reads only the Secrets that it is told of",
			p.Name, hetznerpool.SecretNamespace, hetznerpool.SecretName(p.Name)).Fixf("%s", hetznerpool.ChartValue(p.Name))}
	}
	return classWarning(class)
}

func classWarning(class *facts.KarpenterObject) finding.List {
	if class == nil || class.Condition(hetznerv1.ConditionReady).Status != metav1.ConditionFalse {
		return nil
	}
	return finding.List{finding.NodeClassNotReady.Warnf("pool %s gets no new servers, because its HCloudNodeClass is not ready: %s",
		class.Name, class.Condition(hetznerv1.ConditionReady).Message).Fixf("talward doctor")}
}

var talosOSImage = regexp.MustCompile(`^Talos \((.+)\)$`)

// checkImages finds nodes whose snapshot is not what the file describes. Nothing but imageSelector chooses one.
func (p *Pool) checkImages(desired *hetznerpool.Pool) (findings finding.List) {
	if slices.ContainsFunc(p.Changes, func(c Change) bool { return strings.HasPrefix(c.Field, "spec.imageSelector") }) {
		return nil
	}
	counts := map[string]int{}
	for _, claim := range p.Seen.Karpenter.ClaimsOf(p.Name) {
		node := p.Seen.Karpenter.Nodes[claim.NodeName]
		match := talosOSImage.FindStringSubmatch(node.OSImage)
		// A drifted server is on its way out.
		if match == nil || claim.Is("Drifted") {
			continue
		}
		if match[1] != desired.Talos.String() {
			counts[fmt.Sprintf("Talos %s, and the file names %s", match[1], desired.Talos)]++
		}
		if node.Schematic != desired.Schematic && node.Ready && (node.Schematic != "" || desired.Schematic != schematic.EmptyID) {
			counts[fmt.Sprintf("%s, and the file describes %s", schematicName(node.Schematic), desired.Schematic)]++
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		findings.Add(finding.PoolImageDiffers.Warnf("%d of the %d servers of pool %s run %s", counts[what], p.Replicas, p.Name, what).
			Fixf("upload what talward image --pool %s shows as a snapshot, and put its labels in hetzner.imageSelector", p.Name))
	}
	return findings
}

func schematicName(id string) string {
	if id == "" {
		return "an image with no schematic"
	}
	return "the schematic " + id
}

// checkSkew keeps new servers from getting a kubelet that is ahead of the API server.
func (p *Pool) checkSkew(desired *hetznerpool.Pool) finding.List {
	kubelet, err := version.OfImage(desired.Config.Get("machine.kubelet.image").Text())
	if server := p.Seen.Karpenter.APIServer; err == nil && p.HasWork() && !server.IsZero() && kubelet.Minor > server.Minor {
		return finding.List{finding.KubernetesUpgrade.Errorf("the servers of pool %s would run the kubelet %s, ahead of the API server's %s",
			p.Name, kubelet, server).
			Fixf("upgrade the control planes first, with: talward apply")}
	}
	return nil
}

// strayNodePools finds the NodePools of ours that no pool of the file stands for.
func strayNodePools(in PoolInput) (findings finding.List) {
	if in.Karpenter == nil {
		return nil
	}
	cluster := in.Desired.Cluster
	for _, live := range in.Karpenter.NodePools {
		ours := live.Labels[manifest.ManagedByLabel] == manifest.ManagedBy && live.Labels[manifest.ClusterLabel] == cluster.Name.Value
		isItsPool := func(pool *spec.HetznerPool) bool { return pool.Name == live.Name }
		if !ours || live.Deleting || slices.ContainsFunc(cluster.HetznerPools, isItsPool) {
			continue
		}
		findings.Add(finding.PoolNotInFile.Warnf("pool %s is not in the cluster file, "+
			"and its NodePool is still there with servers: %d; apply leaves it alone",
			live.Name, len(in.Karpenter.ClaimsOf(live.Name))).
			Fixf("put it back in the file, or delete it and its servers: %s && %s",
				shell.Command("kubectl", "delete", "nodepools.karpenter.sh/"+live.Name, "hcloudnodeclasses."+hetznerv1.Group+"/"+live.Name),
				shell.Command("kubectl", "-n", hetznerpool.SecretNamespace, "delete", "secret", hetznerpool.SecretName(live.Name))))
	}
	return findings
}

// fromKarpenter fills in the status of a Hetzner pool.
func (s *PoolStatus) fromKarpenter(pool *facts.Pool) finding.List {
	k := pool.Karpenter
	live := facts.Named(k.NodePools, pool.Name)
	if live == nil {
		if k.Problem != "" {
			s.Phase = "unknown"
		}
		return asWarnings(pool.Management.Problems)
	}
	if s.Phase = "NotReady"; live.Is("Ready") {
		s.Phase = "Ready"
	}
	var wanted, ready, upToDate int64
	for _, claim := range k.ClaimsOf(pool.Name) {
		wanted++
		if k.Nodes[claim.NodeName].Ready {
			ready++
		}
		if !claim.Is("Drifted") {
			upToDate++
		}
	}
	s.Wanted, s.Ready, s.UpToDate = &wanted, &ready, &upToDate
	return classWarning(facts.Named(k.Classes, pool.Name))
}
