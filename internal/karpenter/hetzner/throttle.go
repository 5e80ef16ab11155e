package hetzner

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	firstPause   = 2 * time.Second
	longestPause = time.Minute
	// failuresBeforePause lets a stray 502 pass.
	failuresBeforePause = 3
)

// throttle stops all requests for a while after the API has said "too many", or
// has failed several times in a row. Callers fail at once instead of queueing, so
// the end of a pause is not a stampede.
type throttle struct {
	next  http.RoundTripper
	clock clock.PassiveClock

	mu       sync.Mutex
	failures int
	pause    time.Duration
	until    time.Time
	cause    string

	limit, remaining int
	counted          time.Time
}

// pausedError is for a request that was not sent.
type pausedError struct{ cause string }

func (e pausedError) Error() string { return "backing off, because " + e.cause }

func (t *throttle) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.paused(); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	t.record(response, err)
	return response, err
}

func (t *throttle) paused() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clock.Now().Before(t.until) {
		return pausedError{t.cause}
	}
	return nil
}

func (t *throttle) record(response *http.Response, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.fail("Hetzner's API does not answer")
		return
	}
	if remaining, err := strconv.Atoi(response.Header.Get("RateLimit-Remaining")); err == nil {
		t.limit, _ = strconv.Atoi(response.Header.Get("RateLimit-Limit"))
		t.remaining, t.counted = remaining, t.clock.Now()
	}
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		t.backOff("the project's rate limit is used up")
	case response.StatusCode >= http.StatusInternalServerError:
		t.fail(fmt.Sprintf("Hetzner's API answers with status %d", response.StatusCode))
	default:
		t.failures, t.pause = 0, 0
	}
}

func (t *throttle) fail(cause string) {
	if t.failures++; t.failures >= failuresBeforePause {
		t.backOff(cause)
	}
}

func (t *throttle) backOff(cause string) {
	// Requests that were in flight together count once.
	if now := t.clock.Now(); !now.Before(t.until) {
		t.pause = min(max(2*t.pause, firstPause), longestPause)
		t.until, t.cause = now.Add(t.pause), cause
	}
}

// scarce reports whether under a tenth of the hour's requests are left. Those are
// better spent on servers and volumes than on refreshing a cache.
func (t *throttle) scarce() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	refilled := t.clock.Since(t.counted).Hours() * float64(t.limit)
	return float64(t.remaining)+refilled < float64(t.limit)/10
}
