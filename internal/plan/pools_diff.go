package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

var (
	// rolling are the fields of a MachineDeployment whose change makes Cluster API replace its machines.
	rolling = regexp.MustCompile(`^spec\.(template\.spec\.(version|bootstrap|infrastructureRef|failureDomain)|rollout\.after)($|\.)`)
	// confidential are the fields of the providers' templates that hold credentials or whole files.
	confidential = regexp.MustCompile(
		`(?i)(token|passwd|password|certificateKey|content|contents|data|dataBase64|additionalConfig|Commands\[\d+\])$`)
	// reference matches the fields that name another object.
	reference = regexp.MustCompile(`Ref\.(name|kind|apiGroup|group)$`)
	plainKey  = regexp.MustCompile(`^[\w-]+$`)
)

// objectChanges compares two versions of an object.
func objectChanges(live, after *unstructured.Unstructured, redactor *machineconfig.Redactor) []Change {
	changes := fieldChanges(live.GetKind(), settings(live, true), settings(after, true), redactor)
	for i, change := range changes {
		if live.GetKind() == "MachineDeployment" && rolling.MatchString(change.Field) {
			changes[i].Cost = CostRoll
		}
	}
	return changes
}

// contentChanges compares a template or a Secret with the one that it replaces.
func contentChanges(old, successor *unstructured.Unstructured, redactor *machineconfig.Redactor) []Change {
	content := func(object *unstructured.Unstructured) map[string]any {
		fields := settings(object, true)
		delete(fields, "metadata")
		return fields
	}
	return fieldChanges(old.GetKind(), content(old), content(successor), redactor)
}

func fieldChanges(kind string, from, to map[string]any, redactor *machineconfig.Redactor) (changes []Change) {
	flatten := func(object map[string]any, live bool) map[string]leaf {
		f := flattener{leaves: map[string]leaf{}, redactor: redactor, secret: kind == "Secret", live: live}
		f.add("", object)
		return f.leaves
	}
	before, after := flatten(from, true), flatten(to, false)
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, field := range slices.Sorted(maps.Keys(all)) {
		old, had := before[field]
		now, has := after[field]
		change := Change{Field: redactor.Values.Scrub(field), Op: OpChange, Old: old.shown, New: now.shown, Cost: CostInPlace}
		if had && now.shown == redact.Mask {
			change.Old = redact.Mask
		}
		switch {
		case !had:
			change.Op = OpAdd
		case !has:
			change.Op = OpRemove
		case old.value == now.value:
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

// leaf is a field's value, to compare, and as it may be printed.
type leaf struct{ value, shown string }

type flattener struct {
	leaves   map[string]leaf
	redactor *machineconfig.Redactor
	secret   bool
	// live says that the object is the cluster's, where anybody may have written anything.
	live bool
}

func (f flattener) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 && path != "" {
			f.leaves[path] = leaf{"{}", "{}"}
		}
		for key, item := range value {
			if plainKey.MatchString(key) {
				f.add(strings.TrimPrefix(path+"."+key, "."), item)
			} else {
				f.add(fmt.Sprintf("%s[%q]", path, key), item)
			}
		}
	case []any:
		for i, item := range value {
			if patch, isText := item.(string); isText && strings.HasSuffix(path, ".strategicPatches") {
				f.addPatch(fmt.Sprintf("%s[%d]", path, i), patch)
			} else {
				f.add(fmt.Sprintf("%s[%d]", path, i), item)
			}
		}
	case string:
		f.leaves[path] = leaf{fmt.Sprintf("%q", value), f.show(path, value)}
	default:
		f.leaves[path] = leaf{fmt.Sprint(value), fmt.Sprint(value)}
	}
}

func (f flattener) show(path, text string) string {
	ownMetadata := strings.HasPrefix(path, "metadata.")
	switch {
	case f.secret && !ownMetadata, confidential.MatchString(path) && !strings.Contains(path, "metadata."), f.redactor.Values.Holds(text):
		return redact.Mask
	case f.live && !f.isPublic(path, text):
		return redact.Mask
	case strings.Contains(text, "\n"):
		return fmt.Sprintf("(%d lines)", strings.Count(strings.TrimSuffix(text, "\n"), "\n")+1)
	case text == "" || text != strings.TrimSpace(text):
		return fmt.Sprintf("%q", text)
	}
	return text
}

func (f flattener) isPublic(path, text string) bool {
	if strings.Contains(path, "metadata.") {
		return f.redactor.ShowOrphanText(text) == text
	}
	return reference.MatchString(path) || f.redactor.ShowOrphanSetting(text) == text
}

// addPatch opens up a Talos patch, which a template holds as one string. Its fields go by
// their names in the config, so that one patch more does not make all the later ones differ.
func (f flattener) addPatch(path, patch string) {
	config, err := machineconfig.Parse([]byte(patch))
	if err != nil {
		f.leaves[path] = leaf{patch, redact.Mask}
		return
	}
	for _, document := range config.Documents() {
		for value := range document.Root().Leaves() {
			// Decoding fills in the top of a v1alpha1 document with empty values.
			if document.ID == machineconfig.Legacy && len(value.Path) <= 2 && (!value.Exists() || value.Text() == "") {
				continue
			}
			field := value.Field()
			for n := 2; f.leaves[field] != (leaf{}); n++ {
				field = fmt.Sprintf("%s (%d)", value.Field(), n)
			}
			show := f.redactor.Show
			if f.live {
				show = f.redactor.ShowOrphan
			}
			f.leaves[field] = leaf{value.Text(), show(value)}
		}
	}
}
