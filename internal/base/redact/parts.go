package redact

import (
	"maps"
	"regexp"
	"strings"
)

// AddFrom is Add for the secrets of one of the user's files.
func (s *Set) AddFrom(file string, values ...string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byFile == nil {
		s.byFile, s.words = map[string]map[string]bool{}, map[string]bool{}
	}
	if s.byFile[file] == nil {
		s.byFile[file] = map[string]bool{}
	}
	for _, value := range values {
		if !s.values[value] && len(value) < longerThanAWord {
			s.words[value] = true
		}
		s.add(value)
		if lower := strings.ToLower(value); !s.byFile[file][lower] {
			s.byFile[file][lower], s.subsets = true, nil
		}
	}
}

// For returns the secrets to look for in text that is known to come from a file, or from
// none. It lacks the short secrets of other files: there a word such as admin is a
// coincidence, and masking it would give the secret away.
func (s *Set) For(file string) *Set {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subsets == nil {
		s.subsets = map[string]*Set{}
	}
	if s.subsets[file] == nil {
		values := maps.Clone(s.values)
		for word := range s.words {
			if !s.byFile[file][strings.ToLower(word)] {
				delete(values, word)
			}
		}
		s.subsets[file] = &Set{values: values}
	}
	return s.subsets[file]
}

var (
	// word is a quotation, or else what stands between spaces and punctuation.
	word    = regexp.MustCompile(`"[^"\s]*"|[^\s"'(),;\[\]{}]*[^\s"'(),;\[\]{}.:?]`)
	segment = regexp.MustCompile(`[^./=:"]+`)
	// prose is a word that talward's own sentence could have.
	prose = regexp.MustCompile(`^([A-Z]?[a-z]{0,11}|\d{1,2})$`)
)

// ScrubAbout is Scrub for a message about a file. Such a message may quote a secret of that
// file that is too short to look for everywhere, or a piece of one: a URL's host, one
// argument of several, or what the YAML parser made of it.
func (s *Set) ScrubAbout(file, text string) string {
	if text = s.Scrub(text); s == nil {
		return text
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	secrets := s.byFile[file]
	if len(secrets) == 0 {
		return text
	}
	isSecret := func(part string, quoted bool) bool {
		lower := strings.ToLower(part)
		if secrets[lower] {
			return quoted || len(part) > 2
		} else if len(part) < 4 || !quoted && prose.MatchString(part) {
			return false
		}
		for secret := range secrets {
			// A whole file has words of every kind in it.
			if !strings.Contains(secret, "\n") && strings.Contains(secret, lower) {
				return true
			}
		}
		return false
	}
	return word.ReplaceAllStringFunc(text, func(found string) string {
		part := strings.Trim(found, `"`)
		if isSecret(part, part != found) && part != "" {
			return strings.Replace(found, part, Mask, 1)
		}
		// A field's name, a flag and a taint are each put together from keys and values.
		return segment.ReplaceAllStringFunc(found, func(part string) string {
			if len(part) > 2 && secrets[strings.ToLower(part)] {
				return Mask
			}
			return part
		})
	})
}
