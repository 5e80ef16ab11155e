package hetzner

import (
	"context"
	"sync"
	"time"
)

// retryAfter is the longest that a failure to read is remembered.
const retryAfter = 30 * time.Second

// cache holds one answer of the API. Callers that come together share a request.
type cache[T any] struct {
	mu    sync.Mutex
	value T
	known bool
	err   error
	asked time.Time
}

// get returns an answer that is no older than maxAge, or else the last good one for
// as long as the API is out. An error that needs a person, such as a revoked
// token, is not hidden.
func (e *cache[T]) get(ctx context.Context, c *Client, maxAge time.Duration, read func(context.Context) (T, error)) (T, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err != nil {
		maxAge = min(maxAge, retryAfter)
	}
	due := e.asked.IsZero() || c.now().Sub(e.asked) >= maxAge
	if due && (!e.known || !c.throttle.scarce()) {
		value, err := read(ctx)
		if ctx.Err() != nil {
			return value, ctx.Err()
		}
		e.asked, e.err = c.now(), c.explain(err)
		if err == nil {
			e.value, e.known = value, true
		}
	}
	if e.known && Passing(e.err) {
		return e.value, nil
	}
	return e.value, e.err
}

func (e *cache[T]) set(value T, at time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.value, e.known, e.err, e.asked = value, true, nil, at
}

func (e *cache[T]) expire() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.asked = time.Time{}
}

// caches holds an answer for each key.
type caches[K comparable, T any] struct{ entries sync.Map }

func (m *caches[K, T]) at(key K) *cache[T] {
	entry, _ := m.entries.LoadOrStore(key, new(cache[T]))
	return entry.(*cache[T])
}

func (m *caches[K, T]) expire() {
	for _, entry := range m.entries.Range {
		entry.(*cache[T]).expire()
	}
}
