package spec

import (
	"reflect"
	"regexp"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/condition"
)

var (
	apiVersionPattern = regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[a-z][a-z0-9-]*$`)
	kindPattern       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

// ParseGates reads a gates block by itself. name stands for its file.
func ParseGates(name string, text []byte) (gates Gates, _ finding.List) {
	root, err := yamlfile.ParseOne(name, text)
	if err != nil || root == nil {
		return gates, finding.From(err, finding.Syntax)
	}
	d := &decoder{file: name}
	d.value(root, reflect.ValueOf(&gates).Elem(), place{path: "gates", line: 1})
	d.gates(gates)
	return gates, d.findings
}

func (d *decoder) gates(g Gates) {
	for _, condition := range g.Conditions {
		d.condition(condition)
	}
	for _, code := range g.Ceph.AllowWarnings {
		if !cephCheck.MatchString(code.Value) {
			d.findings.Add(finding.InvalidValue.Warnf("gates.ceph.allowWarnings: "+
				"%q is not the code of a Ceph health check, so it allows nothing", code.Value).
				At(code.Source).Fixf("write the code as ceph health detail prints it, such as RECENT_CRASH"))
		}
	}
}

// condition finds now what would otherwise shut the gate in the middle of the work.
func (d *decoder) condition(c Condition) {
	if c.APIVersion.IsSet() && !apiVersionPattern.MatchString(c.APIVersion.Value) {
		d.invalid(c.APIVersion.Source, "apiVersion %q is not a group and version such as apps/v1", c.APIVersion.Value)
	}
	if c.Kind.IsSet() && !kindPattern.MatchString(c.Kind.Value) {
		d.invalid(c.Kind.Source, "kind %q is not a kind such as Deployment", c.Kind.Value)
	}
	if c.Namespace.IsSet() && len(validation.IsDNS1123Label(c.Namespace.Value)) > 0 {
		d.invalid(c.Namespace.Source, "namespace %q is not the name of a namespace; leave it out for all of them", c.Namespace.Value)
	}
	if c.Name.IsSet() && c.Name.Value == "" {
		d.invalid(c.Name.Source, "name is empty; leave it out for every object of the kind")
	}
	if c.Name.IsSet() && c.Selector.IsSet() {
		d.invalid(c.Selector.Source, "a condition may have only one of name and selector")
	}
	if _, err := labels.Parse(c.Selector.Value); err != nil {
		d.invalid(c.Selector.Source, "selector %q is not a label selector such as app=db,tier!=test: %v", c.Selector.Value, err)
	}
	if !c.Expression.IsSet() {
		return
	}
	if _, err := condition.Compile(c.Expression.Value); err != nil {
		d.findings.Add(finding.InvalidValue.Errorf("the expression does not compile: %v", err).At(c.Expression.Source).
			Fixf("write CEL over object and node, such as object.status.readyReplicas >= 2"))
	}
}
