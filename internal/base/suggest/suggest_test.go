package suggest

import "testing"

func TestOnlyANameThatIsCloseIsSuggested(t *testing.T) {
	names := []string{"pools", "patches", "labels", "maxUnavailable", "cp1", "cp2", "cp10"}
	for word, want := range map[string]string{
		"pool":    "pools",
		"poools":  "pools",
		"lables":  "labels",
		"PATCHES": "patches",
		"network": "",
		// A short word may be two edits away, and a long one a third of its length.
		"poo":            "pools",
		"paaas":          "",
		"maxUnavailxxxx": "maxUnavailable",
		"maxUnavaixxxxx": "",
		// The closest wins, and of those the first.
		"cp100": "cp10",
		"cp2":   "cp2",
		"cp3":   "cp1",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}

func TestTheLimitCountsEachInsertionDeletionAndReplacement(t *testing.T) {
	for _, c := range []struct {
		word, name string
		edits      int
	}{
		{"kitten", "sitting", 3}, {"sunday", "saturday", 3}, {"flaw", "lawn", 2}, {"workers", "work", 3}, {"", "ab", 2}, {"Node", "nodes", 1},
	} {
		if Within(c.word, []string{c.name}, c.edits) != c.name || Within(c.word, []string{c.name}, c.edits-1) != "" {
			t.Errorf("%q is not %d edits from %q", c.word, c.edits, c.name)
		}
	}
}

func TestASuggestionReadsAsAHintOrAFix(t *testing.T) {
	for word, want := range map[string][2]string{
		"pool":    {"; did you mean pools?", "write pools"},
		"network": {"", "take it out"},
	} {
		if got := [2]string{Hint(word, []string{"pools"}), Respell(word, []string{"pools"})}; got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
