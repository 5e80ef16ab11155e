package network

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
)

// ports returns the machine's physical links.
func (m *model) ports() []*link { return filter(m.links, (*link).physical) }

// inventory lists the links that a user could mean.
func (m *model) inventory() string {
	var entries []string
	for _, l := range m.links {
		if l.seen == nil || !l.seen.Physical && (l.name == loopback || isMadeLater(l.name) || len(l.held()) == 0 && !l.seen.Up) {
			continue
		}
		details := []string{ownMAC(l.seen), "down"}
		if l.seen.Up && l.seen.Carrier {
			details[1] = "carrier"
		} else if l.seen.Up {
			details[1] = "no carrier"
		}
		for _, p := range l.held() {
			details = append(details, p.String())
		}
		entries = append(entries, fmt.Sprintf("%s (%s)", l.name, strings.Join(filter(details, func(f string) bool { return f != "" }), ", ")))
	}
	if len(entries) == 0 {
		return "the machine reports no links"
	}
	return "the machine has " + strings.Join(entries, ", ")
}

func names(links []*link) string {
	all := make([]string, len(links))
	for i, l := range links {
		all[i] = l.name
	}
	return strings.Join(all, ", ")
}

// offer sets the fix to one way of naming a link, which is nil if there is none to offer.
func (c *checker) offer(f finding.Finding, l *link, spelling func(*link) string) finding.Finding {
	switch {
	case l == nil:
		return f.Fixf("take it out, or add the extension with the link's driver and accept %s", f.Code)
	case spelling(l) == l.name:
		return f.Fixf("if %s is meant, write that name", l.name)
	}
	return f.Fixf("if %s is meant, write %s", l.name, spelling(l))
}

func plainName(l *link) string { return l.name }

func deviceSelector(l *link) string {
	if l.seen.PermanentMAC == "" {
		return fmt.Sprintf("{hardwareAddr: %q, physical: true}", l.seen.MAC)
	}
	return fmt.Sprintf("{permanentAddr: %q}", l.seen.PermanentMAC)
}

func aliasSelector(l *link) string {
	if l.seen.PermanentMAC == "" {
		return fmt.Sprintf("match: mac(link.hardware_addr) == %q", l.seen.MAC)
	}
	return fmt.Sprintf("match: mac(link.permanent_addr) == %q", l.seen.PermanentMAC)
}

// meant guesses which link a name that resolves to nothing stands for.
func (c *checker) meant(name string, wanted *link) *link {
	stem := strings.TrimRight(name, "0123456789")
	_, id, dotted := strings.Cut(name, ".")
	created := filter(c.links, func(l *link) bool {
		return l.kind != "" && (wanted == nil || !slices.Contains(l.stack(), wanted))
	})
	for _, alike := range []func(*link) bool{
		func(l *link) bool { return dotted && l.kind == vlan && fmt.Sprint(l.vlan) == id },
		func(l *link) bool { return strings.TrimRight(l.name, "0123456789") == stem },
	} {
		if i := slices.IndexFunc(created, alike); i >= 0 {
			return created[i]
		}
	}
	if dotted {
		return nil
	}
	if wanted != nil && len(wanted.vips) > 0 && !wanted.declared.Exists() {
		if near := filter(c.links, func(l *link) bool { return c.covers(l, wanted.vips[0]) }); len(near) > 0 {
			return near[0]
		}
	}
	return c.likeliest(c.ports(), wanted, name)
}

// likeliest returns the port that best takes the place of the wanted link, which
// was written as the text. It is nil when each has another use.
func (c *checker) likeliest(ports []*link, wanted *link, text string) (best *link) {
	uplink := slices.ContainsFunc(c.carriers(), func(l *link) bool { return slices.Contains(l.stack(), wanted) })
	top := 0
	for _, l := range ports {
		spelt := ownMAC(l.seen) != "" && strings.Contains(strings.ReplaceAll(strings.ToLower(text), "-", ":"), ownMAC(l.seen))
		free := !l.declared.Exists() || wanted == nil || l.declared.Node == wanted.declared.Node || !wanted.declared.Exists()
		if other := c.offered[l]; (!free || other != nil && other != wanted) && !spelt {
			continue
		}
		score := 1
		for weight, sign := range []bool{l.seen.Carrier, l.holdsNow(c.ip) == (uplink || wanted == nil), spelt} {
			if sign {
				score += 1 << weight
			}
		}
		if score > top {
			best, top = l, score
		}
	}
	if wanted != nil && wanted.declared.Exists() {
		c.offered[best] = wanted
	}
	return best
}
