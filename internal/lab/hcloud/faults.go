package hcloud

import (
	"cmp"
	"slices"
	"sync"
)

// A Moment is when in a request a fault strikes.
type Moment int

const (
	// Before refuses the request, which changes nothing.
	Before Moment = iota
	// After carries the request out, and then replies with the error.
	After
	// InAction accepts the creation or deletion of a server, and fails its
	// action. A server that could not be made disappears, unless KeepServer is set.
	InAction
)

// Always is the Times of a fault that lasts until it is lifted.
const Always = -1

// A Fault makes requests fail.
type Fault struct {
	// Route is such as "POST /servers" or "DELETE /servers/{id}". Empty means any.
	Route string
	When  Moment
	// Code is the error's, server_error by default, and decides the HTTP status.
	Code    string
	Message string
	// Hang holds the error back until the client gives up or the fault is lifted.
	Hang bool
	// KeepServer leaves the server of a failed creation in the project, powered off.
	KeepServer bool
	// Times is the number of requests that fail, 1 by default.
	Times int
}

type fault struct {
	Fault
	lifted chan struct{}
}

// Inject adds a fault, and returns what lifts it. A request meets the oldest
// fault for its route.
func (a *API) Inject(f Fault) (lift func()) {
	a.mu.Lock()
	defer a.unlock()
	f.Times = cmp.Or(f.Times, 1)
	added := &fault{Fault: f, lifted: make(chan struct{})}
	a.faults = append(a.faults, added)
	return sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.unlock()
		added.Times = 0
		close(added.lifted)
	})
}

// Outage refuses every request with 503, until the result is called.
func (a *API) Outage() (end func()) {
	return a.Inject(Fault{Code: "unavailable", Message: "service unavailable", Times: Always})
}

func (a *API) nextFault(route string) *fault {
	a.faults = slices.DeleteFunc(a.faults, func(f *fault) bool { return f.Times == 0 })
	f := find(a.faults, func(f *fault) bool { return f.Route == "" || f.Route == route })
	if f != nil && f.Times > 0 {
		f.Times--
	}
	return f
}

func (f *Fault) refusal() *refusal {
	return refuse(cmp.Or(f.Code, "server_error"), "%s", cmp.Or(f.Message, "the lab failed this request"))
}
