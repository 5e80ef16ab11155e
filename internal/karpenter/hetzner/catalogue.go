package hetzner

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// Offering is a server type in a location.
type Offering struct {
	Type     *hcloud.ServerType
	Location string
	// Price is the net price of an hour, and IPv4Price that of a public address.
	Price, IPv4Price float64
	// Orderable is false for one that is sold out, retired or has no price.
	Orderable bool
}

func (o Offering) String() string { return o.Type.Name + " in " + o.Location }

// slowly is how many refreshes the list of locations and the price of an address last.
const slowly = 12

// Offerings returns all that Hetzner lists, also those that cannot be ordered:
// Karpenter replaces a node whose offering is missing.
func (c *Client) Offerings(ctx context.Context) ([]Offering, error) {
	types, err := c.types.get(ctx, c, c.options.Refresh, c.serverTypes)
	if err != nil {
		return nil, fmt.Errorf("listing server types: %w", err)
	}
	pricing, err := c.pricing.get(ctx, c, slowly*c.options.Refresh, c.addressPrices)
	if err != nil {
		return nil, fmt.Errorf("reading prices: %w", err)
	}
	all := offerings(types, pricing, c.now())
	for i, offering := range all {
		all[i].Orderable = offering.Orderable && c.holds.get(offering.String()) == nil
	}
	return all, nil
}

// serverTypes takes an empty list for an outage. Believed, it would condemn every node at once.
func (c *Client) serverTypes(ctx context.Context) ([]*hcloud.ServerType, error) {
	types, err := c.api.ServerType.All(ctx)
	if err == nil && len(types) == 0 {
		err = &Error{Outage, "Hetzner lists none"}
	}
	return types, err
}

// addressPrices goes around hcloud-go's Pricing.Get, which panics unless the answer
// has as many kinds of floating address as of primary ones.
func (c *Client) addressPrices(ctx context.Context) ([]schema.PricingPrimaryIP, error) {
	request, err := c.api.NewRequest(ctx, http.MethodGet, "/pricing", nil)
	if err != nil {
		return nil, err
	}
	var answer schema.PricingGetResponse
	_, err = c.api.Do(request, &answer)
	return answer.Pricing.PrimaryIPs, err
}

func offerings(types []*hcloud.ServerType, addresses []schema.PricingPrimaryIP, now time.Time) (all []Offering) {
	ipv4, dearestIPv4 := map[string]float64{}, 0.0
	for _, kind := range addresses {
		for _, price := range kind.Prices {
			if kind.Type == string(hcloud.PrimaryIPTypeIPv4) {
				ipv4[price.Location] = hourly(price.PriceHourly.Net, price.PriceMonthly.Net)
				dearestIPv4 = max(dearestIPv4, ipv4[price.Location])
			}
		}
	}
	dearest := 0.0
	for _, serverType := range types {
		prices, inStock := map[string]float64{}, map[string]bool{}
		for _, at := range serverType.Locations {
			if at.Location != nil {
				prices[at.Location.Name] = 0
				inStock[at.Location.Name] = at.Available && (!at.IsDeprecated() || now.Before(at.UnavailableAfter()))
			}
		}
		for _, price := range serverType.Pricings {
			if price.Location != nil {
				prices[price.Location.Name] = hourly(price.Hourly.Net, price.Monthly.Net)
			}
		}
		for _, location := range slices.Sorted(maps.Keys(prices)) {
			price := prices[location]
			dearest = max(dearest, price)
			all = append(all, Offering{serverType, location, price, ipv4[location], inStock[location] && price > 0})
		}
	}
	// A missing price must not look like a bargain.
	for i := range all {
		if all[i].Price == 0 {
			all[i].Price = dearest
		}
		if all[i].IPv4Price == 0 {
			all[i].IPv4Price = dearestIPv4
		}
	}
	return all
}

const hoursInAMonth = 730

// hourly returns the price of an hour, or 0 if there is none.
func hourly(hour, month string) float64 {
	parse := func(text string) float64 {
		if price, err := strconv.ParseFloat(text, 64); err == nil && price > 0 && !math.IsInf(price, 0) {
			return price
		}
		return 0
	}
	if price := parse(hour); price > 0 {
		return price
	}
	return parse(month) / hoursInAMonth
}
