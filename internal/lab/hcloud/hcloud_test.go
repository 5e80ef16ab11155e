package hcloud_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	standin "github.com/talward/talward/internal/lab/hcloud"
)

// project is a stand-in with the real client in front of it.
type project struct {
	*standin.API
	client          *hcloud.Client
	x86, arm, eu    int64
	started, scraps []string
}

func newProject(t *testing.T, options standin.Options) *project {
	p := &project{}
	options.Started = func(s standin.Server) { p.started = append(p.started, s.Name) }
	options.Deleted = func(s standin.Server) { p.scraps = append(p.scraps, s.Name) }
	p.API = standin.New(options)
	t.Cleanup(p.Close)
	p.client = hcloud.NewClient(hcloud.WithEndpoint("http://127.0.0.1/v1"), hcloud.WithToken(p.Token()),
		hcloud.WithHTTPClient(&http.Client{Transport: p.Transport()}), hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}))
	p.x86, p.arm = p.AddImage(standin.Image{Description: "talos"}), p.AddImage(standin.Image{Description: "talos", Architecture: standin.ARM})
	p.eu = p.AddNetwork(standin.Network{})
	return p
}

func (p *project) order(name string) hcloud.ServerCreateOpts {
	return hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{ID: p.x86},
		Location: &hcloud.Location{Name: "fsn1"}, Networks: []*hcloud.Network{{ID: p.eu}},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *project) add(t *testing.T, order standin.Order) {
	t.Helper()
	_, err := p.AddServer(order)
	must(t, err)
}

func TestRefusedOrders(t *testing.T) {
	type order = hcloud.ServerCreateOpts
	for name, c := range map[string]struct {
		change func(*project, *order)
		code   hcloud.ErrorCode
		says   string
	}{
		"no hostname":      {func(_ *project, o *order) { o.Name = "a_b" }, "invalid_input", "name"},
		"taken name":       {func(_ *project, o *order) { o.Name = "first" }, "uniqueness_error", "name"},
		"large user data":  {func(_ *project, o *order) { o.UserData = strings.Repeat("x", 32<<10+1) }, "invalid_input", "user_data"},
		"bad label":        {func(_ *project, o *order) { o.Labels = map[string]string{"a": "b c"} }, "invalid_input", "labels"},
		"reserved label":   {func(_ *project, o *order) { o.Labels = map[string]string{"hetzner.cloud/a": ""} }, "invalid_input", "labels"},
		"retired type":     {func(_ *project, o *order) { o.ServerType.Name = "cx22" }, "invalid_input", "unsupported location"},
		"not sold there":   {func(_ *project, o *order) { o.Location.Name = "ash" }, "invalid_input", "unsupported location"},
		"architecture":     {func(p *project, o *order) { o.Image.ID = p.arm }, "invalid_input", "image"},
		"small disk":       {func(p *project, o *order) { o.Image.ID = p.AddImage(standin.Image{DiskGB: 80}) }, "invalid_input", "image"},
		"unfinished image": {func(p *project, o *order) { o.Image.ID = p.AddImage(standin.Image{Status: "creating"}) }, "invalid_input", "image"},
		"other zone":       {func(_ *project, o *order) { o.ServerType.Name, o.Location.Name = "cpx22", "ash" }, "no_subnet_available", "subnet"},
		"missing key":      {func(_ *project, o *order) { o.SSHKeys = []*hcloud.SSHKey{{ID: 7}} }, "not_found", "ssh_key"},
		"sold out":         {func(p *project, _ *order) { p.SetStock("cx23", standin.SoldOutUnlisted, "fsn1") }, "resource_unavailable", ""},
		"quota":            {func(p *project, _ *order) { p.SetQuota(standin.Quota{Servers: 1}) }, "resource_limit_exceeded", ""},
		"outage":           {func(p *project, _ *order) { p.Outage() }, "unavailable", ""},
		"private firewall": {func(p *project, o *order) {
			o.PublicNet = &hcloud.ServerCreatePublicNet{}
			o.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: hcloud.Firewall{ID: p.AddFirewall(0)}}}
		}, "private_net_only_server", ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, standin.Options{})
			p.add(t, standin.Order{Name: "first"})
			o := p.order("second")
			c.change(p, &o)
			_, _, err := p.client.Server.Create(t.Context(), o)
			if !hcloud.IsError(err, c.code) || !strings.Contains(err.Error(), c.says) || len(p.Servers()) != 1 {
				t.Errorf("got %v and %d servers, want %s about %q and 1", err, len(p.Servers()), c.code, c.says)
			}
		})
	}
}

func TestAServersLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ctx := newProject(t, standin.Options{CreateTakes: 10 * time.Second, DeleteTakes: 5 * time.Second}), t.Context()
		made, _, err := p.client.Server.Create(ctx, p.order("one"))
		must(t, err)
		if made.Server.Status != hcloud.ServerStatusInitializing || len(made.Server.PrivateNet) > 0 || len(made.NextActions) != 2 {
			t.Errorf("a new server is %+v, with the actions %v", made.Server, made.NextActions)
		}
		if _, _, err := p.client.Server.DeleteWithResult(ctx, made.Server); !hcloud.IsError(err, hcloud.ErrorCodeLocked) {
			t.Errorf("deleting it while it is being made: %v", err)
		}
		must(t, p.client.Action.WaitFor(ctx, append(made.NextActions, made.Action)...))
		synctest.Wait()
		server, _, err := p.client.Server.GetByName(ctx, "one")
		must(t, err)
		if server.Status != hcloud.ServerStatusRunning || !server.PrivateNet[0].IP.IsLoopback() ||
			server.Location.Name != "fsn1" || server.Image.ID != p.x86 {
			t.Errorf("the running server is %+v", server)
		}

		deleted, _, err := p.client.Server.DeleteWithResult(ctx, server)
		must(t, err)
		if len(p.Servers()) != 1 {
			t.Error("the server went before its action had ended")
		}
		must(t, p.client.Action.WaitFor(ctx, deleted.Action))
		synctest.Wait()
		gone, _, err := p.client.Server.GetByID(ctx, server.ID)
		must(t, err)
		counts := p.Counts()
		got := fmt.Sprint(p.started, p.scraps, counts.Created, counts.Deleted, counts.ByRoute["DELETE /servers/{id}"])
		if gone != nil || got != "[one] [one] 1 1 2" {
			t.Errorf("left %v; started %v, deleted %v, counted %+v", gone, p.started, p.scraps, counts)
		}
	})
}

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault            standin.Fault
		says             string
		servers, started int
	}{
		"before":        {standin.Fault{Code: "conflict"}, "conflict", 0, 0},
		"after":         {standin.Fault{When: standin.After}, "server_error", 1, 1},
		"hang":          {standin.Fault{When: standin.After, Hang: true}, "deadline", 1, 1},
		"action":        {standin.Fault{When: standin.InAction, Code: "resource_unavailable"}, "action resource_unavailable", 0, 0},
		"action, stays": {standin.Fault{When: standin.InAction, KeepServer: true}, "action server_error", 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newProject(t, standin.Options{})
				c.fault.Route = "POST /servers"
				p.Inject(c.fault)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				made, _, err := p.client.Server.Create(ctx, p.order("one"))
				if failed := (hcloud.ActionError{}); err == nil && errors.As(p.client.Action.WaitFor(ctx, made.Action), &failed) {
					err = errors.New("action " + failed.Code)
				}
				if !strings.Contains(fmt.Sprint(err), c.says) || len(p.Servers()) != c.servers || len(p.started) != c.started {
					t.Errorf("got %v, %d servers and %d started", err, len(p.Servers()), len(p.started))
				}
				_, _, err = p.client.Server.Create(t.Context(), p.order("two"))
				must(t, err)
			})
		})
	}
}

func TestListings(t *testing.T) {
	p, ctx := newProject(t, standin.Options{}), t.Context()
	for i := range 60 {
		p.add(t, standin.Order{Name: fmt.Sprint("s", i), Labels: map[string]string{"third": fmt.Sprint(i % 3)}})
	}
	for perPage, want := range map[int]int{0: 25, 10: 10, 100: 50} {
		page, response, err := p.client.Server.List(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{PerPage: perPage}})
		if must(t, err); len(page) != want || response.Meta.Pagination.NextPage != 2 || response.Meta.Pagination.TotalEntries != 60 {
			t.Errorf("asking for %d gave %d, and %+v", perPage, len(page), response.Meta.Pagination)
		}
	}
	for selector, want := range map[string]int{"": 60, "third=0": 20, "third!=0": 40, "third in (1,2),third notin (2)": 20, "!third": 0} {
		all, err := p.client.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{LabelSelector: selector}})
		if must(t, err); len(all) != want {
			t.Errorf("%q selects %d servers, not %d", selector, len(all), want)
		}
	}

	newest := p.AddImage(standin.Image{})
	p.AddImage(standin.Image{Deprecated: true})
	images, err := p.client.Image.AllWithOpts(ctx, hcloud.ImageListOpts{
		Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}, Architecture: []hcloud.Architecture{hcloud.ArchitectureX86},
		Sort: []string{"created:desc"},
	})
	if must(t, err); len(images) != 2 || images[0].ID != newest || images[1].ID != p.x86 {
		t.Errorf("the x86 snapshots are %v", images)
	}

	p.SetStock("cx23", standin.SoldOut, "nbg1")
	for name, want := range map[string]string{"cx23": "true false true", "cx22": "false false false"} {
		kind, _, err := p.client.ServerType.GetByName(ctx, name)
		must(t, err)
		got := fmt.Sprint(kind.Locations[0].Available, kind.Locations[1].Available, kind.Locations[2].Available)
		if got != want || len(kind.Pricings) != 3 {
			t.Errorf("%s is available: %s, with %d prices", name, got, len(kind.Pricings))
		}
	}
}

func TestAPlacementGroupHoldsTen(t *testing.T) {
	p := newProject(t, standin.Options{})
	made, _, err := p.client.PlacementGroup.Create(t.Context(), hcloud.PlacementGroupCreateOpts{
		Name: "group", Type: hcloud.PlacementGroupTypeSpread,
	})
	must(t, err)
	for i := range 11 {
		o := p.order(fmt.Sprint("s", i))
		o.PlacementGroup = made.PlacementGroup
		if _, _, err := p.client.Server.Create(t.Context(), o); hcloud.IsError(err, hcloud.ErrorCodeServiceError) != (i == 10) {
			t.Errorf("server %d: %v", i, err)
		}
	}
	if _, err := p.client.PlacementGroup.Delete(t.Context(), made.PlacementGroup); err == nil {
		t.Error("a group with servers was deleted")
	}
	for _, s := range p.Servers() {
		p.RemoveServer(s.ID)
	}
	_, err = p.client.PlacementGroup.Delete(t.Context(), made.PlacementGroup)
	must(t, err)
}

func TestTheRateLimitRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, standin.Options{})
		p.SetRemaining(2)
		var got []string
		for _, pause := range []time.Duration{0, 0, 0, time.Second, 0, time.Minute} {
			time.Sleep(pause)
			_, response, err := p.client.Pricing.Get(t.Context())
			limit := response.Meta.Ratelimit
			got = append(got, fmt.Sprint(limit.Remaining, time.Until(limit.Reset), hcloud.IsError(err, hcloud.ErrorCodeRateLimitExceeded)))
		}
		want := []string{"1 59m59s false", "0 1h0m0s false", "0 1h0m0s true", "0 1h0m0s false", "0 1h0m0s true", "59 59m1s false"}
		if !slices.Equal(got, want) || p.Counts().RateLimited != 2 {
			t.Errorf("got %q and %+v", got, p.Counts())
		}
	})
}

func TestOverHTTPItWantsItsToken(t *testing.T) {
	api := standin.New(standin.Options{})
	server := httptest.NewServer(api)
	defer server.Close()
	for token, refused := range map[string]bool{api.Token(): false, "other": true} {
		_, err := hcloud.NewClient(hcloud.WithEndpoint(server.URL), hcloud.WithToken(token)).Location.All(t.Context())
		if (err != nil) != refused || refused && !hcloud.IsError(err, hcloud.ErrorCodeUnauthorized) {
			t.Errorf("refused should be %v: %v", refused, err)
		}
	}
}
