package hetzner

import (
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
)

func TestAVersionMatchesWholeNumbers(t *testing.T) {
	for _, c := range []struct {
		description, version string
		want                 bool
	}{
		{"Talos v1.13.9", "v1.13", true},
		{"Talos v1.13.9", "v1.13.9", true},
		{"talos-v1.13.9-amd64", "1.13", true},
		{"Talos V1.13.9", "v1.13.", true},
		{"talos.1.13.9", "1.13", true},
		{"Talos v1.13.9 gvisor", "gvisor", true},
		{"Talos v1.13.9, was v1.1", "v1.1", true},
		{"Ubuntu 24.04", "24.04", true},
		{"Talos v1.13.9", "v1.1", false},
		{"Talos v1.13.10", "v1.13.1", false},
		{"Talos v1.1.3", "1.3", false},
		{"Talos v11.3.0", "1.3", false},
		{"Talos v1x13", "v1.13", false},
		{"Talos v1.13.9", "v1.(", false},
	} {
		if got := hasVersion(c.description, c.version); got != c.want {
			t.Errorf("%q in %q: got %t", c.version, c.description, got)
		}
	}
}

func TestPick(t *testing.T) {
	talos := hcloudv1.ImageSelector{Family: hcloudv1.FamilyTalos}
	pinned := hcloudv1.ImageSelector{Family: hcloudv1.FamilyTalos, Selector: map[string]string{"pin": "a"}}
	for name, c := range map[string]struct {
		selector hcloudv1.ImageSelector
		// images are oldest first, each a description and maybe, after a colon, the label pin.
		images []string
		want   int64
	}{
		"the higher version":          {talos, []string{"Talos v1.13.10", "Talos v1.13.9"}, 1},
		"a release over its rc":       {talos, []string{"Talos v1.14.0", "Talos v1.14.0-rc.1"}, 1},
		"the later of one version":    {talos, []string{"Talos v1.13.9", "talos-v1.13.9-amd64"}, 2},
		"only Talos":                  {talos, []string{"database backup"}, 0},
		"exact labels":                {pinned, []string{"Talos v1.12.6:a", "Talos v1.13.9:ab", "Talos v1.13.9"}, 1},
		"labels, whatever it is said": {pinned, []string{"upload:a"}, 1},
		"what the other provider had": {pinned, []string{"Talos:a", "upload 2.0.0:a"}, 1},
		"the first Ubuntu": {
			hcloudv1.ImageSelector{Family: hcloudv1.FamilyUbuntu}, []string{"Debian 13", "Ubuntu 24.04", "Ubuntu 26.04"}, 2,
		},
	} {
		var images []*hcloud.Image
		for i, text := range c.images {
			description, pin, _ := strings.Cut(text, ":")
			images = append(images, &hcloud.Image{
				ID: int64(i + 1), Description: description, Labels: map[string]string{"pin": pin},
				Architecture: hcloud.ArchitectureX86, Created: time.Unix(int64(i), 0),
			})
		}
		var got int64
		if image := pick(images, c.selector)[hcloud.ArchitectureX86]; image != nil {
			got = image.ID
		}
		if got != c.want {
			t.Errorf("%s: got image %d, want %d", name, got, c.want)
		}
	}
}
