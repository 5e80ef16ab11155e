// Package hetzner orders and removes one cluster's servers at Hetzner Cloud.
//
// A project gets 3,600 requests an hour, which it shares with the cloud controller
// and the CSI driver. So whatever is read is cached, all running actions share one
// poll, and a refusal is remembered instead of being asked for again.
//
// Nothing here retries a request. hcloud-go would repeat a POST whose answer was
// lost; here the caller comes back later, and Create first looks for what it made.
package hetzner

import (
	"net/http"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
)

// Options configure a Client.
type Options struct {
	Endpoint string
	Token    string
	// Cluster is the cluster's name, and ClusterID tells it from another of the same name.
	Cluster, ClusterID string
	// Refresh is how old a cached answer may be.
	Refresh time.Duration
	// Poll is the time between two looks at something that is under way.
	Poll time.Duration
	// SoldOutFor is how long an offering is hidden after it ran out.
	SoldOutFor time.Duration
	// Clock dates cached answers and back-offs.
	Clock clock.PassiveClock
	// Transport carries the requests.
	Transport http.RoundTripper
	// Metrics, if not nil, gets the counts of requests.
	Metrics prometheus.Registerer
}

// Client is one cluster's view of a Hetzner project. It is safe for concurrent use.
type Client struct {
	options  Options
	api      *hcloud.Client
	throttle *throttle

	types     cache[[]*hcloud.ServerType]
	pricing   cache[[]schema.PricingPrimaryIP]
	locations cache[[]*hcloud.Location]
	firewalls cache[[]*hcloud.Firewall]
	sshKeys   cache[[]*hcloud.SSHKey]
	networks  caches[int64, *hcloud.Network]
	images    caches[string, []*hcloud.Image]

	inventory inventory
	groups    groups
	actions   actions
	holds     holds
	// failedStarts counts, by an order's revision, the servers that have failed since one started.
	failedStarts sync.Map
}

const requestTimeout = 30 * time.Second

// New makes a client. It sends nothing.
func New(options Options) *Client {
	c := &Client{options: options, throttle: &throttle{next: options.Transport, clock: options.Clock}}
	c.holds.clock = options.Clock
	c.api = hcloud.NewClient(
		hcloud.WithEndpoint(options.Endpoint),
		hcloud.WithToken(options.Token),
		hcloud.WithApplication("talward-karpenter", ""),
		hcloud.WithHTTPClient(&http.Client{Transport: c.throttle, Timeout: requestTimeout}),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
		hcloud.WithInstrumentation(options.Metrics),
	)
	return c
}

func (c *Client) now() time.Time { return c.options.Clock.Now() }
