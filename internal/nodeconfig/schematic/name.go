package schematic

import (
	"cmp"
	"regexp"
	"strings"
)

var factoryImage = regexp.MustCompile(`^(.+)/(?:([a-zA-Z0-9-]+)-)?installer(-secureboot)?/([0-9a-f]{64})$`)

// FactoryImage is an installer of an Image Factory, taken apart.
type FactoryImage struct {
	// Platform is empty in the older form of the name.
	Registry, Platform, ID string
	SecureBoot             bool
}

// ParseFactoryImage reads an image name that has no tag.
func ParseFactoryImage(name string) (FactoryImage, bool) {
	match := factoryImage.FindStringSubmatch(name)
	if match == nil {
		return FactoryImage{}, false
	}
	return FactoryImage{Registry: match[1], Platform: match[2], SecureBoot: match[3] != "", ID: match[4]}, true
}

// NameOf returns an image reference without its tag and digest.
func NameOf(reference string) string {
	name, _, _ := strings.Cut(reference, "@")
	if tag := strings.LastIndex(name, ":"); tag > strings.LastIndex(name, "/") {
		return name[:tag]
	}
	return name
}

// IsStock reports whether a reference is to Talos's own installer, on its registry or a
// mirror. Talos takes that one too when a config names none.
func IsStock(reference string) bool {
	return reference == "" || strings.HasSuffix("/"+NameOf(reference), "/siderolabs/installer")
}

// Target is the kind of machine that an installer is built for.
type Target struct {
	Platform   string
	SecureBoot bool
}

// TargetOf reads that from an installer's name. Someone's own build does not tell.
func TargetOf(reference string) (_ Target, known bool) {
	image, fromFactory := ParseFactoryImage(NameOf(reference))
	return Target{Platform: cmp.Or(image.Platform, DefaultPlatform), SecureBoot: image.SecureBoot}, fromFactory || IsStock(reference)
}
