// Package rook is the lab's stand-in for Rook and Ceph. Like the operator, it
// turns a CephCluster into Deployments, budgets and a status on the real API
// server. Like Ceph, it knows which daemons really run, and it keeps a ledger of
// that. What it reports lags behind what it knows, as on a real cluster.
//
// It shares no code with talward's Ceph gates, so that it can judge them.
package rook

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
)

const (
	namespace = "rook-ceph"

	senseEvery     = 50 * time.Millisecond
	reconcileEvery = 300 * time.Millisecond
	callTimeout    = 5 * time.Second
)

// Machines is the hardware under the cluster.
type Machines interface {
	// Running returns the machines that can run pods right now, by Node name.
	Running() map[string]Host
	// Format writes bluestore on a disk if it is still blank, and returns its UUID.
	Format(node, path string) (id string, ok bool)
}

// Host is a machine that runs pods.
type Host struct {
	// Boot changes with every boot, and Var with every wipe of /var.
	Boot, Var string
	Disks     []Disk
}

// Disk is a whole disk of a host.
type Disk struct {
	// Path has the kernel's name, and Links are udev's names.
	Path  string
	Links []string
	Size  uint64
	// OSD is the UUID of the bluestore on it, if any.
	OSD               string
	Blank, Rotational bool
}

// Operator is Rook, with the Ceph cluster that it runs.
type Operator struct {
	client   kubernetes.Interface
	machines Machines
	log      *slog.Logger
	fsid     string

	// mu guards the two fields below. It is never held across a call to the
	// machines or to Kubernetes.
	mu   sync.Mutex
	ceph ceph
	// unsettled is what the last reconcile left to do.
	unsettled string

	// The rest belongs to the reconciling goroutine.
	monsNamed int
	polled    time.Time
}

// New returns an operator that does nothing until it is run.
func New(client kubernetes.Interface, machines Machines, log *slog.Logger) *Operator {
	return &Operator{client: client, machines: machines, log: log, fsid: uuid.NewString(), unsettled: "the operator"}
}

// Run runs until the context ends. The ledger is kept while Kubernetes is down.
func (o *Operator) Run(ctx context.Context) {
	var sensing sync.WaitGroup
	defer sensing.Wait()
	sensing.Go(func() {
		for wait.Sleep(ctx, senseEvery) {
			hosts := o.machines.Running()
			o.change(func(c *ceph) {
				before := c.ledger
				if c.sense(hosts, time.Now()); c.ledger != before {
					o.log.Warn("Ceph's ledger has changed", "down", c.down, "ledger", c.ledger)
				}
			})
		}
	})
	for said := ""; wait.Sleep(ctx, reconcileEvery); {
		unsettled, err := o.reconcile(ctx)
		if err != nil {
			if unsettled = err.Error(); unsettled != said && ctx.Err() == nil {
				said = unsettled
				o.log.Warn("Rook failed to reconcile", "error", err)
			}
		}
		o.change(func(*ceph) { o.unsettled = unsettled })
	}
}

func (o *Operator) change(do func(*ceph)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do(&o.ceph)
}

// state returns a copy of Ceph as it is.
func (o *Operator) state() (copied ceph) {
	o.change(func(c *ceph) { copied = c.clone() })
	return copied
}

// Ledger returns the ledger as it stands.
func (o *Operator) Ledger() Ledger { return o.state().ledger }

// Unsettled returns what keeps the cluster from being healthy and showing it, or "".
func (o *Operator) Unsettled() (what string) {
	o.change(func(c *ceph) {
		if what = o.unsettled; what == "" && !c.recovered() {
			what = "Ceph to recover"
		}
	})
	return what
}

// objects is what one reconcile reads from Kubernetes.
type objects struct {
	cluster     cephCluster
	pools       []blockPool
	nodes       []corev1.Node
	pods        []corev1.Pod
	deployments []appsv1.Deployment
	budgets     []policyv1.PodDisruptionBudget
	configMaps  []corev1.ConfigMap
}

func (o *Operator) read(ctx context.Context) (*objects, error) {
	var (
		all   metav1.ListOptions
		seen  objects
		pools struct{ Items []blockPool }
	)
	get := func(path string, into any) error {
		text, err := o.client.Discovery().RESTClient().Get().AbsPath(path).DoRaw(ctx)
		if err != nil {
			return err
		}
		return json.Unmarshal(text, into)
	}
	if err := errors.Join(get(clusterPath, &seen.cluster), get(poolsPath, &pools)); err != nil {
		return nil, err
	}
	nodes, nodesErr := o.client.CoreV1().Nodes().List(ctx, all)
	pods, podsErr := o.client.CoreV1().Pods(namespace).List(ctx, all)
	deployments, deploymentsErr := o.client.AppsV1().Deployments(namespace).List(ctx, all)
	budgets, budgetsErr := o.client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, all)
	configMaps, configMapsErr := o.client.CoreV1().ConfigMaps(namespace).List(ctx, all)
	if err := errors.Join(nodesErr, podsErr, deploymentsErr, budgetsErr, configMapsErr); err != nil {
		return nil, err
	}
	seen.pools, seen.nodes, seen.pods = pools.Items, nodes.Items, pods.Items
	seen.deployments, seen.budgets, seen.configMaps = deployments.Items, budgets.Items, configMaps.Items
	return &seen, nil
}

func (o *Operator) reconcile(ctx context.Context) (unsettled string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	seen, err := o.read(ctx)
	if err != nil {
		return "", err
	}
	o.change(func(c *ceph) { c.pods, c.copies = startedPods(seen.pods), mostCopies(seen.pools) })

	// A stall stops only the cluster's own reconcile. Mon health, budgets and the
	// status have loops of their own.
	stall := seen.stall()
	if stall == "" {
		err = o.reconcileOSDs(ctx, seen)
	}
	err = errors.Join(err,
		o.reconcileMons(ctx, seen, stall != ""), o.runPods(ctx, seen), o.reconcileBudgets(ctx, seen), o.reconcileStatus(ctx, seen, stall))
	return seen.unsettled(), err
}

func (s *objects) unsettled() string {
	if status := s.cluster.Status; status.Phase != phaseReady {
		return "Rook: " + status.Message
	} else if status.Ceph == nil || status.Ceph.Health != healthOK {
		return healthOK
	}
	for i := range s.deployments {
		if s.deployments[i].Status.ReadyReplicas == 0 {
			return s.deployments[i].Name
		}
	}
	budget := named(s.budgets, osdApp)
	if s.cluster.Spec.DisruptionManagement.ManagePodBudgets && (budget == nil || budget.Status.DisruptionsAllowed == 0) {
		return "the OSD budget"
	}
	return ""
}

// named returns the object with a name, or nil.
func named[T any, P interface {
	*T
	GetName() string
}](list []T, name string) P {
	for i := range list {
		if P(&list[i]).GetName() == name {
			return &list[i]
		}
	}
	return nil
}
