package kube

import (
	"net/http"
	"time"
)

// Now returns the time by the cluster's clock, to the second, as of its latest answer.
// A workstation's own clock may be off, so it stands in only until there is one.
func (c *Client) Now() time.Time {
	if answered := c.answered.Load(); answered != nil {
		return *answered
	}
	return time.Now()
}

// dated keeps the date of each answer, which client-go hides.
type dated struct {
	next   http.RoundTripper
	client *Client
}

func (c *Client) keepDates(next http.RoundTripper) http.RoundTripper { return dated{next, c} }

func (d dated) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			d.client.answered.Store(&date)
		}
	}
	return response, err
}
