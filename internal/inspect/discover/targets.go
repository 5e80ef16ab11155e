package discover

import (
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/talward/talward/internal/base/finding"
)

// MaxTargets keeps a mistyped prefix from sweeping a whole network.
const MaxTargets = 4096

const forms = "name an address, a host name, a prefix such as 192.0.2.0/24 or a range such as 192.0.2.10-40, with no port"

// Target is an address or a host name to ask.
type Target struct {
	Address string
	// Named says that the user gave it by itself, and so expects an answer.
	Named bool
}

// Targets expands the user's arguments, in their order and without repeats.
func Targets(args []string) ([]Target, error) {
	if len(args) == 0 {
		return nil, finding.Usage.Errorf("discover asks only the addresses that you name, and has no default").Fixf(forms)
	}
	var targets []Target
	index := map[string]int{}
	add := func(arg, address string, named bool) error {
		if i, repeated := index[address]; repeated {
			targets[i].Named = targets[i].Named || named
			return nil
		}
		if len(targets) == MaxTargets {
			return finding.Usage.Errorf("with %s there are more than %d addresses, the most that one run asks", arg, MaxTargets).
				Fixf("name a smaller range: at most a /20 of IPv4, or a /116 of IPv6")
		}
		index[address] = len(targets)
		targets = append(targets, Target{address, named})
		return nil
	}
	for _, arg := range args {
		if name := strings.TrimSuffix(strings.ToLower(arg), "."); isHostName(name) {
			if err := add(arg, name, true); err != nil {
				return nil, err
			}
			continue
		}
		first, contains, err := parseSpan(arg)
		if err != nil {
			return nil, err
		}
		// A prefix may be a slice of a larger subnet, so its first and last
		// addresses can be hosts too.
		var unusable netip.Addr
		for ip := first; ip.IsValid() && contains(ip); ip = ip.Next() {
			if ip.IsUnspecified() || ip.IsMulticast() {
				unusable = ip
			}
			if err := add(arg, ip.String(), !strings.ContainsAny(arg, "/-")); err != nil {
				return nil, err
			}
		}
		if unusable.IsValid() {
			return nil, finding.Usage.Errorf("%s cannot be a machine's address", unusable).Fixf(forms)
		}
	}
	return targets, nil
}

// isHostName is false for a mistyped address or range, which would pass as a DNS name.
func isHostName(name string) bool {
	start, _, _ := strings.Cut(name, "-")
	_, isRange := parseAddress(start)
	return !isRange && strings.Trim(name, "0123456789.-") != "" && len(validation.IsDNS1123Subdomain(name)) == 0
}

func parseAddress(text string) (netip.Addr, bool) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	ip, err := netip.ParseAddr(text)
	return ip.Unmap(), err == nil && ip.Zone() == ""
}

// parseSpan reads an address, a prefix or a range.
func parseSpan(arg string) (first netip.Addr, contains func(netip.Addr) bool, _ error) {
	if prefix, err := netip.ParsePrefix(arg); err == nil && !prefix.Addr().Is4In6() {
		if prefix != prefix.Masked() {
			return first, nil, finding.Usage.Errorf("%s could mean one address or its whole subnet", arg).
				Fixf("name %s or %s", prefix.Addr(), prefix.Masked())
		}
		return prefix.Addr(), prefix.Contains, nil
	}
	from, to, isRange := strings.Cut(arg, "-")
	if !isRange {
		to = from
	}
	first, firstOK := parseAddress(from)
	if first.Is4() && !strings.ContainsAny(to, ".:") {
		whole := first.String()
		to = whole[:strings.LastIndex(whole, ".")+1] + to
	}
	last, lastOK := parseAddress(to)
	switch {
	case !firstOK || !lastOK || first.Is4() != last.Is4():
		return first, nil, finding.Usage.Errorf("%q is not an address, a host name or a range", arg).Fixf(forms)
	case last.Less(first):
		return first, nil, finding.Usage.Errorf("the range %s ends before it starts", arg).Fixf("name %s-%s", last, first)
	}
	return first, func(ip netip.Addr) bool { return !last.Less(ip) }, nil
}
