package finding

import (
	"slices"

	"github.com/talward/talward/internal/suggest"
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
)

// Accepted is the set of codes that the user has agreed to.
type Accepted []Code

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

// Has reports whether the code is accepted.
func (a Accepted) Has(code Code) bool {
	return code.Acceptable() && slices.Contains(a, code)
}

// Apply turns each accepted error into a warning.
func (a Accepted) Apply(findings List) List {
	result := slices.Clone(findings)
	for i, f := range result {
		if f.Severity == Error && a.Has(f.Code) {
			result[i].Severity, result[i].Accepted = Warning, true
		}
	}
	return result
}

// DestroysData reports whether accepting the code loses data. That counts only for
// nodes which are named on the command line.
func (c Code) DestroysData() bool { return c == DiskNotEmpty || c == LocalData }
