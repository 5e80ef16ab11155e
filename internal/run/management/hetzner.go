package management

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/project/hetznerpool"
)

// ownCluster is the cluster itself, which has the objects of its Hetzner pools.
type ownCluster struct {
	desired []*hetznerpool.Pool
	kube    *kube.Client
	client  *client
	down    bool
	// seen is from the last read.
	seen *facts.KarpenterState
}

// AddHetzner has the cluster itself read too. With no pools, that finds those which have left the file.
func (p *Pools) AddHetzner(pools []*hetznerpool.Pool, cluster *kube.Client, endpoint string) {
	p.own = ownCluster{
		desired: pools, kube: cluster, client: &client{api: cluster.Dynamic(), own: true, place: facts.Management{Server: endpoint}},
	}
	for _, pool := range pools {
		p.clients[pool.Name] = p.own.client
	}
}

// OwnIsDown saves waiting for a cluster that has just failed to answer.
func (p *Pools) OwnIsDown() { p.own.down = true }

// Karpenter returns what the last read found in the cluster itself, or nil if it did not look.
func (p *Pools) Karpenter() *facts.KarpenterState { return p.own.seen }

func (p *Pools) readHetzner(ctx context.Context, whole bool) (pools []*facts.Pool) {
	own := &p.own
	switch {
	case own.kube == nil || len(own.desired) == 0 && !whole:
		return nil
	case own.down:
		own.seen = &facts.KarpenterState{Problem: "it did not answer when the plan was made"}
	default:
		own.seen = own.kube.ReadKarpenter(ctx)
	}
	for _, desired := range own.desired {
		pool := unread(desired.Name, desired.Source, desired.Objects)
		pool.Karpenter, pool.Management = own.seen, new(own.client.place)
		if pool.Management.Problems = at(notReady(own.seen, desired.Name), desired.Source); whole && len(pool.Management.Problems) == 0 {
			own.client.tryAll(ctx, pool)
		}
		pools = append(pools, pool)
	}
	return pools
}

// notReady says what the cluster lacks to take a pool.
func notReady(k *facts.KarpenterState, pool string) error {
	install := fmt.Sprintf("install Hetzner's cloud controller and the talward-karpenter chart (docs/how-to/hetzner.md)\n"+
		"%s\nthen: talward apply --pool %s", hetznerpool.ChartValue(pool), pool)
	switch {
	case k.Problem != "":
		return finding.PoolWaiting.Errorf("pool %s is left out until Kubernetes can be read: %s", pool, k.Problem).
			Fixf("once the cluster is up, if it has no Karpenter yet, %s", install)
	case k.Missing != "":
		return finding.CRDMissing.Errorf("pool %s is left out, because the cluster does not serve %s: "+
			"Karpenter is not installed", pool, k.Missing).
			Fixf("%s", install)
	}
	return nil
}

func explainOwn(err error, verb string, kind schema.GroupVersionKind, name string) finding.Finding {
	if answer, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return rejected("Kubernetes", answer, verb, kind, name)
	}
	return finding.PoolWaiting.Errorf("Kubernetes does not answer about %s %s: %s", kind.Kind, name, kube.Reason(err)).
		Fixf("run the command again; if it stays so: talward doctor")
}
