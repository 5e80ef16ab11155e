package lab

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/siderolabs/crypto/x509"
	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/controlplane"
)

const serviceAccountCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: serviceaccounts.talos.dev}
spec:
  group: talos.dev
  names: {kind: ServiceAccount, plural: serviceaccounts, singular: serviceaccount, shortNames: [tsa]}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {roles: {type: array, items: {type: string}}}}
            status: {type: object, properties: {failureReason: {type: string}}}
`

const (
	serviceAccountLifetime = 6 * time.Hour
	serviceAccountRenewal  = time.Hour
)

var serviceAccounts = schema.GroupVersionResource{Group: "talos.dev", Version: "v1alpha1", Resource: "serviceaccounts"}

// apiAccess says which pods may have Talos credentials.
type apiAccess struct {
	enabled           bool
	roles, namespaces []string
}

func (c *machineConfig) apiAccess() apiAccess {
	section := c.get("", "machine.features.kubernetesTalosAPIAccess")
	enabled := yamlfile.Text(yamlfile.Get(section, "enabled")) == "true"
	if documents := c.ofKind("KubeTalosAPIAccessConfig"); len(documents) > 0 {
		section, enabled = documents[0], true
	}
	texts := func(list *yaml.Node) (all []string) {
		for _, item := range yamlfile.Items(list) {
			all = append(all, yamlfile.Text(item))
		}
		return all
	}
	return apiAccess{enabled, texts(yamlfile.Get(section, "allowedRoles")), texts(yamlfile.Get(section, "allowedKubernetesNamespaces"))}
}

// runServiceAccounts keeps a talosconfig in a Secret for each talos.dev ServiceAccount.
func (b *boot) runServiceAccounts() {
	var typed kubernetes.Interface
	var accounts dynamic.NamespaceableResourceInterface
	for wait.Sleep(b.ctx, time.Second) {
		config := under(b.lab, func() *machineConfig {
			if address, _ := b.ownAPIServer(); address == "" || !b.up() {
				return nil
			}
			return b.effective
		})
		if config == nil || !config.apiAccess().enabled {
			continue
		}
		if typed == nil {
			admin, err := controlplane.Admin(b.lab.apiServer, config.kubeCA)
			if err != nil {
				continue
			}
			admin.Dial, admin.Timeout = b.dialCluster, 10*time.Second
			typed, accounts = kubernetes.NewForConfigOrDie(admin), dynamic.NewForConfigOrDie(admin).Resource(serviceAccounts)
		}
		list, err := accounts.List(b.ctx, metav1.ListOptions{})
		if err != nil {
			continue
		}
		for _, account := range list.Items {
			reason, err := syncServiceAccount(b.ctx, typed, &account, config.apiAccess(), config.provider.RawV1Alpha1().MachineConfig.MachineCA)
			if had, _, _ := unstructured.NestedString(account.Object, "status", "failureReason"); err == nil && had != reason {
				if delete(account.Object, "status"); reason != "" {
					account.Object["status"] = map[string]any{"failureReason": reason}
				}
				_, _ = accounts.Namespace(account.GetNamespace()).Update(b.ctx, &account, metav1.UpdateOptions{})
			}
		}
	}
}

// syncServiceAccount returns why an account gets no certificate. As in Talos, one that it has already stays.
func syncServiceAccount(ctx context.Context, client kubernetes.Interface, account *unstructured.Unstructured, allowed apiAccess,
	ca *x509.PEMEncodedCertificateAndKey,
) (refusal string, _ error) {
	stored := client.CoreV1().Secrets(account.GetNamespace())
	secret, err := stored.Get(ctx, account.GetName(), metav1.GetOptions{})
	exists := err == nil
	roles, hasRoles, _ := unstructured.NestedStringSlice(account.Object, "spec", "roles")
	forbidden := slices.DeleteFunc(slices.Clone(roles), func(name string) bool { return slices.Contains(allowed.roles, name) })
	wanted, _ := role.Parse(roles)
	switch {
	case !exists && !apierrors.IsNotFound(err):
		return "", err
	case exists && !metav1.IsControlledBy(secret, account):
		return fmt.Sprintf("Secret already exists and is not managed by controller: %s/%s", account.GetNamespace(), account.GetName()), nil
	case !hasRoles:
		return "Roles not found", nil
	case !slices.Contains(allowed.namespaces, account.GetNamespace()):
		return "Namespace is not allowed: " + account.GetNamespace(), nil
	case len(forbidden) > 0:
		return fmt.Sprintf("Roles not allowed: %v", forbidden), nil
	case exists && stillServes(secret.Data[constants.TalosconfigFilename], wanted):
		return "", nil
	}
	certificate, err := secrets.NewAdminCertificateAndKey(time.Now(), ca, wanted, serviceAccountLifetime)
	if err != nil {
		return "", err
	}
	text, err := talosconfig.NewConfig("default", []string{"talos.default"}, ca.Crt, certificate).Bytes()
	if err != nil {
		return "", err
	}
	if secret.Data = map[string][]byte{constants.TalosconfigFilename: text}; exists {
		_, err = stored.Update(ctx, secret, metav1.UpdateOptions{})
		return "", err
	}
	owner := []metav1.OwnerReference{*metav1.NewControllerRef(account, account.GroupVersionKind())}
	object := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: account.GetName(), OwnerReferences: owner}, Data: secret.Data}
	_, err = stored.Create(ctx, object, metav1.CreateOptions{})
	return "", err
}

func stillServes(text []byte, roles role.Set) bool {
	config, err := talosconfig.FromBytes(text)
	if err != nil || config.Contexts[config.Context] == nil {
		return false
	}
	certificate, _ := base64.StdEncoding.DecodeString(config.Contexts[config.Context].Crt)
	key, _ := base64.StdEncoding.DecodeString(config.Contexts[config.Context].Key)
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return false
	}
	left := time.Until(pair.Leaf.NotAfter)
	return left > serviceAccountRenewal && left <= serviceAccountLifetime &&
		slices.Equal(slices.Sorted(slices.Values(pair.Leaf.Subject.Organization)), roles.Strings())
}
