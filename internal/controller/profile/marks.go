package profile

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
)

const markValue = "true"

// markEdits returns, for each Node that needs any, the labels to set or with nil to remove.
// The marks of a deleted profile go because nothing claims them, so it needs no finalizer.
func markEdits(profiles []*judged, nodes []nodeprofile.Node) map[string]map[string]*string {
	type mark struct{ node, label string }
	claimed, frozen := map[mark]bool{}, map[string]bool{}
	edits := map[string]map[string]*string{}
	edit := func(m mark, value *string) {
		if edits[m.node] == nil {
			edits[m.node] = map[string]*string{}
		}
		edits[m.node][m.label] = value
	}
	for _, p := range profiles {
		// A typo must not end the pods that select the mark.
		frozen[p.Label()] = p.Findings.HasErrors()
		edited := p.resource.Generation != p.resource.Status.ObservedGeneration
		for _, v := range p.verdicts {
			m := mark{v.Node.Name, p.Label()}
			// Settings that nobody has seen say nothing about an edited profile.
			claimed[m] = v.State == nodeprofile.Met || v.Lapsed && (!edited || !p.SetsCPUs() || v.Node.Report.Kubelet != nil)
			if v.State == nodeprofile.Met && v.Node.Labels[m.label] != markValue {
				edit(m, new(markValue))
			}
		}
	}
	for _, node := range nodes {
		for label := range node.Labels {
			if m := (mark{node.Name, label}); strings.HasPrefix(label, v1alpha1.ProfileLabelPrefix) && !claimed[m] && !frozen[label] {
				edit(m, nil)
			}
		}
	}
	return edits
}

// mark comes before the status, so that a profile is Ready only once its Nodes can be selected.
func (r *reconciler) mark(ctx context.Context, profiles []*judged, nodes []nodeprofile.Node) error {
	var failures []error
	edits := markEdits(profiles, nodes)
	for _, node := range nodes {
		labels := edits[node.Name]
		if labels == nil {
			continue
		}
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels}})
		if err == nil {
			named := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
			err = client.IgnoreNotFound(r.client.Patch(ctx, named, client.RawPatch(types.MergePatchType, patch)))
		}
		failures = append(failures, err)
		for _, p := range profiles {
			if _, concerned := labels[p.Label()]; concerned && err != nil {
				p.problems.Add(finding.Failed.Errorf("the label %s cannot be written: %s", p.Label(), kube.Reason(err)).On(node.Name))
			}
		}
	}
	return errors.Join(failures...)
}
