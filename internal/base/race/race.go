// Package race tries several routes to one place and keeps the first that works.
package race

import (
	"context"
	"time"
)

// Attempt is one route. What it returns must outlive its context.
type Attempt[T any] func(ctx context.Context) (T, error)

// First starts each attempt once those before it have failed or had their head
// start, and returns the first success. Later ones go to discard. When all
// fail, the error is the first attempt's.
func First[T any](ctx context.Context, headStart time.Duration, discard func(T), attempts ...Attempt[T]) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		index int
		value T
		err   error
	}
	results := make(chan result, len(attempts))
	started, running := 0, 0
	var firstErr error
	for started < len(attempts) || running > 0 {
		var next <-chan time.Time
		if started < len(attempts) {
			go func(i int) {
				value, err := attempts[i](ctx)
				results <- result{i, value, err}
			}(started)
			started++
			running++
			next = time.After(headStart)
		}
		select {
		case <-next:
		case r := <-results:
			running--
			if r.err == nil {
				go func(late int) {
					for range late {
						if r := <-results; r.err == nil {
							discard(r.value)
						}
					}
				}(running)
				return r.value, nil
			}
			if r.index == 0 {
				firstErr = r.err
			}
		}
	}
	var none T
	return none, firstErr
}
