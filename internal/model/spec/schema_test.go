package spec_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/scaffold"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	text, err := spec.JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("cluster.schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("cluster.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// judge insists that the schema and the loader both give the wanted verdict.
func judge(t *testing.T, schema *jsonschema.Schema, text []byte, valid bool) {
	t.Helper()
	var value any
	if err := yaml.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	if err := schema.Validate(value); (err == nil) != valid {
		t.Errorf("valid should be %t, and the schema says: %v", valid, err)
	}
	if _, findings := spec.Parse("cluster.yaml", text); findings.HasErrors() == valid {
		t.Errorf("valid should be %t, and the loader says: %v", valid, findings)
	}
}

func TestTheSchemaAcceptsRealFiles(t *testing.T) {
	schema := compileSchema(t)
	accepts := func(t *testing.T, pattern string) {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			t.Log(path)
			judge(t, schema, text, true)
		}
	}
	t.Run("examples", func(t *testing.T) { accepts(t, "../../../examples/*/cluster.yaml") })
	t.Run("reference", func(t *testing.T) { accepts(t, testenv.Shared(t, "examples/*.yaml")) })
	t.Run("init", func(t *testing.T) {
		options := scaffold.Options{File: filepath.Join(t.TempDir(), "cluster.yaml"), Name: "new", Endpoint: "https://192.0.2.10:6443"}
		options.Talos, _ = version.Parse("v1.13.9")
		options.Kubernetes, _ = version.Parse("v1.35.4")
		if _, err := scaffold.Init(t.Context(), options); err != nil {
			t.Fatal(err)
		}
		accepts(t, options.File)
	})
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	const head = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: test
endpoint: https://192.0.2.10:6443
talos: {version: 1.13.9, contract: 1.10}
kubernetes: {version: v1.35.4}
`
	schema := compileSchema(t)
	good := []string{
		"labels: {a: 1, b: 1.10, c: on, d: true, e: }",
		"labels:",
		"x-anchors: [1]",
		"image: {x-note: 1}",
		"image: {bootloader: grub}",
		"image: {bootloader: }",
		"image: {secureBoot: Yes}",
		"image: {overlay: {name: a, image: b, options: {c: [d]}}}",
		`image: {meta: [{key: 0x0a, value: 1}, {key: "7", value: b}]}`,
		"install: {disk: /dev/sda, ephemeral: {serial: 007}}",
		"secrets: other.yaml",
		"secrets: {command: [vault, 1]}",
		`taints: ["a=b:NoSchedule", {key: c, effect: NoExecute}]`,
		"data: values.yaml",
		"data: {a: {b: 1}}",
		"data: [values.yaml, {}]",
		`patches: [a/, "b/*.yaml"]`,
		"patches: [{machine: {}}, {op: remove, path: /a}, [{op: remove, path: /a}]]",
		"patches:\n- |\n  machine: {}",
		"pools: {x-like: [1], a: }",
		"pools: {a: {maxUnavailable: 10%}, b: {maxUnavailable: 2}}",
		"pools: {a: &a {roles: [b]}, c: {<<: *a}}",
	}
	bad := []string{
		"labels: {a: [1]}",
		"lables: {}",
		"image: {extension: []}",
		"image: metal",
		"image: {bootloader: lilo}",
		"image: {secureBoot: maybe}",
		"image: {overlay: {name: rpi}}",
		"image: {meta: [{key: -1, value: a}]}",
		"install: {disk: {serail: a}}",
		"secrets: {}",
		"taints: [a=b]",
		"taints: [{key: a}]",
		"roles: storage",
		"roles: [null]",
		"data: [[a]]",
		`patches: [""]`,
		"pools:",
		"pools: {a: {controlplane: true}}",
		"pools: {a: {hetzner: {architectures: [riscv]}}}",
		"pools: {a: {nodes: {n1: }}}",
		"pools: {a: {nodes: {x-1: {}}}}",
		"pools: {a: {nodes: {n1: {address: n1, label: {}}}}}",
	}
	for i, lines := range slices.Concat(good, bad) {
		t.Run(lines, func(t *testing.T) {
			text := head + lines + "\n"
			if !strings.HasPrefix(lines, "pools:") {
				text += "pools: {a: {nodes: {n1: {address: 192.0.2.11}}}}\n"
			}
			judge(t, schema, []byte(text), i < len(good))
		})
	}
}
