package race

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const headStart = time.Second

// route answers with its name after a while, whatever becomes of its context.
type route struct {
	name  string
	takes time.Duration
	fails bool
}

func (r route) attempt(context.Context) (string, error) {
	<-time.After(r.takes)
	if r.fails {
		return "", errors.New(r.name)
	}
	return r.name, nil
}

func TestTheFirstRouteThatWorksIsKept(t *testing.T) {
	const quick, slow = headStart / 10, 10 * headStart
	for name, c := range map[string]struct {
		routes        []route
		kept, failure string
		discarded     []string
	}{
		"within its head start":   {routes: []route{{"a", headStart - quick, false}, {"b", 0, false}}, kept: "a"},
		"after a failure":         {routes: []route{{"a", quick, true}, {"b", quick, false}, {"c", 0, false}}, kept: "b"},
		"overtaken":               {routes: []route{{"a", slow, false}, {"b", quick, false}}, kept: "b", discarded: []string{"a"}},
		"overtaken and failing":   {routes: []route{{"a", slow, true}, {"b", quick, false}}, kept: "b"},
		"late but ahead":          {routes: []route{{"a", slow, false}, {"b", slow, false}}, kept: "a", discarded: []string{"b"}},
		"outlasting a failure":    {routes: []route{{"a", slow, false}, {"b", quick, true}}, kept: "a"},
		"none, the first soonest": {routes: []route{{"a", quick, true}, {"b", slow, true}}, failure: "a"},
		"none, the first latest":  {routes: []route{{"a", slow, true}, {"b", quick, true}}, failure: "a"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var attempts []Attempt[string]
			for _, r := range c.routes {
				attempts = append(attempts, r.attempt)
			}
			late := make(chan string, len(attempts))
			kept, err := First(t.Context(), headStart, func(value string) { late <- value }, attempts...)
			failure := ""
			if err != nil {
				failure = err.Error()
			}
			// The bubble's clock gets here only once every route has answered.
			<-time.After(2 * slow)
			var discarded []string
			for range len(late) {
				discarded = append(discarded, <-late)
			}
			if kept != c.kept || failure != c.failure || !slices.Equal(discarded, c.discarded) {
				t.Errorf("%s: kept %q, failed with %q, and discarded %q", name, kept, failure, discarded)
			}
		})
	}
}

func TestAFailedRouteGivesUpItsHeadStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kept := make(chan string, 1)
		go func() {
			value, _ := First(t.Context(), headStart, func(string) {}, route{"a", 0, true}.attempt, route{"b", 0, false}.attempt)
			kept <- value
		}()
		if synctest.Wait(); len(kept) == 0 {
			t.Error("the second route waits for one that has failed")
		}
		if got := <-kept; got != "b" {
			t.Errorf("kept %q", got)
		}
	})
}

func TestARouteThatLostIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		hanging := func(ctx context.Context) (string, error) {
			defer close(ended)
			<-ctx.Done()
			return "", ctx.Err()
		}
		if kept, err := First(t.Context(), headStart, func(string) {}, hanging, route{name: "b"}.attempt); kept != "b" || err != nil {
			t.Errorf("got %q, %v", kept, err)
		}
		synctest.Wait()
		select {
		case <-ended:
		default:
			t.Error("the first route is still being tried")
		}
	})
}
