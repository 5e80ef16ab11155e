package karpenter

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/nodeconfig/userdata"
)

// The reasons for drift.
const (
	ImageDrift      cloudprovider.DriftReason = "ImageDrift"
	UserDataDrift   cloudprovider.DriftReason = "UserDataDrift"
	PublicIPDrift   cloudprovider.DriftReason = "PublicIPDrift"
	SSHKeyDrift     cloudprovider.DriftReason = "SSHKeyDrift"
	NetworkDrift    cloudprovider.DriftReason = "NetworkDrift"
	FirewallDrift   cloudprovider.DriftReason = "FirewallDrift"
	ServerTypeDrift cloudprovider.DriftReason = "ServerTypeDrift"
	LocationDrift   cloudprovider.DriftReason = "LocationDrift"
	LabelsDrift     cloudprovider.DriftReason = "LabelsDrift"
)

// IsDrifted says how a server differs from what its class would order today.
// Karpenter asks at each event of each pod, so the answer comes from the cache.
func (p *Provider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	class, err := p.class(ctx, className(claim))
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	// A class that could not make the replacement, as after a typing mistake, condemns no node.
	if !class.holds(hcloudv1.ConditionReady) {
		return "", nil
	}
	if reason := orderDrift(class, claim); reason != "" {
		return reason, nil
	}
	id, ok := serverID(claim.Status.ProviderID)
	if !ok {
		return "", nil
	}
	server, err := p.cloud.Cached(ctx, id, p.settings.Refresh)
	if server == nil {
		return "", err
	}
	return serverDrift(class, claim, server), nil
}

// baseline returns the annotations that record what a class orders, where a server does not show it.
func baseline(class *HCloudNodeClass) map[string]string {
	var public, keys []string
	if class.Spec.PublicIPv4() {
		public = append(public, "ipv4")
	}
	if class.Spec.PublicIPv6() {
		public = append(public, "ipv6")
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(class.Spec.SSHKeyIDs))) {
		keys = append(keys, strconv.FormatInt(id, 10))
	}
	return map[string]string{
		hcloudv1.AnnotationUserDataHash: class.Status.UserDataHash,
		hcloudv1.AnnotationPublicIPs:    strings.Join(public, ","),
		hcloudv1.AnnotationSSHKeys:      strings.Join(keys, ","),
	}
}

// wantedImage returns the id of the class's image for a claim's architecture, or "".
func wantedImage(class *HCloudNodeClass, claim *karpv1.NodeClaim) string {
	for _, image := range class.Status.ResolvedImages {
		if architectures[hcloud.Architecture(image.Architecture)] == claim.Labels[corev1.LabelArchStable] {
			return strconv.FormatInt(image.ImageID, 10)
		}
	}
	return ""
}

func orderDrift(class *HCloudNodeClass, claim *karpv1.NodeClaim) cloudprovider.DriftReason {
	was, want := claim.Annotations, baseline(class)
	differs := func(key string) bool {
		value, recorded := was[key]
		return recorded && value != want[key]
	}
	switch image := wantedImage(class, claim); {
	case was[hcloudv1.AnnotationUserDataHash] == "":
		// It has yet to be taken over.
		return ""
	case image != "" && image != claim.Status.ImageID && image != was[hcloudv1.AnnotationAcceptedImage]:
		return ImageDrift
	case userdata.Drifted(was[hcloudv1.AnnotationUserDataHash], class.Status.UserDataHash):
		return UserDataDrift
	case differs(hcloudv1.AnnotationPublicIPs):
		return PublicIPDrift
	case differs(hcloudv1.AnnotationSSHKeys) && class.Spec.ImageSelector.Family != hcloudv1.FamilyTalos:
		return SSHKeyDrift
	}
	return ""
}

func serverDrift(class *HCloudNodeClass, claim *karpv1.NodeClaim, server *hcloud.Server) cloudprovider.DriftReason {
	spec := &class.Spec
	// Hetzner attaches the network and the firewalls while it makes the server.
	made := server.Status != hcloud.ServerStatusInitializing && server.Status != hcloud.ServerStatusStarting &&
		server.Status != hcloud.ServerStatusDeleting
	lacksFirewall := func(id int64) bool {
		return !slices.ContainsFunc(server.PublicNet.Firewalls, func(f *hcloud.ServerFirewallStatus) bool {
			return f != nil && f.Firewall.ID == id
		})
	}
	switch serverType := claim.Labels[corev1.LabelInstanceTypeStable]; {
	case made && server.PrivateNetFor(&hcloud.Network{ID: spec.NetworkID}) == nil:
		return NetworkDrift
	case made && (spec.PublicIPv4() || spec.PublicIPv6()) && slices.ContainsFunc(spec.FirewallIDs, lacksFirewall):
		return FirewallDrift
	case server.ServerType != nil && serverType != "" && server.ServerType.Name != serverType:
		return ServerTypeDrift
	case server.Location != nil && !slices.Contains(spec.Locations, server.Location.Name):
		return LocationDrift
	}
	for key, want := range spec.Labels {
		if got, ok := server.Labels[key]; (!ok || got != want) && !slices.Contains(ownLabels, key) {
			return LabelsDrift
		}
	}
	return ""
}

// ownLabels win over a class's labels of the same name.
var ownLabels = []string{
	hcloudv1.ServerLabelManagedBy, hcloudv1.ServerLabelCluster, hcloudv1.ServerLabelClusterID,
	hcloudv1.ServerLabelNodeClaim, hcloudv1.ServerLabelNodePool, hcloudv1.ServerLabelUserDataHash,
}
