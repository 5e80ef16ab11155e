package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/project/manifest"
)

// FieldManager is the name under which the management cluster records what talward applies.
const FieldManager = "talward"

// ourFields returns what talward has applied to an object, or nil.
func ourFields(object *unstructured.Unstructured) *metav1.FieldsV1 {
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply {
			return entry.FieldsV1
		}
	}
	return nil
}

// otherManager names who else manages an object, or is empty. The labels that talward
// renders prove nothing alone: Flux or Argo CD may be applying those very files.
func otherManager(object *unstructured.Unstructured) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	if _, is := labels["topology.cluster.x-k8s.io/owned"]; is {
		return "the Cluster's ClusterClass topology"
	}
	for _, manager := range []struct{ kind, name string }{
		{"Flux's HelmRelease", labels["helm.toolkit.fluxcd.io/name"]},
		{"Flux's Kustomization", labels["kustomize.toolkit.fluxcd.io/name"]},
		{"Argo CD's Application", strings.Split(annotations["argocd.argoproj.io/tracking-id"], ":")[0]},
		{"Helm's release", annotations["meta.helm.sh/release-name"]},
	} {
		if manager.name != "" {
			return manager.kind + " " + manager.name
		}
	}
	if owner := metav1.GetControllerOf(object); owner != nil {
		return owner.Kind + " " + owner.Name
	}
	if name := labels[manifest.ManagedByLabel]; name != manifest.ManagedBy {
		return name
	}
	return ""
}

// belongs reports whether talward applied an object for a MachineDeployment. Labels alone do
// not tell: a controller's copy may have them, and so may the same pool of another Cluster.
func belongs(object, deployment *unstructured.Unstructured) bool {
	return object.GetLabels()[manifest.PoolLabel] == deployment.GetLabels()[manifest.PoolLabel] &&
		strings.HasPrefix(object.GetName()+"-", deployment.GetName()+"-") && ourFields(object) != nil && otherManager(object) == ""
}

func clusterOf(deployment *unstructured.Unstructured) string {
	return textAt(deployment, "spec", "clusterName")
}

func (p *Pool) checkOwner() finding.List {
	deployment := p.Seen.Deployment()
	live := deployment.Live
	if problems := p.checkDeleting(); len(problems) > 0 {
		return problems
	}
	if live == nil || !p.HasWork() {
		return nil
	}
	if cluster := clusterOf(live); cluster != clusterOf(deployment.Desired) {
		return finding.List{finding.PoolRejected.Errorf("%s exists, and belongs to the Cluster %s", idOf(live), cluster).
			Fixf("give pool %s another name", p.Name)}
	}
	return p.checkManager(live)
}

func (p *Pool) checkDeleting() finding.List {
	for _, object := range p.Seen.Objects {
		if object.Live != nil && object.Live.GetDeletionTimestamp() != nil {
			return finding.List{finding.PoolRejected.Errorf("%s of pool %s is being deleted", idOf(object.Live), p.Name).
				Fixf("wait until it is gone, and then talward apply makes it anew")}
		}
	}
	return nil
}

func (p *Pool) checkManager(live *unstructured.Unstructured) finding.List {
	switch manager := otherManager(live); {
	case manager != "":
		return finding.List{finding.PoolForeign.Errorf("%s is managed by %s, which would undo what talward writes", idOf(live), manager).
			Fixf("give pool %s another name, or have that manager let go of the object without deleting it", p.Name)}
	case live.GetLabels()[manifest.ManagedByLabel] == "":
		return finding.List{finding.PoolForeign.Errorf("%s exists, and talward did not make it", idOf(live)).
			Fixf("give pool %s another name, or accept this once to take the object over", p.Name)}
	}
	return nil
}

// strayPools finds the MachineDeployments of ours that no pool of the file stands for.
func strayPools(pools []*facts.Pool) (findings finding.List) {
	type place struct{ server, namespace, name string }
	known := map[place]bool{}
	for _, pool := range pools {
		known[place{pool.Management.Server, pool.Management.Namespace, pool.Deployment().Desired.GetName()}] = true
	}
	for _, pool := range pools {
		m, desired := pool.Management, pool.Deployment().Desired
		for _, live := range m.Deployments {
			labels, at := live.GetLabels(), place{m.Server, m.Namespace, live.GetName()}
			ours := labels[manifest.ManagedByLabel] == manifest.ManagedBy &&
				labels[manifest.ClusterLabel] == desired.GetLabels()[manifest.ClusterLabel]
			if known[at] || !ours || clusterOf(live) != clusterOf(desired) || live.GetDeletionTimestamp() != nil {
				continue
			}
			known[at] = true
			command := []string{"delete", deployments + "/" + live.GetName()}
			for _, object := range m.Labelled {
				if belongs(object, live) {
					kind := strings.TrimSuffix(strings.ToLower(object.GetKind())+"."+object.GroupVersionKind().Group, ".")
					command = append(command, kind+"/"+object.GetName())
				}
			}
			findings.Add(finding.PoolNotInFile.Warnf("pool %s is not in the cluster file, "+
				"and its %s is still there with replicas: %d; apply leaves it alone",
				labels[manifest.PoolLabel], idOf(live), replicas(live)).
				Fixf("put it back in the file, or delete it and its machines: %s", m.Kubectl(command...)))
		}
	}
	return findings
}

// StillHolds refuses a plan whose pool is no longer as it was seen.
func (p *Pool) StillHolds(now *facts.Pool) error {
	if problems := slices.Concat(now.Management.Problems, now.Problems); len(problems) > 0 {
		return finding.Refuse(problems...)
	}
	for i, object := range p.Seen.Objects {
		if err := p.Unchanged(object, now.Objects[i].Live); err != nil {
			return err
		}
	}
	return nil
}

// Unchanged refuses an object that someone has changed since the plan. What Cluster API
// records does not count, nor does the autoscaler's work unless more machines would roll.
func (p *Pool) Unchanged(seen facts.PoolObject, now *unstructured.Unstructured) error {
	changed := func(how string, args ...any) error {
		return finding.Refuse(finding.PoolChanged.Errorf("%s "+how+" after the plan was made", append([]any{idOf(seen.Desired)}, args...)...).
			Fixf("run the command again to see the plan as it is now"))
	}
	switch scales := leavesCount(seen.Desired); {
	case seen.Live == nil && now == nil:
	case seen.Live == nil:
		return changed("was created")
	case now == nil || now.GetUID() != seen.Live.GetUID() || now.GetDeletionTimestamp() != nil:
		return changed("was deleted")
	case scales && p.Action == ActionRoll && replicas(now) > p.Rolls:
		return changed("grew from %d to %d machines", p.Rolls, replicas(now))
	case !reflect.DeepEqual(settings(seen.Live, !scales), settings(now, !scales)):
		return changed("was changed")
	}
	return nil
}

// settings returns an object without what the server and the controllers record in it.
func settings(object *unstructured.Unstructured, withCount bool) map[string]any {
	kept := &unstructured.Unstructured{Object: object.DeepCopy().Object}
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(kept.Object, key)
	}
	if !withCount {
		unstructured.RemoveNestedField(kept.Object, "spec", "replicas")
	}
	annotations := object.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		// The last two hold copies of the object, a Secret's data included.
		return strings.HasPrefix(key, "machinedeployment.clusters.x-k8s.io/") || strings.HasPrefix(key, "karpenter.sh/nodepool-hash") ||
			key == "cluster.x-k8s.io/conversion-data" || key == "kubectl.kubernetes.io/last-applied-configuration"
	})
	if len(annotations) > 0 {
		kept.SetAnnotations(annotations)
	}
	if labels := object.GetLabels(); len(labels) > 0 {
		kept.SetLabels(labels)
	}
	return kept.Object
}
