package kube

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"

	"k8s.io/client-go/rest"
)

// ForConfig returns a client with the credentials of a config, such as a pod's. It tries
// the preferred API servers, given as host and port, before the config's own: a Service
// may lead to the control plane that is about to go down.
func ForConfig(config *rest.Config, preferred []string, options Options) (*Client, error) {
	target, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	secure = cmp.Or(secure, &tls.Config{})
	// The other addresses come from Nodes, and only a verified server may get a token.
	if secure.InsecureSkipVerify || target.Scheme != "https" {
		return nil, errors.New("the Kubernetes credentials do not verify the API server's certificate")
	}
	secure.ServerName, secure.NextProtos = cmp.Or(secure.ServerName, target.Hostname()), []string{"h2", "http/1.1"}
	c := &Client{
		endpoint: net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443")),
		timeout:  options.DialTimeout, apiServers: preferred, tls: secure, kubeletCPUs: options.KubeletCPUs,
		authorize: func(transport http.RoundTripper) (http.RoundTripper, error) {
			return rest.HTTPWrappersForConfig(config, transport)
		},
	}
	return c, c.connect(target, slices.Concat(preferred, []string{c.endpoint}))
}

// roundTrip sends one request to one API server, as the client's user.
func (c *Client) roundTrip(transport http.RoundTripper, request *http.Request) (*http.Response, error) {
	if c.authorize != nil {
		var err error
		if transport, err = c.authorize(transport); err != nil {
			return nil, err
		}
	}
	return transport.RoundTrip(request)
}
