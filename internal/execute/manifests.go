package execute

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/kube"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
)

// syncManifests updates what Talos only creates, such as kube-proxy and CoreDNS.
func (o *operation) syncManifests(ctx context.Context) error {
	var objects []*unstructured.Unstructured
	wanted := o.node.Desired.Config.Get("cluster.proxy.image").Text()
	err := o.watch(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (pending string, err error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		if objects, err = conn.Manifests(ctx); err != nil {
			return "Talos's manifests (" + talos.Reason(err) + ")", nil
		}
		if image := kube.ProxyImage(objects); len(objects) == 0 || image != "" && wanted != "" && image != wanted {
			return "Talos to render its manifests", nil
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	err = o.withKubernetes(ctx, func(ctx context.Context) (string, error) {
		changed, findings, err := o.Observer.Kube.SyncManifests(ctx, objects)
		if len(changed) > 0 {
			o.announce("updated " + strings.Join(changed, ", "))
		}
		if err == nil {
			for _, f := range findings {
				o.announceFinding(f)
			}
		}
		return "", err
	})
	if err != nil {
		return err
	}
	return o.withKubernetes(ctx, func(ctx context.Context) (string, error) { return o.Observer.Kube.RolledOut(ctx, objects) })
}
