package facts

import "net/netip"

// Hostnames is what Talos names a machine from when its config has no hostname.
type Hostnames struct {
	// Read is false if any of the rest is unknown.
	Read bool
	// Offers are in the order in which they win.
	Offers []Offer
	// NodeID is what a stable name is made from, and Address what the older kind is.
	NodeID  string
	Address netip.Addr
}

// Offer is a hostname from outside the config.
type Offer struct {
	From Offerer
	// Client is a DHCP client as Talos names it, such as dhcp4/eth0.
	Client string
	// FQDN has no dot if there is no domain.
	FQDN string
}

// Offerer is where a hostname comes from. A lower one wins.
type Offerer int

// The sources of a hostname.
const (
	ByDHCP Offerer = iota
	ByPlatform
	ByCmdline
)
