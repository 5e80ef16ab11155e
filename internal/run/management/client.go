// Package management reads and writes the objects of pools that list no nodes. Every
// write is a server-side apply under one field manager.
//
// A Cluster API pool is in its management cluster, which is reached through the user's
// kubeconfig, never with the workload cluster's secrets. A Hetzner pool is in the cluster itself.
package management

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/capi"
)

// requestTimeout leaves room for a few admission webhooks of ten seconds each.
const requestTimeout = 30 * time.Second

// client works in one namespace of one management cluster.
type client struct {
	api dynamic.Interface
	// place has only the fields that say where that is.
	place facts.Management
	// own says that this is the cluster itself, where each object says what namespace it is in, if any.
	own bool
}

// connect contacts nobody. Unlike kubectl it has no fallback: not the pod's own
// cluster, and not localhost.
func connect(pool *capi.Pool) (*client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = pool.Kubeconfig, nil, false
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	kubeconfig, err := rules.Load()
	if err != nil {
		// A parser's error can quote the file, which holds credentials.
		reason := "is not a valid kubeconfig"
		if text := err.Error(); strings.Contains(text, "no such file") || strings.Contains(text, "permission denied") {
			reason = "is missing or cannot be read"
		}
		return nil, finding.ManagementContext.Errorf("%s %s", files, reason).
			Fixf("set clusterAPI.kubeconfig or KUBECONFIG to the management cluster's kubeconfig")
	}
	name := cmp.Or(pool.Context, kubeconfig.CurrentContext)
	contexts := slices.Sorted(maps.Keys(kubeconfig.Contexts))
	if !slices.Contains(contexts, name) {
		f := finding.ManagementContext.Errorf("the kubeconfig (%s) has no context %q%s", files, name, suggest.Hint(name, contexts))
		if name == "" {
			f = finding.ManagementContext.Errorf("the pool names no context, and the kubeconfig (%s) has no current one", files)
		}
		if len(contexts) == 0 {
			return nil, f.Fixf("set clusterAPI.kubeconfig or KUBECONFIG to the management cluster's kubeconfig")
		}
		return nil, f.Fixf("set clusterAPI.context to the management cluster's, one of: %s", strings.Join(contexts, ", "))
	}

	c := &client{place: facts.Management{
		Kubeconfig: pool.Kubeconfig, Context: name, Current: pool.Context == "",
		Namespace: cmp.Or(pool.Namespace, kubeconfig.Contexts[name].Namespace, metav1.NamespaceDefault),
	}}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err == nil {
		config.UserAgent, config.Timeout, config.QPS, config.Burst, config.WarningHandler = "talward", requestTimeout, 100, 200, rest.NoWarnings{}
		c.place.Server = config.Host
		c.api, err = dynamic.NewForConfig(config)
	}
	if err != nil {
		return nil, finding.ManagementContext.Errorf("context %q of %s cannot be used: %v", name, files, err).
			Fixf("correct its cluster and user in the kubeconfig")
	}
	return c, nil
}

// resource needs no discovery, because every kind that a pool has takes a plain plural.
func (c *client) resource(kind schema.GroupVersionKind, namespace string) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return c.api.Resource(plural).Namespace(namespace)
}

func (c *client) list(ctx context.Context, kind schema.GroupVersionKind, selector string) ([]*unstructured.Unstructured, error) {
	list, err := c.resource(kind, c.place.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// get returns nil for an object that does not exist.
func (c *client) get(ctx context.Context, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := c.resource(like.GroupVersionKind(), like.GetNamespace()).Get(ctx, like.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// send applies an object over exactly the live one that is given. It forces its
// fields, since the plan has shown each that it takes from another manager.
func (c *client) send(ctx context.Context, desired, live *unstructured.Unstructured, dryRun ...string) (*unstructured.Unstructured, error) {
	request := plan.PoolRequest(desired, live)
	body, err := request.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return c.resource(request.GroupVersionKind(), request.GetNamespace()).
		Patch(ctx, request.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{
			FieldManager: plan.FieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun,
		})
}

// providers says what brings each kind of template.
var providers = map[string]string{
	"TalosConfigTemplate":     "the Talos bootstrap provider",
	"KubeadmConfigTemplate":   "the kubeadm bootstrap provider",
	"KubevirtMachineTemplate": "the KubeVirt infrastructure provider",
	"ProxmoxMachineTemplate":  "the Proxmox infrastructure provider",
}

// explain turns the error of a request into a finding. The name is empty for a list.
func (c *client) explain(err error, verb string, kind schema.GroupVersionKind, name string) finding.Finding {
	if c.own {
		return explainOwn(err, verb, kind, name)
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	where := c.place.Context
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered || name == "" && answer.Status().Code >= 429:
		return finding.ManagementUnreachable.Errorf("the management cluster at %s (context %s) does not answer: %s",
			c.place.Server, where, kube.Reason(err)).
			Fixf("check the way to it with: %s", c.place.Kubectl("get", "clusters.cluster.x-k8s.io"))
	case apierrors.IsUnauthorized(err):
		return finding.ManagementDenied.Errorf("the management cluster does not accept the credentials of context %s", where).
			Fixf("log in again, or renew the kubeconfig")
	// A webhook or a quota denies with the same code as RBAC does.
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		return finding.ManagementDenied.Errorf("context %s is denied: %v", where, err).
			Fixf("have its user allowed to %s %s in namespace %s; "+
				"plan needs get, list, and for its dry run create and patch, and apply needs delete too",
				verb, plural.GroupResource(), c.place.Namespace)
	case apierrors.IsNotFound(err):
		return finding.CRDMissing.Errorf("context %s does not serve %s in %s", where, kind.Kind, kind.GroupVersion()).
			Fixf("if that is the management cluster, install or upgrade %s there; if not, set clusterAPI.context",
				cmp.Or(providers[kind.Kind], "Cluster API (v1.11 or later)"))
	case strings.Contains(err.Error(), "failed calling webhook"):
		return finding.PoolRejected.Errorf("the management cluster cannot judge %s %s: %v", kind.Kind, name, err).
			Fixf("check that the controller behind that webhook runs, and try again")
	}
	return rejected("the management cluster", answer, verb, kind, name)
}

func rejected(by string, answer *apierrors.StatusError, verb string, kind schema.GroupVersionKind, name string) finding.Finding {
	reason := answer.Error()
	if kind.Kind == "Secret" {
		// The server's message can quote the data.
		reason = cmp.Or(string(answer.Status().Reason), "it does not fit the schema")
		if details := answer.Status().Details; details != nil && len(details.Causes) > 0 {
			reason += " at " + details.Causes[0].Field
		}
	}
	return finding.PoolRejected.Errorf("%s will not %s %s: %s", by, verb, strings.TrimSpace(kind.Kind+" "+name), reason).
		Fixf("correct the pool or its patches; talward render --out DIR writes the objects as they are sent")
}
