package plan_test

import (
	"slices"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/plan"
)

func TestAVolumeKeepsAKeyThatOpensIt(t *testing.T) {
	bundle := quickBundle(t)
	const (
		old    = "{slot: 0, nodeID: {}}"
		locked = "{slot: 0, nodeID: {}, lockToState: true}"
		other  = "{slot: 1, static: {passphrase: hush-hush}}"
	)
	file := func(keys string) string {
		volume := "{apiVersion: v1alpha1, kind: UserVolumeConfig, name: data, " +
			"provisioning: {diskSelector: {match: disk.serial == 'data'}, minSize: 1GB}"
		switch keys {
		case "absent":
			return "v1.13.9 v1.34.3 patches: []"
		case "":
		default:
			volume += ", encryption: {provider: luks2, keys: [" + keys + "]}"
		}
		return "v1.13.9 v1.34.3 patches: [" + volume + "}]"
	}
	for name, c := range map[string]struct {
		from, to, want string
		reboots        bool
	}{
		"another key":         {old, other, "no key in common", true},
		"no more lockToState": {locked, old, "no key in common", true},
		"no more encryption":  {old, "", "no key in common", false},
		"a second key":        {old, old + ", " + other, "", true},
		"one key less":        {old + ", " + other, other, "", true},
		"a new volume":        {"absent", old, "", false},
		"no more volume":      {old, "absent", "", false},
	} {
		s := upgradeScene(t, bundle, file(c.from), file(c.to))
		s.machine("w1").Volumes["u-data"] = partition("data")
		p := plan.Apply(s.Input)
		expectRefusal(t, name, refusals(p, finding.IdentityChange), c.want)
		if slices.Contains(p.Node("w1").Steps, plan.StepReboot) != c.reboots {
			t.Errorf("%s: the steps are %v", name, p.Node("w1").Steps)
		}
	}
}
