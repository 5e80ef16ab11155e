package hcloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/talward/talward/internal/lab/kubelet"
)

const (
	providerPrefix = "hcloud://"
	// monitorEvery is how often every Node is looked at again.
	monitorEvery = 5 * time.Second
	workers      = 8
)

// datacenters are what the cloud controller calls the locations' zones.
var datacenters = map[string]string{
	"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2", "ash": "ash-dc1", "hil": "hil-dc1", "sin": "sin-dc1",
}

// betaLabels gives the label that each is copied over.
var betaLabels = map[string]string{
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
}

// A Controller does the part of Hetzner's cloud controller, as that is with its
// default settings and a network. Unlike the real one, it costs no requests.
type Controller struct {
	API    *API
	Client kubernetes.Interface
	// Owned reports whether a Node is a machine that is not in the project. Such a Node only loses its taint.
	Owned func(node string) bool
}

// Run looks after the Nodes until the context ends.
func (c Controller) Run(ctx context.Context) {
	nodes := c.Client.CoreV1().Nodes()
	// The queue lets a Node's latest state stand for all its events: a write from an older one only conflicts.
	queue := workqueue.NewTyped[string]()
	changed := func(object any) { queue.Add(object.(*corev1.Node).Name) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return nodes.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return nodes.Watch(ctx, options)
			},
		},
		ObjectType: &corev1.Node{}, ResyncPeriod: monitorEvery,
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }},
	})
	var running sync.WaitGroup
	defer running.Wait()
	defer queue.ShutDown()
	for range workers {
		running.Go(func() {
			for name, closed := queue.Get(); !closed; name, closed = queue.Get() {
				if node, exists, _ := store.GetByKey(name); exists {
					// A failure is made up for by the Node's next event, or the next round.
					_ = c.sync(ctx, node.(*corev1.Node))
				}
				queue.Done(name)
			}
		})
	}
	informer.RunWithContext(ctx)
}

func (c Controller) sync(ctx context.Context, node *corev1.Node) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	nodes, wanted := c.Client.CoreV1().Nodes(), node.DeepCopy()
	server, exists := c.API.serverOf(node)
	switch {
	case exists:
		if addresses := server.nodeAddresses(); !equality.Semantic.DeepEqual(addresses, node.Status.Addresses) && initializes(node) {
			wanted.Status.Addresses = addresses
			if wanted, err = nodes.UpdateStatus(ctx, wanted, metav1.UpdateOptions{}); err != nil {
				return err
			}
			node = wanted.DeepCopy()
		}
		if initializes(node) {
			server.initialize(wanted)
		}
	case c.Owned(node.Name):
		wanted.Spec.Taints = slices.DeleteFunc(wanted.Spec.Taints, isUninitialized)
	case strings.HasPrefix(node.Spec.ProviderID, providerPrefix) && !isReady(node) && node.DeletionTimestamp == nil:
		return nodes.Delete(ctx, node.Name, metav1.DeleteOptions{})
	}
	for beta, stable := range betaLabels {
		if value, set := wanted.Labels[beta]; set {
			wanted.Labels[stable] = value
		}
	}
	if !equality.Semantic.DeepEqual(node, wanted) {
		_, err = nodes.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	return err
}

// serverOf finds a Node's server by its provider id, or else by its name.
func (a *API) serverOf(node *corev1.Node) (Server, bool) {
	a.mu.Lock()
	defer a.unlock()
	s := find(a.servers, func(s *Server) bool {
		return node.Spec.ProviderID == providerPrefix+strconv.FormatInt(s.ID, 10) || node.Spec.ProviderID == "" && node.Name == s.Name
	})
	if s == nil {
		return Server{}, false
	}
	return s.clone(), true
}

func isUninitialized(taint corev1.Taint) bool { return taint.Key == kubelet.UninitializedTaint }

// initializes is false for a kubelet without the external cloud provider, whose Node never gets a provider id.
func initializes(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, isUninitialized)
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (s *Server) initialize(node *corev1.Node) {
	node.Spec.ProviderID = fmt.Sprint(providerPrefix, s.ID)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isUninitialized)
	node.Labels = copyLabels(node.Labels)
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelInstanceType:             s.Type.Name,
		corev1.LabelFailureDomainBetaRegion:  s.Location,
		corev1.LabelFailureDomainBetaZone:    cmp.Or(datacenters[s.Location], s.Location),
		"instance.hetzner.cloud/provided-by": "cloud",
	})
}

func (s *Server) nodeAddresses() []corev1.NodeAddress {
	addresses := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: s.Name}}
	if s.IPv4.IsValid() {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: s.IPv4.String()})
	}
	for _, n := range s.Networks {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: n.Address.String()})
	}
	return addresses
}
