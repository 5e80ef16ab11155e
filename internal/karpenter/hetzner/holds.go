package hetzner

import (
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// holds remembers refusals for a while. Karpenter remembers none, and would have
// each of its claims ask again every few seconds.
type holds struct {
	clock   clock.PassiveClock
	mu      sync.Mutex
	entries map[string]hold
}

type hold struct {
	err   error
	until time.Time
}

func (h *holds) put(key string, err error, length time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.entries == nil {
		h.entries = map[string]hold{}
	}
	now := h.clock.Now()
	maps.DeleteFunc(h.entries, func(_ string, e hold) bool { return !now.Before(e.until) })
	h.entries[key] = hold{err, now.Add(length)}
}

// get returns the first refusal that still stands under one of the keys.
func (h *holds) get(keys ...string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range keys {
		if e, ok := h.entries[key]; ok && h.clock.Now().Before(e.until) {
			return e.err
		}
	}
	return nil
}

func (h *holds) lift(kind Kind) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.entries, func(_ string, e hold) bool { return KindOf(e.err) == kind })
}
