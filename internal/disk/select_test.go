package disk

import (
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/testenv"
)

func TestASuggestedSelectorMeansItsDiskAlone(t *testing.T) {
	for _, odd := range testenv.OddTexts() {
		for _, d := range []snapshot.Disk{{Serial: odd}, {BusPath: odd}, {Symlinks: []string{"/dev/disk/by-id/" + odd}}} {
			d.Path = "/dev/sdb"
			all := []snapshot.Disk{{Path: "/dev/sda", Serial: "other"}, d}
			if matches, err := Match(Expression(d, all), all, ""); err != nil || len(matches) != 1 || matches[0].Path != d.Path {
				t.Errorf("%s matches %v: %v", Expression(d, all), matches, err)
			}

			var selector any
			key, want := stableKey(d, all)
			err := yaml.Unmarshal([]byte(Selector(d, all)), &selector)
			if fields, ok := selector.(map[string]any); ok && len(fields) == 1 {
				selector = fields[key]
			}
			if err != nil || selector != want {
				t.Errorf("%s reads as %q: %v", Selector(d, all), selector, err)
			}
		}
	}
}
