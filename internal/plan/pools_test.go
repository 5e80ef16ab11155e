package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

const (
	ourLabels = "app.kubernetes.io/managed-by: talward, talward.dev/cluster: prod, talward.dev/pool: gpu"
	applied   = "managedFields: [{manager: talward, operation: Apply, fieldsV1: {f:spec: {f:replicas: {}}}}]"
	ranged    = minSize + `: "1", ` + maxSize + `: "4", `

	testDeployment = `{kind: MachineDeployment, metadata: {name: prod-gpu, uid: a, labels: {` + ourLabels + `}, annotations: {note: a}, ` +
		applied + `},
  spec: {clusterName: prod, replicas: 3, template: {metadata: {labels: {tier: a}}, spec: {version: v1.34.3,
    bootstrap: {configRef: {kind: TalosConfigTemplate, name: prod-gpu-1}}}}}}`
	testTemplate = `{kind: TalosConfigTemplate, metadata: {name: prod-gpu-1, labels: {` + ourLabels + `}, ` + applied + `},
  spec: {template: {spec: {strategicPatches: ["machine: {nodeLabels: {team: a}}"]}}}}`
	testSecret = `{kind: Secret, metadata: {name: prod-gpu-s, labels: {` + ourLabels + `}, ` + applied + `}, data: {value: aHVudGVyMg==}}`
)

// object parses YAML after replacing each pair of texts in it.
func object(t *testing.T, text string, edits ...string) *unstructured.Unstructured {
	t.Helper()
	for pair := range slices.Chunk(edits, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("no %q in %s", pair[0], text)
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &parsed.Object); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// settledPool is a pool that is as its file says.
func settledPool(t *testing.T) *facts.Pool {
	template, deployment := object(t, testTemplate), object(t, testDeployment)
	return &facts.Pool{
		Name: "gpu",
		Objects: []facts.PoolObject{
			{Desired: template, Live: template, After: template}, {Desired: deployment, Live: deployment, After: deployment},
		},
		Management: &facts.Management{
			Context: "hub", Namespace: "fleet", Cluster: object(t, "{kind: Cluster, metadata: {name: prod}}"),
			Deployments: []*unstructured.Unstructured{deployment}, Labelled: []*unstructured.Unstructured{template},
		},
	}
}

func planPool(seen *facts.Pool) *Plan {
	p, redactor := &Plan{}, &machineconfig.Redactor{}
	// The labels' value was applied from here.
	redactor.SetProject(nil, nil, []string{machineconfig.Hash([]byte("a"))})
	p.AddPools(PoolInput{Pools: []*facts.Pool{seen}, All: true, Redactor: redactor})
	return p
}

func TestPoolChanges(t *testing.T) {
	for name, test := range map[string]struct {
		live, after []string
		action      Action
		rolls       int64
		change      string
		code        finding.Code
	}{
		"what controllers record": {live: []string{"note: a", `note: a, machinedeployment.clusters.x-k8s.io/revision: "2"`}, action: ActionNone},
		"a label": {
			after: []string{"tier: a", "tier: b"}, action: ActionApply, change: "spec.template.metadata.labels.tier a b in-place",
		},
		"text written by hand": {
			live: []string{"tier: a", "tier: hush"}, action: ActionApply, change: "spec.template.metadata.labels.tier (redacted) a in-place",
		},
		"a label named version": {
			after: []string{"tier: a", "tier: a, version: b"}, action: ActionApply, change: "spec.template.metadata.labels.version  b in-place",
		},
		"the count": {after: []string{"replicas: 3", "replicas: 5"}, action: ActionApply, change: "spec.replicas 3 5 in-place"},
		"the version": {
			after: []string{"v1.34.3", "v1.35.0"}, action: ActionRoll, rolls: 3, change: "spec.template.spec.version v1.34.3 v1.35.0 roll",
		},
		"a pool at zero": {
			live: []string{"replicas: 3", "replicas: 0"}, after: []string{"replicas: 3", "replicas: 0", "v1.34.3", "v1.35.0"},
			action: ActionRoll, change: "spec.template.spec.version v1.34.3 v1.35.0 roll",
		},
		"paused":            {after: []string{"replicas: 3", "replicas: 3, paused: true"}, code: finding.PoolPaused},
		"Helm's":            {live: []string{"note: a", "meta.helm.sh/release-name: x"}, code: finding.PoolForeign},
		"Argo CD's":         {live: []string{"note: a", `argocd.argoproj.io/tracking-id: "x:y"`}, code: finding.PoolForeign},
		"Flux's":            {live: []string{ourLabels, ourLabels + ", kustomize.toolkit.fluxcd.io/name: x"}, code: finding.PoolForeign},
		"a topology's":      {live: []string{ourLabels, `topology.cluster.x-k8s.io/owned: ""`}, code: finding.PoolForeign},
		"made by hand":      {live: []string{ourLabels, ""}, code: finding.PoolForeign},
		"another Cluster's": {live: []string{"clusterName: prod", "clusterName: other"}, code: finding.PoolRejected},
		"being deleted":     {live: []string{"uid: a", `deletionTimestamp: "2026-01-01T00:00:00Z"`}, code: finding.PoolRejected},
		"out of its range":  {after: []string{"note: a", ranged + "note: a", "replicas: 3", "replicas: 9"}, code: finding.PoolReplicas},
	} {
		t.Run(name, func(t *testing.T) {
			seen := settledPool(t)
			after := object(t, testDeployment, test.after...)
			seen.Objects[1] = facts.PoolObject{Desired: after, Live: object(t, testDeployment, test.live...), After: after}
			p := planPool(seen)
			if test.code != "" {
				if len(p.Findings) != 1 || p.Findings[0].Code != test.code {
					t.Fatalf("want %s, got %+v", test.code, p.Findings)
				}
				return
			}
			pool, changes := p.Pools[0], ""
			for _, c := range pool.Changes {
				changes += fmt.Sprintf("%s %s %s %s", c.Field, c.Old, c.New, c.Cost)
			}
			if pool.Action != test.action || pool.Rolls != test.rolls || changes != test.change || len(p.Findings) > 0 {
				t.Fatalf("got %s, rolling %d, with %q and %v", pool.Action, pool.Rolls, changes, p.Findings)
			}
		})
	}
}

func TestANewTemplateShowsItsFieldsAndNoSecret(t *testing.T) {
	seen := settledPool(t)
	template := object(t, testTemplate, "prod-gpu-1", "prod-gpu-2", `team: a}}"`, `team: b}, token: hunter2}", "machine: {sysctls: {a: b}}"`,
		"strategicPatches", "data: hunter2, strategicPatches")
	deployment, secret := object(t, testDeployment, "prod-gpu-1", "prod-gpu-2"), object(t, testSecret, "aHVudGVyMg==", "aHVudGVyMw==")
	seen.Objects = []facts.PoolObject{
		{Desired: template, After: template}, {Desired: secret, Live: object(t, testSecret), After: secret},
		{Desired: deployment, Live: seen.Objects[1].Live, After: deployment},
	}
	p := planPool(seen)
	for _, want := range []Change{
		{Document: "TalosConfigTemplate prod-gpu-2", Field: "machine.nodeLabels.team", Op: OpChange, Old: "a", New: "b", Cost: CostRoll},
		{Document: "Secret prod-gpu-s", Field: "data.value", Op: OpChange, Old: "(redacted)", New: "(redacted)", Cost: CostInPlace},
	} {
		if !slices.Contains(p.Pools[0].Changes, want) {
			t.Errorf("no %+v in %+v", want, p.Pools[0].Changes)
		}
	}
	// The template and its four fields, the Secret, the reference, and the old template.
	if got := len(p.Pools[0].Changes); got != 8 {
		t.Errorf("%d changes: %+v", got, p.Pools[0].Changes)
	}
	if text, err := json.Marshal(p); err != nil || strings.Contains(string(text), "hunter") || strings.Contains(string(text), "aHVudGVy") {
		t.Errorf("%v: %s", err, text)
	}
}

func TestPoolRequestCount(t *testing.T) {
	for name, test := range map[string]struct {
		desired, live []string
		want          string
	}{
		"fixed":      {live: []string{"replicas: 3", "replicas: 7"}, want: "3"},
		"once fixed": {desired: []string{"note: a", ranged, "replicas: 3,", ""}, want: "3"},
		"once fixed above the range": {
			desired: []string{"note: a", ranged, "replicas: 3,", ""}, live: []string{"replicas: 3", "replicas: 7"}, want: "4",
		},
		"once fixed below the range": {
			desired: []string{"note: a", ranged, "replicas: 3,", ""}, live: []string{"replicas: 3", "replicas: 0"}, want: "1",
		},
		"taken over by an autoscaler": {
			desired: []string{"note: a", ranged, "replicas: 3,", ""}, live: []string{"f:replicas", "f:clusterName"}, want: "<nil>",
		},
	} {
		request := PoolRequest(object(t, testDeployment, test.desired...), object(t, testDeployment, test.live...))
		if got, _, _ := unstructured.NestedFieldNoCopy(request.Object, "spec", "replicas"); fmt.Sprint(got) != test.want {
			t.Errorf("%s: sends %v, not %s", name, got, test.want)
		}
	}
}

func TestPruning(t *testing.T) {
	const set = `{kind: MachineSet, metadata: {name: set}, status: {replicas: 0}, ` +
		`spec: {replicas: 0, template: {spec: {bootstrap: {dataSecretName: prod-gpu-s}}}}}`
	for name, test := range map[string]struct {
		secret, set         []string
		machine, deployment string
		template            []string
		pruned              bool
	}{
		"an empty MachineSet":     {pruned: true},
		"one that wants machines": {set: []string{"spec: {replicas: 0", "spec: {replicas: 1"}},
		"one that is losing them": {set: []string{"status: {replicas: 0", "status: {replicas: 1"}},
		"one that owns a Machine": {machine: "{metadata: {ownerReferences: [{name: set, controller: true}]}}"},
		"one of a paused pool":    {deployment: "{metadata: {name: prod-gpu}, spec: {paused: true}}"},
		"a Machine":               {machine: "{spec: {bootstrap: {dataSecretName: prod-gpu-s}}}"},
		"another MachineDeployment": {
			deployment: "{metadata: {name: other}, spec: {template: {spec: {bootstrap: {dataSecretName: prod-gpu-s}}}}}",
		},
		"a template that is in use":   {template: []string{"strategicPatches", "files: [{secret: prod-gpu-s}], strategicPatches"}},
		"a copy that has the labels":  {secret: []string{"manager: talward", "manager: controller"}},
		"another pool's":              {secret: []string{"pool: gpu", "pool: gpu-s"}},
		"the same pool of a neighbor": {secret: []string{"prod-gpu-s", "test-gpu-s"}},
	} {
		seen := settledPool(t)
		m := seen.Management
		m.Labelled = []*unstructured.Unstructured{object(t, testTemplate, test.template...), object(t, testSecret, test.secret...)}
		m.Sets = append(m.Sets, object(t, set, test.set...))
		if test.machine != "" {
			m.Machines = append(m.Machines, object(t, test.machine))
		}
		if test.deployment != "" {
			m.Deployments = append(m.Deployments, object(t, test.deployment))
		}
		if p := planPool(seen); p.HasWork() != test.pruned || test.pruned && p.Pools[0].Prunes[0].GetName() != "prod-gpu-s" {
			t.Errorf("%s: got %+v", name, p.Pools[0].Changes)
		}
	}
}

func TestAPoolThatChangedAfterItsPlan(t *testing.T) {
	for name, test := range map[string]struct {
		now            []string
		fixed, inPlace bool
		refused        bool
	}{
		"a status":                     {now: []string{"kind: MachineDeployment", "kind: MachineDeployment, status: {phase: Running}"}},
		"a label":                      {now: []string{"tier: a", "tier: b"}, refused: true},
		"made anew":                    {now: []string{"uid: a", "uid: b"}, refused: true},
		"scaled down":                  {now: []string{"replicas: 3", "replicas: 2"}},
		"scaled up, so that more roll": {now: []string{"replicas: 3", "replicas: 4"}, refused: true},
		"scaled up, and none roll":     {now: []string{"replicas: 3", "replicas: 4"}, inPlace: true},
		"a fixed pool scaled":          {now: []string{"replicas: 3", "replicas: 2"}, fixed: true, refused: true},
	} {
		seen := facts.PoolObject{Desired: object(t, testDeployment, "note: a", ranged, "replicas: 3,", ""), Live: object(t, testDeployment)}
		pool := &Pool{Action: ActionRoll, Rolls: 3}
		if test.fixed {
			seen.Desired = seen.Live
		}
		if test.inPlace {
			pool = &Pool{Action: ActionApply}
		}
		if err := pool.Unchanged(seen, object(t, testDeployment, test.now...)); (err != nil) != test.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
