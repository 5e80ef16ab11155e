package management

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/project/capi"
	"github.com/talward/talward/internal/project/manifest"
)

var core = schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}

// prunable are the kinds that a pool can leave behind, also by changing its system or platform.
var prunable = []schema.GroupVersionKind{
	{Group: "bootstrap.cluster.x-k8s.io", Version: "v1alpha3", Kind: "TalosConfigTemplate"},
	{Group: "bootstrap.cluster.x-k8s.io", Version: "v1beta2", Kind: "KubeadmConfigTemplate"},
	{Group: "infrastructure.cluster.x-k8s.io", Version: "v1alpha1", Kind: "KubevirtMachineTemplate"},
	{Group: "infrastructure.cluster.x-k8s.io", Version: "v1alpha2", Kind: "ProxmoxMachineTemplate"},
	{Version: "v1", Kind: "Secret"},
	core.WithKind("MachineHealthCheck"),
}

// Pools are some of a cluster file's pools, each with the way to its management cluster.
type Pools struct {
	desired []*capi.Pool
	// The kubeconfig is read once, so switching its current context cannot move a run that is under way.
	clients  map[string]*client
	problems map[string]finding.List
	own      ownCluster
}

// Connect reads the pools' kubeconfigs. What is wrong with them comes with the first read.
func Connect(pools []*capi.Pool) *Pools {
	p := &Pools{desired: pools, clients: map[string]*client{}, problems: map[string]finding.List{}}
	for i, pool := range pools {
		first := pools[slices.IndexFunc(pools, func(other *capi.Pool) bool {
			return other.Kubeconfig == pool.Kubeconfig && other.Context == pool.Context && other.Namespace == pool.Namespace
		})]
		if first != pools[i] {
			p.clients[pool.Name], p.problems[pool.Name] = p.clients[first.Name], p.problems[first.Name]
			continue
		}
		c, err := connect(pool)
		p.clients[pool.Name], p.problems[pool.Name] = c, at(err, pool.Source)
	}
	return p
}

func at(err error, source finding.Source) finding.List {
	findings := finding.From(err, finding.Failed)
	for i := range findings {
		findings[i].Source = source
	}
	return findings
}

// Glance reads only what has the counts of machines, and needs no right to write.
func (p *Pools) Glance(ctx context.Context) []*facts.Pool { return p.read(ctx, false) }

// Read returns all that a plan needs. It tries every object in a dry run, and changes nothing.
func (p *Pools) Read(ctx context.Context) []*facts.Pool { return p.read(ctx, true) }

func (p *Pools) read(ctx context.Context, whole bool) []*facts.Pool {
	type key struct {
		*client
		cluster string
	}
	pools := p.readHetzner(ctx, whole)
	namespaces := map[key]*facts.Management{}
	for _, desired := range p.desired {
		pool := unread(desired.Name, desired.Source, desired.Objects)
		pool.Management.Problems = p.problems[desired.Name]
		pools = append(pools, pool)
		c := p.clients[pool.Name]
		if c == nil {
			continue
		}
		k := key{c, clusterName(pool)}
		if namespaces[k] == nil {
			namespaces[k] = c.readNamespace(ctx, pool, whole)
		}
		if pool.Management = namespaces[k]; whole && len(pool.Management.Problems) == 0 {
			c.tryAll(ctx, pool)
		}
	}
	return pools
}

func unread(name string, source finding.Source, objects []*unstructured.Unstructured) *facts.Pool {
	pool := &facts.Pool{Name: name, Source: source, Management: &facts.Management{}}
	for _, object := range objects {
		pool.Objects = append(pool.Objects, facts.PoolObject{Desired: object})
	}
	return pool
}

func (c *client) tryAll(ctx context.Context, pool *facts.Pool) {
	for i := range pool.Objects {
		pool.Problems.Add(at(c.try(ctx, &pool.Objects[i]), pool.Source)...)
	}
}

func clusterName(pool *facts.Pool) string {
	name, _, _ := unstructured.NestedString(pool.Deployment().Desired.Object, "spec", "clusterName")
	return name
}

func (c *client) readNamespace(ctx context.Context, pool *facts.Pool, whole bool) *facts.Management {
	m := new(c.place)
	err := c.readCluster(ctx, m, clusterName(pool))
	if err == nil && whole {
		err = c.readReferences(ctx, m, pool.Deployment().Desired.GetLabels()[manifest.ClusterLabel])
	}
	m.Problems = at(err, pool.Source)
	return m
}

func (c *client) listCore(ctx context.Context, kind string) ([]*unstructured.Unstructured, error) {
	objects, err := c.list(ctx, core.WithKind(kind), "")
	if err != nil {
		return nil, c.explain(err, "list", core.WithKind(kind), "")
	}
	return objects, nil
}

// readCluster proves that this is the right management cluster before anything is sent to it.
func (c *client) readCluster(ctx context.Context, m *facts.Management, name string) error {
	clusters, err := c.listCore(ctx, "Cluster")
	if err != nil {
		return err
	}
	var others []string
	for _, cluster := range clusters {
		if cluster.GetName() == name {
			m.Cluster = cluster
			m.Deployments, err = c.listCore(ctx, "MachineDeployment")
			return err
		}
		others = append(others, cluster.GetName())
	}
	which, has := m.Context, ""
	if m.Current {
		which += " (the current one)"
	}
	if len(others) > 0 {
		has = fmt.Sprintf(", only %s", strings.Join(others, ", "))
	}
	return finding.ClusterNotManaged.Errorf("context %s has no Cluster named %s in namespace %s%s", which, name, m.Namespace, has).
		Fixf("set clusterAPI.context and clusterAPI.namespace to where the Cluster is; to look for it: %s",
			m.Kubectl("get", "clusters.cluster.x-k8s.io", "-A"))
}

func (c *client) readReferences(ctx context.Context, m *facts.Management, cluster string) (err error) {
	if m.Sets, err = c.listCore(ctx, "MachineSet"); err != nil {
		return err
	}
	if m.Machines, err = c.listCore(ctx, "Machine"); err != nil {
		return err
	}
	selector := labels.Set{manifest.ManagedByLabel: manifest.ManagedBy, manifest.ClusterLabel: cluster}.String()
	for _, kind := range prunable {
		objects, err := c.list(ctx, kind, selector)
		// Nobody has every provider, and a Talos pool needs no right to Secrets. What is not seen is not pruned.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return c.explain(err, "list", kind, "")
		}
		m.Labelled = append(m.Labelled, objects...)
	}
	return nil
}

// try fills in an object as it is and as it would be.
func (c *client) try(ctx context.Context, object *facts.PoolObject) error {
	verb := ""
	err := wait.RetryOnConflict(func() (err error) {
		verb = "get"
		if object.Live, err = c.get(ctx, object.Desired); err != nil {
			return err
		}
		verb = writeVerb(object.Live)
		object.After, err = c.send(ctx, object.Desired, object.Live, metav1.DryRunAll)
		return err
	})
	if err != nil {
		return c.explain(err, verb, object.Desired.GroupVersionKind(), object.Desired.GetName())
	}
	return nil
}

func writeVerb(live *unstructured.Unstructured) string {
	if live == nil {
		return "create and patch"
	}
	return "patch"
}
