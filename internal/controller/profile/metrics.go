package profile

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
)

var (
	nodesByState = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "talward_profile_nodes", Help: "The nodes that a NodeProfile selects, by whether they meet it.",
	}, []string{"profile", "state"})
	changesByOutcome = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "talward_profile_changes_total", Help: "Attempts to bring a node to a Managed NodeProfile, by outcome.",
	}, []string{"profile", "outcome"})
)

func (r *reconciler) measure(profiles []*judged) {
	var names []string
	for _, p := range profiles {
		names = append(names, p.Name)
		for _, state := range []nodeprofile.State{nodeprofile.Met, nodeprofile.Unmet, nodeprofile.Unknown} {
			nodesByState.WithLabelValues(p.Name, string(state)).Set(float64(p.count(state)))
		}
	}
	for _, name := range r.measured {
		if !slices.Contains(names, name) {
			nodesByState.DeletePartialMatch(prometheus.Labels{"profile": name})
			changesByOutcome.DeletePartialMatch(prometheus.Labels{"profile": name})
		}
	}
	r.measured = names
}
