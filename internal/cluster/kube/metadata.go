package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/metadata"
)

// OwnedAnnotation lists, with commas, the labels and the taints (as key:Effect) that
// talward has set on a Node. It removes no one else's.
const OwnedAnnotation = "talward.dev/owned"

func ownedOn(node *corev1.Node) []string {
	return strings.FieldsFunc(node.Annotations[OwnedAnnotation], func(r rune) bool { return r == ',' })
}

// talosKeys reads one of Talos's lists of what it has set. One that Talos could not read either counts as empty.
func talosKeys(node *corev1.Node, annotation string) (keys []string) {
	if json.Unmarshal([]byte(node.Annotations[annotation]), &keys) != nil {
		return nil
	}
	return keys
}

// disown takes keys off one of those lists.
func disown(node *corev1.Node, annotation string, keys []string) {
	if len(keys) == 0 {
		return
	}
	kept := slices.DeleteFunc(talosKeys(node, annotation), func(key string) bool { return slices.Contains(keys, key) })
	if text, err := json.Marshal(kept); err == nil && len(kept) > 0 {
		node.Annotations[annotation] = string(text)
	} else {
		delete(node.Annotations, annotation)
	}
}

// SetMetadata brings a Node's labels and taints in line, in one update.
func (c *Client) SetMetadata(ctx context.Context, name string, wanted metadata.Wanted) error {
	return c.updateNode(ctx, name, func(node *corev1.Node) bool {
		seen := describe(node)
		edits, owned := wanted.Edits(seen), wanted.Owned()
		labels, taints := wanted.Stranded(seen)
		if len(edits)+len(labels)+len(taints) == 0 && slices.Equal(owned, seen.Owned) {
			return false
		}
		disown(node, constants.AnnotationOwnedLabels, labels)
		disown(node, constants.AnnotationOwnedTaints, taints)
		for _, edit := range edits {
			taint := corev1.Taint{Key: edit.Key, Value: edit.Value, Effect: corev1.TaintEffect(edit.Effect)}
			switch {
			case edit.Effect != "":
				if node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(has corev1.Taint) bool { return has.MatchTaint(&taint) }); !edit.Remove {
					node.Spec.Taints = append(node.Spec.Taints, taint)
				}
			case edit.Remove:
				delete(node.Labels, edit.Key)
			default:
				metav1.SetMetaDataLabel(&node.ObjectMeta, edit.Key, edit.Value)
			}
		}
		if delete(node.Annotations, OwnedAnnotation); len(owned) > 0 {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, OwnedAnnotation, strings.Join(owned, ","))
		}
		return true
	})
}

// Restore gives a Node those of the labels and taints that it lacks.
func (c *Client) Restore(ctx context.Context, name string, labels map[string]string, taints []facts.Taint) error {
	return c.updateNode(ctx, name, func(node *corev1.Node) (changed bool) {
		for key, value := range labels {
			if _, has := node.Labels[key]; !has {
				metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
				changed = true
			}
		}
		for _, kept := range taints {
			taint := corev1.Taint{Key: kept.Key, Value: kept.Value, Effect: corev1.TaintEffect(kept.Effect)}
			if !slices.ContainsFunc(node.Spec.Taints, func(has corev1.Taint) bool { return has.MatchTaint(&taint) }) {
				node.Spec.Taints, changed = append(node.Spec.Taints, taint), true
			}
		}
		return changed
	})
}
