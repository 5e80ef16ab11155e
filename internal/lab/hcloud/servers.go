package hcloud

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// A Server is a server with all that it was made from, which is more than the API shows.
type Server struct {
	ID   int64
	Name string
	// Status is initializing, running, off or deleting.
	Status   string
	Created  time.Time
	Type     ServerType
	Location string
	Image    Image
	Labels   map[string]string
	UserData string
	// IPv4 is the public address, if the server has one.
	IPv4           netip.Addr
	IPv6           bool
	Networks       []Attachment
	Firewalls      []int64
	SSHKeys        []int64
	PlacementGroup int64
	// Protected refuses deletion.
	Protected bool

	started bool // the Started hook has been told
}

// An Attachment is a server's place in a private network.
type Attachment struct {
	Network int64
	Address netip.Addr
}

func (s *Server) clone() Server {
	copied := *s
	copied.Labels = copyLabels(s.Labels)
	copied.Networks, copied.Firewalls, copied.SSHKeys = slices.Clone(s.Networks), slices.Clone(s.Firewalls), slices.Clone(s.SSHKeys)
	return copied
}

func (s *Server) dedicatedCores() int {
	if s.Type.Dedicated {
		return s.Type.Cores
	}
	return 0
}

func (s *Server) primaryIPs() (n int) {
	for _, has := range []bool{s.IPv4.IsValid(), s.IPv6} {
		if has {
			n++
		}
	}
	return n
}

// Servers returns the servers, oldest first.
func (a *API) Servers() []Server {
	a.mu.Lock()
	defer a.unlock()
	var servers []Server
	for _, s := range a.servers {
		servers = append(servers, s.clone())
	}
	return servers
}

// EditServer changes a server behind its owner's back, such as its labels,
// firewalls, status or age. It reports whether the server exists. edit must not call the API.
func (a *API) EditServer(id int64, edit func(*Server)) bool {
	a.mu.Lock()
	defer a.unlock()
	s := a.server(id)
	if s != nil {
		edit(s)
	}
	return s != nil
}

// RemoveServer deletes a server at once, without a request. It reports whether there was one.
func (a *API) RemoveServer(id int64) bool {
	a.mu.Lock()
	defer a.unlock()
	s := a.server(id)
	if s != nil {
		a.remove(s)
	}
	return s != nil
}

func (a *API) server(id int64) *Server {
	return find(a.servers, func(s *Server) bool { return s.ID == id })
}

func (a *API) remove(s *Server) {
	if a.server(s.ID) == nil {
		return
	}
	a.servers = slices.DeleteFunc(a.servers, func(other *Server) bool { return other == s })
	a.counts.Deleted++
	if s.started {
		a.notify(a.options.Deleted, s)
	}
}

func (a *API) serverSchema(s *Server) schema.Server {
	out := schema.Server{
		ID: s.ID, Name: s.Name, Status: s.Status, Created: s.Created, ServerType: s.Type.schema(), Labels: s.Labels,
		PrimaryDiskSize: s.Type.DiskGB, Protection: schema.ServerProtection{Delete: s.Protected, Rebuild: s.Protected},
		PrivateNet: []schema.ServerPrivateNet{}, Volumes: []int64{},
	}
	if l := location(s.Location); l != nil {
		out.Location = *l
	}
	if image := find(a.images, func(i *Image) bool { return i.ID == s.Image.ID }); image != nil {
		out.Image = image.schema()
	}
	if g := a.group(s.PlacementGroup); g != nil {
		out.PlacementGroup = new(a.groupSchema(g))
	}
	if s.IPv4.IsValid() {
		out.PublicNet.IPv4 = schema.ServerPublicNetIPv4{ID: s.ID, IP: s.IPv4.String()}
	}
	if s.IPv6 {
		out.PublicNet.IPv6 = schema.ServerPublicNetIPv6{ID: s.ID, IP: fmt.Sprintf("2001:db8:%x::/64", s.ID&0xffff)}
	}
	for _, id := range s.Firewalls {
		status := "applied"
		if s.Status == "initializing" {
			status = "pending"
		}
		out.PublicNet.Firewalls = append(out.PublicNet.Firewalls, schema.ServerFirewall{ID: id, Status: status})
	}
	// Networks are attached by actions that follow the creation.
	if s.Status != "initializing" {
		for _, n := range s.Networks {
			out.PrivateNet = append(out.PrivateNet, schema.ServerPrivateNet{Network: n.Network, IP: n.Address.String(), AliasIPs: []string{}})
		}
	}
	return out
}

func (a *API) serverRow(s *Server) row {
	return row{
		id: s.ID, name: s.Name, created: s.Created, labels: s.Labels,
		fields: map[string]string{"status": s.Status}, body: a.serverSchema(s),
	}
}

func (a *API) listServers(r *request) (any, *refusal) {
	return list(r, "servers", a.servers, a.serverRow)
}

func (a *API) getServer(r *request) (any, *refusal) {
	s := a.server(r.id())
	if s == nil {
		return nil, notFound("server", r.PathValue("id"))
	}
	return schema.ServerGetResponse{Server: a.serverSchema(s)}, nil
}

func (a *API) updateServer(r *request) (any, *refusal) {
	s := a.server(r.id())
	if s == nil {
		return nil, notFound("server", r.PathValue("id"))
	}
	var in schema.ServerUpdateRequest
	if refused := r.decode(&in); refused != nil {
		return nil, refused
	}
	name, labels := s.Name, s.Labels
	if in.Name != "" && in.Name != name {
		if refused := a.checkName(in.Name); refused != nil {
			return nil, refused
		}
		name = in.Name
	}
	if in.Labels != nil {
		labels = copyLabels(*in.Labels)
	}
	if refused := checkLabels(labels); refused != nil {
		return nil, refused
	}
	s.Name, s.Labels = name, labels
	return schema.ServerUpdateResponse{Server: a.serverSchema(s)}, nil
}

func (a *API) deleteServer(r *request) (any, *refusal) {
	s := a.server(r.id())
	switch {
	case s == nil:
		return nil, notFound("server", r.PathValue("id"))
	case s.Protected:
		return nil, refuse("protected", "server is delete protected")
	case s.Status == "initializing" || s.Status == "deleting":
		return nil, refuse("locked", "server is locked: an action is already running")
	}
	before, deletion := s.Status, a.startAction("delete_server", s)
	s.Status = "deleting"
	a.finishLater(r, a.options.DeleteTakes, []*action{deletion}, func() {
		if r.failAction != nil {
			s.Status = before
			return
		}
		a.remove(s)
	})
	return schema.ServerDeleteResponse{Action: *deletion}, nil
}
