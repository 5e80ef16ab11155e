package machineconfig

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// checkShape reports the kinds and keys that a Talos release cannot decode.
func (d *Document) checkShape(target Target) finding.List {
	talos := target.Talos.Minor
	if cached, ok := d.checked.Load(target); ok {
		return cached.(finding.List)
	}
	var findings finding.List
	root := shapeOf(d.ID.Kind)
	switch {
	case root == nil:
		findings.Add(unknownKind(d.Root()))
	case root.since > talos:
		findings.Add(tooNew(d.Root(), root.since, talos))
	// What the library decoded whole needs a look only for an older Talos.
	case d.raw != nil || talos < version.Library && d.ID.Kind != "HostnameConfig":
		checkValue(d.Root(), root, target, &findings)
		if _, named := root.fields["name"]; named && d.typed == nil && d.ID.Name == "" {
			findings.Add(finding.ConfigInvalid.Errorf("%s needs a name", d.ID.Kind).At(d.Root().Source()))
		}
	}
	d.checked.Store(target, findings)
	return findings
}

func unknownKind(root Value) finding.Finding {
	kind := root.Document.ID.Kind
	if meant := nearestKind(kind); meant != "" {
		return finding.PatchInvalid.Errorf("Talos has no kind %s; did you mean %s?", kind, meant).
			At(root.Get("kind").Source()).Fixf("rename it to %s", meant)
	}
	return finding.UnknownKind.Notef("talward does not know the kind %s, and passes it through unchecked", kind).At(root.Get("kind").Source())
}

func tooNew(v Value, since, talos fmt.Stringer) finding.Finding {
	return finding.NeedsNewerTalos.Errorf("%s came with Talos %s, and a node on %s would refuse the whole config", v.Field(), since, talos).
		At(v.Source()).Fixf("take it out until talos.version is %s or later", since)
}

func checkValue(v Value, s *shape, target Target, findings *finding.List) {
	talos := target.Talos.Minor
	if s == nil || !v.Exists() {
		return
	}
	if want := s.mismatch(v.Node); want != "" {
		findings.Add(finding.PatchInvalid.Errorf("%s must be %s", v.Field(), want).At(v.Source()))
		return
	}
	if err := s.selectorError(v.Text()); err != nil {
		findings.Add(finding.PatchInvalid.Errorf("%s must be a CEL condition on %s: %v", v.Field(), operands[s.scalar], err).
			At(v.Source()).Fixf("%s", fixFor(err.Error())))
	}
	if s.fields == nil && s.each == nil {
		return
	}
	for _, item := range v.Items() {
		checkValue(item, s.item(), target, findings)
	}
	for key, value := range v.Entries() {
		switch child, known := s.child(key); {
		case !known && talos > version.Newest:
			findings.Add(finding.UnknownKind.Warnf("talward does not know %s, and passes it through unchecked%s",
				value.Field(), suggest.Hint(key, s.keys())).
				At(value.Source()))
		case !known && target.mayKnowMore() && !isSlip(v, key, s):
			findings.Add(target.unverified(value.Field() + " is no field").At(value.Source()))
		case !known:
			fix := "use one of " + strings.Join(s.keys(), ", ")
			if meant := suggest.Nearest(key, s.keys()); meant != "" {
				fix = "rename it to " + meant
			}
			if id := v.Document.ID; key == "enabled" && slices.Contains(onWhilePresent, id.Kind) {
				fix = "take it out, since the document itself turns the feature on; " + switchOff(id)
			}
			findings.Add(finding.UnknownKey.Errorf("Talos has no field %s%s", value.Field(), suggest.Hint(key, s.keys())).
				At(value.Source()).Fixf("%s", fix))
		case child != nil && child.since > talos:
			findings.Add(tooNew(value, child.since, talos))
		case s.fields == nil && !talos.Has(version.ListArgs) && yamlfile.IsList(value.Node) && v.Path[len(v.Path)-1].Key == "extraArgs":
			findings.Add(finding.NeedsNewerTalos.Errorf("%s is a list, which Talos takes from %s on", value.Field(), version.ListArgs.Since()).
				At(value.Source()).Fixf("write it as one string"))
		default:
			checkValue(value, child, target, findings)
		}
	}
}

// isSlip reports whether an unknown key is more likely a mistake than news: it is close to
// one of its neighbours, or belongs at another depth of its document.
func isSlip(parent Value, key string, s *shape) bool {
	id := parent.Document.ID
	return suggest.Nearest(key, s.keys()) != "" || shapeOf(id.Kind).has(key) || key == "enabled" && slices.Contains(onWhilePresent, id.Kind)
}

// mismatch returns what a value should have been, for the types that the
// library is too old to check.
func (s *shape) mismatch(node *yaml.Node) string {
	if !s.newerThanLibrary() {
		return ""
	}
	var err error
	want := ""
	switch {
	case s.list && !yamlfile.IsList(node):
		return "a list"
	case !s.list && (s.fields != nil || s.each != nil) && !yamlfile.IsMap(node):
		return "a mapping"
	case s.scalar != "" && node.Kind != yaml.ScalarNode:
		return "a single value"
	case s.scalar == "bool":
		want, err = "true or false", node.Decode(new(bool))
	case s.scalar == "int":
		want, err = "a whole number", node.Decode(new(int64))
	case s.scalar == "duration":
		want = "a duration such as 30s"
		_, err = time.ParseDuration(node.Value)
	case s.scalar == "cidr":
		want = "an address with a prefix length"
		_, err = netip.ParsePrefix(node.Value)
	}
	if err == nil {
		return ""
	}
	return want
}

// operands names the variables of each type of selector.
var operands = map[string]string{"disks": "disk", "volumes": "volume and disk"}

// selectorError compiles a CEL selector in a document that the library is too old to check.
func (s *shape) selectorError(text string) (err error) {
	switch {
	case !s.newerThanLibrary():
	case s.scalar == "disks":
		_, err = cel.ParseBooleanExpression(text, celenv.DiskLocator())
	case s.scalar == "volumes":
		_, err = cel.ParseBooleanExpression(text, celenv.VolumeLocator())
	}
	if err != nil && onlyNewerOperands(err.Error()) {
		return nil
	}
	return err
}
