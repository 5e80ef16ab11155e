package factory

import (
	"slices"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/schematic"
	"github.com/talward/talward/internal/spec"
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

// Images returns the distinct images of the nodes, in their order.
func Images(nodes []*spec.Node, arch string) ([]Image, error) {
	var images []Image
	for _, node := range nodes {
		installer, err := schematic.InstallerFor(node.Image, node.TalosVersion)
		if err != nil {
			return nil, finding.InvalidValue.Errorf("%v", err).At(node.Image.Source).On(node.Name)
		}
		media, custom := MediaFor(node.Image, node.TalosVersion, arch), Needed(node.Image)
		i := slices.IndexFunc(images, func(image Image) bool {
			return image.Installer == installer.Reference && image.Media == media && image.Custom == custom
		})
		if i < 0 {
			i, images = len(images), append(images, Image{
				Talos: node.TalosVersion.String(), Schematic: installer.Schematic, Installer: installer.Reference, Media: media, Custom: custom, Spec: node.Image,
			})
		}
		if images[i].Nodes = append(images[i].Nodes, node.Name); !slices.Contains(images[i].Pools, node.Pool) {
			images[i].Pools = append(images[i].Pools, node.Pool)
		}
	}
	return images, nil
}
