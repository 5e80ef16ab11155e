package facts

import "net/netip"

// Network is a machine's network as the kernel has it.
type Network struct {
	Links []Link
	// Routes are those of the main table.
	Routes []Route
	// Resolvers and TimeServers are those in use, from the config or from DHCP.
	Resolvers   []netip.Addr
	TimeServers []string
}

// Link is a network interface.
type Link struct {
	Name, Alias string
	AltNames    []string
	// Kind is such as bond or vlan, and empty for a port.
	Kind     string
	Physical bool
	// MAC is the one in use. A bond gives its members its own, and PermanentMAC stays.
	MAC, PermanentMAC string
	// Up is the administrative state, and Carrier says that the link can carry traffic.
	Up, Carrier bool
	MTU         uint32
	// Master is the bond or bridge that the link is in, and Parent the link beneath a VLAN.
	Master, Parent string
	VLAN           uint16

	BusPath, PCIID, Driver               string
	Vendor, VendorID, Product, ProductID string
	SpeedMbit                            int

	Addresses []netip.Prefix
	// FromPlatform are the addresses that a cloud's metadata gives the link or has it lease, and
	// FromCmdline those of ip= on the kernel's command line. Neither needs a config.
	FromPlatform, FromCmdline []netip.Addr
}

// Route is an entry of the routing table. A default route's destination has no bits.
type Route struct {
	Destination netip.Prefix
	Gateway     netip.Addr
	Link        string
	Metric      uint32
}
