package hetznerpool

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	hetznerv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/manifest"
)

func (b builder) class() (*unstructured.Unstructured, finding.List) {
	orTrue := func(flag spec.Bool) *bool { return new(flag.Value || !flag.IsSet()) }
	class := &hetznerv1.HCloudNodeClassSpec{
		Locations:              set(spec.Values(b.Locations)),
		ImageSelector:          hetznerv1.ImageSelector{Family: hetznerv1.FamilyTalos, Selector: mapOf(b.ImageSelector)},
		NetworkID:              int64(b.NetworkID.Value),
		FirewallIDs:            ids(b.FirewallIDs),
		SSHKeyIDs:              ids(b.SSHKeyIDs),
		PlacementGroupStrategy: cmp.Or(b.Placement.Value, hetznerv1.PlacementSpread),
		Labels:                 mapOf(b.ServerLabels),
		UserDataSecretRef:      &hetznerv1.SecretKeyRef{Namespace: SecretNamespace, Name: SecretName(b.Name), Key: SecretKey},
		EnablePublicIPv4:       orTrue(b.PublicIPv4),
		EnablePublicIPv6:       orTrue(b.PublicIPv6),
	}
	return b.object(hetznerv1.GroupVersion.WithKind(hetznerv1.Kind), class, b.Patches.HCloudNodeClass,
		manifest.Fixed("the pool's patches", "spec", "userData"),
		manifest.Fixed("the pool's patches", "spec", "userDataSecretRef"),
		manifest.Fixed("", "spec", "imageSelector", "family"))
}

func ids(given []spec.Int) (values []int64) {
	for _, id := range given {
		values = append(values, int64(id.Value))
	}
	return set(values)
}
