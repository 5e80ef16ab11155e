package execute

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
)

// renderGrace is how long Talos has to render a manifest anew before it is taken that the
// change makes no difference to that.
const renderGrace = 10 * time.Second

// syncManifests updates and deletes what Talos only creates, such as kube-proxy and CoreDNS.
func (o *operation) syncManifests(ctx context.Context) error {
	sync := o.entry.DueSync()
	rendered, err := o.awaitRendering(ctx, sync)
	if err != nil {
		return err
	}
	objects := plan.InSync(sync, rendered)
	if written, err := o.writeManifests(ctx, sync, objects); err != nil {
		return err
	} else if !written {
		o.node.Settles = false
		o.announceFinding(finding.OperationOpen.Warnf("Kubernetes does not answer, so the bootstrap manifests are not synced").
			Fixf("once it does: talward apply"))
		return nil
	}
	// What takes the place of a dropped object must work before that goes.
	if err := o.withKubernetes(ctx, func(ctx context.Context) (string, error) { return o.Observer.Kube.RolledOut(ctx, objects) }); err != nil {
		return err
	}
	if _, changes := sync.Manifests[plan.ManifestKey(machineconfig.TokenManifest)]; changes {
		if err := o.awaitToken(ctx); err != nil {
			return err
		}
	}
	return o.pruneManifests(ctx, sync.Dropped, rendered)
}

// awaitRendering returns the manifests of the new config. Talos renders them a moment after it takes that.
func (o *operation) awaitRendering(ctx context.Context, sync journal.Sync) (rendered facts.Manifests, _ error) {
	check := func(patient bool) wait.Check {
		return func(ctx context.Context) (string, error) {
			return o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (pending string, err error) {
				if pending := gate.Answering(m); pending != "" {
					return pending, nil
				}
				if rendered, err = conn.Manifests(ctx); err != nil {
					return "Talos's manifests (" + talos.Reason(err) + ")", nil
				}
				return unrendered(o.node.Desired.Config, sync, rendered, patient), nil
			})
		}
	}
	err := o.awaitFor(ctx, renderGrace, check(true))
	if wait.TimedOut(err) {
		err = o.await(ctx, check(false))
	}
	return rendered, err
}

// unrendered says what Talos has yet to render. With patient, that includes what may rightly stay as it is.
func unrendered(config *machineconfig.Config, sync journal.Sync, rendered facts.Manifests, patient bool) string {
	const hint = " (talosctl logs controller-runtime says why if it cannot)"
	image, wantedImage := kube.ProxyImage(rendered[machineconfig.ProxyManifest]), config.Get("cluster.proxy.image").Text()
	if len(rendered) == 0 || image != "" && wantedImage != "" && image != wantedImage {
		return "Talos to render its manifests"
	}
	wanted := config.Manifests()
	for _, m := range wanted {
		before, edited := sync.Manifests[plan.ManifestKey(m.ID)]
		now, exists := rendered[m.ID]
		pending := !exists || now.Digest() == before
		switch objects, _ := m.Objects(); {
		case !edited:
			continue
		case m.ID == machineconfig.TokenManifest:
			pending = m.Input != "" && kube.BootstrapToken(now) != m.Input
		case m.Origin == machineconfig.FromConfig:
			pending = !exists || pending && now.Digest() != facts.Manifest(objects).Digest()
		default:
			pending = pending && patient || !exists && m.Origin == machineconfig.FromURL
		}
		if pending {
			return "Talos to render " + m.Title + hint
		}
	}
	for id := range rendered {
		hasID := func(m machineconfig.Manifest) bool { return m.ID == id }
		if _, edited := sync.Manifests[plan.ManifestKey(id)]; edited && !slices.ContainsFunc(wanted, hasID) {
			return "Talos to drop an old manifest" + hint
		}
	}
	return ""
}

// writeManifests writes nothing where the user has accepted that Kubernetes is down.
func (o *operation) writeManifests(ctx context.Context, sync journal.Sync, objects facts.Manifest) (written bool, _ error) {
	var findings finding.List
	err := o.withKubernetes(ctx, func(ctx context.Context) (_ string, err error) {
		var changed []facts.Ref
		changed, findings, err = o.Observer.Kube.SyncManifests(ctx, objects, sync.Edited)
		o.announceObjects("updated", changed)
		written = err == nil
		return "", err
	})
	if !written {
		return false, err
	}
	if o.announceWarnings(findings); findings.HasErrors() {
		return false, findings.Errors()
	}
	return true, nil
}

// awaitToken keeps the old bootstrap token until the new one works.
func (o *operation) awaitToken(ctx context.Context) error {
	token := o.node.Desired.Config.Get("cluster.token").Text()
	return o.withKubernetes(ctx, func(ctx context.Context) (string, error) {
		switch o.Observer.Kube.KnowsToken(ctx, token) {
		case facts.Unknown:
			return "", errors.New("the bootstrap token cannot be read")
		case facts.No:
			return "Kubernetes to take the new bootstrap token", nil
		}
		return "", nil
	})
}

// pruneManifests spares what any control plane still renders, since that would create it again. One
// that is down has the old config yet, so its own apply deletes what it has brought back.
func (o *operation) pruneManifests(ctx context.Context, dropped []facts.Ref, rendered facts.Manifests) error {
	if len(dropped) == 0 {
		return nil
	}
	return o.withKubernetes(ctx, func(ctx context.Context) (string, error) {
		var wanted []facts.Ref
		for _, node := range o.Cluster.ControlPlanes() {
			manifests, err := rendered, error(nil)
			if node.Name != o.node.Name {
				manifests, err = o.Observer.Manifests(ctx, node)
			}
			if err != nil && !errors.Is(err, observe.ErrNotConfigured) {
				return "the manifests of " + node.Name + " (" + talos.Reason(err) + ")", nil
			}
			for _, manifest := range manifests {
				wanted = append(wanted, manifest.Names()...)
			}
		}
		if err := o.locked(ctx); err != nil {
			return "", err
		}
		pruned, findings, err := o.Observer.Kube.PruneManifests(ctx, dropped, wanted)
		if o.announceObjects("deleted", pruned); err == nil {
			o.announceWarnings(findings)
		}
		return "", err
	})
}

func (o *operation) announceObjects(verb string, objects []facts.Ref) {
	var names []string
	for _, object := range objects {
		names = append(names, object.String())
	}
	if len(names) > 0 {
		o.announce(verb + " " + strings.Join(names, ", "))
	}
}

// announceWarnings passes on those that the plan did not have.
func (o *operation) announceWarnings(findings finding.List) {
	for _, f := range findings {
		saysTheSame := func(known finding.Finding) bool { return known.Message == f.Message }
		if f.Severity != finding.Error && !slices.ContainsFunc(o.plan.Findings, saysTheSame) {
			o.announceFinding(f)
		}
	}
}
