package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/model/spec"
)

// HetznerAction is something that happens at Hetzner Cloud.
type HetznerAction struct {
	// Target is what the action takes in place of a node. It ignores an ANY.
	Target, Summary string
	run             projectAction
}

// HetznerActions are those of talward-lab do, by name.
var HetznerActions = map[string]HetznerAction{
	"sell-out":            {"TYPE[@LOCATION]", "Refuse a server type, which is still listed as available.", setStock(hcloud.SoldOutUnlisted)},
	"restock":             {"TYPE[@LOCATION]", "Sell a server type again.", setStock(hcloud.InStock)},
	"limit-servers":       {"COUNT|none", "Set the account's quota of servers.", limitServers},
	"stop-hetzner":        {"ANY", "Answer every request with 503.", switchHetzner(false)},
	"start-hetzner":       {"ANY", "End that outage.", switchHetzner(true)},
	"use-up-requests":     {"ANY", "Empty the rate limit, which refills by one request a second.", useUpRequests},
	"fail-next-create":    {"ANY", "Accept the next server, and then fail its action.", failNextCreate(hcloud.InAction)},
	"lose-next-create":    {"ANY", "Make the next server, and answer with an error.", failNextCreate(hcloud.After)},
	"isolate-next-server": {"ANY", "Keep the next server from reaching the cluster.", isolateNextServer},
	"delete-server":       {"SERVER", "Delete a server behind its owner's back.", deleteServer},
	"upload-snapshots":    {"POOL", "Add the snapshots that the cluster file asks for as it is now.", uploadSnapshots},
}

// HetznerActionNames returns the names in order.
func HetznerActionNames() []string { return slices.Sorted(maps.Keys(HetznerActions)) }

type projectAction func(ctx context.Context, p *project, target string) error

func (l *Lab) doAtHetzner(ctx context.Context, name, target string, action projectAction) error {
	if l.project == nil {
		return fmt.Errorf("%s needs a cluster file with a hetzner pool", name)
	}
	l.log.Info(name, "target", target)
	if err := action(ctx, l.project, target); err != nil {
		return fmt.Errorf("%s %s: %w", name, target, err)
	}
	return nil
}

func setStock(stock hcloud.Stock) projectAction {
	return func(_ context.Context, p *project, target string) error {
		name, locations, _ := strings.Cut(target, "@")
		if !p.SetStock(name, stock, strings.FieldsFunc(locations, func(r rune) bool { return r == ',' })...) {
			return errors.New("there is no such offer; name a server type, such as cx23 or cx23@fsn1")
		}
		return nil
	}
}

func limitServers(_ context.Context, p *project, target string) error {
	limit, err := strconv.Atoi(target)
	switch {
	case target == "none":
	case err != nil || limit < 0:
		return errors.New("give a number of servers, or none")
	case limit == 0:
		limit = -1
	}
	p.SetQuota(hcloud.Quota{Servers: limit})
	return nil
}

func switchHetzner(on bool) projectAction {
	return func(_ context.Context, p *project, _ string) error {
		p.outage.Lock()
		defer p.outage.Unlock()
		if on && p.endOutage != nil {
			p.endOutage()
			p.endOutage = nil
		} else if !on && p.endOutage == nil {
			p.endOutage = p.Outage()
		}
		return nil
	}
}

func useUpRequests(_ context.Context, p *project, _ string) error {
	p.SetRemaining(0)
	return nil
}

func failNextCreate(when hcloud.Moment) projectAction {
	return func(_ context.Context, p *project, _ string) error {
		p.Inject(hcloud.Fault{Route: "POST /servers", When: when})
		return nil
	}
}

func isolateNextServer(_ context.Context, p *project, _ string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isolateNext = true
	return nil
}

func deleteServer(_ context.Context, p *project, name string) error {
	for _, server := range p.Servers() {
		if server.Name == name && p.RemoveServer(server.ID) {
			return nil
		}
	}
	return errors.New("there is no such server")
}

func uploadSnapshots(ctx context.Context, p *project, name string) error {
	cluster, findings := spec.Load(ctx, p.file)
	if cluster == nil {
		return findings.Errors()
	}
	i := slices.IndexFunc(cluster.HetznerPools, func(pool *spec.HetznerPool) bool { return pool.Name == name })
	if i < 0 {
		return fmt.Errorf("%s has no such hetzner pool", p.file)
	}
	return p.provide(cluster.HetznerPools[i])
}

// showPower makes the API tell whether a server's machine is on.
func (m *machine) showPower() {
	if m.server == nil {
		return
	}
	status := "running"
	if under(m.lab, func() bool { return m.boot == nil }) {
		status = "off"
	}
	m.lab.project.EditServer(m.server.ID, func(s *hcloud.Server) {
		if s.Status != "deleting" {
			s.Status = status
		}
	})
}
