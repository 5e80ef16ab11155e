// Package wait polls for a condition, with a deadline and a reason.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstInterval = 50 * time.Millisecond
	// LongestInterval is the most time that passes between two checks.
	LongestInterval = 2 * time.Second
	// A wait shorter than this is not worth a word.
	quiet = time.Second
)

// Check returns what is still awaited, or "" once the condition holds. An
// error ends the wait at once.
type Check func(ctx context.Context) (pending string, err error)

// TimeoutError says what was still awaited when the time ran out.
type TimeoutError struct {
	After   time.Duration
	Pending string
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("gave up after %s, still waiting for %s", e.After, e.Pending)
}

// TimedOut reports whether err is a TimeoutError.
func TimedOut(err error) bool {
	return errors.As(err, new(*TimeoutError))
}

// Until runs check until it passes or the timeout is up. The check runs at
// least once and is never cut short, so that the last reason is a true one; it
// must bound its own calls. report, if not nil, hears each new reason.
func Until(ctx context.Context, timeout time.Duration, report func(pending string), check Check) error {
	return UntilWith(ctx, timeout, report, Sleep, check)
}

// Pause is what happens between two checks. It gets the usual interval, and reports
// whether the context is still alive.
type Pause func(ctx context.Context, interval time.Duration) bool

// UntilWith is Until for a caller that can tell better when to check again.
func UntilWith(ctx context.Context, timeout time.Duration, report func(pending string), pause Pause, check Check) error {
	start := time.Now()
	reported := ""
	for {
		pending, err := check(ctx)
		elapsed := time.Since(start)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || pending == "":
			return err
		case elapsed >= timeout:
			return &TimeoutError{After: timeout, Pending: pending}
		case pending != reported && elapsed >= quiet && report != nil:
			reported = pending
			report(pending)
		}
		// Polling at a tenth of the time spent keeps the overshoot in proportion.
		interval := min(max(elapsed/10, firstInterval), LongestInterval, timeout-elapsed)
		if !pause(ctx, interval) {
			return context.Cause(ctx)
		}
	}
}

// Sleep pauses, and reports whether the context is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return ctx.Err() == nil
	}
}
