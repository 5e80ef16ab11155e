package disk

import (
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
)

func TestASuggestedSelectorMeansItsDiskAlone(t *testing.T) {
	for _, odd := range testenv.OddTexts() {
		for _, d := range []facts.Disk{{Serial: odd}, {BusPath: odd}, {Symlinks: []string{"/dev/disk/by-id/" + odd}}} {
			d.Path = "/dev/sdb"
			all := []facts.Disk{{Path: "/dev/sda", Serial: "other"}, d}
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

func TestASelectorSeesTheFirmwareAndThePrettySize(t *testing.T) {
	disks := []facts.Disk{{Path: "/dev/sda", Size: 1e12, Firmware: "1A"}, {Path: "/dev/sdb", Size: 2e12, Firmware: "2B"}}
	for _, expression := range []string{`disk.firmware_version.startsWith("2") && !disk.rotational`, `disk.pretty_size == "2.0 TB"`} {
		if matches, err := Match(expression, disks, ""); err != nil || len(matches) != 1 || matches[0].Path != "/dev/sdb" {
			t.Errorf("%s matches %v: %v", expression, matches, err)
		}
		if members, err := Members(expression, disks, ""); err != nil || len(members) != 1 || members[0].Disk.Path != "/dev/sdb" {
			t.Errorf("%s gives an array %v: %v", expression, members, err)
		}
	}
}
