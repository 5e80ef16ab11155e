package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/talward/talward/internal/model/facts"
)

// addHugePages adds the bytes of huge pages in a list to a sum by page size.
func addHugePages(sum map[uint64]uint64, list corev1.ResourceList) map[uint64]uint64 {
	for name, amount := range list {
		suffix, isPages := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
		if !isPages || amount.IsZero() {
			continue
		}
		if size, err := resource.ParseQuantity(suffix); err == nil {
			if sum == nil {
				sum = map[uint64]uint64{}
			}
			sum[uint64(size.Value())] += uint64(amount.Value())
		}
	}
	return sum
}

// RequestedPages returns the bytes of huge pages that a Node's pods ask for, by page
// size, or nil if they cannot be listed.
func (c *Client) RequestedPages(ctx context.Context, node string) map[uint64]uint64 {
	unfinished := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node + ",status.phase!=Succeeded,status.phase!=Failed"}
	pods, err := c.CoreV1().Pods("").List(ctx, unfinished)
	if err != nil {
		return nil
	}
	sum := map[uint64]uint64{}
	for i := range pods.Items {
		addHugePages(sum, resourcehelper.PodRequests(&pods.Items[i], resourcehelper.PodResourcesOptions{}))
	}
	return sum
}

// KubeletCPUs asks a running kubelet for its settings: through the API server, or else
// on its own port. It returns nil if neither answers.
func (c *Client) KubeletCPUs(ctx context.Context, node, address string) *facts.CPUSettings {
	if c.kubeletCPUs != nil {
		return c.kubeletCPUs(ctx, node)
	}
	proxied, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	text, err := c.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("configz").MaxRetries(0).DoRaw(proxied)
	if err != nil {
		text = c.configz(ctx, address)
	}
	var reply struct {
		Config *facts.CPUSettings `json:"kubeletconfig"`
	}
	if json.Unmarshal(text, &reply) != nil || reply.Config == nil {
		return nil
	}
	return new(reply.Config.Normal())
}

func (c *Client) configz(ctx context.Context, address string) []byte {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+net.JoinHostPort(address, "10250")+"/configz", nil)
	if err != nil {
		return nil
	}
	// A kubelet signs its own certificate. It gets no secret here: a client certificate cannot be replayed.
	transport := &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{Certificates: c.tls.Certificates, InsecureSkipVerify: true}, //nolint:gosec // See above.
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return text
}
