package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/talward/talward/api/v1alpha1"
)

var errForbidden = errors.New("the kubelet does not let the agent read configz")

func kubeletTransport(config *rest.Config) (http.RoundTripper, error) {
	// A kubelet signs its own certificate. The token goes only to this node's, which gave it
	// to the pod, and by way of no proxy.
	direct := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // See above.
	return transport.NewBearerAuthWithRefreshRoundTripper(config.BearerToken, config.BearerTokenFile, direct)
}

// askKubelet words its errors without the addresses of the connection, so that a report stays
// the same while the trouble does, and nodes with the same trouble share a finding.
func (a *Agent) askKubelet(ctx context.Context) (*v1alpha1.KubeletSettings, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	port := a.options.KubeletPort
	configz := "https://" + net.JoinHostPort(a.options.KubeletHost, strconv.Itoa(port)) + "/configz"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, configz, nil)
	if err != nil {
		return nil, err
	}
	response, err := a.kubelet.RoundTrip(request)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("nothing listens on port %d", port)
	case err != nil:
		return nil, fmt.Errorf("the kubelet does not answer on port %d", port)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("%w (HTTP %d)", errForbidden, response.StatusCode)
	default:
		return nil, fmt.Errorf("the kubelet answers configz with HTTP %d", response.StatusCode)
	}
	var reply struct {
		Config *v1alpha1.KubeletSettings `json:"kubeletconfig"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) != nil || reply.Config == nil {
		return nil, errors.New("the kubelet's configz holds no config")
	}
	return reply.Config, nil
}
