package machineconfig

import "strings"

// NameFlag is the kubelet's flag for its Node's name.
const NameFlag = "hostname-override"

// NameOverride returns that flag's value, if the config gives it one. Of several, the kubelet takes the last.
func (c *Config) NameOverride() (last Value) {
	for value := range c.Get("machine.kubelet.extraArgs").Get(NameFlag).Leaves() {
		last = value
	}
	if last.Text() == "" {
		return Value{}
	}
	return last
}

// NodeName returns the name under which the kubelet registers, or "" when the
// hostname is not in the config.
func (c *Config) NodeName() string { return c.NodeNameFor(c.Get("machine.network.hostname").Text()) }

// NodeNameFor returns the name under which the kubelet registers on a machine with the hostname.
func (c *Config) NodeNameFor(hostname string) string {
	if override := c.NameOverride(); override.Exists() {
		return strings.ToLower(strings.TrimSpace(override.Text()))
	}
	if !c.Get("machine.kubelet.registerWithFQDN").Bool() {
		hostname, _, _ = strings.Cut(hostname, ".")
	}
	// Talos makes a valid name of any hostname.
	return strings.Trim(strings.Map(func(r rune) rune {
		switch {
		case r == '_':
			return '-'
		case r >= 'a' && r <= 'z', r >= '0' && r <= '9', r == '-', r == '.':
			return r
		}
		return -1
	}, strings.ToLower(hostname)), "-.")
}

// AutoHostname is how Talos makes up a hostname when nothing gives it one.
type AutoHostname int

// It makes none, or one from the machine's identity, or one from its address.
const (
	AutoOff AutoHostname = iota
	AutoStable
	AutoFromAddress
)

// AutoHostname returns that, with the value that says so if there is one.
func (c *Config) AutoHostname() (AutoHostname, Value) {
	if document := c.Document(ID{Kind: "HostnameConfig"}); document != nil {
		auto := document.Root().Get("auto")
		if auto.Text() == "stable" {
			return AutoStable, auto
		}
		return AutoOff, auto
	}
	stable := c.Get("machine.features.stableHostname")
	if stable.Bool() {
		return AutoStable, stable
	}
	return AutoFromAddress, stable
}
