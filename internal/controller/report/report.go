// Package report puts findings where a cluster's users look: in a resource's
// status, and in Events.
package report

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
)

// These keep a status small, whatever the cluster's size and whatever a node says.
const (
	// MaxNodes is how many nodes a finding names.
	MaxNodes    = 50
	maxFindings = 20
	maxText     = 8 << 10
)

// Findings returns findings for a status: errors first, and those that differ only
// in their node as one.
func Findings(findings finding.List) (converted []v1alpha1.Finding) {
	merged := findings.Merged()
	if rest := len(merged) - maxFindings + 1; rest > 1 {
		last := merged[maxFindings-1]
		merged = append(merged[:maxFindings-1], finding.Finding{
			Code: last.Code, Severity: last.Severity, Message: fmt.Sprintf("%d more findings are left out until the ones above are settled", rest),
		})
	}
	for _, f := range merged {
		shown := min(len(f.Nodes), MaxNodes)
		converted = append(converted, v1alpha1.Finding{
			Code: string(f.Code), Severity: string(f.Severity), Node: f.Node, Nodes: f.Nodes[:shown], MoreNodes: int32(len(f.Nodes) - shown),
			Message: Text(redact.Shapes(f.Message)), Fix: Text(f.Fix),
		})
	}
	return converted
}

// Text makes a text fit to store: no terminal escapes, no password in a URL or an assignment, and not too long.
func Text(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, new(redact.Set).Scrub(text))
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return text
}

// Events writes Events in the core API. client-go's recorders would cut a patch off at
// 1 KiB, or fold findings about different nodes into one.
type Events struct{ Client client.Client }

// Finding records a finding with its fix. Its code is the Event's reason.
func (e *Events) Finding(ctx context.Context, about client.Object, f v1alpha1.Finding) {
	kind, message := corev1.EventTypeWarning, f.Message
	if f.Severity == string(finding.Note) {
		kind = corev1.EventTypeNormal
	}
	if nodes := nodesOf(f); nodes != "" {
		message = nodes + ": " + message
	}
	if f.Fix != "" {
		message += "\nfix: " + f.Fix
	}
	e.Record(ctx, about, kind, f.Code, message)
}

func nodesOf(f v1alpha1.Finding) string {
	switch {
	case f.MoreNodes > 0:
		return fmt.Sprintf("%s and %d more", strings.Join(f.Nodes, ", "), f.MoreNodes)
	case len(f.Nodes) > 0:
		return strings.Join(f.Nodes, ", ")
	}
	return f.Node
}

// Record writes an Event, or moves the time of an equal one. A failure is only logged,
// since the status says the same.
func (e *Events) Record(ctx context.Context, about client.Object, kind, reason, message string) {
	gvk, err := e.Client.GroupVersionKindFor(about)
	if err != nil {
		log.FromContext(ctx).Error(err, "no Event was written", "reason", reason)
		return
	}
	namespace, now := about.GetNamespace(), metav1.Now()
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	sum := sha256.Sum256(fmt.Append(nil, about.GetUID(), reason, message))
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      fmt.Sprintf("%s.%x", strings.TrimRight(fmt.Sprintf("%.200s", about.GetName()), ".-"), sum[:8]),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: about.GetNamespace(), Name: about.GetName(), UID: about.GetUID(),
		},
		Type: kind, Reason: reason, Message: Text(message), Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: corev1.EventSource{Component: "talward-controller"},
	}
	if err = e.Client.Create(ctx, event); apierrors.IsAlreadyExists(err) {
		stamp, _ := now.MarshalJSON()
		err = e.Client.Patch(ctx, event, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"lastTimestamp":%s}`, stamp)))
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "no Event was written", "reason", reason)
	}
}
