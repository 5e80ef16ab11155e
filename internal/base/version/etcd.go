package version

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// EtcdMinor is the y of an etcd 3.y.
type EtcdMinor int

func (m EtcdMinor) String() string { return fmt.Sprintf("3.%d", int(m)) }

// Etcd is a release of etcd. The zero value is an unknown one.
type Etcd struct {
	Minor EtcdMinor
	Patch int
}

func (e Etcd) String() string { return fmt.Sprintf("%s.%d", e.Minor, e.Patch) }

var etcdPattern = regexp.MustCompile(`^v?3\.(\d{1,3})(?:\.(\d{1,3}))?(?:[-+].*)?$`)

// ParseEtcd reads a version as etcd reports it, or as an image's tag has it.
func ParseEtcd(text string) (e Etcd) {
	if match := etcdPattern.FindStringSubmatch(text); match != nil {
		minor, _ := strconv.Atoi(match[1])
		e.Minor = EtcdMinor(minor)
		e.Patch, _ = strconv.Atoi(match[2])
	}
	return e
}

// EtcdOn returns the etcd that a Talos starts: that of the config's image if it names
// one, and otherwise its own. It is 0 if neither tells.
func EtcdOn(talos Version, image string) EtcdMinor {
	if image != "" {
		image, _, _ = strings.Cut(image, "@")
		return ParseEtcd(image[strings.LastIndex(image, ":")+1:]).Minor
	}
	switch {
	case talos.Minor > Newest:
		return 0
	case !talos.Before(Version{Minor: Etcd37.Since(), Pre: "-alpha.2"}):
		return 7
	case talos.Has(Etcd36):
		return 6
	}
	return 5
}
