package check

import (
	"cmp"
	_ "embed"
	"slices"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/condition"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

//go:embed defects.yaml
var defectTable []byte

// defect is an entry of defects.yaml, which explains the fields.
type defect struct {
	Releases     []struct{ From, Fixed string }
	ControlPlane bool `yaml:"controlPlane"`
	At           []string
	Leaves       bool
	When, Harm   string
	Outage       bool
	Link         string

	trigger func() (condition.Expression, error)
}

var knownDefects = sync.OnceValue(func() (defects []defect) {
	if err := yaml.Unmarshal(defectTable, &defects); err != nil {
		panic(err)
	}
	for i, d := range defects {
		defects[i].trigger = sync.OnceValues(func() (condition.Expression, error) { return condition.Compile(cmp.Or(d.When, "true")) })
	}
	return defects
})

// fixFor returns the release that fixes the defect for one that has it, or "".
func (d defect) fixFor(talos version.Version) string {
	for _, releases := range d.Releases {
		from, _ := version.Parse(releases.From)
		fixed, _ := version.Parse(releases.Fixed)
		if !talos.Before(from) && talos.Before(fixed) {
			return releases.Fixed
		}
	}
	return ""
}

// triggeredBy returns the first value at each place that sets the defect off.
func (d defect) triggeredBy(config *machineconfig.Config, kubernetes version.Minor) (found []machineconfig.Value) {
	triggers := func(v machineconfig.Value) bool {
		var value any
		trigger, err := d.trigger()
		if err != nil || v.Node.Decode(&value) != nil {
			return false
		}
		// A value of another form than the expression expects is not the one that it describes.
		holds, _ := trigger.Holds(map[string]any{"value": value, "kubernetes": int(kubernetes)}, "")
		return holds
	}
	for _, place := range d.At {
		for _, v := range config.Find(place) {
			candidates := []machineconfig.Value{v}
			if d.Leaves {
				candidates = slices.Collect(v.Leaves())
			}
			if i := slices.IndexFunc(candidates, triggers); i >= 0 {
				found = append(found, candidates[i])
			}
		}
	}
	return found
}

func (c *checker) defects(s Subject) {
	for _, d := range knownDefects() {
		fixed := d.fixFor(s.TalosVersion)
		if fixed == "" || d.ControlPlane && !s.ControlPlane {
			continue
		}
		for _, v := range d.triggeredBy(s.Config, c.cluster.KubernetesVersion.Minor) {
			f := finding.TalosDefect.Warnf("on Talos %s, %s %s (%s)", s.TalosVersion, v.Field(), d.Harm, d.Link)
			if d.Outage {
				f.Severity = finding.Error
			}
			c.report(s, v, f.Fixf("set talos.version to %s or later", fixed))
		}
	}
}

// oldTalos tells of a release for which talward has neither tables nor tests.
func (c *checker) oldTalos(s Subject) {
	if s.TalosVersion.Minor < version.OldestManaged {
		c.findings.Add(finding.TalosVersionUnseen.Warnf("talward manages Talos from %s on; it renders configs for %s, "+
			"but knows neither that release's defects nor how it behaves",
			version.OldestManaged, s.TalosVersion.Minor).On(s.Name).At(s.Talos.Version.Source).
			Fixf("upgrade with talosctl, one minor version at a time, to %s or later; "+
				"then set talos.version to that, and keep talos.contract", version.OldestManaged))
	}
}
