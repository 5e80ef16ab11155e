package hcloud

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

const maxUserData = 32 << 10

// An Order is what a client asks for in a server.
type Order struct {
	Name string
	// Type is cx23 by default, Location fsn1, and Image Ubuntu.
	Type, Location string
	Image          int64
	Labels         map[string]string
	UserData       string
	Networks       []int64
	Firewalls      []int64
	PlacementGroup int64
}

// AddServer makes a running server at once, as another client would have. It
// passes the API's checks, and costs no request.
func (a *API) AddServer(order Order) (Server, error) {
	a.mu.Lock()
	defer a.unlock()
	in := &schema.ServerCreateRequest{
		Name: order.Name, ServerType: schema.IDOrName{Name: cmp.Or(order.Type, "cx23")}, Location: order.Location,
		Image: schema.IDOrName{ID: order.Image}, Labels: &order.Labels, UserData: order.UserData,
		Networks: order.Networks, PlacementGroup: order.PlacementGroup,
	}
	if order.Image == 0 {
		in.Image.Name = "ubuntu-24.04"
	}
	for _, id := range order.Firewalls {
		in.Firewalls = append(in.Firewalls, schema.ServerCreateFirewalls{Firewall: id})
	}
	s, refused := a.admit(in)
	if refused != nil {
		return Server{}, fmt.Errorf("%s (%s): %v", refused.Message, refused.Code, refused.Details)
	}
	a.start(s)
	return s.clone(), nil
}

func (a *API) createServer(r *request) (any, *refusal) {
	var in schema.ServerCreateRequest
	if refused := r.decode(&in); refused != nil {
		return nil, refused
	}
	s, refused := a.admit(&in)
	if refused != nil {
		return nil, refused
	}
	powerOn := in.StartAfterCreate == nil || *in.StartAfterCreate
	actions := []*action{a.startAction("create_server", s)}
	for range s.Networks {
		actions = append(actions, a.startAction("attach_to_network", s))
	}
	for range s.Firewalls {
		actions = append(actions, a.startAction("apply_firewall", s))
	}
	if powerOn {
		actions = append(actions, a.startAction("start_server", s))
	}
	a.finishLater(r, a.options.CreateTakes, actions, func() {
		switch failed := r.failAction; {
		case a.server(s.ID) == nil:
		case failed != nil && !failed.KeepServer:
			a.remove(s)
		case failed != nil || !powerOn:
			s.Status = "off"
		default:
			a.start(s)
		}
	})

	reply := schema.ServerCreateResponse{Server: a.serverSchema(s), Action: *actions[0], NextActions: []action{}}
	for _, next := range actions[1:] {
		reply.NextActions = append(reply.NextActions, *next)
	}
	if len(s.SSHKeys) == 0 {
		reply.RootPassword = new(newToken()[:20])
	}
	return reply, nil
}

func (a *API) start(s *Server) {
	s.Status, s.started = "running", true
	a.notify(a.options.Started, s)
}

// admit checks a request and adds its server to the project. Hetzner does not
// say in which order it checks, so the name comes last: a client cannot count
// on a repeated request being refused as a duplicate.
func (a *API) admit(in *schema.ServerCreateRequest) (*Server, *refusal) {
	s := &Server{Name: in.Name, Status: "initializing", Created: now(), UserData: in.UserData, Labels: copyLabels(nil)}
	if in.Labels != nil {
		s.Labels = copyLabels(*in.Labels)
	}
	if len(in.UserData) > maxUserData {
		return nil, invalid("user_data", "Length must be between 0 and %d.", maxUserData)
	}
	for _, step := range []func() *refusal{
		func() *refusal { return checkLabels(s.Labels) },
		func() *refusal { return a.chooseOffer(s, in) },
		func() *refusal { return a.chooseImage(s, in.Image) },
		func() *refusal { return a.connect(s, in) },
		func() *refusal { return a.checkQuota(s) },
		func() *refusal { return a.place(s, in.PlacementGroup) },
		func() *refusal { return a.checkName(s.Name) },
	} {
		if refused := step(); refused != nil {
			return nil, refused
		}
	}
	s.ID = a.newID(0)
	a.servers = append(a.servers, s)
	a.counts.Created++
	return s, nil
}

func (a *API) checkName(name string) *refusal {
	if len(validation.IsDNS1123Subdomain(strings.ToLower(name))) > 0 || len(name) > validation.DNS1123LabelMaxLength {
		return invalid("name", "Name must be a valid hostname.")
	}
	if slices.ContainsFunc(a.servers, func(s *Server) bool { return s.Name == name }) {
		return notUnique("server")
	}
	return nil
}

func (a *API) chooseOffer(s *Server, in *schema.ServerCreateRequest) *refusal {
	t := find(a.types, func(t *ServerType) bool { return t.ID == in.ServerType.ID || t.Name == in.ServerType.Name })
	if t == nil {
		return invalid("server_type", "unknown server type")
	}
	l := location(cmp.Or(in.Location, "fsn1"))
	if l == nil {
		return invalid("location", "unknown location")
	}
	if offer, sold := t.Offers[l.Name]; !sold || offer.retired() {
		refused := invalid("location", "unsupported location for server type")
		refused.Message = "unsupported location for server type"
		return refused
	}
	s.Type, s.Location = *t, l.Name
	return nil
}

func (a *API) chooseImage(s *Server, wanted schema.IDOrName) *refusal {
	image := find(a.images, func(i *Image) bool {
		return i.ID == wanted.ID || i.Name != "" && i.Name == wanted.Name && i.Architecture == s.Type.Architecture
	})
	switch {
	case image == nil:
		return invalid("image", "image not found")
	case image.Status != "available":
		return invalid("image", "image is not available")
	case image.Architecture != s.Type.Architecture:
		return invalid("image", "image has the wrong architecture for the server type")
	case image.DiskGB > s.Type.DiskGB:
		return invalid("image", "image disk is bigger than server type disk")
	}
	s.Image = *image
	return nil
}

// connect gives a server its addresses, firewalls and keys.
func (a *API) connect(s *Server, in *schema.ServerCreateRequest) *refusal {
	s.IPv6 = in.PublicNet == nil || in.PublicNet.EnableIPv6
	if in.PublicNet == nil || in.PublicNet.EnableIPv4 {
		if s.IPv4 = a.freeAddress(a.options.PublicRange); !s.IPv4.IsValid() {
			return overQuota("primary_ip_limit")
		}
	}
	for _, id := range in.Networks {
		network := find(a.networks, func(n *Network) bool { return n.ID == id })
		if network == nil {
			return notFound("network", id)
		}
		address := a.freeAddress(network.Range)
		switch {
		case network.Zone != NetworkZone(s.Location) || !address.IsValid():
			return refuse("no_subnet_available", "no subnet or IP is available for the server within the network")
		case len(a.attachedTo(id)) >= serversPerNetwork:
			return overQuota("network_server_limit")
		}
		s.Networks = append(s.Networks, Attachment{Network: id, Address: address})
	}
	if s.primaryIPs()+len(s.Networks) == 0 {
		return invalid("public_net", "server must be attached to at least one public or private network")
	}
	for _, f := range in.Firewalls {
		switch {
		case !exists(a.firewalls, f.Firewall):
			return notFound("firewall", f.Firewall)
		case s.primaryIPs() == 0:
			return refuse("private_net_only_server", "the server has no public interface to apply the firewall to")
		}
		s.Firewalls = append(s.Firewalls, f.Firewall)
	}
	for _, id := range in.SSHKeys {
		if !exists(a.sshKeys, id) {
			return notFound("ssh_key", id)
		}
	}
	s.SSHKeys = in.SSHKeys
	return nil
}

// place finds a server a host.
func (a *API) place(s *Server, group int64) *refusal {
	switch {
	case group != 0 && a.group(group) == nil:
		return notFound("placement_group", group)
	case group != 0 && len(a.members(group)) >= serversPerGroup:
		return refuse("service_error", "placement group %d contains already %d servers", group, serversPerGroup)
	case s.Type.Offers[s.Location].Stock != InStock:
		return refuse("resource_unavailable", "error during placement")
	}
	s.PlacementGroup = group
	return nil
}
