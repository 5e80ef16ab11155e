// Package factory registers schematics with an Image Factory, and names the boot
// media that it builds from them. Only Register uses the network.
package factory

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// Address returns where an image's factory has its API, without a final slash.
func Address(image spec.Image) string {
	if image.FactoryURL.IsSet() {
		return strings.TrimRight(image.FactoryURL.Value, "/")
	}
	// What follows the host belongs to the names of images.
	host, _, _ := strings.Cut(cmp.Or(image.Factory.Value, schematic.DefaultFactory), "/")
	if isLoopback(&url.URL{Host: host}) {
		return "http://" + host
	}
	return "https://" + host
}

func isPublic(address string) bool { return address == "https://"+schematic.DefaultFactory }

func isLoopback(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	return address.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

// isExposed reports whether what is sent to an address crosses the network in clear.
func isExposed(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Scheme == "http" && !isLoopback(parsed)
}
