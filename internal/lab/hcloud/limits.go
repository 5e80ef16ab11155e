package hcloud

import (
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"
)

// Counts is what a project has seen.
type Counts struct {
	// Requests counts refused ones too, as does ByRoute, whose keys are such as "GET /servers/{id}".
	Requests int            `json:"requests"`
	ByRoute  map[string]int `json:"requestsByRoute"`
	// RateLimited is the number of requests that the rate limit refused.
	RateLimited int `json:"rateLimited"`
	// Created and Deleted count servers.
	Created int `json:"serversCreated"`
	Deleted int `json:"serversDeleted"`
}

// Counts returns the counts so far.
func (a *API) Counts() Counts {
	a.mu.Lock()
	defer a.unlock()
	counts := a.counts
	counts.ByRoute = maps.Clone(counts.ByRoute)
	return counts
}

// A bucket is the rate limit: an hour's requests, refilled evenly.
type bucket struct {
	limit int
	used  float64
	at    time.Time
}

func (b *bucket) take(header http.Header) bool {
	now, perSecond := time.Now(), float64(b.limit)/time.Hour.Seconds()
	b.used, b.at = max(0, b.used-now.Sub(b.at).Seconds()*perSecond), now
	allowed := b.used+1 <= float64(b.limit)
	if allowed {
		b.used++
	}
	header.Set("RateLimit-Limit", strconv.Itoa(b.limit))
	header.Set("RateLimit-Remaining", strconv.Itoa(int(float64(b.limit)-b.used)))
	header.Set("RateLimit-Reset", strconv.FormatInt(now.Unix()+int64(math.Ceil(b.used/perSecond)), 10))
	return allowed
}

// SetRemaining leaves that many requests of the rate limit, as if the project's
// other clients had used the rest.
func (a *API) SetRemaining(requests int) {
	a.mu.Lock()
	defer a.unlock()
	a.bucket.used, a.bucket.at = float64(max(0, a.bucket.limit-requests)), time.Now()
}

// A Quota is an account's limits. Zero means none, and a negative number allows nothing.
type Quota struct {
	Servers        int
	DedicatedCores int
	PrimaryIPs     int
}

// SetQuota replaces the account's limits. Servers beyond them stay.
func (a *API) SetQuota(quota Quota) {
	a.mu.Lock()
	defer a.unlock()
	a.quota = quota
}

func (a *API) checkQuota(wanted *Server) *refusal {
	for _, q := range []struct {
		name  string
		limit int
		uses  func(*Server) int
	}{
		{"server_limit", a.quota.Servers, func(*Server) int { return 1 }},
		{"dedicated_core_limit", a.quota.DedicatedCores, (*Server).dedicatedCores},
		{"primary_ip_limit", a.quota.PrimaryIPs, (*Server).primaryIPs},
	} {
		used := q.uses(wanted)
		if q.limit == 0 || used == 0 {
			continue
		}
		for _, s := range a.servers {
			used += q.uses(s)
		}
		if used > q.limit {
			return overQuota(q.name)
		}
	}
	return nil
}

func overQuota(name string) *refusal {
	return refuse("resource_limit_exceeded", "project limit exceeded").about("limits", detail{Name: name})
}
