package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

func oneCondition(apiVersion, kind, expression string) spec.Gates {
	text := func(value string) spec.Text { return spec.Text{Value: value} }
	return spec.Gates{Conditions: []spec.Condition{{
		Block:      spec.Block{Source: finding.Source{File: "cluster.yaml", Line: 7}},
		APIVersion: text(apiVersion), Kind: text(kind), Namespace: text("db"), Selector: text("app=pg"),
		Expression: text(expression), Message: text("Postgres is 100% busy"),
	}}}
}

func TestConditions(t *testing.T) {
	ready := func(counts ...any) facts.Conditions {
		var matched facts.Matched
		for i, count := range counts {
			object := facts.Object{Name: fmt.Sprint("db/pg", i), Fields: map[string]any{"primary": "w2"}}
			if count != nil {
				object.Fields["ready"] = count
			}
			matched.Objects = append(matched.Objects, object)
		}
		return facts.Conditions{matched}
	}
	const enough = "object.ready >=\n  2"
	for _, c := range []struct {
		expression string
		seen       facts.Conditions
		want       []string
	}{
		{enough, ready(2, 3), nil},
		{"object.primary != node && node == 'w1'", ready(2), nil},
		{enough, ready(2, 1), []string{
			"Postgres is 100% busy: object.ready >= 2 is false for StatefulSet db/pg1\n",
			"kubectl get statefulset.v1.apps pg1 --namespace db --output yaml",
		}},
		{enough, ready(0, 0, 0, 0, 0, 0, 0), []string{"db/pg4 and 2 more"}},
		{
			enough, ready(1, nil),
			[]string{"false for StatefulSet db/pg0", "cannot be evaluated for StatefulSet db/pg1: no such key: ready", "has()"},
		},
		{enough, ready("two"), []string{"no such overload"}},
		{"object.ready", ready(1), []string{"must be true or false"}},
		{"object.", ready(1), []string{"does not compile"}},
		{enough, ready(), []string{"matches no StatefulSet with labels app=pg in namespace db"}},
		{enough, facts.Conditions{{Problem: "forbidden"}}, []string{"StatefulSet cannot be read: forbidden"}},
		{enough, nil, []string{"cannot be read"}},
	} {
		target := Target{Name: "W1.example", NodeName: "w1"}
		findings := Conditions(&facts.Cluster{Conditions: c.seen}, oneCondition("apps/v1", "StatefulSet", c.expression), target)
		if (len(findings) == 0) != (c.want == nil) {
			t.Errorf("%s over %v: got %v", c.expression, c.seen, findings)
		}
		wantText(t, findings, c.want...)
		for _, f := range findings {
			if f.Code != finding.ConditionUnmet || f.Severity != finding.Error || f.Source.Line != 7 || f.Node != "W1.example" {
				t.Errorf("%s: got %#v", c.expression, f)
			}
		}
	}
}

func TestAConditionNeverQuotesASecret(t *testing.T) {
	seen := &facts.Cluster{Conditions: facts.Conditions{{Objects: []facts.Object{
		{Name: "db/login", Fields: map[string]any{"data": map[string]any{"password": "aHVudGVyMg"}}},
	}}}}
	const quoting = "object.data[object.data.password] == ''"
	wantText(t, Conditions(seen, oneCondition("v1", "ConfigMap", quoting), Target{}), "aHVudGVyMg")
	expressions := []string{quoting, "object.data.password == ''", "object.data.password", "timestamp(object.data.password) > timestamp(0)"}
	for _, expression := range expressions {
		findings := Conditions(seen, oneCondition("v1", "Secret", expression), Target{})
		if len(findings) != 1 || strings.Contains(findings[0].Message+findings[0].Fix, "aHVudGVyMg") ||
			strings.Contains(findings[0].Fix, "yaml") {
			t.Errorf("%s: got %#v", expression, findings)
		}
	}
}
