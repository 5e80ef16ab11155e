package manifest

import (
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
)

func raw(t *testing.T, text string) spec.Raw {
	t.Helper()
	node, err := yamlfile.ParseOne("cluster.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return spec.Raw{Block: spec.Block{Source: finding.Source{File: "cluster.yaml", Line: 1}}, Node: node}
}

// fields reads JSON as Kubernetes does, with whole numbers as int64.
func fields(t *testing.T, text string) (all map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestMappingsMergeByKeyAndListsByName(t *testing.T) {
	const named = `{"l": [{"name": "a", "x": 1}, {"name": "b", "x": 2}]}`
	for name, c := range map[string]struct{ old, patch, want string }{
		"keys":              {`{"m": {"a": 1, "b": 2}}`, `m: {b: 3, c: 4}`, `{"m": {"a": 1, "b": 3, "c": 4}}`},
		"deleted keys":      {`{"a": 1, "b": {}, "c": 3}`, `{a: null, b: {$patch: delete}}`, `{"c": 3}`},
		"types":             {`{}`, `{a: true, b: 0.5, c: "1", d: .inf}`, `{"a": true, "b": 0.5, "c": "1", "d": ".inf"}`},
		"labels":            {`{}`, `labels: {a: 1.10, b: true, c: null}`, `{"labels": {"a": "1.10", "b": "true", "c": "null"}}`},
		"a deleted label":   {`{"labels": {"a": "1"}}`, `labels: {a: {$patch: delete}}`, `{"labels": {}}`},
		"an argument":       {`{}`, `l: [{name: v, value: 2}]`, `{"l": [{"name": "v", "value": "2"}]}`},
		"a plain list":      {`{"l": [1, 2]}`, `l: [3]`, `{"l": [3]}`},
		"an empty list":     {named, `l: []`, `{"l": []}`},
		"an unnamed item":   {named, `l: [{name: a}, {x: 3}]`, `{"l": [{"name": "a"}, {"x": 3}]}`},
		"a changed item":    {named, `l: [{name: a, z: 3}]`, `{"l": [{"name": "a", "x": 1, "z": 3}, {"name": "b", "x": 2}]}`},
		"a replaced item":   {named, `l: [{name: a, $patch: delete}, {name: a}]`, `{"l": [{"name": "b", "x": 2}, {"name": "a"}]}`},
		"an absent item":    {named, `l: [{name: c, $patch: delete}]`, named},
		"a name used twice": {`{}`, `l: [{name: a, x: 1}, {name: a, x: 2}]`, `{"l": [{"name": "a", "x": 1}, {"name": "a", "x": 2}]}`},
		"a name in metadata": {
			`{"l": [{"metadata": {"name": "a"}, "x": 1}]}`, `l: [{metadata: {name: a}, z: 2}]`,
			`{"l": [{"metadata": {"name": "a"}, "x": 1, "z": 2}]}`,
		},
	} {
		got := fields(t, c.old)
		if findings := Merge("it", got, raw(t, c.patch), nil); len(findings) > 0 || !reflect.DeepEqual(got, fields(t, c.want)) {
			t.Errorf("%s: got %v and %v, want %s", name, got, findings, c.want)
		}
	}
}

func TestAPatchMayNotChangeWhatIdentifiesAnObject(t *testing.T) {
	const useSize = "take it out of the patch, and use size"
	for patch, want := range map[string]string{
		"metadata: {name: web, labels: {team: a}}":      "",
		"spec: {replicas: 3, args: [{name: other}]}":    "",
		"apiVersion: example.com/v2":                    "1: a patch may not change apiVersion of the Thing",
		"kind: Other":                                   "1: a patch may not change kind of the Thing",
		"metadata:\n  name: other":                      "2: a patch may not change metadata.name of the Thing",
		"metadata:\n  namespace: other":                 "2: a patch may not change metadata.namespace of the Thing",
		"metadata:\n  labels:\n    talward.dev/pool: b": "3: a patch may not change metadata.labels.talward.dev/pool of the Thing",
		"metadata:\n  labels: null":                     "2: a patch may not change metadata.labels.",
		"spec:\n  replicas: 4":                          "2: a patch may not change spec.replicas of the Thing; " + useSize,
		"spec:\n  args: [{name: own, value: b}]":        "2: a patch may not change spec.args.own of the Thing",
		"spec: {}\nreplicas: 4":                         `2: a Thing has no key "replicas"`,
		"spec: null":                                    "1: the spec of a Thing must be a mapping",
		"spec: {$patch: delete}":                        "1: the spec of a Thing must be a mapping",
		"spec:\n  $patch: replace":                      "2: the only directive is $patch: delete",
		"metadata:\n  labels: {team: [a]}":              "2: team must be a single value",
	} {
		object := New("example.com/v1", "Thing", "web", "prod", "a")
		object.Object["spec"] = fields(t, `{"replicas": 3, "args": [{"name": "own", "value": "a"}]}`)
		var got []string
		for _, f := range Patch(object, raw(t, patch), Fixed("size", "spec", "replicas"), Fixed("", "spec", "args", "own")).Errors() {
			got = append(got, f.Error()+"; "+f.Fix)
		}
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], "cluster.yaml:"+want)) {
			t.Errorf("%q: got %q, want %q", patch, got, want)
		}
	}
}

func TestSecretsGoToAStreamOfTheirOwn(t *testing.T) {
	var objects []*unstructured.Unstructured
	for _, text := range []string{`{"kind": "A", "b": [1]}`, `{"kind": "Secret", "data": "hidden"}`, `{"kind": "B"}`} {
		objects = append(objects, &unstructured.Unstructured{Object: fields(t, text)})
	}
	public, secret, err := Streams(objects)
	if err != nil || string(public) != "b:\n  - 1\nkind: A\n---\nkind: B\n" || string(secret) != "data: hidden\nkind: Secret\n" {
		t.Errorf("got %q and %q, %v", public, secret, err)
	}
}

func TestTextStaysTextInEitherVersionOfYAML(t *testing.T) {
	for _, text := range []string{"y", "No", "on", "OFF", "true", "null", "~", "", "007", "1e3", "1:30", "2026-01-01", "<<", "="} {
		if got, err := Encode(NodeOf(text)); err != nil || got != `"`+text+"\"\n" {
			t.Errorf("%q is written as %q, %v", text, got, err)
		}
	}
	for _, text := range testenv.OddTexts() {
		written, err := Encode(NodeOf(map[string]any{"key": text}))
		var read map[string]any
		if err != nil || yaml.Unmarshal([]byte(written), &read) != nil || read["key"] != text {
			t.Errorf("%q is written as %q, %v", text, written, err)
		}
	}
}

func TestEveryWayToWriteAPatchHasOneCanonicalForm(t *testing.T) {
	for want, spellings := range map[string][]string{
		"a: x\nb: x\n":           {"{b: x, a: x}", "# why\na: 'x' # so\nb: \"x\"", "b: &same x\na: *same"},
		"a: null\n":              {"a:", "a: ~"},
		"a: 1.10\n":              {"{a: 1.10}"},
		"a: \"1.10\"\n":          {"a: '1.10'"},
		"- b\n- a\n":             {"[b, a]"},
		"z: x\n$patch: delete\n": {"{z: x, $patch: delete}"},
	} {
		for _, spelling := range spellings {
			if got, err := Encode(Canonical(raw(t, spelling).Node)); err != nil || got != want {
				t.Errorf("%q: got %q, %v, want %q", spelling, got, err, want)
			}
		}
	}
}
