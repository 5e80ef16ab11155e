// Package redact keeps known secret values out of text.
//
// It is the second line of defence: code that formats a config shows only the values
// that are known to be public. This catches a secret that comes back inside an error
// message, a log or a hook's output.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mask stands in for a secret.
const Mask = "(redacted)"

// minLength keeps values such as "true" or "9000" from blanking out unrelated
// text. Shorter secrets are hidden only where they are a whole value.
const minLength = 6

// longerThanAWord is the length from which a text is unlikely to turn up by chance.
const longerThanAWord = 2 * minLength

var (
	// A password may have a slash in it, but a port with a path and a digest is none.
	urlCredentials = regexp.MustCompile(`(://)(?:[^/\s]+|[^/\s:@\[]+:\d*[^\d/\s@][^\s@]*)@`)
	assignment     = regexp.MustCompile(`(?i)((?:passw(?:or)?d|passphrase|secret|token|(?:api|auth|access)[-_]?key)=)[^\s&,"']+`)
)

// Set is a growing set of secret values. It is safe for concurrent use, and a
// nil Set knows no values.
type Set struct {
	mu     sync.Mutex
	values map[string]bool
	// byFile has the values of each file, in lower case.
	byFile map[string]map[string]bool
	// words are the short values that are known only as secrets of some file.
	words map[string]bool
	// subsets has the results of For.
	subsets map[string]*Set
	// suspects may be secrets: they are masked in text, and make no other value a secret.
	suspects map[string]bool
	// certain replaces the values, and all the suspects too. Each is made when it is needed.
	certain, all *strings.Replacer
}

// Add records secrets. Each line of one counts as a secret too.
func (s *Set) Add(values ...string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if s.add(value); s.words[value] {
			delete(s.words, value)
			s.subsets = nil
		}
	}
}

func (s *Set) add(value string) {
	if value == "" || s.values[value] {
		return
	}
	if s.values == nil {
		s.values = map[string]bool{}
	}
	s.values[value], s.certain, s.all, s.subsets = true, nil, nil, nil
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= 4*minLength {
			s.values[line] = true
		}
	}
}

// AddSuspect records text of which nobody knows whether it is a secret.
func (s *Set) AddSuspect(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.suspects == nil {
		s.suspects = map[string]bool{}
	}
	if len(value) >= longerThanAWord && !s.suspects[value] {
		s.suspects[value], s.all = true, nil
	}
}

// Holds reports whether a value is a secret or has one inside.
func (s *Set) Holds(value string) bool {
	if s == nil {
		return scrubCredentials(value) != value
	}
	s.mu.Lock()
	if s.certain == nil {
		s.certain = masking(s.values)
	}
	whole, replacer := s.values[value], s.certain
	s.mu.Unlock()
	return whole || scrubCredentials(replacer.Replace(value)) != value
}

// Scrub masks known secrets, and anything shaped like credentials in a URL or
// in a name=value pair.
func (s *Set) Scrub(text string) string {
	if s == nil {
		return scrubCredentials(text)
	}
	s.mu.Lock()
	if s.all == nil {
		s.all = masking(s.values, s.suspects)
	}
	replacer := s.all
	s.mu.Unlock()
	return scrubCredentials(replacer.Replace(text))
}

func scrubCredentials(text string) string {
	if strings.Contains(text, "@") {
		text = urlCredentials.ReplaceAllString(text, "${1}"+Mask+"@")
	}
	if strings.Contains(text, "=") {
		text = assignment.ReplaceAllString(text, "${1}"+Mask)
	}
	return text
}

func masking(sets ...map[string]bool) *strings.Replacer {
	var long []string
	for _, set := range sets {
		for value := range set {
			if len(value) >= minLength {
				long = append(long, spellings(value)...)
			}
		}
	}
	// Longest first, so that no tail of a secret survives its own prefix.
	slices.SortFunc(long, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	pairs := make([]string, 0, 2*len(long))
	for _, value := range long {
		pairs = append(pairs, value, Mask)
	}
	return strings.NewReplacer(pairs...)
}

// spellings returns a value as messages quote it, and as a program may encode it.
func spellings(value string) []string {
	const longestRespelt = 1 << 10
	all := []string{value}
	if len(value) > longestRespelt {
		return all
	}
	quoted := strconv.Quote(value)
	inJSON, _ := json.Marshal(value)
	for _, other := range []string{
		quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]), strings.Join(strings.Fields(value), " "),
		base64.StdEncoding.EncodeToString([]byte(value)), url.QueryEscape(value),
	} {
		if len(other) >= minLength && !slices.Contains(all, other) {
			all = append(all, other)
		}
	}
	return all
}
