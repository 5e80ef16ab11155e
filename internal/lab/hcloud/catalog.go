package hcloud

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// The architectures, in Hetzner's words.
const (
	X86 = "x86"
	ARM = "arm"
)

// IPv4Hourly is the made-up net price of a primary IPv4 address.
const IPv4Hourly = 0.001

var locations = []*schema.Location{
	{ID: 1, Name: "fsn1", City: "Falkenstein", Country: "DE", NetworkZone: "eu-central"},
	{ID: 2, Name: "nbg1", City: "Nuremberg", Country: "DE", NetworkZone: "eu-central"},
	{ID: 3, Name: "hel1", City: "Helsinki", Country: "FI", NetworkZone: "eu-central"},
	{ID: 4, Name: "ash", City: "Ashburn, VA", Country: "US", NetworkZone: "us-east"},
	{ID: 5, Name: "hil", City: "Hillsboro, OR", Country: "US", NetworkZone: "us-west"},
	{ID: 6, Name: "sin", City: "Singapore", Country: "SG", NetworkZone: "ap-southeast"},
}

func location(idOrName string) *schema.Location {
	return find(locations, func(l *schema.Location) bool {
		return l.Name == idOrName || strconv.FormatInt(l.ID, 10) == idOrName
	})
}

// NetworkZone returns the network zone of a location, or "" if there is no such location.
func NetworkZone(name string) string {
	if l := location(name); l != nil {
		return l.NetworkZone
	}
	return ""
}

// A ServerType is a size of server, and where it is sold.
type ServerType struct {
	ID           int64
	Name         string
	Architecture string
	Cores        int
	MemoryGB     int
	DiskGB       int
	Dedicated    bool
	// Offers is by location.
	Offers map[string]Offer
}

// An Offer is a server type in one location.
type Offer struct {
	// Hourly is the net price. At zero, the price list has no entry.
	Hourly float64
	Stock  Stock
	// UnavailableAfter, if set, deprecates the offer. Past that time it keeps its price and cannot be ordered.
	UnavailableAfter time.Time
}

// Stock says whether an offer can be had.
type Stock int

const (
	// InStock can be ordered.
	InStock Stock = iota
	// SoldOut is listed as unavailable, and refused with resource_unavailable.
	SoldOut
	// SoldOutUnlisted is refused the same way, while the listing still has it as available.
	SoldOutUnlisted
)

func (o Offer) retired() bool {
	return !o.UnavailableAfter.IsZero() && time.Now().After(o.UnavailableAfter)
}

// DefaultTypes returns the made-up types that a project starts with. They are
// not in order of price, and the cheapest of all, cx22, can no longer be ordered.
func DefaultTypes() []ServerType {
	europe := []string{"fsn1", "nbg1", "hel1"}
	world := []string{"fsn1", "nbg1", "hel1", "ash", "hil", "sin"}
	var types []ServerType
	for i, t := range []struct {
		name                string
		cores, memory, disk int
		hourly              float64
		sold                []string
	}{
		{"ccx13", 2, 8, 80, 0.030, world},
		{"ccx23", 4, 16, 160, 0.060, world},
		{"ccx33", 8, 32, 240, 0.120, world},
		{"cpx22", 2, 4, 80, 0.015, world},
		{"cpx32", 4, 8, 160, 0.025, world},
		{"cpx42", 8, 16, 320, 0.050, world},
		{"cax11", 2, 4, 40, 0.007, europe},
		{"cax21", 4, 8, 80, 0.012, europe},
		{"cax31", 8, 16, 160, 0.024, europe},
		{"cx22", 2, 4, 40, 0.004, europe},
		{"cx23", 2, 4, 40, 0.006, europe},
		{"cx33", 4, 8, 80, 0.010, europe},
		{"cx43", 8, 16, 160, 0.020, europe},
	} {
		added := ServerType{
			ID: int64(101 + i), Name: t.name, Architecture: X86, Cores: t.cores, MemoryGB: t.memory, DiskGB: t.disk,
			Dedicated: strings.HasPrefix(t.name, "ccx"), Offers: map[string]Offer{},
		}
		if strings.HasPrefix(t.name, "cax") {
			added.Architecture = ARM
		}
		for _, name := range t.sold {
			offer := Offer{Hourly: t.hourly}
			if !slices.Contains(europe, name) {
				offer.Hourly *= 1.5
			}
			if t.name == "cx22" {
				// Earlier than the clock of a synctest bubble.
				offer.UnavailableAfter = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
			}
			added.Offers[name] = offer
		}
		types = append(types, added)
	}
	return types
}

// SetTypes replaces the server types. Existing servers keep theirs.
func (a *API) SetTypes(types ...ServerType) {
	a.mu.Lock()
	defer a.unlock()
	a.types = nil
	for _, t := range types {
		t.ID, t.Offers = a.newID(t.ID), maps.Clone(t.Offers)
		a.types = append(a.types, &t)
	}
}

// SetStock changes a type's stock in the given locations, or in all of them. It
// reports whether there was such an offer.
func (a *API) SetStock(serverType string, stock Stock, in ...string) (found bool) {
	a.mu.Lock()
	defer a.unlock()
	t := find(a.types, func(t *ServerType) bool { return t.Name == serverType })
	if t == nil {
		return false
	}
	t.Offers = maps.Clone(t.Offers) // servers share the old map
	for name, offer := range t.Offers {
		if len(in) == 0 || slices.Contains(in, name) {
			offer.Stock, found = stock, true
			t.Offers[name] = offer
		}
	}
	return found
}

func (t *ServerType) schema() schema.ServerType {
	out := schema.ServerType{
		ID: t.ID, Name: t.Name, Description: strings.ToUpper(t.Name) + " (made up by the lab)", Architecture: t.Architecture,
		Cores: t.Cores, Memory: float32(t.MemoryGB), Disk: t.DiskGB, StorageType: "local", CPUType: "shared",
		Prices: []schema.PricingServerTypePrice{}, Locations: []schema.ServerTypeLocation{},
	}
	if t.Dedicated {
		out.CPUType = "dedicated"
	}
	for _, l := range locations {
		offer, ok := t.Offers[l.Name]
		if !ok {
			continue
		}
		if offer.Hourly > 0 {
			out.Prices = append(out.Prices, schema.PricingServerTypePrice{
				Location: l.Name, PriceHourly: price(offer.Hourly), PriceMonthly: price(offer.Hourly * monthlyCap), PricePerTBTraffic: price(1),
			})
		}
		entry := schema.ServerTypeLocation{ID: l.ID, Name: l.Name, Available: offer.Stock != SoldOut && !offer.retired()}
		if !offer.UnavailableAfter.IsZero() {
			entry.Deprecation = &schema.DeprecationInfo{
				Announced: offer.UnavailableAfter.AddDate(0, -3, 0), UnavailableAfter: offer.UnavailableAfter,
			}
		}
		entry.Recommended = entry.Available && entry.Deprecation == nil
		out.Locations = append(out.Locations, entry)
	}
	return out
}

// monthlyCap is the number of hours after which the rest of a month is free.
const monthlyCap = 624

func price(net float64) schema.Price {
	return schema.Price{Net: strconv.FormatFloat(net, 'f', 10, 64), Gross: strconv.FormatFloat(net*1.19, 'f', 16, 64)}
}

func (a *API) getPricing(*request) (any, *refusal) {
	pricing := schema.Pricing{Currency: "EUR", VATRate: "19.00"}
	for _, t := range a.types {
		pricing.ServerTypes = append(pricing.ServerTypes, schema.PricingServerType{ID: t.ID, Name: t.Name, Prices: t.schema().Prices})
	}
	ipv4, ipv6 := schema.PricingPrimaryIP{Type: "ipv4"}, schema.PricingPrimaryIP{Type: "ipv6"}
	for _, l := range locations {
		ipv4.Prices = append(ipv4.Prices, schema.PricingPrimaryIPTypePrice{
			Location: l.Name, PriceHourly: price(IPv4Hourly), PriceMonthly: price(IPv4Hourly * monthlyCap),
		})
		ipv6.Prices = append(ipv6.Prices, schema.PricingPrimaryIPTypePrice{Location: l.Name, PriceHourly: price(0), PriceMonthly: price(0)})
	}
	pricing.PrimaryIPs = []schema.PricingPrimaryIP{ipv4, ipv6}
	// hcloud-go panics unless there are as many kinds of floating IP.
	pricing.FloatingIPs = []schema.PricingFloatingIPType{{Type: "ipv4"}, {Type: "ipv6"}}
	return schema.PricingGetResponse{Pricing: pricing}, nil
}

func typeRow(t *ServerType) row { return row{id: t.ID, name: t.Name, body: t.schema()} }

func (a *API) listTypes(r *request) (any, *refusal) { return list(r, "server_types", a.types, typeRow) }

func (a *API) getType(r *request) (any, *refusal) { return get(r, "server_type", a.types, typeRow) }

func locationRow(l *schema.Location) row { return row{id: l.ID, name: l.Name, body: l} }

func listLocations(r *request) (any, *refusal) { return list(r, "locations", locations, locationRow) }

func getLocation(r *request) (any, *refusal) { return get(r, "location", locations, locationRow) }
