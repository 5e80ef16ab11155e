package hcloud

import (
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type action = schema.Action

func (a *API) startAction(command string, s *Server) *action {
	started := &action{
		ID: a.newID(0), Command: command, Status: "running", Started: now(),
		Resources: []schema.ActionResourceReference{{ID: s.ID, Type: "server"}},
	}
	a.actions = append(a.actions, started)
	return started
}

// finishLater ends a request's actions after a time, with the request's fault
// if it has one, and then calls effect with the project locked.
func (a *API) finishLater(r *request, after time.Duration, actions []*action, effect func()) {
	finish := func() {
		for _, running := range actions {
			running.Status, running.Progress, running.Finished = "success", 100, new(now())
			if r.failAction != nil {
				refused := r.failAction.refusal()
				running.Status, running.Error = "error", &schema.ActionError{Code: refused.Code, Message: refused.Message}
			}
		}
		effect()
	}
	if after == 0 {
		r.then = append(r.then, finish)
		return
	}
	time.AfterFunc(after, func() {
		a.mu.Lock()
		defer a.unlock()
		if !a.isClosed() {
			finish()
		}
	})
}

func actionRow(a *action) row {
	return row{id: a.ID, fields: map[string]string{"id": strconv.FormatInt(a.ID, 10), "status": a.Status}, body: a}
}

func (a *API) listActions(r *request) (any, *refusal) {
	if !r.URL.Query().Has("id") {
		return nil, refuse("deprecated_api_endpoint", "API functionality was removed")
	}
	return list(r, "actions", a.actions, actionRow)
}

func (a *API) getAction(r *request) (any, *refusal) { return get(r, "action", a.actions, actionRow) }
