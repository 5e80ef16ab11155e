// Package kube talks to the Kubernetes API.
package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/talward/talward/internal/base/race"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
)

const (
	requestTimeout = 20 * time.Second
	// fallBackAfter is each address's head start on the next.
	fallBackAfter = 300 * time.Millisecond
	// deadAfter is how long a connection may be silent. One to a control plane
	// that lost power is never closed from the other end.
	deadAfter = 3 * time.Second
)

// Client is a connection to one cluster.
type Client struct {
	kubernetes.Interface
	dynamic   dynamic.Interface
	transport *http.Transport
	// endpoint is the host and port of the cluster's endpoint.
	endpoint string
	// apiServers are those of the control planes themselves.
	apiServers []string
	tls        *tls.Config
	timeout    time.Duration
	// answered is the date of the latest answer.
	answered atomic.Pointer[time.Time]
	// authorize adds credentials other than a certificate.
	authorize   func(http.RoundTripper) (http.RoundTripper, error)
	kubeletCPUs func(ctx context.Context, node string) *facts.CPUSettings
}

// Options are for a client that is not an administrator's.
type Options struct {
	DialTimeout time.Duration
	// KubeletCPUs takes the place of asking a kubelet, which takes wide rights.
	KubeletCPUs func(ctx context.Context, node string) *facts.CPUSettings
}

// New returns a client for the endpoint that falls back to the control planes'
// own addresses, given as host and port. The endpoint may be a virtual IP
// that is moving, one that the workstation cannot reach, or a new one that no node knows yet.
func New(endpoint string, controlPlanes []string, credentials secrets.Credentials, dialTimeout time.Duration) (*Client, error) {
	target, err := url.Parse(endpoint)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes client certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(credentials.CA)
	c := &Client{
		endpoint:   net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443")),
		timeout:    dialTimeout,
		apiServers: controlPlanes,
		tls: &tls.Config{
			RootCAs: roots, Certificates: []tls.Certificate{certificate}, ServerName: target.Hostname(), NextProtos: []string{"h2", "http/1.1"},
			InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it.
			VerifyConnection:   verifier(roots, target.Hostname(), inClusterName),
		},
	}
	return c, c.connect(target, append([]string{c.endpoint}, controlPlanes...))
}

// connect makes the clients, which use the first of the addresses that answers.
func (c *Client) connect(target *url.URL, addresses []string) (err error) {
	c.transport = &http.Transport{
		TLSClientConfig: c.tls.Clone(), ForceAttemptHTTP2: true,
		HTTP2: &http.HTTP2Config{SendPingTimeout: deadAfter, PingTimeout: deadAfter},
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: target}); proxy != nil {
		c.transport.Proxy = http.ProxyURL(proxy)
	} else {
		c.transport.DialTLSContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dialAny(ctx, addresses) }
	}
	sender := c.keepDates(c.transport)
	if c.authorize != nil {
		if sender, err = c.authorize(sender); err != nil {
			return err
		}
	}
	// The agent names talward in audit logs, and as the manager of the fields that it sets.
	client := &http.Client{Transport: transport.NewUserAgentRoundTripper("talward", sender), Timeout: requestTimeout}
	config := &rest.Config{Host: target.String(), QPS: 200, Burst: 400, WarningHandler: rest.NoWarnings{}}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, client); err != nil {
		return err
	}
	c.Interface, err = kubernetes.NewForConfigAndClient(config, client)
	return err
}

func (c *Client) dialAny(ctx context.Context, addresses []string) (net.Conn, error) {
	var routes []race.Attempt[net.Conn]
	var distrust atomic.Pointer[error]
	for _, address := range addresses {
		routes = append(routes, func(ctx context.Context) (net.Conn, error) {
			conn, err := c.dial(ctx, address)
			if faultOf(err) != "" {
				distrust.CompareAndSwap(nil, new(fmt.Errorf("at %s, %w", address, err)))
			}
			return conn, err
		})
	}
	conn, err := race.First(ctx, fallBackAfter, func(conn net.Conn) { _ = conn.Close() }, routes...)
	switch {
	case err != nil && faultOf(err) == "" && distrust.Load() != nil:
		// A server that answers says more than an endpoint that does not.
		err = *distrust.Load()
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		// A load balancer without backends does this. Were it recognisable,
		// client-go would try again for ten seconds.
		err = fmt.Errorf("%s hangs up before the TLS handshake", c.endpoint)
	}
	return conn, err
}

func (c *Client) dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return (&tls.Dialer{Config: c.tls}).DialContext(ctx, "tcp", address)
}

// Close drops the connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Reason returns an error's text without the request that met it.
func Reason(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return err.Error()
}
