package factory

import (
	"cmp"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// Image is one image at one Talos version, and the nodes that have it.
type Image struct {
	Pools []string `json:"pools"`
	Nodes []string `json:"nodes"`
	Talos string   `json:"talos"`
	// Schematic is empty for a custom installer.
	Schematic string `json:"schematic,omitempty"`
	Installer string `json:"installer"`
	Media
	// Custom says that the factory knows the schematic only once it is registered.
	Custom bool `json:"custom"`
	// Registered says that this run did so.
	Registered bool `json:"registered"`

	Spec spec.Image `json:"-"`
}

// Images returns the distinct images of the nodes, in their order, and then those of the
// Hetzner pools, which have one for each of their architectures unless arch names one.
func Images(nodes []*spec.Node, arch string, pools ...*spec.HetznerPool) ([]Image, error) {
	var images []Image
	add := func(node *spec.Node, arch string) error {
		installer, err := schematic.InstallerFor(node.Image, node.TalosVersion)
		if err != nil {
			return finding.InvalidValue.Errorf("%v", err).At(node.Image.Source).On(node.Name)
		}
		media, custom := MediaFor(node.Image, node.TalosVersion, arch), Needed(node.Image)
		i := slices.IndexFunc(images, func(image Image) bool {
			return image.Installer == installer.Reference && image.Media == media && image.Custom == custom
		})
		if i < 0 {
			i, images = len(images), append(images, Image{
				Nodes: []string{}, Talos: node.TalosVersion.String(), Schematic: installer.Schematic,
				Installer: installer.Reference, Media: media, Custom: custom, Spec: node.Image,
			})
		}
		if node.Name != "" {
			images[i].Nodes = append(images[i].Nodes, node.Name)
		}
		if !slices.Contains(images[i].Pools, node.Pool) {
			images[i].Pools = append(images[i].Pools, node.Pool)
		}
		return nil
	}
	for _, node := range nodes {
		if err := add(node, arch); err != nil {
			return nil, err
		}
	}
	for _, pool := range pools {
		for _, own := range pool.Archs {
			if err := add(pool.Worker, cmp.Or(arch, own)); err != nil {
				return nil, err
			}
		}
	}
	return images, nil
}
