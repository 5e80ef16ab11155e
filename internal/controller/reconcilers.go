package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/talward/talward/internal/controller/access"
	"github.com/talward/talward/internal/controller/profile"
	"github.com/talward/talward/internal/controller/report"
)

// addReconcilers adds the reconciler of each resource.
func addReconcilers(m manager.Manager, o Options, talos *access.Source, events *report.Events) error {
	return profile.Add(m, profile.Options{Talos: talos, Events: events, Dir: o.WorkDir, Timeout: o.Timeout})
}
