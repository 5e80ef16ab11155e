package kube

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/model/spec"
)

func TestReadConditions(t *testing.T) {
	const a, b = "{metadata: {namespace: db, name: a}, count: 1}", "{metadata: {namespace: db, name: b}, count: 2}"
	client := answering(t, map[string]string{
		"/api/v1": "resources: [{name: nodes/status, kind: Node}, {name: nodes, kind: Node}, " +
			"{name: secrets, kind: Secret, namespaced: true}]",
		"/api/v1/nodes":   "items: [{metadata: {name: w1}, count: 0.5}]",
		"/api/v1/secrets": "",
		"/apis/down/v1":   "",
		"/apis/apps/v1":   "resources: [{name: deployments, kind: Deployment, namespaced: true}]",

		"/apis/apps/v1/deployments?fieldSelector=metadata.name%3Db":      "items: [" + a + ", " + b + "]",
		"/apis/apps/v1/namespaces/db/deployments?labelSelector=app%3Dpg": "items: [" + a + ", " + b + "]",
		"/apis/apps/v1/namespaces/empty/deployments":                     "items: []",
	})
	cases := []struct{ apiVersion, kind, namespace, name, selector, want string }{
		{"v1", "Node", "", "", "", "w1 v1 Node float64;"},
		{"apps/v1", "Deployment", "", "b", "", "db/b apps/v1 Deployment int64;"},
		{"apps/v1", "Deployment", "db", "", "app=pg", "db/a apps/v1 Deployment int64;db/b apps/v1 Deployment int64;"},
		{"apps/v1", "Deployment", "empty", "", "", ""},
		{"apps/v1", "Deploymnt", "", "", "", "apps/v1 has no kind Deploymnt"},
		{"apps/v2", "Deployment", "", "", "", "the cluster does not serve apps/v2"},
		{"v1", "Node", "db", "", "", "a Node has no namespace"},
		{"v1", "Secret", "", "", "", "not for you"},
		{"down/v1", "Thing", "", "", "", "not for you"},
	}
	var gates spec.Gates
	for _, c := range cases {
		gates.Conditions = append(gates.Conditions, spec.Condition{
			APIVersion: spec.Text{Value: c.apiVersion}, Kind: spec.Text{Value: c.kind},
			Namespace: spec.Text{Value: c.namespace}, Name: spec.Text{Value: c.name}, Selector: spec.Text{Value: c.selector},
		})
	}
	seen := client.ReadConditions(t.Context(), gates)
	for i, c := range cases {
		got := seen[i].Problem
		for _, object := range seen[i].Objects {
			got += fmt.Sprintf("%s %s %s %T;", object.Name, object.Fields["apiVersion"], object.Fields["kind"], object.Fields["count"])
		}
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
