// Package suggest finds the name that a user most likely meant.
package suggest

import "strings"

// Nearest returns the candidate closest to word, or "" when none is close.
func Nearest(word string, candidates []string) string {
	return Within(word, candidates, max(2, len(word)/3))
}

// Within returns the closest candidate that is at most limit edits from word,
// ignoring case, or "".
func Within(word string, candidates []string, limit int) string {
	nearest := ""
	for _, candidate := range candidates {
		if len(word) > len(candidate)+limit {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d <= limit {
			nearest, limit = candidate, d-1
		}
	}
	return nearest
}

// Hint is Nearest as the end of a sentence: "; did you mean x?", or "".
func Hint(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// Respell is Nearest as a fix: "write x", or "take it out".
func Respell(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return "write " + nearest
	}
	return "take it out"
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
