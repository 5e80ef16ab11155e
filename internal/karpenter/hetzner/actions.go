package hetzner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talward/talward/internal/base/wait"
)

// actions lets all who wait for an action share one poll. hcloud-go's own waiter
// polls for each caller, and gives up at the first failed request.
type actions struct {
	mu      sync.Mutex
	awaited map[int64]*hcloud.Action
	polled  time.Time
}

// await waits until the actions have succeeded, one has failed, or the context ends.
// Only a failed action is an error.
func (c *Client) await(ctx context.Context, list []*hcloud.Action) error {
	list = slices.DeleteFunc(list, func(a *hcloud.Action) bool { return a == nil })
	c.actions.watch(list)
	defer c.actions.drop(list)
	for {
		running, err := c.actions.state(list)
		if !running || err != nil || !wait.Sleep(ctx, c.options.Poll) {
			return err
		}
		c.poll(ctx)
	}
}

func (a *actions) watch(list []*hcloud.Action) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.awaited == nil {
		a.awaited = map[int64]*hcloud.Action{}
	}
	for _, action := range list {
		a.awaited[action.ID] = action
	}
}

func (a *actions) drop(list []*hcloud.Action) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, action := range list {
		delete(a.awaited, action.ID)
	}
}

func (a *actions) state(list []*hcloud.Action) (running bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, action := range list {
		action = a.awaited[action.ID]
		if err := action.Error(); err != nil {
			return false, err
		}
		running = running || action.Status == hcloud.ActionStatusRunning
	}
	return running, nil
}

// idsInARequest is as many as hcloud-go itself asks for at once.
const idsInARequest = 25

func (c *Client) poll(ctx context.Context) {
	a := &c.actions
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.polled) < c.options.Poll {
		return
	}
	a.polled = time.Now()
	running := slices.DeleteFunc(slices.Sorted(maps.Keys(a.awaited)), func(id int64) bool {
		return a.awaited[id].Status != hcloud.ActionStatusRunning
	})
	for ids := range slices.Chunk(running, idsInARequest) {
		updates, err := c.api.Action.AllWithOpts(ctx, hcloud.ActionListOpts{ID: ids})
		if err != nil {
			// The actions run on, and the next poll may get through.
			return
		}
		for _, action := range updates {
			if a.awaited[action.ID] != nil {
				a.awaited[action.ID] = action
			}
		}
	}
}
