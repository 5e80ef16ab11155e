package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/talward/talward/internal/controller/access"
	"github.com/talward/talward/internal/controller/ownpod"
	"github.com/talward/talward/internal/controller/profile"
	"github.com/talward/talward/internal/controller/repair"
	"github.com/talward/talward/internal/controller/report"
	"github.com/talward/talward/internal/run/live"
)

// addReconcilers adds the reconciler of each resource.
func addReconcilers(m manager.Manager, o Options, talos *access.Source, events *report.Events) error {
	// Sessions that share the folder take turns.
	cluster := live.Access{Kubernetes: m.GetConfig(), Talos: talos.Credentials, Dir: o.WorkDir}
	ownPod := ownpod.Gate{Cache: m.GetClient(), Fresh: m.GetAPIReader(), Namespace: o.Namespace}
	if err := profile.Add(m, profile.Options{Talos: talos, Access: cluster, OwnPod: ownPod, Events: events, Timeout: o.Timeout}); err != nil {
		return err
	}
	return repair.Add(m, repair.Options{
		Enabled: o.Repair, Access: cluster, OwnPod: ownPod, Events: events, Timeout: o.Timeout, Namespace: o.Namespace,
	})
}
