package plan

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/model/facts"
)

// references returns what the Machine spec at a path refers to.
func references(object *unstructured.Unstructured, spec ...string) []objectID {
	if object == nil {
		return nil
	}
	at := func(path ...string) string { return textAt(object, slices.Concat(spec, path)...) }
	return []objectID{
		{at("bootstrap", "configRef", "kind"), at("bootstrap", "configRef", "name")},
		{"Secret", at("bootstrap", "dataSecretName")},
		{at("infrastructureRef", "kind"), at("infrastructureRef", "name")},
	}
}

// templateOf returns what a MachineDeployment or a MachineSet makes its machines from.
func templateOf(object *unstructured.Unstructured) []objectID {
	return references(object, "spec", "template", "spec")
}

// unused returns the pool's old objects that nothing refers to, given what its MachineDeployment is to be.
func unused(pool *facts.Pool, m *facts.Management, deployment *unstructured.Unstructured) []*unstructured.Unstructured {
	used := templateOf(deployment)
	for _, object := range pool.Objects {
		used = append(used, idOf(object.Desired))
	}
	for _, other := range m.Deployments {
		if deployment == nil || other.GetName() != deployment.GetName() {
			used = append(used, templateOf(other)...)
		}
	}
	owners := map[string]bool{}
	for _, machine := range m.Machines {
		used = append(used, references(machine, "spec")...)
		if owner := metav1.GetControllerOf(machine); owner != nil {
			owners[owner.Name] = true
		}
	}
	// A paused MachineDeployment starts no roll, and scales the MachineSet that it has.
	paused := slices.ContainsFunc(append([]*unstructured.Unstructured{deployment}, m.Deployments...), func(d *unstructured.Unstructured) bool {
		if d == nil || d.GetName() != pool.Deployment().Desired.GetName() {
			return false
		}
		is, _, _ := unstructured.NestedBool(d.Object, "spec", "paused")
		return is
	})
	for _, set := range m.Sets {
		// A MachineSet that does not say how many it wants has one by default.
		wants, has := cmp.Or(numberAt(set, "spec", "replicas"), new(int64(1))), cmp.Or(numberAt(set, "status", "replicas"), new(int64(0)))
		if paused || *wants > 0 || *has > 0 || owners[set.GetName()] {
			used = append(used, templateOf(set)...)
		}
	}

	return slices.DeleteFunc(slices.Clone(m.Labelled), func(object *unstructured.Unstructured) bool {
		// A template can take a file or a password from a Secret.
		mentioned := object.GetKind() == "Secret" && slices.ContainsFunc(m.Labelled, func(template *unstructured.Unstructured) bool {
			return slices.Contains(used, idOf(template)) && mentions(template.Object["spec"], object.GetName())
		})
		return !belongs(object, pool.Deployment().Desired) || mentioned ||
			slices.Contains(used, idOf(object)) || object.GetDeletionTimestamp() != nil
	})
}

func mentions(value any, name string) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if mentions(item, name) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return mentions(item, name) })
	}
	return value == name
}

// StillUnused returns those of the plan's prunes that nothing refers to now.
func (p *Pool) StillUnused(now *facts.Management) []*unstructured.Unstructured {
	return slices.DeleteFunc(unused(p.Seen, now, nil), func(object *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(p.Prunes, func(shown *unstructured.Unstructured) bool { return shown.GetUID() == object.GetUID() })
	})
}
