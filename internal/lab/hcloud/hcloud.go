// Package hcloud stands in for one project of the Hetzner Cloud API, for the
// real hcloud-go to speak to. It does what Hetzner does, not what a client
// needs: it pages, rations requests, works through actions that can fail, and
// keeps a server whose creator never heard of it.
//
// The server types have Hetzner's names, but their sizes, their prices and
// where they are sold are made up.
//
// It takes its time from package time and runs no goroutine of its own, so it
// also works in a testing/synctest bubble, through [API.Transport].
package hcloud

import (
	"cmp"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// Options describe a project. The zero value works.
type Options struct {
	// Token is the project's API token. By default one is made up.
	Token string
	// CreateTakes and DeleteTakes are how long a server's actions run. At
	// zero, the reply says that they run and they are over by the next request.
	CreateTakes, DeleteTakes time.Duration
	// RateLimit is the number of requests an hour, 3600 by default.
	RateLimit int
	// PublicRange holds the servers' public IPv4 addresses, 127.200.0.0/16 by default.
	PublicRange netip.Prefix
	// Started is called when a server has been made and powered on, and Deleted
	// when such a server is gone. Calls come one at a time and in order.
	Started, Deleted func(Server)
}

// API is the project, and an http.Handler for its API. The endpoint is the
// handler's address, with or without /v1.
type API struct {
	options Options
	routes  *http.ServeMux
	closed  chan struct{}

	mu        sync.Mutex
	lastID    int64
	types     []*ServerType
	images    []*Image
	networks  []*Network
	firewalls []*named
	sshKeys   []*named
	groups    []*PlacementGroup
	servers   []*Server
	actions   []*action
	quota     Quota
	faults    []*fault
	bucket    bucket
	counts    Counts
	hooks     []func() // to be called once mu is released
	hooking   bool
}

// New returns a project with the default server types, an Ubuntu image for
// each architecture, and nothing else.
func New(options Options) *API {
	options.Token = cmp.Or(options.Token, newToken())
	options.RateLimit = cmp.Or(options.RateLimit, 3600)
	if !options.PublicRange.IsValid() {
		options.PublicRange = netip.MustParsePrefix("127.200.0.0/16")
	}
	a := &API{
		options: options,
		closed:  make(chan struct{}),
		lastID:  1000,
		bucket:  bucket{limit: options.RateLimit, at: time.Now()},
		counts:  Counts{ByRoute: map[string]int{}},
	}
	a.route()
	a.SetTypes(DefaultTypes()...)
	for _, architecture := range []string{X86, ARM} {
		a.AddImage(Image{Name: "ubuntu-24.04", Description: "Ubuntu 24.04", Architecture: architecture})
	}
	return a
}

// Token is the bearer token that the API accepts.
func (a *API) Token() string { return a.options.Token }

// Close ends the requests that hang, and leaves running actions unfinished.
func (a *API) Close() {
	a.mu.Lock()
	defer a.unlock()
	if !a.isClosed() {
		close(a.closed)
	}
}

func (a *API) isClosed() bool {
	select {
	case <-a.closed:
		return true
	default:
		return false
	}
}

// unlock releases the project and then calls the hooks that are due, so that a
// hook may call the API's methods.
func (a *API) unlock() {
	if !a.hooking {
		a.hooking = true
		for len(a.hooks) > 0 {
			hook := a.hooks[0]
			a.hooks = a.hooks[1:]
			a.mu.Unlock()
			hook()
			a.mu.Lock()
		}
		a.hooking = false
	}
	a.mu.Unlock()
}

func (a *API) notify(hook func(Server), s *Server) {
	if hook != nil {
		server := s.clone()
		a.hooks = append(a.hooks, func() { hook(server) })
	}
}

// newID returns wanted, or else an id that nothing has had.
func (a *API) newID(wanted int64) int64 {
	a.lastID = max(a.lastID+1, wanted)
	return cmp.Or(wanted, a.lastID)
}

func find[T any](items []*T, match func(*T) bool) *T {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return nil
}
