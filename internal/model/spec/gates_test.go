package spec

import (
	"strings"
	"testing"
)

func TestConditionsAreCheckedAtLoad(t *testing.T) {
	const pod = "apiVersion: v1; kind: Pod; expression: object.on; "
	for keys, want := range map[string]string{
		pod + "message: m": "",
		pod + "namespace: db; selector: a=b,c notin (d),!e":                      "",
		"apiVersion: ceph.rook.io/v1; kind: K; name: a:b; expression: node > ''": "",

		"apiVersion: v1; kind: Pod":   "cluster.yaml:9: gates.conditions needs expression",
		"kind: Pod; expression: true": "cluster.yaml:9: gates.conditions needs apiVersion",

		"apiVersion: v1; kind: Pod; expression: self.on": "cluster.yaml:11: the expression does not compile: undeclared reference to 'self'",
		"apiVersion: v1; kind: Pod; expression: ''":      "cluster.yaml:11: the expression does not compile: it is empty",
		"apiVersion: v1; kind: Pod; expression: 1 + 1":   "cluster.yaml:11: the expression does not compile: it must be true or false",

		"apiVersion: apps/v1/pods; kind: Pod; expression: true": "cluster.yaml:9: apiVersion",
		"apiVersion: ../v1; kind: Pod; expression: true":        "cluster.yaml:9: apiVersion",
		"apiVersion: v1; kind: pods/log; expression: true":      "cluster.yaml:10: kind",

		pod + "namespace: ''":        "cluster.yaml:12: namespace",
		pod + "name: ''":             "cluster.yaml:12: name is empty",
		pod + "name: a; selector: b": "cluster.yaml:13: a condition may have only one of name and selector",
		pod + "selector: a b":        "cluster.yaml:12: selector",
		pod + "selector: {a: b}":     "cluster.yaml:12: gates.conditions.selector must be a single value",
	} {
		_, findings := Parse("cluster.yaml", []byte(head+"gates:\n  conditions:\n    - "+strings.ReplaceAll(keys, "; ", "\n      ")+"\n"+pools))
		if want == "" && len(findings) > 0 || want != "" && (len(findings) != 1 || !strings.HasPrefix(findings.Error(), want)) {
			t.Errorf("%s: got %q, want %q", keys, findings.Error(), want)
		}
	}
}
