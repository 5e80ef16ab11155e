package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/talward/talward/internal/model/facts"
)

// probeTimeout is short, because a workstation may have no route to the port.
const probeTimeout = 2 * time.Second

// Serves reports whether the API server at one host and port says that it is ready.
func (c *Client) Serves(ctx context.Context, address string) bool {
	return c.probe(ctx, address, c.tls.Clone(), probeTimeout) == nil
}

// ReadEndpoint asks the endpoint alone, and insists on its name, as kubelets and kubectl do.
// The client itself does neither, and so hides an endpoint that fails them.
func (c *Client) ReadEndpoint(ctx context.Context) facts.Endpoint {
	strict := c.tls.Clone()
	if strict.InsecureSkipVerify {
		strict.VerifyConnection = verifier(strict.RootCAs, strict.ServerName)
	}
	if err := c.probe(ctx, c.endpoint, strict, max(c.timeout, probeTimeout)); err != nil {
		return facts.Endpoint{Problem: Reason(err), Fault: faultOf(err)}
	}
	return facts.Endpoint{}
}

// FaultAtEndpoint says what keeps talward from trusting a server at the endpoint. It is ""
// too if there is none.
func (c *Client) FaultAtEndpoint(ctx context.Context) facts.TLSFault {
	conn, err := c.dial(ctx, c.endpoint)
	if err == nil {
		_ = conn.Close()
	}
	return faultOf(err)
}

func (c *Client) probe(ctx context.Context, address string, secure *tls.Config, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/readyz", nil)
	if err != nil {
		return err
	}
	direct := &http.Transport{TLSClientConfig: secure, ForceAttemptHTTP2: true, DisableKeepAlives: true, Proxy: http.ProxyFromEnvironment}
	defer direct.CloseIdleConnections()
	response, err := c.roundTrip(direct, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized:
		return apierrors.NewUnauthorized("the server does not accept talward's certificate")
	}
	return errors.New("the server is not ready: it answers " + http.StatusText(response.StatusCode))
}
