package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
)

// Images returns the image that a selector picks for each architecture that has one.
func (c *Client) Images(
	ctx context.Context, selector hcloudv1.ImageSelector, maxAge time.Duration,
) (map[hcloud.Architecture]*hcloud.Image, error) {
	options := hcloud.ImageListOpts{
		ListOpts: hcloud.ListOpts{LabelSelector: labels.Set(selector.Selector).String()},
		Type:     []hcloud.ImageType{hcloud.ImageTypeSnapshot},
		Status:   []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
	}
	if selector.Family == hcloudv1.FamilyUbuntu {
		options.Type = []hcloud.ImageType{hcloud.ImageTypeSystem}
	}
	images, err := c.images.at(options.Values().Encode()).get(ctx, c, maxAge, func(ctx context.Context) ([]*hcloud.Image, error) {
		return c.api.Image.AllWithOpts(ctx, options)
	})
	if err != nil {
		return nil, fmt.Errorf("listing images: %w", err)
	}
	return pick(images, selector), nil
}

func pick(images []*hcloud.Image, selector hcloudv1.ImageSelector) map[hcloud.Architecture]*hcloud.Image {
	picked := map[hcloud.Architecture]*hcloud.Image{}
	for _, image := range images {
		if best := picked[image.Architecture]; matches(image, selector) && (best == nil || rank(image, best, selector.Family) > 0) {
			picked[image.Architecture] = image
		}
	}
	return picked
}

func matches(image *hcloud.Image, selector hcloudv1.ImageSelector) bool {
	for key, want := range selector.Selector {
		if got, ok := image.Labels[key]; !ok || got != want {
			return false
		}
	}
	// Labels say enough about a snapshot, whatever its uploader called it.
	pinned := selector.Family == hcloudv1.FamilyTalos && len(selector.Selector) > 0
	return (pinned || describes(image, selector.Family)) && hasVersion(image.Description, selector.Version)
}

func describes(image *hcloud.Image, family string) bool {
	return strings.Contains(strings.ToLower(image.Description), family)
}

// hasVersion reports whether a description has the version in it, and not as part of a longer number.
func hasVersion(description, version string) bool {
	if version == "" {
		return true
	}
	pattern := regexp.QuoteMeta(version)
	if isDigit(version[0]) {
		pattern = `(^|[^\d.]|(^|\D)\.)` + pattern
	}
	if isDigit(version[len(version)-1]) {
		pattern += `($|\D)`
	}
	found, err := regexp.MatchString("(?i)"+pattern, description)
	return found && err == nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// rank is positive when a is the better image. For Talos that is the higher version,
// so that uploading an old release downgrades nobody, and then the later upload. For
// Ubuntu it is the first that Hetzner published, so that a new release replaces no node.
func rank(a, b *hcloud.Image, family string) int {
	if family == hcloudv1.FamilyUbuntu {
		return cmp.Compare(b.ID, a.ID)
	}
	switch va, vb := versionOf(a), versionOf(b); {
	case describes(a, family) != describes(b, family):
		if describes(a, family) {
			return 1
		}
		return -1
	case va.GreaterThan(vb):
		return 1
	case va.LessThan(vb):
		return -1
	}
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
}

var talosVersion = regexp.MustCompile(`(?:^|[^\d.])(\d\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)`)

func versionOf(image *hcloud.Image) *version.Version {
	if match := talosVersion.FindStringSubmatch(image.Description); match != nil {
		if v, err := version.ParseSemantic(match[1]); err == nil {
			return v
		}
	}
	return version.MustParseSemantic("0.0.0")
}
