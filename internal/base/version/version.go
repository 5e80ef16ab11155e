// Package version parses Talos and Kubernetes versions and knows which go
// together. It also has talward's own.
package version

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Minor is the y of a 1.y release: Talos and Kubernetes have only major 1.
type Minor int

func (m Minor) String() string { return fmt.Sprintf("v1.%d", int(m)) }

// The Talos releases that talward has tables for.
const (
	OldestContract Minor = 9
	OldestManaged  Minor = 12
	// Library is the release of the Talos code that talward is built with. What a release does is a Trait.
	Library Minor = 13
	Newest  Minor = 14
)

// Version is a full release, such as v1.13.9 or v1.14.0-rc.1.
type Version struct {
	Minor Minor
	Patch int
	// Pre is the pre-release suffix, with its dash.
	Pre string
}

var (
	fullPattern  = regexp.MustCompile(`^[vV]?1\.(\d{1,3})\.(\d{1,3})(-[0-9A-Za-z.-]+)?$`)
	minorPattern = regexp.MustCompile(`^[vV]?1\.(\d{1,3})(\.\d{1,3}(-[0-9A-Za-z.-]+)?)?$`)
)

// Parse reads a full version. The leading v is optional.
func Parse(text string) (Version, error) {
	match := fullPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf("%q is not a full version of the form v1.MINOR.PATCH", text)
	}
	minor, _ := strconv.Atoi(match[1])
	patch, _ := strconv.Atoi(match[2])
	return Version{Minor: Minor(minor), Patch: patch, Pre: match[3]}, nil
}

// ParseMinor reads v1.13, or the minor of a full version.
func ParseMinor(text string) (Minor, error) {
	match := minorPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%q is not a version of the form v1.MINOR", text)
	}
	minor, _ := strconv.Atoi(match[1])
	return Minor(minor), nil
}

// OfImage reads the version in an image reference's tag.
func OfImage(image string) (Version, error) {
	image, _, _ = strings.Cut(image, "@")
	return Parse(image[strings.LastIndex(image, ":")+1:])
}

func (v Version) String() string { return fmt.Sprintf("%s.%d%s", v.Minor, v.Patch, v.Pre) }

// Before reports whether a version is older than another, by the rules of semantic
// versioning: rc.2 comes before rc.10, and both before their release.
func (v Version) Before(other Version) bool { return v.semantic().LessThan(other.semantic()) }

func (v Version) semantic() *semver.Version {
	return semver.New(1, uint64(v.Minor), uint64(v.Patch), strings.TrimPrefix(v.Pre, "-"), "")
}

// IsZero reports whether the version is unset.
func (v Version) IsZero() bool { return v == Version{} }

var newestKubernetes = map[Minor]Minor{9: 32, 10: 33, 11: 34, 12: 35, 13: 36, 14: 37}

// KubernetesRange returns the Kubernetes releases that a Talos release accepts.
func KubernetesRange(talos Minor) (oldest, newest Minor, known bool) {
	newest, known = newestKubernetes[talos]
	return newest - 5, newest, known
}
