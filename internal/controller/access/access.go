// Package access gives the controller its Talos credentials, from the Secret that
// Talos keeps for a talos.dev ServiceAccount.
package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/model/secrets"
)

const readTimeout = 10 * time.Second

// Source reads the Secret through the API. Mounted, a missing one would leave the
// pod unstarted, with nobody to say why.
type Source struct {
	Reader    client.Reader
	Namespace string
	// Secret is empty when the controller is to hold no credentials.
	Secret string

	mu sync.Mutex
	// last serves while Kubernetes does not answer, as when a control plane restarts.
	last []byte
}

// Enabled reports whether the controller was given a Secret to use.
func (s *Source) Enabled() bool { return s.Secret != "" }

// Credentials returns what the Secret holds now. Talos replaces the certificate in
// the last of its six hours, so ask again for each operation. The error is a
// finding.Finding whose fix has the set-up steps.
func (s *Source) Credentials(ctx context.Context) (secrets.Credentials, error) {
	refuse := func(format string, args ...any) (secrets.Credentials, error) {
		return secrets.Credentials{}, finding.TalosAccess.Errorf(format, args...).Fixf("%s", s.Steps())
	}
	if !s.Enabled() {
		return refuse("the controller is installed without Talos credentials")
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var secret corev1.Secret
	err := s.Reader.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.Secret}, &secret)

	s.mu.Lock()
	defer s.mu.Unlock()
	name := s.Namespace + "/" + s.Secret
	switch {
	case err == nil:
		s.last = secret.Data[constants.TalosconfigFilename]
	case apierrors.IsNotFound(err):
		s.last = nil
		return refuse("the Secret %s, with the Talos credentials, does not exist", name)
	case apierrors.IsForbidden(err) || s.last == nil:
		s.last = nil
		return refuse("the Secret %s cannot be read: %s", name, kube.Reason(err))
	}
	credentials, problem := parse(s.last, time.Now())
	if problem != "" {
		return refuse("the Secret %s %s", name, problem)
	}
	return credentials, nil
}

// parse says in its own words what is wrong, since a parser's error can quote the key.
func parse(text []byte, now time.Time) (credentials secrets.Credentials, problem string) {
	var config talosconfig.Config
	if yaml.Unmarshal(text, &config) != nil || config.Contexts[config.Context] == nil {
		return secrets.Credentials{}, fmt.Sprintf("has no talosconfig under the key %s", constants.TalosconfigFilename)
	}
	current := config.Contexts[config.Context]
	credentials.CA, _ = base64.StdEncoding.DecodeString(current.CA)
	credentials.Certificate, _ = base64.StdEncoding.DecodeString(current.Crt)
	credentials.Key, _ = base64.StdEncoding.DecodeString(current.Key)
	pair, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
	switch {
	case err != nil || !x509.NewCertPool().AppendCertsFromPEM(credentials.CA):
		problem = "lacks a CA, a client certificate or its key"
	case !slices.Contains(pair.Leaf.Subject.Organization, string(role.Admin)):
		roles := cmp.Or(strings.Join(pair.Leaf.Subject.Organization, " and "), "of nobody")
		problem = fmt.Sprintf("has the role %s, and reading or changing a node's config takes %s", roles, role.Admin)
	case now.After(pair.Leaf.NotAfter):
		problem = fmt.Sprintf("has a certificate that expired at %s, so Talos no longer renews it",
			pair.Leaf.NotAfter.UTC().Format(time.DateTime))
	default:
		return credentials, ""
	}
	return secrets.Credentials{}, problem
}

// Steps says how to set the access up.
func (s *Source) Steps() string {
	return fmt.Sprintf(`1. Add to the config of every control plane:
machine:
  features:
    kubernetesTalosAPIAccess:
      enabled: true
      allowedRoles: [os:admin]
      allowedKubernetesNamespaces: [%[1]s]
Or, if the config has the document KubeTalosAPIAccessConfig of Talos 1.14, add to its two lists.
2. Upgrade the chart with --set talos.enabled=true, which creates a talos.dev ServiceAccount.
3. If its Secret does not appear, Talos says why: kubectl --namespace %[1]s describe serviceaccounts.talos.dev`, s.Namespace)
}
