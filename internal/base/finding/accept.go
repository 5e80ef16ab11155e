package finding

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/suggest"
)

// Consent says how a user may overrule an error.
type Consent int

const (
	// Never is for errors that cannot be overruled.
	Never Consent = iota
	// ForOneRun is for errors that only --accept overrules: the answer depends
	// on the day, or data is at stake.
	ForOneRun
	// ForGood is for errors that the cluster file's accept list overrules too.
	ForGood
	// Advice is for warnings and notes about something that the user may have seen to, or
	// may want. Accepting the code silences those, and overrules no error.
	Advice
)

// Grant is the user's agreement to a code: on one node or, without Node, on all.
type Grant struct {
	Code Code
	Node string
}

func (g Grant) String() string { return strings.TrimSuffix(string(g.Code)+"="+g.Node, "=") }

// Accepted is what the user has agreed to.
type Accepted []Grant

// ParseAccepted checks that a code exists and may be accepted in the given way.
func ParseAccepted(text string, way Consent) (Code, error) {
	code := Code(text)
	kind, known := code.Kind()
	switch {
	case !known:
		var names []string
		for _, kind := range Kinds() {
			names = append(names, string(kind.Code))
		}
		return "", InvalidValue.Errorf("%q is not a finding code%s", text, suggest.Hint(text, names))
	case kind.Consent == Never:
		return "", InvalidValue.Errorf("%s cannot be accepted", code)
	case kind.Consent < way:
		return "", InvalidValue.Errorf("%s can be accepted for one run only", code).
			Fixf("take it out of the file and pass --accept %s when it is needed", code)
	}
	return code, nil
}

// Has reports whether the code is accepted on every node.
func (a Accepted) Has(code Code) bool {
	return code.Acceptable() && slices.Contains(a, Grant{Code: code})
}

// For returns what is accepted in the work on one node.
func (a Accepted) For(node string) Accepted {
	var own Accepted
	for _, grant := range a {
		if grant.Node == "" || grant.Node == node {
			own = append(own, Grant{Code: grant.Code})
		}
	}
	return own
}

// Within narrows each code that destroys data, and names no node, to the named nodes.
func (a Accepted) Within(named []string) Accepted {
	var narrowed Accepted
	for _, grant := range a {
		if grant.Node != "" || !grant.Code.DestroysData() {
			narrowed = append(narrowed, grant)
			continue
		}
		for _, node := range named {
			narrowed = append(narrowed, Grant{grant.Code, node})
		}
	}
	return narrowed
}

// Apply turns each accepted error into a warning.
func (a Accepted) Apply(findings List) List {
	result := slices.Clone(findings)
	for i, f := range result {
		refusedOn := func(node string) bool { return !a.For(node).Has(f.Code) }
		if f.Severity == Error && !refusedOn(f.Node) && !slices.ContainsFunc(f.AllNodes(), refusedOn) {
			result[i].Severity, result[i].Accepted = Warning, true
		}
	}
	return result
}

// Silence drops the warnings and notes whose code is accepted, on the nodes that it is
// accepted for. An error that was accepted stays in sight, and so does whatever depends on the day.
func (a Accepted) Silence(findings List) List {
	var kept List
	for _, f := range findings {
		if kind, _ := f.Code.Kind(); f.Severity != Error && !f.Accepted && kind.Consent >= ForGood {
			silent := func(node string) bool { return slices.Contains(a.For(node), Grant{Code: f.Code}) }
			nodes := slices.DeleteFunc(slices.Clone(f.AllNodes()), silent)
			if len(nodes) == 0 && silent(f.Node) {
				continue
			} else if len(nodes) > 0 {
				f.Node, f.Nodes = nodes[0], nodes
			}
		}
		kept = append(kept, f)
	}
	return kept
}

// DestroysData reports whether accepting the code loses data. That counts only for
// nodes which are named on the command line, as an argument or after the code.
func (c Code) DestroysData() bool { return c == DiskNotEmpty || c == LocalData }
