package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	hetznerv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
)

var karpenter = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}

// Dynamic returns the client for kinds that have no Go type here.
func (c *Client) Dynamic() dynamic.Interface { return c.dynamic }

// karpenterObject has the fields that are read of NodePools, NodeClaims and classes.
type karpenterObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeClassRef corev1.ObjectReference `json:"nodeClassRef"`
		Template     struct {
			Spec struct {
				NodeClassRef corev1.ObjectReference `json:"nodeClassRef"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		ProviderID string             `json:"providerID"`
		NodeName   string             `json:"nodeName"`
	} `json:"status"`
}

func (o *karpenterObject) common() facts.KarpenterObject {
	seen := facts.KarpenterObject{
		Name: o.Name, Labels: o.Labels, Annotations: o.Annotations, Created: o.CreationTimestamp.Time,
		Deleting: o.DeletionTimestamp != nil, Conditions: o.Status.Conditions,
	}
	if class := cmp.Or(o.Spec.NodeClassRef, o.Spec.Template.Spec.NodeClassRef); class.Kind == hetznerv1.Kind {
		seen.Class = class.Name
	}
	return seen
}

// ReadKarpenter reads Karpenter's objects for Hetzner. On a cluster without them it takes one request.
func (c *Client) ReadKarpenter(ctx context.Context) *facts.KarpenterState {
	k := &facts.KarpenterState{Nodes: map[string]facts.Node{}}
	var lists [3][]karpenterObject
	kinds := []schema.GroupVersionKind{
		hetznerv1.GroupVersion.WithKind(hetznerv1.Kind), karpenter.WithKind("NodePool"), karpenter.WithKind("NodeClaim"),
	}
	for i, kind := range kinds {
		var err error
		if lists[i], err = c.listKarpenter(ctx, kind); apierrors.IsNotFound(err) {
			return &facts.KarpenterState{Missing: kind.Kind}
		} else if err != nil {
			return &facts.KarpenterState{Problem: Reason(err)}
		}
	}
	for _, class := range lists[0] {
		k.Classes = append(k.Classes, class.common())
	}
	for _, pool := range lists[1] {
		k.NodePools = append(k.NodePools, pool.common())
	}
	if err := errors.Join(c.addClaims(ctx, k, lists[2]), c.addVersions(ctx, k)); err != nil {
		return &facts.KarpenterState{Problem: Reason(err)}
	}
	return k
}

func (c *Client) listKarpenter(ctx context.Context, kind schema.GroupVersionKind) ([]karpenterObject, error) {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	list, err := c.dynamic.Resource(plural).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	objects := make([]karpenterObject, len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &objects[i]); err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind.Kind, item.GetName(), err)
		}
	}
	return objects, nil
}

func (c *Client) addClaims(ctx context.Context, k *facts.KarpenterState, claims []karpenterObject) error {
	events := &corev1.EventList{}
	if slices.ContainsFunc(claims, func(claim karpenterObject) bool { return claim.Status.NodeName == "" }) {
		var err error
		notJoining := metav1.ListOptions{FieldSelector: "involvedObject.kind=NodeClaim,reason=" + hetznerv1.EventNotJoining}
		if events, err = c.CoreV1().Events("").List(ctx, notJoining); err != nil {
			return err
		}
		slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	}
	for _, claim := range claims {
		seen := facts.NodeClaim{KarpenterObject: claim.common(), ProviderID: claim.Status.ProviderID, NodeName: claim.Status.NodeName}
		first, _, _ := strings.Cut(claim.Annotations[hetznerv1.AnnotationAddresses], ",")
		if address, err := netip.ParseAddr(first); err == nil {
			seen.Address = address.String()
		}
		for _, event := range events.Items {
			if event.InvolvedObject.Name == claim.Name {
				seen.NotJoining = event.Message
			}
		}
		if seen.Class != "" {
			k.Claims = append(k.Claims, seen)
		}
	}
	return nil
}

// addVersions reads what the API server and Karpenter's Nodes run.
func (c *Client) addVersions(ctx context.Context, k *facts.KarpenterState) error {
	nodes, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: facts.NodePoolLabel})
	if err != nil {
		return err
	}
	for i := range nodes.Items {
		k.Nodes[nodes.Items[i].Name] = describe(&nodes.Items[i])
	}
	text, err := c.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return err
	}
	var info struct{ GitVersion string }
	if err := json.Unmarshal(text, &info); err != nil {
		return err
	}
	release, _, _ := strings.Cut(info.GitVersion, "+")
	k.APIServer, _ = version.Parse(release)
	return nil
}
