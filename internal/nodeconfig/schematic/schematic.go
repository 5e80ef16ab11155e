// Package schematic names Image Factory images without asking the factory.
package schematic

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/spec"
)

// Defaults of the Image Factory.
const (
	DefaultFactory  = "factory.talos.dev"
	DefaultPlatform = "metal"
	// EmptyID is the schematic with nothing in it, which every factory has.
	EmptyID = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"
)

// Schematic is the factory's description of an image. Its id is the SHA-256 of
// its YAML, so the order and the omitempty of these fields are part of the format.
type Schematic struct {
	Owner         string        `yaml:"owner,omitempty"`
	Overlay       Overlay       `yaml:"overlay,omitempty"`
	Customization Customization `yaml:"customization"`
}

// Overlay adapts an image to a single-board computer.
type Overlay struct {
	Image   string         `yaml:"image"`
	Name    string         `yaml:"name"`
	Options map[string]any `yaml:"options,omitempty"`
}

// Customization is what an image has beyond plain Talos.
type Customization struct {
	KernelArgs []string `yaml:"extraKernelArgs,omitempty"`
	Meta       []Meta   `yaml:"meta,omitempty"`
	Extensions struct {
		Official []string `yaml:"officialExtensions,omitempty"`
	} `yaml:"systemExtensions,omitempty"`
	Bootloader string `yaml:"bootloader,omitempty"`
	SecureBoot struct {
		WellKnown bool `yaml:"includeWellKnownCertificates,omitempty"`
	} `yaml:"secureboot,omitempty"`
}

// Meta is an initial value of the META partition.
type Meta struct {
	Key   uint8  `yaml:"key"`
	Value string `yaml:"value"`
}

// Of returns the schematic that an image block describes.
func Of(image spec.Image) (Schematic, error) {
	s := Schematic{Owner: image.FactoryOwner.Value}
	s.Overlay = Overlay{Image: image.Overlay.Image.Value, Name: image.Overlay.Name.Value}
	if options := image.Overlay.Options.Node; options != nil {
		if err := options.Decode(&s.Overlay.Options); err != nil {
			return s, fmt.Errorf("image.overlay.options: %w", err)
		}
	}
	s.Customization.KernelArgs = spec.Values(image.KernelArgs)
	s.Customization.Extensions.Official = spec.Values(image.Extensions)
	s.Customization.Bootloader = image.Bootloader.Value
	s.Customization.SecureBoot.WellKnown = image.WellKnownCAs.Value
	for _, meta := range image.Meta {
		s.Customization.Meta = append(s.Customization.Meta, Meta{Key: uint8(meta.Key.Value), Value: meta.Value.Value})
	}
	return s, nil
}

// Text returns the schematic as the factory stores it.
func (s Schematic) Text() ([]byte, error) { return yaml.Marshal(s) }

// ID returns the id that the factory gives the schematic.
func (s Schematic) ID() (string, error) {
	text, err := s.Text()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:]), nil
}

// Installer is an installer image.
type Installer struct {
	Reference string
	// Schematic is empty for an image that is not the factory's.
	Schematic string
	// FromPatch says that a patch names the image, and the cluster file does not describe it.
	FromPatch bool
}

// OnMetal reports whether an image block is for machines that no cloud sets up.
func OnMetal(image spec.Image) bool {
	return cmp.Or(image.Platform.Value, DefaultPlatform) == DefaultPlatform
}

// InstallerFor returns the installer for an image block and a Talos version.
func InstallerFor(image spec.Image, talos version.Version) (Installer, error) {
	if image.Installer.IsSet() {
		return Installer{Reference: image.Installer.Value + ":" + talos.String()}, nil
	}
	id := cmp.Or(image.Schematic.Value, EmptyID)
	if image.Customised() || image.FactoryOwner.Value != "" && !image.Schematic.IsSet() {
		s, err := Of(image)
		if err != nil {
			return Installer{}, err
		}
		if id, err = s.ID(); err != nil {
			return Installer{}, err
		}
	}
	name := cmp.Or(image.Platform.Value, DefaultPlatform) + "-installer"
	if image.SecureBoot.Value {
		name += "-secureboot"
	}
	reference := fmt.Sprintf("%s/%s/%s:%s", cmp.Or(image.Factory.Value, DefaultFactory), name, id, talos)
	return Installer{Reference: reference, Schematic: id}, nil
}
