package talos

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/role"

	"github.com/talward/talward/internal/finding"
)

// reloadAfter is far less than the hour by which Talos renews a ServiceAccount's
// certificate ahead of its end.
const reloadAfter = 10 * time.Second

// Account is a talosconfig that is replaced from time to time, as the one in the
// Secret of a talos.dev ServiceAccount is.
type Account struct {
	source func(context.Context) ([]byte, error)

	mu      sync.Mutex
	loaded  time.Time
	current Dialer
}

// NewAccount refuses a talosconfig that cannot change a node.
func NewAccount(ctx context.Context, source func(context.Context) ([]byte, error)) (*Account, error) {
	a := &Account{source: source, loaded: time.Now()}
	var err error
	a.current, err = a.load(ctx)
	return a, err
}

// Dialer returns a dialer that uses the newest certificate. It reaches nodes directly, or
// through the control planes and the talosconfig's endpoints, which in a pod are talos.default.
func (a *Account) Dialer(controlPlanes []string, timeout time.Duration) *Dialer {
	return &Dialer{account: a, proxies: controlPlanes, timeout: timeout}
}

// refresh keeps the last good certificate while the source fails, as it may while a
// control plane is down.
func (a *Account) refresh(ctx context.Context, d Dialer) *Dialer {
	a.mu.Lock()
	due := time.Since(a.loaded) > reloadAfter
	if due {
		a.loaded = time.Now()
	}
	a.mu.Unlock()
	var next Dialer
	if due {
		ctx, cancel := context.WithTimeout(ctx, d.timeout)
		defer cancel()
		next, _ = a.load(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if next.roots != nil {
		a.current = next
	}
	d.certificate, d.roots = a.current.certificate, a.current.roots
	d.proxies = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.proxies, a.current.proxies))))
	return &d
}

func (a *Account) load(ctx context.Context) (Dialer, error) {
	text, err := a.source(ctx)
	if err != nil {
		return Dialer{}, err
	}
	refuse := func(format string, args ...any) (Dialer, error) {
		return Dialer{}, finding.Refuse(finding.NotAuthorized.Errorf(format, args...).
			Fixf("give the talos.dev ServiceAccount the role %[1]s, and list %[1]s under machine.features.kubernetesTalosAPIAccess.allowedRoles on the control planes", role.Admin))
	}
	// The parser's errors can quote the key.
	config, err := talosconfig.FromBytes(text)
	if err != nil || config.Contexts[config.Context] == nil {
		return refuse("the Talos credentials are not a talosconfig with a current context")
	}
	current := config.Contexts[config.Context]
	decode := func(text string) []byte {
		decoded, _ := base64.StdEncoding.DecodeString(text)
		return decoded
	}
	d := Dialer{roots: x509.NewCertPool()}
	d.certificate, err = tls.X509KeyPair(decode(current.Crt), decode(current.Key))
	switch leaf := d.certificate.Leaf; {
	case err != nil || !d.roots.AppendCertsFromPEM(decode(current.CA)):
		return refuse("the talosconfig lacks its CA, or a client certificate with its key")
	// Even reading a node's config or its boot id takes this role.
	case !slices.Contains(leaf.Subject.Organization, string(role.Admin)):
		return refuse("the Talos certificate has the role %s, and changing or resetting a node takes %s", strings.Join(leaf.Subject.Organization, " and "), role.Admin)
	case time.Now().After(leaf.NotAfter):
		return refuse("the Talos certificate ended at %s, and has not been renewed", leaf.NotAfter.UTC().Format(time.DateTime))
	}
	for _, endpoint := range current.Endpoints {
		if host, _, err := net.SplitHostPort(endpoint); err == nil {
			endpoint = host
		}
		d.proxies = append(d.proxies, endpoint)
	}
	return d, nil
}
