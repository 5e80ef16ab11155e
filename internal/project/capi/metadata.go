package capi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/metadata"
)

// machineLabels returns the labels that Cluster API copies from a Machine to its Node.
func machineLabels(s spec.Settings) map[string]string { return labelsWhere(s, true) }

// kubeletLabels returns the others, which a machine has to be born with.
func kubeletLabels(s spec.Settings) map[string]string { return labelsWhere(s, false) }

func labelsWhere(s spec.Settings, onMachine bool) map[string]string {
	labels := map[string]string{}
	for _, label := range metadata.Labels(s) {
		if metadata.OnMachine(label.Key) == onMachine {
			labels[label.Key] = label.Value
		}
	}
	return labels
}

// AnnotationOnMachine reports whether Cluster API copies an annotation from a Machine to its Node.
func AnnotationOnMachine(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix("."+prefix, ".node.cluster.x-k8s.io")
}

func machineAnnotations(s spec.Settings) map[string]string {
	annotations := map[string]string{}
	for _, annotation := range s.Annotations {
		if AnnotationOnMachine(annotation.Key.Value) {
			annotations[annotation.Key.Value] = annotation.Value.Value
		}
	}
	return annotations
}

// SortedTaints returns the taints in an order that does not depend on the file's.
func SortedTaints(s spec.Settings) []spec.Taint {
	return slices.SortedFunc(slices.Values(s.Taints), func(a, b spec.Taint) int {
		return cmp.Or(cmp.Compare(a.Key.Value, b.Key.Value), cmp.Compare(a.Effect.Value, b.Effect.Value))
	})
}

func taintsOf(s spec.Settings) (taints []corev1.Taint) {
	for _, taint := range SortedTaints(s) {
		taints = append(taints, corev1.Taint{Key: taint.Key.Value, Value: taint.Value.Value, Effect: corev1.TaintEffect(taint.Effect.Value)})
	}
	return taints
}

// joinLabels writes labels as both the kubelet's flag and the autoscaler read them.
func joinLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}

// splitPairs reads a kubelet flag such as a=1,b=2.
func splitPairs(flag, separator string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(flag, ",") {
		if key, value, found := strings.Cut(pair, separator); found {
			pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return pairs
}
