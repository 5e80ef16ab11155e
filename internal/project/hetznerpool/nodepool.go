package hetznerpool

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	hetznerv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/project/manifest"
)

var nodePoolKind = schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"}

// nodePoolSpec is as much of Karpenter's type as is written here. The CLI does not link Karpenter.
type nodePoolSpec struct {
	Template struct {
		Metadata struct {
			Labels      map[string]string `json:"labels,omitempty"`
			Annotations map[string]string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec claimSpec `json:"spec"`
	} `json:"template"`
	Disruption disruption        `json:"disruption"`
	Limits     map[string]string `json:"limits,omitempty"`
	Weight     int64             `json:"weight,omitempty"`
}

type claimSpec struct {
	NodeClassRef           classRef                         `json:"nodeClassRef"`
	Requirements           []corev1.NodeSelectorRequirement `json:"requirements"`
	Taints                 []corev1.Taint                   `json:"taints,omitempty"`
	StartupTaints          []corev1.Taint                   `json:"startupTaints,omitempty"`
	ExpireAfter            string                           `json:"expireAfter"`
	TerminationGracePeriod string                           `json:"terminationGracePeriod,omitempty"`
}

type classRef struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

type disruption struct {
	ConsolidationPolicy string   `json:"consolidationPolicy"`
	ConsolidateAfter    string   `json:"consolidateAfter"`
	Budgets             []budget `json:"budgets"`
}

type budget struct {
	Nodes   string   `json:"nodes"`
	Reasons []string `json:"reasons"`
}

func (b builder) nodePool() (*unstructured.Unstructured, finding.List) {
	pool := &nodePoolSpec{Disruption: b.disruption(), Limits: mapOf(b.Limits), Weight: int64(b.Weight.Value)}
	// Karpenter plans with these, and copies them to each Node with rights that no kubelet has.
	template := &pool.Template
	template.Metadata.Labels, template.Metadata.Annotations = map[string]string{}, mapOf(b.Worker.Annotations)
	for _, label := range metadata.Labels(b.Worker.Settings) {
		template.Metadata.Labels[label.Key] = label.Value
	}
	template.Spec = claimSpec{
		NodeClassRef: classRef{hetznerv1.Group, hetznerv1.Kind, b.Name}, Requirements: b.requirements(),
		// Karpenter's own default drains every server after 30 days, with no regard for the budgets.
		ExpireAfter: cmp.Or(b.Disruption.ExpireAfter.Value, "Never"), TerminationGracePeriod: b.Disruption.TerminationGracePeriod.Value,
	}
	template.Spec.Taints, template.Spec.StartupTaints = b.taints()
	return b.object(nodePoolKind, pool, b.Patches.NodePool,
		manifest.Fixed("", "spec", "template", "spec", "nodeClassRef"),
		manifest.Fixed("the pool's labels", "spec", "template", "metadata", "labels"),
		manifest.Fixed("the pool's taints", "spec", "template", "spec", "taints"),
		manifest.Fixed("hetzner.startupTaints", "spec", "template", "spec", "startupTaints"))
}

func (b builder) requirements() (all []corev1.NodeSelectorRequirement) {
	add := func(key string, values []string) {
		if len(values) > 0 {
			all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: set(values)})
		}
	}
	add(corev1.LabelArchStable, b.Archs)
	add(corev1.LabelInstanceTypeStable, spec.Values(b.ServerTypes))
	add(hetznerv1.LabelServerFamily, spec.Values(b.ServerFamilies))
	return all
}

// taints sorts out those that an agent lifts. Were one a lasting taint, Karpenter would order no server
// for a pod that does not tolerate it.
func (b builder) taints() (lasting, startup []corev1.Taint) {
	for i, given := range slices.Concat(b.StartupTaints, b.Worker.Taints) {
		taint := corev1.Taint{Key: given.Key.Value, Value: given.Value.Value, Effect: corev1.TaintEffect(given.Effect.Value)}
		if i < len(b.StartupTaints) || metadata.IsLifted(taint.Key) {
			startup = append(startup, taint)
		} else {
			lasting = append(lasting, taint)
		}
	}
	for _, taints := range [][]corev1.Taint{lasting, startup} {
		slices.SortFunc(taints, func(a, b corev1.Taint) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect)) })
	}
	return lasting, startup
}

// disruption keeps a server for a while: every started hour is paid for, so one that goes at
// once and is ordered again for the next pod costs twice.
func (b builder) disruption() disruption {
	// The cluster file has checked that this is a count or a percentage.
	digits, isShare := strings.CutSuffix(b.MaxUnavailable.Value, "%")
	count, _ := strconv.Atoi(strings.TrimSpace(digits))
	atOnce := strconv.Itoa(min(max(count, 1), math.MaxInt32))
	if isShare {
		atOnce += "%"
	}
	return disruption{
		ConsolidationPolicy: cmp.Or(b.Disruption.Consolidate.Value, "WhenEmptyOrUnderutilized"),
		ConsolidateAfter:    cmp.Or(b.Disruption.ConsolidateAfter.Value, "30m"),
		// Deleting an empty server disrupts nothing.
		Budgets: []budget{{atOnce, []string{"Drifted", "Underutilized"}}, {"100%", []string{"Empty"}}},
	}
}
