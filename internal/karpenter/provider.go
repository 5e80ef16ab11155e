// Package karpenter is Karpenter's cloud provider for Hetzner Cloud, with the
// controllers that go with it, and the program that runs them all.
//
// The class controller turns Hetzner's answers and the user data into a class's
// status. Instance types, new servers and drift all follow from that status, so they
// cannot disagree, and none of them costs a request.
package karpenter

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/awslabs/operatorpkg/status"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/karpenter/hetzner"
)

// Surroundings are what a Provider works with.
type Surroundings struct {
	// Kube reads from caches, and Live does not. Secrets are read only through Live,
	// since a cache would need the right to list them all.
	Kube     client.Client
	Live     client.Reader
	Recorder events.Recorder
	Clock    clock.PassiveClock
	// ClusterID tells the cluster from another of the same name.
	ClusterID string
	// CA is the one that the provider trusts, for a cluster that does not publish its own.
	CA []byte
	// Transport carries the requests to Hetzner.
	Transport http.RoundTripper
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Provider implements cloudprovider.CloudProvider.
type Provider struct {
	Surroundings
	settings Settings
	cloud    *hetzner.Client

	// checked holds, by name, each class as the class controller last left it. It is ahead
	// of the cache, and is whole even while the other provider's CRD prunes the status.
	checked sync.Map
	// rests holds, by name, the pools that Hetzner keeps refusing.
	rests sync.Map
	// recheck wakes the class controller.
	recheck chan event.GenericEvent
}

var _ cloudprovider.CloudProvider = (*Provider)(nil)

// New makes a provider. Register must have been called.
func New(settings Settings, surroundings Surroundings) *Provider {
	return &Provider{
		Surroundings: surroundings, settings: settings, recheck: make(chan event.GenericEvent, 64),
		cloud: hetzner.New(hetzner.Options{
			Endpoint: settings.Endpoint, Token: settings.Token, Cluster: settings.Cluster, ClusterID: surroundings.ClusterID,
			Refresh: settings.Refresh, Poll: settings.Poll, SoldOutFor: settings.SoldOutFor,
			Clock: surroundings.Clock, Transport: surroundings.Transport, Metrics: surroundings.Metrics,
		}),
	}
}

// Controllers returns those that run beside Karpenter's own.
func (p *Provider) Controllers() []controller.Controller {
	return []controller.Controller{&ClassController{p}, &TakeoverController{p}, &JoinWatcher{p}, NewSweeper(p)}
}

// Name implements cloudprovider.CloudProvider.
func (p *Provider) Name() string { return "hetzner" }

// GetSupportedNodeClasses implements cloudprovider.CloudProvider.
func (p *Provider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&HCloudNodeClass{}}
}

// RepairPolicies are used only with the feature gate NodeRepair.
func (p *Provider) RepairPolicies() []cloudprovider.RepairPolicy {
	return []cloudprovider.RepairPolicy{
		{ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionFalse, TolerationDuration: 5 * time.Minute},
		{ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionUnknown, TolerationDuration: 5 * time.Minute},
	}
}

// class reads a class, with the best status that there is for it.
func (p *Provider) class(ctx context.Context, name string) (*HCloudNodeClass, error) {
	class := &HCloudNodeClass{}
	if err := p.Kube.Get(ctx, client.ObjectKey{Name: name}, class); err != nil {
		return nil, err
	}
	class.Status = p.lastStatus(class)
	return class, nil
}

func (p *Provider) lastStatus(class *HCloudNodeClass) hcloudv1.HCloudNodeClassStatus {
	if checked, ok := p.checked.Load(class.Name); ok && checked.(*HCloudNodeClass).UID == class.UID {
		return checked.(*HCloudNodeClass).DeepCopy().Status
	}
	if class.Status.UserDataHash == "" && len(class.Status.Locations) == 0 {
		// The other provider wrote it, by other rules.
		return hcloudv1.HCloudNodeClassStatus{}
	}
	return *class.Status.DeepCopy()
}

func (p *Provider) wake(class *HCloudNodeClass) {
	select {
	case p.recheck <- event.GenericEvent{Object: class}:
	default:
	}
}

func (p *Provider) warn(object client.Object, reason, message string) {
	p.Recorder.Publish(events.Event{
		InvolvedObject: object, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		DedupeValues: []string{string(object.GetUID()), message},
	})
}

func providerID(server *hcloud.Server) string {
	return hcloudv1.ProviderIDPrefix + strconv.FormatInt(server.ID, 10)
}

// serverID is false for what is not a cloud server, such as a dedicated one.
func serverID(providerID string) (int64, bool) {
	number, ok := strings.CutPrefix(providerID, hcloudv1.ProviderIDPrefix)
	id, err := strconv.ParseInt(number, 10, 64)
	return id, ok && err == nil && id > 0
}

func (p *Provider) notFound(providerID string) error {
	return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("cluster %s has no server %q", p.settings.Cluster, providerID))
}

// Delete starts to delete a claim's server, and returns NodeClaimNotFoundError once it is gone.
func (p *Provider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	id, ok := serverID(claim.Status.ProviderID)
	if claim.Status.ProviderID == "" {
		server, err := p.cloud.Find(ctx, claim.Name)
		if err != nil {
			return err
		}
		if ok = server != nil; ok {
			id = server.ID
		}
	}
	if ok {
		if gone, err := p.cloud.Delete(ctx, id); !gone {
			return err
		}
		// There may be room under a quota again.
		p.rests.Clear()
	}
	return p.notFound(claim.Status.ProviderID)
}

// Get returns one of the cluster's servers.
func (p *Provider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	// Karpenter asks every second while it drains a Node that is not Ready.
	return p.get(ctx, providerID, min(p.settings.Refresh, time.Minute))
}

func (p *Provider) get(ctx context.Context, providerID string, maxAge time.Duration) (*karpv1.NodeClaim, error) {
	id, ok := serverID(providerID)
	if !ok {
		return nil, p.notFound(providerID)
	}
	server, err := p.cloud.Get(ctx, id, maxAge)
	if err != nil {
		return nil, err
	} else if server == nil {
		return nil, p.notFound(providerID)
	}
	return p.describe(server), nil
}

// List returns all of the cluster's servers. Karpenter deletes a claim that it misses
// here, so the answer never comes from a cache, and each absence is confirmed.
func (p *Provider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	var claims karpv1.NodeClaimList
	if err := p.Kube.List(ctx, &claims); err != nil {
		return nil, err
	}
	servers, err := p.cloud.List(ctx)
	if err != nil {
		return nil, err
	}
	var all []*karpv1.NodeClaim
	listed := map[string]bool{}
	for _, server := range servers {
		all, listed[providerID(server)] = append(all, p.describe(server)), true
	}
	for _, claim := range claims.Items {
		if className(&claim) == "" || listed[claim.Status.ProviderID] {
			continue
		}
		missed, err := p.get(ctx, claim.Status.ProviderID, 0)
		if err == nil {
			all = append(all, missed)
		} else if !cloudprovider.IsNodeClaimNotFoundError(err) {
			return nil, errors.Join(errors.New("a server is missing from the list"), err)
		}
	}
	return all, nil
}

// describe returns what a server says about its claim.
func (p *Provider) describe(server *hcloud.Server) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: server.Labels[hcloudv1.ServerLabelNodeClaim], CreationTimestamp: metav1.NewTime(server.Created),
			Labels: map[string]string{}, Annotations: map[string]string{hcloudv1.AnnotationAddresses: strings.Join(addresses(server), ",")},
		},
		Status: karpv1.NodeClaimStatus{ProviderID: providerID(server)},
	}
	if server.ServerType != nil && server.Location != nil {
		claim.Labels = nodeLabels(server.ServerType, server.Location.Name, p.settings.ZoneStyle)
	}
	if pool := server.Labels[hcloudv1.ServerLabelNodePool]; pool != "" {
		claim.Labels[karpv1.NodePoolLabelKey] = pool
	}
	if server.Image != nil {
		claim.Status.ImageID = strconv.FormatInt(server.Image.ID, 10)
	}
	return claim
}

func addresses(server *hcloud.Server) (all []string) {
	for _, network := range server.PrivateNet {
		if network.IP != nil {
			all = append(all, network.IP.String())
		}
	}
	if public := server.PublicNet.IPv4; !public.IsUnspecified() {
		all = append(all, public.IP.String())
	}
	return all
}
