package lab

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/version"
)

// releases is the versions of a project that have images.
type releases struct {
	// lastPatch holds the newest patch of each minor. Every patch before it exists too.
	lastPatch map[version.Minor]int
	previews  []string
}

var (
	// These are the tags of Talos's repository. v1.13.10, v1.14.0 and v1.14.1 are later than the source
	// that the lab follows, and are played as the newest of their minors in it.
	talosReleases = releases{
		lastPatch: map[version.Minor]int{11: 6, 12: 11, 13: 10, 14: 1},
		previews: strings.Fields(`v1.13.0-alpha.0 v1.13.0-alpha.1 v1.13.0-alpha.2 v1.13.0-beta.0 v1.13.0-beta.1 v1.13.0-rc.0
			v1.14.0-alpha.0 v1.14.0-alpha.1 v1.14.0-alpha.2 v1.14.0-beta.0 v1.14.0-beta.1 v1.14.0-rc.1`),
	}
	// These follow the versions of the module k8s.io/api, which is tagged with each release.
	kubernetesReleases = releases{lastPatch: map[version.Minor]int{30: 14, 31: 14, 32: 13, 33: 13, 34: 13, 35: 12, 36: 8, 37: 4, 38: 0}}
)

// Release makes the registries have a version of Talos or Kubernetes, and each earlier patch of its minor.
func (l *Lab) Release(v version.Version) {
	l.locked(func() { l.released = append(l.released, v) })
}

func (l *Lab) has(project releases, reference string) bool {
	tag, err := version.OfImage(reference)
	last, known := project.lastPatch[tag.Minor]
	covers := func(v version.Version) bool {
		return v == tag || tag.Pre == "" && v.Minor == tag.Minor && tag.Before(v)
	}
	return err == nil && known &&
		(tag.Pre == "" && tag.Patch <= last || slices.Contains(project.previews, tag.String()) || slices.ContainsFunc(l.released, covers))
}

var (
	installerName  = regexp.MustCompile(`/([a-z0-9-]+-)?installer(-secureboot)?(/[0-9a-f]{64})?$`)
	kubernetesName = regexp.MustCompile(`/(kubelet|kube-(apiserver|controller-manager|scheduler|proxy))$`)
	// publicName is every repository that Talos pulls from the registries of publicHost.
	publicName = regexp.MustCompile(`^(ghcr\.io/siderolabs/(installer|kubelet|flannel)|` +
		`factory\.talos\.dev/([a-z0-9-]+-)?installer(-secureboot)?/[0-9a-f]{64}|` +
		`registry\.k8s\.io/(kube-(apiserver|controller-manager|scheduler|proxy)|etcd|pause|coredns/coredns))$`)
	publicHost = regexp.MustCompile(`^(ghcr\.io/siderolabs|factory\.talos\.dev|registry\.k8s\.io)/`)
)

// unreleased reports whether an image is Talos's or Kubernetes's, on whichever registry, with a tag that is no release of theirs.
func (l *Lab) unreleased(reference string) bool {
	parts := imageReference.FindStringSubmatch(reference)
	if parts == nil || parts[2] == "" && parts[3] != "" {
		return false
	}
	switch name := path.Join("/", parts[1]); {
	case installerName.MatchString(name):
		// From 1.14 only the Image Factory has installers.
		tag, _ := version.OfImage(reference)
		return !l.has(talosReleases, reference) || parts[1] == "ghcr.io/siderolabs/installer" && tag.Minor >= 14
	case kubernetesName.MatchString(name):
		// The kubelet comes in three sizes.
		return !l.has(kubernetesReleases, strings.TrimSuffix(strings.TrimSuffix(parts[1]+parts[2], "-fat"), "-slim"))
	}
	return false
}

// unpublished reports whether Talos would fail to pull one of its own images. What is on a
// registry other than the public ones is its owner's affair, and taken to be there.
func (l *Lab) unpublished(reference string) bool {
	parts := imageReference.FindStringSubmatch(reference)
	return l.unreleased(reference) || parts != nil && publicHost.MatchString(parts[1]) && !publicName.MatchString(parts[1])
}
