package hcloud

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
)

// A request is a call that has passed the token and the rate limit.
type request struct {
	*http.Request
	body []byte
	// failAction is the fault that the request's action is to end with.
	failAction *Fault
	// then runs once the reply has been made.
	then []func()
}

// A handler runs with the project locked, and returns the reply's body.
type handler func(*request) (any, *refusal)

func (a *API) route() {
	a.routes = http.NewServeMux()
	for route, h := range map[string]handler{
		"GET /servers":                  a.listServers,
		"POST /servers":                 a.createServer,
		"GET /servers/{id}":             a.getServer,
		"PUT /servers/{id}":             a.updateServer,
		"DELETE /servers/{id}":          a.deleteServer,
		"GET /actions":                  a.listActions,
		"GET /actions/{id}":             a.getAction,
		"GET /server_types":             a.listTypes,
		"GET /server_types/{id}":        a.getType,
		"GET /pricing":                  a.getPricing,
		"GET /locations":                listLocations,
		"GET /locations/{id}":           getLocation,
		"GET /images":                   a.listImages,
		"GET /images/{id}":              a.getImage,
		"GET /networks":                 a.listNetworks,
		"GET /networks/{id}":            a.getNetwork,
		"GET /firewalls":                a.listFirewalls,
		"GET /firewalls/{id}":           a.getFirewall,
		"GET /ssh_keys":                 a.listSSHKeys,
		"GET /ssh_keys/{id}":            a.getSSHKey,
		"GET /placement_groups":         a.listGroups,
		"POST /placement_groups":        a.createGroup,
		"GET /placement_groups/{id}":    a.getGroup,
		"DELETE /placement_groups/{id}": a.deleteGroup,
		"GET /datacenters": func(*request) (any, *refusal) {
			return nil, refuse("deprecated_api_endpoint", "API functionality was removed")
		},
		"/": func(r *request) (any, *refusal) {
			return nil, refuse("not_found", "the lab does not serve %s %s", r.Method, r.URL.Path)
		},
	} {
		serve := func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, route, h) }
		a.routes.HandleFunc(route, serve)
		a.routes.HandleFunc(strings.Replace(route, "/", "/v1/", 1), serve)
	}
}

// ServeHTTP answers a request to the API.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.routes.ServeHTTP(w, r) }

func (a *API) serve(w http.ResponseWriter, r *http.Request, route string, h handler) {
	body, err := io.ReadAll(io.LimitReader(r.Body, 1<<20))
	if err != nil {
		return
	}
	req := &request{Request: r, body: body}

	a.mu.Lock()
	reply, refused, hang := a.answer(w.Header(), req, route, h)
	status := http.StatusOK
	switch {
	case refused != nil:
		status, reply = refused.status(), map[string]*refusal{"error": refused}
	case r.Method == http.MethodPost:
		status = http.StatusCreated
	case reply == nil:
		status = http.StatusNoContent
	}
	encoded, err := json.Marshal(reply)
	for _, f := range req.then {
		f()
	}
	a.unlock()

	if hang != nil {
		select {
		case <-r.Context().Done():
			return
		case <-hang:
		case <-a.closed:
		}
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case reply == nil:
		w.WriteHeader(status)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(encoded) // the client has gone
	}
}

// answer takes a request past the token, the rate limit and the faults. If hang
// is not nil, the reply has to wait for it.
func (a *API) answer(header http.Header, r *request, route string, h handler) (reply any, refused *refusal, hang <-chan struct{}) {
	a.counts.Requests++
	a.counts.ByRoute[route]++
	if r.Header.Get("Authorization") != "Bearer "+a.options.Token {
		return nil, refuse("unauthorized", "unable to authenticate"), nil
	}
	if !a.bucket.take(header) {
		a.counts.RateLimited++
		return nil, refuse("rate_limit_exceeded", "limit of %d requests per hour reached", a.bucket.limit), nil
	}
	f := a.nextFault(route)
	if f != nil && f.When == InAction {
		r.failAction, f = &f.Fault, nil
	}
	if f == nil || f.When == After {
		reply, refused = h(r)
	}
	if f == nil {
		return reply, refused, nil
	}
	if f.Hang {
		hang = f.lifted
	}
	return nil, f.refusal(), hang
}

// Transport returns a transport that reaches the API without a network,
// whatever the address in the request.
func (a *API) Transport() http.RoundTripper { return transport{a} }

type transport struct{ api *API }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	in := r.Clone(r.Context())
	if in.Body == nil {
		in.Body = http.NoBody
	}
	w := httptest.NewRecorder()
	t.api.ServeHTTP(w, in)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response := w.Result()
	response.Request = r
	return response, nil
}

func (r *request) decode(into any) *refusal {
	if err := json.NewDecoder(bytes.NewReader(r.body)).Decode(into); err != nil {
		return refuse("json_error", "invalid JSON")
	}
	return nil
}

// id is the id in the path, or 0, which nothing has.
func (r *request) id() int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}

// newToken returns 64 letters and digits, the form of Hetzner's tokens.
func newToken() string { return (rand.Text() + rand.Text() + rand.Text())[:64] }

// A refusal is the API's error body.
type refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Details any    `json:"details"`
}

type detail struct {
	Name     string   `json:"name"`
	Messages []string `json:"messages,omitempty"`
}

func refuse(code, format string, args ...any) *refusal {
	return &refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *refusal) about(key string, d detail) *refusal {
	r.Details = map[string][]detail{key: {d}}
	return r
}

func invalid(field, format string, args ...any) *refusal {
	return refuse("invalid_input", "invalid input in field '%s'", field).
		about("fields", detail{Name: field, Messages: []string{fmt.Sprintf(format, args...)}})
}

func notFound(kind string, id any) *refusal {
	return refuse("not_found", "%s with ID '%v' not found", kind, id)
}

func notUnique(kind string) *refusal {
	return refuse("uniqueness_error", "%s name is already used", kind).about("fields", detail{Name: "name"})
}

func (r *refusal) status() int {
	switch r.Code {
	case "json_error":
		return http.StatusBadRequest
	case "unauthorized":
		return http.StatusUnauthorized
	case "forbidden", "token_readonly", "resource_limit_exceeded", "maintenance":
		return http.StatusForbidden
	case "not_found":
		return http.StatusNotFound
	case "conflict", "uniqueness_error":
		return http.StatusConflict
	case "deprecated_api_endpoint":
		return http.StatusGone
	case "resource_unavailable":
		return http.StatusPreconditionFailed
	case "locked", "protected":
		return http.StatusLocked
	case "rate_limit_exceeded":
		return http.StatusTooManyRequests
	case "server_error":
		return http.StatusInternalServerError
	case "bad_gateway":
		return http.StatusBadGateway
	case "unavailable":
		return http.StatusServiceUnavailable
	case "timeout":
		return http.StatusGatewayTimeout
	}
	return http.StatusUnprocessableEntity
}
