package factory

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/platforms"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// Architectures are those that Talos is built for.
var Architectures = []string{platforms.ArchAmd64, platforms.ArchArm64}

// publicPXE is the name under which the public factory serves iPXE.
const publicPXE = "https://pxe.factory.talos.dev"

// Media are the addresses from which a machine can first boot an image. One that
// does not suit the image is empty.
type Media struct {
	Arch      string `json:"arch,omitempty"`
	ISO       string `json:"iso,omitempty"`
	PXE       string `json:"pxe,omitempty"`
	DiskImage string `json:"diskImage,omitempty"`
}

// MediaFor returns an image's boot media. Without an arch it takes arm64 for an
// overlay, and otherwise amd64. A custom installer has no media.
func MediaFor(image spec.Image, talos version.Version, arch string) Media {
	installer, err := schematic.InstallerFor(image, talos)
	if err != nil || installer.Schematic == "" {
		return Media{}
	}
	platform := platformOf(image)
	media := Media{Arch: cmp.Or(arch, platform.Architectures[0])}
	if !slices.Contains(platform.Architectures, media.Arch) {
		return media
	}
	iso, pxe, disk := platform.ISOPath, platform.PXEScriptPath, platform.DiskImageDefaultPath
	if image.SecureBoot.Value {
		iso, pxe, disk = platform.SecureBootISOPath, platform.SecureBootPXEScriptPath, platform.SecureBootDiskImageDefaultPath
	}
	address := Address(image)
	at := func(address, route, file string) string {
		return fmt.Sprintf("%s/%s/%s/%s/%s", address, route, installer.Schematic, talos, file)
	}
	for _, method := range platform.BootMethods {
		switch {
		case method == platforms.BootMethodISO:
			media.ISO = at(address, "image", iso(media.Arch))
		case method == platforms.BootMethodDiskImage:
			media.DiskImage = at(address, "image", disk(media.Arch))
		case method == platforms.BootMethodPXE && isPublic(address):
			media.PXE = at(publicPXE, "pxe", pxe(media.Arch))
		case method == platforms.BootMethodPXE:
			media.PXE = at(address, "pxe", pxe(media.Arch))
		}
	}
	return media
}

// ISO returns the address of an image's ISO, or of what takes its place on a board
// or in a cloud. It is empty for a custom installer, and arch may be empty.
func ISO(image spec.Image, talos version.Version, arch string) string {
	media := MediaFor(image, talos, arch)
	return cmp.Or(media.ISO, media.DiskImage, media.PXE)
}

func platformOf(image spec.Image) platforms.Platform {
	name := cmp.Or(image.Platform.Value, schematic.DefaultPlatform)
	if image.Overlay.IsSet() {
		// A board's firmware is written to the disk, ahead of the partitions.
		return platforms.Platform{
			Name: name, Architectures: []string{platforms.ArchArm64}, DiskImageSuffix: "raw.xz",
			BootMethods: []string{platforms.BootMethodDiskImage},
		}
	}
	for _, platform := range platforms.CloudPlatforms() {
		if platform.Name == name {
			// The library's list leaves out Hetzner's Arm servers, whose image is built all the same.
			if name == "hcloud" {
				platform.Architectures = Architectures
			}
			return platform
		}
	}
	// The factory builds these for any platform, also one that is newer than the library.
	platform := platforms.MetalPlatform()
	platform.Name = name
	return platform
}
