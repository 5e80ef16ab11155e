package machineconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
)

// lastRead holds the last patch release of each Talos whose source the tables follow.
var lastRead = map[version.Minor]version.Version{12: {Minor: 12, Patch: 11}, 13: {Minor: 13, Patch: 9}, 14: {Minor: 14, Pre: "-rc.1"}}

// LastKnown returns the last patch release of a Talos that talward knows.
func LastKnown(talos version.Minor) version.Version {
	return cmp.Or(lastRead[talos], version.Version{Minor: talos})
}

// mayKnowMore reports whether the target may have fields that talward has not heard of, and
// will say so itself before it takes a config.
func (t Target) mayKnowMore() bool {
	last, known := lastRead[t.Talos.Minor]
	return known && !t.NoDryRun && last.Before(t.Talos)
}

// unverified reports what talward cannot vouch for on such a release.
func (t Target) unverified(what string) finding.Finding {
	return finding.UnknownKind.Warnf("%s in Talos %s, the last %s that talward knows; the node's own dry run decides for %s",
		what, lastRead[t.Talos.Minor], t.Talos.Minor, t.Talos).
		Fixf("make sure that %s has it; plan asks the node", t.Talos)
}

// relaxedLater holds parts of the validator's messages whose rule Talos dropped after 1.14.0-rc.1.
var relaxedLater = []string{"mount spec is invalid for volumeType directory"}

// onlyNewerOperands reports whether all that the library has against a CEL selector are the
// fields that Talos 1.14 adds: firmware_version to a disk, and veth to a link.
func onlyNewerOperands(problem string) bool {
	field := "undefined field 'firmware_version'"
	if strings.Contains(problem, "link selector") {
		field = "undefined field 'veth'"
	}
	newer := strings.Count(problem, field)
	return newer > 0 && newer == strings.Count(problem, "ERROR: ")
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// patchLevels holds what came with a patch release: a setting, or a word in its expression.
var patchLevels = []struct {
	setting, word string
	// since has the first release in each minor version that lacked it at first.
	since []version.Version
}{
	{"machine.network.kubespan.filters.excludeAdvertisedNetworks", "", []version.Version{{Minor: 12, Patch: 4}}},
	{"OOMConfig.strictCgroupClassOrdering", "", []version.Version{{Minor: 12, Patch: 9}, {Minor: 13, Patch: 4}}},
	{"OOMConfig.triggerExpression", "qos_", []version.Version{{Minor: 12, Patch: 2}}},
	{"LinkAliasConfig.selector.match", "vrf_master", []version.Version{{Minor: 13}}},
}

func (c *Config) checkPatchLevel(talos version.Version) (findings finding.List) {
	for _, level := range patchLevels {
		// The first release at or after this minor version decides.
		i := slices.IndexFunc(level.since, func(since version.Version) bool { return since.Minor >= talos.Minor })
		if i < 0 || !talos.Before(level.since[i]) {
			continue
		}
		for _, v := range c.Find(level.setting) {
			if strings.Contains(v.Text(), level.word) {
				findings.Add(tooNew(v, level.since[i], talos))
			}
		}
	}
	return findings
}

// Find returns the values at a v1alpha1 path, in either layout, or at a kind and the
// keys below it in each document of that kind.
func (c *Config) Find(setting string) []Value {
	keys := strings.Split(setting, ".")
	values := c.OfKind(keys[0])
	for i, root := range values {
		values[i] = root.Get(keys[1:]...)
	}
	if keys[0] == "machine" || keys[0] == "cluster" {
		values = c.All(setting)
	}
	return slices.DeleteFunc(values, func(v Value) bool { return !v.Exists() })
}
