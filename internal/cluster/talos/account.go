package talos

import (
	"context"
	"sync"
	"time"

	"github.com/talward/talward/internal/model/secrets"
)

// reloadAfter is far less than the hour by which Talos renews a ServiceAccount's
// certificate ahead of its end.
const reloadAfter = 10 * time.Second

// Account is credentials that are replaced from time to time, as those in the
// Secret of a talos.dev ServiceAccount are.
type Account struct {
	source func(context.Context) (secrets.Credentials, error)

	mu      sync.Mutex
	loaded  time.Time
	current *Dialer
}

// NewAccount fails if the source does.
func NewAccount(ctx context.Context, source func(context.Context) (secrets.Credentials, error)) (*Account, error) {
	a := &Account{source: source, loaded: time.Now()}
	return a, a.load(ctx)
}

// Dialer returns a dialer that uses the newest certificate. Like any, it reaches a node
// directly or through the control planes. Those are what the Service talos.default leads to,
// and going without its name needs no DNS pod, which a drain may have evicted.
func (a *Account) Dialer(controlPlanes []string, timeout time.Duration) *Dialer {
	return &Dialer{account: a, proxies: controlPlanes, timeout: timeout}
}

func (a *Account) load(ctx context.Context) error {
	credentials, err := a.source(ctx)
	if err != nil {
		return err
	}
	next, err := NewDialer(credentials, nil, 0)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.current = next
	return nil
}

// refresh returns the dialer with the newest credentials. The last good ones serve
// while the source fails, so that no node is left half-way for that.
func (a *Account) refresh(ctx context.Context, d Dialer) *Dialer {
	a.mu.Lock()
	due := time.Since(a.loaded) > reloadAfter
	if due {
		a.loaded = time.Now()
	}
	a.mu.Unlock()
	if due {
		ctx, cancel := context.WithTimeout(ctx, d.timeout)
		defer cancel()
		_ = a.load(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	d.certificate, d.roots = a.current.certificate, a.current.roots
	return &d
}
