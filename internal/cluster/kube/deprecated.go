package kube

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
)

const deprecatedMetric = "apiserver_requested_deprecated_apis{"

// ReadDeprecated asks each API server which deprecated APIs it was asked for.
func (c *Client) ReadDeprecated(ctx context.Context) facts.Deprecated {
	apis, errs := make([][]facts.DeprecatedAPI, len(c.apiServers)), make([]error, len(c.apiServers))
	var group sync.WaitGroup
	for i, address := range c.apiServers {
		group.Go(func() { apis[i], errs[i] = c.deprecatedAt(ctx, address) })
	}
	group.Wait()

	seen := facts.Deprecated{APIs: slices.Concat(apis...)}
	for i, err := range errs {
		if err == nil {
			seen.Read++
		} else {
			seen.Problems = append(seen.Problems, c.apiServers[i]+": "+Reason(err))
		}
	}
	if seen.Read == 0 {
		// The workstation may reach only the endpoint, and so one of the servers.
		var err error
		if seen.APIs, err = c.deprecatedAt(ctx, c.endpoint); err != nil {
			seen.Problems = []string{c.endpoint + ": " + Reason(err)}
		} else if seen.Read = 1; len(c.apiServers) == 1 {
			seen.Problems = nil
		}
	}
	slices.SortFunc(seen.APIs, func(a, b facts.DeprecatedAPI) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Removed, b.Removed))
	})
	seen.APIs = slices.Compact(seen.APIs)
	return seen
}

func (c *Client) deprecatedAt(ctx context.Context, address string) ([]facts.DeprecatedAPI, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		TLSClientConfig: c.tls.Clone(), ForceAttemptHTTP2: true, DisableKeepAlives: true, Proxy: http.ProxyFromEnvironment,
		DialContext: (&net.Dialer{Timeout: c.timeout}).DialContext,
	}
	defer transport.CloseIdleConnections()
	response, err := c.roundTrip(transport, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("/metrics answers %s", response.Status)
	}
	return parseDeprecated(response.Body)
}

var labelPattern = regexp.MustCompile(`(\w+)="([^"]*)"`)

// parseDeprecated picks one series from megabytes of metrics.
func parseDeprecated(metrics io.Reader) ([]facts.DeprecatedAPI, error) {
	var apis []facts.DeprecatedAPI
	lines := bufio.NewScanner(metrics)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if line := lines.Text(); strings.HasPrefix(line, deprecatedMetric) {
			labels := map[string]string{}
			for _, match := range labelPattern.FindAllStringSubmatch(line, -1) {
				labels[match[1]] = match[2]
			}
			// An API can be deprecated with no plan to remove it.
			if removed, err := version.ParseMinor(labels["removed_release"]); err == nil {
				apis = append(apis, facts.DeprecatedAPI{
					Group: labels["group"], Version: labels["version"], Resource: labels["resource"], Removed: removed,
				})
			}
		}
	}
	return apis, lines.Err()
}
