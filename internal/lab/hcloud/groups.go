package hcloud

import (
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	serversPerGroup  = 10
	groupsPerProject = 50
)

// A PlacementGroup spreads up to 10 servers over hosts.
type PlacementGroup struct {
	ID      int64
	Name    string
	Labels  map[string]string
	Created time.Time
	// Servers is filled in by [API.PlacementGroups].
	Servers []int64
}

// AddPlacementGroup adds an empty group, as another client would, and returns its id.
func (a *API) AddPlacementGroup(name string, labels map[string]string) int64 {
	a.mu.Lock()
	defer a.unlock()
	return a.addGroup(name, labels).ID
}

func (a *API) addGroup(name string, labels map[string]string) *PlacementGroup {
	g := &PlacementGroup{ID: a.newID(0), Name: name, Labels: copyLabels(labels), Created: now()}
	a.groups = append(a.groups, g)
	return g
}

// PlacementGroups returns the groups, oldest first.
func (a *API) PlacementGroups() []PlacementGroup {
	a.mu.Lock()
	defer a.unlock()
	var groups []PlacementGroup
	for _, g := range a.groups {
		groups = append(groups, PlacementGroup{
			ID: g.ID, Name: g.Name, Labels: copyLabels(g.Labels), Created: g.Created, Servers: a.members(g.ID),
		})
	}
	return groups
}

func (a *API) group(id int64) *PlacementGroup {
	return find(a.groups, func(g *PlacementGroup) bool { return g.ID == id })
}

func (a *API) members(group int64) []int64 {
	return a.serverIDs(func(s *Server) bool { return s.PlacementGroup == group })
}

func (a *API) groupSchema(g *PlacementGroup) schema.PlacementGroup {
	return schema.PlacementGroup{ID: g.ID, Name: g.Name, Labels: g.Labels, Created: g.Created, Servers: a.members(g.ID), Type: "spread"}
}

func (a *API) groupRow(g *PlacementGroup) row {
	return row{
		id: g.ID, name: g.Name, created: g.Created, labels: g.Labels,
		fields: map[string]string{"type": "spread"}, body: a.groupSchema(g),
	}
}

func (a *API) listGroups(r *request) (any, *refusal) {
	return list(r, "placement_groups", a.groups, a.groupRow)
}

func (a *API) getGroup(r *request) (any, *refusal) {
	return get(r, "placement_group", a.groups, a.groupRow)
}

func (a *API) createGroup(r *request) (any, *refusal) {
	in := schema.PlacementGroupCreateRequest{}
	if refused := r.decode(&in); refused != nil {
		return nil, refused
	}
	var labels map[string]string
	if in.Labels != nil {
		labels = *in.Labels
	}
	switch refused := checkLabels(labels); {
	case refused != nil:
		return nil, refused
	case in.Name == "":
		return nil, invalid("name", "Missing data for required field.")
	case in.Type != "spread":
		return nil, invalid("type", "Must be one of: spread.")
	case slices.ContainsFunc(a.groups, func(g *PlacementGroup) bool { return g.Name == in.Name }):
		return nil, notUnique("placement group")
	case len(a.groups) >= groupsPerProject:
		return nil, overQuota("placement_group_limit")
	}
	return schema.PlacementGroupCreateResponse{PlacementGroup: a.groupSchema(a.addGroup(in.Name, labels))}, nil
}

func (a *API) deleteGroup(r *request) (any, *refusal) {
	g := a.group(r.id())
	switch {
	case g == nil:
		return nil, notFound("placement_group", r.PathValue("id"))
	case len(a.members(g.ID)) > 0:
		return nil, refuse("service_error", "placement group %d is still in use", g.ID)
	}
	a.groups = slices.DeleteFunc(a.groups, func(other *PlacementGroup) bool { return other == g })
	return nil, nil
}
