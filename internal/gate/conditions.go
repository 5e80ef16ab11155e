package gate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/condition"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Conditions refuses while one of the user's own conditions is not known to hold.
func Conditions(seen *facts.Cluster, file spec.Gates, t Target) (findings finding.List) {
	for i, c := range file.Conditions {
		matched := facts.Matched{Problem: cmp.Or(seen.Kubernetes.Problem, "it was not asked for")}
		if i < len(seen.Conditions) {
			matched = seen.Conditions[i]
		}
		for _, f := range judgeCondition(c, matched, t.kubernetesName()) {
			findings.Add(f.On(t.Name).At(c.Source))
		}
	}
	return findings
}

func judgeCondition(c spec.Condition, matched facts.Matched, node string) (findings finding.List) {
	kind, code := c.Kind.Value, finding.ConditionUnmet
	expression, err := condition.Compile(c.Expression.Value)
	switch {
	case err != nil:
		return finding.List{code.Errorf("the expression does not compile: %v", err).Fixf("correct the expression")}
	case matched.Problem != "":
		return finding.List{code.Errorf("the condition's %s cannot be read: %s", kind, matched.Problem).
			Fixf("compare its apiVersion, kind and namespace with what kubectl api-resources lists")}
	case len(matched.Objects) == 0:
		return finding.List{code.Errorf("the condition matches no %s%s", kind, conditionScope(c)).
			Fixf("correct it, or take it out. To see what there is: %s --all-namespaces --show-labels", kubectlGet(c))}
	}

	var unmet, broken []string
	var reason error
	for _, object := range matched.Objects {
		if holds, err := expression.Holds(object.Fields, node); err != nil {
			broken, reason = append(broken, object.Name), cmp.Or(reason, err)
		} else if !holds {
			unmet = append(unmet, object.Name)
		}
	}
	if len(unmet) > 0 {
		message := fmt.Sprintf("%s is false for %s %s", strings.Join(strings.Fields(c.Expression.Value), " "), kind, finding.FewOf(unmet))
		if own := strings.TrimSpace(c.Message.Value); own != "" {
			message = own + ": " + message
		}
		findings.Add(code.Errorf("%s", message).Listing(finding.FewOf(unmet)).
			Fixf("wait until it holds, or see why it does not: %s", showObject(c, unmet[0])))
	}
	if len(broken) > 0 {
		why := reason.Error()
		// CEL quotes the value that it stumbled over.
		if kind == "Secret" && !errors.Is(reason, condition.ErrTooCostly) {
			why = "the reason is not shown, as it may quote the Secret"
		}
		findings.Add(code.Errorf("the condition cannot be evaluated for %s %s: %s", kind, finding.FewOf(broken), why).
			Fixf("guard a field that may be absent with has(), and compare the expression with the object: %s", showObject(c, broken[0])))
	}
	return findings
}

func conditionScope(c spec.Condition) (scope string) {
	if c.Name.Value != "" {
		scope += " named " + c.Name.Value
	}
	if c.Selector.Value != "" {
		scope += " with labels " + c.Selector.Value
	}
	if c.Namespace.Value != "" {
		scope += " in namespace " + c.Namespace.Value
	}
	return scope
}

// kubectlGet names the group too, as kinds such as Cluster are in several.
func kubectlGet(c spec.Condition) string {
	resource := strings.ToLower(c.Kind.Value)
	if group, version, grouped := strings.Cut(c.APIVersion.Value, "/"); grouped {
		resource += "." + version + "." + group
	}
	return "kubectl get " + resource
}

func showObject(c spec.Condition, object string) string {
	command := kubectlGet(c) + " " + shell.Word(object)
	if namespace, name, namespaced := strings.Cut(object, "/"); namespaced {
		command = kubectlGet(c) + " " + shell.Word(name) + " --namespace " + shell.Word(namespace)
	}
	if c.Kind.Value == "Secret" {
		return command
	}
	return command + " --output yaml"
}
